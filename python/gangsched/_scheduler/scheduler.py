"""The scheduler: its host tells it what happened, and asks what to do."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar, Generic, Protocol, get_args

from gangsched import _checks
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.marks import FAILED
from gangsched._cluster.queue_view import Order, Victims
from gangsched._cluster.state import Devices, Members
from gangsched._cluster.view import Policy
from gangsched._core import Placement
from gangsched._model.gang import Gang
from gangsched._model.limit import Category, Limit, checked_limits
from gangsched._model.quota import Quota, checked_quotas
from gangsched._scheduler.audit import audit_adoption
from gangsched._scheduler.health import NodeHealth
from gangsched._scheduler.inspection import Inspection
from gangsched._scheduler.rules import PRIORITIES, Rules, checked_estimate, checked_spares, checked_terms
from gangsched._scheduler.settings import Settings
from gangsched._scheduler.state import JobEntry
from gangsched._scheduler.vocabulary import Kind, Name, Name_co, Reason

_KINDS, _REASONS = get_args(Kind), get_args(Reason)


class _Omitted(Enum):
    UNCHANGED = 0

    def __repr__(self) -> str:
        return "unchanged"


_UNCHANGED = _Omitted.UNCHANGED


@dataclass(frozen=True, slots=True)
class Decision(Generic[Name_co]):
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

    kind: Kind
    job: Name_co
    placement: Placement
    previous: Placement | None = None
    reason: Reason = "room"


class SchedulerPickler(Protocol):
    """What a scheduler needs from the layer that saves state. The package supplies it on import."""

    def copy_scheduler(self, scheduler: "Scheduler[Any]") -> "Scheduler[Any]": ...
    def reduce_scheduler(self, scheduler: "Scheduler[Any]") -> tuple[Any, ...]: ...
    def fill_scheduler(self, scheduler: "Scheduler[Any]", state: tuple[Any, ...]) -> None: ...


class Scheduler(Inspection[Name], NodeHealth, Settings):
    """Queues jobs, and starts each one whole or not at all.

    A scheduler has no clock, thread or I/O. Your program, the host, tells it what happened and calls `step` to
    ask what to do. After an error nothing has changed, even if the error came from your own policy or order.

    A job that could not fit the ready nodes even with nothing running waits aside: it keeps its place in the
    queue, but blocks nobody. One that would pass its team's limit holds back only that team's later jobs.

    The settings can be read as attributes, but not assigned. `set_quota` changes a team's quota.
    For a type checker, `Scheduler[str]` is one whose jobs' names are strings.

    Args:
        cluster: The cluster to schedule. The scheduler changes it in place.
        backfill: When a job may start ahead of an earlier one that is blocked. With `"none"`, never. With
            `"easy"`, the first blocked job of each pool gets a reservation at the earliest time that it could start,
            and later jobs may start if they do not delay it. With `"conservative"`, every blocked job gets a
            reservation, and with an integer, that many do. `"greedy"` reserves nothing, so it can starve a
            large job.
        order: Which job goes first within a priority. `"fifo"` takes the oldest, and `"shortest"` the lowest
            estimate. `"fair"` takes the job whose team would have the smallest dominant share once its earlier
            waiting jobs had started. A `Multifactor` weighs age, fair share and size as Slurm does. A function
            scores the jobs of a `QueueView`.
        policy: How to choose among the nodes that fit, as for `Cluster.place`.
        quotas: A `Quota` for each team. Jobs may then name only these teams, and a job without a team has no
            guarantee and no limit. Without `quotas`, any name is a team.
        limits: Each `Limit` on the jobs of a user, a QOS or a partition.
        preemption: Whether a blocked job may stop jobs of lower priority, or reclaim its team's guarantee. Jobs
            are stopped only if the gang then fits, and every victim is needed, though a smaller set may exist.
            Elastic gangs shrink before whole gangs stop.
        min_runtime: How long a job must have run before it may be stopped or shrunk for another.
        victims: Whom a job stops, of those that it may. Borrowing jobs always go first. `"lowest"` then takes those
            of the lowest priority, and the youngest. `"least_lost"` takes those that lose the least work since their
            starts or their last checkpoints. A function scores the jobs of a `VictimView`.
        spares: Idle nodes to hold back for repairs. An integer holds that many, from the highest index down,
            whatever their labels. A list of nodes, or text such as `"6-7"`, holds those nodes whenever they
            are idle and healthy. Each step refills the pool before it starts queued jobs.
        preflight: Whether added and recovered nodes wait for `report` before they take work. The nodes that
            the cluster already has do not wait: call `retest` for those.
        default_estimate: The estimate of each job that has none. Work that is placed directly on the cluster is
            expected to last for that long from now. Without it, both are assumed never to end.
        grow: Whether an elastic job that runs below its size gets more members when nobody is blocked.
        rng: A seed or a numpy `Generator` for the `"random"` policy.
        journal: A new file, to which each change to the scheduler or its cluster is added before the call returns.
            After a crash, `load` recovers the scheduler from it. Jobs' names must then be those that `save` takes.
        sync: Whether each change is also synced to the disk, so that it survives a loss of power.

    Raises:
        TypeError: An argument has the wrong type.
        OSError: The journal exists already, or cannot be written.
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
    _keep_journal: ClassVar[Callable[..., None]]

    def __init__(
        self,
        cluster: Cluster,
        *,
        backfill: str | int = "easy",
        order: Order = "fifo",
        policy: Policy = "best_fit",
        quotas: Mapping[str, Quota] | None = None,
        limits: Iterable[Limit] = (),
        preemption: bool = True,
        min_runtime: float = 0,
        victims: Victims = "lowest",
        spares: int | Iterable[int | str] = 0,
        preflight: bool = False,
        default_estimate: float | None = None,
        grow: bool = True,
        rng: Any = None,
        journal: str | os.PathLike[str] | None = None,
        sync: bool = False,
    ) -> None:
        _checks.instance("cluster", cluster, Cluster)
        if not isinstance(journal, str | os.PathLike | None):
            raise TypeError(f"journal must be a file's name, not {journal!r:.80}")
        if _checks.flag("sync", sync) and journal is None:
            raise ValueError("sync=True needs a journal")
        if cluster._journal is not None and cluster._journal.scheduler() is not None:
            raise ValueError(
                "another scheduler keeps a journal of this cluster: close that, or use a copy of the cluster"
            )
        rules = Rules(
            backfill,
            order,
            policy,
            preemption,
            preflight,
            grow,
            default_estimate,
            victims,
            min_runtime,
            checked_limits(limits),
        )
        self._open(cluster, policy, rng, {**rules.for_core(), "shortcuts": self._shortcuts})
        self._rules, self._reservations, self._any_team = rules, {}, quotas is None
        self._quotas = None if quotas is None else checked_quotas(quotas)
        with cluster._writing():
            self._open_scopes(self._quotas or ())
            self._spares = checked_spares(cluster, spares)
            self._check_resources(name for each in (self._quotas or {}).values() for _, name in each._meters)
            self._check_resources(name for each in rules.limits for name in each._resources)
            self._check_resources(rules.multifactor.billing if rules.multifactor else ())
            self._catch_up()
            if journal is not None:
                self._keep_journal(os.fsdecode(journal), sync=sync)
            cluster._preflight |= preflight

    def close(self) -> None:
        """Closes the journal, if there is one, so that `load` may open it. Later changes are not recorded.

        A journal is also closed when its scheduler is deleted, and when the process ends.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4), journal="scheduler.journal")
            >>> scheduler.submit("a", gs.Gang(3))
            >>> scheduler.close()
            >>> gs.load("scheduler.journal").pending
            ['a']
        """
        with self._cluster._writing():
            if (keeper := self._cluster._journal) is not None and keeper.scheduler() is self:
                keeper._detach()

    def __repr__(self) -> str:
        return f"<Scheduler with {len(self.running):,} running and {len(self.pending):,} pending>"

    def submit(
        self,
        job: Name,
        gang: Gang,
        *,
        estimate: float | None = None,
        priority: int = 0,
        team: str | None = None,
        preemptible: bool = True,
        preempts: bool = True,
        submitted: float | None = None,
        held: bool = False,
        after: Iterable[Name] = (),
        eligible: float | None = None,
        user: str | None = None,
        qos: str | None = None,
        partition: str | None = None,
    ) -> None:
        """Adds a job to the queue. It can start at the next `step`.

        Args:
            job: Its name, which may be any hashable value.
            gang: What it asks for.
            estimate: How long it is expected to run, in the units of `step`. Without one, the job has the
                scheduler's `default_estimate` or is assumed never to end. A job past its estimate is assumed
                to end now. No job is stopped for running too long.
            priority: A 32-bit integer. A higher priority goes first, and may preempt a lower one.
            team: The team whose quota and fair share it counts against.
            preemptible: Whether it may be stopped or shrunk to make room for another job.
            preempts: Whether it may stop others. If not, it waits for room, whatever its priority or guarantee.
            submitted: The time from which its age in the queue counts, on the clock of `step`. The default is the
                time of the next step. It does not keep the job from starting earlier.
            held: Whether it waits aside until `update` releases it.
            after: The jobs for which `finish` must be called before this one may start. Each must have been
                submitted, and not yet have finished.
            eligible: The time before which it may not start.
            user: Its user, for `limits`.
            qos: Its quality of service, for `limits` and a `Multifactor`.
            partition: Its partition, for the same. It is the gang's selector that keeps a job to some nodes.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: The name is in use, the estimate is negative, the gang names a level that the cluster
                lacks, there are quotas and the team has none, the order does not know its account, QOS or
                partition, or `after` names an unknown job or this one.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.submit("train", gs.Gang(4), estimate=3600)
            >>> scheduler.submit("urgent", gs.Gang(1), priority=1)
            >>> scheduler.pending
            ['urgent', 'train']
        """
        terms = checked_terms(estimate, priority, preemptible, preempts, submitted, held, eligible)
        with self._cluster._writing():
            self._check_new(job)
            entry = JobEntry(job, gang, self._compiled(gang), team)
            awaited = [] if type(after) is tuple and not after else self._awaited(job, after)
            terms["category"] = -1
            if user is not None or qos is not None or partition is not None:
                terms["category"] = self._category(Category.checked(user, qos, partition))
            terms["team"] = self._team_of_job(team)
            self._submit(entry, terms, awaited)

    def _awaited(self, job: Name, after: Iterable[Name]) -> list[int]:
        """A job can wait only for earlier ones, so the only cycle is that of one."""
        if isinstance(after, str) or not isinstance(after, Iterable):
            raise TypeError(f"after must be a list of jobs' names, not {after!r}")
        names = dict.fromkeys(after)
        if job in names:
            raise ValueError(f"the dependencies form a cycle: job {job!r} after {job!r}")
        if unknown := [name for name in names if name not in self._slots]:
            raise ValueError(
                f"job {job!r} cannot come after the unknown job {unknown[0]!r}: "
                "submit that one first, or leave it out if it has finished"
            )
        return [self._slots[name] for name in names]

    def update(
        self,
        job: Name,
        *,
        priority: int | _Omitted = _UNCHANGED,
        estimate: float | _Omitted | None = _UNCHANGED,
        team: str | _Omitted | None = _UNCHANGED,
        held: bool | _Omitted = _UNCHANGED,
        checkpointed: float | _Omitted = _UNCHANGED,
    ) -> None:
        """Changes a job that waits or runs. It keeps its age, and whatever is not given.

        Args:
            job: The job's name.
            priority: Its new priority.
            estimate: Its new estimate, or None for none. For a job that runs, it counts from the start.
            team: Its new team, or None. A job that runs takes its usage along, and runs on even over a limit.
            held: Whether it waits aside until it is released. A held job gives up any room that was being freed
                for it. One that runs is not stopped, but is held if it comes back to the queue.
            checkpointed: When it last saved its work, for `victims="least_lost"`.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: The job is unknown, or `submit` would refuse the value.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> for job in "abc":
            ...     scheduler.submit(job, gs.Gang(4))
            >>> scheduler.update("c", priority=1)
            >>> scheduler.update("a", held=True)
            >>> scheduler.pending
            ['c', 'b', 'a']
        """
        changes: dict[str, Any] = {}
        if not isinstance(priority, _Omitted):
            changes["priority"] = _checks.integer("priority", priority, *PRIORITIES)
        if not isinstance(estimate, _Omitted):
            changes["estimate"] = checked_estimate("estimate", estimate)
        if not isinstance(held, _Omitted):
            changes["held"] = _checks.flag("held", held)
        saved = (
            math.nan
            if isinstance(checkpointed, _Omitted)
            else _checks.number("checkpointed", checkpointed, -math.inf)
        )
        with self._cluster._writing():
            slot = self._slot(job)
            self._catch_up()
            entry = self._jobs[slot]
            new_team = entry.team if isinstance(team, _Omitted) else team
            self._update(slot, {**self._terms(slot), **changes, "team": self._team_of_job(new_team)}, saved)
            self._jobs[slot].team = new_team

    def adopt(
        self,
        job: Name,
        gang: Gang,
        members: Members,
        *,
        started: float,
        estimate: float | None = None,
        priority: int = 0,
        team: str | None = None,
        preemptible: bool = True,
        preempts: bool = True,
        submitted: float | None = None,
        devices: Devices | None = None,
        user: str | None = None,
        qos: str | None = None,
        partition: str | None = None,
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
            preempts: As for `submit`.
            submitted: The time from which its age counts. The default is `started`.
            devices: The GPU of each member that has a `Share`, as for `Cluster.occupy`.
            user: As for `submit`.
            qos: As for `submit`.
            partition: As for `submit`.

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
        since, cluster = _checks.number("started", started, -math.inf), self._cluster
        terms = checked_terms(
            estimate, priority, preemptible, preempts, since if submitted is None else submitted, False
        )
        if terms["estimate"] == math.inf:
            terms["estimate"] = checked_estimate("default_estimate", self.default_estimate)
        with cluster._writing():
            self._check_new(job)
            self._catch_up()
            seated = cluster._seat(gang, members, devices)
            self._compiled(gang)
            audit_adoption(self, gang, seated, None if team is None else _checks.text("team", team))
            arguments = job, gang, seated, team, Category.checked(user, qos, partition), since, terms
            with cluster._recording("adopt", *arguments, by=self):
                return self._take_on(*arguments)

    def _take_on(
        self,
        job: Name,
        gang: Gang,
        seated: Placement,
        team: str | None,
        category: Category,
        started: float,
        terms: dict[str, Any],
    ) -> Placement:
        cluster, entry = self._cluster, JobEntry(job, gang, self._compiled(gang), team)
        lost = seated.nodes & cluster._set_of(cluster._marks[FAILED])
        ends = started + terms["estimate"]
        run = {"started": started, "ends": ends, "rank": 0, "stopping": False, "lost": lost or None}
        return cluster._occupy(
            seated, lambda placement: self._enter(entry, category, terms, run, placement, None, None)
        )

    def copy(self) -> "Scheduler[Name]":
        """Returns an independent scheduler, which makes the same decisions when it gets the same calls.

        Returns:
            A scheduler on a copy of the cluster. It shares only the jobs' names and your functions.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.submit("train", gs.Gang(2))
            >>> [decision.job for decision in scheduler.copy().step(0)], scheduler.pending
            (['train'], ['train'])
        """
        return self._pickler().copy_scheduler(self)

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> "Scheduler":
        if isinstance(self._rules.policy, tuple):  # A LowLevelCallable, which like any function is shared.
            memo[id(self._rules.policy)] = self._rules.policy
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
    ) -> Decision[Name]:
        return Decision(_KINDS[kind], self._jobs[slot].name, placement, before, _REASONS[cause])

    def step(self, now: float) -> list[Decision[Name]]:
        """Makes one scheduling pass, and says what the host must do.

        A pass serves these in turn: jobs for which others were stopped, repairs, the pool of spares, jobs
        within their team's guarantee, the queue, and elastic gangs that can grow. Those grow only while no job
        is blocked, preempting or stopping.

        One decision can make another possible. So step again after a step that decided anything, and after
        each call of `stopped`. Without news, `wake_at` says when to step next.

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

    def _start_as_repair(self, job: Name, now: float) -> list[Decision[Name]]:
        """A pass for the claims and then for one waiting job, which holds the members that a running gang has lost.

        It is for a host that learns of lost members one by one, and not by their nodes. The job may have spares, and
        no queue or limit holds it back. If it finds no room, it stays in the queue.
        """
        with self._cluster._writing():
            self._catch_up()
            return self._step(max(now, self._now), self._describe, self._slot(job))

    def stopped(self, job: Name) -> None:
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

    def finish(self, job: Name) -> None:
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
