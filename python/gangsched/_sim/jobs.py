"""A trace's jobs, as the arrays that the core reads."""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gangsched._cluster.cluster import Cluster
from gangsched._model.dependencies import awaited_rows
from gangsched._model.gang import Gang
from gangsched._model.trace import Trace
from gangsched._sim.record import Times


@dataclass(frozen=True)
class Jobs:
    """core/simulator/event_loop.pxd describes the columns. `gang` numbers the distinct `gangs`."""

    order: NDArray[np.int64]
    submit: Times
    runtime: Times
    estimate: Times
    size: NDArray[np.int64]
    gangs: list[Gang]
    gang: NDArray[np.int32] | None
    priority: NDArray[np.int32] | None
    preemptible: NDArray[np.bool_] | None
    shut_out: NDArray[np.bool_] | None
    arrival: Times
    eligible: Times | None
    first_awaited: NDArray[np.int64] | None = None
    awaited: NDArray[np.int64] | None = None
    team: NDArray[np.int32] | None = None
    category: NDArray[np.int32] | None = None

    @classmethod
    def of(cls, cluster: Cluster, trace: Trace, runtime: Times, estimate: Times) -> "Jobs":
        gangs, gang = distinct_gangs(trace)
        for each in gangs:
            cluster._compile(each)  # A bad gang is refused now, and not when its job comes.
        priority = None if trace.priority is None else trace.priority.astype(np.int32)
        shut_out = None
        if cluster.placements and gang is None:
            shut_out = trace.size > len(cluster.free)
        elif cluster.placements:  # A scheduler would hold the line for jobs that fit only if that work left.
            shut_out = np.array([cluster.explain(each).verdict == "later" for each in gangs], bool)[gang]
        order = np.argsort(trace.submit, kind="stable")
        jobs = cls(
            order,
            trace.submit,
            runtime,
            estimate,
            trace.size,
            gangs,
            gang,
            priority,
            trace.preemptible,
            shut_out,
            trace.submit,
            None if trace.eligible is None else np.nan_to_num(trace.eligible, nan=-np.inf, neginf=-np.inf),
        )
        return jobs if trace.after is None else jobs._awaiting(awaited_rows(trace.job_id, trace.after))

    def _awaiting(self, awaited: dict[int, list[int]]) -> "Jobs":
        """A job may be submitted before one that it waits for, but the scheduler must meet that one first."""
        arrival, place, counts = (
            self.arrival.copy(),
            np.arange(len(self.order)),
            np.zeros(len(self.order), np.int64),
        )
        generation, shut_out = counts.copy(), None if self.shut_out is None else self.shut_out.copy()
        for row, others in awaited.items():
            arrival[row], place[row] = max((arrival[each], place[each]) for each in (row, *others))
            generation[row], counts[row] = max(generation[each] for each in others) + 1, len(others)
            if shut_out is not None:
                shut_out[row] |= shut_out[others].any()
        return replace(
            self,
            order=np.lexsort((generation, place, arrival)),
            arrival=arrival,
            shut_out=shut_out,
            first_awaited=np.append(0, counts.cumsum()),
            awaited=np.array([each for row in sorted(awaited) for each in awaited[row]], np.int64),
        )

    def gang_of(self, row: int) -> Gang:
        return Gang(int(self.size[row])) if self.gang is None else self.gangs[self.gang[row]]

    def retimed(self, runtime: Times, estimate: Times, arrived: int) -> "Jobs":
        """With those times for all but the first jobs to arrive."""
        runtime, estimate, rows = runtime.copy(), estimate.copy(), self.order[:arrived]
        runtime[rows], estimate[rows] = self.runtime[rows], self.estimate[rows]
        return replace(self, runtime=runtime, estimate=estimate)

    def crowded_out(self, cluster: Cluster) -> NDArray[np.bool_] | None:
        """Those that are shut out, but would fit the empty cluster."""
        if self.shut_out is None or self.gang is not None:
            return self.shut_out
        sizes = np.unique(self.size[self.shut_out]).tolist()
        too_large = bisect_left(sizes, True, key=lambda size: cluster.explain(Gang(size)).verdict == "never")
        return np.isin(self.size, sizes[:too_large])


def distinct_gangs(trace: Trace) -> tuple[list[Gang], NDArray[np.int32] | None]:
    """And the number of each job's, unless the trace has no gangs."""
    if trace.gang is None:
        return [], None
    ids = np.fromiter(map(id, trace.gang), np.uintp, len(trace))
    _, rows, which = np.unique(ids, return_index=True, return_inverse=True)
    numbers: dict[Gang, int] = {}
    of_object = np.array([numbers.setdefault(gang, len(numbers)) for gang in trace.gang[rows]], np.int32)
    return list(numbers), of_object[which]
