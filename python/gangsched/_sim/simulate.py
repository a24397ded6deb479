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
from gangsched._model.trace import MAX_SECONDS, Trace
from gangsched._scheduler.queue_view import Order
from gangsched._sim.fault_fitting import fit_faults
from gangsched._sim.fitting import fit, settle_overruns
from gangsched._sim.replay import (
    Monitor,
    Replayer,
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
    faults: Faults | None = None,
    checkpoints: Checkpoints | None = None,
    restart_time: float = 0,
    grace_period: float = 0,
    overrun: str = "extend",
    pod_by_pod: bool = False,
    rng: Any = None,
    _monitor: Monitor | None = None,
) -> Result:
    """Replays a trace on a copy of the cluster, where whatever is already placed stays throughout.

    The options from `backfill` to `spares` are a Scheduler's. A job that is repaired, resized or stopped goes back
    to its last checkpoint and takes `restart_time` to resume. A preempted one keeps its nodes for `grace_period`.
    A job that outruns its estimate has the estimate raised ("extend"), or is cut short ("cut").
    `pod_by_pod` places one member at a time with no gangs, for contrast, and reports any deadlock.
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
    runtime, estimate, notes = settle_overruns(trace, _checks.choice("overrun", overrun, ("extend", "cut")))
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
        rng=rng,
    )
    shut_out = shut_out_jobs(scheduler.cluster, trace)
    obstacles = obstacles_of(scheduler, trace, shut_out)
    if pod_by_pod:
        shaped = trace.gang is not None and any(gang != Gang(gang.size) for gang in set(trace.gang))
        if shaped or faults or checkpoints or quotas or obstacles.spares:
            raise ValueError(
                "pod_by_pod replays only plain whole-node jobs, with no faults, checkpoints, quotas or spares"
            )
        record, deadlock = replay_pod_by_pod(scheduler.cluster, trace, runtime)
        return Result(trace, record, notes, deadlock, obstacles)
    # The second draw, since the "random" policy takes a seed's first.
    seed = int(np.random.default_rng(0 if rng is None else rng).integers(2**63, size=2)[1]) if faults else 0
    if faults:
        faults = fit_faults(faults, cluster, trace, seed)
        notes += faults.notes
    record = replay_gangs(scheduler, trace, runtime, estimate, shut_out, faults, costs, seed, _monitor)
    return Result(trace, record, notes, _obstacles=obstacles)
