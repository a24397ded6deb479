"""Hosts of a live scheduler, which time its calls. The release runs this file too, with its own names."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import gangsched as gs

NODES = 7500
TREE = {"block": 500, "rack": 20}
SETTINGS = {
    "easy": {},
    "none": {"backfill": "none"},
    "greedy": {"backfill": "greedy"},
    "depth 8": {"backfill": 8},
    "conservative": {"backfill": "conservative"},
    "shortest": {"order": "shortest"},
    "fair": {"order": "fair"},
    "callable": {"order": lambda queue: -queue.size},
    "priorities": {},
    "quotas": {"quotas": {team: gs.Quota({"gpu": 16_000}) for team in "abc"}},
}
PLAIN = [gs.Gang(2**power) for power in range(9)]
MIXED = [
    *PLAIN,
    *(gs.Gang(size, within="rack") for size in (2, 8, 16)),
    *(gs.Gang(size, {"gpu": 2}) for size in (1, 6, 64)),
    gs.Gang(64, min_size=16),
]


class Backlog:
    """A host that ends its oldest job before each pass, and keeps the queue full. Only `step` is timed."""

    def __init__(self, shapes: list[gs.Gang], setting: str, waiting: int, **options: Any) -> None:
        self.waiting = waiting
        self.cluster = gs.Cluster.uniform(NODES, {"gpu": 8}, topology={"rack": 20})
        self.scheduler = gs.Scheduler(self.cluster, **SETTINGS[setting] | options)
        self.shapes, self.priorities = shapes, 3 if setting == "priorities" else 1
        self.rng = np.random.default_rng(0)
        self.gangs, self.running, self.decisions, self.now = [], deque(), [], 0
        self.submit(min(waiting, 1000))
        self.settle()
        self.submit(waiting - len(self.scheduler.pending))
        self.settle()

    def submit(self, count: int) -> None:
        bounds = len(self.shapes), 86_400, self.priorities, 3
        for shape, seconds, priority, team in self.rng.integers(0, bounds, (count, 4)).tolist():
            gang = self.shapes[shape]
            self.scheduler.submit(
                len(self.gangs), gang, estimate=600 + seconds, priority=priority, team="abc"[team]
            )
            self.gangs.append(gang)

    def step(self) -> None:
        self.decisions = self.scheduler.step(self.now)

    def obey(self) -> None:
        for decision in self.decisions:
            if decision.kind == "start":
                self.running.append(decision.job)
            elif decision.kind == "stop":
                self.running.remove(decision.job)
            if decision.reason == "preemption" and decision.kind != "start":
                self.scheduler.stopped(decision.job)
        self.decisions = []

    def settle(self) -> None:
        self.step()
        while self.decisions:
            self.obey()
            self.step()

    def finish_one(self) -> None:
        self.obey()
        self.scheduler.finish(self.running.popleft())
        self.submit(max(self.waiting + len(self.running) + self.now - len(self.gangs), 0))
        self.now += 1


def timed(function: Callable[..., object], *arguments: object) -> float:
    began = time.thread_time()
    function(*arguments)
    return time.thread_time() - began


def time_passes(backlog: Backlog, rounds: int) -> list[float]:
    before, times = set(backlog.running), []
    for _ in range(rounds):
        backlog.finish_one()
        times.append(timed(backlog.step))
    backlog.obey()
    backlog.scheduler.check()
    assert set(backlog.running) - before
    return times


def mixed_passes(setting: str, waiting: int, rounds: int) -> list[float]:
    return time_passes(Backlog(MIXED, setting, waiting), rounds)


def ordered_passes(waiting: int, rounds: int) -> tuple[list[float], float]:
    """The time of each pass under an order in Python, and the mean time of a pass inside that function."""
    inside = []

    def smallest_first(queue: gs.QueueView) -> NDArray[Any]:
        began = time.thread_time()
        scores = -queue.size
        inside.append(time.thread_time() - began)
        return scores

    backlog = Backlog(PLAIN, "callable", waiting, order=smallest_first)
    inside.clear()
    return time_passes(backlog, rounds), sum(inside) / rounds


def node_changes(change: str, gangs: int, rounds: int) -> tuple[list[float], list[float]]:
    """The time of each `add` or `update` of a node, and of the step after it, while distinct gangs wait."""
    cluster = gs.Cluster.uniform(NODES, {"gpu": 8}, topology=TREE)
    scheduler = gs.Scheduler(cluster)
    scheduler.submit("running", gs.Gang(NODES), estimate=86_400)
    for size in range(1, gangs + 1):
        scheduler.submit(size, gs.Gang(size), estimate=3600)
    scheduler.step(0)
    changes, steps = [], []
    for now in range(1, rounds + 1):
        old = cluster.node(now)
        name = f"new{now}" if change == "add" else old.name
        node = gs.Node(name, {"gpu": 8}, labels={**old.labels, "firmware": str(now)})
        changes.append(timed(getattr(cluster, change), node))
        steps.append(timed(scheduler.step, now))
    scheduler.check()
    assert (1 in scheduler.running) == (change == "add")
    return changes, steps


class Jobs(NamedTuple):
    """The nodes of each job, and its time limit in seconds. Limits are whole minutes, as Slurm's are."""

    running: list[tuple[int, int]]
    waiting: list[tuple[int, int]]


def jobs_to_plan(waiting: int, idle: int = 0) -> Jobs:
    """The running jobs leave `idle` nodes, which are too few for any waiting job."""
    rng, sizes = np.random.default_rng(0), 2 ** np.arange(9)
    running, left = [], NODES - idle
    while left:
        size = int(rng.choice(sizes[sizes <= left]))
        running.append((size, 60 * int(rng.integers(60, 721))))
        left -= size
    limits = 900 * rng.choice([1, 2, 4, 8, 16, 32, 48], waiting)
    return Jobs(
        running, list(zip(rng.choice(sizes[sizes > idle], waiting).tolist(), limits.tolist(), strict=True))
    )


def before_planning(jobs: Jobs, near: str | None) -> gs.Scheduler:
    """The waiting jobs are numbered from 0, and have met no pass yet."""
    scheduler = gs.Scheduler(gs.Cluster.uniform(NODES, {"gpu": 8}, topology=TREE), backfill="conservative")
    gangs = {size: gs.Gang(size, near=near) for size, _ in jobs.running + jobs.waiting}
    for job, (size, limit) in enumerate(jobs.running):
        scheduler.submit(f"running {job}", gangs[size], estimate=limit)
    assert len(scheduler.step(0)) == len(jobs.running)
    for job, (size, limit) in enumerate(jobs.waiting):
        scheduler.submit(job, gangs[size], estimate=limit)
    return scheduler


def forecast(jobs: Jobs, near: str | None) -> tuple[float, list[float]]:
    """The time of a pass and a forecast, and the start of each waiting job."""
    scheduler = before_planning(jobs, near)
    began = time.thread_time()
    scheduler.step(0)
    starts = scheduler.forecast()
    seconds = time.thread_time() - began
    assert all(0 < start < np.inf for start in starts.values())
    return seconds, [starts[job] for job in range(len(jobs.waiting))]


def forced_plan(jobs: Jobs, near: str | None) -> float:
    """The release has no forecast. It reserves for every waiting job to see whether a last, small one may start."""
    scheduler = before_planning(jobs, near)
    scheduler.submit("last", gs.Gang(1), estimate=1)
    seconds = timed(scheduler.step, 0)
    assert "last" in scheduler.running
    assert len(scheduler.pending) == len(jobs.waiting)
    return seconds
