"""Replays a trace through the scheduler."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gangsched import _checks
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.view import Policy
from gangsched._model.faults import Checkpoints, Faults
from gangsched._model.gang import Gang
from gangsched._model.quota import Quota
from gangsched._model.reservation import Reservation
from gangsched._model.trace import MAX_SECONDS, Trace
from gangsched._scheduler.queue_view import Order
from gangsched._sim.fault_fitting import fit_faults
from gangsched._sim.fitting import fit, settle_overruns
from gangsched._sim.replay import (
    Monitor,
    Replayer,
    calendar_of,
    obstacles_of,
    replay_gangs,
    replay_pod_by_pod,
    shut_out_jobs,
)
from gangsched._sim.result import Result


def _guarded(cluster: Cluster, rule: Any) -> Any:
    """The replay is on a copy, but a user's function may know the original, and may not change that either."""
    if not callable(rule):
        return rule

    def guarded(view: object) -> object:
        with cluster._reading():
            return rule(view)

    return guarded


def _named(reservations: Iterable[Reservation] | Mapping[str, Reservation]) -> Mapping[str, Reservation]:
    if isinstance(reservations, Mapping):
        return reservations
    if isinstance(reservations, str) or not isinstance(reservations, Iterable):
        raise TypeError(f"reservations must be a list of Reservation objects, not {reservations!r}")
    return {f"reservation {number}": each for number, each in enumerate(reservations, 1)}


def simulate(
    cluster: Cluster,
    trace: Trace,
    *,
    backfill: str | int = "easy",
    order: Order = "fifo",
    policy: Policy = "best_fit",
    quotas: Mapping[str, Quota] | None = None,
    preemption: bool = True,
    spares: int | Iterable[int | str] = 0,
    reservations: Iterable[Reservation] | Mapping[str, Reservation] = (),
    default_estimate: float | None = None,
    grow: bool = True,
    faults: Faults | None = None,
    checkpoints: Checkpoints | None = None,
    restart_time: float = 0,
    grace_period: float = 0,
    overrun: str = "extend",
    pod_by_pod: bool = False,
    rng: Any = None,
    _monitor: Monitor | None = None,
) -> Result:
    """Replays a trace through the scheduler, and says when and where each job would have run.

    At each instant the replay handles finishes, then faults, then submits in the trace's order, and then it
    schedules. A job without an estimate gets its runtime as one, so backfill knows exactly when it ends.

    A job that is repaired, resized or stopped goes back to its last complete checkpoint, or to its beginning
    if it has none. A replay that cannot finish still ends, with a note: it gives up on a job that fails 1,000
    times without reaching a checkpoint, and on jobs that wait through 100,000 random faults while nothing runs.

    Args:
        cluster: The cluster, which is copied and not changed. Work that is already placed on it never ends,
            and nodes that are not ready stay so.
        trace: The jobs.
        backfill: `"none"`, `"easy"`, `"conservative"`, `"greedy"` or a depth, as for `Scheduler`.
        order: `"fifo"`, `"shortest"`, `"fair"` or a function, as for `Scheduler`.
        policy: How to choose among the nodes that fit, as for `Cluster.place`.
        quotas: A `Quota` for every team in the trace.
        preemption: Whether a job may stop others, as for `Scheduler`.
        spares: How many idle nodes to hold back for repairs, or which ones, as for `Scheduler`.
        reservations: Windows in which nodes are set aside, on the trace's clock. A mapping gives them names.
            `Result.lost_to_draining` says what they cost before they open.
        default_estimate: The estimate of each job that has none, in place of its runtime. `overrun` applies to it.
        grow: Whether elastic jobs grow. A job that grows goes back to its last checkpoint.
        faults: The node failures. By default there are none.
        checkpoints: How often jobs save their work. By default they never do.
        restart_time: The seconds that a job takes to resume after an interruption. Its first start is free.
        grace_period: The seconds for which a preempted job keeps its nodes, doing no work.
        overrun: What to do with a job whose runtime is above its estimate. `"extend"` raises the estimate to
            the runtime, and `"cut"` ends the job at its estimate.
        pod_by_pod: Whether to place members one at a time, as a scheduler without gangs does. Jobs then hold
            nodes while they wait for more, and can deadlock: see `Result.deadlock`. It takes only plain gangs
            of whole nodes, and no faults, checkpoints, quotas, spares or reservations.
        rng: A seed or a numpy `Generator`, for the faults and the `"random"` policy. Without it, too, the
            same call gives the same result.

    Returns:
        A `Result`. Its `notes` count the jobs that were changed or never started, and say why.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: An option's value is not valid; the trace, the faults or a reservation name an
            unknown level, team or node; or `pod_by_pod` is combined with something that it does not take.

    Examples:
        The third job ends before the second could start, so backfill lets it go first:

        >>> cluster = gs.Cluster.uniform(4, {"gpu": 8})
        >>> trace = gs.Trace(submit=[0, 10, 20], runtime=[100, 50, 30], size=[3, 4, 1])
        >>> gs.simulate(cluster, trace).start.tolist()
        [0.0, 100.0, 20.0]
        >>> gs.simulate(cluster, trace, backfill="none").start.tolist()
        [0.0, 100.0, 150.0]
    """
    _checks.instance("cluster", cluster, Cluster)
    _checks.instance("trace", trace, Trace)
    _checks.instance("faults", faults, Faults, optional=True)
    _checks.instance("checkpoints", checkpoints, Checkpoints, optional=True)
    costs = {
        "interval": checkpoints.interval if checkpoints else math.inf,
        "cost": checkpoints.cost if checkpoints else 0,
        "restart": _checks.number("restart_time", restart_time, 0, MAX_SECONDS),
        "grace": _checks.number("grace_period", grace_period, 0, MAX_SECONDS),
    }
    if default_estimate is not None and default_estimate != math.inf:
        _checks.number("default_estimate", default_estimate, 0, MAX_SECONDS)
    else:
        default_estimate = None
    remedy = _checks.choice("overrun", overrun, ("extend", "cut"))
    runtime, estimate, notes = settle_overruns(trace, remedy, default_estimate)
    trace, left_out = fit(cluster, trace)
    notes += left_out
    scheduler = Replayer(
        cluster.copy(),
        backfill=backfill,
        order=_guarded(cluster, order),
        policy=_guarded(cluster, policy),
        quotas=quotas,
        preemption=preemption,
        spares=spares,
        default_estimate=default_estimate,
        grow=grow,
        rng=rng,
    )
    for name, reservation in _named(reservations).items():
        scheduler.reserve(name, reservation)
    shut_out = shut_out_jobs(scheduler.cluster, trace)
    obstacles = obstacles_of(scheduler, trace, shut_out)
    if pod_by_pod:
        shaped = trace.gang is not None and any(gang != Gang(gang.size) for gang in set(trace.gang))
        if shaped or faults or checkpoints or quotas or obstacles.spares or scheduler.reservations:
            raise ValueError(
                "pod_by_pod replays only plain whole-node jobs, with no faults, checkpoints, quotas or spares"
                + ", and no reservations" * bool(scheduler.reservations)
            )
        record, deadlock = replay_pod_by_pod(scheduler.cluster, trace, runtime)
        return Result(trace, record, notes, deadlock, obstacles)
    # The second draw, since the "random" policy takes a seed's first.
    seed = int(np.random.default_rng(0 if rng is None else rng).integers(2**63, size=2)[1]) if faults else 0
    if faults:
        faults = fit_faults(faults, cluster, trace, seed)
        notes += faults.notes
    record = replay_gangs(scheduler, trace, runtime, estimate, shut_out, faults, costs, seed, _monitor)
    calendar = calendar_of(scheduler, cluster, trace, estimate, costs, record)
    return Result(trace, record, notes, _obstacles=obstacles, _calendar=calendar)
