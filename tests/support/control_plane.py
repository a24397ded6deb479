"""A real Kubernetes control plane on loopback, without kubelets, for tests and benchmarks.

The programs are looked for in the folder that `GANGSCHED_KUBE_BIN` names, and then on the path.
"""

import http.client
import json
import os
import secrets
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import trustme

from tests.support.tools import tool

LOOPBACK = "127.0.0.1"


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)
        ]


def program(name):
    return tool(name, os.environ.get("GANGSCHED_KUBE_BIN"))


class Plane:
    """etcd and kube-apiserver, for the length of a `with` block. `flags` go to the API server.

    `tokens["admin"]` may do anything, at any rate. `tokens["user"]` is subject to RBAC and to API Priority and
    Fairness.
    """

    def __init__(self, folder, *flags):
        self.folder, self.flags, self.processes = Path(folder), flags, {}
        self.programs = {name: program(name) for name in ("etcd", "kube-apiserver")}
        self.port, self.etcd_port, self.peer_port = free_ports(3)
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.tokens = {"admin": secrets.token_hex(16), "user": secrets.token_hex(16)}
        self.authority, self.certificate, self.key = (
            self.folder / f"{name}.pem" for name in ("ca", "tls", "key")
        )

        issuer = trustme.CA()
        issued = issuer.issue_cert(LOOPBACK)
        issuer.cert_pem.write_to_path(self.authority)
        issued.cert_chain_pems[0].write_to_path(self.certificate)
        issued.private_key_pem.write_to_path(self.key)
        (self.folder / "tokens.csv").write_text(
            "{admin},admin,admin,system:masters\n{user},user,user\n".format(**self.tokens)
        )
        self.tls = ssl.create_default_context(cafile=self.authority)
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        )

    def __enter__(self):
        try:
            self.start_etcd()
            self.start_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.processes)):
            self.stop(name)

    def start(self, name, *flags):
        """With an empty environment, so that no proxy or cloud setting leads it off loopback."""
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [self.programs.get(name) or program(name), *flags],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={},
            )

    def stop(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def start_etcd(self):
        clients, peers = (f"http://{LOOPBACK}:{port}" for port in (self.etcd_port, self.peer_port))
        self.start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            *(f"--{flag}={clients}" for flag in ("listen-client-urls", "advertise-client-urls")),
            *(f"--{flag}={peers}" for flag in ("listen-peer-urls", "initial-advertise-peer-urls")),
            f"--initial-cluster=default={peers}",
        )

    def serving(self, port):
        return (
            f"--bind-address={LOOPBACK}",
            f"--secure-port={port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
        )

    def start_server(self):
        """Also after `stop("kube-apiserver")`: the objects are in etcd."""
        self.start(
            "kube-apiserver",
            *self.serving(self.port),
            f"--etcd-servers=http://{LOOPBACK}:{self.etcd_port}",
            f"--advertise-address={LOOPBACK}",
            "--endpoint-reconciler-type=none",  # It would refuse to publish a loopback address.
            "--authorization-mode=RBAC",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self.certificate}",
            f"--service-account-signing-key-file={self.key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            # No controller makes service accounts here, or lifts a new node's not-ready taint.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *self.flags,
        )
        self.wait_for(f"{self.url}/readyz")
        self.wait_for(f"{self.url}/api/v1/namespaces/default")

    def start_controllers(self, *flags, names=("endpoints", "endpointslice")):
        self.start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig()}",
            "--secure-port=0",
            "--leader-elect=false",
            f"--controllers={','.join(f'{name}-controller' for name in names)}",
            *flags,
        )

    def start_scheduler(self, **more):
        """The stock scheduler, with its limit on requests out of the way."""
        config, (port,) = self.folder / "scheduler.json", free_ports(1)
        settings = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig()), "qps": 5000, "burst": 10000},
            "leaderElection": {"leaderElect": False},
        }
        config.write_text(json.dumps(settings | more))
        self.start("kube-scheduler", *self.serving(port), f"--config={config}")
        self.wait_for(f"https://{LOOPBACK}:{port}/readyz", {})

    def wait_for(self, url, headers=None, seconds=120):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and all(each.poll() is None for each in self.processes.values()):
            try:
                request = urllib.request.Request(url, headers=self.headers() if headers is None else headers)
                return self.opener.open(request, timeout=5).close()
            except urllib.error.HTTPError as error:
                error.close()
            except OSError:
                pass
            time.sleep(0.1)
        logs = (f"{name}: {(self.folder / f'{name}.log').read_text()[-1500:]}" for name in self.processes)
        raise RuntimeError("\n".join([f"{url} did not answer", *logs]))

    def headers(self, who="admin"):
        return {"Authorization": f"Bearer {self.tokens[who]}"}

    def kubeconfig(self, who="admin", url=None):
        """A file for one of `tokens`. `url` leads it through a proxy of the test's own."""
        path = self.folder / f"kubeconfig-{who}-{secrets.token_hex(4)}"
        cluster = {"server": url or self.url, "certificate-authority": str(self.authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": who, "user": {"token": self.tokens[who]}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": who}}],
            "current-context": "test",
        }
        path.write_text(json.dumps(config))
        return path

    def call(self, method, path, body=None, *, allow=()):
        """The JSON reply to an admin's request, which must succeed or have a status in `allow`."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = urllib.request.Request(
            self.url + path,
            None if body is None else json.dumps(body).encode(),
            self.headers() | {"Content-Type": kind},
            method=method,
        )
        try:
            with self.opener.open(request, timeout=120) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            with error:
                if error.code in allow:
                    return None
                raise RuntimeError(f"{method} {path} gave {error.code}: {error.read().decode()}") from None

    def create(self, path, bodies):
        """Over a few lasting connections, since a handshake costs more than a request."""
        bodies = list(bodies)
        numbered, replies = enumerate(bodies), [None] * len(bodies)

        def work(_):
            with closing(
                http.client.HTTPSConnection(LOOPBACK, self.port, timeout=120, context=self.tls)
            ) as link:
                for index, body in numbered:
                    link.request(
                        "POST", path, json.dumps(body), self.headers() | {"Content-Type": "application/json"}
                    )
                    reply = link.getresponse()
                    if reply.status >= 300:
                        raise RuntimeError(f"POST {path} gave {reply.status}: {reply.read().decode()}")
                    replies[index] = json.load(reply)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(min(len(bodies), 8))))
        return replies
