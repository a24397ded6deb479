"""The replay loop: at each instant all finishes, then all submits in the trace's order, then one pass."""

import math
from dataclasses import dataclass

from tests.reference.scheduler import ModelScheduler
from tests.reference.specs import GangSpec


@dataclass(frozen=True)
class Run:
    start: float
    end: float
    nodes: list[int]


def durations(runtime, estimate, overrun):
    """How long a job runs, and what the scheduler is told."""
    if estimate is None:
        return runtime, runtime
    return (min(runtime, estimate), estimate) if overrun == "cut" else (runtime, max(runtime, estimate))


def replay(cluster, rows, backfill, overrun, room=math.inf):
    """A Run for each job that started, by its place in `rows` of (submit, runtime, size, estimate).

    A job that takes no time ends at its start, which makes that instant come round again. What is already
    placed never leaves, so a job larger than the `room` beside it waits aside.
    """
    scheduler, runs, runtimes = ModelScheduler(cluster, backfill), {}, {}
    instants = {submit for submit, *_ in rows}
    while instants:
        instants.remove(now := min(instants))
        for job in scheduler.running:
            if runs[job].end == now:
                scheduler.finish(job)
        for job, (submit, runtime, size, estimate) in enumerate(rows):
            if submit == now and job not in runtimes and size <= room:
                runtimes[job], estimate = durations(runtime, estimate, overrun)
                scheduler.submit(job, GangSpec(size), estimate)
        scheduler.step(now)
        for job, (nodes,) in scheduler.running.items():
            if job not in runs:
                runs[job] = Run(now, now + runtimes[job], nodes)
                instants.add(runs[job].end)
    return runs
