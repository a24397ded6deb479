"""Cases that random hosts seldom reach."""

import random

import pytest

import gangsched as gs
from tests.property import shapes
from tests.property.machine import build
from tests.property.world import quota
from tests.reference.specs import NodeSpec


def started(scheduler, now=0):
    return [decision.job for decision in scheduler.step(now) if decision.kind == "start"]


def settles(scheduler):
    for _ in range(50):
        if not (decisions := scheduler.step(0)):
            return True
        for decision in decisions:
            if decision.reason == "preemption" and decision.kind != "start":
                scheduler.stopped(decision.job)
    return False


def test_a_gang_mixes_small_and_large_nodes_to_stay_within_its_limit():
    cluster = gs.Cluster([gs.Node(f"n{i}", {"gpu": gpus}) for i, gpus in enumerate([4, 4, 2])])
    scheduler = gs.Scheduler(cluster, quotas={"a": gs.Quota(limit={"gpu": 6})})
    scheduler.submit("job", gs.Gang(2), team="a")
    assert started(scheduler) == ["job"]
    assert scheduler.usage("a") == {"gpu": 6}


def test_a_reservation_that_waits_for_an_overdue_job_slides_with_time():
    scheduler = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}), backfill="conservative")
    for job, size, estimate in ("overdue", 1, 1), ("long", 1, 10), ("all", 4, 50), ("three", 3, 5):
        scheduler.submit(job, gs.Gang(size), estimate=estimate)
    assert started(scheduler, 0) == ["overdue", "long"]
    scheduler.submit("small", gs.Gang(1), estimate=2)
    assert started(scheduler, 5) == []
    assert started(scheduler, 6) == ["small"]


def test_a_start_that_changes_the_fair_order_is_followed_up():
    scheduler = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}), backfill="none", order="fair")
    for job, size, team in ("first", 2, None), ("second", 1, None), ("large", 4, "a"):
        scheduler.submit(job, gs.Gang(size), team=team)
    assert started(scheduler) == ["first"]
    assert scheduler.pending == ["second", "large"]
    assert started(scheduler, 1) == ["second"]


def test_a_borrower_leaves_alone_a_guaranteed_job_of_its_team_that_it_does_not_compete_with():
    cluster = gs.Cluster.uniform(2, {"gpu": 4, "cpu": 6})
    scheduler = gs.Scheduler(cluster, quotas={"a": gs.Quota({"cpu": 6}), "b": gs.Quota()})
    scheduler.submit("guaranteed", gs.Gang(1), team="a")
    scheduler.submit("rival", gs.Gang(1), team="b", priority=2)
    assert started(scheduler) == ["guaranteed", "rival"]
    scheduler.submit("borrower", gs.Gang(1, {"gpu": 1}), team="a", priority=1)
    assert scheduler.step(0) == []


@pytest.mark.parametrize("first", [0, 40, 480])
def test_teams_that_all_want_more_stop_stopping_each_other(first):
    for seed in range(first, first + 40):
        rivals_settle(random.Random(seed))


def rivals_settle(rng):
    keys = shapes.topology(rng)
    nodes = [NodeSpec({"gpu": 4, "cpu": 6}), *(shapes.node(rng) for _ in range(rng.randint(2, 9)))]
    cluster, _ = build(nodes, keys)
    quotas = {team: gs.Quota(least, limit=most) for team in "abc" for least, most in [quota(rng)]}
    scheduler = gs.Scheduler(
        cluster,
        backfill=rng.choice(["none", "easy", "greedy", "conservative"]),
        order=rng.choice(["fifo", "shortest", "fair"]),
        quotas=quotas,
    )
    for job in range(20):
        gang, team = shapes.gang(rng, keys).build(), rng.choice("abc")
        scheduler.submit(job, gang, estimate=rng.randint(1, 9), priority=rng.randrange(3), team=team)
        assert settles(scheduler)
    scheduler.check()


def test_a_node_is_not_claimed_whole_while_a_shrunk_gang_stays_on_it():
    quotas = {"a": gs.Quota({"cpu": 4}), "b": gs.Quota()}
    scheduler = gs.Scheduler(gs.Cluster.uniform(1, {"cpu": 5}), quotas=quotas)
    scheduler.submit("elastic", gs.Gang(5, {"cpu": 1}, min_size=2), team="a")
    assert started(scheduler) == ["elastic"]
    scheduler.submit("whole", gs.Gang(1), team="b", priority=1)
    assert scheduler.step(1) == []


def test_a_guarantee_is_reclaimed_from_a_job_that_the_same_pass_made_a_borrower():
    nodes = [gs.Node(name, {"gpu": 8}, labels={"kind": name}) for name in ("new", "old")]
    quotas = {team: gs.Quota({"gpu": 8}) for team in "ab"}
    scheduler = gs.Scheduler(gs.Cluster(nodes), quotas=quotas)
    scheduler.submit("low", gs.Gang(1, selector="kind=new"), team="b")
    assert started(scheduler) == ["low"]
    scheduler.submit("owner", gs.Gang(1, selector="kind=new"), team="a")
    scheduler.submit("high", gs.Gang(1), team="b", priority=1)
    assert started(scheduler) == ["high"]
    assert [(each.kind, each.job) for each in scheduler.step(0)] == [("stop", "low")]


@pytest.mark.parametrize(("backfill", "priority"), [("greedy", 1), ("conservative", 0)])
def test_a_gang_of_roles_does_not_take_whole_a_node_that_is_promised_in_part(backfill, priority):
    """By a claim, or by a reservation."""
    cluster = gs.Cluster([gs.Node(name, {"gpu": 4}, labels={"name": name}) for name in "abcd"])
    scheduler = gs.Scheduler(cluster, backfill=backfill)

    def on(names, size=1, requests=None, **options):
        return gs.Gang(size, requests, selector=f"name in ({','.join(names)})", **options)

    scheduler.submit("running", on("b"), estimate=10)
    assert started(scheduler) == ["running"]
    scheduler.submit("first", gs.Gang.of({"x": on("b"), "y": on("a", 1, {"gpu": 1})}), priority=priority)
    roles = {"part": on("ad", 1, {"gpu": 1}), "whole": on("ac", 2, min_size=1)}
    scheduler.submit("later", gs.Gang.of(roles))
    assert started(scheduler, 1) == ["later"]
    assert list(scheduler.running["later"].roles["whole"]) == [2]


def test_a_job_that_turns_out_to_need_no_victim_starts_at_once():
    """Neither the policy's nodes nor the cheapest are within its guarantee, but the lowest are."""
    kinds = [("x", 4), ("y", 4), ("x", 0), ("x", 7), ("y", 7), ("y", 7), ("y", 4)]
    nodes = [
        gs.Node(f"n{i}", {"gpu": n, "cpu": 1}, labels={"kind": kind}) for i, (kind, n) in enumerate(kinds)
    ]
    scheduler = gs.Scheduler(
        gs.Cluster(nodes), quotas={"a": gs.Quota({"gpu": 8})}, policy=lambda view: view.nodes
    )
    scheduler.adopt("borrower", gs.Gang(1), ["n6"], started=0)
    scheduler.submit("owner", gs.Gang.of({"two": gs.Gang(2), "one": gs.Gang(1, selector="kind=x")}), team="a")
    scheduler.submit("other", gs.Gang(100))
    assert [(each.kind, each.job, each.reason) for each in scheduler.step(0)] == [("start", "owner", "room")]
    assert scheduler.usage("a")["gpu"] == 8


def test_members_that_are_gone_by_then_do_not_hide_a_delay_to_the_first_job():
    zones = {"a1": "a", "a2": "a", "b1": "b"}
    nodes = [gs.Node(name, {"gpu": 4}, labels={"zone": zone}) for name, zone in zones.items()]
    scheduler = gs.Scheduler(gs.Cluster(nodes, topology=["zone"]))
    scheduler.adopt("running", gs.Gang(1), ["a1"], started=0, estimate=10)
    scheduler.submit("first", gs.Gang.of({"x": gs.Gang(1), "y": gs.Gang(1, {"gpu": 1})}, within="zone"))
    scheduler.submit("short", gs.Gang(1, {"gpu": 1}, selector="zone=b"), estimate=5)
    scheduler.submit("long", gs.Gang(1), estimate=20)
    assert started(scheduler) == ["short"]


def test_members_that_are_gone_by_then_do_not_hold_back_a_later_job():
    nodes = [gs.Node(name, {"gpu": 4}, labels={"name": name}) for name in "abc"]
    scheduler = gs.Scheduler(gs.Cluster(nodes))
    scheduler.adopt("running", gs.Gang(1), ["a"], started=0, estimate=10)
    scheduler.submit("first", gs.Gang(2, {"gpu": 4}, selector="name!=c", spread="node"))
    scheduler.submit("short", gs.Gang(1, {"gpu": 1}, selector="name=b"), estimate=5)
    scheduler.submit("long", gs.Gang(1), estimate=20)
    assert started(scheduler) == ["short", "long"]
