"""Rules about other pods, and volumes. There is no server: test_against_stock.py asks kube-scheduler too."""

from collections import Counter

import pytest

from tests.kube.objects import (
    HOSTNAME,
    REQUIRED,
    beside,
    claim,
    foreign,
    gang,
    mounting,
    node,
    nodes,
    pod,
    racks,
    racks_of,
    spread,
    term,
    volume,
    with_port,
)
from tests.kube.stage import Stage

APP = {"app": "a"}


def apart(key):
    return {"labels": APP, "gpus": 1, "affinity": beside("podAntiAffinity", key, **APP)}


@pytest.mark.parametrize(
    ("theirs", "ours", "shares"),
    [
        ({}, {}, False),
        ({"protocol": "UDP"}, {}, True),
        ({"hostIP": "10.0.0.1"}, {}, False),
        ({}, {"hostIP": "10.0.0.1"}, False),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.1"}, False),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}, True),
        ({"hostPort": 0}, {}, True),
    ],
)
@pytest.mark.parametrize("owner", [None, "DaemonSet"])
def test_a_host_port_is_used_once(theirs, ours, shares, owner):
    stage = Stage(nodes(1)).add([foreign("f", "n0", owner=owner, **with_port(80, **theirs))], "other")
    assert bool(stage.add([pod("a", **with_port(80, **ours))]).run().bound("a")) == shares
    assert shares or "host ports" in stage.said()["a"]
    assert stage.delete(["f"]).run(1).bound("a")


def test_on_the_hosts_network_every_port_is_a_host_port():
    pods = gang("a", 3, hostNetwork=True, **with_port(22, hostPort=0))
    assert Stage(nodes(2)).add(pods).run().bound() == {}
    assert len(set(Stage(nodes(3)).add(pods).run().bound().values())) == 3


@pytest.mark.parametrize("options", [with_port(80), apart(HOSTNAME)])
def test_pods_that_come_together_keep_apart(options):
    stage = Stage(nodes(20)).add([pod(f"p{i}", **options) for i in range(25)]).run()
    assert (len(stage.bound()), len(set(stage.bound().values()))) == (20, 20)


def test_a_launcher_keeps_off_its_workers_port():
    pods = gang("a", 3, minimum=4, **with_port(22)) + gang(
        "a", 1, minimum=4, first=3, **with_port(22, gpus=0)
    )
    assert Stage(nodes(3)).add(pods).run(2).bound() == {}
    assert len(set(Stage(nodes(4)).add(pods).run().bound().values())) == 4


def test_whole_node_gangs_with_one_port_reserve_and_preempt_as_others_do():
    options = with_port(29500, gpus=8) | {"owner": "Job"}
    stage = Stage(nodes(3), preemption=True).add(gang("a", 2, **options)).run()
    assert stage.add(gang("b", 3, **options)).add([pod("late", **options)]).run().bound("late") == {}
    assert len(stage.add(gang("high", 2, priority=1, **options)).run().reap().run().bound("high")) == 2


def test_nobody_is_preempted_for_a_node_whose_port_stays_taken():
    stage = Stage(nodes(1), preemption=True).add(
        [foreign("f", "n0", **with_port(80, gpus=0)), pod("v", owner="Job")]
    )
    assert stage.run().add([pod("high", priority=1, **with_port(80))]).run(3).evictions == []


def test_anti_affinity_by_a_level():
    assert len(racks_of(Stage(racks(2, 2, 2)).add(gang("a", 3, **apart("rack"))).run().bound())) == 3
    assert Stage(racks(2, 2)).add(gang("a", 3, **apart("rack"))).run().bound() == {}


@pytest.mark.parametrize(("namespace", "expected"), [("default", {"r1"}), ("other", {"r0", "r1"})])
def test_a_running_pods_anti_affinity_counts(namespace, expected):
    stage = Stage(racks(2, 2)).add([foreign("f", "r0-0", **apart("rack") | {"labels": {}})], namespace)
    assert racks_of(stage.add([pod(f"a{i}", labels=APP) for i in range(3)]).run().bound("a")) == expected


def test_a_term_may_choose_namespaces_by_their_labels():
    rule = beside("podAntiAffinity", HOSTNAME, **APP)
    rule["podAntiAffinity"][REQUIRED][0]["namespaceSelector"] = {"matchLabels": {"kind": "x"}}
    stage = Stage(nodes(1)).put("namespaces", {"metadata": {"name": "other", "labels": {"kind": "x"}}})
    stage.add([foreign("f", "n0", gpus=1, labels=APP)], "other").add([pod("a", gpus=1, affinity=rule)])
    assert stage.run().bound("a") == {}
    assert stage.put("namespaces", {"metadata": {"name": "other"}}).run(1).bound("a")


def test_affinity_to_another_pod_and_to_ones_own_gang():
    near = beside("podAffinity", "rack", **APP)
    stage = Stage(racks(2, 3)).add([pod("b", affinity=near)]).run()
    assert "pod affinity" in stage.said()["b"]
    assert racks_of(stage.add([foreign("f", "r1-0", gpus=1, labels=APP)]).run(1).bound("b")) == {"r1"}
    assert racks_of(Stage(racks(2, 3)).add(gang("a", 3, labels=APP, affinity=near)).run().bound()) == {"r1"}


@pytest.mark.parametrize(("priority", "expected"), [(9, {}), (5, {}), (4, {"a": "n0"})])
def test_room_that_is_nominated_for_a_pod_of_no_lower_priority_is_left_to_it(priority, expected):
    stage = Stage(nodes(1)).add([pod("f", schedulerName="other", priority=priority, gpus=4)])
    stage.change(["f"], "status", nominatedNodeName="n0")
    assert stage.add([pod("a", priority=5)]).run().bound() == expected


def test_a_gang_takes_only_what_a_nominated_pod_leaves():
    stage = Stage(nodes(1)).add([pod("f", schedulerName="other", gpus=4)])
    stage.change(["f"], "status", nominatedNodeName="n0")
    assert stage.add(gang("a", 2, gpus=3)).add([pod("b", gpus=4)]).run().bound() == {"b": "n0"}


@pytest.mark.parametrize(
    ("sizes", "count", "rules", "gpus", "expected"),
    [
        ((4,), 3, [spread(HOSTNAME)], 1, [1, 1, 1]),
        ((4,), 6, [spread(HOSTNAME)], 1, [1, 1, 2, 2]),
        ((2,), 3, [spread(HOSTNAME, minDomains=3)], 1, []),
        ((3, 3), 5, [spread("rack")], 8, [2, 3]),
        ((1, 5), 4, [spread("rack")], 8, []),
        ((1, 5), 4, [spread("rack", 2)], 8, [1, 3]),
        ((30, 30), 50, [spread("rack")], 8, [25, 25]),
        ((3, 3), 6, [spread("rack"), spread(HOSTNAME)], 1, [3, 3]),
        ((3, 3), 6, [spread(HOSTNAME), spread("rack")], 1, [1] * 6),
    ],
)
def test_spread(sizes, count, rules, gpus, expected):
    pods = gang("a", count, labels=APP, gpus=gpus, topologySpreadConstraints=rules)
    bound = Stage(racks(*sizes)).add(pods).run().bound().values()
    by_rack = rules[0]["topologyKey"] == "rack"
    assert sorted(Counter(name[:2] if by_rack else name for name in bound).values()) == expected
    assert len(rules) == 1 or len(set(bound)) == count


def test_spread_counts_the_pods_that_are_there():
    stage = Stage(racks(3, 3)).add([foreign(f"f{i}", "r0-0", gpus=0, labels=APP) for i in range(2)])
    stage.add(
        [pod(f"a{i}", gpus=1, labels=APP, topologySpreadConstraints=[spread("rack")]) for i in range(4)]
    )
    assert Counter(name[:2] for name in stage.run().bound().values()) == {"r0": 3, "r1": 3}


ZONE = "topology.kubernetes.io/zone"


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (volume("v"), "abc"),
        (volume("v", term(ZONE, "In", "b")), "b"),
        (volume("v", term(HOSTNAME, "In", "a"), term(HOSTNAME, "In", "c")), "ac"),
        (volume("v", labels={ZONE: "b__x"}), "bc"),
    ],
)
def test_a_bound_claim_goes_where_its_volume_can_be_mounted(made, expected):
    stage = Stage([node("a", labels={ZONE: "a"}), node("b", labels={ZONE: "b"}), node("c")])
    stage.put("volumes", made).add([pod(f"p{i}", **mounting("data")) for i in range(3)]).run()
    assert stage.said()["p0"] == "Pod p0 stays pending: its volume claim data does not exist."
    assert "is not bound" in stage.put("claims", claim("data")).run(1).said()["p0"]
    assert "".join(sorted(stage.put("claims", claim("data", "v")).run(1).bound().values())) == expected


def test_each_pod_of_a_large_gang_may_have_a_local_volume():
    stage = Stage(nodes(300))
    for i in range(300):
        stage.put("volumes", volume(f"v{i}", term(HOSTNAME, "In", f"n{299 - i}"))).put(
            "claims", claim(f"c{i}", f"v{i}")
        )
    stage.add([gang("a", 1, minimum=300, first=i, **mounting(f"c{i}"))[0] for i in range(300)])
    assert stage.run().bound() == {f"a-{i}": f"n{299 - i}" for i in range(300)}


def test_a_pod_is_not_bound_beside_one_that_has_just_gone():
    stage = Stage(nodes(1)).add([foreign("f", "n0", labels=APP)])
    stage.add([pod("a", affinity=beside("podAffinity", HOSTNAME, **APP))]).run()
    assert stage.add([foreign("x", "n0", gpus=0)]).run().delete(["f"]).run().bound("a") == {}


def test_a_spread_counts_on_no_node_that_the_gang_cannot_use():
    pods = gang("a", 4, labels=APP, topologySpreadConstraints=[spread("rack", 2)])
    assert len(Stage(racks(2, 4)).configure({"spares": ["r0-0"]}).add(pods).run(2).bound()) == 4
