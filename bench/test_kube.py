"""Binds one large gang on a real API server, and has kube-scheduler bind the same pods there.

Each is already running and has listed the cluster when its clock starts. gangsched's starts as the gang's last pod
is created, and covers the placement and the dry run. kube-scheduler's starts only at its first binding.
"""

import json
import os
import urllib.request
from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest

from tests.kube import objects
from tests.kube.conftest import NODES, PODS, Kube, install
from tests.support.control_plane import Plane

pytestmark = pytest.mark.long

NODE_COUNT, GANG_SIZE, MEGABYTES = 7500, 2000, 500
WORK = f"bind a gang of {GANG_SIZE:,} on {NODE_COUNT:,} nodes"


def processor_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with Plane(tmp_path_factory.mktemp("plane"), "--delete-collection-workers=16") as plane:
        plane.home = install(plane)
        nodes = [objects.node(f"n{i}", labels={"rack": f"r{i // 30}"}) for i in range(NODE_COUNT)]
        plane.create(NODES, nodes)
        yield plane


@pytest.fixture
def kube(plane, tmp_path):
    kube = Kube(plane, tmp_path)
    yield kube
    for replica in kube.replicas:
        replica.kill()
    kube.call("DELETE", f"{PODS}?gracePeriodSeconds=0")


@pytest.fixture
def await_bindings(plane):
    """Waits for so many more pods to be bound. It only counts the lines of a watch."""

    def events(version):
        while True:  # The server closes watches in a burst.
            url = f"{plane.url}{PODS}?watch=1&fieldSelector=spec.nodeName!%3D&resourceVersion={version}"
            line = None
            with plane.opener.open(
                urllib.request.Request(url, headers=plane.headers()), timeout=300
            ) as watch:
                for line in watch:
                    assert line.startswith(b'{"type":"ADDED"'), line
                    yield line
            if line:
                version = json.loads(line)["object"]["metadata"]["resourceVersion"]

    with closing(events(plane.call("GET", f"{PODS}?limit=1")["metadata"]["resourceVersion"])) as stream:
        yield lambda count: list(islice(stream, count))


@pytest.fixture
def race(kube, measure, capsys):
    """Times `function`, and prints where the processor time went."""

    def run(name, process, function, count, **options):
        processes = {name: process} | {
            each: kube.plane.processes[each] for each in ("kube-apiserver", "etcd")
        }
        before = {each: processor_seconds(process) for each, process in processes.items()}
        measure(WORK, function, count=count, unit="pod", rounds=1, **options)
        spent = {each: processor_seconds(process) - before[each] for each, process in processes.items()}
        assert len(set(kube.bound().values())) == GANG_SIZE
        shares = (
            f"{each} {value:.2f} s ({value / sum(spent.values()):.0%})" for each, value in spent.items()
        )
        memory = f"{name} peaked at {peak_megabytes(process):.0f} MB"
        target = "" if options else f" (target: under {MEGABYTES})"
        with capsys.disabled():
            print(f"\nprocessor time: {', '.join(shares)}; {memory}{target}")

    return run


def test_gangsched(kube, await_bindings, race):
    *pods, last = objects.gang("a", GANG_SIZE)
    kube.add_pods(pods)
    replica = kube.start("--topology", "rack")
    kube.until(lambda: "waits for pods" in replica.log)

    def bind():
        kube.call("POST", PODS, last)
        await_bindings(GANG_SIZE)

    race("gangsched", replica.process, bind, GANG_SIZE)


def test_kube_scheduler(kube, await_bindings, race):
    kube.add_pods(objects.gang("a", GANG_SIZE, schedulerName="default-scheduler"))
    kube.plane.start_scheduler()
    try:
        await_bindings(1)
        name, rest = "kube-scheduler", GANG_SIZE - 1
        race(name, kube.plane.processes[name], lambda: await_bindings(rest), rest, peer=name, target=2)
    finally:
        kube.plane.stop("kube-scheduler")
