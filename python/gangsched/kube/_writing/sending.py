"""Sends the requests for a gang's pods, with a bounded number in flight."""

import asyncio
import itertools
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from gangsched.kube._api import Api, Reply, back_off
from gangsched.kube._objects.fields import Object
from gangsched.kube._objects.pods import Pod


@dataclass
class Batch:
    """Requests for the pods of one gang. Once one has run out of patience, the others are tried only once."""

    patience: float
    began: float = field(default_factory=time.monotonic, kw_only=True)

    def is_spent(self, since: float) -> bool:
        if time.monotonic() - since >= self.patience:
            self.patience = 0
        return not self.patience


class Sender:
    def __init__(self, api: Api, concurrency: int) -> None:
        self.api, self._concurrency, self._slots = api, concurrency, asyncio.Semaphore(concurrency)

    async def for_each(
        self, pods: Sequence[Pod], act: Callable[[Pod], Awaitable[str | None]], *, persevere: bool
    ) -> str | None:
        """Returns the first failure, and without `persevere` stops there."""
        remaining, failures = iter(pods), list[str]()

        async def worker() -> None:
            while (persevere or not failures) and (pod := next(remaining, None)):
                if failure := await act(pod):
                    failures.append(failure)

        async with asyncio.TaskGroup() as tasks:
            for _ in range(min(len(pods), self._concurrency)):
                tasks.create_task(worker())
        return next(iter(failures), None)

    async def persist(self, batch: Batch, attempt: Callable[[], Awaitable[Reply]]) -> Reply:
        """A server that is overloaded or away is waited for in the slot, which slows every gang down.

        A 500 is most often a webhook's, and about this pod, so the slot goes to others meanwhile.
        """
        since, failures = None, itertools.count()
        while True:
            async with self._slots:
                since = since or time.monotonic()
                reply = await attempt()
                if not reply.passing or batch.is_spent(since):
                    return reply
                self.api.warn(f"a write will be tried again after {reply}")
                if reply.status != 500:
                    await back_off(next(failures), reply.retry_after)
                    continue
            await back_off(next(failures), reply.retry_after)

    async def look_up(self, pod: Pod) -> Object | None:
        """The pod as it is now, unless it is gone."""
        failures = itertools.count()
        while (
            reply := await self.persist(Batch(math.inf), partial(self.api.once, "GET", pod.path))
        ).status not in (200, 404):
            self.api.warn(f"could not read pod {pod.name}: {reply}")
            await back_off(next(failures))
        return reply.json() if reply.ok and reply.json()["metadata"]["uid"] == pod.uid else None
