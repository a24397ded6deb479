import subprocess
import sys

import numpy as np
import pytest

import gangsched as gs


def state(cluster):
    cluster.check()
    held = sorted(list(placement.nodes) for placement in cluster.placements)
    return len(cluster), cluster.free, cluster.available("gpu").tolist(), held


@pytest.fixture
def cluster():
    """Ten nodes: 0 and 1 are busy, 8 is cordoned, and 9 has been removed."""
    cluster = gs.Cluster.uniform(10, {"gpu": 8})
    cluster.place(gs.Gang(2))
    cluster.cordon([8])
    cluster.remove([9])
    return cluster


def test_a_refused_gang_changes_nothing_and_blocks_nobody():
    cluster = gs.Cluster.uniform(10, {"gpu": 8})
    cluster.place(gs.Gang(1))
    before = state(cluster)
    assert cluster.place(gs.Gang(10)) is None
    assert state(cluster) == before
    assert list(cluster.place(gs.Gang(1)).nodes) == [1]


def test_explain_counts_each_node_under_its_first_cause():
    taints = ["team=a:NoSchedule"]
    cluster = gs.Cluster(
        [gs.Node(f"other{i}", {"gpu": 8}, labels={"model": "a100"}, taints=taints[:i]) for i in range(3)]
        + [gs.Node(f"tainted{i}", {"gpu": 8}, labels={"model": "h100"}, taints=taints) for i in range(2)]
        + [gs.Node(f"plain{i}", {"gpu": 8}, labels={"model": "h100"}) for i in range(5)]
    )
    cluster.cordon(["other0", "tainted0", "plain0"])
    cluster.place(gs.Gang(2, selector="model=h100"))
    before = state(cluster)

    why = cluster.explain(gs.Gang(3, selector="model=h100"))
    assert (why.verdict, why.fit) == ("later", 2)
    assert why.causes == {"selector": 3, "taint": 2, "cordoned": 1, "busy": 2, "fits": 2}
    assert "2 busy" in str(why) or "2 are busy" in str(why)
    verdicts = [cluster.explain(gs.Gang(size, selector="model=h100")).verdict for size in range(1, 6)]
    assert verdicts == ["now", "now", "later", "later", "never"]
    assert state(cluster) == before


def test_a_node_released_while_cordoned_stays_out_of_use(cluster):
    cluster.cordon([0])
    cluster.release(*cluster.placements)
    assert list(cluster.free) == [1, 2, 3, 4, 5, 6, 7]


def test_a_cluster_may_start_empty():
    cluster, gang = gs.Cluster([]), gs.Gang(1, selector="model=h100")
    assert cluster.place(gang) is None
    assert cluster.explain(gang).verdict == "never"
    cluster.add([gs.Node("first", {"gpu": 8}, labels={"model": "h100"})])
    assert list(cluster.place(gang).nodes) == [0]


def test_one_gang_serves_several_clusters():
    gang = gs.Gang(1, selector="model=h100")
    orders = ["h100", "a100"], ["a100", "h100"]
    clusters = [gs.Cluster([gs.Node(m, {"gpu": 8}, labels={"model": m}) for m in order]) for order in orders]
    for _ in range(2):
        for expected, cluster in enumerate(clusters):
            placement = cluster.place(gang)
            assert list(placement.nodes) == [expected]
            cluster.release(placement)


def test_thousands_of_selectors_in_use_each_keep_their_own_nodes():
    count = 3000
    cluster = gs.Cluster([gs.Node(f"n{i}", {"gpu": 8}, labels={"host": f"h{i}"}) for i in range(count)])
    gangs = [gs.Gang(1, selector=f"host=h{i}") for i in range(count)]
    for order in range(count), np.random.default_rng(0).permutation(count).tolist():
        batch = cluster.place_many([gangs[i] for i in order])
        assert [list(batch[i].nodes) for i in range(count)] == [[i] for i in order]
        cluster.release(batch)
    cluster.check()


def test_a_placement_outlives_its_release_and_its_cluster():
    cluster = gs.Cluster.uniform(10, {"gpu": 8})
    released = cluster.place(gs.Gang(3))
    cluster.release(released)
    kept = cluster.place(gs.Gang(5))
    del cluster
    assert (list(released.nodes), list(kept.nodes)) == ([0, 1, 2], [0, 1, 2, 3, 4])


def test_a_second_release_frees_nothing_of_the_next_holder(cluster):
    first = cluster.place(gs.Gang(3))
    cluster.release(first)
    assert cluster.place(gs.Gang(3)).nodes == first.nodes
    before = state(cluster)
    with pytest.raises(ValueError, match="released"):
        cluster.release(first)
    assert state(cluster) == before


def test_a_release_on_another_cluster_changes_neither(cluster):
    other = cluster.copy()
    before = state(cluster)
    with pytest.raises(ValueError, match="another cluster"):
        other.release(*cluster.placements)
    assert state(cluster) == state(other) == before


@pytest.mark.parametrize("method", ["cordon", "uncordon", "remove"])
@pytest.mark.parametrize("unknown", ["n99", "n9", 9, 10, -1, 2**31, 2**70])
def test_an_unknown_node_is_named_and_the_others_are_left_alone(cluster, method, unknown):
    before = state(cluster)
    known = ["n5", "n8"] if isinstance(unknown, str) else [5, 8]
    with pytest.raises(ValueError, match=str(unknown)):
        getattr(cluster, method)([*known, unknown])
    assert state(cluster) == before


def node(name):
    return gs.Node(name, {"gpu": 8})


MISTAKES = {
    "size 0": (lambda c: c.place_many([1, 0]), ValueError, r"size.*\b0"),
    "size -3": (lambda c: c.place_many(np.array([1, -3])), ValueError, r"size.*-3"),
    "size 1.5": (lambda c: c.place_many([1, 1.5]), TypeError, r"1\.5|float"),
    "size 2**64": (lambda c: c.place_many([1, 2**64]), ValueError, "size"),
    "a gang and None": (lambda c: c.place_many([gs.Gang(1), None]), TypeError, "None"),
    "place None": (lambda c: c.place(None), TypeError, "gang"),
    "place text": (lambda c: c.place("3"), TypeError, "gang"),
    "explain None": (lambda c: c.explain(None), TypeError, "gang"),
    "release None": (lambda c: c.release(None), TypeError, "None"),
    "release nodes": (lambda c: c.release(gs.NodeSet([0, 1])), TypeError, "NodeSet"),
    "remove a busy node": (lambda c: c.remove([5, 1]), ValueError, "n1"),
    "cordon a float": (lambda c: c.cordon([5, 2.5]), TypeError, r"2\.5"),
    "cordon beyond": (lambda c: c.cordon(gs.NodeSet([5, 700])), ValueError, "700"),
    "add a known name": (lambda c: c.add([node("new"), node("n3")]), ValueError, "n3"),
    "add a name twice": (lambda c: c.add([node("twin"), node("twin")]), ValueError, "twin"),
    "add a string": (lambda c: c.add([node("new"), "text"]), TypeError, "text"),
}


@pytest.mark.parametrize(("call", "error", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(cluster, call, error, message):
    before = state(cluster)
    with pytest.raises(error, match=message):
        call(cluster)
    assert state(cluster) == before
    assert list(cluster.add([node("new"), node("twin")])) == [10, 11]


@pytest.mark.parametrize("count", [-1, 2**40])
def test_a_uniform_cluster_needs_a_possible_size(count):
    with pytest.raises(ValueError, match=str(count)):
        gs.Cluster.uniform(count, {"gpu": 8})


# Resident memory counts the core's own allocations too. Many clusters hide the allocator's slack.
MEMORY = """
import os
import gangsched as gs

def resident():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

before = resident()
clusters = [gs.Cluster.uniform(7500, {"gpu": 8, "cpu": 96, "memory": "1Ti"}) for _ in range(8)]
print((resident() - before) // len(clusters))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_empty_cluster_of_7500_nodes_takes_under_5_mb():
    output = subprocess.run([sys.executable, "-c", MEMORY], capture_output=True, text=True, check=True).stdout
    assert 0 < int(output) < 5_000_000
