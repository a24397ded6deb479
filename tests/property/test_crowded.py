"""Seeded runs with more jobs than hypothesis draws: long queues, and reservations that are always contested."""

import random

import pytest

import gangsched as gs
from tests.property import shapes
from tests.property.machine import assert_same, assert_steps_alike, build
from tests.reference.scheduler import ModelScheduler
from tests.reference.specs import GangSpec, NodeSpec, Requirement


def pooled_gang(rng, largest):
    selector = ((Requirement("pool", "in", tuple(rng.sample("abcd", rng.randint(1, 4)))),),)
    return GangSpec(rng.choice([1, 1, 2, rng.randint(1, largest)]), rng.choice([(), selector, selector]))


def pooled_cluster(rng, nodes):
    return build([NodeSpec({"gpu": 8}, {"pool": rng.choice("abcd")}) for _ in range(nodes)])


def run_beside_the_model(rng, cluster, model, new_gang, *, crowd, steps, backfill="easy", policy="best_fit"):
    """Keeps about `crowd` jobs in the scheduler, and ends them early, late and while they wait."""
    scheduler = gs.Scheduler(cluster, backfill=backfill, policy=policy)
    rules = ModelScheduler(model, backfill, policy)
    for now in range(steps):
        for job in rng.sample(list(rules.jobs), rng.randint(0, len(rules.jobs) // 2)):
            scheduler.finish(job)
            rules.finish(job)
        for serial in range(crowd - len(rules.jobs)):
            gang, estimate = new_gang(), rng.choice([None, *range(12), 30, 60])
            scheduler.submit((now, serial), gang.build(), estimate=estimate)
            rules.submit((now, serial), gang, estimate)
        assert_steps_alike(scheduler, rules, now)
        assert scheduler.pending == rules.pending
        scheduler.check()
        assert_same(cluster, model)


@pytest.mark.parametrize("seed", range(4))
def test_contested_reservations(seed):
    rng = random.Random(seed)
    run_beside_the_model(rng, *pooled_cluster(rng, 16), lambda: pooled_gang(rng, 12), crowd=16, steps=50)


@pytest.mark.parametrize("backfill", ["none", "easy", "greedy"])
def test_hundreds_of_jobs_running_and_waiting(backfill):
    rng = random.Random(0)
    run_beside_the_model(
        rng, *pooled_cluster(rng, 150), lambda: pooled_gang(rng, 6), crowd=300, steps=2, backfill=backfill
    )


@pytest.mark.parametrize("seed", range(8))
def test_backfill_of_every_shape_never_delays_the_head(seed):
    rng = random.Random(seed)
    keys = shapes.topology(rng)
    cluster, model = build([shapes.node(rng) for _ in range(10)], keys)
    run_beside_the_model(
        rng, cluster, model, lambda: shapes.gang(rng, keys), crowd=14, steps=18, policy=shapes.policy(rng)
    )
