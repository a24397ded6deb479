"""Plays a job and a node's life on a real control plane, while real watchers count what they receive."""

import asyncio
import itertools
from contextlib import asynccontextmanager

import aiohttp

from bench import kubelet_writes as writes
from bench.test_control_plane import MEDIA, Watcher

PATHS = {
    "pods": "/api/v1{}/pods",
    "nodes": "/api/v1/nodes",
    "leases": "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases",
    "events": "/api/v1{}/events",
}
_OWN = {"pods": "spec.nodeName", "nodes": "metadata.name", "leases": "metadata.name"}
_AGENT = {"User-Agent": "kubelet/v1.34.3"}


def request_of(kind, scope, node):
    """The path and the query of a watch with one of `fanout.Watch`'s scopes."""
    namespace = f"/namespaces/{scope.partition('=')[2]}" if scope.startswith("namespace=") else ""
    if scope == "own_node":
        return PATHS[kind].format(""), {"fieldSelector": f"{_OWN[kind]}={node}"}
    return PATHS[kind].format(namespace), {} if namespace or scope == "all" else {"labelSelector": scope}


class Stage:
    def __init__(self, session):
        self.session, self.watchers, self._seconds = session, [], itertools.count()

    async def call(self, method, path, body=None, *, agent=_AGENT):
        kind = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        async with self.session.request(method, path, json=body, headers=kind | agent) as reply:
            assert reply.ok, await reply.text()
            return await reply.json()

    def _accept(self, encoding, form):
        return MEDIA[encoding] + (f";as={form};g=meta.k8s.io;v=v1" if form else "")

    async def listed(self, kind, scope, node, encoding, *, limit=None, gzip=False, metadata_only=False):
        """The bytes on the wire, and the number of pages."""
        path, query = request_of(kind, scope, node)
        headers = {"Accept": self._accept(encoding, metadata_only and "PartialObjectMetadataList")}
        headers["Accept-Encoding"], query = (
            "gzip" if gzip else "identity",
            query | ({"limit": limit} if limit else {}),
        )
        sizes = []
        while not sizes or query.get("continue"):
            async with self.session.get(path, params=query, headers=headers, auto_decompress=False) as reply:
                sizes.append(len(await reply.read()))
            async with self.session.get(path, params=query) as reply:
                query["continue"] = (await reply.json())["metadata"].get("continue", "")
        return sum(sizes), len(sizes)

    async def watch(self, kind, scope, node, encoding, received, *, metadata_only=False, headers=None):
        """From now on, the size of each event is added to `received`."""
        path, query = request_of(kind, scope, node)
        version = (await self.call("GET", f"{path}?limit=1"))["metadata"]["resourceVersion"]
        reply = await self.session.get(
            path,
            params=query | {"watch": "true", "resourceVersion": version},
            headers={"Accept": self._accept(encoding, metadata_only and "PartialObjectMetadata")}
            | (headers or {}),
            raise_for_status=True,
        )
        self.watchers.append(Watcher(reply, encoding, received))

    async def settle(self):
        before = None
        while before != (before := sum(watcher.events for watcher in self.watchers)):
            await asyncio.sleep(0.5)

    def close(self):
        while self.watchers:
            self.watchers.pop().close()

    async def tell(self, kind, subject, node, messages):
        path = f"/api/v1/namespaces/{subject['metadata'].get('namespace', 'default')}/events"
        for reason, message in messages.items():
            await self.call("POST", path, writes.event(kind, subject, node, reason, message.format(node)))

    async def report(self, name, *, ready=True):
        conditions = writes.node_conditions(
            ready=ready, at=f"2026-01-01T00:{next(self._seconds) % 60:02}:00Z"
        )
        await self.call("PATCH", f"/api/v1/nodes/{name}/status", {"status": {"conditions": conditions}})

    async def join(self, name, labels, images):
        """The kubelet registers, controllers give it a range of addresses and a TTL, and it turns ready."""
        taint = {
            "taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]
        }  # As admission adds it.
        made = await self.call("POST", "/api/v1/nodes", writes.node(name, labels, images) | {"spec": taint})
        path, manager = f"/api/v1/nodes/{name}", {"User-Agent": "kube-controller-manager/v1.34.3"}
        await self.call("POST", PATHS["leases"], writes.lease(made))
        await self.call(
            "PATCH", path, {"spec": {"podCIDR": "10.1.12.0/24", "podCIDRs": ["10.1.12.0/24"]}}, agent=manager
        )
        await self.call(
            "PATCH", path, {"metadata": {"annotations": {"node.alpha.kubernetes.io/ttl": "0"}}}, agent=manager
        )
        await self.report(name)
        await self.call("PATCH", path, {"spec": {"taints": None}}, agent=manager)
        await self.tell("Node", made, name, writes.NODE_EVENTS)

    async def beat(self, name):
        renewed = {"spec": {"renewTime": writes.now("%Y-%m-%dT%H:%M:%S.%fZ")}}
        await self.call("PATCH", f"{PATHS['leases']}/{name}", renewed)

    async def leave(self, name):
        await self.call("DELETE", f"/api/v1/nodes/{name}")
        await self.call("DELETE", f"{PATHS['leases']}/{name}")

    async def _pods(self, namespace, wanted):
        async with asyncio.timeout(60):
            while not wanted(
                pods := (await self.call("GET", f"/api/v1/namespaces/{namespace}/pods"))["items"]
            ):
                await asyncio.sleep(0.2)
        return pods

    async def _each_pod(self, pods, *stages):
        """One at a time, since the server closes a watch that falls behind."""
        for pod, stage in itertools.product(pods, stages):
            path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}/status"
            await self.call("PATCH", path, {"status": writes.pod_status(pod, stage)})

    async def start_job(self, namespace, name, nodes, variables):
        """The real controller creates a pod for each of the nodes."""
        await self.call(
            "POST", f"/apis/batch/v1/namespaces/{namespace}/jobs", writes.job(name, len(nodes), variables)
        )
        pods = await self._pods(namespace, lambda pods: len(pods) == len(nodes))
        for pod, node in zip(pods, nodes, strict=True):
            binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": node}}
            await self.call(
                "POST", f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}/binding", binding
            )
            await self.tell("Pod", pod, node, writes.pod_events(pod, node))
        await self._each_pod(pods, "creating", "running")
        return pods

    async def end_job(self, namespace, pods):
        await self._each_pod(pods, "exited", "succeeded")
        await self._pods(namespace, lambda pods: not any(pod["metadata"].get("finalizers") for pod in pods))
        for pod in pods:  # As the garbage collector does.
            await self.call("DELETE", f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}")


@asynccontextmanager
async def staged(plane):
    connector = aiohttp.TCPConnector(ssl=plane.tls, limit=0)
    async with aiohttp.ClientSession(
        plane.url, headers=plane.headers(), connector=connector, read_bufsize=1 << 20
    ) as session:
        stage = Stage(session)
        try:
            yield stage
        finally:
            stage.close()
    await asyncio.sleep(1)  # TLS connections finish closing after their session does.
