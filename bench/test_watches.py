"""`Watch` and the audit log's reader against a real control plane. The kubelets are a stand-in.

The model's coefficients come from pods with 10 variables, and nodes with 20 images. None of these cases has those.
Each is told its objects' sizes only by a dump, as a user's would be.
"""

import asyncio
import json
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import pytest

from bench.watching import PATHS, staged
from gangsched import fanout
from gangsched.fanout._agents import Feeds, rank_agents
from gangsched.fanout._kinds import form_of
from gangsched.formats._usage import read_usage
from gangsched.formats.kubernetes._object_sizes import sizes_of
from tests.support.control_plane import Plane

pytestmark = pytest.mark.long

POLICY = Path(__file__).parents[1] / "deploy" / "audit-policy.yaml"
ENCODINGS = ("protobuf", "json")


class Case(NamedTuple):
    name: str
    pods: int
    variables: int
    labels: int
    images: int

    @property
    def scopes(self):
        pods = ("all", "own_node", f"namespace={self.name}", f"app={self.name}")
        nodes = ("all", "own_node", "example.com/feature-0=true")
        return [*product(["pods"], pods), *product(["nodes"], nodes), ("leases", "all")]


CASES = [
    Case("small", 12, 0, 2, 3),
    Case("medium", 30, 35, 25, 35),
    Case("large-and-long-named", 50, 120, 70, 50),
]


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plane")
    with Plane(folder, f"--audit-policy-file={POLICY}", f"--audit-log-path={folder / 'audit.log'}") as plane:
        plane.start_controllers("--kube-api-qps=30", "--kube-api-burst=3", names=("job",))
        yield plane


async def dumped(stage, path, kind):
    return [item | {"kind": kind, "apiVersion": "v1"} for item in (await stage.call("GET", path))["items"]]


async def play(plane, case):
    """The bytes that each watcher got at each event, and a dump of each kind. A node of its own has one pod."""
    nodes, received, got, dumps = [f"{case.name}-{i:03}" for i in range(case.pods)], defaultdict(list), {}, {}

    async def note(event):
        await stage.settle()
        got[event] = {key: sum(sizes) for key, sizes in received.items()}
        for sizes in received.values():
            sizes.clear()

    async with staged(plane) as stage:
        await stage.call("POST", "/api/v1/namespaces", {"metadata": {"name": case.name}})
        for node in nodes[1:]:
            await stage.join(node, case.labels, case.images)
        for (kind, scope), encoding in product(case.scopes, ENCODINGS):
            await stage.watch(kind, scope, nodes[0], encoding, received[kind, scope, encoding])
        await stage.join(nodes[0], case.labels, case.images)
        await note("node_join")
        pods = await stage.start_job(case.name, case.name, nodes, case.variables)
        await note("job_start")
        dumps["pods"] = await dumped(stage, f"/api/v1/namespaces/{case.name}/pods", "Pod")
        dumps["nodes"] = await dumped(stage, f"/api/v1/nodes?fieldSelector=metadata.name={nodes[1]}", "Node")
        dumps["leases"] = await dumped(
            stage, f"{PATHS['leases']}?fieldSelector=metadata.name={nodes[1]}", "Lease"
        )
        await stage.end_job(case.name, pods)
        await note("job_end")
    return got, dumps


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_bytes_of_a_job_and_of_a_join(plane, accuracy, case):
    got, dumps = asyncio.run(play(plane, case))
    labels = {"namespace": case.name, "app": case.name, "example.com/feature-0": "true"}
    for event, (kind, scope), encoding in product(got, case.scopes, ENCODINGS):
        form = form_of(encoding, metadata_only=False)
        size = round(fmean(sizes_of(item)[form] for item in dumps[kind]))
        watch = fanout.Watch(kind, [0], scope, encoding=encoding, object_bytes=size)
        if event == "node_join":
            changes = fanout.Changes(0, 0, "join")
            cost = fanout.count(
                [], changes, nodes=case.pods, absent=[0], watches=[watch], workloads=[labels]
            ).watches
        else:
            cost = fanout.event_cost(event, case.pods, [watch], count=case.pods, labels=labels)[kind]
        measured = got[event][kind, scope, encoding]
        assert bool(cost.bytes) == bool(measured)
        if measured:
            accuracy(f"{case.name}, {event}: {kind}, {scope}, {encoding}", cost.bytes, measured, within=0.05)


# Each agent's kind, its scope, and on how many of the nodes it runs.
AGENTS = {
    "log-shipper": ("pods", "all", 8),
    "team-exporter": ("pods", "namespace=audited", 5),
    "network-plugin": ("nodes", "all", 8),
    "dashboard": ("pods", "app=audited", 2),
    "device-plugin": ("pods", "own_node", 8),
    "node-labeller": ("nodes", "own_node", 8),
}


async def play_with_agents(plane, dump):
    nodes, received = [f"audited-{i}" for i in range(8)], defaultdict(list)
    async with staged(plane) as stage:
        await stage.call("POST", "/api/v1/namespaces", {"metadata": {"name": "audited"}})
        for node in nodes:
            await stage.join(node, 5, 10)
        (plane.folder / "audit.log").write_text("")
        for agent, (kind, scope, count) in AGENTS.items():
            for node in nodes[:count]:
                await stage.watch(
                    kind, scope, node, "json", received[agent], headers={"User-Agent": f"{agent}/v1"}
                )
        for node in nodes * 3:
            await stage.report(node)
        pods = await stage.start_job("audited", "audited", nodes, 20)
        items = await dumped(stage, "/api/v1/pods", "Pod") + await dumped(stage, "/api/v1/nodes", "Node")
        dump.write_text(json.dumps({"kind": "List", "apiVersion": "v1", "items": items}))
        await stage.end_job("audited", pods)
        await stage.settle()
    return {agent: sum(sizes) for agent, sizes in received.items()}


def test_the_audit_log_gives_the_watchers_and_their_order(tmp_path, accuracy):
    log, dump = tmp_path / "audit.log", tmp_path / "dump.json"
    with Plane(tmp_path, f"--audit-policy-file={POLICY}", f"--audit-log-path={log}") as plane:
        plane.start_controllers(names=("job",))
        measured = asyncio.run(play_with_agents(plane, dump))
    # Only a dump shows how many pods a label selector matches.
    for files, known in (([log], AGENTS.keys() - {"dashboard"}), ([log, dump], AGENTS)):
        usage = read_usage(map(str, files))
        found = {each.agent: (each.kind, each.scope, each.watchers) for each in usage.seen if each.watchers}
        assert {agent: found[agent] for agent in AGENTS} == AGENTS
        ranked = {each.name.partition(" ")[0]: each for each in rank_agents(Feeds(usage), 8, 8)}
        assert [name for name in ranked if name in known] == sorted(known, key=measured.get, reverse=True)
    for agent, size in measured.items():
        rate = sum(each.watch_bytes_per_second for each in ranked[agent].watches)
        accuracy(f"from the audit log and a dump: {agent}", round(rate * usage.seconds), size)
