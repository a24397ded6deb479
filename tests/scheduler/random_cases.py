"""Seeded clusters, quotas and contended jobs, for the properties. GANGSCHED_SEEDS multiplies the number of seeds."""

import math
import os
import random

import pytest

import gangsched as gs
from tests.scheduler.hosting import job, replay

TEAMS = ["a", "b", "c"]


def racks(rng, *, mixed=False):
    """8 to 16 nodes in racks of 4 and blocks of 2 racks. Every third node is in pool y."""
    nodes = [
        gs.Node(
            f"n{i}",
            {"gpu": rng.choice([0, 4, 8, 8]) if mixed and i > 3 else 8, "cpu": 16},
            labels={"block": f"b{i // 8}", "rack": f"r{i // 4}", "pool": "xxy"[i % 3]},
        )
        for i in range(rng.choice([8, 12, 16]))
    ]
    return gs.Cluster(nodes, topology=["block", "rack"])


def quotas(rng):
    guarantees = {team: rng.choice([0, 16, 32]) for team in TEAMS}
    return {
        team: gs.Quota({"gpu": gpus}, limit=rng.choice([None, {"gpu": gpus + 16}, {"gpu": 48}]))
        for team, gpus in guarantees.items()
    }


def gang(rng, features):
    size = rng.choice([1, 1, 2, 2, 3, 4, 6])
    options = {}
    if "shared" in features and rng.random() < 0.5:
        options["requests"] = rng.choice([{"gpu": 2}, {"gpu": 4, "cpu": 4}, {"gpu": 8}, {"cpu": 6}])
    if "pools" in features and rng.random() < 0.6:
        options["selector"] = rng.choice(["pool=x", "pool=y"])
    if "elastic" in features and rng.random() < 0.3:
        options["min_size"] = rng.randint(1, size)
    if "topology" in features and rng.random() < 0.6:
        options[rng.choice(["within", "near"])] = rng.choice(["rack", "block"])
    return gs.Gang(size, **options)


def jobs(rng, count, features, *, span):
    """They come within `span` seconds."""
    return [
        job(
            submit,
            rng.randint(1, 20) * 5,
            gang(rng, features),
            team=rng.choice(TEAMS),
            priority=rng.randrange(3) if "priorities" in features else 0,
            preemptible=rng.random() < 0.9,
        )
        for submit in sorted(rng.randint(0, span) for _ in range(count))
    ]


def windows(rng):
    starts = [rng.randint(0, 300) for _ in range(rng.randint(1, 3))]
    return {
        f"window {i}": gs.Reservation(
            rng.sample(range(8), rng.choice([2, 4, 8])),
            start,
            start + rng.randint(1, 150),
            rng.choice([[], ["a"]]),
        )
        for i, start in enumerate(starts)
    }


def seeded(count):
    for seed in range(count * int(os.environ.get("GANGSCHED_SEEDS", "1"))):
        yield seed, random.Random(seed)


def with_features(*sets):
    return pytest.mark.parametrize("features", [names.split() for names in sets], ids=sets)


def setting(rng, features):
    cluster = racks(rng, mixed="mixed" in features)
    options = {
        "quotas": quotas(rng) if "teams" in features else None,
        "order": rng.choice(["fifo", "shortest", "fair"]) if "orders" in features else "fifo",
        "reservations": windows(rng) if "windows" in features else {},
    }
    return cluster, options


def scheduler_with(cluster, jobs, *, reservations, **options):
    s = gs.Scheduler(cluster.copy(), **options)
    for name, window in reservations.items():
        s.reserve(name, window)
    for row, each in enumerate(jobs):
        terms = {name: each[name] for name in ("team", "priority", "preemptible")}
        s.submit(row, each["gang"], estimate=each["runtime"], **terms)
    return s


def starts_of(cluster, jobs, **options):
    return [math.inf if math.isnan(start) else start for start in replay(cluster, jobs, **options)]
