"""Replays with features on: beside the release's plain replay, on ten times the nodes, in pairs, and for a year."""

import sys
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import gangsched as gs
from bench.ratios import Timing
from bench.sides import Process, fastest
from bench.workloads import MIX, OPTIONS, Workload, seconds_per_job, starts, with_peak_bytes

# How many times as long as the release's plain replay each case may take.
LIMITS = {
    "plain": 0.6,
    "near": 3,
    "within": 4,
    "shared": 4,
    "tight": 2,
    "teams50": 2.5,
    "teams1000": 5,
    "priorities": 4,
    "fair50": 2.5,
    "faults": 2,
    "depth8": 3,
    "conservative": 8,
    "near+conservative": 12,
    "shared+depth8": 20,
    MIX: 15,
    "multifactor": 10,
}
VARIANTS = {"seed 0": {}, "seed 1": {"seed": 1}, "racks of 18": {"rack": 18, "block": 360}}
EXCLUSIVE = [("teams50", "teams1000"), ("depth8", "conservative")]


def test_the_plain_replay_is_that_of_the_release(release):
    np.testing.assert_array_equal(starts(Workload()), release(starts, Workload()))


@pytest.mark.parametrize("case", LIMITS)
@pytest.mark.parametrize(
    "variant", [pytest.param(name, marks=pytest.mark.long if VARIANTS[name] else ()) for name in VARIANTS]
)
def test_beside_the_release(record, release, short, variant, case):
    plain = Workload(days=1 if short else 3, **VARIANTS[variant])
    ours, theirs = fastest(
        partial(seconds_per_job, replace(plain, case=case)),
        partial(release, seconds_per_job, plain),
        rounds=1 if short else 7,
    )
    work = f"replay, {variant}: {case}"
    record(
        Timing(work, None, ours, "job"), Timing(work, "the release, plain", theirs, "job", limit=LIMITS[case])
    )


@pytest.mark.long
@pytest.mark.parametrize("case", LIMITS)
def test_ten_times_the_nodes(record, case):
    sides = (partial(seconds_per_job, Workload(case, nodes)) for nodes in (75_000, 7500))
    large, small = fastest(*sides, rounds=3)
    work = f"replay, 75,000 nodes: {case}"
    record(Timing(work, None, large, "job"), Timing(work, "7,500 nodes", small, "job", limit=2))


@pytest.mark.long
def test_every_pair(record):
    """Shows the eight pairs that cost most for the sum of their parts."""

    def cost(*features):
        workload = Workload("+".join(features), days=2)
        return fastest(partial(seconds_per_job, workload), rounds=3, patience=1)[0]

    alone = {feature: cost(feature) for feature in OPTIONS}
    both = {pair: cost(*pair) for pair in combinations(OPTIONS, 2) if pair not in EXCLUSIVE}
    parts = {(first, second): alone[first] + alone[second] for first, second in both}
    timings = []
    for pair in sorted(both, key=lambda pair: parts[pair] / both[pair])[:8]:
        work = f"replay, one of the worst pairs: {'+'.join(pair)}"
        timings += (
            Timing(work, None, both[pair], "job"),
            Timing(work, "its parts", parts[pair], "job", limit=3),
        )
    record(*timings)


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
def test_a_year_of_the_mix(record, capsys):
    with Process(Path(gs.__file__).parents[1]) as process:
        seconds, jobs, peak = process(with_peak_bytes, Workload(MIX, days=365))
    record(Timing(f"replay, a year: {MIX}", None, seconds, "job"))
    with capsys.disabled():
        print(f"\na year of the mix, {jobs:,} jobs: {peak / 1e6:,.0f} MB of 1,000 MB")
    assert peak < 1e9
