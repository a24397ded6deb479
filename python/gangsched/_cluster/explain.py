"""Why a gang does or does not fit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from gangsched._cluster.compiler import suitability
from gangsched._cluster.devices import with_room
from gangsched._cluster.marks import IDLE, PRESENT, SHARED, UNREADY
from gangsched._core import DEVICE_PARTS, ClusterBase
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
    """Whether a gang fits and, if it does not, why. `str()` gives it as a sentence.

    `Cluster.explain` and `Scheduler.explain` return one.

    Attributes:
        verdict: `"now"` if the gang fits; `"later"` if it will once running work ends; `"never"` if the nodes
            that are ready could not hold it even then; or `"unknown"` if the search for a gang of roles gave up.
        fit: How many members fit now. For roles that do not fit, this is exact only if they take whole nodes
            and have no topology options.
        causes: How many nodes each cause rules out. A node counts once, under the first of these that applies:
            `"selector"`, `"taint"`, `"capacity"` (too small even when empty), `"topology"` (lacks a level's
            label), `"cordoned"`, `"failed"`, `"preflight"`, `"spare"`, `"busy"` and `"fits"` (has room).
        gang: The gang in question.
        reason: What a scheduler's job is doing or waiting for, as listed under `Scheduler.explain`. It is
            None from `Cluster.explain`.

    Examples:
        >>> cluster = gs.Cluster.uniform(4)
        >>> cluster.cordon("n0")
        >>> why = cluster.explain(gs.Gang(4))
        >>> why.verdict, why.fit, why.causes
        ('never', 3, {'cordoned': 1, 'fits': 3})
    """

    verdict: Literal["now", "later", "never", "unknown"]
    fit: int
    causes: dict[str, int]
    gang: Gang
    reason: str | None = None
    _preface: str = field(default="", repr=False, compare=False)

    def _starting(self, start: float | Callable[[], float]) -> "Explanation":
        object.__setattr__(self, "_start", start)
        return self

    @property
    def start(self) -> float | None:
        """When a scheduler's job started, or is expected to as of this explanation. It is None from `Cluster.explain`.

        It is worked out when it is first read, as `Scheduler.forecast` does it, and is infinite if there is none.
        """
        start: float | Callable[[], float] | None = vars(self).get("_start")
        return self._starting(start()).start if callable(start) else start

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_start": self.start}

    def __str__(self) -> str:
        gang = self.gang
        size = f"{gang.size:,}" if gang.min_size == gang.size else f"{gang.min_size:,} to {gang.size:,}"
        rules = [f" within one {gang.within}"] if gang.within else []
        rules += [f" in {gang.segment[0]} segments of {gang.segment[1]}"] if gang.segment else []
        rules += [f" spread by {gang.spread}"] if gang.spread else []
        rules += [f" with {-n / DEVICE_PARTS:.4g} of one GPU each" for _, n in gang._needs if n < 0]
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
        room = (idle | shared) & with_room(cluster, role._needs) if role._needs else idle
        tests = [*suitability(catalog, gang, role).values(), *healthy, room]
        furthest = np.maximum(furthest, np.logical_and.accumulate(tests).sum(axis=0, dtype=np.int8))
    counts = np.bincount(furthest[catalog.unpack(cluster._marks[PRESENT])], minlength=len(_CAUSES))
    return {cause: count for cause, count in zip(_CAUSES, counts.tolist(), strict=True) if count}
