"""Which pods are a gang, and where they may go. There is no server."""

from collections import Counter

import pytest

from tests.kube.objects import (
    COSCHEDULING,
    EARLY,
    KAI,
    KUBERNETES,
    VOLCANO,
    affinity,
    container,
    foreign,
    gang,
    kueue_gang,
    member,
    node,
    nodes,
    pod,
    racks,
    racks_of,
    term,
    topology,
)
from tests.kube.stage import Stage


@pytest.mark.parametrize("kind", [COSCHEDULING, VOLCANO, KAI, KUBERNETES])
def test_a_gang_waits_for_its_pod_group_and_then_for_its_minimum(kind):
    stage = Stage(nodes(4)).add([member(kind, "a", i) for i in range(2)]).run()
    assert stage.said() == {"a": f"Gang a waits for its PodGroup ({kind.split('/')[0]})."}
    stage.put_group(kind, "a", 3)
    assert stage.run().said() == {"a": "Gang a waits for pods: it has 2 of its minimum of 3."}
    assert stage.bound() == {}
    assert len(stage.add([member(kind, "a", 2)]).run().bound()) == 3
    assert stage.said() == {}


@pytest.mark.parametrize("make", [gang, kueue_gang])
def test_pods_that_give_their_own_size_need_no_pod_group(make):
    *first, last = make("a", 3)
    stage = Stage(nodes(4))
    assert stage.add(first).run().bound() == {}
    assert len(stage.add([last]).run().bound()) == 3


def test_a_size_on_the_pods_stands_in_for_a_missing_pod_group():
    pods = kueue_gang("a", 2)
    for each in pods:
        each["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = "a"
    assert len(Stage(nodes(2)).add(pods).run().bound()) == 2


@pytest.mark.parametrize("size", ["", "0", "-1", "two", "1.5", "\N{SUPERSCRIPT TWO}", "9" * 5000])
def test_a_bad_size_is_named(size):
    stage = Stage(nodes(2)).add(gang("a", 1, labels={f"{EARLY}/min-available": size})).run()
    assert stage.bound() == {}
    assert f"{EARLY}/min-available" in stage.said()["a"]


def test_roles_are_bound_together_or_not_at_all():
    launcher = gang("a", 1, minimum=3, first=9, gpus=0, cpu=4, nodeSelector={"pool": "cpu"})
    stage = Stage(nodes(2)).add(gang("a", 2, minimum=3) + launcher).run()
    assert stage.bound() == {}
    stage.put_nodes([node("c", gpus=0, labels={"pool": "cpu"})])
    assert stage.run().bound() == {"a-0": "n0", "a-1": "n1", "a-9": "c"}


def test_pods_beyond_the_minimum_are_bound_as_room_allows():
    stage = Stage(nodes(2)).add(gang("a", 6, minimum=3)).run()
    assert stage.bound() == {}
    stage.put_nodes(nodes(4))
    assert sorted(stage.run().bound()) == ["a-0", "a-1", "a-2", "a-3"]
    stage.put_nodes(nodes(5))
    assert len(stage.run(40).bound()) == 5
    assert stage.evictions == []


@pytest.mark.parametrize("owner", [None, "Job"])
def test_a_second_run_under_the_same_name_needs_its_own_minimum(owner):
    stage = Stage(nodes(3)).add(gang("a", 3, owner=owner)).run()
    stage.end(stage.bound()).run(2)
    again = gang("a", 3, first=3, owner=owner and "OtherJob")
    assert len(stage.add(again[:2]).run().bound()) == 3
    assert len(stage.add(again[2:]).run().bound()) == 6


@pytest.mark.parametrize("owner", [None, "Job"])
def test_a_replacement_joins_a_gang_whose_other_pods_have_succeeded(owner):
    stage = Stage(nodes(3)).add(gang("a", 3, owner=owner)).run()
    stage.end(["a-0", "a-1"]).end(["a-2"], "Failed").run(2)
    assert "a-3" in stage.add(gang("a", 1, minimum=3, first=3, owner=owner)).run().bound()


@pytest.mark.parametrize(
    ("spec", "on_a_node"),
    [
        ({"containers": [container(cpu=8)], "initContainers": [container(cpu=8, restartPolicy="Always")]}, 4),
        ({"containers": [container(cpu=1)], "initContainers": [container(cpu=20)]}, 3),
        ({"containers": [container(cpu=30)], "overhead": {"cpu": "3"}}, 1),
        ({"containers": [container()]}, 110),
        ({"containers": [{"name": "a", "resources": {"limits": {"example.com/none": "1"}}}]}, 0),
        ({"containers": [container(cpu="1e1000")]}, 0),
    ],
)
def test_requests(spec, on_a_node):
    stage = Stage(nodes(1)).add([pod(f"p{i}", **spec) for i in range(on_a_node + 1)]).run()
    assert len(stage.bound()) == on_a_node
    assert len(stage.said()) == 1


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, "ab"),
        ({"nodeSelector": {"size": "2"}}, "b"),
        ({"affinity": affinity(term("size", "Gt", "1"))}, "b"),
        ({"affinity": affinity(term("size", "NotIn", "2"), term("size", "In", "3"))}, "a"),
        ({"affinity": affinity({})}, ""),
        ({"affinity": affinity(term("metadata.name", "In", "b", of="matchFields"))}, "b"),
        ({"affinity": affinity(term("metadata.name", "NotIn", "b", of="matchFields"))}, "a"),
        ({"tolerations": [{"key": "team", "value": "x", "effect": "NoSchedule"}]}, "abc"),
        ({"tolerations": [{"key": "team", "value": "y"}]}, "ab"),
        (
            {
                "tolerations": [
                    {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}
                ]
            },
            "ab",
        ),
        ({"tolerations": [{"operator": "Exists"}]}, "abcde"),
    ],
)
def test_selectors_affinity_and_taints(spec, expected):
    sick = node("e")
    sick["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    stage = Stage(
        [
            node("a", taints=[{"key": "soft", "effect": "PreferNoSchedule"}]),
            node("b", labels={"size": "2"}),
            node("c", taints=[{"key": "team", "value": "x", "effect": "NoSchedule"}]),
            node("d", unschedulable=True),
            sick,
        ]
    )
    stage.add([pod(f"p{i}", **spec) for i in range(5)]).run()
    assert "".join(sorted(stage.bound().values())) == expected


@pytest.mark.parametrize(
    ("spec", "what"),
    [
        ({"annotations": {"gpu-fraction": "0.5"}}, "annotation gpu-fraction"),
        ({"annotations": {"kueue.x-k8s.io/podset-new": "1"}}, "annotation kueue.x-k8s.io/podset-new"),
        ({"tolerations": [{"key": "a", "operator": "Gt", "value": "1"}]}, "numeric tolerations"),
        ({"volumes": [{"gcePersistentDisk": {"pdName": "a"}}]}, "attached disks"),
        ({"resourceClaims": [{"name": "a"}]}, "resource claims"),
    ],
)
def test_an_unmodelled_constraint_holds_back_its_gang_and_no_other(spec, what):
    pods = gang("a", 1, minimum=2) + gang("a", 1, minimum=2, first=1, **spec)
    stage = Stage(nodes(3)).add(pods).add([pod("b")]).run()
    assert list(stage.bound()) == ["b"]
    assert stage.said() == {"a": f"Pod a-1 stays pending: gangsched does not model its {what}."}


def test_a_gate_on_one_pod_holds_back_the_gang():
    stage = Stage(nodes(2)).add(gang("a", 2, schedulingGates=[{"name": "wait"}]))
    assert stage.run().said() == {}
    assert stage.change(["a-0"], "spec", schedulingGates=[]).run().bound() == {}
    assert "1 more with scheduling gates" in stage.said()["a"]
    assert len(stage.change(["a-1"], "spec", schedulingGates=[]).run().bound()) == 2


@pytest.mark.parametrize("declared", [(), ("rack",)])
def test_required_topology_waits_for_one_domain_and_preferred_does_not(declared):
    stage = Stage(racks(2, 3, 2) + nodes(4), topology=declared)
    stage.add(gang("a", 4, annotations=topology("required", "rack"))).run()
    assert stage.bound() == {}
    assert "within one rack domain can never fit" in stage.said()["a"]
    stage.add(gang("b", 3, annotations=topology("required", "rack"))).run()
    assert racks_of(stage.bound("b")) == {"r1"}
    stage.delete(stage.bound())
    stage.add(gang("c", 9, annotations=topology("preferred", "rack"))).run()
    assert len(stage.bound("c")) == 9


def test_preferred_topology_is_met_where_it_can_be():
    stage = Stage(racks(2, 3, 2)).add(gang("a", 3, annotations=topology("preferred", "rack"))).run()
    assert racks_of(stage.bound()) == {"r1"}


def test_topology_by_host_name():
    stage = Stage(nodes(3)).add([foreign(f"f{i}", f"n{i}", gpus=4) for i in range(2)])
    stage.add(gang("a", 2, gpus=4, annotations=topology("required", "kubernetes.io/hostname"))).run()
    assert stage.bound("a") == {"a-0": "n2", "a-1": "n2"}


def test_a_required_label_that_no_node_has_yet():
    stage = Stage(nodes(2)).add(gang("a", 2, annotations=topology("required", "rack"))).run()
    assert "no node has the label rack" in stage.said()["a"]
    stage.put_nodes(racks(2))
    assert racks_of(stage.run().bound()) == {"r0"}


def test_one_pod_that_asks_for_a_rare_label_does_not_spoil_the_topology():
    stage = Stage([*racks(2, 2), node("x", labels={"rare": "1"})])
    stage.add([pod("odd", annotations=topology("required", "rare"))]).run()
    stage.add(gang("a", 2, annotations=topology("required", "rack"))).run()
    assert stage.bound("odd") == {"odd": "x"}
    assert sorted(Counter(name[:2] for name in stage.bound("a").values()).values()) == [2]


def test_a_replacement_stays_in_its_gangs_domain():
    options = {"annotations": topology("required", "rack"), "minimum": 2}
    stage = Stage(racks(2, 2)).add(gang("a", 2, **options)).run()
    place = stage.bound()["a-1"]
    stage.delete(["a-1"]).add([foreign("f", place), *gang("a", 1, first=2, **options)]).run()
    assert "partly bound" in stage.said()["a"]
    assert stage.delete(["f"]).run().bound()["a-2"] == place


def test_more_kinds_of_resource_than_a_cluster_counts():
    odd = node("odd", gpus=0)
    odd["status"]["allocatable"] |= {f"example.com/r{i}": "1" for i in range(100)}
    assert Stage([odd, *nodes(2, "z")]).add([pod("a")]).run().bound() == {"a": "z0"}
