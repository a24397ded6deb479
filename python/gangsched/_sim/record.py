"""What a replay records, from which a Result is made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched._sim.spanning import Topology

Times = NDArray[np.float64]

USES = ("useful", "lost", "checkpointing", "restarting", "idle", "down")
EVENTS = ("faults", "repairs", "resizes", "preemptions", "failure_stops")
FINISHED, INTERRUPTED, LEAVING, OPEN, OUTCOMES = range(5)  # As core/simulator/runs.pxd numbers them.


@dataclass(frozen=True)
class Deadlock:
    """From `time` on, the rows `jobs` of the trace each hold `held` nodes and wait for each other's."""

    time: float
    jobs: tuple[int, ...]
    held: tuple[int, ...]

    def __str__(self) -> str:
        return (
            f"Deadlock at {self.time:,.0f} s: {len(self.jobs):,} jobs hold {sum(self.held):,} nodes between them, "
            "and none has enough to start."
        )


class Outages(NamedTuple):
    """Each time that a node failed or was `back`, in order. For one node the two alternate."""

    time: Times = np.empty(0)
    node: NDArray[np.int64] = np.empty(0, np.int64)
    back: NDArray[np.bool_] = np.empty(0, bool)


@dataclass(frozen=True)
class Record:
    """What the core recorded. Weights are in `unit`, and `spent` is weight times seconds for each of USES."""

    runs: NDArray[Any]
    pieces: NDArray[Any]
    runtime: Times
    capacity: float
    unit: str
    spent: Mapping[str, float]
    counts: Mapping[str, int]
    nodes: int  # Above every index in `pieces`.
    outages: Outages = field(default_factory=Outages)
    lost_to_growth: float = 0.0
    lost_to_spanning: float = 0.0
    topology: Topology | None = None  # The pickles of earlier releases have none.
    paused_at: float | None = None


class Obstacles(NamedTuple):
    """What can keep a job out for good. `crowded_out` marks those that only work placed beforehand keeps out."""

    crowded_out: NDArray[np.bool_] | None = None
    spares: bool = False
    limits: bool = False
