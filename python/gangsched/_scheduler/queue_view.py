"""What an order written in Python sees."""

import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Order: TypeAlias = "str | Callable[[QueueView], ArrayLike]"
_COLUMNS = ("job", "size", "estimate", "priority", "team", "waited", "team_share")


class _Columns:
    """Each is made when it is first read, which the order may leave to another thread."""

    def __init__(self, count: int, read: Callable[[str], NDArray[Any]]) -> None:
        self.count, self._read, self._lock = count, read, threading.RLock()
        self._made: dict[str, NDArray[Any]] = {}

    def get(self, name: str) -> NDArray[Any]:
        with self._lock:
            if name not in self._made:
                self._made[name] = self._read(name)
            return self._made[name]

    def all(self) -> dict[str, NDArray[Any]]:
        columns = {name: self.get(name) for name in _COLUMNS}
        self._read = columns.__getitem__  # It no longer keeps the scheduler alive.
        return columns


@dataclass(frozen=True, eq=False)
class QueueView:
    """What a custom queue order sees: the waiting jobs.

    An order is a function that takes this view and returns a score for each job. Within a priority, the
    highest score goes first. Each array has an entry for each job, sorted by priority from high to low and
    then by age from old to new.

    The step that ran the order raises ValueError for NaN or the wrong shape, and TypeError for scores that
    are not numbers. It then changes nothing.

    Attributes:
        now: The time of this step.
        job: Each job's name or, in a replay, its row of the trace.
        size: The size of each job's gang.
        estimate: Each job's expected runtime, or infinity if it has no estimate.
        priority: Each job's priority.
        team: Each job's team, or None.
        waited: The time since each job's `submitted`, which by default is that of the first step after it came.
        team_share: The dominant share of each job's team: the largest fraction that the team uses of any
            of the cluster's resources.

    Examples:
        >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4), order=lambda view: view.size + view.waited / 3600)
        >>> scheduler.submit("small", gs.Gang(1))
        >>> scheduler.submit("large", gs.Gang(4))
        >>> [decision.job for decision in scheduler.step(0)]
        ['large']
    """

    now: float
    job: NDArray[Any]
    size: NDArray[np.int64]
    estimate: NDArray[np.float64]
    priority: NDArray[np.int64]
    team: NDArray[np.object_]
    waited: NDArray[np.float64]
    team_share: NDArray[np.float64]

    def __len__(self) -> int:
        columns = _columns_of(self)
        return len(self.size) if columns is None else columns.count

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    if not TYPE_CHECKING:  # Or a type checker would accept any attribute.

        def __getattribute__(self, name: str) -> Any:
            if (columns := _columns_of(self)) is not None:
                if name in _COLUMNS:
                    return columns.get(name)
                if name == "__dict__":
                    return {"now": self.now, **columns.all()}
            return object.__getattribute__(self, name)


def _columns_of(view: QueueView) -> _Columns | None:
    """None for a view that was given its arrays."""
    columns: _Columns | None = object.__getattribute__(view, "__dict__").get("_columns")
    return columns


def score_queue(
    order: Callable[[QueueView], ArrayLike], now: float, count: int, read: Callable[[str], NDArray[Any]]
) -> NDArray[np.float64]:
    """`read` gives a column, but only during this call. So a view that the order keeps gets the rest at the end."""
    view = object.__new__(QueueView)
    vars(view).update(now=now, _columns=_Columns(count, read))
    kept = weakref.ref(view)
    try:
        return _checked_scores(order, view)
    finally:
        del view
        if (survivor := kept()) is not None:
            vars(survivor)


def _checked_scores(order: Callable[[QueueView], ArrayLike], view: QueueView) -> NDArray[np.float64]:
    scores = np.asarray(order(view))
    if scores.dtype.kind not in "fiub":
        raise TypeError(f"the order must return numbers as scores, not {scores.tolist()!r:.80}")
    if scores.shape != (len(view),):
        raise ValueError(
            f"the order must return a score for each of {len(view)} jobs, not the shape {scores.shape}"
        )
    if np.isnan(scores).any():
        raise ValueError(
            f"the order gave job {view.job.tolist()[np.isnan(scores).argmax()]!r} a score of NaN"
        )
    return np.ascontiguousarray(scores, np.float64)
