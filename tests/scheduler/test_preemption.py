"""Priorities, preemption and teams, by example."""

import pytest

import gangsched as gs
from tests.support.hosts import nodes_of, run, scheduler, step


def test_nobody_is_stopped_unless_the_gang_then_fits():
    s = scheduler(4)
    run(s, "low", 2)
    run(s, "fixed", 2, preemptible=False)
    s.submit("high", gs.Gang(3), priority=1)
    assert step(s) == {}
    assert s.explain("high").reason == "room"


def test_a_victim_stops_whole():
    s = scheduler(4)
    run(s, "low", 4)
    s.submit("high", gs.Gang(1), priority=1)
    (stop,) = s.step(0)
    assert (stop.kind, stop.job, stop.reason, len(stop.placement)) == ("stop", "low", "preemption", 4)
    s.stopped("low")
    assert step(s) == {"high": "start"}
    assert (len(s.cluster.free), s.pending) == (3, ["low"])


def test_free_room_counts_towards_the_plan():
    s = scheduler(2)
    run(s, "low", 1)
    s.submit("high", gs.Gang(2), priority=1)
    assert step(s) == {"low": "stop"}
    s.stopped("low")
    assert step(s) == {"high": "start"}
    assert nodes_of(s, "high") == [0, 1]


def test_many_small_jobs_stop_for_one_gang():
    s = gs.Scheduler(gs.Cluster.uniform(11, {"gpu": 4}))
    for job in range(44):
        run(s, job, gs.Gang(1, {"gpu": 1}))
    s.submit("high", gs.Gang(11, {"gpu": 4}), priority=1)
    assert step(s) == dict.fromkeys(range(44), "stop")
    for job in range(44):
        assert step(s) == {}
        s.stopped(job)
    assert step(s) == {"high": "start"}
    assert s.pending == list(range(44))


@pytest.mark.parametrize("order", ["fifo", "shortest", "fair", lambda view: -view.waited])
def test_equals_never_stop_each_other(order):
    s = scheduler(12, order=order)
    for job in range(24):
        s.submit(job, gs.Gang(1), estimate=100 - job, team="ab"[job % 2])
    assert list(step(s).values()) == ["start"] * 12
    assert not any(step(s, now) for now in range(1, 200, 20))


def test_a_gang_over_its_limit_is_not_charged_and_blocks_nobody():
    s = scheduler(8, backfill="none", quotas={"a": gs.Quota(limit={"gpu": 32})})
    s.submit("job", gs.Gang(6), team="a")
    assert step(s) == {}
    assert (len(s.cluster.free), s.usage("a").get("gpu", 0), s.explain("job").reason) == (8, 0, "quota")
    run(s, "other", 8)


@pytest.mark.parametrize("ending", ["finishes", "is cancelled while stopping", "is cancelled once stopped"])
def test_usage_returns_to_zero_exactly_once(ending):
    s = scheduler(2, quotas={"a": gs.Quota(limit={"gpu": 16})})
    run(s, "job", 2, team="a")
    if ending != "finishes":
        s.submit("high", gs.Gang(2), priority=1)
        assert step(s) == {"job": "stop"}
    assert s.usage("a") == {"gpu": 16}
    if ending == "is cancelled once stopped":
        s.stopped("job")
    s.finish("job")
    for again in (s.finish, s.stopped):
        with pytest.raises(ValueError, match="unknown job 'job'"):
            again("job")
    assert step(s) == ({} if ending == "finishes" else {"high": "start"})
    assert s.usage("a").get("gpu", 0) == 0


@pytest.mark.parametrize("backfill", ["none", "easy", "conservative", "greedy"])
def test_room_stays_charged_and_then_goes_to_the_job_it_was_freed_for(backfill):
    s = scheduler(2, backfill=backfill)
    run(s, "a", 1, team="t")
    run(s, "fixed", 1, preemptible=False)
    s.submit("high", gs.Gang(1), priority=1)
    assert step(s) == {"a": "stop"}
    s.submit("higher", gs.Gang(1), priority=2, estimate=1)
    assert step(s, 29) == {}
    assert (nodes_of(s, "a"), s.usage("t"), list(s.cluster.free)) == ([0], {"gpu": 8}, [])
    assert [s.explain(job).reason for job in ("a", "high")] == ["stopping", "preempting"]
    s.stopped("a")
    assert step(s, 30) == {"high": "start"}
    assert nodes_of(s, "high") == [0]


def test_victims_are_trimmed_and_follow_topology():
    s = scheduler(4, {"rack": 2}, policy="first_fit")
    for job, priority in enumerate([0, 9, 1, 1]):
        run(s, job, 1, priority=priority)
    s.submit("high", gs.Gang(2, within="rack"), priority=5)
    assert step(s) == {2: "stop", 3: "stop"}


def test_surplus_goes_first_and_grows_back_when_nobody_waits():
    s = scheduler(6)
    run(s, "elastic", gs.Gang(4, min_size=2), priority=1)
    run(s, "rigid", 2)
    before = s.running["elastic"].nodes
    s.submit("high", gs.Gang(2), priority=2)
    assert step(s) == {"elastic": "resize"}
    assert step(s) == {}
    s.stopped("elastic")
    assert step(s) == {"high": "start"}
    s.submit("next", gs.Gang(3))
    s.finish("high")
    assert step(s) == {}
    s.finish("next")
    assert step(s) == {"elastic": "resize"}
    assert s.running["elastic"].nodes == before


def test_preemption_can_be_turned_off():
    s = scheduler(1, preemption=False)
    run(s, "low", 1)
    s.submit("high", gs.Gang(1), priority=1)
    assert step(s) == {}


def test_idle_quota_is_lent_and_taken_back_down_to_the_guarantee():
    s = scheduler(4, quotas={"a": gs.Quota({"gpu": 16}), "b": gs.Quota({"gpu": 16})})
    for job in range(4):
        run(s, job, 1, team="b", priority=5)
    s.submit("owner", gs.Gang(2), team="a")
    assert step(s) == {2: "stop", 3: "stop"}
    s.stopped(2)
    s.stopped(3)
    assert step(s) == {"owner": "start"}
    s.submit("beyond", gs.Gang(1), team="a", priority=-1)
    assert step(s, 1) == {}
    assert s.usage("a") == s.usage("b") == {"gpu": 16}


def test_an_elastic_gang_stops_growing_at_its_limit():
    s = scheduler(8, quotas={"a": gs.Quota(limit={"gpu": 28})})
    run(s, "job", gs.Gang(8, min_size=2), team="a")
    assert (step(s, 1), s.usage("a")) == ({}, {"gpu": 24})


def test_three_jobs_do_not_stop_each_other_in_a_ring():
    cluster = gs.Cluster.uniform(2, {"gpu": 8, "cpu": 8})
    s = gs.Scheduler(cluster, quotas={"a": gs.Quota(), "b": gs.Quota({"gpu": 8})})
    run(s, "guaranteed", 1, team="b")
    run(s, "borrower", 1, team="a", priority=2)
    s.submit("cpu only", gs.Gang(1, {"cpu": 1}), team="b", priority=1)
    assert step(s) == {}


def test_an_entitled_job_passes_its_teams_earlier_job():
    cluster = gs.Cluster([gs.Node("a", {"gpu": 8}), gs.Node("b", {"disk": 1})])
    s = gs.Scheduler(cluster, quotas={"team": gs.Quota({"gpu": 8})})
    s.submit("borrower", gs.Gang(1, {"gpu": 8}))
    s.step(0)
    s.submit("no gpu", gs.Gang(1, {"disk": 1}), team="team")
    s.submit("owner", gs.Gang(1, {"gpu": 8}), team="team")
    assert [(d.kind, d.job) for d in s.step(1)] == [("stop", "borrower"), ("start", "no gpu")]
    s.stopped("borrower")
    assert step(s, 2) == {"owner": "start"}
