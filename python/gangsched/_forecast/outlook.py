"""Puts a Slurm queue, as it is now, into a scheduler, and asks that for its forecast.

Like Slurm's own expected starts, it keeps today's priorities, and lets every job run to its time limit.
The scheduler's clock is in seconds from now.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from gangsched._cluster.marks import FAILED
from gangsched._model.gang import Gang
from gangsched._model.reservation import Reservation
from gangsched._scheduler.forecast import hasty_starts
from gangsched._scheduler.scheduler import Scheduler
from gangsched.formats._inventory import reading
from gangsched.formats._site import Site
from gangsched.formats.slurm._hostlist import expand
from gangsched.formats.slurm._queue import MAX_TASKS, QueuedJob

YEAR = 365 * 86400.0  # Slurm plans so long for a job that has no limit.
_EFFORT = 25_000_000
_HELD = re.compile(
    r"JobHeld|JobHold|DependencyNever|Partition(?:Down|Inactive|Time|Node)|Invalid|.*held", re.I
)
_LIMITED = re.compile(r"QOS|Assoc|Licenses|Max(?:Jobs|Node|Cpu|GRES)", re.I)
_AWAITED = re.compile(r"([0-9]+(?:_[0-9]+)?)(?:_\*|\+[0-9]+)?(?:\((\w+)\))?")
Task = tuple[str, int]


class Expected(NamedTuple):
    """`start` is in seconds from now, and infinite if there is none."""

    job: QueuedJob
    start: float
    reason: str
    words: str


def _called(task: Task) -> str:
    return f"job {task[0]}"


class Outlook:
    def __init__(
        self, site: Site, jobs: list[QueuedJob], now: float, planned: Mapping[str, Reservation]
    ) -> None:
        """The reservations of the site are on the calendar, and those that are `planned` on the scheduler's clock."""
        self._rules, self._now, self._jobs = site._rules, now, jobs
        self._odd: dict[str, list[str]] = defaultdict(list)
        self._held: dict[str, str] = {}
        if sum(job.tasks for job in jobs) > 10 * MAX_TASKS:
            raise ValueError(f"the queue is over the limit of {10 * MAX_TASKS:,} tasks")
        self._cluster = cluster = site.cluster.copy()
        with cluster._writing():  # A job that Slurm shows on a node that does not respond still runs.
            failed = cluster.health["failed"]
            cluster._mark(FAILED, failed, False)
        cluster.cordon(failed)
        self._by_team, self._depth = "quotas" in site.options, 0
        self._scheduler = Scheduler(
            cluster,
            backfill="conservative",
            quotas=site.options.get("quotas"),
            limits=[limit for limit in site.options.get("limits", ()) if not limit.max_backfill],
            preemption=False,
            default_estimate=YEAR,
        )
        for name, window in site.options.get("reservations", {}).items():
            teams = {self._team(job) or "" for job in jobs if job.reservation == name}
            if window.end > now:
                self._scheduler.reserve(
                    name, Reservation(window.nodes, window.start - now, window.end - now, sorted(teams))
                )
        for name, window in planned.items():
            self._scheduler.reserve(name, window)
        self._by_id: dict[str, list[QueuedJob]] = defaultdict(list)
        for job in jobs:
            if twin := next((each for each in self._by_id.get(job.name, ()) if each.name == job.name), None):
                raise ValueError(f"{job.where}: job {job.name} is listed twice, first in {twin.where}")
            for key in {job.name, job.array}:
                self._by_id[key].append(job)
        self._adopt_all()
        self._submit_all()

    def _team(self, job: QueuedJob) -> str | None:
        """Teams matter only for their limits, or to let a job into a reservation."""
        if self._by_team and job.account:
            return self._rules.team(job.account, job.user)
        return job.reservation or None if not self._by_team else None

    def _terms(self, job: QueuedJob) -> tuple[Gang, dict[str, Any]]:
        terms = self._rules.terms(job.request, job.qos)
        limit = terms.time_limit if math.isnan(job.limit) else job.limit
        options: dict[str, Any] = {"estimate": min(limit, YEAR), "team": self._team(job)}
        if self._scheduler.limits:
            options |= {
                "user": job.user or None,
                "qos": job.qos or None,
                "partition": terms.partition or None,
            }
        return terms.gang, options | {"priority": terms.priority}

    def _adopt(self, job: QueuedJob, started: float) -> None:
        gang, options = self._terms(job)
        team = options.pop("team")
        nodes = list(self._cluster._resolve(expand(job.nodes)))
        if not nodes:
            self._odd["run on nodes that are not shown, and were put on others"].append(job.name)
            if (placement := self._cluster.place(gang)) is None:
                return
            nodes = list(placement.nodes)
            self._cluster.release(placement)
        task = job.name, 0
        try:
            self._scheduler.adopt(
                task, Gang(len(nodes), gang.requests or None), nodes, started=started, **options
            )
        except (
            ValueError
        ):  # It shares nodes in a way that the queue does not show. Those that end last came first.
            self._odd[
                "share nodes in amounts that are not shown, so a node is free when its last job ends"
            ].append(job.name)
            if idle := [node for node in nodes if node in self._cluster.free]:
                self._scheduler.adopt(task, Gang(len(idle)), idle, started=started, **options)
        if team is not None and task in self._scheduler:
            self._scheduler.update(task, team=str(team))  # It may be over a limit already.

    def _adopt_all(self) -> None:
        def started(job: QueuedJob) -> float:
            return min(job.start - self._now if math.isnan(job.elapsed) else -job.elapsed, 0)

        running = [job for job in self._jobs if job.running]
        for job in sorted(
            running, key=lambda job: -(started(job) + (YEAR if math.isnan(job.limit) else job.limit))
        ):
            with reading(job.where):
                self._adopt(job, started(job))

    def _awaited(self, job: QueuedJob) -> Iterator[QueuedJob]:
        for clause in re.split("[,?]", job.after):
            kind, _, ids = clause.partition(":")
            if kind in ("afterok", "afterany", "aftercorr", "afterburstbuffer") and "?" not in job.after:
                for name, state in _AWAITED.findall(ids):
                    yield from self._by_id.get(name, ()) if state != "fulfilled" else ()
            elif clause:
                self._odd["have a kind of dependency that was left out"].append(job.name)

    def _why_held(self, job: QueuedJob) -> str | None:
        if _HELD.match(job.reason) or "afternotok" in job.after or job.priority == 0:
            return f"is held ({job.reason})" if job.reason else "is held"
        if job.reason == "Dependency" and not job.after:
            return "waits for a job that this output does not name"
        if job.reason == "BeginTime" and math.isnan(job.eligible) and math.isnan(job.start):
            return "waits for a time that this output does not show"
        if _LIMITED.match(job.reason) and not (self._by_team or self._scheduler.limits):
            self._odd["wait for a limit that was left out: add sacctmgr's associations and QOS"].append(
                job.name
            )
        return None

    def _submit(self, job: QueuedJob, place: int, awaited: list[QueuedJob]) -> None:
        """An array's tasks all take as long, so each that is throttled waits for the one so many before it."""
        gang, options = self._terms(job)
        if words := self._why_held(job):
            self._held[job.name] = words
        eligible = job.start if job.reason == "BeginTime" and math.isnan(job.eligible) else job.eligible
        if eligible > self._now:
            options["eligible"] = eligible - self._now
        after = [
            (each.name, i) for each in awaited for i in range(each.tasks) if (each.name, i) in self._scheduler
        ]
        slots = [(each.name, 0) for each in self._by_id[job.array] if each.running] if job.at_once else []
        for i in range(job.tasks):
            before = slots[-job.at_once] if 0 < job.at_once <= len(slots) else None
            turn = [before] if before is not None and before in self._scheduler else []
            self._scheduler.submit(
                (job.name, i), gang, submitted=place, held=bool(words), after=after + turn or (), **options
            )
            slots.append((job.name, i))

    def _submit_all(self) -> None:
        """Without priorities, the order is that of the list, which squeue sorts by them."""
        self._waiting = sorted(
            (job for job in self._jobs if not job.running),
            key=lambda job: 0 if math.isnan(job.priority) else -job.priority,
        )
        places = {job.name: place for place, job in enumerate(self._waiting, -len(self._waiting))}
        awaited = {job.name: list(self._awaited(job)) for job in self._waiting if job.after}
        graph = {name: [each.name for each in others if not each.running] for name, others in awaited.items()}
        try:
            linked = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            ring = error.args[1][::-1]
            raise ValueError(
                f"{self._by_id[ring[0]][0].where}: the dependencies form a cycle: job {' after '.join(ring)}"
            ) from None
        for name in dict.fromkeys([*linked, *places]):
            job = self._waiting[places[name]]
            with reading(job.where):
                self._submit(job, places[name], awaited.get(name, []))

    def _affordable_depth(self) -> int:
        """To play a queue forward takes about as long as its jobs, times the reservations, times the nodes."""
        tasks = sum(job.tasks for job in self._waiting)
        return max(_EFFORT // max(tasks * (len(self._cluster) + 500), 1), 1)

    def expected(self) -> list[Expected]:
        """In the order of the queue. An array starts with its first task."""
        scheduler, verdicts, found = self._scheduler, dict[Gang, str](), []
        depth = self._affordable_depth()
        starts, shallower = hasty_starts(scheduler, 0, depth)
        self._depth = depth if shallower else 0
        for job in self._waiting:
            start = starts[slot := scheduler._slot((job.name, 0))]
            gang = scheduler._jobs[slot].gang
            verdict = verdicts.get(gang) or verdicts.setdefault(gang, self._cluster.explain(gang).verdict)
            if job.name in self._held:
                reason, words = "held", self._held[job.name]
            elif verdict == "never":
                reason, words = "never", "does not fit the nodes that are up"
            elif start <= 0:
                reason, words = "none", "can start now"
            else:
                with self._cluster._reading():
                    reason, words = scheduler._cause_of_waiting(slot, verdict, _called)
            found.append(
                Expected(job, start, reason, re.sub(r", which ends at \S+$| before \S+$", _undated, words))
            )
        return found

    def notes(self, busy: set[str]) -> list[str]:
        """`busy` has the nodes on which Slurm shows work."""
        notes = [
            f"{len(names):,} jobs {what} ({', '.join(names[:3])}{', ...' * (len(names) > 3)})."
            for what, names in self._odd.items()
        ]
        if self._depth:
            notes.append(
                f"The queue is too long to reserve nodes for every job, so only the first {self._depth:,} that wait"
                " at any time are safe from later ones."
            )
        if unexplained := len(self._cluster._resolve(sorted(busy)) & self._cluster.free):
            notes.append(
                f"{unexplained:,} busy nodes have no job in this queue, and count as free: list every user's jobs."
            )
        return notes + self._rules.notes(Counter(job.request for job in self._jobs))


def _undated(match: re.Match[str]) -> str:
    """The scheduler's clock means nothing to the reader."""
    return " yet" if match[0].startswith(" before") else ""
