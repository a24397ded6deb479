import math

import numpy as np
import pytest

import gangsched as gs

BACKFILLS = ["none", "easy", "greedy"]


def scheduler_on(count, **options):
    cluster = gs.Cluster.uniform(count, {"gpu": 8})
    return cluster, gs.Scheduler(cluster, **options)


def hosts(count):
    return gs.Cluster([gs.Node(f"n{i}", {"gpu": 8}, labels={"host": str(i)}) for i in range(count)])


def among(size, *indices):
    return gs.Gang(size, selector=f"host in ({','.join(map(str, indices))})")


def started(scheduler, now):
    decisions = scheduler.step(now)
    scheduler.check()
    assert all(decision.kind == "start" for decision in decisions)
    return {decision.job: list(decision.placement.nodes) for decision in decisions}


@pytest.mark.parametrize("backfill", BACKFILLS)
def test_two_whole_cluster_jobs_run_in_turn(backfill):
    cluster, scheduler = scheduler_on(7500, backfill=backfill)
    for job in "AB":
        scheduler.submit(job, gs.Gang(7500), estimate=10)
    assert started(scheduler, 0) == {"A": list(range(7500))}
    assert (list(scheduler.pending), len(cluster.placements)) == (["B"], 1)
    scheduler.finish("A")
    assert started(scheduler, 10) == {"B": list(range(7500))}


def test_two_whole_cluster_jobs_deadlock_pod_by_pod():
    cluster = gs.Cluster.uniform(7500, {"gpu": 8})
    trace = gs.Trace(submit=[0, 0], runtime=[10, 10], size=[7500, 7500])
    assert gs.simulate(cluster, trace).start.tolist() == [0, 10]
    result = gs.simulate(cluster, trace, pod_by_pod=True)
    assert np.isnan(result.start).all()
    deadlock = result.deadlock
    assert (deadlock.time, list(deadlock.jobs), list(deadlock.held)) == (0, [0, 1], [3750, 3750])


def test_easy_backfills_a_short_job_and_does_not_starve_a_large_one():
    busy = [(0, end, 1) for end in (10, 20, 30, 40)]
    large, short, stream = (1, 10, 4), (11, 5, 1), [(submit, 40, 1) for submit in range(10, 200, 10)]
    submit, runtime, size = zip(*busy, large, short, *stream, strict=True)
    cluster, trace = gs.Cluster.uniform(4, {"gpu": 8}), gs.Trace(submit, runtime, size, runtime)

    start = gs.simulate(cluster, trace, backfill="easy").start
    assert (start[4], start[5], start[6:].min()) == (40, 11, 50)
    assert gs.simulate(cluster, trace, backfill="greedy").start[4] > 190


def test_a_cordon_moves_no_running_job():
    cluster, scheduler = scheduler_on(2)
    scheduler.submit("A", gs.Gang(1), estimate=10)
    assert started(scheduler, 0) == {"A": [0]}
    for now, change in enumerate([cluster.cordon, cluster.uncordon], 1):
        change(["n0"])
        assert started(scheduler, now) == {}
        assert list(scheduler.running["A"].nodes) == [0]
        assert (cluster.available("gpu").tolist(), list(cluster.free)) == ([0, 8], [1])


@pytest.mark.parametrize("backfill", BACKFILLS)
def test_cancelling_7500_pinned_jobs_costs_no_placement_attempts(backfill):
    scheduler = gs.Scheduler(hosts(7500), backfill=backfill)
    scheduler.submit("one", gs.Gang(1), estimate=100)
    scheduler.submit("rest", gs.Gang(7499), estimate=100)
    assert list(started(scheduler, 0)) == ["one", "rest"]
    for index in range(7500):
        scheduler.submit(index, gs.Gang(1, selector=f"host={index}"), estimate=10)
    assert started(scheduler, 1) == {}

    attempts = scheduler.stats["attempts"]
    for index in range(7500):
        scheduler.finish(index)
    assert scheduler.stats["attempts"] == attempts
    scheduler.finish("one")
    scheduler.submit("new", gs.Gang(1), estimate=10)
    assert started(scheduler, 2) == {"new": [0]}
    assert scheduler.stats["attempts"] == attempts + 1


@pytest.mark.parametrize(("estimate", "expected"), [(9, {"later": [1]}), (9.5, {}), (None, {})])
def test_a_later_job_may_end_exactly_at_the_reservation(estimate, expected):
    _, scheduler = scheduler_on(2)
    scheduler.submit("running", gs.Gang(1), estimate=10)
    scheduler.step(0)
    scheduler.submit("head", gs.Gang(2), estimate=10)
    scheduler.submit("later", gs.Gang(1), estimate=estimate)
    assert started(scheduler, 1) == expected


def test_a_reservation_counts_every_job_that_ends_at_its_time():
    _, scheduler = scheduler_on(3)
    for job, size, estimate in ("a", 1, 10), ("b", 1, 10), ("head", 2, 10), ("long", 1, 99):
        scheduler.submit(job, gs.Gang(size), estimate=estimate)
    assert started(scheduler, 0) == {"a": [0], "b": [1], "long": [2]}


def test_a_reservation_promises_room_and_not_particular_nodes():
    """The head can spare one of 0 and 1. The long job would rather take both, and cannot do with neither."""
    scheduler = gs.Scheduler(hosts(5))
    scheduler.submit("running", among(2, 2, 3), estimate=10)
    scheduler.submit("head", among(3, 0, 1, 2, 3), estimate=10)
    scheduler.submit("long", among(2, 0, 1, 4), estimate=99)
    assert started(scheduler, 0) == {"running": [2, 3], "long": [0, 4]}
    scheduler.finish("running")
    assert started(scheduler, 10) == {"head": [1, 2, 3]}


def test_when_the_head_cannot_be_timed_later_jobs_get_only_what_it_cannot_use():
    scheduler = gs.Scheduler(hosts(3))
    scheduler.submit("endless", gs.Gang(1))
    scheduler.submit("head", among(2, 0, 1), estimate=10)
    scheduler.submit("first", gs.Gang(1), estimate=1)
    scheduler.submit("second", gs.Gang(1), estimate=1)
    assert started(scheduler, 0) == {"endless": [0], "first": [2]}


@pytest.mark.parametrize("backfill", BACKFILLS)
def test_a_job_that_can_never_fit_blocks_nobody_and_starts_once_it_can(backfill):
    cluster, scheduler = scheduler_on(2, backfill=backfill)
    scheduler.submit("huge", gs.Gang(3), estimate=10)
    scheduler.submit("small", gs.Gang(1), estimate=10)
    assert started(scheduler, 0) == {"small": [0]}
    assert scheduler.explain("huge").verdict == "never"
    cluster.add([gs.Node(name, {"gpu": 8}) for name in "xy"])
    assert started(scheduler, 1) == {"huge": [1, 2, 3]}


MISTAKES = {
    "time going backwards": (lambda s: s.step(4), ValueError, r"4.*5|5.*4"),
    "time NaN": (lambda s: s.step(math.nan), ValueError, "now.*nan"),
    "time infinite": (lambda s: s.step(math.inf), ValueError, "now.*inf"),
    "time as text": (lambda s: s.step("6"), TypeError, "now.*6"),
    "a running job again": (lambda s: s.submit("running", gs.Gang(1)), ValueError, "running"),
    "a waiting job again": (lambda s: s.submit("waiting", gs.Gang(1)), ValueError, "waiting"),
    "no gang": (lambda s: s.submit("new", None), TypeError, "gang.*None"),
    "a negative estimate": (lambda s: s.submit("new", gs.Gang(1), estimate=-1), ValueError, "estimate.*-1"),
    "an estimate as text": (lambda s: s.submit("new", gs.Gang(1), estimate="1h"), TypeError, "estimate.*1h"),
    "finish an unknown job": (lambda s: s.finish("stranger"), ValueError, "stranger"),
    "finish a job twice": (lambda s: s.finish("done"), ValueError, "done"),
    "explain an unknown job": (lambda s: s.explain("stranger"), ValueError, "stranger"),
}


@pytest.mark.parametrize(("call", "error", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(call, error, message):
    cluster, scheduler = scheduler_on(3)
    for job in "running", "done", "waiting":
        scheduler.submit(job, gs.Gang(2 if job == "waiting" else 1), estimate=10)
    scheduler.step(5)
    scheduler.finish("done")
    with pytest.raises(error, match=message):
        call(scheduler)
    assert (list(scheduler.running), list(scheduler.pending)) == (["running"], ["waiting"])
    assert list(cluster.free) == [1, 2]
    scheduler.submit("new", gs.Gang(1))
    assert started(scheduler, 5) == {"waiting": [1, 2]}


def test_an_unknown_backfill_is_named():
    with pytest.raises(ValueError, match=r"backfill.*'eazy'"):
        scheduler_on(1, backfill="eazy")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.int8])
def test_narrow_numbers_raise_no_warning(kind):
    scheduler = gs.Scheduler(gs.Cluster.uniform(1))
    scheduler.submit("a", gs.Gang(1), estimate=kind(3))
    assert [decision.job for decision in scheduler.step(kind(1))] == ["a"]
