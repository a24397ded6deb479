"""What `gangsched kube run` decides, against a real API server.

Nothing can show that a pod is never bound. These tests wait for its condition, which follows a pass that saw it.
"""

import json
import re
import time
from collections import Counter
from itertools import chain
from urllib.request import Request

import pytest

from tests.kube.conftest import BUDGETS, NODES, PODS
from tests.kube.objects import (
    COSCHEDULING,
    VOLCANO,
    affinity,
    container,
    foreign,
    gang,
    kueue_gang,
    member,
    node,
    nodes,
    pod,
    term,
    topology,
)

slow = pytest.mark.slow


def interleaved(**options):
    return list(chain(*zip(gang("a", 100, **options), gang("b", 100, **options), strict=True)))


def until_told(kube, name, words):
    kube.until(lambda: words in kube.told(name))


def requests_made(kube):
    """The API server's own count of the writes to pods and Events, by verb and subresource."""
    plane = kube.plane
    with plane.opener.open(Request(f"{plane.url}/metrics", headers=plane.headers())) as reply:
        lines = reply.read().decode().splitlines()
    counts = Counter()
    for line in lines:
        if line.startswith("apiserver_request_total{"):
            labels = dict(re.findall(r'(\w+)="([^"]*)"', line))
            if labels["resource"] in ("pods", "events") and labels["verb"] not in ("GET", "LIST", "WATCH"):
                counts[labels["verb"], labels["subresource"] or labels["resource"]] += int(
                    float(line.split()[-1])
                )
    return counts


def test_a_gang_says_why_it_waits_and_is_then_bound(kube):
    kube.add_nodes(nodes(2))
    kube.add_pods(gang("a", 3))
    kube.start()
    until_told(kube, "a-2", "can never fit")
    (event,) = kube.until(lambda: kube.events("FailedScheduling"))
    assert event["message"] == kube.told("a-0")
    assert kube.bound() == {}
    kube.add_nodes([node("n2")])
    assert kube.until_bound("a", 3) == {"a-0": "n0", "a-1": "n1", "a-2": "n2"}
    assert kube.told("a-0") == ""
    plans = {each["metadata"]["annotations"]["gangsched/plan"] for each in kube.pods().values()}
    assert [json.loads(plan)["members"] for plan in plans] == [3]
    assert len(kube.until(lambda: kube.events("Scheduled"))) == 1


@slow
def test_of_two_interleaved_gangs_one_is_bound_whole_and_the_other_follows(kube):
    kube.add_nodes(nodes(100))
    kube.start()
    kube.add_pods(interleaved())
    first = kube.until_bound("", 100)
    (winner,) = {name[0] for name in first}
    loser = "b" if winner == "a" else "a"
    until_told(kube, f"{loser}-0", "waits for room")
    kube.end(list(first)[:99])
    time.sleep(0.5)
    assert kube.bound() == first
    kube.end(list(first)[99:])
    assert len(set(kube.until_bound(loser, 100).values())) == 100


@slow
def test_the_stock_scheduler_binds_half_of_each(kube):
    kube.add_nodes(nodes(100))
    kube.plane.start_scheduler()
    try:
        for each in interleaved(schedulerName="default-scheduler"):
            kube.call("POST", PODS, each)
        assert Counter(name[0] for name in kube.until_bound("", 100)) == {"a": 50, "b": 50}
    finally:
        kube.plane.stop("kube-scheduler")


@slow
def test_each_convention_before_and_after_its_kind_is_installed(kube):
    kinds = {"co": COSCHEDULING, "vo": VOLCANO}
    kube.add_nodes(nodes(12))
    kube.start()
    last = [
        gang("early", 3)[2],
        kueue_gang("kueue", 3)[2],
        *(member(k, name, 2) for name, k in kinds.items()),
    ]
    kube.add_pods(gang("early", 3)[:2] + kueue_gang("kueue", 3)[:2])
    kube.add_pods([member(kind, name, i) for name, kind in kinds.items() for i in range(2)])
    for name in ("early", "kueue"):
        until_told(kube, f"{name}-0", "2 of its minimum of 3")
    kube.add_pods(last[:2])
    kube.until_bound("", 6)
    for name, kind in kinds.items():
        until_told(kube, f"{name}-0", "waits for its PodGroup")
        kube.install_groups(kind)
        kube.add_group(kind, name, 3)
    for name in kinds:
        until_told(kube, f"{name}-0", "2 of its minimum of 3")
    assert len(kube.bound()) == 6
    kube.add_pods(last[2:])
    kube.until_bound("", 12)


@slow
def test_constraints_as_the_server_rewrites_them(kube):
    def pool(name, count=1, **options):
        return nodes(count, name, labels={"pool": name, **options.pop("labels", {})}, **options)

    def on(name):
        return {"nodeSelector": {"pool": name}}

    token = [{"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}]
    sidecar = [container("side", cpu="1.5", restartPolicy="Always"), container("init", cpu=2)]
    claim = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    kube.add_nodes(pool("plain") + pool("small", cpu=7) + pool("role", 2) + pool("more", 3) + pool("held", 2))
    kube.add_nodes(pool("taint", taints=[{"key": "team", "value": "x", "effect": "NoSchedule"}]))
    kube.add_nodes(
        [node(f"rack{r}-{i}", labels={"rack": r}) for r, n in {"a": 1, "b": 2}.items() for i in range(n)]
    )
    kube.add_pods(
        [
            pod("ordinary", volumes=token, serviceAccountName="default", **on("plain")),
            *(pod(f"sidecar-{i}", gpus=0, cpu=1, initContainers=sidecar, **on("small")) for i in range(3)),
            *gang("roles", 2, minimum=3, affinity=affinity(term("pool", "In", "role"))),
            *gang("roles", 1, minimum=3, first=2, gpus=0, cpu=1, **on("role")),
            *gang("elastic", 4, minimum=2, **on("more")),
            *gang("near", 2, annotations=topology("required", "rack")),
            foreign("foreign", "held0", gpus=1),
            pod("low", priorityClassName="low", **on("held")),
            pod("high", priorityClassName="high", **on("held")),
            pod("intolerant", gpus=1, **on("taint")),
            pod("tolerant", gpus=1, tolerations=[{"key": "team", "value": "x"}], **on("taint")),
            pod("gated", gpus=0, schedulingGates=[{"name": "wait"}], **on("plain")),
            pod("claim", gpus=0, volumes=claim),
            pod("theirs", gpus=0, schedulerName="other"),
        ]
    )
    kube.start()
    until_told(kube, "claim", "its volume claim data does not exist")
    until_told(kube, "intolerant", "1 with a taint")
    bound = kube.until_bound("", 14)
    assert Counter(name.split("-")[0] for name in bound) == Counter(
        ordinary=1, sidecar=2, roles=3, elastic=3, near=2, foreign=1, high=1, tolerant=1
    )
    assert (bound["high"], {bound["near-0"], bound["near-1"]}) == ("held1", {"rackb-0", "rackb-1"})
    assert (kube.told("theirs"), "Gang" in kube.told("gated")) == ("", False)
    kube.call("PATCH", f"{PODS}/gated", {"spec": {"schedulingGates": None}})
    kube.until_bound("gated", 1)


@slow
def test_nodes_that_are_cordoned_changed_removed_and_added(kube):
    kube.add_nodes([node("cordoned", unschedulable=True), node("small", gpus=4), node("gone")])
    kube.start()
    kube.add_pods(gang("a", 3))
    until_told(kube, "a-0", "1 too small, 1 with room")
    kube.call("DELETE", f"{NODES}/gone")
    kube.call("PATCH", f"{NODES}/cordoned", {"spec": {"unschedulable": False}})
    kube.call("PATCH", f"{NODES}/small/status", {"status": node("small")["status"]})
    until_told(kube, "a-0", "(nodes: 2 with room)")
    kube.add_nodes([node("new")])
    assert sorted(kube.until_bound("a", 3).values()) == ["cordoned", "new", "small"]


@slow
def test_a_waiting_gang_costs_one_write_for_each_pod_and_one_event(kube):
    kube.add_nodes(nodes(1))
    kube.add_pods(gang("a", 40))
    before = requests_made(kube)
    first = kube.start()
    until_told(kube, "a-39", "can never fit")
    for i in range(10):
        kube.call("PATCH", f"{NODES}/n0", {"metadata": {"labels": {"beat": str(i)}}})
    first.process.terminate()
    first.process.wait()
    kube.start()
    time.sleep(1.5)
    assert requests_made(kube) - before == {("PATCH", "status"): 40, ("POST", "events"): 1}


@slow
def test_preemption_is_off_until_asked_for_and_then_evicts_one_whole_gang(kube):
    kube.add_nodes(nodes(6))
    kube.add_pods([foreign("foreign", "n0", owner="Job"), pod("bare", nodeName="n1")])
    kube.add_pods([pod("guarded", nodeName="n2", owner="Job", labels={"budget": "none"})])
    kube.end(["guarded"], "Running")
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"budget": "none"}}}
    kube.call("POST", BUDGETS, {"metadata": {"name": "none"}, "spec": budget})
    kube.add_pods(gang("low", 3, owner="Job", priorityClassName="low"))
    first = kube.start()
    kube.until_bound("low", 3)
    kube.add_pods([pod("high", priorityClassName="high")])
    until_told(kube, "high", "waits for room")
    first.process.terminate()
    first.process.wait()
    before = requests_made(kube)
    kube.start("--preemption")
    kube.until_bound("high", 1)
    assert sorted(kube.pods()) == ["bare", "foreign", "guarded", "high"]
    assert ("DELETE", "pods") not in requests_made(kube) - before
    assert len(kube.until(lambda: kube.events("Preempted"))) == 1


@slow
def test_a_dry_run_writes_nothing(kube):
    kube.add_nodes(nodes(4))
    kube.add_pods([pod("victim", nodeName="n0", owner="Job"), *gang("part", 1, minimum=2, nodeName="n1")])
    kube.add_pods(gang("part", 1, minimum=2, first=1, gpus=9))
    kube.add_pods([*gang("fits", 2, priorityClassName="high"), *gang("huge", 9)])
    kube.add_pods([pod("urgent", priorityClassName="low", nodeSelector={"kubernetes.io/hostname": "n0"})])
    before = requests_made(kube)
    replica = kube.start("--dry-run", "--preemption", "--evict-bare-pods", "--gang-timeout", "1s")
    for words in (
        "bind default/fits",
        "pods of default/victim",
        "pods of default/part",
        "default/huge waits",
    ):
        kube.until(lambda words=words: words in replica.log)
    assert requests_made(kube) == before
    leases = kube.call("GET", f"/apis/coordination.k8s.io/v1/namespaces/{kube.plane.home}/leases")["items"]
    assert "gangsched" not in [lease["metadata"]["name"] for lease in leases]
