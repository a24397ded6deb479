"""Other projects' ways of naming a gang and its topology. There is no server."""

from collections import Counter

import pytest

from gangsched.kube._objects.groups import WORKLOAD
from tests.kube.objects import (
    COSCHEDULING,
    HOSTNAME,
    KAI,
    KUBERNETES,
    VOLCANO,
    affinity,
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

KUEUE = "kueue.x-k8s.io"
IN_A_RACK = topology("required", "rack")


@pytest.mark.parametrize(
    ("annotations", "words"),
    [
        ({f"{KUEUE}/pod-group-name": "a", f"{KUEUE}/pod-group-total-count": "4"}, "can never fit"),
        ({f"{KUEUE}/pod-group-name": "a"}, "needs its size"),
        ({f"{KUEUE}/pod-group-total-count": "4"}, "but not the gang's name"),
        ({"pod-group-name": "a"}, "waits for its PodGroup (scheduling.run.ai)"),
        ({"scheduling.volcano.sh/group-name": "a"}, "waits for its PodGroup (scheduling.volcano.sh)"),
        ({"gang.scheduling.koordinator.sh/name": "a"}, "needs its size"),
        ({"yunikorn.apache.org/task-group-name": "a"}, "does not model its annotation yunikorn"),
    ],
)
def test_a_pod_that_plainly_belongs_to_a_gang_is_never_bound_alone(annotations, words):
    stage = Stage(nodes(2)).add([pod(f"a-{i}", annotations=annotations) for i in range(4)]).run()
    assert stage.bound() == {}
    assert all(words in message for message in stage.said().values())


def two_podsets(first, second, make=gang, **annotations):
    pods = make("a", 4, annotations=IN_A_RACK | annotations)
    for index, each in enumerate(pods):
        part = second if index // 2 else first
        each["metadata"]["labels"] |= part.get("labels", {})
        each["spec"] |= part.get("spec", {})
    return pods


def kueue_pods(name, count, annotations):
    pods = kueue_gang(name, count)
    for each in pods:
        each["metadata"]["annotations"] |= annotations
    return pods


PODSETS = [{"labels": {f"{KUEUE}/podset": name}} for name in ("x", "y")]
PINNED = [{"spec": {"nodeSelector": {"rack": name}}} for name in ("r0", "r1")]


@pytest.mark.parametrize("make", [gang, kueue_pods])
@pytest.mark.parametrize("parts", [PODSETS, PINNED])
def test_required_topology_is_for_each_podset_unless_a_group_name_joins_them(parts, make):
    bound = Stage(racks(3, 3)).add(two_podsets(*parts, make)).run().bound()
    assert [len(racks_of({i: bound[f"a-{i}"] for i in pair})) for pair in ((0, 1), (2, 3))] == [1, 1]
    joined = two_podsets(*parts, make, **{f"{KUEUE}/podset-group-name": "g"})
    assert Stage(racks(3, 3)).add(joined).run().bound() == {}


def test_each_group_of_a_leader_and_its_workers_gets_a_domain():
    pods = []
    for index, name in enumerate("xy"):
        options = {"minimum": 6, "annotations": IN_A_RACK | {f"{KUEUE}/podset-group-name": name}}
        pods += gang("a", 1, first=3 * index, cpu=9, **options) + gang("a", 2, first=3 * index + 1, **options)
    bound = Stage(racks(2, 3, 4)).add(pods).run().bound()
    assert [len(racks_of({i: bound[f"a-{first + i}"] for i in range(3)})) for first in (0, 3)] == [1, 1]


def sliced(size):
    return {f"{KUEUE}/podset-slice-required-topology": "rack", f"{KUEUE}/podset-slice-size": str(size)}


def test_slices_are_whole_within_their_domains():
    assert Stage(racks(3, 3, 3)).add(gang("a", 8, annotations=sliced(4))).run().bound() == {}
    stage = Stage(racks(3, 5, 4)).add(gang("a", 8, annotations=sliced(4))).run()
    assert [stage.bound()[f"a-{i}"][:2] for i in range(8)] == ["r1"] * 4 + ["r2"] * 4
    stage.put_nodes([node("r2-0", labels={"rack": "r2"}, unschedulable=True)]).delete(["a-4"])
    assert stage.add(gang("a", 1, minimum=8, first=4, annotations=sliced(4))).run().bound("a-4") == {}
    assert stage.put_nodes(racks(3, 5, 5)[-1:]).run().bound("a-4") == {"a-4": "r2-4"}


@pytest.mark.parametrize(("size", "words"), [(3, "do not make whole slices"), ("x", "slice-size must be")])
def test_slices_that_make_no_sense_are_named(size, words):
    assert words in Stage(racks(8)).add(gang("a", 4, annotations=sliced(size))).run().said()["a"]


@pytest.mark.parametrize(
    "pin",
    [
        lambda name: {"nodeSelector": {HOSTNAME: name, "pool": "x"}},
        lambda name: {"affinity": affinity(term(HOSTNAME, "In", name))},
        lambda name: {"affinity": affinity(term("metadata.name", "In", name, of="matchFields"))},
    ],
)
def test_many_pods_that_differ_only_in_their_host(pin):
    hosts = [f"n{i * 7 % 300}" for i in range(330)]
    pods = [gang("a", 1, minimum=330, first=i, gpus=4, **pin(host))[0] for i, host in enumerate(hosts)]
    stage = Stage(nodes(300, labels={"pool": "x"})).add([foreign("f", "n7", gpus=1), *pods]).run()
    assert stage.bound("a") == {}
    assert stage.delete(["f"]).run().bound() == {f"a-{i}": host for i, host in enumerate(hosts)}


def hypernode(name, tier, kind, **selector):
    spec = {"tier": tier, "tierName": f"t{tier}", "members": [{"type": kind, "selector": selector}]}
    return {"metadata": {"name": name}, "spec": spec}


def with_hypernodes(stage):
    stage.put("hypernodes", hypernode("s0", 1, "Node", regexMatch={"pattern": "^r0-"}))
    stage.put("hypernodes", hypernode("s1", 1, "Node", labelMatch={"matchLabels": {"rack": "r1"}}))
    stage.put("hypernodes", hypernode("s2", 1, "Node", exactMatch={"name": "r2-0"}))
    return stage.put("hypernodes", hypernode("top", 2, "HyperNode", regexMatch={"pattern": "s[01]"}))


@pytest.mark.parametrize(
    ("kind", "spec", "size", "expected"),
    [
        (KUBERNETES, {"schedulingConstraints": {"topology": [{"key": "rack"}]}}, 3, {"r1"}),
        (KUBERNETES, {"schedulingConstraints": {"topology": [{"key": "rack"}]}}, 4, set()),
        (KAI, {"topologyConstraint": {"topology": "t", "requiredTopologyLevel": "rack"}}, 3, {"r1"}),
        (VOLCANO, {"networkTopology": {"mode": "hard", "highestTierAllowed": 1}}, 3, {"r1"}),
        (VOLCANO, {"networkTopology": {"highestTierName": "t1"}}, 4, set()),
        (VOLCANO, {"networkTopology": {"highestTierAllowed": 5}}, 5, {"r0", "r1"}),
        (VOLCANO, {"networkTopology": {"highestTierAllowed": 2}}, 6, set()),
        (VOLCANO, {"networkTopology": {"mode": "soft", "highestTierAllowed": 1}}, 7, {"r0", "r1", "r2"}),
    ],
)
def test_a_pod_groups_topology(kind, spec, size, expected):
    stage = with_hypernodes(Stage(racks(2, 3, 2))).put_group(kind, "a", size, **spec)
    assert racks_of(stage.add([member(kind, "a", i) for i in range(size)]).run().bound()) == expected


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        (VOLCANO, {"networkTopology": {"highestTierAllowed": 1}}, "no HyperNode"),
        (VOLCANO, {"subGroupPolicy": [{"name": "a"}]}, "PodGroup's subGroupPolicy"),
        (VOLCANO, {"minTaskMember": "many"}, "PodGroup's malformed spec"),
        (KAI, {"subGroups": [{"name": "a"}]}, "PodGroup's subGroups"),
        (KUBERNETES, {"schedulingConstraints": {"new": 1}}, "PodGroup's schedulingConstraints.new"),
    ],
)
def test_what_a_pod_group_asks_for_is_never_ignored(kind, spec, words):
    stage = Stage(nodes(1)).put_group(kind, "a", 1, **spec).add([member(kind, "a", 0)]).run()
    assert stage.bound() == {}
    assert words in stage.said()["a"]


def test_each_of_volcanos_tasks_gets_its_minimum():
    def task(name, *indices):
        return [member(VOLCANO, "a", i, annotations={"volcano.sh/task-spec": name}) for i in indices]

    stage = Stage(nodes(3)).put_group(VOLCANO, "a", 3, minTaskMember={"master": 1, "worker": 2})
    assert "its task master needs 1 more" in stage.add(task("worker", 0, 1, 2)).run().said()["a"]
    assert sorted(stage.add(task("master", 9)).run().bound()) == ["a-0", "a-1", "a-9"]


def test_each_replica_of_a_workloads_group_is_a_gang():
    reference = {"name": "w", "podGroup": "g"}
    pods = [
        pod(f"{k}-{i}", workloadRef=reference | {"podGroupReplicaKey": k}) for i in range(2) for k in "xy"
    ]
    stage = Stage(nodes(3)).add(pods).run()
    assert stage.bound() == {}
    spec = {"podGroups": [{"name": "g", "policy": {"gang": {"minCount": 2}}}]}
    stage.put(WORKLOAD.convention, {"metadata": {"name": "w"}, "spec": spec}).run()
    assert list(Counter(name[0] for name in stage.bound()).values()) == [2]


def job_set(jobs, size, name="a", **options):
    def labels(j, i):
        own = {"job-index": str(j), "job-key": f"{name}{j}", "replicatedjob-name": "w", "jobset-name": name}
        return {f"jobset.sigs.k8s.io/{k}": v for k, v in own.items()} | {
            "batch.kubernetes.io/job-completion-index": str(i)
        }

    return [
        gang(name, 1, minimum=jobs * size, first=j * size + i, labels=labels(j, i), **options)[0]
        for i in range(size)
        for j in range(jobs)
    ]


EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}


@pytest.mark.parametrize(
    ("sizes", "annotations"), [((4, 4), {}), ((4, 4), EXCLUSIVE), ((3, 9, 9), EXCLUSIVE)]
)
def test_each_job_of_a_job_set_gets_a_rack(sizes, annotations):
    bound = Stage(racks(*sizes)).add(job_set(2, 4, annotations=annotations)).run().bound()
    first, second = (racks_of({i: bound[f"a-{j * 4 + i}"] for i in range(4)}) for j in range(2))
    assert (len(first), len(second), first & second) == (1, 1, set())


def test_a_domain_of_ones_own_stays_so_and_is_waited_for():
    stage = Stage(racks(4, 4))
    for name in "abc":
        stage.add(job_set(1, 2, name, annotations=EXCLUSIVE))
    assert racks_of(stage.run().bound("a")) ^ racks_of(stage.bound("b")) == {"r0", "r1"}
    assert "pod anti-affinity" in stage.said()["c"]
    assert len(stage.delete(stage.bound("a")).run(1).bound("c")) == 2


@pytest.mark.parametrize("tainted", [False, True])
def test_an_unreachable_node_is_not_merely_not_ready(tainted):
    gone = node("n", taints=[{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}] * tainted)
    gone["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    tolerant = [
        pod(state, gpus=1, tolerations=[{"key": f"node.kubernetes.io/{state}", "operator": "Exists"}])
        for state in ("not-ready", "unreachable")
    ]
    assert list(Stage([gone]).add(tolerant).run().bound()) == ["unreachable"]


@pytest.mark.parametrize(
    ("kind", "phases"),
    [
        (VOLCANO, "Inqueue Inqueue Running Running Completed"),
        (COSCHEDULING, "- Pending Scheduling Running Finished"),
    ],
)
def test_a_pod_groups_status_follows_its_pods(kind, phases):
    stage, names = Stage(nodes(2)), ["a-0", "a-1"]
    changes = (
        lambda: stage.put_group(kind, "a", 2),
        lambda: stage.add([member(kind, "a", 0)]),
        lambda: stage.add([member(kind, "a", 1)]),
        lambda: stage.make_ready(names),
        lambda: stage.end(names),
    )
    assert [(change().run().statuses["a"] or {"phase": "-"})["phase"] for change in changes] == phases.split()
    assert stage.statuses["a"]["succeeded"] == 2


def test_volcanos_empty_groups_can_be_left_to_volcano():
    assert Stage().configure({"admitPodGroups": False}).put_group(VOLCANO, "a", 2).run().statuses == {
        "a": None
    }


@pytest.mark.parametrize(("value", "evictions"), [("preemptible", 1), ("non-preemptible", 0)])
def test_kais_preemptibility(value, evictions):
    stage = Stage(nodes(1), preemption=True).put_group(KAI, "a", 1, preemptibility=value)
    stage.add([member(KAI, "a", 0, owner="Job")]).run().add([pod("high", priority=1)]).run()
    assert len(stage.evictions) == evictions


def test_a_replacement_joins_its_own_slice():
    stage = Stage(racks(2, 2)).add(gang("a", 4, annotations=sliced(2))).run().delete(["a-0", "a-2"]).run()
    assert stage.add(gang("a", 1, minimum=4, first=2, annotations=sliced(2))).run().bound("a-2") == {
        "a-2": "r1-0"
    }
