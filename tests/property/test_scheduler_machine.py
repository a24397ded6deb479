import sys

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

import gangsched as gs
from tests.property import shapes, strategies
from tests.property.machine import (
    MixedNodes,
    NodesMachine,
    WideNodes,
    adoptable,
    assert_explains,
    judge,
    members_of,
    pick,
    picks,
    randoms,
    refused_unless,
    some_seats,
    some_window,
    twin_of,
    ways,
)
from tests.property.twins import Twins
from tests.reference.scheduler import ModelScheduler

gangs = strategies.mostly(strategies.pooled_gangs, strategies.gangs)
submissions = st.lists(st.tuples(gangs, strategies.estimates), min_size=1, max_size=6)
backfills = st.sampled_from(["easy", "easy", "easy", "none", "greedy", "conservative", 2])
options = st.fixed_dictionaries(
    {
        "backfill": backfills,
        "order": st.sampled_from(["fifo", "shortest"]),
        "default_estimate": st.sampled_from([None, 4]),
        "grow": st.booleans(),
    }
)
updates = st.fixed_dictionaries(
    {}, optional={"priority": st.integers(0, 1), "estimate": strategies.estimates, "held": st.booleans()}
)
delays = st.sampled_from([0, 1, 0.5, 2, 7])


class SchedulerMachine(NodesMachine):
    """With work that is placed round the scheduler, and without preemption. test_contention.py has the rest."""

    def open(self, policy, options):
        options = options | {"policy": policy, "preemption": False}
        self.twins = Twins(gs.Scheduler(self.cluster, **options, rng=0), **options, rng=0)
        self.scheduler, self.cluster = self.twins.mirrored()
        self.rules = ModelScheduler(self.model, **options)
        self.outside = {}
        self.now = 0
        self.step(0)

    @rule(delay=delays)
    def step(self, delay):
        self.now += delay
        judge(self.rules, self.now, self.twins.step(self.now))

    @rule(rng=randoms)
    def sleep(self, rng):
        self.step(0)
        if (time := self.twins.time_before_waking(rng)) is not None:
            self.step(time - self.now)

    @rule(both=st.booleans())
    def forecast(self, both):
        self.twins.forecast(both)

    @precondition(lambda self: self.model.nodes)
    @rule(rng=randoms, name=st.sampled_from(["upgrade", "course"]))
    def reserve_or_unreserve(self, rng, name):
        if self.rules.windows.pop(name, None):
            self.scheduler.unreserve(name)
        else:
            self.rules.windows[name], reservation = some_window(rng, self.model.nodes, self.now)
            self.scheduler.reserve(name, reservation)

    @precondition(lambda self: self.rules.jobs)
    @rule(number=picks, changes=updates)
    def update_a_job(self, number, changes):
        name = pick(self.rules.jobs, number)
        self.scheduler.update(name, **changes)
        self.rules.update(name, **changes)

    def submit(self, jobs, delay):
        for gang, estimate in jobs:
            name = f"job{next(self.keys)}"
            self.scheduler.submit(name, gang.build(), estimate=estimate)
            self.rules.submit(name, gang, estimate)
        if delay is not None:
            self.step(delay)

    @precondition(lambda self: self.rules.running)
    @rule(number=picks, delay=st.none() | delays)
    def finish(self, number, delay):
        self.end(pick(self.rules.running, number))
        if delay is not None:
            self.step(delay)

    @precondition(lambda self: self.rules.pending)
    @rule(number=picks)
    def cancel(self, number):
        self.end(pick(self.rules.pending, number))

    def end(self, name):
        self.scheduler.finish(name)
        self.rules.finish(name)

    def place_or_release_outside_the_scheduler(self, gang):
        if self.outside:
            self.release_outside()
            return
        key, placement = next(self.keys), self.cluster.place(gang.build())
        assert members_of(placement) == self.model.place(key, gang, proposal=members_of(placement))
        if placement is not None:
            self.outside[key] = placement

    def adopt(self, rng, gang, estimate):
        name, started = f"job{next(self.keys)}", self.now - rng.choice([0, 1, 10])
        placement, members = some_seats(rng, self.model, gang)
        with refused_unless(adoptable(self.model, gang, placement)):
            self.scheduler.adopt(name, gang.build(), members, started=started, estimate=estimate)
            self.rules.adopt(name, gang, placement, started, estimate=estimate)

    @rule(way=ways)
    def go_on_with_a_copy(self, way):
        before, self.twins.scheduler = self.cluster.placements, twin_of(self.twins.scheduler, way)
        self.scheduler, self.cluster = self.twins.mirrored()
        copies = dict(zip(before, self.cluster.placements, strict=True))
        self.outside = {key: copies[placement] for key, placement in self.outside.items()}

    def release_outside(self):
        while self.outside:
            key, placement = self.outside.popitem()
            self.cluster.release(placement)
            self.model.release(key)

    @precondition(lambda self: self.rules.pending)
    @rule(number=picks)
    def explain(self, number):
        name = pick(self.rules.pending, number)
        assert_explains(self.scheduler.explain(name), self.model, self.rules.jobs[name].gang)

    @precondition(lambda self: self.rules.running)
    @rule(number=picks)
    def make_mistakes(self, number):
        name = pick(self.rules.running, number)
        with pytest.raises(ValueError, match=name):
            self.scheduler.submit(name, gs.Gang(1))
        with pytest.raises(ValueError, match="stranger"):
            self.scheduler.finish("stranger")
        with pytest.raises(ValueError, match="scheduler"):
            self.cluster.release(self.scheduler.running[name])
        with pytest.raises(ValueError, match="now"):
            self.scheduler.step(self.now - 0.5)

    @invariant()
    def the_scheduler_equals_its_model(self):
        self.twins.check()
        assert [job for job in self.scheduler.pending if not self.rules.jobs[job].held] == self.rules.pending
        assert {job: members_of(held) for job, held in self.scheduler.running.items()} == self.rules.running

    def teardown(self):
        """Every job that can fit starts in the end."""
        if not hasattr(self, "rules") or sys.exc_info()[0]:
            return
        self.release_outside()
        self.step(20)  # Past every window that ends.
        while self.scheduler.running:
            self.end(next(iter(self.scheduler.running)))
            self.step(1)
        assert not any(map(self.rules.could_ever_start, self.rules.queue()))
        assert not self.cluster.placements


class WideScheduler(SchedulerMachine, WideNodes):
    @initialize(nodes=strategies.mostly(strategies.pooled_nodes, strategies.node_lists), options=options)
    def start(self, nodes, options):
        self.create(nodes)
        self.open("best_fit", options)

    @rule(jobs=submissions, delay=st.none() | delays)
    def submit_some(self, jobs, delay):
        self.submit(jobs, delay)

    @precondition(lambda self: self.model.nodes)
    @rule(rng=randoms, gang=strategies.pooled_gangs, estimate=strategies.estimates)
    def adopt_one(self, rng, gang, estimate):
        self.adopt(rng, gang, estimate)

    @rule(gang=gangs)
    def go_round_the_scheduler(self, gang):
        self.place_or_release_outside_the_scheduler(gang)


class MixedScheduler(SchedulerMachine, MixedNodes):
    @initialize(rng=randoms, options=options)
    def start(self, rng, options):
        self.create_mixed(rng)
        self.open(shapes.policy(rng), options)

    @rule(
        rng=randoms,
        estimates=st.lists(strategies.estimates, min_size=1, max_size=6),
        delay=st.none() | delays,
    )
    def submit_some(self, rng, estimates, delay):
        self.submit([(self.any_gang(rng), estimate) for estimate in estimates], delay)

    @precondition(lambda self: self.model.nodes)
    @rule(rng=randoms, estimate=strategies.estimates)
    def adopt_one(self, rng, estimate):
        self.adopt(rng, self.any_gang(rng), estimate)

    @precondition(lambda self: self.model.nodes)
    @rule(rng=randoms)
    def occupy_some_nodes(self, rng):
        self.outside |= self.occupy(rng, self.any_gang(rng))

    @rule(rng=randoms)
    def go_round_the_scheduler(self, rng):
        self.place_or_release_outside_the_scheduler(self.any_gang(rng))


TestWideScheduler, TestMixedScheduler = WideScheduler.TestCase, MixedScheduler.TestCase
TestWideScheduler.settings = TestMixedScheduler.settings = settings(
    max_examples=settings().max_examples // 6, stateful_step_count=30
)
