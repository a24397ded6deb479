"""A scheduler with every option drawn at random, its referee, and all that a host can do to them."""

import copy
from dataclasses import replace
from itertools import count
from math import inf

import numpy as np
import pytest

import gangsched as gs
from gangsched._core import fail_allocation
from tests.property import shapes
from tests.property.machine import build, members_of, refused_unless, some_seats, through_a_file, twin_of
from tests.reference.ledger import Job, nodes_of
from tests.reference.referee import Referee
from tests.reference.specs import GangSpec, NodeSpec

TEAMS = "abc"


class TroubleError(Exception):
    pass


def quota(rng):
    resource, amount = rng.choice(["gpu", "gpu", "cpu"]), rng.choice([4, 8, 12, 16])
    guaranteed = shapes.sometimes(rng, {}, 3, {resource: amount})
    if guaranteed and rng.randrange(5) == 0:
        guaranteed = {"gpu": amount, "cpu": amount}
    return guaranteed, shapes.sometimes(rng, {resource: amount + rng.choice([0, 4, 9])}, 3, {})


class World:
    def __init__(self, rng):
        self.rng, self.now, self.names, self.calls_left = rng, 0, count(), 0
        self.uniform = rng.randrange(3) == 0
        self.favourite = rng.choice([shapes.gang, shapes.gang, shapes.roles, shapes.loose_roles])
        nodes = [NodeSpec({"gpu": 4, "cpu": 6}), *(self.new_node() for _ in range(rng.randint(4, 9)))]
        # Removed nodes come first, so that the others lie across the edge of a word, or will once some are added.
        gone = range(rng.choice([0, 60, 64 - len(nodes)]))
        self.cluster, self.model = build(nodes[:1] * len(gone) + nodes, shapes.topology(rng))
        self.cluster.remove(gone)
        self.model.remove(gone)
        self.marks = {"failed": set(), "cordoned": set(), "preflight": set()}
        quotas = shapes.sometimes(rng, {team: quota(rng) for team in TEAMS}, 2, {})
        backfill = rng.choice(["easy", "easy", "none", "greedy", "conservative", 2, 3])
        preemption, self.preflight = rng.randrange(8) > 0, rng.randrange(3) == 0
        self.order = rng.choice(["fifo", "fifo", "shortest", "fair", self.newest_first])
        self.scores, self.spares = (
            shapes.scores(rng),
            rng.choice([0, 0, 0, 1, 2, [len(gone) + 1, len(gone) + 3]]),
        )
        self.referee = Referee(self.model, quotas, backfill, preemption)
        self.scheduler = gs.Scheduler(
            self.cluster,
            backfill=backfill,
            order=self.order,
            policy=shapes.sometimes(rng, self.policy, 3, rng.choice(shapes.POLICIES)),
            quotas={team: gs.Quota(least, limit=most) for team, (least, most) in quotas.items()} or None,
            preemption=preemption,
            spares=self.spares,
            preflight=self.preflight,
        )

    def new_node(self):
        node = shapes.node(self.rng)
        return NodeSpec({"gpu": 4, "cpu": 6}, node.labels) if self.uniform else node

    def called(self):
        self.calls_left -= 1
        if self.calls_left == 0:
            raise TroubleError

    def policy(self, view):
        self.called()
        return self.scores(view)

    def newest_first(self, view):
        self.called()
        return np.arange(len(view.size))

    def some_nodes(self, among=None):
        among = sorted(among or self.model.nodes)
        return set(self.rng.sample(among, min(len(among), self.rng.choice([1, 1, 2, 3]))))

    def some_jobs(self, jobs):
        return self.rng.sample(jobs, min(len(jobs), self.rng.randint(1, 2)))

    def new_job(self):
        """With the options to submit it with."""
        rng = self.rng
        size = rng.randint(1, 5)
        plain = GangSpec(size, min_size=shapes.sometimes(rng, rng.randint(1, size), 3))
        gang = plain if rng.randrange(4) < 1 + self.uniform else self.favourite(rng, self.model.tree.keys)
        if len(gang.roles) == 1 and gang is gang.roles[0] and rng.randrange(3) == 0:
            gang = replace(gang, min_size=self.model.tree.segment(gang)[1])
        options = {
            "estimate": rng.choice([inf, 0, 1, 2, 3, 5, 8, 30]),
            "priority": rng.choice([0, 0, 1, 2, -1]),
            "team": rng.choice([*TEAMS, None]),
            "preemptible": rng.randrange(6) > 0,
        }
        return Job(next(self.names), gang, **options), options

    def submit(self):
        for _ in range(self.rng.randint(1, 3)):
            job, options = self.new_job()
            self.scheduler.submit(job.name, job.gang.build(), **options)
            self.referee.jobs[job.name] = job

    def claimed(self):
        return {node for hold in self.referee.claims() for node in hold.members}

    def adopt(self):
        """The referee expects claims to stand, so this and `update_node` keep clear of them."""
        (job, options), referee = self.new_job(), self.referee
        placement, members = some_seats(self.rng, self.model, job.gang)
        if self.claimed() & nodes_of(placement) or any(job.team == j.team for j in referee.having("claim")):
            return
        holds = job.holds(placement)
        allowed = self.model.has_topology(job.gang, placement) and self.model.admits(
            self.model.holds(), holds
        )
        with refused_unless(allowed and referee.stays_within(referee.limit(job.team), job.team, holds)):
            self.scheduler.adopt(job.name, job.gang.build(), members, started=self.now - 1, **options)
            referee.jobs[job.name] = job
            referee.move(job, placement, None)
            job.ends, job.lost = self.now - 1 + job.estimate, nodes_of(placement) & self.marks["failed"]

    def update_node(self):
        for index in self.some_nodes() - self.claimed():
            node = replace(self.model.nodes[index], resources=self.new_node().resources)
            with refused_unless(self.model.update(index, node)):
                self.cluster.update(node.build(f"n{index}"))

    def go_on_with_a_twin(self):
        self.scheduler = twin_of(self.scheduler, self.rng.choice([copy.copy, through_a_file]))
        self.cluster = self.scheduler.cluster

    def end(self, jobs):
        for job in jobs:
            self.scheduler.finish(job.name)
            self.referee.finish(job)

    def finish(self):
        self.end(self.some_jobs(self.referee.having("placement")))

    def cancel(self):
        jobs = list(self.referee.jobs.values())
        midway = [job for job in jobs if job.owes or job.claim]
        self.end(self.some_jobs(midway if self.rng.randrange(3) == 0 else jobs))

    def start_afresh(self):
        """Many jobs meet in one pass, on a cluster that has little else."""
        self.end([job for job in self.referee.jobs.values() if not job.placement or self.rng.randrange(4)])
        for _ in range(4):
            self.submit()
        self.step_until_quiet()

    def confirm(self, jobs=None):
        for job in self.some_jobs(self.referee.having("owes")) if jobs is None else jobs:
            self.scheduler.stopped(job.name)
            self.referee.confirm(job)

    def confirm_unasked(self):
        for job in self.some_jobs([job for job in self.referee.jobs.values() if not job.owes]):
            with pytest.raises(ValueError, match="no stop or shrink"):
                self.scheduler.stopped(job.name)

    def fail(self):
        self.scheduler.fail(nodes := self.some_nodes())
        self.marks["failed"] |= nodes
        self.referee.fail(nodes)

    def recover(self):
        self.scheduler.recover(nodes := self.some_nodes() | self.some_nodes(self.marks["failed"]))
        back = nodes & self.marks["failed"]
        self.marks["failed"] -= back
        self.marks["preflight"] = (
            self.marks["preflight"] | back if self.preflight else self.marks["preflight"] - back
        )

    def retest(self):
        nodes = self.some_nodes()
        idle = nodes - self.model.busy() - self.marks["failed"]
        idle -= self.claimed()
        assert set(self.scheduler.retest(nodes)) == idle
        self.marks["preflight"] |= idle

    def report(self):
        nodes, result = (
            self.some_nodes(self.marks["preflight"]),
            self.rng.choice(["passed"] * 6 + ["degraded", "failed"]),
        )
        self.scheduler.report(nodes, result)
        self.marks["preflight"] -= nodes
        if result != "passed":
            self.marks["failed" if result == "failed" else "cordoned"] |= nodes
        if result == "failed":
            self.referee.fail(nodes)

    def cordon(self):
        self.cluster.cordon(nodes := self.some_nodes())
        self.marks["cordoned"] |= nodes

    def uncordon(self):
        self.cluster.uncordon(nodes := self.some_nodes(self.marks["cordoned"]))
        self.marks["cordoned"] -= nodes

    def add_node(self):
        if len(self.model.nodes) < 10:
            (index,) = self.model.add([self.new_node()])
            self.cluster.add(self.model.nodes[index].build(f"n{index}"))
            self.marks["preflight"] |= {index} if self.preflight else set()

    def remove_nodes(self):
        if len(self.model.nodes) > 6 and (nodes := self.some_nodes() - self.model.busy()):
            self.cluster.remove(nodes)
            self.model.remove(nodes)
            self.marks = {mark: marked - nodes for mark, marked in self.marks.items()}

    def queue(self):
        waiting = [job for job in self.referee.jobs.values() if not job.placement]
        if self.order == "fair":
            ranked = [self.referee.jobs[name] for name in self.scheduler.pending]
            assert sorted(ranked, key=lambda job: job.name) == waiting
            waiting = ranked
        elif self.order != "fifo":
            waiting.sort(key=lambda job: job.estimate if self.order == "shortest" else -job.name)
        return sorted(waiting, key=lambda job: -job.priority)

    def claims(self):
        slots = self.scheduler._slots
        claims = {job: self.scheduler._allocations(slots[name])[2] for name, job in self.referee.jobs.items()}
        return {job: members_of(claim) for job, claim in claims.items() if claim is not None}

    def state(self):
        self.check()
        return self.claims(), self.cluster.health

    def step(self, attempt=None):
        """Returns whether the pass decided anything."""
        self.now += self.rng.choice([0, 0, 1, 2]) or 0.125 * (
            self.order == "fair"
        )  # It is revised as time passes.
        queue, spares = self.queue(), set(self.cluster.health["spare"])
        decisions = attempt() if attempt else self.scheduler.step(self.now)
        jobs = self.referee.jobs
        assert [members_of(each.previous) for each in decisions] == [
            jobs[each.job].placement for each in decisions
        ]
        self.referee.judge(
            self.now,
            [(each.kind, each.reason, jobs[each.job], members_of(each.placement)) for each in decisions],
            self.claims(),
            queue,
            set().union(*self.marks.values()),
            (spares, set(self.cluster.health["spare"])),
        )
        return bool(decisions)

    def troubled_step(self):
        """The first call of Python or the first allocation fails, then the second and so on."""
        before, memory = self.state(), self.rng.randrange(2)

        def attempt():
            for nth in count(1):
                self.calls_left = 0 if memory else nth
                fail_allocation(nth if memory else 0)
                try:
                    return self.scheduler.step(self.now)
                except (MemoryError, TroubleError):
                    self.referee.seen["undone"] += 1
                finally:
                    self.calls_left = 0
                    fail_allocation(0)
                assert self.state() == before

        self.step(attempt)

    def step_until_quiet(self):
        """A step that decides nothing has left nothing for a full pass to decide."""
        while self.step():
            pass
        self.scheduler.submit("passing", gs.Gang(1))
        self.scheduler.finish("passing")
        assert not self.scheduler.step(self.now), "a pass was wrongly skipped"

    def settle(self):
        """Left alone, jobs stop stopping each other."""
        for _ in range(10 + 3 * len(self.referee.jobs)):
            self.confirm(self.referee.having("owes"))
            if not self.step():
                assert not self.referee.having("claim")
                return
        raise AssertionError("it never settles")

    def drain(self):
        """Every job that can fit starts in the end."""
        self.settle()
        while running := self.referee.having("placement"):
            self.end(running[: 1 + len(running) // 2])
            self.settle()
        self.check()
        assert not self.cluster.placements
        for job in self.referee.jobs.values():
            assert not self.referee.could_start_alone(job), "a job never starts"

    def check(self):
        scheduler, referee = self.scheduler, self.referee
        scheduler.check()
        running = {name: members_of(placement) for name, placement in scheduler.running.items()}
        assert running == {job.name: job.placement for job in referee.having("placement")}
        if not callable(self.order):
            assert scheduler.pending == [job.name for job in self.queue()]
        for team in {job.team for job in referee.jobs.values()} - {None}:
            assert {name: used for name, used in scheduler.usage(team).items() if used} == referee.usage(team)
        health, seen = self.cluster.health, set()
        for mark, nodes in self.marks.items():
            assert set(health[mark]) == nodes - seen
            seen |= nodes
        spares = set(health["spare"])
        assert spares <= set(self.spares) if isinstance(self.spares, list) else len(spares) <= self.spares
        assert not spares & self.model.busy()
        assert set(self.cluster.free) == self.model.nodes.keys() - seen - spares - self.model.busy()


# How often a host does each thing.
OPERATIONS = {
    World.step: 12,
    World.step_until_quiet: 4,
    World.troubled_step: 2,
    World.submit: 9,
    World.finish: 4,
    World.cancel: 3,
    World.start_afresh: 3,
    World.confirm: 6,
    World.confirm_unasked: 1,
    World.fail: 3,
    World.recover: 5,
    World.retest: 1,
    World.report: 3,
    World.cordon: 1,
    World.uncordon: 2,
    World.add_node: 1,
    World.remove_nodes: 1,
    World.update_node: 1,
    World.adopt: 3,
    World.go_on_with_a_twin: 2,
    World.settle: 1,
}
