"""What goes wrong in a replay, and what it costs a job to carry on."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gangsched import _checks
from gangsched._model.trace import MAX_SECONDS

DAY = 86400
MAX_FAULTS = 10_000_000
_MAX_RATE = 1000


@dataclass(frozen=True)
class Checkpoints:
    """How often the jobs of a replay save their work, and how long that takes.

    A job that is interrupted goes back to its last complete checkpoint. It writes none at its end. Both
    arguments are also attributes.

    Args:
        interval: The seconds for which a job computes between checkpoints, at least 0.001.
        cost: The seconds for which it then pauses to write one.

    Raises:
        TypeError: An argument is not a number.
        ValueError: An argument is too small, or is above 1e15.

    Examples:
        >>> trace = gs.Trace(submit=[0], runtime=[7200], size=[1])
        >>> gs.simulate(gs.Cluster.uniform(1), trace, checkpoints=gs.Checkpoints(3600, 60)).end.tolist()
        [7260.0]
    """

    interval: float
    cost: float = 0

    def __post_init__(self) -> None:
        _checks.number("the checkpoint interval", self.interval, 1e-3, MAX_SECONDS)
        _checks.number("the checkpoint cost", self.cost, 0, MAX_SECONDS)


def _times(name: str, values: ArrayLike, count: int) -> NDArray[np.float64]:
    times = np.array(values)
    if times.dtype.kind not in "iuf" or times.shape != (count,):
        raise ValueError(
            f"{name} must have a number of seconds for each of {count} faults, not {values!r:.60}"
        )
    return times.astype(np.float64)


@dataclass(frozen=True, eq=False)
class Faults:
    """The node failures of a replay: random ones, recorded ones, or both.

    `node`, `start` and `end` have an entry for each recorded fault, and `read_faults` fills them from a log.
    Where faults overlap, the node is down until the last one ends. Each argument is also an attribute.

    Args:
        rate: Random failures per node per day, up to 1,000. They hit busy and idle nodes alike. They depend on
            the `rng` of `simulate` and not on the schedule, so two replays with one seed meet the same faults.
        repair_time: The seconds for which a node is down after a random failure. The default is a day.
        preflight_time: The further seconds for which health checks keep a repaired node out of use.
        node: The index or name of each recorded fault's node.
        start: When each begins, in seconds from the trace's first submit.
        end: When each ends, which may be infinite. The default is `start + repair_time`.
        evicts: Whether a recorded fault interrupts the node's jobs: one value for all, or one for each. A
            fault that does not evict only cordons its node.
        notes: Sentences to add to the notes of the result.

    Raises:
        TypeError: `node` is not a sequence, or a rate or a duration is not a number.
        ValueError: A number is out of range, the columns differ in length, or a fault starts before 0 or
            ends before it starts.

    Examples:
        Node 1 fails after 600 seconds, so the job moves to node 2 and begins again:

        >>> faults = gs.Faults(node=[1], start=[600], end=[9000])
        >>> result = gs.simulate(gs.Cluster.uniform(3), gs.Trace([0], [3600], [2]), faults=faults)
        >>> list(result.nodes(0, at=600)), result.end.tolist()
        ([0, 2], [4200.0])
    """

    rate: float = 0
    _: KW_ONLY
    repair_time: float = DAY
    preflight_time: float = 0
    node: Any = field(default=(), repr=False)
    start: Any = field(default=(), repr=False)
    end: Any = field(default=None, repr=False)
    evicts: Any = field(default=True, repr=False)
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _checks.number("the failure rate", self.rate, 0, _MAX_RATE)
        _checks.number("repair_time", self.repair_time, 0, MAX_SECONDS)
        _checks.number("preflight_time", self.preflight_time, 0, MAX_SECONDS)
        if isinstance(self.node, str) or not isinstance(self.node, Iterable):
            raise TypeError(f"node must have an index or a name for each fault, not {self.node!r}")
        node = tuple(self.node.tolist() if isinstance(self.node, np.ndarray) else self.node)
        start = _times("start", self.start, len(node))
        end = start + self.repair_time if self.end is None else _times("end", self.end, len(node))
        if (wrong := ~((start >= 0) & (start <= MAX_SECONDS) & (end >= start))).any():
            row = wrong.argmax()
            raise ValueError(
                f"fault {row} must start at 0 or later and then end, not go from {start[row]} to {end[row]}"
            )
        evicts = np.array(self.evicts)
        if evicts.shape not in ((), (len(node),)) or (evicts.size and evicts.dtype != bool):
            raise ValueError(
                f"evicts must be true or false, for all faults or for each, not {self.evicts!r:.60}"
            )
        start.flags.writeable = end.flags.writeable = False
        evicts = np.broadcast_to(evicts.astype(bool), len(node))
        for name, value in {"node": node, "start": start, "end": end, "evicts": evicts}.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True, eq=False, kw_only=True)
class FaultLog(Faults):
    """`servers` is how many the log covers, healthy ones too. `epoch` is the date of its time 0, if it has dates."""

    servers: int | None = None
    epoch: float | None = None
