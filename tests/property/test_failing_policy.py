"""Whichever call of a policy fails, a pass or a batch is undone, and can then be made again."""

import random
from itertools import count

import numpy as np
import pytest

import gangsched as gs
from tests.property import shapes
from tests.property.machine import assert_same, assert_steps_alike, build, members_of
from tests.reference.scheduler import ModelScheduler

FAULTS = [
    (ZeroDivisionError, lambda cluster, view: 1 / 0),
    (ValueError, lambda cluster, view: np.full(len(view.nodes), np.nan)),
    (ValueError, lambda cluster, view: np.zeros(len(view.nodes) + 1)),
    (RuntimeError, lambda cluster, view: cluster.cordon(view.nodes)),
    (RuntimeError, lambda cluster, view: cluster.place(gs.Gang(1))),
]


class Failing:
    def __init__(self, cluster, rng):
        self.cluster, self.rng, self.scores = cluster, rng, shapes.scores(rng)

    def __call__(self, view):
        self.calls_left -= 1
        return self.scores(view) if self.calls_left else self.fault(self.cluster, view)

    def attempt(self, unchanged, call, *arguments):
        """Fails at the first call, then the second and so on. Returns the result and the number of failures."""
        for failures in count():
            self.calls_left, (error, self.fault) = failures + 1, self.rng.choice(FAULTS)
            try:
                result = call(*arguments)
            except error:
                assert self.calls_left == 0
                unchanged()
            else:
                assert self.calls_left == 1, "an error was swallowed"
                return result, failures


def mixed(seed):
    rng = random.Random(seed)
    cluster, model = build([shapes.node(rng) for _ in range(10)], shapes.topology(rng))
    return rng, cluster, model, Failing(cluster, rng)


@pytest.mark.parametrize("seed", range(8))
def test_a_pass_is_undone(seed):
    rng, cluster, model, policy = mixed(seed)
    scheduler, rules = gs.Scheduler(cluster, policy=policy), ModelScheduler(model, "easy", policy.scores)

    def unchanged():
        scheduler.check()
        assert scheduler.pending == rules.pending
        assert_same(cluster, model)

    failures = 0
    for now in range(10):
        for job in list(rules.jobs)[::2]:
            scheduler.finish(job)
            rules.finish(job)
        for serial in range(6):
            gang, estimate = shapes.gang(rng, cluster.topology), rng.choice([None, 1, 2, 5, 30])
            scheduler.submit((now, serial), gang.build(), estimate=estimate)
            rules.submit((now, serial), gang, estimate)
        failures += policy.attempt(unchanged, assert_steps_alike, scheduler, rules, now)[1]
    assert failures > 10


@pytest.mark.parametrize("seed", range(4))
def test_a_batch_is_undone(seed):
    rng, cluster, model, policy = mixed(seed)
    gangs = [shapes.gang(rng, cluster.topology) for _ in range(12)]
    built = [gang.build() for gang in gangs]
    batch, failures = policy.attempt(lambda: assert_same(cluster, model), cluster.place_many, built, policy)
    assert failures == batch.placed.sum() > 1
    for key, members in enumerate(map(members_of, batch)):
        assert members == model.place(key, gangs[key], policy.scores, members)
