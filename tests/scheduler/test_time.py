"""Advance reservations, waking, default estimates, forecasts and explanations, by example."""

import math

import pytest

import gangsched as gs
from tests.scheduler.hosting import (
    each_backfill,
    each_gang,
    each_order,
    each_reserving_backfill,
    job,
    replay,
    settle,
)
from tests.support.hosts import nodes_of, run, scheduler, step


@each_backfill
@each_gang
@pytest.mark.parametrize(
    ("now", "estimate", "start"),
    [
        (0, 100, 0),
        (0, 100.5, 200),
        (0, None, 200),
        (99, 1, 99),
        (100, 1, 200),
        (199, 1, 200),
        (200, None, 200),
    ],
)
def test_a_job_stays_clear_of_a_half_open_window(backfill, gang, now, estimate, start):
    s = scheduler(2, backfill=backfill)
    s.reserve("maintenance", gs.Reservation("0-1", 100, 200))
    s.submit("job", gang(1), estimate=estimate)
    if start > now:
        assert step(s, now) == {}
        why = s.explain("job")
        assert (why.reason, why.start, s.wake_at, s.forecast()) == ("reservation", 200, 200, {"job": 200})
        assert "'maintenance', which ends at 200" in str(why)
    assert step(s, start) == {"job": "start"}


@each_backfill
@each_gang
@pytest.mark.parametrize("nodes", ["0-1", [0, 1], ["n0", "n1"], ["n0", 1], gs.NodeSet([0, 1])])
def test_a_long_job_takes_the_nodes_outside_a_window(backfill, gang, nodes):
    s = scheduler(4, backfill=backfill)
    s.reserve("maintenance", gs.Reservation(nodes, 100, 200))
    run(s, "long", gang(2), estimate=500)
    run(s, "short", gang(2), estimate=100)
    assert (nodes_of(s, "long"), nodes_of(s, "short")) == ([2, 3], [0, 1])
    assert s.reservations == {"maintenance": gs.Reservation([0, 1], 100, 200)}


@each_backfill
@each_gang
@pytest.mark.parametrize(("estimate", "start"), [(100, 200), (101, 500)])
def test_a_job_takes_the_first_gap_that_is_long_enough(backfill, gang, estimate, start):
    windows = [gs.Reservation("0-1", 50, 200), gs.Reservation([0], 300, 400), gs.Reservation([1], 350, 500)]
    cluster = gs.Cluster.uniform(2, {"gpu": 8})
    assert replay(cluster, [job(0, estimate, gang(2))], backfill=backfill, reservations=windows) == [start]


@each_reserving_backfill
@each_gang
def test_a_job_that_waits_for_a_window_keeps_its_turn(backfill, gang):
    s = scheduler(4, backfill=backfill)
    s.reserve("maintenance", gs.Reservation("0-1", 100, 200))
    for name, size, estimate in [("wide", 4, 500), ("too long", 1, 201), ("fits", 2, 200), ("short", 2, 100)]:
        s.submit(name, gang(size), estimate=estimate)
    assert step(s) == {"fits": "start", "short": "start"}
    assert s.forecast() == {"wide": 200, "too long": 700}


@each_gang
def test_a_reservation_stops_nothing_and_nobody_is_stopped_for_its_nodes(gang):
    s = scheduler(2)
    run(s, "low", gang(2), estimate=1000)
    s.reserve("maintenance", gs.Reservation("0-1", 100, 200))
    s.submit("urgent", gang(2), priority=1, estimate=500)
    assert [step(s, now) for now in (0, 100, 150)] == [{}, {}, {}]
    assert (s.wake_at, s.forecast()) == (200, {"urgent": 200})
    assert settle(s, 200) == [("low", "stop"), ("urgent", "start")]


@each_gang
def test_growth_and_repairs_stay_clear_of_a_window(gang):
    s = scheduler(4)
    s.reserve("maintenance", gs.Reservation("2-3", 100, 200))
    run(s, "elastic", gang(4, min_size=1), estimate=1000)
    s.fail([0])
    assert settle(s, 10) == [("elastic", "resize")]
    assert (nodes_of(s, "elastic"), s.wake_at) == ([1], 200)
    assert settle(s, 200) == [("elastic", "resize")]
    assert nodes_of(s, "elastic") == [1, 2, 3]


@each_gang
def test_a_claim_lapses_under_a_new_window(gang):
    s = scheduler(1)
    run(s, "low", gang(1), estimate=50)
    s.submit("urgent", gang(1), priority=1, estimate=500)
    assert step(s) == {"low": "stop"}
    s.reserve("maintenance", gs.Reservation([0], 100, 200))
    s.stopped("low")
    assert settle(s, 1) == [("low", "start")]
    assert s.explain("urgent").start == 200


@each_backfill
@each_gang
def test_removing_a_reservation_frees_its_nodes_and_its_name(backfill, gang):
    s = scheduler(2, backfill=backfill)
    s.reserve("maintenance", gs.Reservation("0-1", 0, 200))
    s.submit("job", gang(2))
    assert step(s, 5) == {}
    s.unreserve("maintenance")
    assert (s.reservations, s.wake_at, step(s, 5)) == ({}, 5, {"job": "start"})
    s.reserve("maintenance", gs.Reservation([0], 300, 400))


@pytest.mark.parametrize("backfill", ["easy", 2, "conservative", "greedy"])
@each_gang
@pytest.mark.parametrize("quotas", [None, dict.fromkeys("abc", gs.Quota({"gpu": 16}))])
@pytest.mark.parametrize("other", ["b", None])
def test_only_the_listed_teams_use_a_reservation(backfill, gang, quotas, other):
    s = scheduler(2, backfill=backfill, quotas=quotas)
    s.reserve("course", gs.Reservation("0-1", 0, 200, teams=["a", "c"]))
    for name, team in [("other", other), ("a", "a"), ("c", "c")]:
        s.submit(name, gang(1), team=team, estimate=100)
    assert step(s) == {"a": "start", "c": "start"}
    assert (s.explain("other").reason, s.explain("other").start) == ("reservation", 200)


@each_backfill
@each_gang
def test_a_job_that_needs_nodes_which_are_reserved_for_good_waits_aside(backfill, gang):
    s = scheduler(4, backfill=backfill)
    s.reserve("sold", gs.Reservation("0-1", 0, math.inf, teams=["a"]))
    s.submit("wide", gang(3), estimate=10)
    run(s, "narrow", gang(2))
    run(s, "owner", gang(2), team="a")
    assert (s.forecast(), s.wake_at) == ({"wide": math.inf}, math.inf)
    assert "'sold', which never ends" in str(s.explain("wide"))


@each_backfill
def test_a_step_is_due_after_news_and_not_otherwise(backfill):
    s = scheduler(2, backfill=backfill)
    s.submit("first", gs.Gang(2), estimate=100)
    assert (s.now, s.wake_at) == (None, -math.inf)
    settle(s, 10)
    assert (s.now, s.wake_at) == (10, math.inf)
    for news in (
        lambda: s.submit("second", gs.Gang(2), held=True) or s.update("second", held=False),
        lambda: s.finish("first"),
        lambda: s.fail([0]),
        lambda: s.recover([0]),
    ):
        news()
        assert s.wake_at == 10
        settle(s, 10)
        assert s.wake_at > 10


def test_the_default_estimate_is_for_jobs_without_one_and_for_direct_placements():
    s = scheduler(4, default_estimate=500)
    s.cluster.place(gs.Gang(1))
    s.adopt("adopted", gs.Gang(1), [3], started=-100)
    run(s, "own", 1, estimate=50)
    run(s, "default", 1)
    assert [s.job(name).estimate for name in ("adopted", "own", "default")] == [500, 50, 500]
    for size, start in [(1, 50), (2, 400), (4, 500)]:
        s.submit("probe", gs.Gang(size))
        assert s.forecast() == {"probe": start}
        s.finish("probe")
    s.update("own", estimate=None)
    assert s.job("own").estimate == 500


@each_gang
@pytest.mark.parametrize(
    ("backfill", "starts"),
    [
        ("none", [100, 200, 300]),
        ("easy", [100, 250, 0]),
        ("conservative", [100, 200, 300]),
        ("greedy", [100, 250, 0]),
    ],
)
def test_a_forecast_follows_the_backfill_and_changes_nothing(gang, backfill, starts):
    s = scheduler(4, backfill=backfill)
    run(s, "busy", gang(3), estimate=100)
    for name, (size, estimate) in enumerate([(2, 100), (4, 100), (1, 250)]):
        s.submit(name, gang(size), estimate=estimate)
    assert s.forecast() == dict(enumerate(starts))
    assert [s.explain(name).start for name in range(3)] == starts
    assert (list(s.running), s.pending, s.now, len(s.cluster.free)) == (["busy"], [0, 1, 2], 0, 1)


@each_backfill
@each_order
def test_a_forecast_has_no_start_for_jobs_that_will_not_start(backfill, order):
    s = scheduler(4, backfill=backfill, order=order, quotas={"a": gs.Quota(limit={"gpu": 8})})
    run(s, "endless", 1)
    s.submit("held", gs.Gang(1), held=True)
    s.submit("huge", gs.Gang(5))
    s.submit("capped", gs.Gang(2), team="a")
    s.submit("behind endless", gs.Gang(4))
    assert s.forecast() == dict.fromkeys(s.pending, math.inf)
    assert [s.explain(name).start for name in s.pending] == [math.inf] * 4


@pytest.mark.parametrize(
    ("change", "start"),
    [
        (lambda s: s.update("busy", estimate=300), 300),
        (lambda s: s.update("job", priority=1), 0),
        (lambda s: s.update("job", held=True), math.inf),
        (lambda s: s.finish("busy"), 0),
        (lambda s: s.step(150), 150),
        (lambda s: s.submit("older", gs.Gang(2), estimate=7, submitted=-1), 107),
        (lambda s: s.reserve("maintenance", gs.Reservation([0], 105, 400)), 400),
        (lambda s: s.set_quota("a", gs.Quota(limit={"gpu": 8})), math.inf),
        (lambda s: s.set_quota("a", gs.Quota({"gpu": 16})), 0),
        (lambda s: s.cluster.cordon([0]), math.inf),
        (lambda s: s.fail([0]), math.inf),
        (lambda s: s.cluster.add([gs.Node(name, {"gpu": 8}) for name in "xy"]), 0),
    ],
)
def test_a_forecast_follows_each_change_and_an_earlier_explanation_does_not(change, start):
    s = scheduler(2)
    run(s, "busy", 2, estimate=100)
    s.submit("job", gs.Gang(2), estimate=10, team="a")
    step(s)
    unread = s.copy()
    earlier = unread.explain("job")
    assert s.forecast() == {"job": 100}
    change(s)
    change(unread)
    assert (s.forecast()["job"], s.explain("job").start, earlier.start) == (start, start, 100)


@each_reserving_backfill
@each_gang
def test_an_explanation_names_what_the_job_waits_for(backfill, gang):
    s = scheduler(4, backfill=backfill, quotas={"vision": gs.Quota(limit={"gpu": 24})})
    run(s, "busy", gang(3), now=5, estimate=95, team="vision")
    s.submit("head", gang(4), estimate=100)
    s.submit("fits", gang(1), estimate=500)
    s.submit("wide", gang(2), estimate=500)
    s.submit("capped", gang(1), estimate=10, team="vision")
    s.submit("held", gang(1), held=True)
    assert step(s, 5) == {}
    for name, reason, start, words in [
        ("busy", "running", 5, "is running"),
        ("head", "room", 100, "waits for room"),
        ("fits", "queue", 200, "behind job 'head'"),
        ("wide", "room", 200, "behind job '"),
        ("capped", "quota", 200, "limit of 'vision'"),
        ("held", "held", math.inf, "is held"),
    ]:
        why = s.explain(name)
        assert (why.reason, why.start) == (reason, start)
        assert words in str(why)
