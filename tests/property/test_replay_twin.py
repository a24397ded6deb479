"""A replay decides the same without its caches and short cuts, for every shape of gang and every option."""

import random
from collections import Counter

import numpy as np
import pytest

import gangsched as gs
from gangsched._sim.replay import Replayer
from tests.soak import draws


def slower_on_more_nodes(job, placement):
    return 2 / (1 + len(placement.nodes) % 4)


def some_case(seed):
    rng = random.Random(seed)
    cluster, jobs = draws.random_cluster(rng), rng.choice([20, 60, 150])
    nodes, variety, pace = list(cluster.nodes), rng.choice([0, 0.25, 0.5]), rng.choice([1, 4, 10])
    gangs = [draws.random_gang(rng, len(nodes), variety) for _ in range(12)]
    runtime = rng.choices([0, 1, 5, 10, 10, 40, 100], k=jobs)
    trace = gs.Trace(
        [rng.randrange(jobs * pace) for _ in range(jobs)],
        runtime,
        estimate=[time + rng.choice([0, 0, 5, 50]) for time in runtime],
        gang=rng.choices(gangs, k=jobs),
        team=rng.choices(draws.TEAMS, k=jobs),
        priority=rng.choices(rng.choice([[0], draws.PRIORITIES]), k=jobs),
        preemptible=[rng.random() < 0.85 for _ in range(jobs)],
    )
    options = draws.random_options(rng, len(nodes))
    del options["preflight"]
    times = [rng.randrange(jobs * pace) for _ in range(rng.choice([0, 0, 1, 4]))]
    failures = [rng.randrange(jobs * pace) for _ in range(rng.choice([0, 10]))]
    ends = [time + rng.randrange(50) for time in failures]
    options |= {
        "reservations": [draws.random_reservation(rng, nodes, time) for time in times],
        "faults": gs.Faults(node=rng.choices(nodes, k=len(failures)), start=failures, end=ends),
        "speed": rng.choice([None, None, {"rack": 0.5, "block": 0.25}, slower_on_more_nodes]),
        "checkpoints": rng.choice([None, gs.Checkpoints(4, cost=1)]),
        "grow": rng.random() < 0.85,
        "grace_period": rng.choice([0, 0, 3, 20]),
    }
    if seed % 3 == 0:
        options |= draws.random_site(rng, len(nodes))
        trace = trace.replace(
            after=[rng.sample(range(row), min(row, rng.choice([0, 0, 0, 2]))) for row in range(jobs)],
            eligible=trace.submit + rng.choices([0, 0, 0, 7], k=jobs),
            user=rng.choices("uv", k=jobs),
            qos=rng.choices(["high", "low"], k=jobs),
        )
    return cluster, trace, options


def outcome(result):
    started = np.flatnonzero(~np.isnan(result.start)).tolist()
    runs = {job: (result.start[job], str(result.end[job]), list(result.nodes(job))) for job in started}
    return runs, result.summary()["preemptions"]


def compare(seeds, monkeypatch):
    seen = Counter()
    for seed in seeds:
        cluster, trace, options = some_case(seed)
        runs, preemptions = outcome(gs.simulate(cluster, trace, **options))
        with monkeypatch.context() as patch:
            patch.setattr(Replayer, "_shortcuts", False)
            assert outcome(gs.simulate(cluster, trace, **options)) == (runs, preemptions), seed
        seen.update(runs=len(runs), preemptions=preemptions)
    return seen


def test_short_cuts_change_no_replay(monkeypatch):
    assert compare(range(40), monkeypatch)["preemptions"] > 40


@pytest.mark.slow
def test_nor_in_many_more(monkeypatch):
    assert compare(range(40, 2000), monkeypatch)["preemptions"] > 2000
