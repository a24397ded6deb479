"""The windows of a trace: parts with equally many jobs, in order of submission."""

import dataclasses
import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched._model.faults import Faults
from gangsched._model.trace import Trace
from gangsched._sim.replay import Monitor
from gangsched._sim.result import Result
from gangsched._sim.simulation import Simulation

Rows = NDArray[np.intp]


def window_rows(trace: Trace, count: int) -> list[Rows]:
    return np.array_split(np.argsort(trace.submit, kind="stable"), count)


def window_spans(trace: Trace, windows: list[Rows]) -> list[tuple[float, float]]:
    """From each one's first submit to the next one's. The last goes on until all jobs would end if none waited."""
    if not len(trace):
        return [(0, 0)]
    firsts = [float(trace.submit[rows[0]]) for rows in windows]
    return list(pairwise([*firsts, float((trace.submit + trace.runtime).max())]))


def _from(faults: Faults, offset: float) -> Faults:
    """The recorded faults as they are seen from a later first submit."""
    kept = faults.end + faults.preflight_time * faults.evicts > offset
    return dataclasses.replace(
        faults,
        node=[node for node, keep in zip(faults.node, kept, strict=True) if keep],
        start=np.maximum(faults.start[kept] - offset, 0),
        end=np.maximum(faults.end[kept] - offset, 0),
        evicts=faults.evicts[kept],
    )


def cut_out(trace: Trace, rows: Rows, options: dict[str, Any]) -> tuple[Trace, dict[str, Any]]:
    """The trace and the options with which one window is replayed alone."""
    offset = trace.submit[rows[0]] - trace.submit.min()
    if offset and options.get("faults") is not None:
        options = options | {"faults": _from(options["faults"], offset)}
    return trace[rows], options


def _less(later: Mapping[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
    return {name: total - earlier.get(name, 0) for name, total in later.items()}


def replay_in_windows(
    simulation: Simulation, windows: list[Rows], monitor: Monitor
) -> tuple[Result, list[Result]]:
    """The whole result, and for each window one with its jobs, and with the hours and events of its time."""
    if len(windows) == 1:
        whole = simulation._run(None, monitor).result()
        return whole, [whole]
    times, totals = [first for first, _ in window_spans(simulation._trace, windows)], []
    for time in times[1:]:
        simulation._run(max(math.nextafter(time, -math.inf), simulation.now), monitor)
        totals.append(simulation._totals(time))
    whole = simulation._run(None, monitor).result()
    times.append(max(float(whole._record.runs["end"].max(initial=times[0])), times[-1]))
    totals.append(simulation._totals(times[-1]))
    parts = [
        whole._part(rows, span, _less(after[0], before[0]), _less(after[1], before[1]))
        for rows, span, (before, after) in zip(
            windows, pairwise(times), pairwise([({}, {}), *totals]), strict=True
        )
    ]
    return whole, parts
