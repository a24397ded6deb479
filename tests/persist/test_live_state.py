"""Twins of a scheduler with reservations, holds and changing quotas show the same, and decide alike."""

import math
import random
from collections import Counter

import pytest

import gangsched as gs
from tests.persist.test_lockstep import plain
from tests.property.machine import WAYS, twin_of
from tests.soak.episode import TEAMS, random_cluster, random_gang, random_options, random_quota


def visible(s):
    return {
        "settings": (s.default_estimate, s.grow, s.quotas and dict(s.quotas), list(s.reservations.items())),
        "times": (s.now, s.wake_at),
        "jobs": [(job, s.job(job)) for job in [*s.running, *s.pending]],
        "reasons": [str(s.explain(job)) for job in s.pending],
        "unconfirmed": [(job, plain(placement)) for job, placement in s.unconfirmed.items()],
        "forecast": s.forecast(),
    }


def some_call(rng, s, now, gangs):
    """The name of a method, its arguments and its options. The scheduler may refuse it."""
    job, nodes = rng.choice([0, *s.running, *s.pending]), rng.sample(list(s.cluster.nodes), 2)
    terms = {
        "estimate": rng.choice([None, 5, 20, 100]),
        "priority": rng.choice([0, 0, 1, 2]),
        "team": rng.choice([None, *TEAMS]),
        "held": rng.random() < 0.15,
    }
    more = {"preempts": rng.random() < 0.8, "submitted": rng.choice([None, None, now - 30, now + 3])}
    start, teams = now + rng.choice([-5, 10, 40]), rng.sample(TEAMS, rng.randrange(2))
    window = gs.Reservation(nodes, start, start + rng.choice([10, 50, math.inf]), teams)
    calls = [
        (6, "submit", [rng.randrange(16), rng.choice(gangs)], terms | more),
        (6, "step", [now], {}),
        (2, "finish", [job], {}),
        (2, "stopped", [next(iter(s.unconfirmed), job)], {}),
        (2, "update", [job], dict(rng.sample(list(terms.items()), 2))),
        (1, "set_quota", [rng.choice(TEAMS), random_quota(rng, len(s.cluster))], {}),
        (1, "reserve", [rng.choice("xy"), window], {}),
        (0.5, "unreserve", [rng.choice("xy")], {}),
        (0.3, "fail", [nodes[:1]], {}),
        (0.5, "recover", [nodes], {}),
    ]
    return rng.choices(calls, [call[0] for call in calls])[0][1:]


def answer(s, name, arguments, options):
    try:
        return plain(getattr(s, name)(*arguments, **options))
    except ValueError as error:
        return str(error)


def features(s):
    jobs = [s.job(job) for job in [*s.running, *s.pending]]
    found = {
        "reservation": s.reservations,
        "held": any(job.state == "held" for job in jobs),
        "undated": any(job.submitted is None for job in jobs),
        "stop": any(job.state == "stopping" for job in jobs),
        "overdue": s._table_fields()["overdue"],
        "quota for some": s.quotas and s._any_team,
        "later wake": (s.now or 0) < s.wake_at < math.inf,
    }
    return [name for name, present in found.items() if present]


def run(seed):
    rng, twins, seen, now = random.Random(seed), [], Counter(), 0
    cluster = random_cluster(rng)
    options = random_options(rng, len(cluster))
    s = gs.Scheduler(cluster, default_estimate=rng.choice([None, 30]), grow=rng.random() < 0.7, **options)
    variety = rng.choice([0, 0.25])
    gangs = [random_gang(rng, len(cluster), variety) for _ in range(8)]
    for turn in range(120):
        now += rng.choice([0, 0, 1, 7])
        call = some_call(rng, s, now, gangs)
        expected = answer(s, *call)
        assert [answer(twin, *call) for twin in twins] == [expected] * len(twins), (seed, turn, call)
        if turn % 15 == 14:
            twins = [*twins[-1:], twin_of(s, rng.choice(WAYS))]
            shown = visible(s)
            for twin in twins:
                assert visible(twin) == shown, (seed, turn)
            seen.update(features(s))
    return seen


def test_twins_decide_alike_amid_live_changes():
    seen = sum(map(run, range(30)), Counter())
    assert len(seen) == 7, seen
    assert min(seen.values()) >= 5, seen


@pytest.mark.parametrize("way", WAYS)
def test_a_shrink_is_still_owed(way):
    s = gs.Scheduler(gs.Cluster.uniform(8))
    s.submit("elastic", gs.Gang(8, min_size=2))
    s.step(0)
    s.submit("urgent", gs.Gang(3), priority=1)
    (shrink,) = s.step(1)
    twin = twin_of(s, way)
    leaving = shrink.previous.nodes - shrink.placement.nodes
    assert {job: placement.nodes for job, placement in twin.unconfirmed.items()} == {"elastic": leaving}
    twin.stopped("elastic")
    assert [(d.job, d.placement.nodes) for d in twin.step(2)] == [("urgent", leaving)]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("first", "starts"), [("early", ["small"]), ("late", [])])
def test_an_overdue_job_still_holds_back_its_team(way, first, starts):
    """It is overdue only if the job that has finished was submitted after it."""
    s = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 1}), quotas={"a": gs.Quota({"gpu": 4})})
    s.submit("endless", gs.Gang(1), team="a")
    s.submit("early", gs.Gang(1), team="a")
    s.submit("large", gs.Gang(4), team="a")
    s.submit("late", gs.Gang(1), team="a")
    s.step(0)
    s.finish(first)
    twin = twin_of(s, way)
    twin.submit("small", gs.Gang(1), team="a")
    assert [d.job for d in twin.step(1)] == starts


@pytest.mark.parametrize("way", WAYS)
def test_a_quota_that_came_later_does_not_shut_other_teams_out(way):
    open_to_all, closed = (gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}), quotas=q) for q in (None, {}))
    for s in (open_to_all, closed):
        s.set_quota("a", gs.Quota(limit={"gpu": 8}))
    twin = twin_of(open_to_all, way)
    for team in "ab":
        twin.submit(team, gs.Gang(2), team=team)
    assert [d.job for d in twin.step(0)] == ["b"]
    with pytest.raises(ValueError, match="unknown team 'b'"):
        twin_of(closed, way).submit("b", gs.Gang(2), team="b")


@pytest.mark.parametrize("way", WAYS)
def test_a_reservation_outlasts_its_nodes(way):
    s = gs.Scheduler(gs.Cluster.uniform(4))
    s.reserve("repair", gs.Reservation("2-3", 10, math.inf))
    s.cluster.remove("2-3")
    assert twin_of(s, way).reservations == s.reservations
