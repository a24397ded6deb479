"""How near a replay's waits come to those that the log recorded."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched._model.recorded import idle_stretches
from gangsched._model.trace import Trace
from gangsched._sim.record import Times

# Mean waits are far apart if they differ by this share of the recorded one, and by this many seconds.
FAR_SHARE, FAR_SECONDS = 0.25, 60


def both_waits(trace: Trace, wait: Times) -> tuple[NDArray[np.bool_], Times, Times]:
    """The jobs that have both, and their recorded and simulated waits."""
    if trace.recorded_start is None:
        raise ValueError("the trace has no recorded starts: read a log that has start times or waits")
    recorded = trace.recorded_start - trace.submit
    both = ~np.isnan(recorded + wait)
    return both, recorded[both], wait[both]


def _figures(recorded: Times, simulated: Times) -> dict[str, Any]:
    sides = (recorded, simulated) if len(recorded) else (np.array([math.nan]),) * 2
    return {
        "jobs": len(recorded),
        "mean_wait": tuple(float(side.mean()) for side in sides),
        "p95_wait": tuple(float(np.percentile(side, 95)) for side in sides),
    }


def _ranks(values: Times) -> Times:
    """Equal values share the mean of their ranks."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[which])


def _causes(trace: Trace, low: bool) -> list[str]:
    """What the trace shows, or fails to, that would push the replay that way."""
    if not low:
        shared = trace.gang is not None or trace.gpus is not None
        return [
            "too few nodes",
            *["jobs that shared nodes"] * (not shared),
            "an order that favoured short jobs",
        ]
    assert trace.recorded_start is not None
    down = sum(
        end - start for start, end in idle_stretches(trace.submit, trace.runtime, trace.recorded_start, 3600)
    )
    return [
        *[f"the {down / 3600:,.0f} hours in which nothing ran although jobs waited (--downtime)"]
        * bool(down),
        *["partitions, priorities and limits (--site)"] * (trace.user is None),
        *["limits on running jobs"] * (trace.user is not None),
        *["dependencies and holds"] * (trace.after is None),
        "nodes that were down or reserved",
        "jobs that the log leaves out",
    ]


def versus_recorded(trace: Trace, wait: Times, size_class: Callable[[int], str]) -> dict[str, Any]:
    """`size_class` names the sizes that have so many bits."""
    both, recorded, simulated = both_waits(trace, wait)

    def by(keys: NDArray[Any], name: Callable[[Any], str]) -> dict[str, Any]:
        groups, which = np.unique(keys[both], return_inverse=True)
        return {
            name(key): _figures(recorded[which == i], simulated[which == i])
            for i, key in enumerate(groups.tolist())
        }

    varies = len(recorded) and np.ptp(recorded) > 0 and np.ptp(simulated) > 0
    figures = _figures(recorded, simulated)
    return figures | {
        "rank_correlation": float(np.corrcoef(_ranks(recorded), _ranks(simulated))[0, 1])
        if varies
        else math.nan,
        "by_size": by(np.frexp(trace.size)[1], size_class),
        "by_partition": {} if trace.partition is None else by(trace.partition, str),
        "warning": _warning(trace, figures),
    }


def _warning(trace: Trace, figures: Mapping[str, Any]) -> str | None:
    recorded, simulated = figures["mean_wait"]
    if not abs(simulated - recorded) > max(FAR_SHARE * recorded, FAR_SECONDS):
        return None
    *causes, last = _causes(trace, simulated < recorded)
    return (
        f"This replay's mean wait of {simulated:,.0f} s is far from the log's {recorded:,.0f} s."
        f" Unless you meant to change the rules, likely causes are {'; '.join(causes)}; and {last}."
    )
