"""Queues of many chunks, where a pass skips most jobs, against rules that look at every one."""

from collections import Counter

import numpy as np
import pytest

import gangsched as gs

NODES = 200


def fair_order(jobs, waiting, used):
    used, ranks = Counter(used), {}
    for job in sorted(waiting, key=lambda job: (-jobs[job][2], job)):
        size, team, priority = jobs[job]
        ranks[job] = -priority, used[team], job
        used[team] += size
    return sorted(waiting, key=ranks.get)


@pytest.mark.parametrize("seed", range(12))
def test_a_long_fair_queue_starts_what_ranking_every_job_would(seed):
    rng = np.random.default_rng(seed)
    teams, count = [None, *"abcde"][: 2 + seed % 5], 1500
    sizes = np.where(rng.random(count) < 0.01, rng.integers(1, 4, count), rng.integers(40, 90, count))
    jobs = [
        (size, teams[rng.integers(len(teams))], int(rng.integers(1 + seed % 3))) for size in sizes.tolist()
    ]
    scheduler = gs.Scheduler(gs.Cluster.uniform(NODES, {"gpu": 8}), backfill="greedy", order="fair")
    for job, (size, team, priority) in enumerate(jobs):
        scheduler.submit(job, gs.Gang(size), team=team, priority=priority)
    order = fair_order(jobs, range(count), {})
    assert scheduler.pending == order
    free, expected = NODES, []
    for job in order:
        if jobs[job][0] <= free:
            free -= jobs[job][0]
            expected.append(job)
    assert [decision.job for decision in scheduler.step(0)] == expected


def test_a_job_too_large_to_backfill_does_not_hide_the_next_that_can():
    scheduler = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}))
    scheduler.submit("running", gs.Gang(3), estimate=100)
    scheduler.submit("head", gs.Gang(4), estimate=100)
    assert [decision.job for decision in scheduler.step(0)] == ["running"]
    scheduler.submit("large", gs.Gang(2), estimate=10)
    assert scheduler.step(1) == []
    scheduler.submit("long", gs.Gang(1), estimate=200)
    assert scheduler.step(2) == []
    scheduler.submit("short", gs.Gang(1), estimate=10)
    scheduler.submit("large again", gs.Gang(2), estimate=10)
    assert [decision.job for decision in scheduler.step(3)] == ["short"]


def test_a_shape_refused_for_a_long_job_still_backfills_a_short_one():
    scheduler = gs.Scheduler(gs.Cluster.uniform(2, {"gpu": 8}), backfill=8)
    scheduler.submit("running", gs.Gang(1), estimate=100)
    scheduler.submit("head", gs.Gang(2), estimate=100)
    for estimate in (300, 200, 400, 101, 100):
        scheduler.submit(estimate, gs.Gang(1, {"gpu": 2}), estimate=estimate)
    assert [decision.job for decision in scheduler.step(0)] == ["running", 100]
