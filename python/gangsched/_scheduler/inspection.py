"""What a host may ask its scheduler. Nothing here changes a decision."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import Any, Generic, cast

from gangsched._cluster.explain import Explanation
from gangsched._core import Placement
from gangsched._model.gang import Gang
from gangsched._model.quantities import Quantity, show_charges
from gangsched._model.reservation import Reservation
from gangsched._scheduler.audit import audit_scheduler
from gangsched._scheduler.forecast import Forecast, forecast_of, starts_by_name
from gangsched._scheduler.state import SchedulerState
from gangsched._scheduler.vocabulary import Name, Name_co, State

_PLAIN = "{:,.15g}".format
_PREFACES = {
    "running": "is running",
    "stopping": "has been told to stop, and keeps its room until the host confirms that",
    "preempting": "will start once the jobs that were stopped for it have left",
    "held": "is held, and waits aside until it is released",
    "never": "waits aside",
}


@dataclass(frozen=True, slots=True)
class JobStatus(Generic[Name_co]):
    """What a scheduler knows of one job at one moment. `Scheduler.job` returns it.

    Attributes:
        state: `"waiting"`, `"held"`, `"running"` or `"stopping"`.
        gang: What it asks for.
        priority: Its priority.
        team: Its team, or None.
        estimate: How long it is expected to run: its own estimate, or else the default one, or else None.
        submitted: The time from which its age counts. Unless one was given, it is None until the next step.
        started: When its present run began, or None if it waits.
        preemptible: Whether it may be stopped for another job.
        preempts: Whether it may stop other jobs.
        held: Whether it is held. A job that runs is not affected until it is stopped.
        after: The jobs that it still waits for.
        eligible: The time before which it may not start, or at which its last dependency was met; or None.
        user: Its user, or None.
        qos: Its quality of service, or None.
        partition: Its partition, or None.
        score: Its score under a `Multifactor`, at the last step. None under other orders, and unless it is queued.

    Examples:
        >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
        >>> scheduler.submit("train", gs.Gang(2), estimate=3600)
        >>> decisions = scheduler.step(10)
        >>> job = scheduler.job("train")
        >>> job.state, job.started, job.estimate
        ('running', 10.0, 3600.0)
    """

    state: State
    gang: Gang
    priority: int
    team: str | None
    estimate: float | None
    submitted: float | None
    started: float | None
    preemptible: bool
    preempts: bool
    held: bool
    after: tuple[Name_co, ...] = ()
    eligible: float | None = None
    user: str | None = None
    qos: str | None = None
    partition: str | None = None
    score: float | None = None


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _start_in(forecast: Forecast, slot: int) -> float:
    return forecast.starts()[slot]


def _no_start_in_a_step() -> float:
    raise RuntimeError("an explanation that a policy or an order asked for has no expected start")


class Inspection(SchedulerState, Generic[Name]):
    _kept_forecast: Forecast | None = None

    def __contains__(self, job: object) -> bool:
        with self._cluster._reading():
            return job in self._slots

    @property
    def now(self) -> float | None:
        """The time of the last step, or None before the first."""
        with self._cluster._reading():
            return _finite(self._now)

    @property
    def wake_at(self) -> float:
        """The next time at which a step may decide something although there is no news; infinite if there is none.

        It is `now` while a step is already due, and minus infinity if that is the first step. It is just after `now`
        while the decisions depend on the time itself: under a `Multifactor` or a function, or when a job has outrun its
        estimate and reservations slide. So a host that sleeps until then should sleep for some least time.
        """
        with self._cluster._reading():
            self._catch_up()
            return self._wake_at()

    @property
    def reservations(self) -> Mapping[str, Reservation]:
        """The advance reservations by name, each with its nodes as a `NodeSet`."""
        return MappingProxyType(self._reservations)

    @property
    def unconfirmed(self) -> dict[Name, Placement]:
        """For each job that has been told to stop or shrink, what it must give up before the host calls `stopped`."""
        with self._cluster._reading():
            owed = {}
            for slot in self._exceptional():
                placement, surplus, _ = self._allocations(slot)
                if (leaving := placement if self._status(slot) == "stopping" else surplus) is not None:
                    owed[self._jobs[slot].name] = leaving
            return owed

    def job(self, job: Name) -> JobStatus[Name]:
        """Returns what the scheduler knows of a job. `job in scheduler` says whether it knows the job at all.

        Args:
            job: The job's name.

        Returns:
            A `JobStatus`, which does not follow later changes.

        Raises:
            ValueError: The job is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.submit("train", gs.Gang(2), priority=3)
            >>> scheduler.job("train").state, scheduler.job("train").priority, "other" in scheduler
            ('waiting', 3, False)
        """
        with self._cluster._reading():
            slot = self._slot(job)
            if scored := self._rules.multifactor is not None:
                self._catch_up()
            entry, terms, status = self._jobs[slot], self._terms(slot), self._status(slot)
            return JobStatus(
                "waiting" if status in ("preempting", "ineligible") else cast("State", status),
                entry.gang,
                terms["priority"],
                entry.team,
                _finite(terms["estimate"]),
                _finite(terms["submitted"]),
                _finite(self._job_fields(slot)["started"]),
                terms["preemptible"],
                terms["preempts"],
                terms["held"],
                self._still_awaited(slot),
                _finite(terms["eligible"]),
                *self._category_at(terms["category"]),
                _finite(self._score(slot)) if scored and status in ("waiting", "preempting") else None,
            )

    def _still_awaited(self, slot: int) -> tuple[Name, ...]:
        slots = self._dependencies().get(slot, ()) if self._terms(slot)["awaited"] > 0 else ()
        return tuple(self._jobs[other].name for other in slots)

    def fair_shares(self) -> dict[str, float]:
        """Returns the fair-share factor of each leaf of a `Multifactor`'s tree, as it was at the last step.

        Returns:
            A factor above 0 and up to 1 for each leaf, as in the `FairShare` of Slurm's `sshare`. The leaf that has
            used least of its share has 1.

        Raises:
            ValueError: The scheduler's order is not a `Multifactor`.

        Examples:
            >>> order = gs.Multifactor(fair_share=1, shares={"ml/a": 1, "ml/b": 1, "ops": 1}, usage={"ml/a": 60})
            >>> gs.Scheduler(gs.Cluster.uniform(4), order=order).fair_shares()["ops"]
            1.0
        """
        if self._rules.multifactor is None:
            raise ValueError(f"only a Multifactor has fair shares, and the order is {self._rules.order!r}")
        with self._cluster._reading():
            factors = zip(self._accounts, self._factors(), strict=True)
            return {account: factor for account, factor in factors if account not in self._parents}

    def forecast(self) -> dict[Name, float]:
        """Says when each waiting job is expected to start.

        That is what this scheduler would do from its last step on, if no job came, each ran for exactly its estimate,
        and the host confirmed every stop at once. Before the first step it begins at 0, or at the latest time that
        any job was given. It changes nothing, but it does call a policy or an order that is a function.

        Returns:
            The start of each job in `pending`. It is infinite for a job that is held, can never fit, or waits for
            work that has no estimate.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> for job in "abc":
            ...     scheduler.submit(job, gs.Gang(3), estimate=100)
            >>> decisions = scheduler.step(0)
            >>> scheduler.forecast()
            {'b': 100.0, 'c': 200.0}
        """
        with self._cluster._writing():
            self._catch_up()
            self._kept_forecast = forecast_of(self, self._kept_forecast, lasting=False)
            return starts_by_name(self, self._kept_forecast)

    def _cause_of_deferral(self, slot: int, called: Callable[[Any], str]) -> tuple[str, str]:
        eligible = self._terms(slot)["eligible"]
        if awaited := self._still_awaited(slot):
            others = f" and {len(awaited) - 1:,} more" * (len(awaited) > 1)
            return "dependency", f"waits for {called(awaited[0])}{others} to finish"
        if eligible > self._now:
            return "eligible", f"may not start before {eligible:,.15g}"
        return "queue", "waits for the next step"

    def _limit_in_the_way(self, on_jobs: bool, scope: int) -> str:
        """core/scheduler/obstacles.pxd numbers the scopes."""
        if scope == -1:
            return "waits aside, as other teams do not lend what it would need"
        name = repr(list(self._teams)[scope]) if scope >= 0 else str(list(self._groups)[-2 - scope][1])
        if on_jobs:
            return f"waits aside, as {name} already runs as many jobs as it may"
        cause = "its team's quota has" if scope >= 0 else "there is"
        return f"waits aside, as {cause} no room for it under the limit of {name}"

    def _cause_of_waiting(
        self, slot: int, verdict: str, called: Callable[[Any], str], dated: Callable[[float], str] = _PLAIN
    ) -> tuple[str, str]:
        """The reason, and the words for it."""
        if self._status(slot) == "ineligible":
            return self._cause_of_deferral(slot, called)
        kind, which = self._obstacle(slot)
        if kind in ("quota", "jobs"):
            return "quota", self._limit_in_the_way(kind == "jobs", which)
        if kind == "reservation":
            name, window = list(self._reservations.items())[which]
            lasts = "never ends" if window.end == math.inf else f"ends at {dated(window.end)}"
            return kind, f"cannot stay clear of the reservation {name!r}, which {lasts}"
        reason = "queue" if verdict == "now" else "room"
        if kind == "job":
            return reason, f"waits {'for room, ' * (reason == 'room')}behind {called(self._jobs[which].name)}"
        return reason, "waits for the next step" if reason == "queue" else "waits for room"

    def _why(
        self,
        job: Name,
        called: Callable[[Any], str] = "job {!r}".format,
        dated: Callable[[float], str] = _PLAIN,
    ) -> Explanation:
        """`explain` with no start, which takes a snapshot of every job. The functions word a job and a time."""
        with self._cluster._reading():
            slot = self._slot(job)
            self._catch_up()
            why, reason = self._cluster.explain(self._jobs[slot].gang), self._status(slot)
            if (placement := self._allocations(slot)[0]) is not None:
                why = replace(why, verdict="now", fit=len(placement))
            elif why.verdict == "never" and reason != "held":
                reason = "never"
            words = _PREFACES.get(reason)
            if words is None:
                reason, words = self._cause_of_waiting(slot, why.verdict, called, dated)
            name = called(job)
            return replace(why, reason=reason, _preface=f"{name[0].upper()}{name[1:]} {words}; ")

    @property
    def running(self) -> dict[Name, Placement]:
        """The placement of each running job, oldest submission first. A stopped job stays until `stopped`."""
        with self._cluster._reading():
            held = ((self._jobs[slot].name, self._allocations(slot)[0]) for slot in self._placed())
            return {job: placement for job, placement in held if placement is not None}

    @property
    def pending(self) -> list[Name]:
        """The names of the waiting jobs, in queue order. Those that are held or not yet eligible come last."""
        with self._cluster._reading():
            self._catch_up()
            return [self._jobs[slot].name for slot in self._queued() + self._aside()]

    @property
    def stats(self) -> dict[str, int]:
        """How many `passes` had work to do, and how many placement `attempts` they made."""
        with self._cluster._reading():
            return self._counts()

    def usage(self, team: str) -> dict[str, Quantity]:
        """Returns the resources that a team's jobs hold, with those of the teams below it, until they are given up.

        Args:
            team: The team's name.

        Returns:
            The amount of each of the cluster's resources. A whole node counts with everything that it has, and a
            `Share` as its fraction.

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
            return show_charges(
                dict(zip(self._cluster.resources, self._usage(self._teams[team]), strict=False))
            )

    def explain(self, job: Name) -> Explanation:
        """Says what a job is doing or waiting for, and whether its gang fits.

        The explanation's `reason` is one of these:

        - `"running"`: it runs.
        - `"stopping"`: it was told to stop, and the host has not confirmed that.
        - `"preempting"`: it starts once the jobs that were stopped for it have left.
        - `"held"`: it is held.
        - `"reservation"`: by its estimate it would run into an advance reservation.
        - `"dependency"`: it waits for another job to finish.
        - `"eligible"`: the time at which it becomes eligible has not come.
        - `"quota"`: it would pass a limit, or needs what other teams do not lend.
        - `"never"`: it would not fit the ready nodes even with nothing running.
        - `"queue"`: it fits, but waits for the next step or behind an earlier job.
        - `"room"`: it waits for running work to end.

        Args:
            job: The job's name.

        Returns:
            An `Explanation`. It prints as a sentence that names the job ahead, the reservation or the quota that the
            job waits for. Its `start` is as `forecast` would give it.

        Raises:
            ValueError: The job is unknown.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.submit("huge", gs.Gang(5))
            >>> scheduler.explain("huge").reason
            'never'
        """
        with self._cluster._reading():
            why, slot = self._why(job), self._slot(job)
            if self._allocations(slot)[0] is not None:
                return why._starting(self._job_fields(slot)["started"])
            if self._passing:
                return why._starting(_no_start_in_a_step)
            self._kept_forecast = forecast_of(self, self._kept_forecast, lasting=True)
            return why._starting(partial(_start_in, self._kept_forecast, slot))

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
