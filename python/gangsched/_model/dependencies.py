"""Which rows of a trace must finish before which."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray


def checked_after(name: str, values: Any) -> NDArray[np.object_]:
    """A tuple of ids for each job."""

    def ids_of(row: int, given: Any) -> tuple[Any, ...]:
        several = isinstance(given, Iterable) and not isinstance(given, str)
        ids = tuple(given) if several else () if given is None or given == "" else (given,)
        for each in ids:
            if isinstance(each, bool) or not isinstance(each, str | int | np.integer):
                raise TypeError(f"{name}[{row}] must be a list of job ids, not {given!r}")
        return tuple(dict.fromkeys(str(each) if isinstance(each, str) else int(each) for each in ids))

    if isinstance(values, str | dict) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must have a list of job ids for each job, not {values!r:.60}")
    return np.fromiter((ids_of(row, given) for row, given in enumerate(values)), object)


def awaited_rows(job_id: NDArray[Any], after: NDArray[np.object_]) -> dict[int, list[int]]:
    """For each job that has dependencies, the rows with those ids. Each such job comes after those that it awaits."""
    ids, rows = job_id.tolist(), {str(each): list[int]() for given in after for each in given}
    for row, each in enumerate(map(str, ids)):
        if each in rows:
            rows[each].append(row)
    graph = {}
    for row, given in enumerate(after):
        if unknown := [each for each in given if not rows[str(each)]]:
            raise ValueError(f"after[{row}] names the job {unknown[0]!r}, which is not in the trace")
        if given:
            graph[row] = [other for each in given for other in rows[str(each)]]
    try:
        return {row: graph[row] for row in TopologicalSorter(graph).static_order() if row in graph}
    except CycleError as error:
        ring = " after ".join(repr(ids[row]) for row in reversed(error.args[1]))
        raise ValueError(f"the dependencies form a cycle: job {ring:.300}") from None


def among(job_id: NDArray[Any], after: NDArray[np.object_]) -> list[tuple[Any, ...]]:
    """Without the dependencies on other jobs than these."""
    known = set(map(str, job_id.tolist()))
    return [tuple(each for each in given if str(each) in known) for given in after]
