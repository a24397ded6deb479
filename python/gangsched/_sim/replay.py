"""What the core's replay needs from Python, and what a result needs beside its record."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gangsched._cluster.cluster import Cluster
from gangsched._cluster.marks import IDLE, PRESENT, READY, SHARED
from gangsched._core import DEVICE_PARTS, Compiled, address_of, replay_pods
from gangsched._model.gang import Gang
from gangsched._model.limit import Category
from gangsched._model.trace import Trace
from gangsched._scheduler.audit import Progress, progress_of
from gangsched._scheduler.scheduler import Scheduler
from gangsched._sim.draining import Calendar, may_use
from gangsched._sim.jobs import Jobs
from gangsched._sim.options import Options
from gangsched._sim.record import FINISHED, USES, Deadlock, Record, Times
from gangsched._sim.spanning import Topology

# It is given the replay's own cluster as it is just before a time, that time, and the jobs finished. It is called
# often in a long replay, and also as soon as the time passes the one that it last returned.
Monitor = Callable[[Cluster, float, int], float]
_S = TypeVar("_S", bound=Scheduler)


class Replayer(Scheduler):
    # The passes that may decide something with no news, before each is checked to make progress.
    _patience = 32
    _progress: Progress | None = None

    def _guard(self, rows: list[int], first: bool) -> None:
        before, self._progress = self._progress, progress_of(self)
        if before is not None and not first and self._progress <= before:
            raise RuntimeError(
                f"the scheduler does not settle at time {self._now:,.15g}: its decisions on the jobs in rows "
                f"{', '.join(map(str, sorted(set(rows))))} make no progress. This is a bug in gangsched"
            )

    def _job_name(self, tag: int) -> int:
        return tag

    def _job_names(self, tags: NDArray[np.int64]) -> NDArray[Any]:
        return tags

    def _compiler_of(self, gangs: list[Gang]) -> Callable[[int], int]:
        """A function from a gang's number to the address of its request, which lasts as long as the function."""
        kept: list[Compiled] = []

        def compile_gang(number: int) -> int:
            kept.append(self._compiled(gangs[number]))
            return address_of(kept[-1])

        return compile_gang

    @property
    def _needs_teams(self) -> bool:
        """Teams that make no difference are left out, as counting them takes time."""
        rules = self._rules
        by_team = rules.order == "fair" or not all(isinstance(rule, str) for rule in rules.functions.values())
        return by_team or bool(self._teams) or not self._any_team

    def _team_column(self, trace: Trace) -> NDArray[np.int32] | None:
        if trace.team is None or not self._needs_teams:
            return None
        teams = trace.team.tolist()
        index = {team: self._team_of_job(team or None) for team in dict.fromkeys(teams)}
        return np.fromiter(map(index.__getitem__, teams), np.int32, len(teams))

    def _category_column(self, trace: Trace) -> NDArray[np.int32] | None:
        columns = [getattr(trace, name) for name in Category._fields]
        order = self._rules.multifactor
        if all(column is None for column in columns) or not (
            self.limits or (order and order.qos + order.partition)
        ):
            return None
        rows = list(zip(*([""] * len(trace) if c is None else c.tolist() for c in columns), strict=True))
        index = {
            row: self._category(Category(*(name or None for name in row))) for row in dict.fromkeys(rows)
        }
        return np.fromiter(map(index.__getitem__, rows), np.int32, len(rows))


def scheduler_for(kind: type[_S], cluster: Cluster, options: Options, **instead: Any) -> _S:
    names = (
        "backfill",
        "order",
        "policy",
        "quotas",
        "limits",
        "preemption",
        "min_runtime",
        "victims",
        "spares",
        "grow",
    )
    rules = {name: getattr(options, name) for name in names}
    scheduler = kind(cluster, default_estimate=options.finite_default, **(rules | instead))
    for name, reservation in options.named_reservations.items():
        scheduler.reserve(name, reservation)
    return scheduler


def guarded(cluster: Cluster, rule: Any) -> Any:
    """The replay is on a copy, but a user's function may know the original, and may not change that either."""
    if not callable(rule):
        return rule

    def guard(*arguments: object) -> object:
        with cluster._reading():
            return rule(*arguments)

    return guard


class Weights(NamedTuple):
    """The resource in which time is weighed, or -1 for nodes; the total; and what each node offers the trace."""

    unit: int
    capacity: float
    of_node: Times

    @classmethod
    def of(cls, cluster: Cluster) -> "Weights":
        catalog = cluster._catalog
        idle, ready = catalog.unpack(cluster._occupancy[IDLE]), catalog.unpack(cluster._marks[READY])
        if catalog.gpu is not None:
            unit, present = catalog.column(catalog.gpu), catalog.unpack(cluster._marks[PRESENT])
            total = catalog.capacity[unit, : catalog.size] @ present.astype(float)
            offered = cluster.available(catalog.gpu).astype(float)
            if cluster._devices is not None:
                used = cluster._devices[: catalog.size]
                offered += np.where(used > 0, 1 - used / DEVICE_PARTS, 0).sum(axis=1)
            return cls(unit, float(total), offered * ready)
        left = (cluster._available / np.maximum(catalog.capacity, 1))[:, : catalog.size].max(
            axis=0, initial=0
        )
        return cls(-1, len(cluster), np.where(catalog.unpack(cluster._occupancy[SHARED]), left, idle) * ready)


def _barred(scheduler: Scheduler, cluster: Cluster, trace: Trace, record: Record) -> NDArray[np.bool_]:
    """See Calendar."""
    barred, unfinished = np.zeros(len(trace), bool), np.ones(len(trace), bool)
    unfinished[record.runs["job"][record.runs["outcome"] == FINISHED]] = False
    for window in scheduler.reservations.values():
        if window.end == math.inf:
            barred |= unfinished & ~may_use(trace, window)
    shapes = (trace.size if trace.gang is None else trace.gang)[barred].tolist()
    fits = {
        shape: cluster.explain(Gang(shape) if trace.gang is None else shape).verdict == "now"
        for shape in set(shapes)
    }
    barred[np.flatnonzero(barred)] = [fits[shape] for shape in shapes]
    return barred


def calendar_of(
    scheduler: Scheduler,
    cluster: Cluster,
    trace: Trace,
    estimate: Times,
    costs: dict[str, float],
    record: Record,
) -> Calendar | None:
    """`cluster` is as it was before the replay, and `estimate` is at each job's lowest speed.

    The calendar's estimates are those that core/simulator/host.pyx gives jobs when it submits them.
    """
    if not scheduler.reservations:
        return None
    if trace.gang is not None:
        estimate = estimate * (trace.size / np.fromiter((gang.min_size for gang in trace.gang), float))
    estimate = estimate + np.maximum(np.ceil(estimate / costs["interval"]) - 1, 0) * costs["cost"]
    barred = _barred(scheduler, cluster, trace, record)
    return Calendar(dict(scheduler.reservations), estimate, Weights.of(cluster).of_node, barred)


def check_pod_by_pod(scheduler: Scheduler, jobs: Jobs, options: Options) -> None:
    shaped = any(gang != Gang(gang.size) for gang in jobs.gangs)
    if (
        shaped
        or options.faults
        or options.checkpoints
        or options.quotas
        or scheduler.spares
        or scheduler.reservations
    ):
        raise ValueError(
            "pod_by_pod replays only plain whole-node jobs, with no faults, checkpoints, quotas or spares"
            + ", and no reservations" * bool(scheduler.reservations)
        )
    if scheduler.limits or jobs.eligible is not None or jobs.awaited is not None:
        raise ValueError("pod_by_pod takes no limits, dependencies or times of eligibility")
    if options.speed:
        raise ValueError("pod_by_pod takes no speed, as it does not choose nodes")


def replay_pod_by_pod(cluster: Cluster, jobs: Jobs) -> tuple[Record, Deadlock | None]:
    nodes = cluster.copy().place(Gang(max(len(cluster), 1), min_size=1))
    members = np.zeros(0, np.int64) if nodes is None else nodes.members
    runs, pieces, held, time = replay_pods(members, jobs.order, jobs.submit, jobs.runtime, jobs.size)
    stuck = np.flatnonzero(held)
    deadlock = Deadlock(time, tuple(stuck.tolist()), tuple(held[stuck].tolist())) if len(stuck) else None
    useful = float((runs["end"] - runs["start"]) @ runs["weight"])
    makespan = float(runs["end"].max() - jobs.submit.min()) if len(runs) else 0
    spent = dict.fromkeys(USES, 0.0) | {"useful": useful, "idle": makespan * len(cluster) - useful}
    counts, nodes_ever, topology = {"finished": len(runs)}, cluster._catalog.size, Topology.of(cluster)
    record = Record(
        runs, pieces, jobs.runtime, len(cluster), "node", spent, counts, nodes_ever, topology=topology
    )
    return record, deadlock
