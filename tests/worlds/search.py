"""Visits every state of a world, as a host that uses only the names that the release has too.

Two symmetries keep the search small. Only the order of priorities matters, and only the order of the jobs' names.
A state at rest is visited once, however it was reached. A host cannot see claims, so while a stop is unconfirmed a
state also includes the moves since the last rest. The clock stands still: a job's age is its order of arrival.
The fair order remembers which teams it has served, so under it no two histories count as one state.
"""

from collections import Counter
from typing import NamedTuple

from tests.worlds.checks import Fault, Job, check_holdings, check_rest, check_victim
from tests.worlds.world import SHAPES

GANGS = {name: shape.gang() for name, shape in SHAPES.items()}
STEP = ("step",)


class State(NamedTuple):
    """`calls` lead to it. `since_news` has the jobs after each pass that decided something, since the last news."""

    jobs: tuple[Job, ...] = ()
    arrived: int = 0
    calls: tuple[tuple, ...] = ()
    since_news: tuple[tuple[Job, ...], ...] = ()
    at_rest: bool = True
    step_is_due: bool = False


def members_of(placement):
    nodes = tuple(placement.nodes)
    return nodes if len(nodes) == len(placement) else tuple(sorted(placement.members.tolist()))


def without(members, others):
    return tuple(sorted((Counter(members) - Counter(others)).elements()))


def decided(job, decision):
    members = members_of(decision.placement)
    if decision.kind == "start" and not job.held:
        return job._replace(members=members)
    if decision.kind == "stop" and members == job.members:
        return job._replace(members=(), leaving=job.held)
    if decision.kind == "resize" and job.members and members != job.members:
        leaving = without(job.members, members)
        if not (leaving and without(members, job.members)):
            return job._replace(members=members, leaving=job.leaving + leaving)
    raise Fault("makes a decision that the host cannot carry out", job.name, decision.kind)


class Search:
    """`progress`, if given, measures a scheduler, and each pass that decides anything must raise it."""

    def __init__(self, world, progress=None):
        self.world, self.progress, self.kinds = world, progress, world.kinds()
        self.scheduler, self.known, self.calls = world.scheduler(), set(), []
        self.remembers = world.order == "fair"
        self.seen, self.states, self.stops = set(), 0, 0
        self.faults, self.examples = Counter(), {}

    def run(self):
        stack = [State()]
        while stack:
            state = stack.pop()
            self.states += 1
            for move in self.moves(state):
                try:
                    reached = self.make(state, *move)
                    if not reached.at_rest or self.is_new(reached):
                        stack.append(reached)
                except Fault as fault:
                    self.record(*fault.args)
        return self

    def record(self, kind, *details):
        self.faults[kind] += 1
        example = f"{kind} {details}, after: {', '.join(' '.join(map(str, call)) for call in self.calls)}"
        self.examples[kind] = min(self.examples.get(kind, example), example, key=len)

    def is_new(self, state):
        levels = sorted({job.priority for job in state.jobs})
        jobs = ((job.kind, levels.index(job.priority), job.members, job.overdue) for job in state.jobs)
        key = (state.arrived, self.remembers and state.calls, *jobs)
        if key in self.seen:
            return False
        self.seen.add(key)
        self.inspect_rest(state.jobs)
        return True

    def moves(self, state):
        """Each is a call, and whether the host steps after it."""
        if state.step_is_due:
            yield None, True
        owed = [job.name for job in state.jobs if job.leaving]
        for name in owed:
            yield ("stopped", name), True
            if len(owed) > 1:
                yield ("stopped", name), False
        if self.world.ends and not state.step_is_due:
            yield from ((("finish", job.name), True) for job in state.jobs if job.held)
        if state.arrived < self.world.jobs:
            for priority in self.priorities(state):
                for kind in self.kinds:
                    yield ("submit", state.arrived, kind, priority), True
                    if self.world.batches and state.arrived + 1 < self.world.jobs:
                        yield ("submit", state.arrived, kind, priority), False

    def priorities(self, state):
        """Equal to each that is there, and in each gap between them."""
        levels = sorted({job.priority for job in state.jobs})
        if not levels or len(levels) == self.world.priorities:
            return levels or [0]
        half = 2 ** (self.world.jobs - state.arrived)
        return [*levels, levels[0] - half, *(level + half for level in levels)]

    def call(self, call):
        self.calls.append(call)
        if call is STEP:
            return self.scheduler.step(0)
        if call[0] == "stopped":
            return self.scheduler.stopped(call[1])
        if call[0] == "finish":
            self.known.remove(call[1])
            return self.scheduler.finish(call[1])
        _, name, (shape, team, estimate, preemptible), priority = call
        self.known.add(name)
        return self.scheduler.submit(
            name, GANGS[shape], team=team, estimate=estimate, preemptible=preemptible, priority=priority
        )

    def go_to(self, state):
        """To empty the scheduler and repeat the calls is many times faster than to copy it."""
        if tuple(self.calls) != state.calls:
            if self.remembers:
                self.scheduler, self.known = self.world.scheduler(), set()
            while self.known:
                self.scheduler.finish(self.known.pop())
            self.calls = []
            for call in state.calls:
                self.call(call)

    def make(self, state, call, steps):
        self.go_to(state)
        jobs, since_news = state.jobs, state.since_news
        arrived = state.arrived + (call is not None and call[0] == "submit")
        if call is not None:
            jobs = self.tell(jobs, call)
            since_news = since_news if call[0] == "stopped" else ()
        step_is_due = True
        while steps:
            before, jobs = jobs, self.step(jobs)
            step_is_due = jobs is not before
            if step_is_due and jobs in since_news:
                raise Fault("does not settle")
            since_news += (jobs,) * step_is_due
            steps = step_is_due and not any(job.leaving for job in jobs)
        at_rest = not (step_is_due or any(job.leaving for job in jobs))
        return State(jobs, arrived, tuple(self.calls), since_news, at_rest, step_is_due)

    def tell(self, jobs, call):
        verb, name = call[:2]
        before = self.progress and verb == "stopped" and self.progress(self.scheduler)
        self.call(call)
        if before and self.progress(self.scheduler) < before:
            raise Fault("loses progress")
        if verb == "submit":
            return (*jobs, Job(*call[1:]))
        if verb == "stopped":
            return tuple(job._replace(leaving=()) if job.name == name else job for job in jobs)
        return tuple(
            job._replace(overdue=True) if job.name < name else job for job in jobs if job.name != name
        )

    def step(self, jobs):
        """Returns the same object if nothing was decided."""
        before = self.progress and self.progress(self.scheduler)
        decisions = self.call(STEP)
        if before:
            after = self.progress(self.scheduler)
            if after < before or (decisions and after == before):
                raise Fault("loses progress" if after < before else "decides without progress")
        if not decisions:
            return jobs
        by_name = {job.name: job for job in jobs}
        for decision in decisions:
            if decision.kind == "stop":
                self.stops += 1
                check_victim(self.world, jobs, by_name[decision.job])
            by_name[decision.job] = decided(by_name[decision.job], decision)
        jobs = tuple(by_name.values())
        check_holdings(self.world, jobs)
        return jobs

    def inspect_rest(self, jobs):
        running = {name: set(placement.nodes) for name, placement in self.scheduler.running.items()}
        if running != {job.name: set(job.members) for job in jobs if job.members}:
            raise Fault("disagrees with its own decisions")
        if len(self.scheduler.cluster.free) + len(set().union(*running.values())) != len(self.world.gpus):
            raise Fault("holds nodes for a waiting job")
        waiting = {job.name: job for job in jobs if not job.members}
        check_rest(self.world, jobs, [waiting[name] for name in self.scheduler.pending])
