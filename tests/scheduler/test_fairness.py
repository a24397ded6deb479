"""The scheduler settles, serves guarantees and starves nobody: one small case of each kind, under every setting."""

import itertools
import math
import pickle

import pytest

import gangsched as gs
from tests.scheduler.hosting import (
    RESERVING,
    each_backfill,
    each_gang,
    each_order,
    each_reserving_backfill,
    job,
    pools,
    replay,
    settle,
    with_and_without_estimates,
)
from tests.support.hosts import nodes_of, run, scheduler, step

RING = [(1, "c", 3), (2, "c", 1), (3, "a", 2), (1, "c", 0)]
RING_QUOTAS = {"a": gs.Quota(), "c": gs.Quota({"gpu": 8})}


def partly_without_gpus():
    return gs.Cluster(gs.Node(f"n{i}", {"gpu": gpus, "cpu": 8}) for i, gpus in enumerate([8, 8, 0, 0, 8, 8]))


@each_backfill
@each_order
@with_and_without_estimates
def test_jobs_on_nodes_without_gpus_do_not_stop_each_other_for_ever(backfill, order, estimate):
    s = gs.Scheduler(partly_without_gpus(), backfill=backfill, order=order, quotas=RING_QUOTAS)
    made = []
    for now, (size, team, priority) in enumerate(RING):
        s.submit(now, gs.Gang(size), team=team, priority=priority, estimate=estimate)
        made += settle(s, now)
    assert [kind for _, kind in made].count("stop") <= 3
    assert 0 in s.running
    assert step(s, 10) == {}


@each_backfill
@each_gang
def test_their_replay_ends_in_every_order_of_arrival(backfill, gang):
    for arrivals in itertools.permutations(range(4)):
        jobs = [
            job(submit, 100, gang(size), team=team, priority=priority)
            for submit, (size, team, priority) in zip(arrivals, RING, strict=True)
        ]
        starts = replay(partly_without_gpus(), jobs, backfill=backfill, quotas=RING_QUOTAS)
        assert starts[0] == arrivals[0]
        assert all(start < 400 for start in starts)


@each_backfill
@each_order
@each_gang
@with_and_without_estimates
def test_a_guarantee_does_not_wait_behind_the_teams_larger_job(backfill, order, gang, estimate):
    s = scheduler(8, backfill=backfill, order=order, quotas=dict.fromkeys("ab", gs.Quota({"gpu": 32})))
    run(s, "kept", gang(4), team="b", estimate=estimate)
    run(s, "borrower", gang(4), team="b", estimate=estimate)
    s.submit("large", gang(5), team="a", estimate=estimate)
    assert step(s, 1) == {}
    s.submit("small", gang(2), team="a", estimate=estimate)
    assert settle(s, 2) == [("borrower", "stop"), ("small", "start")]


@each_backfill
@each_gang
@with_and_without_estimates
@pytest.mark.parametrize("guarantee", [0, 8, 16])
def test_an_urgent_job_frees_its_teams_limit(backfill, gang, estimate, guarantee):
    s = scheduler(4, backfill=backfill, quotas={"a": gs.Quota({"gpu": guarantee}, limit={"gpu": 16})})
    run(s, "low", gang(2), team="a", estimate=estimate)
    s.submit("urgent", gang(2), team="a", priority=1, estimate=estimate)
    assert [step(s, 1), step(s, 2)] == [{"low": "stop"}, {}]
    s.stopped("low")
    assert settle(s, 3) == [("urgent", "start")]
    assert (s.usage("a"), s.explain("low").reason) == ({"gpu": 16}, "quota")


@pytest.mark.parametrize("backfill", ["none", *RESERVING])
@each_order
@each_gang
@pytest.mark.parametrize("guarantee", [0, 16, 32])
@pytest.mark.parametrize("default_estimate", [None, 86400])
def test_a_gang_at_its_teams_limit_does_not_starve(backfill, order, gang, guarantee, default_estimate):
    jobs = [job(submit, 100, gang(1), team="a") for submit in [0, 1, *range(50, 2000, 50)]]
    quotas = {"a": gs.Quota({"gpu": guarantee}, limit={"gpu": 32})}
    options = {"backfill": backfill, "order": order, "default_estimate": default_estimate}
    jobs.append(job(2, 100, gang(4), team="a"))
    start = replay(gs.Cluster.uniform(8, {"gpu": 8}), jobs, quotas=quotas, **options)[-1]
    # With no reserved time, entitled jobs pass the gang until the first of them has finished.
    assert start == ({0: 101, 16: 201, 32: 200}[guarantee] if backfill == "none" else 101)


@pytest.mark.parametrize("backfill", [*RESERVING, "greedy"])
@each_order
@each_gang
@with_and_without_estimates
def test_a_job_blocked_in_one_pool_hides_no_preemption_in_another(backfill, order, gang, estimate):
    s = gs.Scheduler(pools(a=2, b=2), backfill=backfill, order=order)
    run(s, "fixed", gang(2, selector="pool=a"), preemptible=False, estimate=estimate)
    run(s, "low", gang(2, selector="pool=b"), estimate=estimate)
    s.submit("for a", gang(2, selector="pool=a"), priority=1, estimate=estimate)
    s.submit("for b", gang(2, selector="pool=b"), priority=1, estimate=estimate)
    assert settle(s, 1) == [("low", "stop"), ("for b", "start")]


@each_reserving_backfill
@each_order
@each_gang
def test_jobs_that_share_no_node_do_not_take_each_others_reservation(backfill, order, gang):
    in_a, in_b = {"selector": "pool=a"}, {"selector": "pool=b"}
    jobs = [job(2, 100, gang(2, **in_b)), job(0, 10_000, gang(2, **in_a))]
    jobs += [job(1, 100, gang(2, **in_a)) for _ in range(3)]
    jobs += [job(submit, 100, gang(1, **in_b)) for submit in [0, *range(10, 2000, 50)]]
    assert replay(pools(a=2, b=2), jobs, backfill=backfill, order=order)[0] == 100


# Each stands first in the queue, and cannot start.
HEADS = {
    "too large": lambda gang: (gang(9), {}),
    "suits no node": lambda gang: (gang(1, selector="pool=c"), {}),
    "over its limit": lambda gang: (gang(2), {"team": "capped"}),
    "held": lambda gang: (gang(2), {"held": True}),
    "waits for another pool": lambda gang: (gang(2, selector="pool=a"), {}),
}


def behind(head, gang, backfill, estimate):
    s = gs.Scheduler(pools(a=2, b=2), backfill=backfill, quotas={"capped": gs.Quota(limit={"gpu": 8})})
    run(s, "fixed", gang(2, selector="pool=a"), preemptible=False, estimate=estimate)
    run(s, "low", gang(1, selector="pool=b"), estimate=100)
    wanted, terms = HEADS[head](gang)
    for copy in range(3):
        s.submit(copy, wanted, priority=9, estimate=estimate, **terms)
    return s


@each_reserving_backfill
@each_gang
@with_and_without_estimates
@pytest.mark.parametrize("head", HEADS)
def test_a_job_that_cannot_use_the_room_hides_no_reservation(backfill, gang, estimate, head):
    s = behind(head, gang, backfill, estimate)
    s.submit("gang", gang(2, selector="pool=b"), estimate=100)
    s.submit("long", gang(1, selector="pool=b"), estimate=100)
    s.submit("short", gang(1, selector="pool=b"), estimate=99)
    assert settle(s, 1) == [("short", "start")]
    assert s.forecast()["gang"] == 100


@each_backfill
@each_gang
@with_and_without_estimates
@pytest.mark.parametrize("head", HEADS)
def test_a_job_that_cannot_use_the_room_hides_no_preemption(backfill, gang, estimate, head):
    s = behind(head, gang, backfill, estimate)
    s.submit("urgent", gang(2, selector="pool=b"), priority=1, estimate=estimate)
    strict = (backfill, head) == ("none", "waits for another pool")
    assert settle(s, 1) == ([] if strict else [("low", "stop"), ("urgent", "start")])


@each_backfill
@each_order
@with_and_without_estimates
def test_a_team_over_its_guarantee_of_cpus_still_reclaims_its_gpus(backfill, order, estimate):
    quotas = dict.fromkeys("ab", gs.Quota({"gpu": 8, "cpu": 16}))
    cluster = gs.Cluster.uniform(2, {"gpu": 8, "cpu": 64})
    s = gs.Scheduler(cluster, backfill=backfill, order=order, quotas=quotas)
    run(s, "cpus", gs.Gang(1, {"cpu": 20}), team="a", estimate=estimate)
    for name in ("kept", "borrower"):
        run(s, name, gs.Gang(1, {"gpu": 8, "cpu": 4}), team="b", estimate=estimate)
    s.submit("owner", gs.Gang(1, {"gpu": 8, "cpu": 4}), team="a", estimate=estimate)
    assert settle(s, 1) == [("borrower", "stop"), ("owner", "start")]


@each_reserving_backfill
@each_order
@each_gang
@pytest.mark.parametrize(("default", "started"), [(86400, [0, 2]), (None, [0])])
def test_a_default_estimate_lets_jobs_without_one_backfill(backfill, order, gang, default, started):
    s = scheduler(4, backfill=backfill, order=order, default_estimate=default)
    for name, size in enumerate([3, 3, 1]):
        s.submit(name, gang(size))
    assert settle(s) == [(name, "start") for name in started]
    assert s.forecast()[1] == (default or math.inf)


@each_reserving_backfill
@each_order
@pytest.mark.parametrize("now", [0, 500])
def test_a_job_of_cpus_starts_beside_a_gang_that_waits_for_gpus(backfill, order, now):
    cluster = gs.Cluster.uniform(2, {"gpu": 8, "cpu": 64})
    s = gs.Scheduler(cluster, backfill=backfill, order=order, default_estimate=86400)
    run(s, "first", gs.Gang(2, {"gpu": 8, "cpu": 8}))
    s.submit("second", gs.Gang(2, {"gpu": 8, "cpu": 8}))
    s.submit("cpus", gs.Gang(1, {"cpu": 4}))
    assert settle(s, now) == [("cpus", "start")]


@each_backfill
@each_gang
@pytest.mark.parametrize("ages", list(itertools.permutations([400, 3600, 86400])))
def test_the_youngest_adopted_job_is_stopped(backfill, gang, ages):
    s = scheduler(3, backfill=backfill)
    for node, age in enumerate(ages):
        s.adopt(age, gang(1), [node], started=-age)
    s.submit("urgent", gang(1), priority=1)
    assert settle(s) == [(400, "stop"), ("urgent", "start")]


@each_gang
@pytest.mark.parametrize(("min_size", "kind", "owed"), [(2, "resize", 2), (None, "stop", 4)])
@pytest.mark.parametrize("reload", [gs.Scheduler.copy, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_host_that_restarts_learns_what_it_has_yet_to_confirm(gang, min_size, kind, owed, reload):
    before = scheduler(4)
    run(before, "job", gang(4, min_size=min_size))
    before.submit("urgent", gang(2), priority=1)
    assert before.unconfirmed == {}
    assert step(before) == {"job": kind}
    s = reload(before)
    ((name, leaving),) = s.unconfirmed.items()
    assert (name, len(leaving), leaving.nodes) == ("job", owed, before.unconfirmed["job"].nodes)
    assert step(s, 1) == {}
    s.stopped("job")
    assert (s.unconfirmed, step(s, 2)) == ({}, {"urgent": "start"})
    assert set(nodes_of(s, "urgent")) <= set(leaving.nodes)


@each_backfill
@each_gang
@pytest.mark.parametrize(("grow", "size", "end"), [(True, 8, 1400), (False, 7, 800)])
def test_growth_can_be_turned_off(backfill, gang, grow, size, end):
    s = scheduler(8, backfill=backfill, grow=grow)
    run(s, "other", gang(1))
    run(s, "elastic", gang(8, min_size=2))
    s.finish("other")
    settle(s, 700)
    assert len(s.running["elastic"]) == size
    trace = gs.Trace([0, 0], [700, 700], gang=[gang(1), gang(8, min_size=2)])
    result = gs.simulate(gs.Cluster.uniform(8, {"gpu": 8}), trace, backfill=backfill, grow=grow)
    assert result.end[1] == pytest.approx(end)


@pytest.mark.parametrize("backfill", ["none", *RESERVING])
@each_gang
def test_an_overdue_job_without_room_does_not_keep_its_team_from_its_guarantee(backfill, gang):
    quotas = {"a": gs.Quota({"gpu": 32}, limit={"gpu": 48}), "b": gs.Quota({"gpu": 32})}
    s = scheduler(8, backfill=backfill, quotas=quotas)
    s.submit("large", gang(5), team="a", estimate=100, held=True)
    run(s, "brief", gang(1), team="b")
    s.finish("brief")
    run(s, "kept", gang(4), team="b", estimate=1000)
    run(s, "borrower", gang(4), team="b", estimate=1000)
    s.update("large", held=False)
    s.submit("small", gang(2), team="a", estimate=2000)
    assert settle(s, 1) == [("borrower", "stop"), ("small", "start")]
