"""Faults that users of other gang schedulers have reported, each through `place` and through a scheduler."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

import gangsched as gs

POLICIES = ["best_fit", "first_fit", "spread", "tight", "random", lambda view: view.nodes]
every_policy = pytest.mark.parametrize("policy", POLICIES)
TREE = {"b1/r1": 1, "b1/r2": 3, "b2/r1": 1, "b2/r2": 2}


def place_directly(cluster, gang, policy="best_fit"):
    return cluster.place(gang, policy)


def place_by_scheduler(cluster, gang, policy="best_fit"):
    scheduler = gs.Scheduler(cluster, policy=policy)
    scheduler.submit("job", gang)
    scheduler.step(0)
    scheduler.check()
    return scheduler.running.get("job")


@pytest.fixture(params=[place_directly, place_by_scheduler])
def place(request):
    return request.param


def cluster_of(*resources):
    return gs.Cluster([gs.Node(f"n{i}", each) for i, each in enumerate(resources)])


def tree_of(sizes, topology=("block", "rack")):
    """So many nodes at each path."""
    nodes = [
        gs.Node(f"{path}:{i}", {"gpu": 8}, labels=dict(zip(topology, path.split("/"), strict=True)))
        for path, size in sizes.items()
        for i in range(size)
    ]
    return gs.Cluster(nodes, topology=topology)


def paths_of(cluster, placement):
    return Counter(name.partition(":")[0] for name in cluster.names(placement.members))


def started(scheduler, now):
    return {decision.job: decision.placement.members.tolist() for decision in scheduler.step(now)}


@every_policy
def test_freed_gpus_go_to_one_gang_and_not_half_to_each(policy):
    cluster = gs.Cluster.uniform(2, {"gpu": 8})
    halves = [cluster.place(gs.Gang(1, {"gpu": 4}), "first_fit") for _ in range(4)]
    scheduler = gs.Scheduler(cluster, policy=policy)
    for job in "AB":
        scheduler.submit(job, gs.Gang(8, {"gpu": 1}))
    assert started(scheduler, 0) == {}
    cluster.release(halves[0])
    assert started(scheduler, 1) == {}
    assert cluster.available("gpu").tolist() == [4, 0]
    cluster.release(halves[2])
    assert started(scheduler, 2) == {"A": [0] * 4 + [1] * 4}
    assert scheduler.pending == ["B"]
    assert len(cluster.placements) == 3


@every_policy
def test_of_two_jobs_with_two_roles_one_runs_whole(policy):
    scheduler = gs.Scheduler(gs.Cluster.uniform(4), policy=policy)
    for job in "AB":
        scheduler.submit(job, gs.Gang.of({"x": gs.Gang(2), "y": gs.Gang(2)}))
    for now, job in enumerate("AB"):
        assert {name: sorted(nodes) for name, nodes in started(scheduler, now).items()} == {job: [0, 1, 2, 3]}
        assert len(scheduler.cluster.placements) == 1
        scheduler.finish(job)


@every_policy
def test_unequal_members_fit_in_every_order_of_roles_and_nodes(place, policy):
    for nodes in set(permutations([8, 16, 16])):
        for roles in permutations({"a": 8, "b": 16, "c": 16}.items()):
            gang = gs.Gang.of({name: gs.Gang(1, {"cpu": cpu}) for name, cpu in roles})
            placement = place(cluster_of(*({"cpu": cpu} for cpu in nodes)), gang, policy)
            assert {name: nodes[node] for name, (node,) in placement.roles.items()} == dict(roles)


@every_policy
def test_a_role_leaves_the_only_gpu_to_the_role_that_needs_it(place, policy):
    gang = gs.Gang.of({"A": gs.Gang(1, {"cpu": 8}), "B": gs.Gang(1, {"cpu": 8, "gpu": 1})})
    assert place(cluster_of({"cpu": 8, "gpu": 1}, {"cpu": 8}), gang, policy).members.tolist() == [1, 0]


@every_policy
def test_an_elastic_role_leaves_room_for_the_others(place, policy):
    gang = gs.Gang.of({"A": gs.Gang(6, min_size=2), "B": gs.Gang(2)})
    roles = place(gs.Cluster.uniform(5), gang, policy).roles
    assert (len(roles["A"]), len(roles["B"])) == (3, 2)


@every_policy
def test_roles_go_to_the_block_that_holds_them_all(place, policy):
    cluster = tree_of({"b1": 4, "b2": 6}, ["block"])
    gang = gs.Gang.of({"A": gs.Gang(3), "B": gs.Gang(2)}, within="block")
    assert paths_of(cluster, place(cluster, gang, policy)) == {"b2": 5}


def test_the_largest_requests_never_wrap(place):
    largest = 2**63 - 1
    cluster, huge = cluster_of({"memory": 1000}), gs.Gang(1, {"memory": largest})
    for gang in huge, huge, gs.Gang.of({"a": huge, "b": huge}):
        assert place(cluster, gang) is None
        assert cluster.available("memory").tolist() == [1000]

    cluster = cluster_of({"memory": largest})
    assert place(cluster, gs.Gang.of({"a": huge, "b": huge})) is None
    assert place(cluster, gs.Gang.of(dict.fromkeys("abcd", gs.Gang(1, {"memory": 2**62})))) is None
    assert cluster.available("memory").tolist() == [largest]
    assert len(cluster.place(huge)) == 1
    assert place(cluster, huge) is None
    assert cluster.available("memory").tolist() == [0]
    cluster.check()


@every_policy
def test_room_that_sums_past_64_bits_is_still_room(place, policy):
    largest = 2**63 - 1
    roles = {
        "a": gs.Gang(1, {"memory": largest}),
        "b": gs.Gang(3, {"memory": 1}),
        "c": gs.Gang(1, {"memory": 2**62}),
    }
    cluster = cluster_of(*[{"memory": largest}] * 3)
    assert len(place(cluster, gs.Gang.of(roles), policy)) == 5
    assert sum(cluster.available("memory").tolist()) == 2 * largest - 3 - 2**62


@pytest.mark.parametrize(("size", "amount"), [(2, 2**63 - 1), (2, 2**62), (4, 2**62), (1, 2**63), (1, -1)])
def test_a_request_that_overflows_or_is_negative_is_an_error(size, amount):
    with pytest.raises(ValueError, match="memory"):
        gs.Gang(size, {"memory": amount})


def test_a_gang_is_placed_among_140_000_running_jobs():
    cluster, one = gs.Cluster.uniform(7500, {"cpu": 19}), gs.Gang(1, {"cpu": 1})
    batch = cluster.place_many([one] * 140_000, "first_fit")
    assert batch.placed.all()
    full, used = divmod(140_000, 19)
    scheduler = gs.Scheduler(cluster)
    scheduler.submit("shared", gs.Gang(6, {"cpu": 4}))
    scheduler.submit("whole", gs.Gang(6))
    assert started(scheduler, 0) == {
        "shared": [full] * ((19 - used) // 4) + [full + 1] * 4,
        "whole": list(range(full + 2, full + 8)),
    }
    cluster.release(batch)
    assert cluster.available("cpu").sum() == 7494 * 19 - 24
    scheduler.check()


@pytest.mark.parametrize(
    ("gang", "expected"),
    [
        (gs.Gang(2, within="rack"), {"b2/r2": 2}),
        (gs.Gang(3, within="rack"), {"b1/r2": 3}),
        (gs.Gang(1, within="block"), {"b2/r1": 1}),
        (gs.Gang(4, near="rack"), {"b1/r2": 3, "b1/r1": 1}),
    ],
    ids=repr,
)
def test_best_fit_takes_the_smallest_domain_that_holds_all(place, gang, expected):
    cluster = tree_of(TREE)
    assert paths_of(cluster, place(cluster, gang)) == expected


@every_policy
@pytest.mark.parametrize(
    ("gang", "fit"), [(gs.Gang(4, within="rack"), 3), (gs.Gang(10, near="block"), 7)], ids=repr
)
def test_a_refusal_says_how_many_fit(place, policy, gang, fit):
    cluster = tree_of(TREE)
    assert place(cluster, gang, policy) is None
    assert (cluster.explain(gang).fit, len(cluster.free)) == (fit, 7)


def test_the_rest_goes_to_the_smallest_block_that_holds_it(place):
    cluster = tree_of({"b1": 2, "b2": 1, "b3": 4}, ["block"])
    assert paths_of(cluster, place(cluster, gs.Gang(5, near="block"))) == {"b3": 4, "b2": 1}


@pytest.mark.parametrize(
    ("room", "gang", "expected"),
    [
        ([3, 3, 2, 1], gs.Gang(7, {"gpu": 1}, within="rack"), [3, 3, 0, 1]),
        ([6, 5, 4, 2], gs.Gang(12, {"gpu": 1}, segment=("node", 2)), [6, 0, 4, 2]),
    ],
)
def test_members_are_shared_among_the_nodes_of_a_rack(place, room, gang, expected):
    nodes = [gs.Node(f"n{i}", {"gpu": gpus}, labels={"rack": "r"}) for i, gpus in enumerate(room)]
    placement = place(gs.Cluster(nodes, topology=["rack"]), gang)
    assert np.bincount(placement.members).tolist() == expected


@pytest.mark.parametrize(
    ("policy", "expected"), [("best_fit", {"a": 19, "b": 1}), ("tight", {"b": 10, "c": 10})]
)
def test_tight_leaves_the_largest_rack_whole(place, policy, expected):
    cluster = tree_of({"a": 19, "b": 10, "c": 10}, ["rack"])
    assert paths_of(cluster, place(cluster, gs.Gang(20, near="rack"), policy)) == expected


def test_a_segment_must_divide_the_gang():
    with pytest.raises(ValueError, match=r"2 does not divide.* 5"):
        gs.Gang(5, segment=("rack", 2))


def test_a_gang_larger_than_any_top_domain_never_fits_and_blocks_nobody():
    cluster, gang = tree_of({"east": 4, "west": 4}, ["cluster"]), gs.Gang(5, within="cluster")
    assert cluster.explain(gang).verdict == "never"
    scheduler = gs.Scheduler(cluster, backfill="none")
    scheduler.submit("large", gang)
    scheduler.submit("small", gs.Gang(4, within="cluster"))
    assert started(scheduler, 0) == {"small": [0, 1, 2, 3]}
    assert scheduler.explain("large").verdict == "never"
