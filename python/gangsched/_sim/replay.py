"""Hands a fitted trace to the core as arrays, and gets a record back."""

import math
from bisect import bisect_left
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched._cluster.cluster import Cluster
from gangsched._cluster.marks import IDLE, PRESENT, READY, SHARED
from gangsched._core import Compiled, address_of, replay_pods, replay_trace
from gangsched._model.faults import Faults
from gangsched._model.gang import Gang
from gangsched._model.trace import Trace
from gangsched._scheduler.audit import Progress, progress_of
from gangsched._scheduler.scheduler import Scheduler
from gangsched._sim.draining import Calendar, may_use
from gangsched._sim.fault_fitting import fault_arrays
from gangsched._sim.record import FINISHED, USES, Deadlock, Obstacles, Outages, Record, Times

# It is given the replay's own cluster as it is just before a time, that time, and the jobs finished. It is called
# often in a long replay, and also as soon as the time passes the one that it last returned.
Monitor = Callable[[Cluster, float, int], float]


class Replayer(Scheduler):
    _patience = (
        32  # The passes that may decide something with no news, before each is checked to make progress.
    )
    _progress: Progress | None = None

    def _guard(self, rows: list[int], first: bool) -> None:
        before, self._progress = self._progress, progress_of(self)
        if before is not None and not first and self._progress <= before:
            raise RuntimeError(
                f"the scheduler does not settle at time {self._now:,.15g}: its decisions on the jobs in rows "
                f"{', '.join(map(str, sorted(set(rows))))} make no progress. This is a bug in gangsched"
            )

    def _job_names(self, tags: NDArray[np.int64]) -> NDArray[Any]:
        return tags


def _compile_gangs(scheduler: Scheduler, trace: Trace) -> tuple[NDArray[np.uintp] | None, list[Compiled]]:
    """The address of each job's request, and what must be kept alive while those are in use."""
    if trace.gang is None:
        return None, []
    ids = np.fromiter(map(id, trace.gang), np.uintp, len(trace))
    _, rows, which = np.unique(ids, return_index=True, return_inverse=True)
    compiled = [scheduler._compiled(gang) for gang in trace.gang[rows]]
    return np.array([address_of(each) for each in compiled], np.uintp)[which], compiled


def shut_out_jobs(cluster: Cluster, trace: Trace) -> NDArray[np.bool_] | None:
    """The jobs that would fit only if what is already placed left. A scheduler would hold the line for them."""
    if not cluster.placements:
        return None
    if trace.gang is None:
        return trace.size > len(cluster.free)
    later = {gang: cluster.explain(gang).verdict == "later" for gang in set(trace.gang)}
    return np.fromiter(map(later.__getitem__, trace.gang), bool, len(trace))


def obstacles_of(scheduler: Scheduler, trace: Trace, shut_out: NDArray[np.bool_] | None) -> Obstacles:
    if shut_out is not None and trace.gang is None:  # Some of those would not fit an empty cluster either.
        sizes = np.unique(trace.size[shut_out]).tolist()
        too_large = bisect_left(
            sizes, True, key=lambda size: scheduler.cluster.explain(Gang(size)).verdict == "never"
        )
        shut_out = np.isin(trace.size, sizes[:too_large])
    limits = any(quota.limit for quota in (scheduler._quotas or {}).values())
    return Obstacles(shut_out, bool(scheduler._spares), limits)


def _team_column(scheduler: Scheduler, trace: Trace) -> NDArray[np.int32] | None:
    if trace.team is None or (
        not scheduler._teams and scheduler._any_team and scheduler.order in ("fifo", "shortest")
    ):
        return None
    teams = trace.team.tolist()
    index = {team: scheduler._team(team or None) for team in dict.fromkeys(teams)}
    return np.fromiter(map(index.__getitem__, teams), np.int32, len(teams))


def _weights(cluster: Cluster) -> tuple[int, float, Times]:
    """The resource in which time is weighed, or -1 for nodes; the total; and what each node offers the trace."""
    catalog = cluster._catalog
    idle, ready = catalog.unpack(cluster._occupancy[IDLE]), catalog.unpack(cluster._marks[READY])
    if catalog.gpu is not None:
        total = catalog.capacity[catalog.column(catalog.gpu), : catalog.size] @ catalog.unpack(
            cluster._marks[PRESENT]
        ).astype(float)
        return catalog.column(catalog.gpu), float(total), cluster.available(catalog.gpu) * ready.astype(float)
    left = (cluster._available / np.maximum(catalog.capacity, 1))[:, : catalog.size].max(axis=0, initial=0)
    return -1, len(cluster), np.where(catalog.unpack(cluster._occupancy[SHARED]), left, idle) * ready


def _barred(scheduler: Scheduler, cluster: Cluster, trace: Trace, record: Record) -> NDArray[np.bool_]:
    """See Calendar. `cluster` is as it was before the replay."""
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
    """The estimates are those that core/simulator/host.pyx gives jobs when it submits them."""
    if not scheduler.reservations:
        return None
    if trace.gang is not None:
        estimate = estimate * (trace.size / np.fromiter((gang.min_size for gang in trace.gang), float))
    estimate = estimate + np.maximum(np.ceil(estimate / costs["interval"]) - 1, 0) * costs["cost"]
    barred = _barred(scheduler, cluster, trace, record)
    return Calendar(dict(scheduler.reservations), estimate, _weights(cluster)[2], barred)


def replay_pod_by_pod(cluster: Cluster, trace: Trace, runtime: Times) -> tuple[Record, Deadlock | None]:
    nodes = cluster.place(Gang(max(len(cluster), 1), min_size=1))
    members = np.zeros(0, np.int64) if nodes is None else nodes.members
    order = np.argsort(trace.submit, kind="stable")
    runs, pieces, held, time = replay_pods(members, order, trace.submit, runtime, trace.size)
    stuck = np.flatnonzero(held)
    deadlock = Deadlock(time, tuple(stuck.tolist()), tuple(held[stuck].tolist())) if len(stuck) else None
    useful = float((runs["end"] - runs["start"]) @ runs["weight"])
    makespan = float(runs["end"].max() - trace.submit.min()) if len(runs) else 0
    spent = dict.fromkeys(USES, 0.0) | {"useful": useful, "idle": makespan * len(cluster) - useful}
    counts, nodes_ever = {"finished": len(runs)}, cluster._catalog.size
    return Record(runs, pieces, runtime, len(cluster), "node", spent, counts, nodes_ever), deadlock


def replay_gangs(
    scheduler: Replayer,
    trace: Trace,
    runtime: Times,
    estimate: Times,
    shut_out: NDArray[np.bool_] | None,
    faults: Faults | None,
    costs: dict[str, float],
    seed: int,
    monitor: Monitor | None,
) -> Record:
    cluster = scheduler.cluster
    requests, _kept_alive = _compile_gangs(scheduler, trace)
    jobs = SimpleNamespace(
        order=np.argsort(trace.submit, kind="stable"),
        submit=trace.submit,
        runtime=runtime,
        estimate=estimate,
        size=trace.size,
        requests=requests,
        priority=None if trace.priority is None else trace.priority.astype(np.int32),
        team=_team_column(scheduler, trace),
        preemptible=trace.preemptible,
        shut_out=shut_out,
    )
    unit, capacity, weight = _weights(cluster)
    origin = float(trace.submit.min()) if len(trace) else 0.0
    bound = None if faults is None else fault_arrays(faults, cluster, origin, weight, seed)
    watch = None if monitor is None else lambda now, finished: monitor(cluster, now, finished)
    one_node, offered = scheduler._compiled(Gang(1)), float(weight.sum())
    with cluster._writing():  # So that a policy that gets hold of this cluster cannot change it.
        runs, pieces, spent, counts, outages = replay_trace(
            scheduler,
            one_node,
            jobs,
            bound,
            costs,
            unit,
            offered,
            watch,
            scheduler._guard,
            scheduler._patience,
        )
    if capacity != offered:
        spent["down"] += (capacity - offered) * (float(runs["end"].max(initial=origin)) - origin)
    lost_to_growth = spent.pop("lost_to_growth")
    weighed = "node" if unit < 0 else "GPU"
    return Record(
        runs,
        pieces,
        runtime,
        capacity,
        weighed,
        spent,
        counts,
        cluster._catalog.size,
        Outages(*outages),
        lost_to_growth,
    )
