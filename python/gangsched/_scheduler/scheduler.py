"""The scheduler: its host tells it what happened, and asks what to do."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.explain import Explanation
from gangsched._cluster.marks import CORDONED, FAILED, IDLE, PREFLIGHT, PRESENT
from gangsched._cluster.state import Members, Nodes
from gangsched._cluster.view import Policy
from gangsched._core import NodeSet, Placement
from gangsched._model.gang import Gang
from gangsched._model.quantities import Quantity, show_amounts
from gangsched._model.quota import Quota, checked_quotas
from gangsched._scheduler.audit import audit_adoption, audit_scheduler
from gangsched._scheduler.queue_view import Order, QueueView, score_queue
from gangsched._scheduler.state import JobEntry, SchedulerState

BACKFILLS = {"none": 0, "easy": 1, "conservative": 2**31 - 1, "greedy": -1}
ORDERS = ("fifo", "shortest", "fair")
PRIORITIES = (-(2**31), 2**31 - 1)
_KINDS = ("start", "stop", "resize", "repair")
_REASONS = ("room", "failure", "preemption")
_PREFACES = {
    "running": "is running",
    "stopping": "has been told to stop, and keeps its room until the host confirms that",
    "preempting": "will start once the jobs that were stopped for it have left",
    "quota": "waits aside, as its team's quota has no room for it under the limit",
    "never": "waits aside",
    "queue": "waits for the next step, or behind an earlier job",
    "room": "waits for room",
}


@dataclass(frozen=True, slots=True)
class Decision:
    """What the host must do: "start", "stop", "resize" or "repair" a job."""

    kind: str
    job: Hashable
    placement: Placement
    """Where the job is to run from now on. For a stop, where it ran."""
    previous: Placement | None = None
    """Where it ran until now. A stop, and a resize to fewer members than this has, must be confirmed."""
    reason: str = "room"
    """One of "room", "failure" and "preemption"."""


def _depth(backfill: str | int) -> int:
    if isinstance(backfill, str):
        return BACKFILLS[_checks.choice("backfill", backfill, BACKFILLS)]
    return min(_checks.integer("backfill, as a depth,", backfill, 1), BACKFILLS["conservative"])


def _checked_spares(cluster: Cluster, spares: int | Iterable[int | str]) -> NodeSet | int:
    if not isinstance(spares, Iterable):
        return _checks.integer("spares", spares, 0, 2**31 - 1)
    if isinstance(spares, str) and spares.strip().isdecimal() and cluster._catalog.index_of(spares) is None:
        raise ValueError(
            f"spares={spares!r:.60} could be a count or an index: give a count as an integer, and an index in a list"
        )
    return cluster._resolve(spares)


def _checked_terms(estimate: float | None, priority: int, preemptible: bool) -> tuple[float, int, bool]:
    seconds = math.inf if estimate is None or estimate == math.inf else _checks.number("estimate", estimate)
    return (
        seconds,
        _checks.integer("priority", priority, *PRIORITIES),
        _checks.flag("preemptible", preemptible),
    )


class SchedulerPickler(Protocol):
    """What a scheduler needs from the layer that saves state. The package supplies it on import."""

    def copy_scheduler(self, scheduler: "Scheduler") -> "Scheduler": ...
    def reduce_scheduler(self, scheduler: "Scheduler") -> tuple[Any, ...]: ...
    def fill_scheduler(self, scheduler: "Scheduler", state: tuple[Any, ...]) -> None: ...


class Scheduler(SchedulerState):
    """Queues gangs, and starts each whole or not at all. It has no clock, thread or I/O.

    `backfill` is "none", "easy", "conservative", "greedy", or how many blocked jobs get a reservation. Within a
    priority, `order` is "fifo", "shortest", "fair", or a function that scores a QueueView, highest first.
    `spares` is a number of idle nodes to hold for repairs, or which nodes. With `preflight`, new and recovered
    nodes take no work until `report` says that they passed.
    """

    _pickler: ClassVar[Callable[..., SchedulerPickler]]

    def __init__(
        self,
        cluster: Cluster,
        *,
        backfill: str | int = "easy",
        order: Order = "fifo",
        policy: Policy = "best_fit",
        quotas: Mapping[str, Quota] | None = None,
        preemption: bool = True,
        spares: int | Iterable[int | str] = 0,
        preflight: bool = False,
        rng: Any = None,
    ) -> None:
        _checks.instance("cluster", cluster, Cluster)
        kind = len(ORDERS) if callable(order) else ORDERS.index(_checks.choice("order", order, ORDERS))
        self._open(
            cluster,
            _depth(backfill),
            kind,
            _checks.flag("preemption", preemption),
            _checks.flag("preflight", preflight),
            policy,
            rng,
        )
        self._policy, self._order, self._preflight = policy, order, _checks.flag("preflight", preflight)
        self._quotas = None if quotas is None else checked_quotas(quotas)
        with cluster._writing():
            self._teams = {team: self._add_team() for team in self._quotas or ()}
            self._spares = _checked_spares(cluster, spares)
            for quota in (self._quotas or {}).values():
                for resource in (*quota._guaranteed, *quota._limit) if len(cluster) else ():
                    cluster._catalog.column(resource)
            self._catch_up()
            cluster._preflight |= preflight

    def __repr__(self) -> str:
        return f"<Scheduler with {len(self.running):,} running and {len(self.pending):,} pending>"

    @property
    def cluster(self) -> Cluster:
        return self._cluster

    def _job_names(self, tags: NDArray[np.int64]) -> NDArray[Any]:
        return np.fromiter((self._jobs[slot].name for slot in tags.tolist()), object, len(tags))

    def _score_queue(self, now: float, table: NDArray[np.float64]) -> NDArray[np.float64]:
        tags, size, estimate, priority, team, waited, share = table
        teams = np.array([*self._teams, None], object)[team.astype(np.int64)]
        jobs, sizes, priorities = (column.astype(np.int64) for column in (tags, size, priority))
        assert callable(self._order)
        return score_queue(
            self._order,
            QueueView(now, self._job_names(jobs), sizes, estimate, priorities, teams, waited, share),
        )

    def submit(
        self,
        job: Hashable,
        gang: Gang,
        *,
        estimate: float | None = None,
        priority: int = 0,
        team: str | None = None,
        preemptible: bool = True,
    ) -> None:
        """Queues a job. Without an estimate of its runtime, it is taken never to end. Higher priorities go first."""
        seconds, priority, preemptible = _checked_terms(estimate, priority, preemptible)
        with self._cluster._writing():
            self._check_new(job)
            entry = JobEntry(job, gang, self._compiled(gang), team)
            self._submit(entry, seconds, priority, self._team(team), preemptible)

    def adopt(
        self,
        job: Hashable,
        gang: Gang,
        members: Members,
        *,
        started: float,
        estimate: float | None = None,
        priority: int = 0,
        team: str | None = None,
        preemptible: bool = True,
    ) -> Placement:
        """Takes on a job that already runs, as after the host's restart. `members` is as for `Cluster.occupy`.

        It must meet its gang's topology and its team's limit. The other arguments are as for `submit`.
        """
        seconds, priority, preemptible = _checked_terms(estimate, priority, preemptible)
        since, cluster = _checks.number("started", started, -math.inf), self._cluster
        fields = {"estimate": seconds, "priority": priority, "preemptible": preemptible, "since": since}
        fields |= {"ends": since + seconds, "rank": 0, "stopping": False}
        with cluster._writing():
            self._check_new(job)
            self._catch_up()
            seated, entry = cluster._seat(gang, members), JobEntry(job, gang, self._compiled(gang), team)
            audit_adoption(self, gang, seated, None if team is None else _checks.text("team", team))
            lost = seated.nodes & cluster._set_of(cluster._marks[FAILED])
            terms = {**fields, "lost": lost or None}
            return cluster._occupy(seated, lambda placement: self._enter(entry, terms, placement, None, None))

    def copy(self) -> "Scheduler":
        """An independent scheduler on a copy of the cluster, which will make the same decisions."""
        return self._pickler().copy_scheduler(self)

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> "Scheduler":
        if isinstance(self._policy, tuple):  # A LowLevelCallable, which like any function is shared.
            memo[id(self._policy)] = self._policy
        blank, _, state = self.__reduce__()
        twin: Scheduler = memo.setdefault(id(self), blank())
        twin.__setstate__(deepcopy(state, memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return self._pickler().reduce_scheduler(self)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._pickler().fill_scheduler(self, state)

    def _describe(
        self, kind: int, cause: int, slot: int, placement: Placement, before: Placement | None
    ) -> Decision:
        return Decision(_KINDS[kind], self._jobs[slot].name, placement, before, _REASONS[cause])

    def step(self, now: float) -> list[Decision]:
        """Makes one pass. After an error, nothing has changed."""
        time = _checks.number("now", now, -math.inf)
        with self._cluster._writing():
            if time < self._now:
                raise ValueError(
                    f"time cannot go backwards: now is {now!r}, but the last step was at {self._now}"
                )
            self._catch_up()
            return self._step(time, self._describe)

    def stopped(self, job: Hashable) -> None:
        """Confirms a stop or a shrink. Only now is the room free, and a stopped job back in its place in line."""
        with self._cluster._writing():
            if not self._confirm(self._slot(job)):
                raise ValueError(f"job {job!r} has no stop or shrink to confirm")

    def finish(self, job: Hashable) -> None:
        """Forgets a job that is done or cancelled, whether running or waiting, and frees its room."""
        with self._cluster._writing():
            self._finish(self._slot(job))

    def fail(self, nodes: Nodes) -> None:
        """Takes nodes out of use. The next step repairs, shrinks or stops the jobs on them."""
        with self._cluster._writing():
            self._fail(self._cluster._resolve(nodes))

    def recover(self, nodes: Nodes) -> None:
        """Brings failed nodes back: into use, or with `preflight` into that."""
        with self._cluster._writing():
            self._recover(self._cluster._resolve(nodes))

    def retest(self, nodes: Nodes | None = None) -> NodeSet:
        """Puts into preflight those of the nodes that are idle, unclaimed and not failed, and returns them."""
        cluster = self._cluster
        with cluster._writing():
            idle = cluster._set_of(
                cluster._occupancy[IDLE] & cluster._marks[PRESENT] & ~cluster._marks[FAILED]
            )
            tested = idle if nodes is None else idle & cluster._resolve(nodes)
            for slot in self._queued():
                if (claim := self._holds(slot)[2]) is not None:
                    tested -= claim.nodes  # Or else its victims would have been stopped for nothing.
            cluster._mark(PREFLIGHT, tested, True)
            return tested

    def report(self, nodes: Nodes, result: str) -> None:
        """Gives the result of a health check: "passed"; "degraded", which cordons; or "failed", which evicts."""
        _checks.choice("result", result, ("passed", "degraded", "failed"))
        cluster = self._cluster
        with cluster._writing():
            checked = cluster._resolve(nodes)
            if result == "failed":
                self._fail(checked)
            elif result == "degraded":
                cluster._mark(CORDONED, checked, True)
            cluster._mark(PREFLIGHT, checked, False)

    @property
    def running(self) -> dict[Hashable, Placement]:
        """The placement of each job that holds room, in the order of submission. A stop counts once confirmed."""
        with self._cluster._reading():
            held = ((self._jobs[slot].name, self._holds(slot)[0]) for slot in self._placed())
            return {job: placement for job, placement in held if placement is not None}

    @property
    def pending(self) -> list[Hashable]:
        """The waiting jobs, in queue order."""
        with self._cluster._reading():
            self._catch_up()
            return [self._jobs[slot].name for slot in self._queued()]

    @property
    def stats(self) -> dict[str, int]:
        """How many passes have had work to do, and how many placements they have tried."""
        with self._cluster._reading():
            return self._counts()

    def usage(self, team: str) -> dict[str, Quantity]:
        """What a team's jobs hold of each resource, counting what they have yet to give up."""
        with self._cluster._reading():
            if team not in self._teams:
                raise ValueError(f"unknown team {team!r}")
            self._catch_up()
            return show_amounts(
                dict(zip(self._cluster.resources, self._usage(self._teams[team]), strict=True))
            )

    def explain(self, job: Hashable) -> Explanation:
        """What a job is doing or waiting for, as `reason`, and whether its gang fits."""
        with self._cluster._reading():
            slot = self._slot(job)
            self._catch_up()
            why, reason = self._cluster.explain(self._jobs[slot].gang), self._status(slot)
            if (placement := self._holds(slot)[0]) is not None:
                why = replace(why, verdict="now", fit=len(placement))
            elif reason == "waiting" or why.verdict == "never":
                reason = {"now": "queue", "never": "never"}.get(why.verdict, "room")
            return replace(why, reason=reason, _preface=f"Job {job!r} {_PREFACES[reason]}; ")

    def check(self) -> None:
        """Raises AssertionError if any invariant of the scheduler or of its cluster is broken."""
        with self._cluster._reading():
            self._catch_up()
            self._cluster.check()
            audit_scheduler(self)
