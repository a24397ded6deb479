"""What a journal adds to each call, how long recovery takes, and a full save beside the release's."""

import random
import time
from collections import deque

import numpy as np
import pytest

import gangsched as gs
from bench.ratios import Timing
from bench.saving import NODES, crowded, seconds_to_save


def timed_calls(scheduler, calls):
    """The oldest running job finishes, another is submitted, and the scheduler steps."""
    rng, running, times, clock = random.Random(1), deque(scheduler.running), [], time.perf_counter
    for turn in range(1, calls // 3 + 1):
        gang, first = gs.Gang(1 << rng.randrange(7)), clock()
        scheduler.finish(running.popleft())
        second = clock()
        scheduler.submit(f"later-{turn}", gang, estimate=3600)
        third = clock()
        decisions = scheduler.step(turn)
        times += second - first, third - second, clock() - third
        running.extend(decision.job for decision in decisions)
    return np.array(times)


@pytest.mark.parametrize("jobs", [1000, pytest.param(100_000, marks=pytest.mark.long)])
def test_calls_and_recovery(record, short, tmp_path, jobs):
    """Under no backfill a step is cheap however long the queue, so the journal's part shows."""
    calls, path = 30_000 if short else 1_000_002, tmp_path / "journal"
    plain = timed_calls(crowded(jobs, backfill="none"), calls)
    journaled = timed_calls(scheduler := crowded(jobs, backfill="none", journal=path), calls)
    scheduler.close()
    start = time.perf_counter()
    found = gs.load(path)
    recovery = time.perf_counter() - start
    assert (found.pending, list(found.running)) == (scheduler.pending, list(scheduler.running))
    work = f"{jobs:,} jobs on {NODES:,} nodes"
    record(
        Timing(f"a journaled call, {work}", None, journaled.mean(), "call", None),
        Timing(f"a journaled call, {work}", "no journal", plain.mean(), "call", None),
        Timing(f"the slowest journaled call, {work}", None, journaled.max(), "call", None),
        Timing(f"recovery after {calls:,} calls, {work}", None, recovery, "load", None),
    )


def test_a_full_save(record, release, short, tmp_path):
    jobs, path = 10_000 if short else 100_000, str(tmp_path / "state")
    rounds = [
        (release(seconds_to_save, jobs, path), seconds_to_save(jobs, path)) for _ in range(1 if short else 5)
    ]
    theirs, ours = map(min, zip(*rounds, strict=True))
    assert len(gs.load(path).pending) == len(crowded(jobs).pending)
    work = f"save {jobs:,} jobs on {NODES:,} nodes"
    record(Timing(work, None, ours, "save", None), Timing(work, "the release", theirs, "save", 5))
