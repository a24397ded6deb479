"""Carries out a plan: it binds the pods, or narrows each to its node and lifts its gate."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec

from gangsched.kube._api import MERGE, Reply, log, timestamp
from gangsched.kube._metrics import Metrics
from gangsched.kube._objects.fields import Object, dig
from gangsched.kube._objects.nodes import NOMINATED_TAINT
from gangsched.kube._objects.pods import NODE_ANNOTATION, PLAN_ANNOTATION, Pod, promised_node
from gangsched.kube._objects.rules import REQUIRED
from gangsched.kube._objects.store import Store
from gangsched.kube._settings import Settings
from gangsched.kube._writing.sending import Batch, Sender

_CONFLICT_TRIES = 5  # For a pod that others keep changing while it is being bound.
_NOT_SENT = Reply(412, b"")


@dataclass
class Placing(Batch):
    nodes: dict[str, str]  # By the pod's uid.
    taints: dict[str, set[str]]  # Those that each node had when it was chosen.
    record: str


def narrowed(pod: Pod, node: str) -> Object:
    """The changes to its spec. Those are all that the server allows a gated pod: it may only be given more terms."""
    where = msgspec.json.decode(pod.where)
    pin = {"key": "metadata.name", "operator": "In", "values": [node]}
    terms = dig(where, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
    pinned = [term and term | {"matchFields": [*term.get("matchFields", ()), pin]} for term in terms or ()]
    toleration = {"key": NOMINATED_TAINT, "operator": "Exists", "effect": "NoSchedule"}
    return {
        "schedulingGates": None,
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": pinned or [{"matchFields": [pin]}]}}},
        "tolerations": [*where.get("tolerations", ()), toleration],
    }


class Binder:
    def __init__(
        self,
        sender: Sender,
        store: Store,
        settings: Settings,
        metrics: Metrics,
        is_sound: Callable[[str], bool],
        is_current: Callable[[], bool],
    ) -> None:
        self._sender, self._store, self._settings, self._metrics = sender, store, settings, metrics
        self._is_sound, self._is_current = is_sound, is_current

    async def bind(self, name: str, pods: Sequence[Pod], plan: Placing, *, inspected: bool) -> str | None:
        """Returns why it failed.

        Permissions are the same for all the pods, so one dry run tests them. Only a webhook or a policy, by which the
        request is `inspected`, can refuse one pod and not another.
        """
        began, failure, for_each = time.monotonic(), None, self._sender.for_each
        if len(pods) > 1:  # One binding is all or nothing as it is.
            failure = await for_each(
                pods if inspected else pods[:1], partial(self._rehearse, plan), persevere=False
            )
            failure = failure or await for_each(pods, partial(self._obstacle, plan), persevere=False)
        if failure:
            for pod in pods:
                self._store.assume(pod.uid, None)
        elif not (failure := await for_each(pods, partial(self._bind_pod, plan), persevere=True)):
            self._metrics.binding.observe(time.monotonic() - began)
            verb = "bound" if self._settings.mode == "bind" else "lifted the gates of"
            log.info("%s %d pods of %s in %.2f s", verb, len(pods), name, time.monotonic() - began)
        return failure

    async def _send(self, plan: Placing, pod: Pod, version: str | None) -> Reply:
        """Without the pod's version, it is a dry run."""
        node, query = plan.nodes[pod.uid], {} if version else {"dryRun": "All"}
        metadata: Object = {"uid": pod.uid, "annotations": {PLAN_ANNOTATION: plan.record}}
        metadata |= {"resourceVersion": version} if version else {}
        if self._settings.mode == "gate":
            metadata["annotations"][NODE_ANNOTATION] = node
            return await self._sender.api.once(
                MERGE, pod.path, {"metadata": metadata, "spec": narrowed(pod, node)}, query
            )
        body = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": metadata | {"name": pod.name},
            "target": {"kind": "Node", "name": node},
        }
        return await self._sender.api.once("POST", f"{pod.path}/binding", body, query)

    async def _rehearse(self, plan: Placing, pod: Pod) -> str | None:
        reply = await self._sender.persist(plan, partial(self._send, plan, pod, None))
        return None if reply.ok else f"the binding of pod {pod.name} was refused with {reply}"

    async def _obstacle(self, plan: Placing, pod: Pod) -> str | None:
        """The server checks nothing about the node, so this is the last look at it.

        It waits while a watch is down, or the host has yet to charge another scheduler's pod there.
        """
        store, name = self._store, plan.nodes[pod.uid]
        while not self._is_current() or name in store.stale_nodes or name in store.stale_owners:
            await asyncio.sleep(0.02)
        if pod.uid not in store.pods or store.pods[pod.uid].terminating:
            return f"pod {pod.name} was deleted"
        sound = self._is_sound(name) and plan.taints[name].issuperset(store.nodes[name].taints)
        return None if sound else f"node {name} changed"

    async def _bind_pod(self, plan: Placing, pod: Pod) -> str | None:
        """Its room is given back only once it is sure to be unbound, and to stay so."""
        version, doubtful, obstacle = self._store.pods.get(pod.uid, pod).version, False, None

        async def attempt() -> Reply:
            nonlocal doubtful, obstacle
            if obstacle := await self._obstacle(plan, pod):
                return _NOT_SENT
            reply = await self._send(plan, pod, version)
            doubtful |= reply.doubtful
            return reply

        for tries_left in reversed(range(_CONFLICT_TRIES)):
            if (reply := await self._sender.persist(plan, attempt)).ok:
                break
            if doubtful and reply.status != 409:
                await self._fence(plan, pod, version)
            found = await self._sender.look_up(pod) if doubtful or reply.status == 409 else None
            if found and (found["spec"].get("nodeName") or promised_node(found, self._settings)):
                # A reply was lost. The watch will say where it is.
                break
            if not (
                found
                and reply.status == 409
                and found["metadata"]["resourceVersion"] != version
                and tries_left
            ):
                self._store.assume(pod.uid, None)
                return obstacle or f"the binding of pod {pod.name} was refused with {reply}"
            version = found["metadata"]["resourceVersion"]
        self._metrics.bound.inc()
        return None

    async def _fence(self, plan: Placing, pod: Pod, version: str) -> None:
        """Moves the pod on from the version that a binding still on its way requires."""
        message = f"Its binding to {plan.nodes[pod.uid]} was given up at {timestamp()}."
        condition = {
            "type": "PodScheduled",
            "status": "False",
            "reason": "SchedulerError",
            "message": message,
        }
        body = {"metadata": {"resourceVersion": version}, "status": {"conditions": [condition]}}
        batch = Batch(self._settings.gang_timeout)
        await self._sender.persist(batch, partial(self._sender.api.once, "PATCH", f"{pod.path}/status", body))
