"""Credentials, errors at the start, health and metrics."""

import asyncio
import json
import os
import re
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from gangsched.cli import kube as command
from gangsched.cli import main
from gangsched.kube._api import _load_credentials, connect
from gangsched.kube._metrics import Metrics
from tests.kube.conftest import DEPLOY, MANIFEST
from tests.kube.objects import gang, nodes, pod
from tests.kube.proxy import Proxy, refusal
from tests.support.control_plane import LOOPBACK, free_ports
from tests.support.tools import run, tool


def kubeconfig(cluster, user=None, context="test"):
    return json.dumps(
        {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user or {"token": "none"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": context,
        }
    )


@pytest.fixture
def nowhere():
    return f"https://{LOOPBACK}:{free_ports(1)[0]}"


@pytest.fixture
def complaint(tmp_path, capsys):
    """The one line with which the command refuses a kubeconfig of this text."""

    def run(text, *flags):
        (path := tmp_path / "config").write_text(text)
        assert main(["kube", "run", "--kubeconfig", str(path), *flags]) == 2
        output, error = capsys.readouterr()
        assert (output, error.count("\n")) == ("", 1)
        return error

    return run


@pytest.mark.parametrize(
    "text", ["", "words", "[1]", "{", "a: b", "clusters: 3", kubeconfig({"server": "ftp:"})]
)
def test_a_file_that_is_no_kubeconfig_is_refused(complaint, tmp_path, text):
    assert f"could not use the kubeconfig {tmp_path}" in complaint(text)


def test_a_kubeconfig_with_a_bad_part_is_refused(complaint, nowhere):
    server = {"server": nowhere}
    assert "absent" in complaint(kubeconfig(server, context="absent"))
    assert "absent" in complaint(kubeconfig(server), "--context", "absent")
    assert "absent.pem" in complaint(kubeconfig(server | {"certificate-authority": "absent.pem"}))
    assert "could not use" in complaint(kubeconfig(server | {"certificate-authority-data": "YWJj"}))
    plugin = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./absent-plugin"}}
    assert "absent-plugin" in complaint(kubeconfig(server, plugin))


def test_a_kubeconfig_without_a_server_does_not_mean_localhost(complaint, monkeypatch):
    monkeypatch.setattr("kubernetes_asyncio.client.ApiClient", lambda _: pytest.fail("it would connect"))
    assert "names no server" in complaint(kubeconfig({"insecure-skip-tls-verify": True}))


def test_a_server_that_does_not_answer_at_the_start_is_an_error(complaint, nowhere, monkeypatch):
    monkeypatch.setattr("gangsched.kube._api._FIRST_CONTACT_SECONDS", 0.2)
    assert f"could not list {nowhere}/api/v1/nodes: no reply" in complaint(kubeconfig({"server": nowhere}))


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--scheduler-name", "a/b"), ("--lease-namespace", ""), ("--gang-timeout", "0"), ("--address", "8080")],
)
def test_a_bad_flag_is_refused(complaint, flag, value):
    assert flag in complaint("", flag, value)


def test_a_missing_extra_is_named(complaint, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("gangsched.kube._")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "kubernetes_asyncio", None)
    assert "kubernetes_asyncio is missing: install the kube extra" in complaint("")


def test_the_deployment_passes_flags_that_exist():
    *_, deployment = yaml.safe_load_all(MANIFEST.read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    for address in (LOOPBACK, "::1"):
        flags = [flag.replace("$(POD_IP)", address) for flag in container["args"][2:]]
        given = command.run.make_context("run", flags).params
        assert given["address"] == (address, container["ports"][0]["containerPort"])


@pytest.mark.parametrize(("host", "proxied"), [("far.test", True), ("near.test", False), (LOOPBACK, False)])
def test_the_environment_chooses_a_proxy(tmp_path, monkeypatch, nowhere, host, proxied):
    """Only the settings are read: nothing connects."""
    monkeypatch.setenv("https_proxy", nowhere)
    monkeypatch.setenv("no_proxy", "near.test")
    (path := tmp_path / "config").write_text(kubeconfig({"server": f"https://{host}:6443"}))
    configuration = asyncio.run(_load_credentials(SimpleNamespace(kubeconfig=str(path), context=None)))
    assert configuration.proxy == (nowhere if proxied else None)


def test_a_write_is_not_sent_once_the_lease_has_run_out(tmp_path):
    received = []

    async def answer(request):
        received.append(await request.json())
        return web.Response()

    async def write():
        async with RawTestServer(answer, host=LOOPBACK) as server:
            (path := tmp_path / "config").write_text(kubeconfig({"server": str(server.make_url(""))}))
            async with connect(SimpleNamespace(kubeconfig=str(path), context=None), Metrics()) as api:
                assert (await api.once("POST", "/", {"n": 1})).ok
                api.may_write = lambda: False
                assert not (await api.once("POST", "/", {"n": 2})).ok

    asyncio.run(write())
    assert received == [{"n": 1}]


@pytest.mark.slow
def test_a_missing_permission_is_an_error(kube, complaint):
    assert "cannot list resource" in complaint(kube.plane.kubeconfig("user").read_text())
    assert "leases" in complaint(
        kube.plane.kubeconfig("gangsched").read_text(), "--lease-namespace", "default"
    )


@pytest.mark.slow
def test_a_service_account_is_used_inside_a_cluster(kube, tmp_path):
    (tmp_path / "token").write_text(kube.plane.tokens["gangsched"])
    (tmp_path / "namespace").write_text(kube.plane.home)
    script = f"""
from kubernetes_asyncio.config import incluster_config as files
from gangsched.cli import main
files.SERVICE_TOKEN_FILENAME, files.SERVICE_CERT_FILENAME = {str(tmp_path / "token")!r}, {str(kube.plane.authority)!r}
raise SystemExit(main(["kube", "run"]))
"""
    environment = {key: value for key, value in os.environ.items() if key in ("PATH", "PYTHONPATH")}
    environment |= {"KUBERNETES_SERVICE_HOST": LOOPBACK, "KUBERNETES_SERVICE_PORT": str(kube.plane.port)}
    kube.add_nodes(nodes(2))
    kube.add_pods(gang("a", 2))
    with subprocess.Popen(
        [sys.executable, "-c", script], env=environment | {"HOME": str(tmp_path)}
    ) as process:
        try:
            kube.until_bound("a", 2)
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.slow
def test_a_token_that_is_refused_is_read_again(kube):
    async def rule(call):
        return refusal(401) if call.request.headers["Authorization"] == f"Bearer {old}" else None

    old = kube.plane.tokens["gangsched"]
    kube.add_nodes(nodes(1))
    with Proxy(kube.plane) as proxy:
        kube.start(url=proxy.url)
        (path,) = (
            each for each in kube.plane.folder.glob("kubeconfig-*") if f'"{proxy.url}"' in each.read_text()
        )
        path.write_text(path.read_text().replace(old, kube.plane.tokens["admin"]))
        proxy.rule = rule
        kube.add_pods([pod("a")])
        kube.until_bound("a", 1)


def get(address, path):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://{address}{path}"
        ) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, ""


def samples(address):
    families = text_string_to_metric_families(get(address, "/metrics")[1])
    return [sample for family in families for sample in family.samples]


@pytest.mark.slow
def test_health_and_metrics(kube):
    async def rule(call):
        return None if call.kind == "lease" else refusal(503)

    def values(address):
        return {(each.name, *each.labels.values()): each.value for each in samples(address)}

    leader, standby = (f"{LOOPBACK}:{port}" for port in free_ports(2))
    kube.add_nodes(nodes(3))
    kube.add_pods(gang("a", 3) + gang("b", 3))
    with Proxy(kube.plane) as proxy:
        replica = kube.start("--address", leader, url=proxy.url)
        second = kube.start("--address", standby, wait=False)
        kube.until(lambda: "bound 3 pods" in replica.log and "standing by" in second.log)
        assert [get(each, path)[0] for each in (leader, standby) for path in ("/healthz", "/readyz")] == [
            200
        ] * 4
        now = values(leader)
        expected = {"leader": 1, "pods_bound_total": 3, "gangs_waiting": 1, "gangs_partial": 0}
        expected |= {"gang_wait_seconds_count": 1, "gang_binding_seconds_count": 1}
        assert {name: now[f"gangsched_{name}",] for name in expected} == expected
        assert now["gangsched_pass_seconds_count",] > 0
        assert now["gangsched_api_replies_total", "201"] >= 6
        assert {label for each in samples(leader) for label in each.labels} <= {"code", "cause", "le"}
        assert values(standby)["gangsched_leader",] == 0

        proxy.rule = rule
        proxy.close_watches()
        kube.until(lambda: ("gangsched_api_replies_total", "503") in values(leader))
        assert [get(leader, path)[0] for path in ("/healthz", "/readyz")] == [200, 503]


def test_the_alert_rules_are_valid_fire_and_name_metrics_that_exist():
    promtool = tool("promtool", os.environ.get("GANGSCHED_KUBE_BIN"))
    assert "SUCCESS" in run(promtool, "check", "rules", DEPLOY / "alerts.yaml")
    assert "SUCCESS" in run(promtool, "test", "rules", Path(__file__).with_name("alerts_test.yaml"))
    served = generate_latest(Metrics().registry).decode()
    assert [
        name
        for name in re.findall(r"gangsched_\w+", (DEPLOY / "alerts.yaml").read_text())
        if name not in served
    ] == []
