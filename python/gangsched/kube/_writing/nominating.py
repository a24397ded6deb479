"""Keeps other schedulers off the room that a gang has preempted for.

kube-scheduler heeds `nominatedNodeName` only on its own pods, so the nodes also get a taint. Both are compared with
what the server has, so those that an earlier leader left behind are taken off.
"""

import asyncio
from collections.abc import Container, Sequence
from functools import partial

from gangsched.kube._api import MERGE
from gangsched.kube._objects.conventions import GangKey
from gangsched.kube._objects.nodes import NOMINATED_TAINT
from gangsched.kube._objects.pods import Pod
from gangsched.kube._objects.store import Store
from gangsched.kube._writing.sending import Batch, Sender

_PATIENCE_SECONDS = 5
_PAUSE_SECONDS = 0.25


class Nominator(dict[GangKey, Sequence[tuple[Pod, str]]]):
    """The plan of each gang that has a nomination."""

    def __init__(self, sender: Sender, store: Store) -> None:
        self._sender, self._store = sender, store
        self._informed = False  # Whether the host has said what it wants, even if that is nothing.
        self._lock = asyncio.Lock()

    def nominate(self, key: GangKey, plan: Sequence[tuple[Pod, str]]) -> None:
        self[key] = plan

    def note_start(self, key: GangKey, plan: Sequence[tuple[Pod, str]]) -> None:
        """The taints on its nodes stay until its pods are bound."""
        if seats := [(pod, node) for pod, node in plan if node in self._store.tainted]:
            self[key] = seats

    def keep_only(self, keys: Container[GangKey]) -> None:
        self._informed = True
        for key in [key for key in self if key not in keys]:
            del self[key]

    async def _taint(self, batch: Batch, name: str, *, present: bool) -> bool:
        """Taints are replaced as one list, so the node's version must not have changed."""
        path, api = f"/api/v1/nodes/{name}", self._sender.api
        reply = await self._sender.persist(batch, partial(api.once, "GET", path))
        if reply.ok:
            node = reply.json()
            taints = [each for each in node["spec"].get("taints") or () if each["key"] != NOMINATED_TAINT]
            taints += [{"key": NOMINATED_TAINT, "effect": "NoSchedule"}] * present
            body = {
                "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
                "spec": {"taints": taints},
            }
            reply = await self._sender.persist(batch, partial(api.once, MERGE, path, body))
        if reply.status == 409 and not batch.is_spent(batch.began):
            return await self._taint(batch, name, present=present)
        if not reply.ok and reply.status != 404:
            api.warn(f"could not change the taints of node {name}: {reply}")
        return reply.ok

    async def _mark(self, batch: Batch, pod: Pod, node: str) -> bool:
        body = {"metadata": {"uid": pod.uid}, "status": {"nominatedNodeName": node or None}}
        return (
            await self._sender.persist(
                batch, partial(self._sender.api.once, MERGE, f"{pod.path}/status", body)
            )
        ).ok

    async def write(self) -> bool:
        """Returns whether all went well."""
        async with self._lock:
            store, batch = self._store, Batch(_PATIENCE_SECONDS)
            wanted = {pod.uid: node for plan in self.values() for pod, node in plan}
            nodes = {node for node in wanted.values() if node in store.listed_nodes}
            pods = [pod for each in store.nominated.values() for pod in each.values() if pod.gang]
            pods += [store.pods[uid] for uid in wanted if uid in store.pods and not store.pods[uid].nominated]
            writes = [self._taint(batch, name, present=name in nodes) for name in nodes ^ store.tainted]
            writes += [
                self._mark(batch, pod, wanted.get(pod.uid, ""))
                for pod in pods
                if pod.nominated != wanted.get(pod.uid, "") and not store.node_of(pod)
            ]
            return all(await asyncio.gather(*writes))

    async def run(self) -> None:
        while True:
            await asyncio.sleep(
                _PAUSE_SECONDS if not self._informed or await self.write() else _PATIENCE_SECONDS
            )
