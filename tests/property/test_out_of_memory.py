"""Whichever allocation of a call fails, the cluster and the scheduler stay as they were, and go on working."""

import copy
import pickle
from ctypes import byref, c_uint64
from itertools import count

import msgspec
import pytest

import gangsched as gs
from gangsched import fanout
from gangsched._core import fail_allocation
from gangsched._persist.clusters import describe_cluster
from gangsched._persist.schedulers import describe_scheduler
from tests.capi.table import C, Decision, ThroughC, api, handles


def busy_scheduler():
    nodes = [gs.Node(f"n{i}", {"gpu": 8}, labels={"pool": "ab"[i % 2]}) for i in range(200)]
    scheduler = gs.Scheduler(gs.Cluster(nodes))
    scheduler.submit("running", gs.Gang(20), estimate=10)
    scheduler.step(0)
    scheduler.submit("head", gs.Gang(95, selector="pool=a"), estimate=10)
    for job in range(127):
        scheduler.submit(job, gs.Gang(1), estimate=5 + job % 2 * 20)
    return scheduler


def state(scheduler):
    scheduler.check()
    cluster = scheduler.cluster
    running = {job: placement.members.tolist() for job, placement in scheduler.running.items()}
    gpus = cluster.available("gpu").tolist()
    return len(cluster), cluster.free, gpus, len(cluster.placements), running, scheduler.pending


CALLS = {
    "place": lambda s: s.cluster.place(gs.Gang(3, selector="pool=b")),
    "place_many": lambda s: s.cluster.place_many([1, 2, 3] * 5),
    "copy": lambda s: s.cluster.copy(),
    "submit": lambda s: s.submit("new", gs.Gang(2, selector="pool=b")),
    "step": lambda s: s.step(1),
    "simulate": lambda s: gs.simulate(s.cluster, gs.Trace([0, 0, 1], [5, 5, 1], [100, 100, 1])),
}


SHAPES = [
    gs.Gang(9, {"gpu": 3}),
    gs.Gang(300, {"gpu": 1}, min_size=2, within="rack"),
    gs.Gang(12, near="rack"),
    gs.Gang(8, {"gpu": 2}, segment=("rack", 4), spread="node"),
    gs.Gang.of({"a": gs.Gang(2), "b": gs.Gang(3, {"gpu": 5})}, within="block", near="rack"),
    gs.Gang.of({"a": gs.Gang(9, min_size=1), "b": gs.Gang(4)}, within="rack"),
    # Greedy plans put both threes on one node, so this one takes a search.
    gs.Gang.of({"a": gs.Gang(2, {"gpu": 3}), "b": gs.Gang(5, {"gpu": 2})}, within="pair"),
]
SHAPED_CALLS = {
    "place_many": lambda s, policy: s.cluster.place_many(SHAPES, policy),
    "step": lambda s, policy: s.step(1),
    "simulate": lambda s, policy: gs.simulate(
        s.cluster,
        gs.Trace([0] * len(SHAPES), [5] * len(SHAPES), [g.size for g in SHAPES], gang=SHAPES),
        policy=policy,
    ),
}


def shaped_scheduler(policy):
    """The cluster is large, so that planning has to ask for more memory."""
    cluster = gs.Cluster.uniform(3000, {"gpu": 8}, topology={"block": 1000, "rack": 10, "pair": 2})
    scheduler = gs.Scheduler(cluster, policy=policy)
    scheduler.submit("running", gs.Gang(2200, near="block"), estimate=10)
    scheduler.step(0)
    scheduler.submit("head", gs.Gang(990, {"gpu": 7}, within="block"), estimate=10)
    for job, gang in enumerate(SHAPES * 2):
        scheduler.submit(job, gang, estimate=5 + job % 2 * 20)
    return scheduler


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_failed_allocation_changes_nothing(call):
    assert fail_each_allocation(busy_scheduler, call)


@pytest.mark.parametrize(
    "policy", ["best_fit", "first_fit", "spread", "tight", "random", lambda view: view.nodes % 7]
)
@pytest.mark.parametrize("name", SHAPED_CALLS)
def test_nor_does_it_with_any_shape_or_policy(name, policy):
    assert fail_each_allocation(lambda: shaped_scheduler(policy), lambda s: SHAPED_CALLS[name](s, policy))


def troubled_scheduler():
    """Its next pass repairs, shrinks and preempts, and its tables are full, so that one more job enlarges them."""
    cluster = gs.Cluster.uniform(40, {"gpu": 8}, topology={"rack": 8})
    scheduler = gs.Scheduler(cluster, backfill="conservative", order="fair", spares=[39])
    for job, gang in enumerate([gs.Gang(8), gs.Gang(16, min_size=4), *[gs.Gang(2, {"gpu": 5})] * 5]):
        scheduler.submit(job, gang, estimate=10, team="a")
    scheduler.step(0)
    scheduler.submit(7, gs.Gang(14), priority=1, team="b")
    scheduler.fail([0, 9, 38])
    return scheduler


def saved_state(scheduler):
    """All but the effort spent, and whether a pass is known to be needless."""
    saved = msgspec.to_builtins(describe_scheduler(scheduler)) | dict.fromkeys(
        ["passes", "attempts", "settled_until"]
    )
    return state(scheduler), describe_cluster(scheduler.cluster), saved


def raising(status):
    if status == C.FAILED and b"MemoryError" in api.last_error():
        raise MemoryError
    assert status == C.OK, api.last_error()


def c_step(scheduler):
    raising(api.step(api.scheduler_of(scheduler), 1, (Decision * 20)(), 20, byref(c_uint64())))


def c_submit(scheduler):
    gang = handles(scheduler.cluster, gs.Gang(3, within="rack"))[1]
    raising(api.submit(ThroughC(scheduler).handle, 99, gang, 5, 0, C.NO_TEAM, True))


LATER_CALLS = {
    "adopt": lambda s: s.adopt("new", gs.Gang(3), [37, 38, 39], started=0),
    "occupy": lambda s: s.cluster.occupy(gs.Gang(2, {"gpu": 1}), [37, 39]),
    "add": lambda s: s.cluster.add([gs.Node(f"new{i}", {"tpu": 4}) for i in range(600)]),
    "update": lambda s: s.cluster.update(gs.Node("n37", {"gpu": 4})),
    "remove": lambda s: s.cluster.remove([37]),
    "cordon": lambda s: s.cluster.cordon([1, 37]),
    "explain": lambda s: s.cluster.explain(gs.Gang(5, {"gpu": 2}, within="rack")),
    "fail": lambda s: s.fail([1, 10, 25]),
    "recover": lambda s: s.recover([0, 38]),
    "report": lambda s: s.report([2, 26], "failed"),
    "retest": lambda s: s.retest(),
    "step": lambda s: s.step(1),
    "copy": lambda s: s.copy(),
    "deepcopy": copy.deepcopy,
    "pickle": lambda s: pickle.loads(pickle.dumps(s)),
    "C place": lambda s: raising(api.place(*handles(s.cluster, gs.Gang(1, {"gpu": 1})), byref(c_uint64()))),
    "C submit": c_submit,
    "C step": c_step,
}


@pytest.mark.parametrize("call", LATER_CALLS.values(), ids=LATER_CALLS)
def test_nor_does_it_amid_failures_and_preemption(call):
    assert fail_each_allocation(troubled_scheduler, call, saved_state)


def test_nor_in_saving_and_loading(tmp_path):
    path = tmp_path / "saved"
    assert fail_each_allocation(troubled_scheduler, lambda s: gs.save(s, path))
    assert fail_each_allocation(troubled_scheduler, lambda s: gs.load(path))


def timed_scheduler(**options):
    """Its next pass meets windows, a long queue of many shapes, and jobs that must preempt."""
    cluster = gs.Cluster.uniform(600, {"gpu": 8}, topology={"block": 100, "rack": 10, "pair": 2})
    scheduler = gs.Scheduler(cluster, default_estimate=70, **options)
    for job in range(12):
        gang = gs.Gang(48, min_size=40) if job % 3 else gs.Gang(96, {"gpu": 4})
        scheduler.submit(job, gang, estimate=10 + 5 * job, team="ab"[job % 2])
    scheduler.step(0)
    scheduler.reserve("upgrade", gs.Reservation("0-49,590-599", 30, 60))
    scheduler.reserve("theirs", gs.Reservation("580-589", 0, 200, teams=["b"]))
    for job, gang in enumerate([gs.Gang(60), gs.Gang(500), gs.Gang(90, within="block"), *SHAPES] * 2, 100):
        scheduler.submit(job, gang, priority=int(job % 4 == 0), team="abc"[job % 3], held=job == 110)
    return scheduler


LIMITS = {
    "a": gs.Quota({"gpu": 800}, limit={"gpu": 2400}),
    "b": gs.Quota(limit={"gpu": 2500}),
    "c": gs.Quota({"gpu": 1600}),
}
SCENES = {
    "preemption": timed_scheduler,
    "limits": lambda: timed_scheduler(quotas=LIMITS, order="fair"),
    "deep backfill": lambda: timed_scheduler(backfill="conservative", preemption=False),
    "everything": lambda: timed_scheduler(backfill=4, quotas=LIMITS, spares=2),
}
LIVE_CALLS = {
    "step": lambda s: s.step(1),
    "forecast": lambda s: s.forecast(),
    "explain": lambda s: s.explain(101).start,
}


@pytest.mark.parametrize("call", LIVE_CALLS.values(), ids=LIVE_CALLS)
@pytest.mark.parametrize("scene", SCENES.values(), ids=SCENES)
def test_nor_with_windows_limits_and_deep_backfill(scene, call):
    assert fail_each_allocation(scene, call, saved_state)


def untouched_scheduler():
    """It has no team and has run nothing, so any change takes more memory."""
    scheduler = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}, topology={"rack": 2}))
    for node, name in enumerate(["upgrade", "other"]):
        scheduler.reserve(name, gs.Reservation([node], 30, 60))
    for job in range(8):
        scheduler.submit(job, gs.Gang(1), held=True)
    return scheduler


CHANGES = {
    "submit": lambda s: s.submit("new", gs.Gang(1, {"gpu": 1}), team="new"),
    "update": lambda s: s.update(1, held=False, team="new", priority=2),
    "set_quota": lambda s: s.set_quota("new", gs.Quota({"gpu": 8})),
    "reserve": lambda s: s.reserve("new", gs.Reservation("1-2", 1, 9, teams=["x", "y"])),
    "unreserve": lambda s: s.unreserve("upgrade"),
}


@pytest.mark.parametrize("call", CHANGES.values(), ids=CHANGES)
def test_nor_in_a_live_change(call):
    def but_for_teams(scheduler):
        """A new team's name may stay known, with no job and no quota."""
        *rest, saved = saved_state(scheduler)
        return rest, saved | {"teams": None}

    assert fail_each_allocation(untouched_scheduler, call, but_for_teams)


def replayed(**options):
    return gs.simulate(gs.Cluster.uniform(8), gs.Trace([0, 1, 1], [5, 5, 2], [2, 7, 3]), **options)


RESULTS = {
    "faults": lambda: replayed(faults=gs.Faults(node=[0], start=[2], end=[3]), spares=1).start.tolist(),
    "pod_by_pod": lambda: replayed(pod_by_pod=True).summary(),
    "fan-out": lambda: [each.bytes for each in fanout.node_change(250, "join", count=20).values()],
    "a replay's fan-out": lambda: [each.bytes for each in fanout.replay(replayed()).values()],
    "storm": lambda: fanout.Storm(50, joining=30, lost_servers=1).run(),
}


@pytest.mark.parametrize("compute", RESULTS.values(), ids=RESULTS)
def test_a_computation_raises_or_is_right(compute):
    expected = repr(compute())
    for nth in count(1):
        fail_allocation(nth)
        try:
            result = compute()
            break
        except MemoryError:
            pass
        finally:
            left = fail_allocation(0)
    assert left, "a failure was swallowed"
    assert nth > 1
    assert repr(result) == expected


def fail_each_allocation(new_scheduler, call, state=state):
    """Returns how many there were."""
    scheduler, untroubled = new_scheduler(), new_scheduler()
    before = state(scheduler)
    for nth in count(1):
        fail_allocation(nth)
        try:
            call(scheduler)
            break
        except MemoryError:
            assert state(scheduler) == before
        finally:
            left = fail_allocation(0)
    assert left, "a failure was swallowed"
    call(untroubled)
    for each in scheduler, untroubled:
        each.step(2)
    assert state(scheduler) == state(untroubled)
    return nth - 1
