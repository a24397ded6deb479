"""`--mode gate`. There is no server, and the test plays kube-scheduler."""

import pytest

from tests.kube.objects import GATED, claim, foreign, gang, mounting, nodes, pod
from tests.kube.stage import Stage


def gated(name, count, **options):
    return gang(name, count, **GATED | {"owner": name} | options)


def test_only_pods_with_the_gate_are_ours_and_other_gates_hold_them():
    stage = Stage(nodes(3), mode="gate").add([pod("plain")])
    stage.add(gated("a", 2, schedulingGates=[{"name": "other"}, *GATED["schedulingGates"]])).run()
    assert stage.promised() == stage.bound() == {}
    assert stage.change(["a-0", "a-1"], "spec", **GATED).run().promised() == {"a-0": "n0", "a-1": "n1"}


@pytest.mark.parametrize("restart", [False, True])
def test_the_room_stays_charged_until_the_pods_are_bound_and_after(restart):
    stage = Stage(nodes(2), mode="gate").add(gated("a", 2)).add(gated("b", 2)).run()
    (stage.restart() if restart else stage).run(20)
    assert sorted(stage.promised()) == ["a-0", "a-1"]
    assert stage.let_the_stock_scheduler_bind().run(60).promised() == {}
    assert stage.evictions == []
    assert sorted(stage.end(stage.bound()).run().promised()) == ["b-0", "b-1"]


def test_what_only_kube_scheduler_knows_is_left_to_it():
    stage = Stage(nodes(1), mode="gate").put("claims", claim("data"))
    assert stage.add(gated("a", 1, resourceClaims=[{"name": "link"}], **mounting("data"))).run().promised()


def test_a_gang_that_is_not_bound_in_time_is_evicted_and_keeps_its_place():
    stage = Stage(nodes(3), mode="gate").add(gated("a", 2)).run().add(gated("b", 3))
    stage.let_the_stock_scheduler_bind(["a-0"]).add([foreign("f", "n1")])
    assert stage.run(25).evictions == []
    assert stage.run(10).evictions == [("a-0", "unbound"), ("a-1", "unbound")]
    stage.reap().run().add(gated("a", 2, first=2)).delete(["f"])
    assert sorted(stage.run().promised()) == ["a-2", "a-3"]


def test_a_node_that_kube_scheduler_refuses_is_not_tried_again_at_once():
    stage = Stage(nodes(2), mode="gate").add(gated("a", 1)).run(31).reap()
    assert stage.add(gated("a", 1, first=1)).run().promised() == {"a-1": "n1"}


def test_a_replacement_that_is_not_bound_does_not_take_its_gang_along():
    stage = Stage(nodes(3), mode="gate").add(gated("a", 2)).run().let_the_stock_scheduler_bind().run(2)
    stage.end(["a-0"], "Failed").add(gated("a", 1, minimum=2, first=2)).run(31).reap()
    stage.add(gated("a", 1, minimum=2, first=3)).run().let_the_stock_scheduler_bind().run(60)
    assert (stage.evictions, stage.bound("a-3")) == ([("a-2", "unbound")], {"a-3": "n2"})


@pytest.mark.parametrize("flag", [False, True])
def test_bare_pods_that_are_not_bound_follow_the_flag(flag):
    stage = Stage(nodes(2), mode="gate", evict_bare_pods=flag).add(gated("a", 2, owner=None)).run(60)
    assert (len(stage.evictions), len(stage.events)) == (2 * flag, not flag)
