"""The queue, a changing cluster, partial gangs and preemption. There is no server."""

import random
from collections import Counter

import pytest

from gangsched.kube._deciding import host, mirror
from tests.kube.objects import EARLY, GPU, foreign, gang, node, nodes, pod, topology
from tests.kube.stage import Stage


def test_priority_and_then_age_decide_even_after_a_restart():
    stage = Stage().add(gang("z", 2)).add(gang("y", 2)).add(gang("x", 2, priority=5))
    stage.pods = dict(sorted(stage.pods.items()))
    stage.restart()
    stage.put_nodes(nodes(2))
    for name in "xzy":
        assert sorted(stage.run().bound()) == [f"{name}-0", f"{name}-1"]
        stage.delete(stage.bound())


@pytest.mark.parametrize(("deadline", "jumps"), [(50, True), (95, False), (None, False)])
@pytest.mark.parametrize("restart", [False, True])
def test_only_a_gang_that_ends_in_time_is_backfilled(deadline, jumps, restart):
    stage = Stage(nodes(4)).add(gang("a", 3, activeDeadlineSeconds=100)).run(20)
    if restart:
        stage.restart()
    stage.add(gang("b", 4)).add([pod("c", activeDeadlineSeconds=deadline)]).run()
    assert bool(stage.bound("c")) == jumps


@pytest.mark.parametrize(
    ("backfill", "expected"), [("easy", ["f", "small"]), ("greedy", ["f", "gpu", "small"])]
)
def test_a_blocked_gang_holds_back_the_nodes_that_it_could_use(backfill, expected):
    stage = (
        Stage([*nodes(2), node("c", gpus=0)], backfill=backfill).add([foreign("f", "n0")]).add(gang("a", 2))
    )
    stage.add([pod("gpu"), pod("small", gpus=0, cpu=1)]).run()
    assert sorted(stage.bound()) == expected


def test_other_schedulers_pods_hold_room_until_they_end():
    stage = Stage(nodes(2)).add([foreign("f", "n0", gpus=1), pod("theirs", schedulerName="other")])
    stage.add(gang("a", 2)).terminate(["f"])
    assert list(stage.run().bound()) == ["f"]
    assert sorted(stage.end(["f"], "Failed").run().bound()) == ["a-0", "a-1", "f"]


def test_a_gang_does_not_wait_in_line_for_a_daemons_room():
    stage = Stage(nodes(2)).add([foreign("d", "n0", gpus=1, owner="DaemonSet")])
    assert sorted(stage.add(gang("a", 2)).add([pod("b")]).run().bound()) == ["b", "d"]
    assert len(stage.delete(["b", "d"]).run().bound("a")) == 2


def test_a_node_that_others_overcommit_gets_nothing_until_that_ends():
    stage = Stage(nodes(1)).add([foreign("f", "n0", gpus=4), foreign("g", "n0", gpus=6)])
    assert stage.add([pod("a", gpus=1)]).run().bound("a") == {}
    assert stage.delete(["f"]).run().bound("a") == {"a": "n0"}


def test_a_pod_that_is_seen_before_its_node_is_charged():
    stage = Stage().add([foreign("f", "n0"), pod("a")]).run()
    stage.put_nodes(nodes(1))
    assert stage.run().bound("a") == {}


def test_indices_of_removed_nodes_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(mirror, "_SPARE_INDICES", 4)
    stage = Stage(nodes(1)).add([pod("a"), *gang("b", 2)]).run()
    for i in range(30):
        stage.put_nodes([node(f"x{i}")])
        stage.run().remove_node(f"x{i}")
    assert stage.run().host.setup.scheduler.cluster._catalog.size < 10
    assert stage.bound() == {"a": "n0"}


def test_a_partial_gang_is_completed_ahead_of_the_queue():
    stage = Stage(nodes(2)).add(gang("a", 1, minimum=2, nodeName="n0")).add([pod("b", priority=9)])
    assert stage.add(gang("a", 1, minimum=2, first=1)).run().bound() == {"a-0": "n0", "a-1": "n1"}


@pytest.mark.parametrize("loss", ["drained", "failed", "node", "refused"])
def test_a_gang_that_stays_partial_is_evicted_after_the_timeout(loss):
    stage = Stage(nodes(3)).add(gang("a", 3, owner="Job")).run()
    if loss == "node":
        stage.remove_node(stage.bound()["a-2"])
    else:
        stage.end(["a-2"], "Failed") if loss == "failed" else stage.disrupt(["a-2"], 0).reap()
    if loss == "refused":
        stage.refused.add("a-3")
        stage.add(gang("a", 1, minimum=3, first=3, owner="Job"))
    assert stage.run(28).evictions == []
    expected = ["a-0", "a-1", "a-2"] if loss == "node" else ["a-0", "a-1"]
    assert stage.run(20).evictions == [(name, "incomplete") for name in expected]


def test_a_gang_that_is_finishing_is_left_alone():
    stage = Stage(nodes(3)).add(gang("a", 3, owner="Job")).run()
    assert stage.end(["a-0"]).run().delete(["a-0"]).run(40).evictions == []


@pytest.mark.parametrize("flag", [False, True])
def test_bare_pods_of_a_partial_gang_are_reported_once_or_evicted_under_the_flag(flag):
    stage = Stage(nodes(2), evict_bare_pods=flag).add(gang("a", 2)).run().delete(["a-1"]).run(100)
    assert stage.evictions == [("a-0", "incomplete")] * flag
    assert ["--evict-bare-pods" in message for _, message in stage.events] == [True] * (not flag)


def test_a_refusal_that_lasts_for_hours_is_retried_at_a_steady_pace():
    stage = Stage(nodes(1)).add([pod("a")])
    stage.refused.add("a")
    for _ in range(1030):  # More doublings than a float can hold.
        stage.now += 16
        stage.host.reconcile()
        stage.write()
        stage.host.reconcile()
    assert "tried again, as the server said no" in stage.said()["a"]
    stage.refused.clear()
    assert stage.run(16).bound() == {"a": "n0"}


def test_preemption_evicts_a_whole_gang_and_keeps_its_room_for_the_claimant():
    stage = Stage(nodes(3), preemption=True).add(gang("low", 3, owner="Job")).run()
    stage.add(gang("high", 2, priority=1)).run()
    assert stage.evictions == [(f"low-{i}", "preemption") for i in range(3)]
    stage.add(gang("low", 3, first=3, owner="Job"))
    assert stage.delete(["low-0", "low-1"]).run().bound() == {"low-2": "n2"}
    assert sorted(stage.delete(["low-2"]).run().bound()) == ["high-0", "high-1"]
    assert len(stage.end(stage.bound()).run(40).bound("low")) == 3
    assert len(stage.evictions) == 3


@pytest.mark.parametrize(
    ("settings", "victim", "claimant", "evicts"),
    [
        ({}, {"owner": "Job"}, {}, False),
        ({"preemption": True}, {"owner": "Job"}, {}, True),
        ({"preemption": True}, {}, {}, False),
        ({"preemption": True, "evict_bare_pods": True}, {}, {}, True),
        ({"preemption": True, "evict_bare_pods": True}, {"schedulerName": "other"}, {}, False),
        ({"preemption": True}, {"owner": "Job", "priority": 5}, {}, False),
        ({"preemption": True}, {"owner": "Job"}, {"preemptionPolicy": "Never"}, False),
        ({"preemption": True}, {"owner": "Job"}, {"gpus": 9}, False),
    ],
)
def test_who_is_preempted(settings, victim, claimant, evicts):
    stage = Stage(nodes(1), **settings).add([pod("v", nodeName="n0", **victim)])
    assert bool(stage.add([pod("c", priority=5, **claimant)]).run().evictions) == evicts


def test_a_gang_that_may_not_preempt_keeps_its_priority_in_the_queue():
    stage = Stage(nodes(1), preemption=True).add([pod("v", owner="Job")]).run()
    stage.add([pod("old", owner="Job")]).add([pod("high", priority=5, preemptionPolicy="Never")]).run()
    assert stage.evictions == []
    assert list(stage.delete(["v"]).run().bound()) == ["high"]


def test_a_message_names_the_gang_ahead_only_within_its_namespace():
    stage = (
        Stage(nodes(1)).add([pod("v")]).run().add([pod("a")]).add([pod("b")]).add([pod("c")], "other").run()
    )
    said = stage.said()
    assert said["b"].startswith("Gang b waits for room, behind gang a; ")
    assert said["c"].startswith("Gang c waits for room, behind a gang of another namespace; ")


def test_a_gang_does_not_preempt_itself():
    stage = Stage(nodes(1), preemption=True).add(gang("a", 1, owner="Job")).run()
    assert stage.add(gang("a", 1, first=1, priority=5, owner="Job")).run().evictions == []


def test_a_refused_eviction_turns_preemption_to_another_gang():
    stage = Stage(nodes(2), preemption=True)
    stage.add([pod("a", owner="Job"), pod("b", owner="Job", priority=1)]).run()
    stage.refused.add("a")
    assert stage.add([pod("c", priority=5)]).run().evictions == [("b", "preemption")]


class History:
    """Random changes, between which the host and its writer get only some of their work done."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        backfill = self.random.choice(["none", "easy", "conservative", "greedy"])
        self.stage = Stage(preemption=seed % 2 == 0, backfill=backfill)
        self.stage.bind, self._bind = self.bind, self.stage.bind
        self.count = 0
        for _ in range(6):
            self.put_node()

    def holders(self):
        """Pods that have a node or are on their way to one, and have not ended."""
        planned = {
            pod.uid: seat[0]
            for work in self.stage.work
            for writes in work.values()
            for pod, act, seat in writes
            if act == self.stage._bind
        }
        return [
            (pod, where)
            for pod in self.stage.pods.values()
            if (where := pod["spec"].get("nodeName") or planned.get(pod["metadata"]["uid"]))
            and "phase" not in pod.get("status", {})
        ]

    def bind(self, key, plan, minimum):
        """Checks a plan against the server's own objects."""
        self._bind(key, plan, minimum)
        stage, used = self.stage, Counter()
        for each, where in self.holders():
            used[where] += int(each["spec"]["containers"][0]["resources"]["requests"][GPU])
        for _, where in plan:
            assert used[where] <= int(stage.nodes[where]["status"]["allocatable"][GPU])
            assert not stage.nodes[where]["spec"]["unschedulable"]
        labels = stage.pods[plan[0][0].name]["metadata"]["labels"]
        mates = [each for each, _ in self.holders() if each["metadata"]["labels"] == labels]
        assert len(mates) > len(plan) or len(plan) >= int(labels[f"{EARLY}/min-available"])
        if stage.pods[plan[0][0].name]["metadata"]["annotations"].keys() & topology("required", ""):
            assert len({stage.nodes[where]["metadata"]["labels"]["rack"] for _, where in plan}) == 1

    def put_node(self):
        pick = self.random.choice
        options = {"gpus": pick([4, 8, 8]), "unschedulable": self.random.random() < 0.15}
        self.stage.put_nodes([node(f"n{pick(range(7))}", labels={"rack": pick("ab")}, **options)])

    def add_gang(self):
        pick, self.count = self.random.choice, self.count + 1
        size = pick([1, 2, 3, 4])
        options = {
            "minimum": pick([size, size, max(size - 1, 1)]),
            "priority": pick([0, 0, 1, 2]),
            "activeDeadlineSeconds": pick([None, 10, 100]),
            "preemptionPolicy": pick([None, None, "Never"]),
            "annotations": pick([{}, {}, topology("required", "rack")]),
        }
        for i in range(size):
            self.stage.add(
                gang(f"g{self.count}", 1, first=i, gpus=pick([2, 4, 4, 8]), owner="Job", **options)
            )

    def step(self):
        stage, pick = self.stage, self.random.choice
        some = [pick(list(stage.pods))] if stage.pods else []
        going = [name for name, each in stage.pods.items() if "deletionTimestamp" in each["metadata"]]
        theirs = foreign(
            f"f{stage.now}", f"n{pick(range(7))}", gpus=pick([1, 4]), owner=pick([None, "DaemonSet"])
        )
        actions = {
            self.add_gang: 5,
            self.put_node: 3,
            lambda: len(stage.nodes) > 1 and stage.remove_node(pick(list(stage.nodes))): 1,
            lambda: stage.add([theirs]): 1,
            lambda: stage.delete(some): 4,
            lambda: stage.delete(going[: pick([1, 9])]): 4,
            lambda: stage.end(stage.bound().keys() & some, "Failed"): 2,
            lambda: stage.refused.symmetric_difference_update(some): 1,
            lambda: stage.work and stage.write(): 12,
            stage.restart: 0.3,
        }
        self.random.choices(list(actions), list(actions.values()))[0]()
        stage.now += pick([1, 1, 10])
        if self.random.random() < 0.7:
            stage.host.reconcile()
            stage.host.setup.scheduler.check()
            stage.said()


@pytest.mark.parametrize("seed", range(8))
def test_random_histories(seed):
    history = History(seed)
    stage = history.stage
    for _ in range(150):
        history.step()
    stage.refused.clear()
    for _ in range(8):
        stage.now += 31
        stage.run().reap()
    holding = [each["metadata"]["labels"] for each, where in history.holders() if where in stage.nodes]
    for labels in filter(None, holding):
        left_alone = any(
            f"Gang {labels[f'{EARLY}/name']} runs with" in message for _, message in stage.events
        )
        assert left_alone or holding.count(labels) >= int(labels[f"{EARLY}/min-available"])
    assert not any(name.startswith("f") for name, _ in stage.evictions)

    emptied = stage.delete(stage.pods).run().host
    assert (emptied.setup.scheduler.cluster.placements, emptied.setup.scheduler.pending, emptied.gangs) == (
        [],
        [],
        {},
    )
    assert len(emptied.setup.scheduler.cluster.free) == len(stage.nodes)
    assert (stage.said(), stage.store.gangs, stage.store.residents.on_node) == ({}, {}, {})


def test_nothing_is_decided_while_a_new_scheduler_is_being_filled(monkeypatch):
    monkeypatch.setattr(host, "_SLICE", 2)
    stage = Stage(nodes(6)).add([pod("a"), *(pod(f"b{i}", nodeName=f"n{i}") for i in range(5))])
    stage.host.reconcile()
    assert stage.work == []
    assert stage.run().bound("a") == {"a": "n5"}
