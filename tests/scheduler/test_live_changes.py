"""Changing jobs, quotas and settings while the scheduler runs, by example."""

import dataclasses
import math

import pytest

import gangsched as gs
from tests.scheduler.hosting import each_backfill, each_gang, each_reserving_backfill, settle
from tests.support.hosts import run, scheduler, step


def test_a_job_can_be_looked_up_at_each_stage():
    def stage():
        status = s.job("job")
        return status.state, status.submitted, status.started

    s = scheduler(2)
    assert "job" not in s
    s.submit("job", gs.Gang(2), priority=3, team="a", estimate=60, preempts=False)
    status = s.job("job")
    assert dataclasses.astuple(status)[:10] == (
        "waiting",
        gs.Gang(2),
        3,
        "a",
        60,
        None,
        None,
        True,
        False,
        False,
    )
    step(s, 10)
    assert ("job" in s, stage()) == (True, ("running", 10, 10))
    s.submit("urgent", gs.Gang(1), priority=4)
    step(s, 20)
    assert (stage(), s.job("urgent").state) == (("stopping", 10, 10), "waiting")
    s.stopped("job")
    assert stage() == ("waiting", 10, None)
    s.finish("urgent")
    step(s, 30)
    assert (stage(), status.state) == (("running", 10, 30), "waiting")
    s.finish("job")
    assert "job" not in s


@pytest.mark.parametrize(
    ("order", "there", "back"),
    [
        ("fifo", {"priority": 1}, {"priority": 0}),
        ("shortest", {"estimate": 5}, {"estimate": 100}),
        ("fair", {"team": "b"}, {"team": "a"}),
    ],
)
def test_an_update_moves_a_job_and_keeps_its_age(order, there, back):
    s = scheduler(2, order=order)
    run(s, "busy", 2, team="a", preemptible=False)
    for now, name in enumerate("xyz"):
        s.submit(name, gs.Gang(1), team="a", estimate=100)
        step(s, now)
    before = s.job("y")
    s.update("y", **there)
    assert (s.pending, s.job("y")) == (list("yxz"), dataclasses.replace(before, **there))
    step(s, 10)
    s.update("y", **back)
    assert (s.pending, s.job("y")) == (list("xyz"), before)


@each_backfill
@each_gang
@pytest.mark.parametrize(("name", "priority"), [("waits", 1), ("runs", -1)])
def test_a_new_priority_can_preempt(backfill, gang, name, priority):
    s = scheduler(2, backfill=backfill)
    run(s, "runs", gang(2))
    s.submit("waits", gang(2))
    assert step(s) == {}
    s.update(name, priority=priority)
    assert settle(s) == [("runs", "stop"), ("waits", "start")]


@each_reserving_backfill
@each_gang
@pytest.mark.parametrize(("name", "too_little", "enough"), [("small", 91, 90), ("busy", 209, 210)])
def test_a_new_estimate_can_let_a_job_backfill(backfill, gang, name, too_little, enough):
    s = scheduler(4, backfill=backfill)
    run(s, "busy", gang(3), estimate=100)
    s.submit("head", gang(4), estimate=100)
    s.submit("small", gang(1), estimate=200)
    assert step(s, 10) == {}
    s.update(name, estimate=too_little)
    assert step(s, 10) == {}
    s.update(name, estimate=enough)
    assert step(s, 10) == {"small": "start"}


@each_gang
def test_a_running_job_takes_its_usage_to_its_new_team(gang):
    s = scheduler(4, quotas={"a": gs.Quota(limit={"gpu": 16}), "b": gs.Quota(limit={"gpu": 8})})
    run(s, "moved", gang(2), team="a")
    s.submit("next", gang(1), team="a")
    assert step(s) == {}
    s.update("moved", team="b")
    s.submit("over", gang(1), team="b")
    assert settle(s) == [("next", "start")]
    assert (s.usage("a"), s.usage("b"), s.explain("over").reason) == ({"gpu": 8}, {"gpu": 16}, "quota")
    s.update("moved", team=None)
    assert settle(s) == [("over", "start")]


@each_backfill
@each_gang
@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_held_job_blocks_nobody_and_keeps_its_age(backfill, gang, from_the_start):
    s = scheduler(2, backfill=backfill)
    run(s, "busy", gang(1))
    s.submit("held", gang(2), held=from_the_start)
    step(s, 1)
    s.update("held", held=True)
    run(s, "passes", gang(1), now=2)
    s.submit("later", gang(2))
    assert (s.pending, s.job("held").state) == (["later", "held"], "held")
    s.update("held", held=False)
    s.finish("busy")
    s.finish("passes")
    assert (step(s, 3), s.job("held").submitted) == ({"held": "start"}, 1)


@each_backfill
@each_gang
@pytest.mark.parametrize(
    "change",
    [lambda s: s.update("urgent", held=True), lambda s: s.set_quota("a", gs.Quota(limit={"gpu": 8}))],
    ids=["held", "limited"],
)
def test_a_job_that_may_no_longer_start_gives_up_its_claim(backfill, gang, change):
    s = scheduler(2, backfill=backfill)
    run(s, "low", gang(2))
    s.submit("urgent", gang(2), priority=1, team="a")
    assert step(s) == {"low": "stop"}
    change(s)
    s.stopped("low")
    assert settle(s) == [("low", "start")]


def test_a_running_job_that_is_held_runs_on_and_is_held_once_stopped():
    s = scheduler(2)
    run(s, "job", 2)
    s.update("job", held=True)
    assert (step(s), s.job("job").state, s.job("job").held) == ({}, "running", True)
    s.submit("urgent", gs.Gang(2), priority=1)
    settle(s)
    s.finish("urgent")
    assert (step(s), s.job("job").state) == ({}, "held")


@each_backfill
@each_gang
@pytest.mark.parametrize("quotas", [None, {"a": gs.Quota()}])
def test_work_over_a_new_limit_runs_on_and_no_more_starts(backfill, gang, quotas):
    s = scheduler(4, backfill=backfill, quotas=quotas)
    run(s, "old", gang(2), team="a")
    s.set_quota("a", gs.Quota(limit={"gpu": 8}))
    s.submit("new", gang(1), team="a")
    assert (step(s), s.explain("new").reason, s.usage("a")) == ({}, "quota", {"gpu": 16})
    s.set_quota("a", gs.Quota(limit={"gpu": 24}))
    assert (step(s), s.quotas) == ({"new": "start"}, {"a": gs.Quota(limit={"gpu": 24})})


@each_backfill
@each_gang
def test_a_new_team_reclaims_what_another_is_no_longer_guaranteed(backfill, gang):
    s = scheduler(2, backfill=backfill, quotas={"a": gs.Quota({"gpu": 16})})
    run(s, "old", gang(2), team="a")
    s.set_quota("b", gs.Quota({"gpu": 16}))
    s.submit("new", gang(2), team="b")
    assert step(s) == {}
    s.set_quota("a", gs.Quota())
    assert settle(s) == [("old", "stop"), ("new", "start")]


def test_a_job_is_as_old_as_it_was_submitted():
    s = scheduler(1)
    run(s, "busy", 1, now=50)
    for name, submitted in [("future", 70), ("default", None), ("old", -30), ("tie", 60), ("oldest", -31)]:
        s.submit(name, gs.Gang(1), submitted=submitted)
    step(s, 60)
    assert s.pending == ["oldest", "old", "default", "tie", "future"]
    for name in ["busy", *s.pending[:-1]]:
        s.finish(name)
    assert step(s, 60) == {"future": "start"}


@each_backfill
@each_gang
@pytest.mark.parametrize("terms", [{"priority": 1}, {"team": "owner"}])
def test_a_job_that_does_not_preempt_goes_first_but_stops_nobody(backfill, gang, terms):
    s = scheduler(2, backfill=backfill, quotas={"owner": gs.Quota({"gpu": 16})})
    run(s, "low", gang(2), estimate=100)
    s.submit("earlier", gang(2), estimate=100)
    s.submit("polite", gang(2), estimate=100, preempts=False, **terms)
    assert (step(s), s.forecast()) == ({}, {"polite": 100, "earlier": 200})
    s.finish("low")
    assert step(s, 100) == {"polite": "start"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("backfill", "none"),
        ("order", "fair"),
        ("policy", "first_fit"),
        ("preemption", False),
        ("spares", 1),
        ("preflight", True),
        ("default_estimate", 60),
        ("grow", False),
        ("quotas", {"a": gs.Quota()}),
        ("reservations", {"a": gs.Reservation([0], 0, 1)}),
        ("cluster", gs.Cluster.uniform(1)),
        ("now", 5),
    ],
)
def test_a_setting_reads_back_and_cannot_be_assigned(name, value):
    s = scheduler(2)
    before = getattr(s, name)
    with pytest.raises(AttributeError, match=name):
        setattr(s, name, value)
    assert getattr(s, name) == before
    if name not in ("reservations", "cluster", "now"):
        assert getattr(scheduler(2, **{name: value}), name) == value


def test_quotas_and_reservations_cannot_be_changed_in_place():
    given = {"a": gs.Quota()}
    s = scheduler(2, quotas=given)
    given["b"] = gs.Quota()
    for mapping in (s.quotas, s.reservations):
        with pytest.raises(TypeError, match="item assignment"):
            mapping["b"] = None
    assert list(s.quotas) == ["a"]


def window(nodes="0-3", start=0, end=500, teams=()):
    return gs.Reservation(nodes, start, end, teams)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda s: s.job("ghost"), ValueError, "unknown job 'ghost'"),
        (lambda s: s.update("ghost", priority=1), ValueError, "unknown job 'ghost'"),
        (lambda s: s.update("waits", priority=9, team="b"), ValueError, "unknown team 'b'"),
        (lambda s: s.update("runs", estimate=5, team="b"), ValueError, "unknown team 'b'"),
        (lambda s: s.update("waits", priority=9, team=3), TypeError, "team.*3"),
        (lambda s: s.update("waits", priority=9, estimate=-1), ValueError, "estimate.*-1"),
        (lambda s: s.update("runs", estimate=math.nan), ValueError, "estimate.*nan"),
        (lambda s: s.update("waits", held=True, priority=2**31), ValueError, "priority.*2147483648"),
        (lambda s: s.update("waits", priority=None), TypeError, "priority.*None"),
        (lambda s: s.update("waits", priority=9, held="yes"), TypeError, "held.*'yes'"),
        (lambda s: s.submit("new", gs.Gang(1), submitted=math.nan), ValueError, "submitted.*nan"),
        (lambda s: s.submit("new", gs.Gang(1), submitted=-math.inf), ValueError, "submitted.*inf"),
        (lambda s: s.submit("new", gs.Gang(1), submitted="noon"), TypeError, "submitted.*'noon'"),
        (lambda s: s.submit("new", gs.Gang(1), preempts="no"), TypeError, "preempts.*'no'"),
        (lambda s: s.set_quota("b", gs.Quota({"tpu": 1})), ValueError, "'tpu'"),
        (lambda s: s.set_quota("a", gs.Quota(limit={"gpu": 1, "tpu": 1})), ValueError, "'tpu'"),
        (lambda s: s.set_quota("a", {"gpu": 1}), TypeError, "quota.*Quota"),
        (lambda s: s.set_quota(None, gs.Quota()), TypeError, "team.*None"),
        (lambda s: s.reserve("new", window(start=500)), ValueError, "end after it starts.*500"),
        (lambda s: s.reserve("new", window(start=600)), ValueError, "start is 600 and its end 500"),
        (lambda s: s.reserve("new", window(start=math.nan)), ValueError, "start.*nan"),
        (lambda s: s.reserve("new", window(end=math.nan)), ValueError, "end.*nan"),
        (lambda s: s.reserve("new", window(nodes=[0, 9])), ValueError, "unknown node 9"),
        (lambda s: s.reserve("new", window(nodes=["n0", "ghost"])), ValueError, "unknown node 'ghost'"),
        (lambda s: s.reserve("new", window(teams=["a", "b"])), ValueError, "unknown team 'b'"),
        (lambda s: s.reserve("new", window(teams="a")), TypeError, "teams.*'a'"),
        (lambda s: s.reserve("new", ("0-3", 0, 500)), TypeError, "reservation.*Reservation"),
        (lambda s: s.reserve(7, window()), TypeError, "name.*7"),
        (lambda s: s.reserve("later", window()), ValueError, "already a reservation called 'later'"),
        (lambda s: s.unreserve("ghost"), ValueError, "unknown reservation 'ghost'"),
        (lambda s: s.step(-1), ValueError, "backwards"),
        (lambda s: gs.Scheduler(s.cluster, default_estimate=-1), ValueError, "default_estimate.*-1"),
        (lambda s: gs.Scheduler(s.cluster, grow="no"), TypeError, "grow.*'no'"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(call, error, message):
    def state():
        jobs = {name: s.job(name) for name in [*s.running, *s.pending]}
        return jobs, s.usage("a"), dict(s.quotas), dict(s.reservations), s.now, s.forecast()

    s = scheduler(4, quotas={"a": gs.Quota({"gpu": 16})})
    s.reserve("later", window(start=1000, end=2000))
    run(s, "runs", 2, team="a", estimate=100)
    s.submit("waits", gs.Gang(4), team="a", estimate=100)
    step(s)
    before = state()
    with pytest.raises(error, match=message):
        call(s)
    assert step(s) == {}
    assert state() == before
    with pytest.raises(ValueError, match="unknown team 'b'"):
        s.usage("b")
