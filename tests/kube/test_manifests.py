"""What operators make of training jobs, each a gang of four pods, on the real control plane in both modes."""

from collections import Counter
from pathlib import Path

import pytest
import yaml

from tests.kube.conftest import path_for
from tests.kube.objects import COSCHEDULING, GATED, VOLCANO, racks

pytestmark = pytest.mark.slow
CLUSTER_WIDE = "PersistentVolume", "DeviceClass", "ResourceSlice"


def by_rack(running):
    return sorted(Counter(node[:2] for node in running.values()).values())


def each_on_its_own_host(running):
    return len(set(running.values())) == 4


def a_rack_for_each_slice(running):
    seats = {(name[:7], node[:2]) for name, node in running.items()}
    return each_on_its_own_host(running) and len(seats) == 2 and by_rack(running) == [2, 2]


# What must hold of its pods' nodes, and for one that only the gate mode can run, what the other says.
MANIFESTS = {
    "jobset": (a_rack_for_each_slice, None),
    "leader-worker-set": (lambda running: by_rack(running) == [4], None),
    "trainer": (lambda running: set(running.values()) == {f"r1-{i}" for i in range(4)}, None),
    "mpijob": (each_on_its_own_host, None),
    "kuberay": (lambda running: len({node for name, node in running.items() if "worker" in name}) == 3, ""),
    "resource-claim": (each_on_its_own_host, "does not model its resource claims"),
}


@pytest.mark.parametrize(
    ("name", "mode"),
    [(n, mode) for n in MANIFESTS for mode in ("bind", "gate") if (n, mode) != ("kuberay", "bind")],
)
def test_a_manifest_waits_whole_and_then_runs(kube, name, mode):
    is_right, refusal = MANIFESTS[name]
    first, *others = racks(3, 4)
    kube.add_nodes([first])
    for kind in (COSCHEDULING, VOLCANO):
        kube.install_groups(kind)
    kube.run_workloads()
    if mode == "gate":
        kube.run_stock_scheduler()
    kube.start("--mode", mode)
    for item in yaml.safe_load_all((Path(__file__).parent / "manifests" / f"{name}.yaml").read_text()):
        if item["kind"] in ("Pod", "Job", "StatefulSet"):
            item["spec"].get("template", item)["spec"].update(
                GATED if mode == "gate" else {"schedulerName": "gangsched"}
            )
        path = path_for(item, None if item["kind"] in CLUSTER_WIDE else "default")
        kube.call("POST", path, item)
        kube.helpers.callback(
            kube.call, "DELETE", f"{path}/{item['metadata']['name']}?propagationPolicy=Background"
        )
    held = refusal if mode == "bind" else None
    kube.until(lambda: len(pods := kube.pods()) == 4 and (held or "never fit") in kube.told(min(pods)))
    assert kube.bound() == {}
    if not held:
        kube.add_nodes(others)
        assert is_right(kube.until_running("", 4))
