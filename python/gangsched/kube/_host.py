"""Tells the Scheduler what the Store says, and has the Writer carry out its decisions."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from gangsched._cluster.cluster import Cluster
from gangsched._core import Placement
from gangsched._scheduler.scheduler import Decision, Scheduler
from gangsched.kube._api import log
from gangsched.kube._gangs import Request, Roll, call_roll, estimate_of, request_for
from gangsched.kube._groups import GangKey
from gangsched.kube._levels import Levels
from gangsched.kube._metrics import Metrics
from gangsched.kube._mirror import Mirror
from gangsched.kube._pods import Pod
from gangsched.kube._settings import Settings
from gangsched.kube._status import Reporter
from gangsched.kube._store import Store
from gangsched.kube._writer import Writer

WAITING = "waiting"  # A gang's unbound pods are the scheduler's job (key, WAITING).
_REPRIEVE_SECONDS = 300  # A gang whose eviction was refused is not preempted again for so long.


@dataclass
class _Gang:
    """What the API server does not remember of a gang."""

    request: Request | None = None  # What is queued, or for a partial gang, what it lacks.
    queued: dict[str, Any] | None = None  # The terms on which it is queued.
    created: float = 0
    started: float | None = None
    partial_since: float | None = None
    winding_down: bool = False  # A pod has succeeded, so the gang is expected to shrink.
    reported: bool = False  # Whether it has been said that its bare pods stay.
    evicted: frozenset[str] = frozenset()  # The uids of pods that are to go, until the watch shows it.
    reprieved_until: float = 0
    failures: int = 0
    failure: str = ""
    rest_until: float = 0


class Host:
    def __init__(
        self,
        store: Store,
        writer: Writer,
        reporter: Reporter,
        settings: Settings,
        policy: Any,
        metrics: Metrics,
    ) -> None:
        self._store, self._writer, self._reporter = store, writer, reporter
        self._settings, self._policy, self._metrics = settings, policy, metrics
        self._gangs: dict[GangKey, _Gang] = {}
        self._alarms: dict[GangKey, float] = {}  # When to look at a gang again, though nothing changes.
        self._partial: set[GangKey] = set()
        self._levels = Levels(settings.topology)
        self._epoch = time.time() - time.monotonic()
        self._build()
        writer.is_sound = lambda node: self._mirror.is_sound(node)

    def _now(self) -> float:
        """The time of day, but never backwards."""
        return self._epoch + time.monotonic()

    def _build(self) -> None:
        """Starts again from an empty cluster, which the next pass fills from the store."""
        self._cluster = Cluster(topology=self._levels.names)
        self._scheduler = Scheduler(
            self._cluster,
            backfill=self._settings.backfill,
            policy=self._policy,
            preemption=self._settings.preemption,
        )
        self._mirror = Mirror(self._store, self._scheduler, self._levels)
        for gang in self._gangs.values():
            gang.queued = None
        self._store.stale_nodes.update(self._store.nodes)
        self._store.stale_owners.update((pod.gang or pod.uid, None) for pod in self._store.pods.values())

    def _learn_levels(self) -> bool:
        store, asked = self._store, set()
        for owner in store.stale_owners:
            for pod in store.gangs.get(owner, {}).values() if isinstance(owner, GangKey) else ():
                if not pod.node:
                    asked |= {pod.shape.required, pod.shape.preferred}
        keys = set(filter(None, asked))
        if learnt := self._levels.learn(keys, store.nodes, nodes_changed=bool(store.stale_nodes)):
            log.info("the topology is now %s", ", ".join(self._levels.keys))
        return learnt

    def reconcile(self) -> None:
        store, now = self._store, self._now()
        for key in [key for key, alarm in self._alarms.items() if alarm <= now]:
            del self._alarms[key]
            store.touch(key)
        if self._learn_levels() or self._mirror.is_worn():
            self._build()
        nodes, store.stale_nodes = store.stale_nodes, set()
        self._mirror.update_nodes(nodes)
        self._catch_up()
        for key in sorted(self._partial, key=lambda key: (self._gangs[key].created, key)):
            self._complete(key)
        # Stops go first, as a gang that is stopped has no use for more pods.
        for decision in sorted(self._scheduler.step(now), key=lambda decision: decision.kind == "start"):
            self._carry_out(decision)
        self._catch_up()
        self._metrics.waiting.set(sum(gang.request is not None for gang in self._gangs.values()))
        self._metrics.partial.set(len(self._partial))

    def _catch_up(self) -> None:
        store = self._store
        owners, store.stale_owners = store.stale_owners, {}
        for owner in owners:
            if isinstance(owner, GangKey):
                self._review(owner)
            else:
                self._mirror.charge(owner, filter(None, [store.pods.get(owner)]))
        self._mirror.settle()

    def _may_evict(self, pod: Pod) -> bool:
        return pod.controller is not None or self._settings.evict_bare_pods

    def _note_outcome(self, key: GangKey, gang: _Gang) -> None:
        if key not in self._writer.outcomes:
            return
        if (failure := self._writer.outcomes.pop(key)) is None:
            gang.failures = 0
            return
        log.warning("%s: %s", key, failure)
        gang.failure, gang.rest_until = failure, self._now() + 2 ** min(gang.failures, 6) / 4
        gang.failures += 1
        if gang.evicted:
            gang.evicted, gang.reprieved_until = frozenset(), self._now() + _REPRIEVE_SECONDS

    def _note_progress(self, roll: Roll, gang: _Gang) -> None:
        is_partial = bool(roll.bound and roll.lacking)
        (self._partial.add if is_partial else self._partial.discard)(roll.key)
        gang.winding_down = bool(roll.bound) and (gang.winding_down or roll.succeeded > 0)
        if is_partial and not gang.winding_down:
            gang.partial_since = gang.partial_since or self._now()
        elif roll.key not in self._writer.busy:  # Bindings that may yet fail do not stop the clock.
            gang.partial_since, gang.reported = None, False
        if gang.evicted and roll.key not in self._writer.busy and not self._mirror.is_stopping(roll.key):
            gang.evicted &= {pod.uid for pod in roll.bound}

    def _review(self, key: GangKey) -> None:
        gang, roll, now = self._gangs.setdefault(key, _Gang()), call_roll(self._store, key), self._now()
        self._note_outcome(key, gang)
        self._charge(roll, gang)
        self._note_progress(roll, gang)
        self._ask(roll, gang)
        deadline = (gang.partial_since or math.inf) + self._settings.gang_timeout
        if now >= max(deadline, gang.rest_until) and not (key in self._writer.busy or gang.evicted):
            self._give_up(roll, gang)
        times = (each for each in (gang.rest_until, gang.reprieved_until, deadline) if now < each < math.inf)
        if alarm := min(times, default=None):
            self._alarms[key] = alarm
        if key not in self._store.gangs and key not in self._writer.busy:
            del self._gangs[key]

    def _charge(self, roll: Roll, gang: _Gang) -> None:
        key, store = roll.key, self._store
        held = [pod for pod in store.gangs.get(key, {}).values() if store.node_of(pod) and not pod.ended]
        if not held:
            gang.started = None
            self._mirror.charge(key, ())
            return
        if gang.evicted and self._mirror.is_stopping(key) and all(pod.uid in gang.evicted for pod in held):
            return  # Its room is freed all at once, for the gang that has the claim.
        gang.started = gang.started or min(max(pod.bound_at or math.inf for pod in held), self._now())
        settled = key not in self._writer.busy and self._now() >= gang.reprieved_until
        terms = {
            "started": gang.started,
            "estimate": estimate_of(held),
            "priority": roll.priority,
            "preemptible": self._settings.preemption and settled and all(map(self._may_evict, held)),
        }
        self._mirror.charge(key, held, terms)

    def _queue(self, roll: Roll, gang: _Gang, request: Request | None) -> None:
        """Makes the scheduler's waiting job the request, unless the gang is partly bound."""
        key = roll.key
        terms: dict[str, Any] | None = None
        gang.created = min((pod.created for pod in roll.waiting + roll.bound), default=0)
        if request is not None and key not in self._partial:
            terms = {
                "estimate": estimate_of(roll.placeable),
                "priority": roll.priority,
                "preempts": all(pod.preempts for pod in roll.waiting),
                "submitted": gang.created,  # A gang is submitted again when its pods change, and keeps its place.
            }
        if (request and request.gang, terms) != (gang.request and gang.request.gang, gang.queued):
            if gang.queued:
                self._scheduler.finish((key, WAITING))
            if request and terms:
                self._scheduler.submit((key, WAITING), request.gang, **terms)
        gang.request, gang.queued = request, terms

    def _ask(self, roll: Roll, gang: _Gang) -> None:
        """Queues the gang's waiting pods, or says why not."""
        key, request, obstacle = roll.key, None, roll.obstacle()
        if obstacle is None and self._now() < gang.rest_until:
            obstacle = "refused", f"Gang {key.name} will be tried again, as {gang.failure}."
        elif obstacle is None and gang.evicted:
            obstacle = "evicted", f"Gang {key.name} waits for its evicted pods to go."
        elif obstacle is None and key not in self._writer.busy:
            try:
                request = request_for(roll, self._store, self._levels)
            except ValueError as error:
                obstacle = "invalid", f"Gang {key.name} cannot be placed: {error}."
        self._queue(roll, gang, request)
        if roll.waiting and obstacle is not None:
            self._reporter.explain(key, roll.waiting, obstacle[0], lambda: obstacle[1])
        elif request is not None:
            self._reporter.explain(key, roll.waiting, "room", lambda: self._explain(key, request))
        else:
            self._reporter.forget(key)

    def _explain(self, key: GangKey, request: Request) -> str:
        if key in self._partial:
            preface = f"Gang {key.name} is partly bound, and waits for room for the rest; "
            return str(replace(self._cluster.explain(request.gang), _preface=preface))

        def called(job: tuple[GangKey, str]) -> str:
            """Whoever reads this may have no right to see another namespace."""
            return (
                f"gang {job[0].name}" if job[0].namespace == key.namespace else "a gang of another namespace"
            )

        return str(self._scheduler._why((key, WAITING), called))

    def _bind(self, key: GangKey, placement: Placement) -> None:
        gang = self._gangs[key]
        assert gang.request is not None
        plan = gang.request.plan(self._cluster, placement)
        self._metrics.wait.observe(max(self._now() - max(pod.created for pod, _ in plan), 0))
        gang.request, gang.queued, gang.started = None, None, self._now()
        self._writer.bind(key, plan, call_roll(self._store, key).minimum or 1)

    def _complete(self, key: GangKey) -> None:
        """A partial gang holds nodes already, so it goes ahead of the queue."""
        request = self._gangs[key].request
        if request is not None and (placement := self._cluster.place(request.gang, self._policy)):
            self._cluster.release(placement)
            self._bind(key, placement)
            self._review(key)

    def _carry_out(self, decision: Decision) -> None:
        job: Any = decision.job
        key = job[0]
        gang = self._gangs[key]
        self._store.touch(key)
        if decision.kind == "start":
            self._scheduler.finish(job)  # Its pods come back as a running job, before the next step.
            gang.queued = None
            if not gang.evicted:
                self._bind(key, decision.placement)
            return
        roll = call_roll(self._store, key)
        pods = [pod for pod in roll.bound + roll.lost if pod.uid not in gang.evicted]
        gang.evicted = frozenset(self._store.gangs[key])
        if pods and key not in self._writer.busy:
            message = f"Gang {key.name} is preempted by one of higher priority."
            self._writer.evict(key, pods, "preemption", message)

    def _give_up(self, roll: Roll, gang: _Gang) -> None:
        key, pods = roll.key, roll.bound + roll.lost
        state = (
            f"Gang {key.name} has had only {len(roll.bound):,} of its {roll.minimum:,} pods bound "
            f"for {self._settings.gang_timeout:g} s"
        )
        if (bare := [pod for pod in pods if not self._may_evict(pod)]) and not gang.reported:
            gang.reported = True
            message = (
                f"{state}. No controller would recreate {len(bare):,} of them, so those stay: "
                "delete them, or run with --evict-bare-pods."
            )
            log.warning("%s", message)
            self._reporter.tell(bare[0], "GangIncomplete", message, warning=True)
        if pods := list(filter(self._may_evict, pods)):
            gang.partial_since, gang.evicted = self._now(), frozenset(pod.uid for pod in pods)
            self._writer.evict(key, pods, "incomplete", f"{state}, so they are evicted.")
            self._charge(roll, gang)
            self._ask(roll, gang)
            self._store.touch(key)
