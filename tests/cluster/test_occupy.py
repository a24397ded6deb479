import pytest

import gangsched as gs


def test_running_work_is_charged_whatever_the_health_and_labels():
    cluster = gs.Cluster.uniform(70, {"gpu": 8, "cpu": 4})
    cluster.cordon(69)
    gang = gs.Gang.of(
        {"a": gs.Gang(3, {"gpu": 2, "cpu": "500m"}, selector="x=y"), "b": gs.Gang(2, min_size=1)}
    )
    placement = cluster.occupy(gang, {"b": "n1", "a": [69, 0, "n69"]})
    assert {name: nodes.tolist() for name, nodes in placement.roles.items()} == {"a": [0, 69, 69], "b": [1]}
    assert cluster.available("gpu")[[0, 1, 2, 69]].tolist() == [6, 0, 8, 4]
    cluster.check()
    cluster.release(placement)
    assert len(cluster.free) == 69


@pytest.mark.parametrize(
    ("gang", "members", "cause"),
    [
        (gs.Gang(2), [1, 0], "'n0' has no room"),
        (gs.Gang(3, {"gpu": 4}), [1, 0, 0], "'n0' has no room"),
        (gs.Gang(1, {"gpu": 2**63 - 1}), [1], "'n1' has no room"),
        (gs.Gang.of({"a": gs.Gang(1), "b": gs.Gang(1, {"gpu": 1})}), {"a": 1, "b": 1}, "'n1' has no room"),
        (gs.Gang(2), [1, 1], "given to 2 members"),
        (gs.Gang(2), [1], "has 2 members, but 1 nodes"),
        (gs.Gang(1), [2], "unknown node 2"),
        (gs.Gang(1, {"tpu": 1}), [1], "unknown resource 'tpu'"),
        (gs.Gang.of({"a": gs.Gang(1)}), {"b": [1]}, "must map the roles a"),
    ],
)
def test_what_does_not_fit_is_refused_whole(gang, members, cause):
    cluster = gs.Cluster.uniform(2, {"gpu": 8})
    cluster.occupy(gs.Gang(1, {"gpu": 1}), 0)
    with pytest.raises(ValueError, match=cause):
        cluster.occupy(gang, members)
    assert cluster.available("gpu").tolist() == [7, 8]
    cluster.check()
