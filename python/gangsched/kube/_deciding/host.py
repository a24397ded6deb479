"""Steps the Scheduler, and has the Writer carry out its decisions."""

import time
from collections import deque
from collections.abc import Container, Iterable, Mapping
from itertools import islice
from typing import Any

from gangsched._core import Placement
from gangsched._scheduler.scheduler import Decision
from gangsched.kube._api import log
from gangsched.kube._deciding.configuring import Configuring
from gangsched.kube._deciding.evicting import Evicting
from gangsched.kube._deciding.gang import GangState
from gangsched.kube._deciding.gangs import Gangs
from gangsched.kube._deciding.history import History
from gangsched.kube._deciding.levels import Levels
from gangsched.kube._deciding.messages import Account, Messages
from gangsched.kube._deciding.mirror import REPAIR, VACANT, WAITING, Job
from gangsched.kube._deciding.neighbours import Clash
from gangsched.kube._deciding.request import Lessons
from gangsched.kube._deciding.roles import Plan, Request
from gangsched.kube._deciding.setup import Setup
from gangsched.kube._deciding.topology import keys_asked
from gangsched.kube._metrics import Metrics
from gangsched.kube._objects.conventions import GangKey
from gangsched.kube._objects.store import Store
from gangsched.kube._settings import Settings
from gangsched.kube._writing.group_status import status_of
from gangsched.kube._writing.status import Reporter
from gangsched.kube._writing.writer import Writer

_SLICE = 2000  # Gangs and nodes.
_MOST_UNDONE = 200  # Starts, in one round. Beyond that, a gang whose plan broke a rule may be passed.
_REFRESH_SECONDS = 0.5  # Requests that depend on other pods are made again at most so often,
_REFRESH_SHARE = 10  # and for at most one part in so many of the time.


class Host:
    """`rules` are the Scheduler's arguments that come from flags."""

    def __init__(
        self,
        store: Store,
        writer: Writer,
        reporter: Reporter,
        settings: Settings,
        rules: Mapping[str, Any],
        metrics: Metrics,
        history: History | None = None,
    ) -> None:
        self._store, self._writer, self._reporter, self._rules, self._metrics = (
            store,
            writer,
            reporter,
            rules,
            metrics,
        )
        self._levels, self._configuring = Levels(settings.topology), Configuring(store, reporter)
        self.gangs = Gangs(store, writer, self._levels, settings, history)
        self._evicting = Evicting(self.gangs, store, writer, reporter, settings)
        self._line: deque[GangKey] = deque()  # Those whose plans broke a rule.
        self._may_undo = 0
        self._epoch = time.time() - time.monotonic()
        self._refreshed, self._refresh_at = -1, 0.0
        self._build()
        writer.is_sound = lambda node: self.setup.mirror.is_sound(node)

    @property
    def config_is_refused(self) -> bool:
        return self._configuring.refused

    def now(self) -> float:
        """The time of day, but never backwards."""
        return self._epoch + time.monotonic()

    def _build(self) -> None:
        """Starts again from an empty cluster, which the next pass fills from the store."""
        store = self._store
        self.setup = self.gangs.setup = Setup(store, self._levels, self._configuring.config, self._rules)
        self._filling = True
        self._messages = Messages(self.setup.scheduler)
        for gang in self.gangs.values():
            gang.terms = None
        store.stale_nodes.update(store.nodes)
        store.stale_owners.update(dict.fromkeys([*store.residents.on_node, *store.gangs]))

    def _learn_levels(self) -> bool:
        store, asked = self._store, set[str | None]()
        for key in store.stale_owners:
            pods = store.gangs.get(key, {}).values() if isinstance(key, GangKey) else ()
            if isinstance(key, GangKey) and (waiting := [pod for pod in pods if not pod.node]):
                asked.update(keys_asked(waiting, store.group_of(key), store))
        keys = set(filter(None, asked))
        if learnt := self._levels.learn(keys, store.nodes, nodes_changed=bool(store.stale_nodes)):
            log.info("the topology is now %s", ", ".join(self._levels.keys))
        return learnt

    def _refresh(self, now: float) -> None:
        """Marks the gangs that must be looked at again although their own pods have not changed."""
        store, gangs = self._store, self.gangs
        for key in [key for key, alarm in gangs.alarms.items() if alarm <= now]:
            del gangs.alarms[key]
            store.touch(key)
        if store.revision != self._refreshed and now >= self._refresh_at:
            self._refreshed = store.revision
            for key in gangs.wary:
                gangs[key].lessons = Lessons()
                store.touch(key)
        for key in gangs.unsettled if store.stale_nodes else ():
            store.touch(key)

    def take_stock(self) -> bool:
        """Brings the Scheduler up to date, and decides nothing. Returns whether it got to the end.

        A new Scheduler is filled in slices, so that the lease can be renewed between them.
        """
        store, began, refreshed = self._store, self.now(), self._refreshed
        store.settle_tiers()
        self._configuring.follow()
        self._metrics.refused.set(self._configuring.refused)
        self._refresh(began)
        if (
            self._learn_levels()
            or self.setup.mirror.is_worn()
            or self._configuring.config != self.setup.config
        ):
            self._build()
        nodes, store.stale_nodes = store.stale_nodes, set()
        if nodes:
            self.setup.update_nodes(nodes)
        self._filling &= len(store.stale_owners) > _SLICE
        self._catch_up()
        if refreshed != self._refreshed and self.gangs.wary:
            self._refresh_at = self.now() + min(
                max((self.now() - began) * _REFRESH_SHARE, _REFRESH_SECONDS), 10
            )

        return not self._filling

    def _catch_up(self) -> None:
        store, now = self._store, self.now()
        owners = list(islice(store.stale_owners, _SLICE if self._filling else None))
        for owner in owners:
            del store.stale_owners[owner]
        store.stale_owners = dict(
            store.stale_owners
        )  # Or else its table would stay as large as it has ever been.
        for owner in owners:
            if isinstance(owner, GangKey):
                self._report(self.gangs.review(owner, now))
            else:
                self.setup.mirror.charge_node(owner)
        self.setup.mirror.settle()

    def account(self, gang: GangState, *, discreet: bool = True) -> Account:
        return self._messages.account(gang, self.now(), discreet=discreet)

    def _report(self, gang: GangState) -> None:
        roll = gang.roll
        self._evicting.explain_shortfall(gang)
        if roll.group is not None:
            admits = self.setup.config.admit_pod_groups
            counts = (roll.bound, roll.waiting + roll.gated, roll.ended, roll.succeeded)
            self._reporter.set_group_status(roll.key, status_of(roll.key, roll.group, *counts, admits=admits))
        if gang.cause is None:
            self._reporter.forget(roll.key)
        else:
            self._reporter.explain(roll.key, roll.waiting, gang.cause, lambda: self.account(gang)[1:3])

    def reconcile(self) -> None:
        if not self.take_stock():
            return
        gangs, self._may_undo = self.gangs, _MOST_UNDONE
        for key in sorted(
            gangs.unsettled, key=lambda key: (-gangs[key].roll.priority, gangs[key].submitted, key)
        ):
            self._repair(key)
        self._step()
        while self._line:
            gangs[key := self._line.popleft()].in_line = False
            self._store.touch(key)
            self._catch_up()
            self._repair(key)
            self._step()
        claims = self._claims()
        for key in sorted(gangs.unsettled):
            self._evicting.enforce_timeout(gangs[key], self.now(), has_claim=key in claims)
        self._catch_up()
        self._nominate(claims)
        self._metrics.count_gangs(gangs.causes, sum(bool(gangs[key].roll.missing) for key in gangs.unsettled))

    def _step(self) -> None:
        self._carry_out(self.setup.scheduler.step(self.now()))
        self.setup.note_spares()

    def _repair(self, key: GangKey) -> None:
        """The room that was kept is given up for just this pass, in which no other gang can take it."""
        gang, scheduler = self.gangs.get(key), self.setup.scheduler
        if gang is None or (request := gang.repair) is None:
            return
        self.setup.mirror.charge((key, VACANT), {})
        terms = self.gangs.terms_of(gang, request)
        terms["estimate"] = max(terms["estimate"] - (self.now() - (gang.started or 0)), 0)
        scheduler.submit((key, REPAIR), request.gang, **terms)
        decisions = scheduler._start_as_repair((key, REPAIR), self.now())
        if all(decision.job != (key, REPAIR) for decision in decisions):
            scheduler.finish((key, REPAIR))
        self._store.touch(key)
        self._carry_out(decisions)

    def _claims(self) -> dict[GangKey, Placement]:
        scheduler = self.setup.scheduler
        jobs: Any = (
            (scheduler._jobs[slot].name, scheduler._allocations(slot)[2]) for slot in scheduler._exceptional()
        )
        return {job[0]: claim for job, claim in jobs if claim is not None}

    def _checked(
        self, gang: GangState, request: Request, placement: Placement, gone: Container[str]
    ) -> Plan | None:
        """The plan, unless it breaks a rule. The gang then learns from that, and gets in line to try again."""
        plan = request.plan(self.setup.scheduler.cluster, placement, self._store)
        neighbours = self.gangs.neighbours(gang.roll.key, gone)
        if (clash := neighbours.clash(plan) if plan else Clash("pinned hosts")) is None:
            return plan
        gang.lessons.learn(clash, request, plan or [], neighbours)
        gang.in_line = True
        self._line.append(gang.roll.key)
        self._store.touch(gang.roll.key)
        return None

    def _withdraw(self, job: Job) -> None:
        """For a job that has started. Its pods come back, as a running job or a waiting one, before the next step."""
        self.setup.scheduler.finish(job)
        self._store.touch(job[0])
        if job[1] == WAITING:
            self.gangs[job[0]].terms = None

    def _start(self, job: Job, placement: Placement) -> None:
        (key, part), now = job, self.now()
        gang = self.gangs[key]
        request = gang.request if part == WAITING else gang.repair
        self._withdraw(job)
        if request is None or gang.evicted or not (plan := self._checked(gang, request, placement, ())):
            return
        self._metrics.wait.observe(max(now - max(pod.created for pod, _ in plan), 0))
        gang.started, gang.repair, gang.lessons = gang.started or now, None, Lessons()
        roll, minimum = gang.roll, gang.roll.minimum or 1
        self._writer.nominator.note_start(key, plan)
        self._writer.bind(key, plan, min(minimum, max(roll.floor, roll.size + len(plan))))

    def _stop(self, jobs: list[Job]) -> None:
        """All of a pass's victims are evicted, or none is."""
        victims, now = self._evicting.victims_of(jobs), self.now()
        gone, plans = self.gangs.doomed(), {}
        for key, claim in self._claims().items():
            gang = self.gangs[key]
            plans[key] = gang.request and self._checked(gang, gang.request, claim, gone)
        if all(plans.values()) and self._evicting.is_affordable(victims, now):
            for key, plan in plans.items() if victims else ():
                self._writer.nominator.nominate(key, plan or [])
            self._evicting.preempt(jobs, now)
        else:
            for job in jobs:
                self.setup.mirror.resume(job)

    def _carry_out(self, decisions: Iterable[Decision]) -> None:
        """Stops go first, as a gang that is stopped has no use for more pods."""
        jobs: list[tuple[Any, Decision]] = [(decision.job, decision) for decision in decisions]
        if stopped := [job for job, decision in jobs if decision.kind != "start"]:
            self._stop(stopped)
        starts = deque((job, decision.placement) for job, decision in jobs if decision.kind == "start")
        while starts:
            job, placement = starts.popleft()
            self._start(job, placement)
            if self.gangs[job[0]].in_line and len(starts) <= self._may_undo:
                # Those behind it must not get the nodes that it should have had.
                self._may_undo, self.gangs[job[0]].in_line = self._may_undo - len(starts), False
                while starts:
                    self._withdraw(starts.popleft()[0])
        self._catch_up()

    def _nominate(self, claims: Mapping[GangKey, Placement]) -> None:
        """A nomination lasts from the evictions until the pods are bound."""
        nominator, cluster = self._writer.nominator, self.setup.scheduler.cluster
        for key, claim in claims.items():
            gang = self.gangs[key]
            if gang.request and (key in nominator or any(pod.nominated for pod in gang.roll.waiting)):
                nominator.nominate(key, gang.request.plan(cluster, claim, self._store) or [])
        nominator.keep_only(
            {*claims, *self._writer.busy, *(k for k in self.gangs.unsettled if self.gangs[k].roll.promised)}
        )
