"""Why a gang does or does not fit."""

from dataclasses import dataclass, field

import numpy as np

from gangsched._cluster.compiler import suitability
from gangsched._cluster.marks import IDLE, PRESENT, SHARED, UNREADY
from gangsched._core import ClusterBase
from gangsched._model.gang import Gang

_CAUSES = {
    "selector": "outside the selector",
    "taint": "with a taint that it does not tolerate",
    "capacity": "too small",
    "topology": "without topology labels",
    "cordoned": "cordoned",
    "failed": "failed",
    "preflight": "in preflight",
    "spare": "held spare",
    "busy": "busy",
    "fits": "with room",
}
_VERDICTS = {
    "now": "fits now",
    "later": "fits later, once running work ends",
    "never": "can never fit the nodes that are ready, even with nothing running",
    "unknown": "may or may not fit, as the search for a placement gave up",
}


@dataclass(frozen=True)
class Explanation:
    """Whether a gang fits, and if not, why. Its `str` is a sentence."""

    verdict: str
    """One of "now", "later" (once running work ends), "never" (not even then) and "unknown"."""
    fit: int
    """How many of its members fit now."""
    causes: dict[str, int]
    """The number of nodes for each first cause that rules them out, and under "fits" those with room."""
    gang: Gang
    reason: str | None = None
    """For a scheduler's job, what it is doing or waiting for."""
    _preface: str = field(default="", repr=False, compare=False)

    def __str__(self) -> str:
        gang = self.gang
        size = f"{gang.size:,}" if gang.min_size == gang.size else f"{gang.min_size:,} to {gang.size:,}"
        rules = [f" within one {gang.within}"] if gang.within else []
        rules += [f" in {gang.segment[0]} segments of {gang.segment[1]}"] if gang.segment else []
        rules += [f" spread by {gang.spread}"] if gang.spread else []
        nodes = ", ".join(f"{count:,} {_CAUSES[cause]}" for cause, count in self.causes.items()) or "none"
        return (
            f"{self._preface}{'its' if self._preface else 'A'} gang of {size}{','.join(rules)} "
            f"{_VERDICTS[self.verdict]}: there is room for {self.fit:,} (nodes: {nodes})."
        )


def count_causes(cluster: ClusterBase, gang: Gang) -> dict[str, int]:
    """With several roles, a node counts for the role that gets furthest on it."""
    catalog = cluster._catalog
    idle, shared = catalog.unpack(cluster._occupancy[IDLE]), catalog.unpack(cluster._occupancy[SHARED])
    healthy = [~catalog.unpack(cluster._marks[mark]) for mark in UNREADY.values()]
    furthest = np.zeros(catalog.size, np.int8)
    for role in gang._parts():
        room = (idle | shared) & catalog.holds(role._needs, cluster._available) if role._needs else idle
        tests = [*suitability(catalog, gang, role).values(), *healthy, room]
        furthest = np.maximum(furthest, np.logical_and.accumulate(tests).sum(axis=0, dtype=np.int8))
    counts = np.bincount(furthest[catalog.unpack(cluster._marks[PRESENT])], minlength=len(_CAUSES))
    return {cause: count for cause, count in zip(_CAUSES, counts.tolist(), strict=True) if count}
