"""Long, contested queues of whole nodes that are all alike, where the model settles who starts and who is stopped."""

import random
from collections import Counter

import pytest

import gangsched as gs
from tests.property import shapes
from tests.property.machine import build, judge, some_window
from tests.property.twins import Twins, claims_of
from tests.reference.scheduler import ModelScheduler
from tests.reference.specs import NodeSpec

QUOTAS = {"a": ({"gpu": 32}, {"gpu": 64}), "b": ({"gpu": 40}, {}), "c": ({}, {"gpu": 48})}


def run(seed, backfill, steps=30):
    """Returns how often the model saw each thing."""
    rng = random.Random(f"{seed}{backfill}")
    cluster, model = build([NodeSpec({"gpu": 8})] * 12)
    options = {"backfill": backfill, "order": rng.choice(["fifo", "shortest"]), "preemption": seed % 4 > 0}
    quotas = QUOTAS if seed % 2 else {}
    rules = ModelScheduler(model, quotas=quotas, **options)
    options["quotas"] = {team: gs.Quota(least, limit=most) for team, (least, most) in quotas.items()} or None
    twins = Twins(gs.Scheduler(cluster, **options), **options)
    scheduler, _ = twins.mirrored()
    for now in range(steps):
        for job in list(rules.jobs.values()):
            if job.owes and rng.random() < 0.7:
                scheduler.stopped(job.name)
                rules.stopped(job.name)
            elif rng.random() < (0.25 if job.placement else 0.03):
                scheduler.finish(job.name)
                rules.finish(job.name)
        for serial in range(rng.randint(0, 14 - len(rules.jobs))):
            gang, estimate = shapes.whole(rng, ()), shapes.sometimes(rng, None, 40, rng.randint(0, 12))
            terms = {"estimate": estimate, "priority": rng.choice([0, 0, 1, 2]), "team": rng.choice("abc")}
            scheduler.submit((now, serial), gang.build(), **terms)
            rules.submit((now, serial), gang, **terms)
        if now % 20 == 10:
            if rules.windows:
                scheduler.unreserve("upgrade")
            rules.windows["upgrade"], reservation = some_window(rng, model.nodes, now, "ab")
            scheduler.reserve("upgrade", reservation)
        judge(rules, now, twins.step(now), claims_of(twins.scheduler))
    return rules.seen


@pytest.mark.parametrize("backfill", ["none", "easy", 2, 4, "conservative"])
def test_jobs_start_and_stop_as_the_rules_say(backfill):
    seen = sum((run(seed, backfill) for seed in range(4)), Counter())
    assert seen["settled"] > 5 * seen["unsettled"]
    assert all(seen[each] for each in ("entitled", "limit reserved", "exact victims")), seen
    assert backfill == "none" or min(seen["backfill"], seen["held back"]) > 10
