"""The calls that came with version 2 of the table."""

import math
import pickle
import random
from collections import Counter
from ctypes import addressof, byref, c_double, c_int32, c_int64, c_uint64

import pytest

import gangsched as gs
from tests.capi.table import (
    NULL,
    Amount,
    C,
    ExpectedStart,
    Explanation,
    JobStatus,
    Terms,
    ThroughC,
    Window,
    amounts,
    api,
    counted,
    handles,
    listed,
    ok,
    read,
    refused,
    summary,
)
from tests.capi.test_scheduler_calls import GANGS, QUOTAS, new_scheduler
from tests.persist.test_live_state import some_call, visible


def finite(value):
    return value if math.isfinite(value) else None


def assert_job_reads_alike(through, s, job):
    status, expected = read(api.job_status, JobStatus, through.handle, job), s.job(job)
    terms, leaving = status.terms, s.unconfirmed.get(job, ())
    assert (status.state, terms.team) == (getattr(C, expected.state.upper()), through.team(expected.team))
    times = expected.estimate, expected.submitted, expected.started
    assert tuple(map(finite, (terms.estimate, terms.submitted, status.started))) == times
    for name in ("priority", "preemptible", "preempts", "held"):
        assert getattr(terms, name) == getattr(expected, name)
    assert (status.members, status.unconfirmed) == (len(s.running.get(job, ())), len(leaving))
    if leaving:
        assert listed(api.unconfirmed_members, c_int32, through.handle, job) == leaving.members.tolist()
    why, expected = read(api.explain, Explanation, through.handle, job), s.explain(job)
    assert (why.reason, why.start) == (getattr(C, f"WHY_{expected.reason.upper()}"), expected.start)
    assert why.text.decode() == str(expected)
    assert (
        why.has_job_ahead
        == ("behind job" in str(expected))
        == (f"behind job {why.job_ahead};" in str(expected))
    )
    return expected.reason


def assert_reads_alike(through, s):
    """Returns the reasons of the jobs."""
    assert finite(read(api.now, c_double, through.handle).value) == s.now
    assert read(api.wake_at, c_double, through.handle).value == s.wake_at
    assert listed(api.unconfirmed, c_int64, through.handle) == list(s.unconfirmed)
    starts = listed(api.forecast, ExpectedStart, through.handle)
    assert [(each.job, each.start) for each in starts] == list(s.forecast().items())
    return [assert_job_reads_alike(through, s, job) for job in [*s.running, *s.pending]]


def play(seed, share_in_c, options):
    rng, seen = random.Random(seed), Counter()
    ours, theirs = new_scheduler(**options), new_scheduler(**options)
    through = ThroughC(ours)
    for now in range(200):
        name, arguments, terms = some_call(rng, theirs, now, [*GANGS, gs.Gang(12), gs.Gang(23)])
        try:
            expected = getattr(theirs, name)(*arguments, **terms)
        except ValueError:
            continue
        made = getattr(through if rng.random() < share_in_c else ours, name)(*arguments, **terms)
        assert summary(made or []) == summary(expected or [])
        if now % 8 == 0:
            assert visible(ours) == visible(theirs)
            seen.update(assert_reads_alike(through, theirs))
            ours.check()
    return seen


@pytest.mark.parametrize("share_in_c", [1, 0.5])
def test_it_decides_and_reads_as_python_does(share_in_c):
    settings = [{}, {"backfill": "conservative", "default_estimate": 30, "grow": False}, {"order": "fair"}]
    seen = sum((play(seed, share_in_c, options) for seed, options in enumerate(settings)), Counter())
    assert {f"WHY_{reason.upper()}" for reason in seen} == {
        name for name in vars(C) if name.startswith("WHY_")
    }


def test_python_sees_a_team_that_c_has_changed():
    s = new_scheduler(quotas=QUOTAS)
    s.adopt(1, gs.Gang(2), [0, 1], started=0, team="a")
    for team, usage in [("b", [0, 16]), (None, [0, 0]), ("a", [16, 0])]:
        ThroughC(s).update(1, team=team)
        assert (s.job(1).team, s.copy().job(1).team) == (team, team)
        assert [s.usage(each)["gpu"] for each in "ab"] == usage
        s.check()


def test_update_reads_only_the_terms_that_it_is_told_to():
    s = new_scheduler()
    s.submit(1, gs.Gang(1), estimate=5, team="a")
    ok(api.update(api.scheduler_of(s), 1, C.SET_PRIORITY, byref(Terms(-1, math.inf, 7, 99, 0, 0, 1))))
    assert s.job(1) == gs.JobStatus("waiting", gs.Gang(1), 7, "a", 5, None, None, True, True, False)


def test_amounts_are_in_the_resources_own_units():
    s = gs.Scheduler(gs.Cluster.uniform(2, {"gpu": 8, "cpu": 4}), quotas={})
    ok(api.set_quota(api.scheduler_of(s), "é".encode(), *amounts({"cpu": 0.5}), *amounts({"gpu": 8})))
    assert dict(s.quotas) == {"é": gs.Quota({"cpu": "500m"}, limit={"gpu": 8})}


def test_a_long_sentence_is_cut_between_characters():
    for name in ("é" * 400, "x" + "é" * 400):
        s = new_scheduler()
        s.reserve(name, gs.Reservation("0-23", 0, 10))
        s.submit(1, gs.Gang(1))
        s.step(0)
        text = read(api.explain, Explanation, api.scheduler_of(s), 1).text
        assert len(text) in (510, 511)
        assert str(s.explain(1)).startswith(text.decode())


def test_bad_arguments_change_nothing():
    ours = new_scheduler(quotas=QUOTAS)
    through, count, gang = ThroughC(ours), byref(c_int64()), handles(ours.cluster, gs.Gang(20))[1]
    through.submit(1, gs.Gang(20))
    through.reserve("taken", gs.Reservation([0], 5, 6))
    before, numbers, none = pickle.dumps(ours), (c_int32 * 3)(1, 24, 0), (None, 0)
    one, many, zero = (addressof(numbers) + 4 * i for i in range(3))
    for words, call, *arguments in [
        ("terms is NULL", api.submit_with, 2, gang, None),
        *(
            ("submitted must be", api.submit_with, 2, gang, byref(Terms(1, bad)))
            for bad in (-math.inf, 1e300)
        ),
        ("unknown job 2", api.update, 2, 0, byref(Terms())),
        ("terms is NULL", api.update, 1, 0, None),
        ("flags, not 16", api.update, 1, 16, byref(Terms())),
        ("estimate", api.update, 1, C.SET_ESTIMATE | C.SET_HELD, byref(Terms(math.nan, held=1))),
        ("unknown team 3", api.update, 1, C.SET_TEAM, byref(Terms(team=3))),
        ("unknown job 2", api.job_status, 2, byref(JobStatus())),
        ("unknown job 2", api.explain, 2, byref(Explanation())),
        ("unknown job 2", api.unconfirmed_members, 2, *none, count),
        ("no stop or shrink", api.unconfirmed_members, 1, *none, count),
        *(("count is NULL", call, *none, None) for call in (api.unconfirmed, api.forecast)),
        ("team is NULL", api.set_quota, None, *none, *none),
        ("utf-8", api.set_quota, b"\xff", *none, *none),
        ("tpu", api.set_quota, b"c", *amounts({"tpu": 1}), *none),
        ("negative", api.set_quota, b"c", *none, *amounts({"gpu": -1})),
        ("nan", api.set_quota, b"c", *none, *amounts({"gpu": math.nan})),
        ("resource twice", api.set_quota, b"c", *none, *counted(Amount, [Amount(b"gpu", 1)] * 2)),
        ("resource is NULL", api.set_quota, b"c", *none, *counted(Amount, [Amount()])),
        ("limit must be an array", api.set_quota, b"c", *none, None, 1),
        ("reservation is NULL", api.reserve, b"r", None),
        ("name is NULL", api.reserve, None, byref(Window(one, 1, 0, 1))),
        ("already a reservation", api.reserve, b"taken", byref(Window(one, 1, 0, 1))),
        ("end after it starts", api.reserve, b"r", byref(Window(one, 1, 1, 0))),
        ("24", api.reserve, b"r", byref(Window(many, 1, 0, 1))),
        ("nodes must be an array", api.reserve, b"r", byref(Window(one, -1, 0, 1))),
        ("unknown team 24", api.reserve, b"r", byref(Window(one, 1, 0, 1, one, 2))),
        ("unknown team 0", api.reserve, b"r", byref(Window(one, 1, 0, 1, zero, 1))),
        ("unknown reservation 'r'", api.unreserve, b"r"),
    ]:
        refused(call(through.handle, *arguments), words)
        refused(call(None, *arguments), "scheduler is NULL")
    for call, *arguments in [(api.now,), (api.wake_at,), (api.job_status, 1), (api.explain, 1)]:
        refused(call(through.handle, *arguments, None), "out is NULL")
    refused(api.forecast(through.handle, *none, count), "room for 1", C.TOO_SMALL)
    assert pickle.dumps(ours) == before


def test_a_policy_may_read_and_its_failure_ends_a_forecast():
    def policy(view):
        refused(api.unreserve(handle, b"r"), "may not change")
        refused(api.update(handle, 0, 0, byref(Terms())), "may not change")
        raise ValueError(f"job 0 has priority {read(api.job_status, JobStatus, handle, 0).terms.priority}")

    s = new_scheduler(policy=policy)
    s.submit(0, gs.Gang(1), priority=3)
    handle = api.scheduler_of(s)
    refused(api.forecast(handle, None, 0, byref(c_int64())), "ValueError: job 0 has priority 3", C.FAILED)
    refused(api.explain(handle, 0, byref(Explanation())), "ValueError: job 0 has priority 3", C.FAILED)


def test_devices():
    s = gs.Scheduler(gs.Cluster.uniform(1, {"gpu": 4}))
    s.submit(5, gs.Gang.of({"part": gs.Gang(2, {"gpu": gs.Share(0.6)}), "whole": gs.Gang(1, {"gpu": 1})}))
    s.step(0)
    assert listed(api.job_devices, c_int32, api.scheduler_of(s), 5) == [0, 1, -1]
    cluster = api.cluster_of(s.cluster)
    gang, placement = api.gang_of(cluster, gs.Gang(3, {"gpu": gs.Share(0.4)}), NULL), c_uint64()
    ok(api.place(cluster, gang, byref(placement)))
    assert listed(api.devices, c_int32, cluster, placement) == [0, 1, 2]
