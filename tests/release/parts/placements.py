"""Every shape of gang under every policy, with explanations, on clusters that fill up and fragment."""

import itertools
import random
from functools import partial

import numpy as np

import gangsched as gs
from tests.release.host import soak
from tests.release.observe import attempt, observe


def fullest_rack(view):
    rack = view.domain("rack")
    return -np.bincount(rack, weights=view.available("gpu"))[rack]


POLICIES = {name: name for name in ("best_fit", "first_fit", "tight", "spread", "random")}
POLICIES["function"] = fullest_rack
REQUESTS = {"whole": None, "shared": {"gpu": 1}, "two-resources": {"gpu": 2, "cpu": "1500m"}}
TOPOLOGIES = {
    "anywhere": {},
    "within": {"within": "block"},
    "near": {"near": "rack"},
    "within-near": {"within": "block", "near": "rack"},
    "spread": {"spread": "rack"},
    "within-spread": {"within": "block", "spread": "node"},
    "segment": {"segment": ("rack", 2)},
    "within-segment": {"within": "block", "segment": ("rack", 2)},
    "near-segment": {"near": "block", "segment": ("node", 2)},
}


def _cluster(rng, seed):
    """Sizes lie on both sides of a machine word and of a vector of them."""
    size = rng.choice((12, 40, 64, 70, 130, 600))
    if seed % 2:
        return gs.Cluster.uniform(size, {"gpu": 4, "cpu": 8}, topology={"block": 16, "rack": 4})
    nodes = []
    for index in range(size):
        labels = {"block": f"b{rng.randrange(3)}", "rack": f"r{rng.randrange(4)}", "model": rng.choice("xxy")}
        if rng.random() < 0.05:
            del labels["rack"]
        resources = {"gpu": rng.choice((0, 2, 4, 4, 8)), "cpu": rng.choice((4, 8))}
        nodes.append(gs.Node(f"m{index}", resources, labels=labels, taints=["t"] * (rng.random() < 0.1)))
    return gs.Cluster(nodes, topology=["block", "rack"])


def _one_role(requests, topology, elastic, rng, nodes):
    unit = 2 if "segment" in topology else 1
    units = rng.randint(1, rng.choice((2, 4, max(nodes // 4, 1))))
    return gs.Gang(
        unit * units,
        requests,
        min_size=unit * rng.randint(1, units) if elastic else None,
        selector=rng.choice((None, None, "model!=y", "model in (x,y) || !model")),
        tolerations=rng.choice(((), ["t"])),
        **topology,
    )


def _roles(role, topology, rng, nodes):
    return gs.Gang.of({name: role(rng, 4, 0.5) for name in "pqr"[: rng.randint(1, 3)]}, **topology)


def _shapes(release):
    for requests, topology, elastic in itertools.product(REQUESTS, TOPOLOGIES, (False, True)):
        name = f"{requests}+{topology}" + "+elastic" * elastic
        yield name, partial(_one_role, REQUESTS[requests], TOPOLOGIES[topology], elastic)
    for topology in ("anywhere", "within", "near", "within-near"):
        yield f"roles+{topology}", partial(_roles, soak(release).random_role, TOPOLOGIES[topology])


def _churn(name, shape, policy, seed):
    rng = random.Random(f"{name}.{seed}")
    cluster, calls = _cluster(rng, seed), []
    size = len(cluster)
    cluster.cordon(rng.sample(range(size), size // 12))
    held = [
        cluster.place(gs.Gang(1, rng.choice((None, {"gpu": 1}))), "random", rng=k) for k in range(size // 2)
    ]
    for _ in range(25):
        gang = shape(rng, size)
        why = observe(cluster.explain(gang))
        held.append(cluster.place(gang, policy, rng=rng.choice((None, rng.getrandbits(32)))))
        calls.append({"gang": observe(gang), "why": why, "placement": observe(held[-1])})
        while rng.random() < 0.4 and held:
            if (placement := held.pop(rng.randrange(len(held)))) is not None:
                cluster.release(placement)
    batch = observe(cluster.place_many([shape(rng, size), 1, shape(rng, size), size], policy, rng=seed))
    cluster.check()
    return {
        "calls": calls,
        "batch": batch,
        "free": observe({"nodes": cluster.free, "gpu": cluster.available("gpu")}),
        "fragmentation": attempt(gs.fragmentation, cluster, level="rack"),
    }


def cases(setting):
    for (name, shape), (number, policy) in itertools.product(_shapes(setting.release), enumerate(POLICIES)):
        for seed in [(len(name) + number) % 2] if setting.short else range(4):
            yield f"{name}/{policy}/{seed}", partial(_churn, name, shape, POLICIES[policy], seed)
