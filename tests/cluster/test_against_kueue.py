"""best_fit against what Kueue's topology-aware scheduling chose on generated clusters."""

import json
from collections import Counter

import gangsched as gs
from tests.support.samples import sample


def cluster_of(case):
    topology = {level: case[level] for level in ("zone", "block", "rack")}
    cluster = gs.Cluster.uniform(len(case["free"]), {"gpu": 8}, topology=topology)
    used = [node for node, free in enumerate(case["free"]) for _ in range(8 - int(free))]
    if used:
        cluster.occupy(gs.Gang(len(used), {"gpu": 1}), used)
    return cluster


def gangs_of(case):
    """Pods of 8 GPUs are also whole nodes, which take another path through the core."""
    shape = {"required": {"within": case["level"]}, "preferred": {"near": case["level"]}, "unconstrained": {}}
    segment = (case["slice_level"], case["slice_size"]) if case["slice_size"] else None
    forms = [{"gpu": case["gpus"]}, *([None] if case["gpus"] == 8 else [])]
    return [gs.Gang(case["count"], requests, segment=segment, **shape[case["mode"]]) for requests in forms]


def choice(cluster, gang):
    """The members on each node, or None. The cluster is left as it was."""
    if (placement := cluster.place(gang, "best_fit")) is None:
        return None
    cluster.release(placement)
    return Counter(placement.members.tolist())


def test_best_fit_agrees_with_kueue():
    """Only refusals are compared for slices and for gangs with no constraint: Kueue fills the least room first."""
    compared = Counter()
    for case in map(json.loads, sample("kubernetes/kueue_topology.jsonl").read_text().splitlines()):
        cluster = cluster_of(case)
        for gang in gangs_of(case):
            cold = choice(cluster, gang)
            # A cluster indexes its room for a kind of member once that has been placed a few times.
            for size in range(1, 7):
                choice(cluster, gs.Gang(size, gang.requests or None, near="rack"))
            assert choice(cluster, gang) == cold, case["id"]
            assert (cold is None) == (case["kueue"] is None), case["id"]
            if cold is None:
                compared["refusals"] += 1
            elif not case["slice_size"] and case["mode"] != "unconstrained":
                assert cold == dict(case["kueue"]), case["id"]
                compared["nodes"] += 1
    assert compared.keys() == {"refusals", "nodes"}
