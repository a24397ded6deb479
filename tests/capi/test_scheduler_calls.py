"""Scheduling through the C API."""

import copy
import gc
import math
import pickle
import random
import weakref
from ctypes import byref, c_int32, c_int64

import numpy as np
import pytest

import gangsched as gs
from gangsched._core import fail_allocation
from tests.capi.table import NULL, C, Decision, ThroughC, api, handles, ok, place, refused, summary

GANGS = [gs.Gang(2), gs.Gang(5), gs.Gang(9, min_size=3), gs.Gang(4, {"gpu": 3}), gs.Gang(3, within="rack")]
QUOTAS = {"a": gs.Quota({"gpu": 64}), "b": gs.Quota({"gpu": 32}, limit={"gpu": 96})}


def new_scheduler(**options):
    return gs.Scheduler(gs.Cluster.uniform(24, {"gpu": 8}, topology={"rack": 6}), **options)


def by_file(scheduler, folder):
    gs.save(scheduler, folder / "saved")
    return gs.load(folder / "saved")


def play(ours, theirs, share_in_c, turns=150):
    """The same events on both. Returns the kinds and reasons of the decisions."""
    rng, through, seen, owing = random.Random(1), ThroughC(ours), set(), {}

    def both(name, *arguments, **options):
        host = through if rng.random() < share_in_c else ours
        return getattr(host, name)(*arguments, **options), getattr(theirs, name)(*arguments, **options)

    for now in range(turns):
        terms = {
            "estimate": rng.choice([None, 5, 20]),
            "priority": rng.randrange(3),
            "team": rng.choice("ab"),
        }
        if now % 50 < 25:
            both("submit", (now - 70) * 2**40, rng.choice(GANGS), preemptible=rng.random() < 0.8, **terms)
        if rng.random() < 0.5 and (jobs := [*theirs.running, *theirs.pending[:1]]):
            owing.pop(job := rng.choice(jobs), None)
            both("finish", job)
        if rng.random() < 0.3:
            both(rng.choice(["fail", "recover"]), rng.sample(range(12), 2))
        if now % 40 == 39:
            for each in (ours, theirs):
                each.cluster.add(gs.Node(f"new{now}", {"gpu": 8}, labels={"rack": "new"}))
        while owing:
            both("stopped", owing.popitem()[0])
        made, expected = map(summary, both("step", now))
        assert made == expected
        for kind, job, nodes, before, reason in made:
            seen |= {kind, reason}
            if kind == "stop" or (kind == "resize" and len(nodes) < before):
                owing[job] = True
    assert (ours.pending, list(ours.running)) == (theirs.pending, list(theirs.running))
    assert ours.usage("a") == theirs.usage("a")
    ours.check()
    return seen


@pytest.mark.parametrize("share_in_c", [1, 0.5])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"backfill": "conservative", "order": "fair", "quotas": QUOTAS, "spares": 1},
        {"policy": "random", "rng": 3, "order": "shortest"},
        {"policy": lambda view: view.nodes % 5, "order": lambda queue: queue.waited - queue.size},
    ],
)
def test_it_decides_as_python_does(options, share_in_c):
    seen = play(new_scheduler(**options), new_scheduler(**options), share_in_c)
    assert seen == {"start", "stop", "resize", "repair", "room", "failure", "preemption"}


@pytest.mark.parametrize(
    "clone",
    [
        lambda s, _: s.copy(),
        lambda s, _: copy.deepcopy(s),
        lambda s, _: pickle.loads(pickle.dumps(s)),
        by_file,
    ],
)
def test_jobs_from_c_survive_copying_and_saving(clone, tmp_path):
    ours = new_scheduler(quotas=QUOTAS)
    through, names = ThroughC(ours), [-(2**63), 2**63 - 1, *range(12)]
    for i, job in enumerate(names):
        through.submit(job, GANGS[i % 5], estimate=10 + i, priority=i % 2, team="ab"[i % 2])
    through.finish(names.pop())
    first = through.step(0)[0][1]
    ours.cluster.add(gs.Node("new", {"gpu": 8}, labels={"rack": "new"}))
    twin = clone(ours, tmp_path)
    assert sorted([*twin.running, *twin.pending]) == sorted(names)
    twin_through = ThroughC(twin)
    for host in (through, twin_through):
        for job in twin.running if host is twin_through else ours.running:
            host.finish(job)
    assert through.step(5) == twin_through.step(5) != []
    assert first not in twin.running
    twin.check()


def test_bad_arguments_change_nothing():
    ours, other = new_scheduler(quotas=QUOTAS), new_scheduler()
    through, count = ThroughC(ours), c_int64()
    s, gang, foreign = through.handle, *(handles(each.cluster, gs.Gang(20))[1] for each in (ours, other))
    through.submit(1, gs.Gang(20))
    through.submit(2, gs.Gang(20))
    through.step(10)
    before, nodes = pickle.dumps(ours), (c_int32 * 2)(0, 24)
    for words, call, *arguments in [
        ("already been submitted", api.submit, 1, gang, 1, 0, 0, 1),
        ("gang is NULL", api.submit, 3, None, 1, 0, 0, 1),
        ("another cluster", api.submit, 3, foreign, 1, 0, 0, 1),
        *(("estimate", api.submit, 3, gang, bad, 0, 0, 1) for bad in (-1, math.nan, -math.inf, 1e301)),
        *((f"unknown team {bad}", api.submit, 3, gang, 1, 0, bad, 1) for bad in (-1, 3)),
        ("backwards", api.step, 9, None, 0, byref(count)),
        *(("finite", api.step, bad, None, 0, byref(count)) for bad in (math.nan, math.inf)),
        ("count is NULL", api.step, 11, None, 0, None),
        ("unknown job 3", api.job_members, 3, None, 0, byref(count)),
        ("job 2 is waiting", api.job_members, 2, None, 0, byref(count)),
        ("count is NULL", api.job_members, 1, None, 0, None),
        ("unknown job 3", api.stopped, 3),
        ("no stop or shrink", api.stopped, 1),
        ("unknown job 3", api.finish, 3),
        *(("unknown node 24", call, nodes, 2) for call in (api.fail, api.recover)),
        ("unknown node -1", api.fail, (c_int32 * 1)(-1), 1),
        ("count is -1", api.fail, nodes, -1),
        ("count is 1", api.recover, None, 1),
    ]:
        refused(call(s, *arguments), words)
        refused(call(None, *arguments), "scheduler is NULL")
    refused(api.job_members(s, 1, nodes, 2, byref(count)), "room for 20", C.TOO_SMALL)
    assert pickle.dumps(ours) == before
    ok(api.fail(s, None, 0))


def test_bad_objects_raise():
    ours = new_scheduler(quotas=QUOTAS)
    handle = api.scheduler_of(ours)
    assert handle == api.scheduler_of(ours)
    for call, arguments, error, words in [
        (api.scheduler_of, [NULL], ValueError, "NULL"),
        (api.scheduler_of, [ours.cluster], TypeError, "must be a Scheduler, not Cluster"),
        (api.team_of, [None, "a"], ValueError, "needs a scheduler"),
        (api.team_of, [handle, NULL], ValueError, "team's name"),
        (api.team_of, [handle, 3], TypeError, "must be a string"),
        (api.team_of, [handle, "c"], ValueError, "unknown team 'c'"),
    ]:
        with pytest.raises(error, match=words):
            call(*arguments)


def test_a_short_array_undoes_the_pass():
    ours = new_scheduler()
    through, count = ThroughC(ours), c_int64()
    for job in range(3):
        through.submit(job, gs.Gang(2))
    refused(api.step(through.handle, 9, (Decision * 2)(), 2, byref(count)), "room for 3", C.TOO_SMALL)
    assert (count.value, ours.pending, len(ours.cluster.free)) == (3, [0, 1, 2], 24)
    assert len(through.step(5)) == 3


def test_names_must_be_integers():
    ours = new_scheduler()
    through = ThroughC(ours)
    ours.submit(np.int64(4), gs.Gang(1))
    for name in ("job", 2**63):
        ours.submit(name, gs.Gang(1))
        refused(api.finish(through.handle, 4), f"64-bit integer, not {name!r}")
        ours.finish(name)
    through.finish(4)
    assert ours.pending == []


def test_a_policy_may_read_but_its_failure_undoes_the_pass():
    def policy(view):
        refused(api.finish(through.handle, 0), "may not change")
        if len(view.nodes) < 24:
            raise OSError(f"job 0 has {through.members(0)}")
        return view.nodes

    ours = new_scheduler(policy=policy)
    through = ThroughC(ours)
    through.submit(0, gs.Gang(1))
    through.submit(1, gs.Gang(1))
    refused(
        api.step(through.handle, 0, (Decision * 2)(), 2, byref(c_int64())),
        "OSError: job 0 has [23]",
        C.FAILED,
    )
    assert (ours.pending, ours.running) == ([0, 1], {})
    ours.check()


def test_no_memory_loses_no_job():
    ours = new_scheduler()
    through, gang, failures = ThroughC(ours), handles(ours.cluster, gs.Gang(1))[1], 0
    for job in range(40):
        for nth in range(1, 20):
            fail_allocation(nth)
            status = api.submit(through.handle, job, gang, 1, 0, C.NO_TEAM, 1)
            fail_allocation(0)
            if status == C.OK:
                break
            refused(status, "MemoryError", C.FAILED)
            failures += 1
    assert failures > 3
    assert ours.pending == list(range(40))
    for job in range(40):
        through.finish(job)


def test_a_queued_job_outlives_the_shape_that_it_came_with():
    ours = new_scheduler(order="fair")
    ThroughC(ours).submit(0, gs.Gang(30), team="a")
    resources = {"gpu": 8, "fpga": 1}  # With a new resource, every gang gets a new request.
    ours.cluster.add([gs.Node(f"new{i}", resources, labels={"rack": "new"}) for i in range(6)])
    cluster, gang = handles(ours.cluster, gs.Gang(30))
    ok(api.release(cluster, place(cluster, gang)))
    assert ours._layout is ours.cluster._layout
    assert [len(d.placement) for d in ours.step(0)] == [30]


def test_a_handle_does_not_keep_its_scheduler():
    ours = new_scheduler(spares=2)
    cluster, gone = ours.cluster, weakref.ref(ours)
    ThroughC(ours).step(0)
    gc.disable()
    try:
        del ours
        assert (gone(), len(cluster.free)) == (None, 24)
    finally:
        gc.enable()
