"""The fan-out model against a real control plane, at sizes and name lengths that it was not taken from.

Nodes join and leave one at a time. There are no kubelets, so the benchmark writes what they would.
"""

import asyncio
import random
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import product

import aiohttp
import numpy as np
import pytest

from gangsched import fanout
from tests.support.control_plane import Plane

pytestmark = pytest.mark.long

CHANGES, STEADY_WATCHERS = 16, 3
PATHS = {
    "endpoints_truncated": "/api/v1/namespaces/{}/endpoints",
    "slices": "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices",
}
MEDIA = {"protobuf": "application/vnd.kubernetes.protobuf", "json": "application/json"}
FEEDS = list(product(PATHS, MEDIA))


@dataclass(frozen=True)
class Case:
    nodes: int
    namespace: str
    service: str
    node_name: str

    def names(self, node):
        """The IP, the node's name and the pod's."""
        ip = f"10.1.{100 + node // 150}.{100 + node % 150}"
        return ip, self.node_name.format(node), f"{self.service}-{node:05}"

    @property
    def name_bytes(self):
        return len("".join([*self.names(0), self.namespace]))


CASES = [
    Case(37, "ops", "dns", "n{:02}"),
    Case(199, "gpu-operator", "nvidia-dcgm-exporter", "h100-worker-{:04}.dc1.internal"),
    Case(
        640, "observability", "kube-prometheus-stack-node-exporter", "gke-research-a3-highgpu-8g-pool-{:013}"
    ),
    Case(930, "cluster-dns", "node-local-dns", "ip-10-0-{:04}.ec2.internal"),
    Case(1130, "logging", "fluent-bit", "worker-{:04}"),
]


class Watcher:
    """Adds the bytes of each event's body, without HTTP's framing, to `received`."""

    def __init__(self, reply, encoding, received):
        self.reply, self.encoding, self.received, self.events = reply, encoding, received, 0
        self.task = asyncio.create_task(self.read())

    async def read(self):
        body = self.reply.content
        while True:
            if self.encoding == "json":
                size = len(await body.readline())
                assert size, "the server closed a watch"
            else:
                size = 4 + len(await body.readexactly(int.from_bytes(await body.readexactly(4), "big")))
            self.received.append(size)
            self.events += 1

    def close(self):
        if self.task.done():
            self.task.result()
        self.task.cancel()
        self.reply.close()


class Cluster:
    """One service, with a pod on each node. A node that watches does so in each of `FEEDS`."""

    def __init__(self, session, case):
        self.session, self.case, self.home = session, case, f"/api/v1/namespaces/{case.namespace}"
        self.paths = {mode: path.format(case.namespace) for mode, path in PATHS.items()}
        self.watchers = {}  # (node, mode, encoding) -> Watcher
        self.received = {feed: [] for feed in FEEDS}
        self.listed = dict.fromkeys(FEEDS, 0)

    async def call(self, method, path, body=None):
        headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else None
        async with self.session.request(method, path, json=body, headers=headers) as reply:
            assert reply.ok, await reply.text()
            return await reply.json()

    async def add(self, node):
        ip, node_name, name = self.case.names(node)
        spec = {"nodeName": node_name, "containers": [{"name": "main", "image": "none"}]}
        await self.call("POST", "/api/v1/nodes", {"metadata": {"name": node_name}})
        pod = {"metadata": {"name": name, "labels": {"app": "agent"}}, "spec": spec}
        await self.call("POST", f"{self.home}/pods", pod)
        # The controllers copy this time, in whole seconds, so no two joins share one.
        since = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(seconds=node)
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": since.isoformat()}
        status = {"phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}], "conditions": [ready]}
        await self.call("PATCH", f"{self.home}/pods/{name}/status", {"status": status})

    async def start(self):
        """Returns the nodes in the order in which the model packs them: those of full slices first."""
        case = self.case
        await self.call("POST", "/api/v1/namespaces", {"metadata": {"name": case.namespace}})
        await asyncio.gather(*map(self.add, range(case.nodes)))
        await asyncio.sleep(1)  # For the controllers to hear of the last pod.
        spec = {"selector": {"app": "agent"}, "ports": [{"name": "http", "port": 8080}]}
        await self.call("POST", f"{self.home}/services", {"metadata": {"name": case.service}, "spec": spec})
        async with asyncio.timeout(60):
            while True:
                await asyncio.sleep(0.3)
                whole, sliced = [(await self.call("GET", path))["items"] for path in self.paths.values()]
                slices = sorted((each["endpoints"] or [] for each in sliced), key=len, reverse=True)
                if whole and sum(map(len, slices)) == case.nodes:
                    return [int(end["targetRef"]["name"][-5:]) for each in slices for end in each]

    async def watch(self, node):
        """Lists and then watches. Returns the bytes of each list."""
        sizes = {}
        for mode, encoding in FEEDS:
            path, headers = self.paths[mode], {"Accept": MEDIA[encoding], "Accept-Encoding": "identity"}
            async with self.session.get(path, headers=headers, raise_for_status=True) as reply:
                sizes[mode, encoding] = len(await reply.read())
            version = (await self.call("GET", f"{path}?limit=1"))["metadata"]["resourceVersion"]
            query = {"watch": "1", "resourceVersion": version}
            reply = await self.session.get(path, params=query, headers=headers, raise_for_status=True)
            assert reply.content_type == MEDIA[encoding]
            self.watchers[node, mode, encoding] = Watcher(reply, encoding, self.received[mode, encoding])
        return sizes

    async def settle(self, action, modes):
        """Waits for an event on each watch in `modes`, and then for a pause. Endpoints may send nothing."""
        before = {key: watcher.events for key, watcher in self.watchers.items() if key[1] in modes}
        await action
        start = time.monotonic()
        while silent := {key[1] for key, events in before.items() if self.watchers[key].events == events}:
            waited = time.monotonic() - start
            assert waited < 30, "a change did not reach the watchers"
            if "slices" not in silent and waited > 1.5:
                break
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)

    async def join(self, node):
        await self.settle(self.add(node), PATHS)
        for feed, size in (await self.watch(node)).items():
            self.listed[feed] += size

    async def leave(self, node):
        for key in [key for key in self.watchers if key[0] == node]:
            self.watchers.pop(key).close()
        _, node_name, name = self.case.names(node)
        await self.settle(self.call("DELETE", f"{self.home}/pods/{name}"), PATHS)
        await self.settle(self.call("DELETE", f"{self.home}/pods/{name}?gracePeriodSeconds=0"), ["slices"])
        await self.call("DELETE", f"/api/v1/nodes/{node_name}")


def script(nodes):
    """The changes and the watchers, in the model's numbers. Joiners watch, and so does every other leaver."""
    rng = random.Random(nodes)
    kinds = ["join", "join", *rng.sample(["join", "leave"] * (CHANGES // 2 - 1), CHANGES - 2)]
    joiners = range(nodes, nodes + kinds.count("join"))
    chosen = rng.sample(range(nodes), STEADY_WATCHERS + kinds.count("leave"))
    steady, leavers = chosen[:STEADY_WATCHERS], chosen[STEADY_WATCHERS:]
    turns = {"join": iter(joiners), "leave": iter(leavers)}
    return [(next(turns[kind]), kind) for kind in kinds], [*steady, *leavers[::2]], joiners


async def drive(plane, case, changes, watchers, joiners):
    """For each feed: the events and bytes that each change sent to all watchers, and the bytes of lists."""
    async with aiohttp.ClientSession(
        plane.url,
        headers=plane.headers(),
        connector=aiohttp.TCPConnector(ssl=plane.tls),
        read_bufsize=1 << 20,  # An event in JSON is one line.
    ) as session:
        cluster, sent = Cluster(session, case), {feed: [] for feed in FEEDS}
        real = [*await cluster.start(), *joiners]
        try:
            for node in watchers:
                await cluster.watch(real[node])
            for node, kind in changes:
                await (cluster.join if kind == "join" else cluster.leave)(real[node])
                for feed, sizes in cluster.received.items():
                    sent[feed].append((len(sizes), sum(sizes)))
                    sizes.clear()
        finally:
            for watcher in cluster.watchers.values():
                watcher.close()
    await asyncio.sleep(1)  # TLS connections finish closing after their session does.
    return sent, cluster.listed


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with Plane(tmp_path_factory.mktemp("plane")) as plane:
        plane.start_controllers()
        yield plane


@pytest.mark.parametrize("case", CASES, ids=lambda case: str(case.nodes))
def test_bytes_of_joins_and_leaves(plane, accuracy, case):
    changes, watchers, joiners = script(case.nodes)
    sent, listed = asyncio.run(drive(plane, case, changes, watchers, joiners))
    service = fanout.Service(range(joiners.stop), [*watchers, *joiners])
    stream = fanout.Changes(range(CHANGES), *zip(*changes, strict=True))
    for mode, encoding in FEEDS:
        sizes = fanout.Sizes.measured(encoding, name_bytes=case.name_bytes, service_bytes=len(case.service))
        result = fanout.count([service], stream, mode=mode, sizes=sizes, absent=joiners)
        events, size = np.array(sent[mode, encoding]).T
        worst = max(result.over_time.bytes / np.maximum(size, 1) - 1, key=abs)
        what = f"{case.nodes:,} nodes, S = {case.name_bytes}, {mode.partition('_')[0]}, {encoding}"
        note = f"{result.events} against {events.sum()} events; worst change {worst:+.1%}"
        if result.truncated_range:
            low, high = result.truncated_range
            note += f"; {low:,} to {high:,} {'holds' if low <= size.sum() <= high else 'MISSES'} it"
        target = None if result.truncated_range else 0.03
        accuracy(f"{what}: watches", result.bytes, int(size.sum()), within=target, note=note)
        accuracy(f"{what}: lists", result.first_lists.bytes, listed[mode, encoding], within=0.03)
        if mode == "slices" or case.nodes < 1000:  # Once Endpoints are cut, their writes depend on timing.
            assert result.events == events.sum()
