"""One real control plane for the run, and `gangsched kube run` on it under the RBAC that is shipped."""

import os
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from gangsched._model.quantities import parse_amounts
from gangsched.formats.kubernetes._objects import has_ended, pod_units
from gangsched.formats.kubernetes._schemas import Pod
from gangsched.formats.text._schemas import convert
from tests.kube import objects
from tests.kube.kubelet import Kubelet
from tests.support.control_plane import Plane

DEPLOY = Path(__file__).parents[2] / "deploy"
MANIFEST = DEPLOY / "gangsched.yaml"
NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
EVENTS = "/api/v1/namespaces/default/events"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
PRIORITIES = "/apis/scheduling.k8s.io/v1/priorityclasses"


JOBS = "/apis/batch/v1/namespaces/default/jobs"
SETS = "/apis/apps/v1/namespaces/default/statefulsets"
CLAIMS = "/api/v1/namespaces/default/persistentvolumeclaims"
VOLUMES = "/api/v1/persistentvolumes"
ADMISSION = "/apis/admissionregistration.k8s.io"
SERVER_FLAGS = (
    "--delete-collection-workers=16",
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    "--disable-admission-plugins=StorageObjectInUseProtection",  # No controller would lift its finalizers.
)
WAITING = "Unschedulable", "WaitingForGang", "SchedulingGated"
CONTROLLERS = "job", "statefulset", "disruption", "pod-garbage-collector"


def path_for(item, namespace=None):
    version, namespace = item["apiVersion"], item["metadata"].get("namespace", namespace)
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    plural = re.sub("sss$", "sses", re.sub("ys$", "ies", f"{item['kind'].lower()}s"))
    return root + (f"/namespaces/{namespace}" if namespace else "") + f"/{plural}"


def apply(plane, path):
    """Gives each object of the file, and the path of its kind."""
    for item in filter(None, yaml.safe_load_all(path.read_text())):
        plane.call("POST", path_for(item), item)
        yield item, path_for(item)


def install(plane):
    """Applies the manifest, gives `tokens["gangsched"]` its service account's, and returns its namespace."""
    for name, value in {"low": 1, "high": 100}.items():
        plane.call("POST", PRIORITIES, {"metadata": {"name": name}, "value": value})
    for item, path in apply(plane, MANIFEST):
        if item["kind"] == "ServiceAccount":
            reply = plane.call(
                "POST", f"{path}/{item['metadata']['name']}/token", {"spec": {"expirationSeconds": 86400}}
            )
            plane.tokens["gangsched"], home = reply["status"]["token"], item["metadata"]["namespace"]
    return home


class Replica:
    """The real command, as a process."""

    def __init__(self, log_path, arguments):
        self._log_path = log_path
        environment = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
        command = [sys.executable, "-m", "gangsched", "kube", "run", *map(str, arguments)]
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
            )

    @property
    def log(self):
        return self._log_path.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Kube:
    """What a test does to the cluster, as its admin. Pods are in the namespace `default`."""

    def __init__(self, plane, folder):
        self.plane, self.call, self.folder, self.replicas = plane, plane.call, folder, []
        self.helpers = ExitStack()

    def run_workloads(self):
        """Starts the controllers of Jobs, StatefulSets and budgets, and the stand-in for the kubelets."""
        self.plane.start_controllers("--kube-api-qps=500", "--kube-api-burst=500", names=CONTROLLERS)
        self.helpers.callback(self.plane.stop, "kube-controller-manager")
        self.kubelet = self.helpers.enter_context(Kubelet(self.plane))

    def run_stock_scheduler(self, **settings):
        self.plane.start_scheduler(**settings)
        self.helpers.callback(self.plane.stop, "kube-scheduler")

    def inspect_bindings(self, expression="true"):
        """Installs an admission policy for them."""
        rule = {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["pods/binding"],
        }
        policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]}
        binding = {"policyName": "test", "validationActions": ["Deny"]}
        for kind, spec in {"policies": policy, "policybindings": binding}.items():
            self.call(
                "POST",
                f"{ADMISSION}/v1/validatingadmission{kind}",
                {"metadata": {"name": "test"}, "spec": spec},
            )

    def configure(self, text):
        path = f"/api/v1/namespaces/{self.plane.home}/configmaps"
        body = {"metadata": {"name": "gangsched"}, "data": {"config.yaml": text}}
        self.call("POST", path, body, allow=[409]) or self.call("PATCH", f"{path}/gangsched", body)

    def running(self, prefix=""):
        return {
            name: pod["spec"]["nodeName"]
            for name, pod in self.pods(prefix).items()
            if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        }

    def until_running(self, prefix, count, seconds=60):
        return self.until(lambda: len(running := self.running(prefix)) == count and running, seconds)

    def evict(self, name):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        self.call("POST", f"{PODS}/{name}/eviction", body, allow=[404, 429])

    def drain(self, node):
        self.call("PATCH", f"{NODES}/{node}", {"spec": {"unschedulable": True}})
        for name, place in self.running().items():
            if place == node:
                self.evict(name)

    def start(self, *flags, url=None, wait=True):
        """With `wait`, until it schedules. `url` leads it through a proxy of the test's own."""
        credentials = ["--kubeconfig", self.plane.kubeconfig("gangsched", url)]
        arguments = [*credentials, "--lease-namespace", self.plane.home, *flags]
        self.replicas.append(replica := Replica(self.folder / f"replica-{len(self.replicas)}.log", arguments))
        if wait:
            self.until(lambda: "scheduling pods for" in replica.log or replica.process.poll() is not None)
            assert replica.process.poll() is None, replica.log
        return replica

    def until(self, condition, seconds=30):
        """Returns the condition's first true value."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"still not so after {seconds} s"
            time.sleep(0.1)
        return value

    def add_nodes(self, nodes):
        self.plane.create(NODES, nodes)

    def add_pods(self, pods):
        self.plane.create(PODS, pods)

    def install_groups(self, api_version, **options):
        self.call("POST", CRDS, objects.pod_group_crd(api_version, **options))
        self.until(lambda: self.call("GET", f"/apis/{api_version}/podgroups", allow=[404, 429]))

    def add_group(self, api_version, name, minimum):
        path = f"/apis/{api_version}/namespaces/default/podgroups"
        self.call("POST", path, objects.pod_group(api_version, name, minimum))

    def pods(self, prefix=""):
        items = self.call("GET", PODS)["items"]
        return {name: pod for pod in items if (name := pod["metadata"]["name"]).startswith(prefix)}

    def bound(self, prefix=""):
        """The node of each bound pod whose name starts so."""
        return {
            name: node for name, pod in self.pods(prefix).items() if (node := pod["spec"].get("nodeName"))
        }

    def until_bound(self, prefix, count, seconds=30):
        return self.until(lambda: len(bound := self.bound(prefix)) == count and bound, seconds)

    def told(self, name):
        """Why the pod's condition says that it waits, or an empty string."""
        conditions = self.call("GET", f"{PODS}/{name}")["status"].get("conditions", ())
        return "".join(each["message"] for each in conditions if each.get("reason") in WAITING)

    def events(self, reason=None):
        return [event for event in self.call("GET", EVENTS)["items"] if reason in (None, event["reason"])]

    def end(self, names, phase="Succeeded"):
        for name in names:
            self.call("PATCH", f"{PODS}/{name}/status", {"status": {"phase": phase}})

    def delete(self, names):
        for name in names:
            self.call("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")

    def overcommitted(self):
        """The nodes whose pods ask for more than they have."""
        used = defaultdict(Counter)
        for pod in self.pods().values():
            if not has_ended(typed := convert(pod, Pod)):
                used[pod["spec"].get("nodeName")].update(pod_units(typed))
        return [
            name
            for node in self.call("GET", NODES)["items"]
            if used[name := node["metadata"]["name"]]
            - Counter(parse_amounts("allocatable", node["status"]["allocatable"]))
        ]

    def clean(self):
        home = f"namespaces/{self.plane.home}"
        admission = [
            f"{ADMISSION}/{kind}admission{plural}"
            for kind in ("v1/validating", "v1beta1/mutating")
            for plural in ("policies", "policybindings")
        ]
        for name, pod in self.pods().items():
            if pod["metadata"].get("finalizers"):
                self.call("PATCH", f"{PODS}/{name}", {"metadata": {"finalizers": None}}, allow=[404])
        for kind in (objects.COSCHEDULING, objects.VOLCANO):
            self.call("DELETE", f"/apis/{kind}/namespaces/default/podgroups", allow=[404])
        self.call("DELETE", f"/api/v1/{home}/configmaps/gangsched", allow=[404])
        self.call("PATCH", "/api/v1/namespaces/default", {"metadata": {"labels": {"gangsched/gate": None}}})
        leases, events = f"/apis/coordination.k8s.io/v1/{home}/leases", f"/api/v1/{home}/events"
        for path in (
            *admission,
            JOBS,
            SETS,
            PODS,
            NODES,
            EVENTS,
            events,
            leases,
            BUDGETS,
            CLAIMS,
            VOLUMES,
            CRDS,
        ):
            self.call("DELETE", f"{path}?gracePeriodSeconds=0&propagationPolicy=Background")
        self.until(lambda: not self.call("GET", CRDS)["items"])


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with Plane(tmp_path_factory.mktemp("plane"), *SERVER_FLAGS) as plane:
        plane.home = install(plane)
        yield plane


@pytest.fixture
def kube(plane, tmp_path):
    """An empty cluster. At the end no node may be overcommitted, and no replica have crashed."""
    kube = Kube(plane, tmp_path)
    yield kube
    for replica in kube.replicas:
        replica.kill()
        print(replica.log[-8000:])
    try:
        kube.helpers.close()
        assert kube.overcommitted() == []
        assert not any("Traceback" in replica.log for replica in kube.replicas)
    finally:
        kube.clean()
