"""Runs a replica: it campaigns, and schedules for as long as it leads."""

import asyncio
import contextlib
import gc
import signal
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from gangsched.kube._api import Api, connect, log
from gangsched.kube._deciding.history import History
from gangsched.kube._deciding.host import Host
from gangsched.kube._leader import Election
from gangsched.kube._metrics import Metrics, serving
from gangsched.kube._objects.store import Store
from gangsched.kube._settings import Settings
from gangsched.kube._watching import Informers
from gangsched.kube._writing.status import Reporter
from gangsched.kube._writing.writer import Writer

_TICK_SECONDS = 0.02  # Changes that come together share a pass.
_IDLE_SECONDS = 0.5
_YOUNG_OBJECTS = 200_000  # More than a page of a list holds, so that those are freed before any collection.
_DRAIN_SECONDS = 20  # A pod is given 30 to stop.


async def _until_first(*work: Coroutine[Any, Any, object]) -> object:
    """Runs them all until one ends, and passes on its result or its error."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    results = [task.result() for task in tasks if task in done]
    return results[0]


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await asyncio.sleep(0.05)


async def _until_news(store: Store, writer: Writer) -> None:
    """The echoes of a gang's own bindings are not worth a pass each. They wait for the regular one."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_IDLE_SECONDS):
            while not store.stale_nodes and store.stale_owners.keys() <= writer.busy:
                store.changed.clear()
                await store.changed.wait()


class Replica:
    def __init__(
        self,
        settings: Settings,
        rules: Mapping[str, Any],
        api: Api,
        metrics: Metrics,
        history: History | None,
    ) -> None:
        self._settings, self._rules, self._api, self._metrics, self._history = (
            settings,
            rules,
            api,
            metrics,
            history,
        )
        self._informers: Informers | None = None
        self._scheduling = False
        self._writer: Writer | None = None
        self._election = None if settings.dry_run else Election(api, settings)
        api.may_write = lambda: self._election is not None and self._election.leads()

    def ready(self) -> bool:
        """A replica that stands by is ready, or it would hold up a rolling update."""
        current = self._scheduling and self._informers is not None and self._informers.are_current()
        return current or (self._election is not None and self._election.follows())

    async def _decide(self, host: Host, store: Store, writer: Writer, informers: Informers) -> None:
        for informer in informers.every:
            await informer.listed.wait()
        while not host.take_stock():
            await asyncio.sleep(_TICK_SECONDS)
        self._scheduling = True
        log.info("scheduling pods for %r on %d nodes", self._settings.scheduler_name, len(store.nodes))
        while True:
            if informers.are_current():
                began = time.monotonic()
                host.reconcile()
                self._metrics.passes.observe(seconds := time.monotonic() - began)
                await asyncio.sleep(min(seconds, 1))  # The requests in flight get half the time.
            await _until_news(store, writer)
            await asyncio.sleep(_TICK_SECONDS)

    async def _term(self) -> None:
        """It starts from fresh lists, which show all that an earlier leader bound."""
        api, store = self._api, Store(self._settings)
        informers = self._informers = Informers(api, store, self._settings)
        reporter = Reporter(api, store, self._settings)
        writer = self._writer = Writer(api, store, reporter, self._settings, self._metrics)
        writer.is_current, writer.sees_admission = informers.are_current, informers.see_admission
        host = Host(store, writer, reporter, self._settings, self._rules, self._metrics, self._history)
        try:
            work = [informer.run() for informer in informers.every]
            await _until_first(
                self._decide(host, store, writer, informers), writer.run(), reporter.run(), *work
            )
        finally:
            self._informers, self._writer, self._scheduling = None, None, False
            self._metrics.count_gangs({}, 0)
            self._metrics.refused.set(0)
            self._metrics.leader.set(0)

    async def _lead(self, election: Election) -> None:
        while True:
            await _until(lambda: election.leads() or election.follows())
            if not election.leads():
                log.info("standing by, while another replica leads")
                await _until(election.leads)
            log.info("leading, as %s", election.identity)
            self._metrics.leader.set(1)
            await _until_first(self._term(), _until(lambda: not election.leads()))
            log.warning("no longer leading")

    async def _drain(self, stop: asyncio.Event) -> bool:
        """Lets the work in hand end. Returns whether it did."""
        await stop.wait()
        if (writer := self._writer) is None:
            return True
        writer.draining = True
        log.info("stopping, with work in hand for %d gangs", len(writer.busy))
        await _until_first(
            _until(lambda: not writer.busy or self._writer is not writer), asyncio.sleep(_DRAIN_SECONDS)
        )
        return not writer.busy

    async def _check(self) -> bool:
        for path in ("/api/v1/nodes", "/api/v1/pods"):
            await self._api.check(path)
        return False

    async def run(self, stop: asyncio.Event) -> None:
        if await _until_first(stop.wait(), self._check()):
            return
        if (election := self._election) is None:
            await _until_first(stop.wait(), self._term())
        elif await _until_first(self._drain(stop), election.keep_trying(), self._lead(election)):
            # With a binding still on its way, the lease is left to expire instead.
            await _until_first(election.resign(), asyncio.sleep(2))


async def run(settings: Settings, rules: Mapping[str, Any]) -> None:
    """Until SIGINT or SIGTERM. `rules` are the Scheduler's arguments."""
    gc.set_threshold(_YOUNG_OBJECTS)
    history = History(settings.history) if settings.history else None
    stop, metrics = asyncio.Event(), Metrics()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with connect(settings, metrics) as api:
        replica = Replica(settings, rules, api, metrics, history)
        async with serving(settings.address, metrics, replica.ready):
            await replica.run(stop)
