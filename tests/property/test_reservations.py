"""Reservations to any depth, for whole nodes that are all alike, where counting settles who starts."""

import random
from dataclasses import dataclass
from math import inf

import pytest

import gangsched as gs

NODES = 12


@dataclass
class Job:
    size: int
    estimate: float
    priority: int
    ends: float | None = None


def starts(running, queue, now, depth):
    """`queue` is by name. A job that has outrun its estimate is taken to end now, but still has its nodes."""
    free = NODES - sum(job.size for job in running)
    booked = [(now, job.ends, job.size) for job in running]
    started, reserved = [], 0

    def has_room(job, start):
        times = [start, *(begin for begin, _, _ in booked if start < begin < start + job.estimate)]
        return all(
            job.size + sum(n for begin, end, n in booked if begin <= time < end) <= NODES for time in times
        )

    for name, job in queue.items():
        if job.size <= free and has_room(job, now):
            started.append(name)
            free -= job.size
            booked.append((now, now + job.estimate, job.size))
        elif reserved < depth:
            times = sorted({now, *(end for _, end, _ in booked if now < end < inf)})
            start = next((time for time in times if has_room(job, time)), None)
            if start is None:
                break
            booked.append((start, start + job.estimate, job.size))
            reserved += 1
    return started


@pytest.mark.parametrize("order", ["fifo", "shortest"])
@pytest.mark.parametrize("depth", [1, 2, 3, 5, inf])
def test_jobs_start_as_the_timetable_says(depth, order):
    rng, jobs = random.Random(f"{depth}{order}"), {}
    backfill = "conservative" if depth == inf else depth
    scheduler = gs.Scheduler(
        gs.Cluster.uniform(NODES, {"gpu": 8}), backfill=backfill, order=order, preemption=False
    )
    for now in range(400):
        for name in [name for name, job in jobs.items() if rng.random() < (0.3 if job.ends else 0.05)]:
            scheduler.finish(name)
            del jobs[name]
        for serial in range(rng.randint(0, 14 - len(jobs))):
            estimate = inf if rng.randrange(40) == 0 else rng.randint(1, 12)
            job = jobs[now, serial] = Job(
                rng.choice([1, 2, rng.randint(1, NODES)]), estimate, rng.choice([0, 0, 1])
            )
            scheduler.submit((now, serial), gs.Gang(job.size), estimate=estimate, priority=job.priority)
        waiting = [(name, job) for name, job in jobs.items() if job.ends is None]
        waiting.sort(key=lambda each: (-each[1].priority, each[1].estimate if order == "shortest" else 0))
        expected = starts([job for job in jobs.values() if job.ends], dict(waiting), now, depth)
        assert [decision.job for decision in scheduler.step(now)] == expected
        for name in expected:
            jobs[name].ends = now + jobs[name].estimate
