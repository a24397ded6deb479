"""Replays a trace through the scheduler."""

from collections.abc import Iterable, Mapping
from typing import Any

from gangsched._cluster.cluster import Cluster
from gangsched._cluster.queue_view import Order, Victims
from gangsched._cluster.view import Policy
from gangsched._model.faults import Checkpoints, Faults
from gangsched._model.limit import Limit
from gangsched._model.quota import Quota
from gangsched._model.reservation import Reservation
from gangsched._model.trace import Trace
from gangsched._sim.options import NAMES
from gangsched._sim.result import Result
from gangsched._sim.simulation import Simulation
from gangsched._sim.speeds import Speed


def simulate(
    cluster: Cluster,
    trace: Trace,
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
    reservations: Iterable[Reservation] | Mapping[str, Reservation] = (),
    default_estimate: float | None = None,
    grow: bool = True,
    speed: Speed | None = None,
    faults: Faults | None = None,
    checkpoints: Checkpoints | None = None,
    restart_time: float = 0,
    grace_period: float = 0,
    overrun: str = "extend",
    pod_by_pod: bool = False,
    rng: Any = None,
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
        order: `"fifo"`, `"shortest"`, `"fair"`, a `Multifactor` or a function, as for `Scheduler`.
        policy: How to choose among the nodes that fit, as for `Cluster.place`.
        quotas: A `Quota` for every team in the trace.
        limits: Each `Limit` on the jobs of a user, a QOS or a partition.
        preemption: Whether a job may stop others, as for `Scheduler`.
        min_runtime: The seconds for which a job must have run before it may be preempted.
        victims: Whom it stops: `"lowest"`, `"least_lost"` or a function, as for `Scheduler`.
        spares: How many idle nodes to hold back for repairs, or which ones, as for `Scheduler`.
        reservations: Windows in which nodes are set aside, on the trace's clock. A mapping gives them names.
            `Result.lost_to_draining` says what they cost before they open.
        default_estimate: The estimate of each job that has none, in place of its runtime. `overrun` applies to it.
        grow: Whether elastic jobs grow. A job that grows goes back to its last checkpoint.
        speed: How placement slows jobs down. With `{"rack": 0.9, "block": 0.7}`, a job that spans more racks than
            its size needs runs at 0.9 of full speed. The lowest share that applies counts. While a job waits, its
            estimate allows for the lowest speed that it could get. It may also be a function of the job's row and
            its `Placement`, which returns the speed. A job can then outrun the estimate that it waited with.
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
        ValueError: An option's value is not valid; the trace, the faults, `speed` or a reservation name an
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
    given = locals()
    return Simulation(cluster, trace, **{name: given[name] for name in NAMES}).run().result()
