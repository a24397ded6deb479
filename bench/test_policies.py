"""What the built-in policies gain, and what it costs to explore others."""

from functools import cache, partial

import numpy as np
import pytest

import gangsched as gs
from bench import packing
from bench.hosts import timed
from bench.ratios import Timing
from bench.sides import fastest
from tests.support.samples import sample

SPEED = {"rack": 0.9, "block": 0.7}
RELEASED = ("best_fit", "first_fit", "tight")


@cache
def alibaba(name):
    cluster = gs.read_cluster(sample("data/clusters/openb_node_list_gpu_node.csv"))
    return cluster, packing.read_pods(sample(f"data/traces/openb_pod_list_{name}.csv"))


@pytest.mark.long
@pytest.mark.parametrize("policy", ["Random", "BestFit", "FGD"])
@pytest.mark.parametrize("name", packing.PUBLISHED)
def test_the_published_table(accuracy, name, policy):
    cluster, pods = alibaba(name)
    given = {"BestFit": packing.best_fit, "FGD": packing.Fgd(cluster, pods)}.get(policy)
    mean = np.mean([packing.pack(cluster, pods, given or packing.at_random(s), s)[0] for s in range(10)])
    accuracy(
        f"packing {name}: {policy}",
        mean / 100,
        packing.PUBLISHED[name][policy] / 100,
        share=True,
        within=0.005,
    )
    assert mean == pytest.approx(packing.PUBLISHED[name][policy], abs=0.5)


@pytest.mark.parametrize("name", packing.PUBLISHED)
def test_least_fragmentation(accuracy, record, short, name):
    cluster, pods = alibaba(name)
    runs = [
        packing.pack(cluster, pods, gs.LeastFragmentation(pods), seed) for seed in range(2 if short else 10)
    ]
    allocated, published = np.mean([run[0] for run in runs]), packing.PUBLISHED[name]["FGD"]
    accuracy(
        f"packing {name}: LeastFragmentation",
        allocated / 100,
        published / 100,
        share=True,
        note="against FGD",
    )
    work, numpy = f"packing {name}", packing.pack(cluster, pods, packing.Fgd(cluster, pods), 0)[1]
    seconds = np.concatenate([run[1] for run in runs])
    record(Timing(work, None, seconds.mean(), "pod"), Timing(work, "FGD in numpy", numpy.mean(), "pod"))
    assert allocated > published


def near_racks(trace):
    gangs = {size: gs.Gang(size, near="rack") for size in set(trace.size.tolist())}
    near = [gangs[size] for size in trace.size.tolist()]
    return gs.Trace(trace.submit, trace.runtime, estimate=trace.estimate, gang=near)


def in_racks(nodes):
    return gs.Cluster.uniform(nodes, topology={"block": 256, "rack": 16})


def test_aligned_spans_less(accuracy, short):
    wider = {policy: [] for policy in ("aligned", *RELEASED)}
    for seed in range(2 if short else 30):
        trace = near_racks(gs.generate_trace(1024, 14, load=0.85, rng=seed))
        results = {policy: gs.simulate(in_racks(1024), trace, policy=policy) for policy in wider}
        for policy, result in results.items():
            wider[policy].append(result.spanning()["rack"]["wider"])
            np.testing.assert_array_equal(result.start, results["aligned"].start)
    for policy in RELEASED:
        ours, theirs = np.mean(wider["aligned"]), np.mean(wider[policy])
        accuracy(
            "hours on more racks than needed: aligned", ours, theirs, share=True, note=f"against {policy}"
        )


@pytest.mark.parametrize("speed", [{"rack": 0.9}, SPEED], ids=str)
def test_aligned_under_speed(accuracy, speed):
    trace = near_racks(gs.read_trace(sample("data/traces/theta-15k.swf")))
    ours, *others = (
        gs.simulate(in_racks(4392), trace, policy=each, speed=speed) for each in ("aligned", *RELEASED)
    )
    for policy, theirs in zip(RELEASED, others, strict=True):
        note = f"against {policy}, at {speed}"
        accuracy(
            "Theta, hours lost to spanning: aligned",
            ours.lost_to_spanning,
            theirs.lost_to_spanning,
            note=note,
        )
        accuracy("Theta, mean wait: aligned", np.nanmean(ours.wait), np.nanmean(theirs.wait), note=note)
        assert ours.summary()["finished"] == theirs.summary()["finished"]


@pytest.mark.parametrize("speed", [SPEED, dict.fromkeys(SPEED, 0.999999)], ids=str)
@pytest.mark.parametrize("policy", ["best_fit", "aligned"])
def test_what_speed_costs(record, short, policy, speed):
    """Slower jobs make a longer queue. The second speed leaves that out."""
    cluster, trace = in_racks(7500), gs.generate_trace(7500, 3 if short else 30, load=0.6, rng=0)
    replay = partial(gs.simulate, cluster, trace, policy=policy)
    slowed, plain = fastest(
        partial(timed, partial(replay, speed=speed)), partial(timed, replay), rounds=1 if short else 7
    )
    work = f"replay with speed {min(speed.values())}, {policy}"
    record(Timing(work, None, slowed, "replay"), Timing(work, "without", plain, "replay", limit=1.5))


def test_copying(record, short):
    trace = gs.generate_trace(7500, 31, load=0.85, rng=0)
    options = {"faults": gs.Faults(0.001), "checkpoints": gs.Checkpoints(3600, 60)}
    late, early = (gs.Simulation(in_racks(7500), trace, **options).run(days * 86400) for days in (30, 1))
    first = timed(late.copy)
    month, day = fastest(lambda: timed(late.copy), lambda: timed(early.copy), rounds=1 if short else 20)
    work = "copy a replay after a month"
    record(
        Timing(work, None, month, "copy"),
        Timing(work, "after a day", day, "copy", limit=2),
        Timing(f"{work}, the first time", None, first, "copy"),
    )
