"""Health and Prometheus metrics. No label has a value for each pod or node."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

CAUSES = ("room", "pods", "podgroup", "constraint", "volume", "team", "refused", "evicted")


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.replies = Counter(
            "gangsched_api_replies",
            "Replies from the API server, by status code.",
            ["code"],
            registry=self.registry,
        )
        self.wait = self._histogram(
            "gang_wait", "From a gang's last pod's creation to its placement.", 0.1, 11
        )
        self.binding = self._histogram(
            "gang_binding", "From a gang's placement to its last binding.", 0.01, 8
        )
        self.passes = self._histogram("pass", "One pass, with bringing the scheduler up to date.", 0.0001, 9)
        self.bound = Counter("gangsched_pods_bound", "Pods bound.", registry=self.registry)
        self.evicted = Counter("gangsched_pods_evicted", "Pods evicted.", ["cause"], registry=self.registry)
        self.waiting = Gauge("gangsched_gangs_waiting", "Gangs with pods to place.", registry=self.registry)
        self.pending = Gauge(
            "gangsched_gangs_pending",
            "Gangs with pods to place, by what they wait for.",
            ["cause"],
            registry=self.registry,
        )
        self.refused = Gauge(
            "gangsched_config_refused", "1 while the ConfigMap is refused.", registry=self.registry
        )
        self._counted: object = None
        for cause in ("preemption", "incomplete", "unbound"):  # Or else the first increase could not be seen.
            self.evicted.labels(cause)
        self.partial = Gauge(
            "gangsched_gangs_partial", "Gangs bound below their minimum.", registry=self.registry
        )
        self.leader = Gauge("gangsched_leader", "1 while this replica leads.", registry=self.registry)

    def count_gangs(self, causes: Mapping[str | None, int], partial: int) -> None:
        counts = [causes.get(cause, 0) for cause in CAUSES]
        if (counts, partial) != self._counted:
            self._counted = counts, partial
            self.waiting.set(sum(counts))
            self.partial.set(partial)
            for cause, count in zip(CAUSES, counts, strict=True):
                self.pending.labels(cause).set(count)

    def _histogram(self, name: str, description: str, lowest: float, count: int) -> Histogram:
        buckets = [lowest * 4**power for power in range(count)]
        return Histogram(f"gangsched_{name}_seconds", description, buckets=buckets, registry=self.registry)


@asynccontextmanager
async def serving(
    address: tuple[str, int] | None, metrics: Metrics, ready: Callable[[], bool]
) -> AsyncIterator[None]:
    """These share the scheduler's event loop, so an answer from /healthz shows that it is not stuck."""

    async def answer(request: web.Request) -> web.Response:
        if request.path == "/metrics":
            kind = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
            return web.Response(body=generate_latest(metrics.registry), headers=kind)
        well = request.path == "/healthz" or ready()
        return web.Response(text="ok\n" if well else "not ready\n", status=200 if well else 503)

    application = web.Application()
    application.add_routes([web.get(path, answer) for path in ("/healthz", "/readyz", "/metrics")])
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        if address is not None:
            await web.TCPSite(runner, *address).start()
        yield
    finally:
        await runner.cleanup()
