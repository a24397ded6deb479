"""Wherever nodes are given, text such as "0-3,8" means those indices, unless a node has that name."""

import pytest

import gangsched as gs


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("0-3", {0, 1, 2, 3}),
        ("5", {5}),
        (" 6 - 7, 1 ", {1, 6, 7}),
        (["0-1", "n4", 7], {0, 1, 4, 7}),
        (str(gs.NodeSet()), set()),
    ],
)
def test_text_means_indices(nodes, expected):
    cluster = gs.Cluster.uniform(8)
    cluster.cordon(nodes)
    assert cluster.health["cordoned"] == expected


def test_a_name_goes_first_even_after_its_node_is_removed():
    cluster = gs.Cluster(gs.Node(name) for name in ("a", "b", "0-3", "1"))
    cluster.cordon(["0-3", "1"])
    assert cluster.health["cordoned"] == {2, 3}
    cluster.remove("1")
    with pytest.raises(ValueError, match="unknown node '1'"):
        cluster.remove("1")
    assert cluster.names(cluster.nodes) == ["a", "b", "0-3"]


def test_every_method_of_a_cluster_takes_ranges():
    cluster = gs.Cluster.uniform(8, {"gpu": 8})
    cluster.cordon("0-3")
    cluster.uncordon("1-3")
    cluster.remove("6-7")
    assert cluster.free == {1, 2, 3, 4, 5}
    assert cluster.names("1-2") == ["n1", "n2"]
    assert cluster.occupy(gs.Gang(2), "1-2").nodes == {1, 2}
    roles = gs.Gang.of({"leader": gs.Gang(1), "workers": gs.Gang(2)})
    assert cluster.occupy(roles, {"leader": "5", "workers": "3-4"}).members.tolist() == [5, 3, 4]


def test_every_method_of_a_scheduler_takes_ranges():
    cluster = gs.Cluster.uniform(12)
    scheduler = gs.Scheduler(cluster, spares="8-9")
    assert scheduler.adopt("old", gs.Gang(2), "10-11", started=0).nodes == {10, 11}
    scheduler.fail("0-3")
    scheduler.recover("2-3")
    assert scheduler.retest("4-7") == {4, 5, 6, 7}
    scheduler.report("4-5", "degraded")
    scheduler.step(0)
    assert {state: str(nodes) for state, nodes in cluster.health.items()} == {
        "failed": "0-1",
        "cordoned": "4-5",
        "preflight": "6-7",
        "spare": "8-9",
        "ready": "2-3,10-11",
    }


def test_a_replay_takes_a_range_of_spares():
    assert gs.simulate(gs.Cluster.uniform(4), gs.Trace([0], [1], [2]), spares="0-1").nodes(0) == {2, 3}


def test_one_number_as_text_is_ambiguous_for_spares():
    with pytest.raises(ValueError, match="spares='2' could be a count or an index"):
        gs.Scheduler(gs.Cluster.uniform(4), spares="2")
    scheduler = gs.Scheduler(gs.Cluster([gs.Node("2"), gs.Node("3")]), spares="2")
    scheduler.step(0)
    assert scheduler.cluster.health["spare"] == {0}


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("ghost", "^unknown node 'ghost'$"),
        ("n0-n3", "^unknown node 'n0-n3'$"),
        ("0-3", "^unknown node 2 in '0-3'$"),
        ("3-4000000", "^unknown node 8 in '3-4000000'$"),
        ("0-99999999999999", "unknown node '0-99999999999999': .* is not between 0 and 4194303"),
        ("3-1", "unknown node '3-1': .* not a node index or a rising range"),
        (["0-1", "9"], "^unknown node 9 in '9'$"),
    ],
)
def test_bad_text_is_named_and_changes_nothing(nodes, message):
    cluster = gs.Cluster.uniform(8)
    cluster.remove(2)
    with pytest.raises(ValueError, match=message):
        cluster.cordon(nodes)
    assert not cluster.health["cordoned"]
