"""Tells users why their pods wait, in conditions, Events and PodGroups, at a rate that cannot flood the server."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from gangsched.kube._api import MERGE, UNREACHABLE, Api, log, timestamp
from gangsched.kube._objects.config import LAST_GOOD, ConfigMap
from gangsched.kube._objects.conventions import GangKey
from gangsched.kube._objects.fields import Object
from gangsched.kube._objects.pods import PLAN_ANNOTATION, PlanRecord, Pod
from gangsched.kube._objects.store import Store
from gangsched.kube._settings import Settings

# An autoscaler adds nodes for a pod that is Unschedulable, so one that more nodes would not help has another reason.
UNSCHEDULABLE, WAITING_FOR_GANG = "Unschedulable", "WaitingForGang"
Words = tuple[str, str]  # A message, and its reason.
_WRITES_A_SECOND = 50
_SETTLE_SECONDS = 0.5  # A gang whose pods are still being created is not worth explaining.
# A change of cause is told at once. Otherwise the pause before a message is reworded doubles between these bounds,
# and is longer by a time for each pod that waits, which bounds the writes of a long queue.
_FIRST_PAUSE, _LAST_PAUSE, _PAUSE_FOR_A_POD = 2, 60, 0.2
_MAX_MESSAGE = 1000


@dataclass
class _Waiting:
    cause: str
    word: Callable[[], Words]
    pods: deque[str]  # Those that have yet to be looked at, for `message`.
    due: float
    everyone: Sequence[str]
    message: str | None = None
    reason: str = ""
    pause: float = _FIRST_PAUSE


class Reporter:
    def __init__(self, api: Api, store: Store, settings: Settings) -> None:
        self._api, self._store, self._settings = api, store, settings
        self._waiting: dict[GangKey, _Waiting] = {}
        self._events: deque[tuple[str, str, Object]] = deque(maxlen=1000)
        self._statuses: dict[GangKey, Object] = {}  # Those that PodGroups have yet to be given.

    def explain(self, key: GangKey, pods: Sequence[Pod], cause: str, word: Callable[[], Words]) -> None:
        """`word` gives the message, and is called only when that is to be written."""
        uids, old = [pod.uid for pod in pods], self._waiting.get(key)
        soon = time.monotonic() + _SETTLE_SECONDS
        if old is None or old.cause != cause:
            self._waiting[key] = _Waiting(cause, word, deque(), soon, uids)
            return
        if old.message is not None:
            old.pods.extend(set(uids).difference(old.everyone))
        elif len(uids) > len(old.everyone):
            old.due = soon
        old.word, old.everyone = word, uids

    def forget(self, key: GangKey) -> None:
        self._waiting.pop(key, None)

    def set_group_status(self, key: GangKey, status: Object | None) -> None:
        if status is None or self._settings.dry_run:
            self._statuses.pop(key, None)
        else:
            self._statuses[key] = status

    def _enqueue(self, method: str, path: str, body: Object) -> None:
        if not self._settings.dry_run:
            self._events.append((method, path, body))

    def keep_config(self, config: ConfigMap, text: str) -> None:
        body = {"metadata": {"uid": config.uid, "annotations": {LAST_GOOD: text}}}
        self._enqueue(MERGE, f"/api/v1/namespaces/{config.namespace}/configmaps/{config.name}", body)

    def keep_plan(self, pod: Pod, plan: PlanRecord) -> None:
        body = {
            "metadata": {"uid": pod.uid, "annotations": {PLAN_ANNOTATION: msgspec.json.encode(plan).decode()}}
        }
        self._enqueue(MERGE, f"{pod.path}/status", body)

    def tell(self, subject: Pod | ConfigMap, reason: str, message: str, *, warning: bool = False) -> None:
        """One Event. For a gang, it is on one of the pods."""
        now = timestamp()[:19] + "Z"
        event = {
            "metadata": {"generateName": f"{subject.name[:200]}."},
            "involvedObject": {
                "apiVersion": "v1",
                "kind": type(subject).__name__,
                "name": subject.name,
                "namespace": subject.namespace,
                "uid": subject.uid,
            },
            "reason": reason,
            "message": message[:_MAX_MESSAGE],
            "type": "Warning" if warning else "Normal",
            "source": {"component": self._settings.scheduler_name},
            "reportingComponent": self._settings.scheduler_name,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self._enqueue("POST", f"/api/v1/namespaces/{subject.namespace}/events", event)

    def _reword(self, key: GangKey, waiting: _Waiting, crowd: int) -> None:
        before, (message, reason) = waiting.message, waiting.word()
        waiting.message = message[:_MAX_MESSAGE]
        waiting.reason = reason if self._settings.mode == "bind" else "SchedulingGated"
        waiting.due = time.monotonic() + waiting.pause + crowd * _PAUSE_FOR_A_POD
        waiting.pause, waiting.pods = min(2 * waiting.pause, _LAST_PAUSE), deque(waiting.everyone)
        first = self._store.pods.get(waiting.everyone[0])
        if before is None:
            log.info("%s waits: %s", key, waiting.message)
            if first is not None and first.told != (waiting.reason, waiting.message):
                self.tell(first, "FailedScheduling", waiting.message, warning=True)

    async def _write(self, method: str, path: str, body: Object) -> int:
        reply = await self._api.request(method, path, body)
        if not reply.ok and reply.status not in (404, 409):
            self._api.warn(f"{method} {path} failed with {reply}")
        await asyncio.sleep(1 / _WRITES_A_SECOND)
        return reply.status

    async def _mark_one(self, waiting: _Waiting) -> bool:
        """Sets the condition on the next pod that lacks it. The version keeps it off one that has since been bound."""
        while waiting.pods and not self._settings.dry_run:
            pod = self._store.pods.get(waiting.pods.popleft())
            if pod is None or self._store.node_of(pod) or pod.told == (waiting.reason, waiting.message):
                continue
            condition = {
                "type": "PodScheduled",
                "status": "False",
                "reason": waiting.reason,
                "message": waiting.message,
            }
            if pod.told is None:
                condition["lastTransitionTime"] = timestamp()[:19] + "Z"
            body = {"metadata": {"resourceVersion": pod.version}, "status": {"conditions": [condition]}}
            if await self._write("PATCH", f"{pod.path}/status", body) == 409:
                waiting.pods.append(pod.uid)
            return True
        return False

    async def _write_status(self) -> None:
        """Older versions of Volcano's resource have no status of their own to write to."""
        status = self._statuses.pop(key := next(iter(self._statuses)))
        if (group := self._store.group_of(key)) is None:
            return
        if (code := await self._write(MERGE, f"{group.path}/status", {"status": status})) == 404:
            code = await self._write(MERGE, group.path, {"status": status})
        if code in (UNREACHABLE, 409, 429) or code >= 500:
            self._statuses.setdefault(key, status)

    async def run(self) -> None:
        """Gangs take turns, so that a large one does not keep the others untold."""
        while True:
            wrote, crowd = False, sum(len(waiting.everyone) for waiting in self._waiting.values())
            for key in [None, *self._waiting]:
                if self._events:
                    await self._write(*self._events.popleft())
                    wrote = True
                if self._statuses:
                    await self._write_status()
                    wrote = True
                if key is None or (waiting := self._waiting.get(key)) is None:
                    continue
                if time.monotonic() >= waiting.due and (waiting.message is None or not waiting.pods):
                    self._reword(key, waiting, crowd)
                    await asyncio.sleep(0)
                if self._waiting.get(key) is waiting:
                    wrote |= await self._mark_one(waiting)
            if not wrote:
                await asyncio.sleep(0.2)
