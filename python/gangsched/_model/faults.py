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
    """A job computes for `interval` seconds, and then stops for `cost` seconds to write a checkpoint."""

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
    """Node failures, at random from `rate` for each node and day, and from recorded events.

    A node that fails at random is down for `repair_time` seconds. A recorded fault takes `node` (an index or a
    name) down from `start` to `end`, in seconds from the trace's first submit; where `evicts` is false, it only
    cordons it. A node that was down then spends `preflight_time` on its checks.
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
