"""A full scheduler, and the time to save it. The release runs this file too, so it uses only released names."""

import random
import time
from functools import cache

import gangsched as gs

NODES = 7500


def crowded(jobs, **options):
    rng, scheduler = random.Random(0), gs.Scheduler(gs.Cluster.uniform(NODES, {"gpu": 8}), **options)
    for job in range(jobs):
        scheduler.submit(f"job-{job}", gs.Gang(1 << rng.randrange(7)), estimate=rng.uniform(600, 86_400))
    scheduler.step(0)
    return scheduler


_kept = cache(crowded)


def seconds_to_save(jobs, path):
    scheduler, start = _kept(jobs), time.perf_counter()
    gs.save(scheduler, path)
    return time.perf_counter() - start
