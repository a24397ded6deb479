"""The Kubernetes host on 7,500 nodes and 150,000 pods: how soon it is ready, and what one pod's event costs."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bench import large_cluster
from bench.large_cluster import NODE_COUNT, PODS_A_NODE
from bench.ratios import Timing
from bench.test_kube import peak_megabytes
from tests.kube import objects
from tests.kube.conftest import Replica
from tests.kube.stage import Stage
from tests.support.control_plane import LOOPBACK, free_ports

pytestmark = pytest.mark.long
POD_COUNT, EVENTS = NODE_COUNT * PODS_A_NODE, 200


def test_start_up(tmp_path, capsys):
    (port,) = free_ports(1)
    config = {
        "clusters": [{"name": "c", "cluster": {"server": f"http://{LOOPBACK}:{port}"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    command = [sys.executable, "-m", "bench.large_cluster", str(port)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[1]
    ) as server:
        try:
            megabytes, began = int(server.stdout.readline()), time.monotonic()
            replica = Replica(
                tmp_path / "log", ["--kubeconfig", tmp_path / "config", "--dry-run", "--topology", "rack"]
            )
            try:
                while f"on {NODE_COUNT} nodes" not in replica.log:
                    assert replica.process.poll() is None, replica.log
                    time.sleep(0.1)
                seconds, peak = time.monotonic() - began, peak_megabytes(replica.process)
            finally:
                replica.kill()
        finally:
            server.kill()
    with capsys.disabled():
        print(
            f"\nready in {seconds:.1f} s (target: 30) and {peak:.0f} MB (target: 1,000), from {megabytes} MB of JSON"
        )


def staged(pod_count):
    """With a gang that waits for all the nodes, so that each pass has a reservation to make."""
    stage = Stage(map(large_cluster.node, range(NODE_COUNT)), topology=("rack",))
    for index in range(pod_count):
        item = large_cluster.pod(index)
        stage.store.set_pod(item["metadata"]["uid"], item)
    return stage.add(objects.gang("waiting", NODE_COUNT)).run()


def cycle(stage, make):
    """The processor time for each event, as pods come and go one at a time. A pass follows each event."""
    began = time.process_time()
    for index in range(EVENTS):
        stage.add([make(index)]).host.reconcile()
        while stage.work:
            stage.write()
            stage.host.reconcile()
        assert stage.store.node_of(stage.store.pods[stage.pods["new"]["metadata"]["uid"]])
        stage.delete(["new"]).host.reconcile()
    return (time.process_time() - began) / (2 * EVENTS)


def test_events(record):
    stages = {count: staged(count) for count in (POD_COUNT, 1500)}
    kinds = {
        "another scheduler's pod": lambda i: objects.foreign("new", f"n{i % 75}", gpus=0, cpu=1),
        "a DaemonSet's pod": lambda i: objects.foreign("new", f"n{i % 75}", gpus=0, cpu=1, owner="DaemonSet"),
        "a pod that is placed": lambda i: objects.pod("new", gpus=1, activeDeadlineSeconds=60),
    }
    timings = []
    for kind, make in kinds.items():
        rounds = [[cycle(stage, make) for stage in stages.values()] for _ in range(3)]
        many, few = map(min, zip(*rounds, strict=True))
        work = f"150,000 pods: {kind}"
        timings += Timing(work, None, many, "event"), Timing(work, "1,500 pods", few, "event", limit=2)
    record(*timings)
