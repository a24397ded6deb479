"""Large clusters: placing gangs on ten times the nodes, and building a million."""

import json
import sys
import time

import numpy as np
import pytest

import gangsched as gs
from bench.ratios import Timing
from bench.sides import fastest
from tests.support.tools import run

SIZE, CYCLES = 64, 1000
GANG = gs.Gang(SIZE)


def packed(cluster, rng):
    cluster.place(gs.Gang(len(cluster) * 9 // 10))


def scattered(cluster, rng):
    cluster.place(gs.Gang(len(cluster) * 9 // 10), "random", rng=rng)


def packed_around_cordons(cluster, rng):
    """Idle nodes that cannot be used lie all through the full part."""
    cluster.cordon(rng.choice(len(cluster), len(cluster) // 100, replace=False))
    packed(cluster, rng)


def sizes(test):
    """With a target of a third, 75,000 nodes may take three times as long as 7,500."""
    cases = [(75_000, None, None), (7500, "7,500 nodes", 0.33)]
    return pytest.mark.parametrize(("nodes", "peer", "target"), cases, ids=["75000", "7500"])(test)


@sizes
@pytest.mark.parametrize("fill", [packed, scattered, packed_around_cordons])
def test_gang_of_64(measure, fill, nodes, peer, target):
    cluster = gs.Cluster.uniform(nodes, {"gpu": 8})
    fill(cluster, np.random.default_rng(0))
    place, release, lowest = cluster.place, cluster.release, list(cluster.free)[:SIZE]

    def cycles():
        for _ in range(CYCLES):
            release(place(GANG))

    work = f"64 of 75,000 nodes, {fill.__name__.replace('_', ' ')}"
    measure(work, cycles, count=CYCLES, unit="cycle", peer=peer, target=target, rounds=1000)
    assert list(place(GANG).nodes) == lowest


@sizes
def test_turnover(measure, nodes, peer, target):
    """A random one of the gangs that fill the cluster ends, so the room is somewhere else each time."""
    cluster = gs.Cluster.uniform(nodes, {"gpu": 8})
    place, release = cluster.place, cluster.release
    alive = [place(GANG) for _ in range(nodes * 9 // 10 // SIZE)]
    slots = np.random.default_rng(0).integers(len(alive), size=CYCLES).tolist()

    def cycles():
        for slot in slots:
            release(alive[slot])
            alive[slot] = place(GANG)

    work = "64 of 75,000 nodes, packed, a random gang ends"
    measure(work, cycles, count=CYCLES, unit="cycle", peer=peer, target=target, rounds=1000)
    assert [node for placement in alive for node in placement.nodes] == list(range(len(alive) * SIZE))


SHAPES = {
    "shared members": [gs.Gang(size, {"gpu": gpus}) for size in (1, 6, 64) for gpus in (1, 2, 4)],
    "within": [gs.Gang(size, within="rack" if size <= 16 else "block") for size in (1, 4, 16, 64)],
    "near": [gs.Gang(size, near="rack") for size in (1, 4, 16, 64)],
}


def turnover(nodes, gangs):
    """Fills the cluster with those gangs, and ends a random fifth. Returns a function that times a round."""
    cluster = gs.Cluster.uniform(nodes, {"gpu": 8}, topology={"block": 500, "rack": 20})
    place, release, rng = cluster.place, cluster.release, np.random.default_rng(0)
    alive = []
    while placement := place(gang := gangs[rng.integers(len(gangs))]):
        alive.append((gang, placement))
    for _ in range(len(alive) // 5):
        release(alive.pop(rng.integers(len(alive)))[1])

    def seconds_per_cycle():
        slots = rng.integers(len(alive), size=CYCLES).tolist()
        began = time.process_time()
        for slot in slots:
            gang, placement = alive[slot]
            release(placement)
            alive[slot] = gang, place(gang)
        seconds = time.process_time() - began
        assert all(alive[slot][1] is not None for slot in slots)
        return seconds / CYCLES

    return seconds_per_cycle


@pytest.mark.parametrize("shape", SHAPES)
def test_turnover_of_shapes(record, short, shape):
    """A random gang ends, and one like it is placed."""
    sides = (turnover(nodes, SHAPES[shape]) for nodes in (75_000, 7500))
    large, small = fastest(*sides, rounds=1 if short else 30)
    work = f"{shape} on 75,000 nodes, a random gang ends"
    record(Timing(work, None, large, "cycle"), Timing(work, "7,500 nodes", small, "cycle", limit=2))


BUILD = """
import json, pathlib, sys, time
import gangsched as gs

began = time.process_time()
cluster = gs.Cluster.uniform(10**6, {"gpu": 8, "cpu": 128, "memory": "1Ti"}, topology=json.loads(sys.argv[1]))
placement = cluster.place(gs.Gang(64))
seconds = time.process_time() - began
assert list(placement.nodes) == list(range(64)) and len(cluster.free) == 10**6 - 64
print(seconds, pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
@pytest.mark.parametrize("topology", [{}, {"zone": 1500, "block": 300, "rack": 20}], ids=["flat", "tree"])
def test_million_nodes(capsys, topology):
    seconds, kilobytes = map(float, run(sys.executable, "-c", BUILD, json.dumps(topology)).split())
    megabytes = kilobytes * 1024 / 1e6
    with capsys.disabled():
        print(
            f"\na million nodes in {len(topology)} levels: {seconds:.2f} s of 1 s, {megabytes:.0f} MB of 300 MB"
        )
    assert megabytes < 300
