"""Shared nodes, topology and Python policies, on 7,500 nodes with 80% of their GPUs in use."""

from functools import cache
from itertools import cycle

import numpy as np
import pytest

import gangsched as gs
from bench.peers.shapes import Near, Shared

NODES, CYCLES = 7500, 100
TREE = {"zone": 1500, "block": 300, "rack": 20}
NODE = {"gpu": 8, "cpu": 128, "memory": 1024 << 30}


def share(gpus):
    return {"gpu": gpus, "cpu": 12 * gpus, "memory": gpus * 100 << 30}


def packed(cluster, rng):
    """best_fit fills the cluster with gangs of both kinds, and then some of them end."""
    running, used = [], 0
    while used < NODES * 8 * 0.99:
        size, gpus = 2 ** int(rng.integers(7)), 2 ** int(rng.integers(4))
        if placement := cluster.place(gs.Gang(size, share(gpus) if gpus < 8 else None)):
            running.append((placement, size * gpus))
            used += size * gpus
    while used > NODES * 8 * 0.8:
        placement, gpus = running.pop(rng.integers(len(running)))
        cluster.release(placement)
        used -= gpus


def scattered_nodes(cluster, rng):
    cluster.place(gs.Gang(NODES * 8 // 10), "random", rng=rng)


def scattered_gpus(cluster, rng):
    for node, gpus in enumerate(rng.binomial(8, 0.8, NODES).tolist()):
        if gpus:
            cluster.place(gs.Gang(1, share(gpus)), lambda view, node=node: view.nodes == node)


@cache
def filled(fill):
    cluster = gs.Cluster.uniform(NODES, NODE, topology=TREE)
    fill(cluster, np.random.default_rng(0))
    assert cluster.available("gpu").sum() == pytest.approx(NODES * 8 * 0.2, rel=0.03)
    return cluster


def shared_peer(cluster):
    return Shared([cluster.available(name).astype(np.int64) for name in NODE], share(2).values())


def near_peer(cluster):
    return Near(cluster.available("gpu") == 8, TREE.values())


SHAPES = {
    "64 shared members": (lambda size: gs.Gang(size, share(2)), 64, shared_peer),
    "512 nodes near racks": (lambda size: gs.Gang(size, near="rack"), 512, near_peer),
}
# With GPUs in use at random, no node is idle.
CASES = [
    pytest.param(shape, fill, id=f"{shape}-{fill.__name__}")
    for shape in SHAPES
    for fill in (packed, scattered_nodes, scattered_gpus)
    if "shared" in shape or fill is not scattered_gpus
]


def work(what, fill):
    return f"{what}, {fill.__name__.replace('_', ' ')}"


def cycles(placer, *arguments):
    place, release = placer.place, placer.release

    def run():
        for _ in range(CYCLES):
            release(place(*arguments))

    return run


@pytest.mark.parametrize(("shape", "fill"), CASES)
def test_gangsched(measure, shape, fill):
    gang, size, _ = SHAPES[shape]
    measure(work(shape, fill), cycles(filled(fill), gang(size)), count=CYCLES, unit="cycle", rounds=200)
    filled(fill).check()


@pytest.mark.parametrize(("shape", "fill"), CASES)
def test_numpy(measure, shape, fill):
    gang, size, peer_of = SHAPES[shape]
    cluster, peer = filled(fill), peer_of(filled(fill))
    alive = [(cluster.place(gang(each)), peer.place(each)) for each in (size, 1, 7, 45, 130, size)]
    for ours, theirs in alive:
        assert sorted(ours.members) == sorted(peer.members(theirs))
        cluster.release(ours)
        peer.release(theirs)
    run = cycles(peer, size)
    target = 20 if "shared" in shape and fill is packed else 10
    measure(work(shape, fill), run, count=CYCLES, unit="cycle", peer="numpy", target=target, rounds=50)


SCORES = {
    "random": lambda rng: rng.random(NODES),
    "tied": lambda rng: rng.integers(4, size=NODES),
    "rising": lambda rng: np.sort(rng.random(NODES)),
}


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize(("shape", "fill"), CASES)
def test_python_policy(measure, shape, fill, scores):
    """The policy hands back scores made beforehand, so the time is what gangsched adds to a policy's own."""
    what, requests = ("shared members", share(2)) if "shared" in shape else ("whole nodes", None)
    rng = np.random.default_rng(0)
    rows = cycle([SCORES[scores](rng) for _ in range(CYCLES)])
    run = cycles(filled(fill), gs.Gang(64, requests), lambda view: next(rows)[: len(view.nodes)])
    measure(
        work(f"Python policy, {scores} scores, 64 {what}", fill), run, count=CYCLES, unit="cycle", rounds=50
    )


@pytest.mark.parametrize(
    ("jobs", "members", "peer", "target"),
    [(140_000, 1, None, None), (100, 1, "100 jobs of 1", 1), (100, 1400, "100 jobs of 1,400", None)],
)
def test_running_jobs(measure, jobs, members, peer, target):
    """The last case has the same nodes in use as the first, so it differs in the number of jobs alone."""
    cluster = gs.Cluster.uniform(NODES, NODE)
    job = gs.Gang(members, {"cpu": 5, "memory": "32Gi"})
    assert all(cluster.place(job) for _ in range(jobs))
    run = cycles(cluster, gs.Gang(6, share(2)))
    work = "6 shared members, 140,000 jobs running"
    measure(work, run, count=CYCLES, unit="cycle", peer=peer, target=target, rounds=1000)
