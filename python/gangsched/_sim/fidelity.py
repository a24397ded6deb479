"""How near a replay's waits come to those that the log recorded."""

import math
from typing import Any

import numpy as np

from gangsched._model.trace import Trace
from gangsched._sim.record import Times

# Mean waits are far apart if they differ by this share of the recorded one, and by this many seconds.
FAR_SHARE, FAR_SECONDS = 0.25, 60


def versus_recorded(trace: Trace, wait: Times) -> dict[str, Any]:
    from scipy.stats import spearmanr

    if trace.recorded_start is None:
        raise ValueError("the trace has no recorded starts: read a log that has start times or waits")
    recorded = trace.recorded_start - trace.submit
    both = ~np.isnan(recorded + wait)
    sides = (recorded[both], wait[both]) if both.any() else (np.array([math.nan]),) * 2
    varies = all(np.ptp(side) > 0 for side in sides)
    return {
        "jobs": int(both.sum()),
        "mean_wait": tuple(float(side.mean()) for side in sides),
        "p95_wait": tuple(float(np.percentile(side, 95)) for side in sides),
        "rank_correlation": float(spearmanr(*sides).statistic) if varies else math.nan,
    }


def warning(figures: dict[str, Any]) -> str | None:
    """A sentence, if the waits are far apart."""
    recorded, simulated = figures["mean_wait"]
    if not abs(simulated - recorded) > max(FAR_SHARE * recorded, FAR_SECONDS):
        return None
    if simulated < recorded:
        causes = (
            "partitions, limits, priorities, dependencies, downtime, or jobs that ran before the log began"
        )
    else:
        causes = "too few nodes, jobs that shared nodes, or an order that favoured short jobs"
    return (
        f"This replay's mean wait of {simulated:,.0f} s is far from the log's {recorded:,.0f} s."
        f" Unless you meant to change the rules, likely causes are {causes}."
    )
