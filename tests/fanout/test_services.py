import json

import pytest
import yaml

import gangsched as gs
from gangsched import fanout
from gangsched.fanout._services import Pods

TOML = """nodes = 300
[[services]]
name = "dns"
pods = 3
[[services]]
name = "exporter"
[[services]]
name = "peers"
nodes = "0-49"
per_node = 2
headless = true
[[watchers]]
name = "kube-proxy"
[[watchers]]
name = "mesh"
per_node = 2
services = ["exp*", "peers"]
"""
DOCUMENT = {
    "nodes": 300,
    "services": {
        "dns": {"pods": 3},
        "exporter": None,
        "peers": {"nodes": 50, "perNode": 2, "headless": True},
    },
    "daemonsets": ["kube-proxy", {"name": "mesh", "per_node": 2, "services": ["exp*", "peers"]}],
}


@pytest.fixture
def write(tmp_path):
    def written(content, name="file"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return written


def item(kind, name, labels=None, **fields):
    return {"kind": kind, "metadata": {"name": name, "namespace": "ns", "labels": labels}, **fields}


def piece(name, nodes, family="IPv4"):
    """Each endpoint's names come to 57 bytes."""
    endpoints = [{"addresses": ["a" * (57 - len(n))], **({"nodeName": n} if n else {})} for n in nodes]
    labels = {"kubernetes.io/service-name": name.split("-")[0]}
    return item("EndpointSlice", name, labels, addressType=family, endpoints=endpoints or None)


def size(endpoints):
    return 908 + 126 * endpoints


DUMP = [
    item("Service", "web", spec={"ipFamilies": ["IPv6", "IPv4"]}),
    item("Service", "db", spec={"clusterIP": "None"}),
    item("Service", "far", spec={"type": "ExternalName"}),
    item("Service", "idle"),
    piece("web-a", ["n0", "n0", "n1"]),
    piece("web-b", ["n2", ""]),
    piece("web-c", ["n0", "n0", "n1", "n2", ""], "IPv6"),
    piece("db-a", ["n3"]),
    piece("idle-a", []),
    item("DaemonSet", "kube-proxy", status={"currentNumberScheduled": 4}),
    item("DaemonSet", "agent", status={"currentNumberScheduled": 2}),
]


@pytest.mark.parametrize("text", [TOML, json.dumps(DOCUMENT), yaml.safe_dump(DOCUMENT)])
def test_a_short_file(write, text):
    ranking = fanout.rank(gs.read_services(write(text)))
    assert [(s.name, s.endpoints, s.watches, s.costs["slices"].bytes) for s in ranking.services] == [
        ("exporter", 300, 900, 900 * size(100)),
        ("peers", 100, 600, 600 * size(100) / 3),
        ("dns", 3, 300, 3 * size(3)),
    ]
    assert [(w.name, w.pods, w.services, w.bytes) for w in ranking.watchers] == [
        ("mesh", 600, 2, 800 * size(100)),
        ("kube-proxy", 300, 2, 300 * size(100) + 3 * size(3)),
    ]


@pytest.mark.parametrize("event", ["unready", "leave", "join"])
@pytest.mark.parametrize("nodes", [1, 3, 101, 1050])
def test_the_mean_is_that_of_counting_each_node(write, event, nodes):
    total = fanout.rank(gs.read_services(write("services: [a]")), event, nodes=nodes).total
    for mode in fanout.MODES:
        if event == "join":
            sent = fanout.node_change(nodes, event)[mode].bytes
        else:
            service = [fanout.Service(range(nodes), range(nodes))]
            each = [fanout.count(service, fanout.Changes(0, n, event), mode=mode).bytes for n in range(nodes)]
            sent = sum(each) / nodes
        assert total[mode].bytes == pytest.approx(sent, rel=1e-12)


@pytest.mark.parametrize("form", ["list", "yaml", "files"])
def test_a_dump(write, form):
    paths = {
        "list": lambda: [write({"kind": "List", "items": DUMP})],
        "yaml": lambda: [write(yaml.safe_dump_all(DUMP))],
        "files": lambda: [write({"items": DUMP[4:]}, "a"), write(yaml.safe_dump({"items": DUMP[:6]}), "b")],
    }[form]()
    ranking = fanout.rank(gs.read_services(*paths))
    web, db, idle = ranking.services
    assert (ranking.nodes, web.name, web.endpoints, web.slices, web.watches) == (4, "ns/web", 5, 3, 6)
    assert web.costs["slices"].bytes == 6 * (3 * size(3) + size(2) + 4 * size(5)) / 4
    assert web.costs["endpoints"].bytes == 6 * (535 + 5 * 120)
    assert (db.watches, db.pod_bytes, idle.endpoints, idle.pod_bytes) == (2, 2 * size(1), 0, 0)
    for words in ("ExternalName", "name no node", "DaemonSets taken to watch"):
        assert words in " ".join(ranking.notes)


def test_a_file_chooses_among_the_daemonsets(write):
    ranking = fanout.rank(gs.read_services(write(DUMP), write("watchers: [agent]", "b")))
    assert [(w.name, w.pods) for w in ranking.watchers] == [("agent", 2)]


def test_only_what_is_on_every_node_grows(write):
    services = gs.read_services(write([*DUMP, piece("all-a", ["n0", "n1", "n2", "n3"])]))
    ranking = fanout.rank(services, nodes=1000)
    assert [(s.name, s.endpoints, s.watches) for s in ranking.services[:2]] == [
        ("ns/all", 1000, 1002),
        ("ns/web", 5, 1002),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("node_count: 3", "unknown key 'node_count'"),
        ("services: [{name: a, podz: 1}]", "service 'a': unknown key 'podz'"),
        ("services: [{name: a, pods: -1}]", "pods must be at least 0, not -1"),
        ("services: [{name: a, nodes: -4}]", "nodes must be at least 0, not -4"),
        ("services: [{name: a, pods: 1.5}]", "pods must be an integer"),
        ("services: [{name: a, nodes: '7,500'}]", "a count or a set"),
        ("[[watchers]]\nname='w'\nper_node=-2", "watcher 'w': per_node must be at least 0, not -2"),
        ("nodes = -3", "nodes must be at least 1, not -3"),
        ("services: [a, a]", "two services are named 'a'"),
        ("services: [a]", "--nodes"),
        ("nodes: 2\nservices: [{name: a, nodes: 3}]", "service 'a': it is on node 2"),
        ("services: [a]\nwatchers: [{name: w, services: b}]", "'b', which matches no service"),
        ("{kind: Service, metadata: {namespace: ns}}", "no metadata.name"),
        ("NAME  TYPE\nweb  ClusterIP", "-o json"),
        ('{"kind": "List", "items": []}', "there is no service"),
    ],
)
def test_bad_files_exit_2_with_one_line(cli, write, text, cause):
    status, out, err = cli("fanout", "--services", write(text))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_the_command_ranks_and_plots(cli, write, tmp_path):
    path, picture = write(TOML), tmp_path / "bytes.svg"
    document = json.loads(cli("fanout", path, "--json", "--plot", picture)[1])
    assert document["slices"]["bytes"] == 1100 * size(100) + 3 * size(3)
    assert [each["name"] for each in document["services"]] == ["exporter", "peers", "dns"]
    assert "<svg" in picture.read_text()
    table = cli("fanout", path, "--top", 1)[1]
    assert "exporter" in table
    assert "peers" not in table
    assert "would overwrite" in cli("fanout", path, "--plot", path)[2]


def test_a_daemonset_that_misses_a_few_nodes_grows_too(write):
    daemons = [item("DaemonSet", f"d{n}", status={"currentNumberScheduled": n}) for n in (100, 97, 50)]
    services = gs.read_services(write([*DUMP[:5], *daemons]))
    assert [w.pods for w in fanout.rank(services).watchers] == [100, 97, 50]
    assert [w.pods for w in fanout.rank(services, nodes=1000).watchers] == [1000, 1000, 50]


@pytest.mark.parametrize(
    "text", ["services: [{name: a, nodes: [4]}]", "services: [b]\nwatchers: [{name: a, nodes: 5}]"]
)
def test_a_node_beyond_the_cluster_is_refused_before_the_replay(cli, write, monkeypatch, text):
    monkeypatch.setattr(gs, "simulate", lambda *_, **__: pytest.fail("the replay began"))
    status, out, err = cli("simulate", "--generate", 1, "--nodes", 4, "--services", path := write(text))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert f"{path}: " in err
    assert "'a': it is on node 4" in err


def test_simulate_lays_the_services_out_once(cli, write, monkeypatch):
    calls, among = [], Pods.among
    monkeypatch.setattr(Pods, "among", lambda pods, size: calls.append(pods.count) or among(pods, size))
    path = write("services: [{name: a, pods: 3}]\nwatchers: [{name: w, pods: 2}]")
    assert cli("simulate", "--generate", 0.1, "--nodes", 4, "--services", path)[0] == 0
    assert sorted(calls) == [2, 3]
