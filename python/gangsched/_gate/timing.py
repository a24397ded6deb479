"""Times a policy beside a built-in one, on standard workloads."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from gangsched._cluster.cluster import Cluster
from gangsched._model.gang import Gang
from gangsched._model.trace import Trace
from gangsched._sim.simulate import simulate
from gangsched._sim.workload import generate_trace

DAYS, LOAD, SEED = 3, 0.9, 0
_LEAST_SECONDS = 0.05  # Of one side of a round. A quick replay is repeated until then.


def _shared(size: int, **where: Any) -> Gang:
    return Gang(size * 4, {"gpu": 2}, **where) if size <= 8 else Gang(size, **where)


# The gang that stands for a job of so many nodes, and the priorities that the jobs draw from.
WORKLOADS: dict[str, tuple[Callable[[int], Gang], int]] = {
    "plain": (Gang, 1),
    "near": (lambda size: Gang(size, near="rack"), 1),
    "shared": (_shared, 1),
    "mix": (lambda size: _shared(size, near="rack"), 3),
}


class Side(NamedTuple):
    seconds: float  # For each job.
    mean_wait: float


def cluster_of(nodes: int) -> Cluster:
    return Cluster.uniform(nodes, {"gpu": 8}, topology={"block": 256, "rack": 16})


def trace_of(workload: str, nodes: int) -> Trace:
    gang_of, priorities = WORKLOADS[workload]
    trace = generate_trace(nodes, DAYS, load=LOAD, priorities=priorities, rng=SEED)
    gangs = {size: gang_of(size) for size in set(trace.size.tolist())}
    listed = [gangs[size] for size in trace.size.tolist()]
    return Trace(trace.submit, trace.runtime, estimate=trace.estimate, priority=trace.priority, gang=listed)


def timed(cluster: Cluster, trace: Trace, rules: Mapping[str, Any]) -> Side:
    """By processor time."""
    start, replays = time.process_time(), 0
    while not replays or time.process_time() - start < _LEAST_SECONDS:
        result, replays = simulate(cluster, trace, rng=SEED, **rules), replays + 1
    return Side((time.process_time() - start) / replays / len(trace), result.summary()["mean_wait"])
