"""The work on gangs that is in hand: bindings and evictions."""

import asyncio
import secrets
import time
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec

from gangsched.kube._api import Api, log
from gangsched.kube._metrics import Metrics
from gangsched.kube._objects.conventions import GangKey
from gangsched.kube._objects.pods import PlanRecord, Pod
from gangsched.kube._objects.store import Store
from gangsched.kube._settings import Settings
from gangsched.kube._writing.binding import Binder, Placing
from gangsched.kube._writing.eviction import evict
from gangsched.kube._writing.nominating import Nominator
from gangsched.kube._writing.sending import Batch, Sender
from gangsched.kube._writing.status import Reporter

# For each gang: None if the work was done, why it failed, or empty text if it was called off for another's sake.
Outcomes = dict[GangKey, str | None]
Work = Callable[[], Coroutine[Any, Any, Outcomes]]
_REASONS = {"preemption": "Preempted", "incomplete": "GangIncomplete", "unbound": "GangIncomplete"}


class Writer:
    """A gang has one piece of work at a time. While it does, it is among `busy`."""

    def __init__(
        self, api: Api, store: Store, reporter: Reporter, settings: Settings, metrics: Metrics
    ) -> None:
        self._store, self._reporter, self._settings, self._metrics = store, reporter, settings, metrics
        self._work: asyncio.Queue[Work] = asyncio.Queue()
        self.busy: set[GangKey] = set()
        self.outcomes: Outcomes = {}  # Until the host looks.
        self.draining = False  # Whether new work is left to the next leader.
        self.is_sound: Callable[[str], bool] = lambda node: True
        self.is_current: Callable[[], bool] = lambda: True
        self.sees_admission: Callable[[], bool] = lambda: False
        self._sender = Sender(api, settings.concurrency)
        self.nominator = Nominator(self._sender, store)
        checks = (lambda node: self.is_sound(node)), (lambda: self.is_current())
        self._binder = Binder(self._sender, store, settings, metrics, *checks)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            if not self._settings.dry_run:
                tasks.create_task(self.nominator.run())
            while True:
                tasks.create_task(self._do(await self._work.get()))

    def _begin(self, keys: Collection[GangKey], work: Work) -> None:
        if not self.draining:
            self.busy.update(keys)
            self._work.put_nowait(work)

    async def _do(self, work: Work) -> None:
        for key, outcome in (await work()).items():
            self.outcomes[key] = outcome
            self.busy.discard(key)
            self._store.touch(key)

    def bind(self, key: GangKey, plan: Sequence[tuple[Pod, str]], minimum: int) -> None:
        """From now on the pods count as bound, unless the server refuses."""
        for pod, node in plan:
            self._store.assume(pod.uid, node)
        if self._settings.dry_run:
            log.info("would bind %s: %s", key, ", ".join(f"{pod.name} to {node}" for pod, node in plan))
            return
        whole = Placing(
            self._settings.gang_timeout,
            {pod.uid: node for pod, node in plan},
            {node: set(self._store.nodes[node].taints) for _, node in plan},
            msgspec.json.encode(
                PlanRecord(secrets.token_hex(6), key.name, len(plan), minimum, int(time.time()))
            ).decode(),
        )
        self._begin([key], partial(self._bind, key, [pod for pod, _ in plan], whole))

    async def _bind(self, key: GangKey, pods: Sequence[Pod], plan: Placing) -> Outcomes:
        inspected = not self.sees_admission() or any(self._store.admission.values())
        if not (failure := await self._binder.bind(str(key), pods, plan, inspected=inspected)):
            verb = "Bound" if self._settings.mode == "bind" else "Lifted the gates of"
            self._reporter.tell(pods[0], "Scheduled", f"{verb} {len(pods):,} pods of gang {key.name}.")
        return {key: failure}

    def evict(self, victims: Mapping[GangKey, Sequence[Pod]], cause: str, message: str) -> None:
        """`message` has braces for a gang's name."""
        for key, pods in victims.items() if self._settings.dry_run else ():
            log.info("would evict %d pods of %s: %s", len(pods), key, message.format(key.name))
        if not self._settings.dry_run:
            self._begin(victims, partial(self._evict, victims, cause, message))

    async def _evict(self, victims: Mapping[GangKey, Sequence[Pod]], cause: str, message: str) -> Outcomes:
        """Half of a working gang is of no use to anyone, so it first asks whether all of them may go."""
        send = partial(evict, self._sender, Batch(self._settings.gang_timeout))
        refusals = await asyncio.gather(*(send(pods, self._metrics, None) for pods in victims.values()))
        if any(refusals):
            return {key: refusal or "" for key, refusal in zip(victims, refusals, strict=True)}
        if cause == "preemption":
            await self.nominator.write()
        for key, pods in victims.items():
            log.warning("evicting %d pods of %s: %s", len(pods), key, message.format(key.name))
            self._reporter.tell(pods[0], _REASONS[cause], message.format(key.name), warning=True)
        failures = await asyncio.gather(*(send(pods, self._metrics, cause) for pods in victims.values()))
        return dict(zip(victims, failures, strict=True))
