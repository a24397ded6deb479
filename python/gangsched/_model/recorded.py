"""What a log's recorded starts say of the machine as a whole: what ran as it began, and when it was down."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.float64]


def begun_at(
    time: float, submit: Times, runtime: Times, estimate: Times, eligible: Times | None, start: Times
) -> tuple[NDArray[np.bool_], dict[str, Any]]:
    """The jobs that had not ended by then, and new columns for all.

    Those that were running come a second early, so that they start first, with what was left of them.
    """
    running = start < time
    done = np.where(running, time - 1 - start, 0)
    later = np.fmax(np.nan if eligible is None else eligible, np.where(submit < time, time, np.nan))
    return ~(start + runtime <= time), {
        "submit": np.where(running, time - 1, submit),
        "runtime": np.maximum(runtime - done, 0),
        "estimate": np.maximum(estimate - done, 0),
        "eligible": np.where(running, np.nan, later),
        "recorded_start": np.where(running, np.nan, start),
    }


def idle_stretches(submit: Times, runtime: Times, start: Times, shortest: float) -> list[tuple[float, float]]:
    """In each, nothing ran and nothing started, although a job waited for at least `shortest`."""
    known = np.flatnonzero(~np.isnan(start))
    rows = known[np.argsort(start[known], kind="stable")]
    last_end = np.maximum.accumulate((start + runtime)[rows])[:-1]
    first_waiting = np.minimum.accumulate(submit[rows][::-1])[::-1][1:]
    began, ended = np.maximum(last_end, first_waiting), start[rows][1:]
    long = (ended - began >= shortest) & (ended > began)
    return list(zip(began[long].tolist(), ended[long].tolist(), strict=True))
