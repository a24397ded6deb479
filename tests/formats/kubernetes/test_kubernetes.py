import json
import math
import re

import pytest
import yaml

import gangsched as gs
from gangsched._model.quantities import _exact, scale
from gangsched.formats.kubernetes import _objects as kube
from gangsched.formats.kubernetes import _schemas as api
from gangsched.formats.text._schemas import convert
from tests.support.samples import sample

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def typed(**fields):
    return convert(fields, api.Pod)


def container(cpu, **more):
    return {"resources": {"requests": {"cpu": cpu}}, **more}


def sidecar(cpu):
    return container(cpu, restartPolicy="Always")


def node(name, spec=None, ready="True", **labels):
    status = {"allocatable": {"cpu": "8", "pods": "10"}, "conditions": [{"type": "Ready", "status": ready}]}
    return {"kind": "Node", "metadata": {"name": name, "labels": labels}, "spec": spec, "status": status}


def pod(name, on, cpu, phase="Running", **metadata):
    spec = {"nodeName": on, "containers": [container(cpu)]}
    return {"kind": "Pod", "metadata": {"name": name, **metadata}, "spec": spec, "status": {"phase": phase}}


@pytest.fixture
def read(tmp_path):
    def run(*items, dump=lambda items: json.dumps({"kind": "List", "items": items}), **options):
        (tmp_path / "dump").write_text(dump(list(items)))
        return gs.read_cluster(tmp_path / "dump", **options)

    return run


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ({"initContainers": [sidecar(8)], "containers": [container(8)]}, 16),
        ({"initContainers": [container(6)], "containers": [container(1)]}, 6),
        ({"initContainers": [sidecar(2), container(6), sidecar(1)], "containers": [container(1)]}, 8),
        ({"containers": [{"resources": {"limits": {"cpu": "3"}}}], "overhead": {"cpu": "250m"}}, 3.25),
        ({"containers": [{"resources": {"limits": {"cpu": "3"}, "requests": {"cpu": "1"}}}]}, 1),
        ({"containers": [container(1)], "resources": {"requests": {"cpu": "2"}}}, 2),
        ({"containers": [container(1)], "resources": {"limits": {"cpu": "2"}}}, 1),
        ({"containers": [{}], "resources": {"limits": {"cpu": "2"}}}, 2),
        ({"containers": [container("400u"), container("400u")]}, 0.001),
    ],
)
def test_requests_follow_kubernetes(spec, cpu):
    assert kube.pod_units(typed(spec=spec)) == {"cpu": cpu * scale("cpu"), "pods": 1}


def test_a_shrinking_container_holds_what_it_has():
    status = {"containerStatuses": [container(4, name="a")]}
    assert kube.pod_units(typed(spec={"containers": [container(1, name="a")]}, status=status))["cpu"] == 4000


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ([[("m", "In", ["a", "b"])]], "ab"),
        ([[("m", "NotIn", ["a"])]], "bc"),
        ([[("m", "Exists", None), ("n", "Gt", ["1"])], [("m", "DoesNotExist", None)]], "bc"),
        ([[], [("n", "Lt", ["2"])]], "a"),
        ([[("m", "In", [""])]], ""),
        ([[]], ""),
        ([], ""),
    ],
)
def test_affinity_and_node_selector_pick_the_same_nodes_as_kubernetes(terms, names):
    nodes = [
        node("a", m="a", n="1", os="x"),
        node("b", m="b", n="2", os="x"),
        node("c", os="x"),
        node("d", m="a"),
    ]
    cluster = gs.Cluster(kube.read_node(convert(each, api.Node)) for each in nodes)
    fields = ("key", "operator", "values")
    terms = [{"matchExpressions": [dict(zip(fields, each, strict=True)) for each in term]} for term in terms]
    spec = {
        "nodeSelector": {"os": "x"},
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}},
    }
    placement = cluster.place(gs.Gang(4, min_size=1, selector=kube.pod_selector(typed(spec=spec))))
    assert "".join(cluster.names(placement.nodes) if placement else []) == names


def test_tolerations():
    given = [{"operator": "Exists"}, {"key": "a"}, {"key": "b", "value": "c", "effect": "NoExecute"}]
    assert kube.pod_tolerations(typed(spec={"tolerations": given})) == ("*", "a=", "b=c:NoExecute")


def test_constraints_that_are_not_modelled_are_named():
    spec = {
        "affinity": {"podAntiAffinity": {REQUIRED: [{}]}},
        "topologySpreadConstraints": [{"whenUnsatisfiable": "ScheduleAnyway"}],
        "containers": [{"ports": [{"hostPort": 80}]}],
    }
    assert kube.unmodelled(typed(spec=spec)) == [
        "pod anti-affinity",
        "preferred topology spread",
        "host ports",
    ]
    assert kube.unmodelled(typed(spec=spec), preferences=False) == ["pod anti-affinity", "host ports"]
    assert kube.unmodelled(typed(**pod("p", "a", 1))) == []


@pytest.mark.parametrize(
    "dump",
    [
        lambda items: json.dumps({"kind": "List", "items": items}),
        lambda items: json.dumps({"items": items, "padding": "x" * 2**21}),
        lambda items: "\n".join(map(json.dumps, items)),
        lambda items: yaml.safe_dump({"apiVersion": "v1", "items": items}),
        json.dumps,
        yaml.safe_dump_all,
    ],
)
def test_pods_are_charged(read, dump):
    cluster = read(
        pod("daemon", "a", "500m", ownerReferences=[{"kind": "DaemonSet"}]),
        pod("static", "a", "500m", annotations={"kubernetes.io/config.mirror": "x"}),
        pod("done", "a", 4, "Succeeded"),
        pod("web", "b", 2),
        pod("web", "b", 2),
        pod("huge", "c", 9),
        pod("lost", "gone", 1),
        *(node(name) for name in "abc"),
        node("d", {"unschedulable": True}),
        node("e", ready="Unknown"),
        dump=dump,
    )
    cluster.check()
    assert cluster.available("cpu").tolist() == [7, 6, 0, 8, 8]
    assert cluster.available("pods").tolist() == [8, 9, 9, 10, 10]
    assert cluster.explain(gs.Gang(1)).causes == {"cordoned": 1, "failed": 1, "busy": 2, "fits": 1}
    for words in ("capacity: 2 (daemon, static)", "capacity: 1 (c)", "1 (lost)", "1 (done)", "once: 1 (web)"):
        assert any(words in note for note in cluster.notes)
    assert cluster.copy().notes == cluster.notes


def test_levels_are_guessed_only_when_none_are_given(read):
    nodes = [node("a", **{"x.io/rack": "r", "topology.kubernetes.io/zone": "z"})]
    assert read(*nodes).topology == ("topology.kubernetes.io/zone", "x.io/rack")
    assert "well-known labels" in read(*nodes).notes[0]
    given = read(*nodes, topology=["x.io/rack"])
    assert (given.topology, given.notes) == (("x.io/rack",), ())
    assert read(*nodes, topology=[]).topology == ()
    with pytest.raises(ValueError, match="no node has the topology's label 'row'"):
        read(*nodes, topology=["row"])


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ([pod("p", "a", 1)], "pods but no nodes"),
        ([node("a"), node("a")], "two nodes are named 'a'"),
        ([node("a"), pod("p", "a", "lots")], "Pod 'p': the amount of 'cpu'"),
        ([node("a", {"taints": "x"})], "Node 'a': taints must be a list"),
        ([node("a", {"taints": [{"key": []}]})], r"key must be text, not \[\] \(at spec.taints\[0\].key\)"),
        ([node("a", rack={"r": 1})], "Node 'a': each value of labels must be text"),
        ([node("a"), 3], "a Kubernetes object must be a mapping, not 3"),
    ],
)
def test_bad_objects_are_named(read, items, cause):
    with pytest.raises(ValueError, match=cause):
        read(*items)


def test_null_is_a_missing_field_and_any_scalar_is_text(read):
    bare = {"kind": "Pod", "metadata": None, "spec": {"nodeName": 7, "containers": None}, "status": None}
    cluster = read(node(7, {"taints": None}, rack=1, spot=True, role=None), bare)
    assert cluster.node("7") == gs.Node(
        "7", {"cpu": 8, "pods": 10}, labels={"rack": "1", "spot": "true", "role": ""}
    )
    assert type(cluster.node("7").labels["rack"]) is str
    assert cluster.available("pods").tolist() == [9]


def test_the_sample_agrees_with_kubectl():
    cluster = gs.read_cluster(sample("kubernetes/pods.json"), sample("kubernetes/nodes.json"))
    assert any("pod-level requests: 1 (default/pod-level)" in note for note in cluster.notes)
    described = re.split(r"(?m)^Name: +", sample("kubernetes/describe_nodes.txt").read_text())[1:]
    assert cluster.names(cluster.nodes) == [text.split()[0] for text in described]
    for index, text in enumerate(described):
        has = dict(re.findall(r"  (\S+): +(\S+)", text.split("Allocatable:")[1].split("System Info:")[0]))
        used = dict(re.findall(r"(?m)^  ([a-z]\S+) +(\S+)", text.split("Allocated resources:")[1]))
        used["pods"] = re.search(r"\((\d+) in total", text)[1]
        for resource, amount in has.items():
            left = (_exact(resource, amount) - _exact(resource, used.get(resource, 0))) * scale(resource)
            assert round(cluster.available(resource)[index] * scale(resource)) == math.floor(left)
