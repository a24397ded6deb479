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
    """Something that the host must do to a job. `Scheduler.step` returns these.

    - `"start"`: start the job on `placement`.
    - `"stop"`: stop the whole job, and then call `Scheduler.stopped`.
    - `"resize"`: run an elastic job on `placement`. No member that stays is moved. If there are fewer members
      than in `previous`, call `Scheduler.stopped` once the others have ended.
    - `"repair"`: start new members in place of those on failed nodes. It needs no confirmation.

    Attributes:
        kind: One of the four above.
        job: The name under which the job was submitted.
        placement: Where the job is to run from now on. For a stop, where it ran.
        previous: Where it ran until now, or None for a start.
        reason: Why: `"room"` (there is room for it), `"failure"` or `"preemption"`.

    Examples:
        >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
        >>> scheduler.submit("train", gs.Gang(2))
        >>> (decision,) = scheduler.step(0)
        >>> decision.kind, decision.job, list(decision.placement.nodes), decision.previous, decision.reason
        ('start', 'train', [0, 1], None, 'room')
    """

    kind: str
    job: Hashable
    placement: Placement
    previous: Placement | None = None
    reason: str = "room"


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
    """Queues jobs, and starts each one whole or not at all.

    A scheduler has no clock, thread or I/O. Your program, the host, tells it what happened and calls `step` to
    ask what to do. After an error nothing has changed, even if the error came from your own policy or order.

    A job that could not fit the ready nodes even with nothing running, or that would pass its team's limit,
    waits aside: it keeps its place in the queue, but has no reservation and blocks nobody. Work that is placed
    directly on the cluster is assumed never to end.

    Args:
        cluster: The cluster to schedule. The scheduler changes it in place.
        backfill: When a job may start ahead of an earlier one that is blocked. With `"none"`, never. With
            `"easy"`, the first blocked job gets a reservation at the earliest time that the estimates allow,
            and later jobs may start if they do not delay it. With `"conservative"`, every blocked job gets a
            reservation, and with an integer, that many do. `"greedy"` reserves nothing, so it can starve a
            large job.
        order: Which job goes first within a priority. `"fifo"` takes the oldest, and `"shortest"` the lowest
            estimate. `"fair"` takes the job whose team would have the smallest dominant share once its earlier
            waiting jobs had started. A function scores the jobs of a `QueueView`.
        policy: How to choose among the nodes that fit, as for `Cluster.place`.
        quotas: A `Quota` for each team. Jobs may then name only these teams, and a job without a team has no
            guarantee and no limit. Without `quotas`, any name is a team.
        preemption: Whether the first blocked job (or, under `"greedy"`, any) may stop jobs of lower priority
            or reclaim its team's guarantee. Jobs are stopped only if the gang then fits, and every victim is
            needed, though a smaller set may exist. Elastic gangs shrink before whole gangs stop. Victims
            are taken from the lowest priority up and, within a priority, newest first.
        spares: Idle nodes to hold back for repairs. An integer holds that many, from the highest index down,
            whatever their labels. A list of nodes, or text such as `"6-7"`, holds those nodes whenever they
            are idle and healthy. Each step refills the pool before it starts queued jobs.
        preflight: Whether added and recovered nodes wait for `report` before they take work. The nodes that
            the cluster already has do not wait: call `retest` for those.
        rng: A seed or a numpy `Generator` for the `"random"` policy.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: An option's value, a spare node or a quota's resource is unknown, or `spares` is text such
            as `"2"` that could be a count or an index.

    Examples:
        Job c ends before b could start, so it may go ahead of b:

        >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
        >>> scheduler.submit("a", gs.Gang(3), estimate=100)
        >>> scheduler.submit("b", gs.Gang(4), estimate=100)
        >>> scheduler.submit("c", gs.Gang(1), estimate=50)
        >>> [decision.job for decision in scheduler.step(0)]
        ['a', 'c']
        >>> list(scheduler.running), scheduler.pending
        (['a', 'c'], ['b'])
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
        """The cluster that this scheduler places jobs on."""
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
        """Adds a job to the queue. It can start at the next `step`.

        Args:
            job: Its name, which may be any hashable value.
            gang: What it asks for.
            estimate: How long it is expected to run, in the units of `step`. Backfill assumes that a job
                without an estimate never ends, and that a job past its estimate ends now. No job is stopped
                for running too long.
            priority: A 32-bit integer. A higher priority goes first, and may preempt a lower one.
            team: The team whose quota and fair share it counts against.
            preemptible: Whether it may be stopped or shrunk to make room for another job.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: The name is in use, the estimate is negative, the gang names a level that the cluster
                lacks, or there are quotas and the team has none.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.submit("train", gs.Gang(4), estimate=3600)
            >>> scheduler.submit("urgent", gs.Gang(1), priority=1)
            >>> scheduler.pending
            ['urgent', 'train']
        """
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
        """Takes over a job that is already running, as after a restart of the host.

        The job gets no start decision. From now on it counts against its team, and can be preempted, repaired
        and grown like any other. Selectors, taints and cordons are not checked. A member on a failed node
        counts as lost, and the next step deals with it.

        Args:
            job: Its name, which may be any hashable value.
            gang: What it asked for.
            members: The node of each member, as for `Cluster.occupy`.
            started: When it started, on the clock of `step`.
            estimate: How long it is expected to run, counted from `started`.
            priority: As for `submit`.
            team: As for `submit`.
            preemptible: As for `submit`.

        Returns:
            The job's placement.

        Raises:
            ValueError: `submit` would refuse the job, a node is unknown or lacks room, or the members break
                the gang's size, its topology options or its team's limit.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> placement = scheduler.adopt("old", gs.Gang(2), ["n1", "n2"], started=-40, estimate=100)
            >>> list(scheduler.running), list(scheduler.cluster.free)
            (['old'], [0, 3])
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
        """Returns an independent scheduler, which makes the same decisions when it gets the same calls.

        Returns:
            A scheduler on a copy of the cluster. It shares only the jobs' names, the policy and the order.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.submit("train", gs.Gang(2))
            >>> [decision.job for decision in scheduler.copy().step(0)], scheduler.pending
            (['train'], ['train'])
        """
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
        """Makes one scheduling pass, and says what the host must do.

        A pass serves these in turn: jobs for which others were stopped, repairs, the pool of spares, jobs
        within their team's guarantee, the queue, and elastic gangs that can grow. Those grow only while no job
        is blocked, preempting or stopping.

        One decision can make another possible. So step again after a step that decided anything, and after
        each call of `stopped`.

        Args:
            now: The current time, in the same units as the estimates.

        Returns:
            The decisions, with at most one for each job.

        Raises:
            ValueError: `now` is not finite, or is earlier than at the last step.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.submit("train", gs.Gang(2))
            >>> [(decision.kind, decision.job) for decision in scheduler.step(0)]
            [('start', 'train')]
        """
        time = _checks.number("now", now, -math.inf)
        with self._cluster._writing():
            if time < self._now:
                raise ValueError(
                    f"time cannot go backwards: now is {now!r}, but the last step was at {self._now}"
                )
            self._catch_up()
            return self._step(time, self._describe)

    def stopped(self, job: Hashable) -> None:
        """Confirms that the host has stopped or shrunk a job, as a decision told it to.

        Only now are the resources free, and a stopped job goes back to its old place in the queue. Nothing
        times out: without this call or `finish`, the job holds its resources for good.

        Args:
            job: The job's name.

        Raises:
            ValueError: The job is unknown, or has no stop or shrink to confirm.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> placement = scheduler.adopt("train", gs.Gang(4), "0-3", started=0)
            >>> scheduler.submit("urgent", gs.Gang(2), priority=1)
            >>> [(decision.kind, decision.job) for decision in scheduler.step(10)]
            [('stop', 'train')]
            >>> scheduler.stopped("train")
            >>> [(decision.kind, decision.job) for decision in scheduler.step(40)]
            [('start', 'urgent')]
        """
        with self._cluster._writing():
            if not self._confirm(self._slot(job)):
                raise ValueError(f"job {job!r} has no stop or shrink to confirm")

    def finish(self, job: Hashable) -> None:
        """Forgets a job that is done or cancelled, and frees its resources.

        Args:
            job: The name of a job that is running, stopping or waiting. A stop then needs no confirmation.

        Raises:
            ValueError: The job is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.submit("train", gs.Gang(4))
            >>> decisions = scheduler.step(0)
            >>> scheduler.finish("train")
            >>> len(scheduler.cluster.free)
            4
        """
        with self._cluster._writing():
            self._finish(self._slot(job))

    def fail(self, nodes: Nodes) -> None:
        """Marks nodes as failed. The members on them are lost, even if the nodes recover before the next step.

        For each job that lost members, the next step takes the first of these that works:

        1. `"repair"` replaces them all from free nodes and spares, within the gang's options and its team's
           limit. The other members stay where they are. A repair never preempts.
        2. `"resize"` shrinks an elastic gang, by whole segments, if every role keeps its minimum.
        3. `"stop"` stops the whole job, which then waits in the queue again.

        Args:
            nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`.

        Raises:
            ValueError: A node is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4), spares=1)
            >>> scheduler.submit("train", gs.Gang(3))
            >>> decisions = scheduler.step(0)
            >>> scheduler.fail("n1")
            >>> [(decision.kind, list(decision.placement.nodes)) for decision in scheduler.step(60)]
            [('repair', [0, 2, 3])]
        """
        with self._cluster._writing():
            self._fail(self._cluster._resolve(nodes))

    def recover(self, nodes: Nodes) -> None:
        """Brings failed nodes back into use or, with `preflight=True`, into preflight. A cordon stays.

        Args:
            nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`.

        Raises:
            ValueError: A node is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.fail("0-2")
            >>> scheduler.recover("n0")
            >>> print(scheduler.cluster.health["failed"])
            1-2
        """
        with self._cluster._writing():
            self._recover(self._cluster._resolve(nodes))

    def retest(self, nodes: Nodes | None = None) -> NodeSet:
        """Puts idle nodes into preflight, where they take no work until `report` gives their result.

        It skips nodes that are busy, have failed, or are promised to a job that is preempting. A gang that
        needs a node in preflight loses its reservation, so retest a few at a time while a large gang waits.

        Args:
            nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`. The default is every node.

        Returns:
            The nodes that the host should now test.

        Raises:
            ValueError: A node is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> placement = scheduler.adopt("train", gs.Gang(2), "0-1", started=0)
            >>> print(scheduler.retest())
            2-3
        """
        cluster = self._cluster
        with cluster._writing():
            idle = cluster._set_of(
                cluster._occupancy[IDLE] & cluster._marks[PRESENT] & ~cluster._marks[FAILED]
            )
            tested = idle if nodes is None else idle & cluster._resolve(nodes)
            for slot in self._queued():
                if (claim := self._allocations(slot)[2]) is not None:
                    tested -= claim.nodes  # Or else its victims would have been stopped for nothing.
            cluster._mark(PREFLIGHT, tested, True)
            return tested

    def report(self, nodes: Nodes, result: str) -> None:
        """Gives the result of a health check. Any result ends the nodes' preflight.

        Args:
            nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`.
            result: `"degraded"` cordons the nodes, and `"failed"` acts as `fail` does. `"passed"` does nothing
                more: it neither recovers nor uncordons a node.

        Raises:
            ValueError: A node or the result is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> tested = scheduler.retest()
            >>> scheduler.report("0-2", "passed")
            >>> scheduler.report(3, "degraded")
            >>> {state: str(nodes) for state, nodes in scheduler.cluster.health.items() if nodes}
            {'cordoned': '3', 'ready': '0-2'}
        """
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
        """The placement of each running job, oldest submission first. A stopped job stays until `stopped`."""
        with self._cluster._reading():
            held = ((self._jobs[slot].name, self._allocations(slot)[0]) for slot in self._placed())
            return {job: placement for job, placement in held if placement is not None}

    @property
    def pending(self) -> list[Hashable]:
        """The names of the waiting jobs, in queue order."""
        with self._cluster._reading():
            self._catch_up()
            return [self._jobs[slot].name for slot in self._queued()]

    @property
    def stats(self) -> dict[str, int]:
        """How many `passes` had work to do, and how many placement `attempts` they made."""
        with self._cluster._reading():
            return self._counts()

    def usage(self, team: str) -> dict[str, Quantity]:
        """Returns the resources that a team's jobs hold, including jobs whose stop is not yet confirmed.

        Args:
            team: The team's name.

        Returns:
            The amount of each of the cluster's resources. A whole node counts with everything that it has.

        Raises:
            ValueError: No quota and no job has ever named the team.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}))
            >>> scheduler.submit("train", gs.Gang(2), team="vision")
            >>> decisions = scheduler.step(0)
            >>> scheduler.usage("vision")
            {'gpu': 16}
        """
        with self._cluster._reading():
            if team not in self._teams:
                raise ValueError(f"unknown team {team!r}")
            self._catch_up()
            return show_amounts(
                dict(zip(self._cluster.resources, self._usage(self._teams[team]), strict=True))
            )

    def explain(self, job: Hashable) -> Explanation:
        """Says what a job is doing or waiting for, and whether its gang fits.

        The explanation's `reason` is one of these:

        - `"running"`: it runs.
        - `"stopping"`: it was told to stop, and the host has not confirmed that.
        - `"preempting"`: it starts once the jobs that were stopped for it have left.
        - `"quota"`: it would take its team over the limit.
        - `"never"`: it would not fit the ready nodes even with nothing running.
        - `"queue"`: it fits, but waits for the next step or behind an earlier job.
        - `"room"`: it waits for running work to end.

        Args:
            job: The job's name.

        Returns:
            An `Explanation`, which prints as a sentence.

        Raises:
            ValueError: The job is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.submit("huge", gs.Gang(5))
            >>> scheduler.explain("huge").reason
            'never'
        """
        with self._cluster._reading():
            slot = self._slot(job)
            self._catch_up()
            why, reason = self._cluster.explain(self._jobs[slot].gang), self._status(slot)
            if (placement := self._allocations(slot)[0]) is not None:
                why = replace(why, verdict="now", fit=len(placement))
            elif reason == "waiting" or why.verdict == "never":
                reason = {"now": "queue", "never": "never"}.get(why.verdict, "room")
            return replace(why, reason=reason, _preface=f"Job {job!r} {_PREFACES[reason]}; ")

    def check(self) -> None:
        """Checks every invariant of the scheduler and of its cluster. It is for tests.

        Raises:
            AssertionError: An invariant is broken. Between steps, that is a bug in gangsched.

        Examples:
            >>> gs.Scheduler(gs.Cluster.uniform(4)).check()
        """
        with self._cluster._reading():
            self._catch_up()
            self._cluster.check()
            audit_scheduler(self)
