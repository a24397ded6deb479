"""`simulate` against a host written in plain Python, on seeded mixes of everything."""

import random
from collections import Counter

import numpy as np
import pytest

import gangsched as gs
from tests.reference.host import Host


def some_gang(draw, elastic):
    size = draw.randint(1, 6)
    resources = draw.choice([None, None, {"gpu": draw.choice([1, 2, 4])}])
    shapes = [{}, {}, {"within": "rack"}, {"near": "rack"}] + [
        {"min_size": draw.randint(1, size)}
    ] * 3 * elastic
    return gs.Gang(size, resources, **draw.choice(shapes))


def some_case(seed, *, timed=False):
    """The simulator revises an interrupted job's estimate, and a Scheduler's host cannot.

    So a `timed` case, whose rules read the estimates, has only interruptions that leave them as they are.
    """
    draw, jobs = random.Random(seed), 25
    nodes = [
        gs.Node(f"n{i}", {"gpu": draw.choice([4, 8, 8])}, labels={"rack": f"r{i // 4}"}) for i in range(12)
    ]
    cluster = gs.Cluster(nodes, topology=["rack"])
    for gang in draw.sample([gs.Gang(1), gs.Gang(1, {"gpu": 3})], draw.randint(0, 2)):
        cluster.place(gang)
    runtime = [draw.randrange(0, 200, 5) for _ in range(jobs)]
    trace = gs.Trace(
        [draw.randrange(-50, 500, 5) for _ in range(jobs)],
        runtime,
        estimate=[time + draw.choice([0, 10, 100]) for time in runtime],
        gang=[some_gang(draw, not timed) for _ in range(jobs)],
        team=draw.choices("ab", k=jobs),
        priority=draw.choices(range(3), k=jobs),
        preemptible=[draw.random() < 0.8 for _ in range(jobs)],
    )
    start = [draw.randrange(0, 700, 5) for _ in range(draw.randint(0, 25))]
    faults = gs.Faults(
        node=draw.choices(range(12), k=len(start)),
        start=start,
        end=[time + draw.randrange(0, 100, 5) for time in start],
        evicts=[not timed and draw.random() < 0.8 for _ in start],
        preflight_time=draw.choice([0, 15]),
    )
    preemption = draw.random() < 0.8
    costly = not (timed and preemption)
    quotas = {"a": gs.Quota({"gpu": 32}, limit={"gpu": 48}), "b": gs.Quota({"gpu": 24})}
    return (
        cluster,
        trace,
        {
            "backfill": draw.choice(["easy", "conservative", 2] if timed else ["none", "greedy"]),
            "order": draw.choice(["fifo", "fair"] + ["shortest"] * timed),
            "quotas": draw.choice([None, quotas]),
            "preemption": preemption,
            "spares": draw.choice([0, 0, 2]),
            "faults": faults,
            "checkpoints": draw.choice([None, gs.Checkpoints(20, 5), gs.Checkpoints(7)]) if costly else None,
            "restart_time": draw.choice([0, 10]) * costly,
            "grace_period": draw.choice([0, 5, 40]),
        },
    )


@pytest.mark.parametrize("timed", [False, True])
def test_simulate_agrees_with_a_host_of_the_public_scheduler(timed):
    seen = Counter()
    for seed in [*range(50), 120, 1364, 1516, 1972]:  # In those four, one pass's decisions allow another's.
        cluster, trace, options = some_case(seed, timed=timed)
        result, host = gs.simulate(cluster, trace, **options), Host(cluster, trace, **options)
        hours = dict.fromkeys(result.gpu_hours(), 0) | host.run()
        np.testing.assert_allclose(result.start, [job.start for job in host.jobs], err_msg=f"seed {seed}")
        np.testing.assert_allclose(result.end, [job.end for job in host.jobs], err_msg=f"seed {seed}")
        assert result.gpu_hours() == pytest.approx(hours), seed
        assert result.summary()["preemptions"] == host.counts["stop", "preemption"], seed
        seen += host.counts
    assert seen["stop", "preemption"] > 25
    if not timed:
        assert len(seen) == 8
        assert min(seen.values()) > 5


@pytest.mark.parametrize("seed", [2125, 2888, 3375])
def test_two_teams_do_not_reclaim_from_each_other_for_ever(seed):
    cluster, trace, options = some_case(seed)
    host = Host(cluster, trace, **options)
    act = host.act

    def act_in_time(decision):
        assert host.now < 4000, "they are still at it"
        act(decision)

    host.act = act_in_time
    host.run()
    np.testing.assert_allclose(gs.simulate(cluster, trace, **options).end, [job.end for job in host.jobs])


def test_the_hours_sum_to_the_clusters_and_useful_ones_to_the_work():
    for seed in range(140):
        cluster, trace, options = some_case(seed)
        options |= {"backfill": ["easy", "conservative", 3][seed % 3], "rng": seed}
        if seed % 2:
            options["faults"] = gs.Faults(100, repair_time=60, preflight_time=10)
        if seed % 5 == 0:
            cluster = gs.Cluster.uniform(12, {"gpu": 8}, topology={"rack": 4})
        if seed % 7 == 0:
            cluster.cordon([5])
        result = gs.simulate(cluster, trace, **options)
        hours, gpus = result.gpu_hours(), sum(cluster.node(node).resources["gpu"] for node in range(12))
        assert sum(hours.values()) * 3600 == pytest.approx(gpus * result.summary()["makespan"]), seed
        assert min(hours.values()) >= 0, seed
        if seed % 5 == 0 and not np.isnan(result.end).any():
            each = [gang.requests["gpu"] if gang.requests else 8 for gang in trace.gang]
            assert hours["useful"] * 3600 == pytest.approx(trace.runtime * trace.size @ each), seed
