"""Priorities, quotas, preemption, health and repairs, all at once, with hosts that confirm late or cancel midway."""

import random
import sys
from collections import Counter

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.property.machine import randoms
from tests.property.site_world import SiteWorld
from tests.property.world import OPERATIONS, World


def run(seed, operations=100, kind=World):
    """Returns how often the model saw each thing."""
    rng = random.Random(seed)
    world = kind(rng)
    # A host that never does some things reaches states that a host of all trades seldom does.
    rarity = rng.choice([0, 0.3, 0.7])
    weights = [weight * (weight > 5 or rng.random() >= rarity) for weight in OPERATIONS.values()]
    try:
        for operation in rng.choices(list(OPERATIONS), weights, k=operations):
            operation(world)
            if rng.randrange(8) == 0:
                world.check()
        world.drain()
    except Exception as error:
        error.add_note(f"run({seed}, {operations}, {kind.__name__}) replays this")
        raise
    return world.rules.seen


def test_seeded_hosts_meet_every_kind_of_decision():
    seen = sum(map(run, range(35)), Counter())
    reasons = {
        "start": ["room", "preemption"],
        "stop": ["failure", "preemption"],
        "resize": ["room", "failure", "preemption"],
        "repair": ["failure"],
    }
    decisions = [(kind, reason) for kind in reasons for reason in reasons[kind]]
    rules = [
        "backfill",
        "held back",
        "entitled",
        "limit reserved",
        "exact victims",
        "lapsed",
        "slept",
        "undone",
    ]
    assert all(seen[each] for each in [*decisions, *rules]), seen
    assert seen["settled"] > 2 * seen["unsettled"]


def test_seeded_sites_meet_their_own_rules():
    seen = sum((run(seed, kind=SiteWorld) for seed in range(12)), Counter())
    assert all(seen[each] for each in ("entitled from above", "capped", "rationed", "limit reserved")), seen
    assert seen["settled"] > seen["unsettled"]


@pytest.mark.slow
def test_more_seeded_sites():
    assert sum((run(seed, kind=SiteWorld) for seed in range(12, 100)), Counter())["entitled from above"] > 20


@pytest.mark.slow
def test_many_more_seeded_hosts():
    assert sum(map(run, range(35, 500)), Counter())["backfill"] > 100


class Contention(RuleBasedStateMachine):
    @initialize(rng=randoms, kind=st.sampled_from([World, World, SiteWorld]))
    def start(self, rng, kind):
        self.world = kind(rng)

    @rule(operations=st.lists(st.sampled_from(list(OPERATIONS)), min_size=1, max_size=4))
    def operate(self, operations):
        for operation in operations:
            operation(self.world)

    @rule()
    def submit_and_step(self):
        self.world.submit()
        self.world.step()

    @invariant()
    def the_scheduler_agrees_with_its_model(self):
        self.world.check()

    def teardown(self):
        if hasattr(self, "world") and not sys.exc_info()[0]:  # A second failure would hide the first.
            self.world.drain()


TestContention = Contention.TestCase
TestContention.settings = settings(max_examples=settings().max_examples // 10, stateful_step_count=25)
