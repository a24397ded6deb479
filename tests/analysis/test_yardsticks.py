import pytest

import gangsched as gs


def racks():
    return gs.Cluster.uniform(12, {"gpu": 8}, topology={"rack": 4})


def test_the_optimum_has_the_most_members_in_the_fewest_domains():
    cluster = racks()
    cluster.place(gs.Gang(3))
    cluster.cordon([4])
    best = gs.optimum(cluster, gs.Gang(7), level="rack")
    assert (best.fits, best.size, best.domains, best.proven) == (True, 7, 2, True)
    assert best.members.tolist() == [5, 6, 7, 8, 9, 10, 11]
    assert gs.optimum(cluster, gs.Gang(20, min_size=2)).size == 8
    assert gs.optimum(cluster, gs.Gang(5, within="rack")).fits is False
    assert gs.optimum(cluster, gs.Gang(1, {"tpu": 1})).fits is False
    assert gs.optimum(gs.Cluster(), gs.Gang(1), level="node").fits is False
    assert len(cluster.free) == 8


@pytest.mark.parametrize(("extra", "fits"), [(0, True), (1, False)])
def test_one_byte_decides(extra, fits):
    cluster = gs.Cluster.uniform(3, {"memory": 2**61})
    roles = {"a": gs.Gang(3, {"memory": 2**60 - 1}), "b": gs.Gang(3, {"memory": 2**60 + 1 + extra})}
    assert gs.optimum(cluster, gs.Gang.of(roles)).fits is fits


def test_running_out_of_time_is_not_a_no():
    best = gs.optimum(racks(), gs.Gang(3), time_limit=0)
    assert (best.fits, best.proven) == (None, False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gs.optimum(3, gs.Gang(1)), "cluster must be a Cluster"),
        (lambda: gs.optimum(racks(), 3), "gang must be a Gang"),
        (lambda: gs.optimum(racks(), gs.Gang(99), level="row"), "'row' is not a level"),
        (lambda: gs.optimum(racks(), gs.Gang(1), time_limit=-1), "time_limit must be at least 0"),
        (lambda: gs.fragmentation(racks(), level="row"), "'row' is not a level"),
        (lambda: gs.fragmentation(racks(), resource="tpu"), "unknown resource 'tpu'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_fragmentation_is_the_free_share_in_partly_used_domains():
    cluster = racks()
    assert gs.fragmentation(cluster, level="rack") == gs.fragmentation(gs.Cluster()) == 0
    cluster.place(gs.Gang(1))
    cluster.place(gs.Gang(1, {"gpu": 3}))
    assert gs.fragmentation(cluster) == 5 / 85
    assert gs.fragmentation(cluster, level="rack") == 21 / 85
    cluster.cordon(range(4, 12))
    assert gs.fragmentation(cluster, level="rack") == 1


def test_fragmentation_counts_nodes_where_there_are_no_gpus():
    cluster = gs.Cluster.uniform(8, topology={"rack": 4})
    cluster.place(gs.Gang(3))
    assert gs.fragmentation(cluster, level="rack") == 1 / 5
    cluster.place(gs.Gang(5))
    assert gs.fragmentation(cluster, level="rack") == 0
