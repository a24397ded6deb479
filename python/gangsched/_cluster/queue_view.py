"""What an order or a rule for victims sees, if it is written in Python."""

import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gangsched._model.multifactor import Multifactor

Order: TypeAlias = "str | Multifactor | Callable[[QueueView], ArrayLike]"
Victims: TypeAlias = "str | Callable[[VictimView], ArrayLike]"


class _Columns:
    """Each is made when it is first read, which the order may leave to another thread."""

    def __init__(self, names: tuple[str, ...], count: int, read: Callable[[str], NDArray[Any]]) -> None:
        self.names, self.count, self._read, self._lock = names, count, read, threading.RLock()
        self._made: dict[str, NDArray[Any]] = {}

    def get(self, name: str) -> NDArray[Any]:
        with self._lock:
            if name not in self._made:
                self._made[name] = self._read(name)
            return self._made[name]

    def all(self) -> dict[str, NDArray[Any]]:
        columns = {name: self.get(name) for name in self.names}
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
                if name in columns.names:
                    return columns.get(name)
                if name == "__dict__":
                    return {"now": self.now, **columns.all()}
            return object.__getattribute__(self, name)


@dataclass(frozen=True, eq=False)
class VictimView(QueueView):
    """What a custom rule for victims sees: the running jobs that a waiting job may stop or shrink.

    The rule is a function that takes this view and returns a score for each job. The highest score is stopped first,
    although borrowing jobs always go before those within a guarantee. It is called only once the waiting job is
    known to fit without them, and no job is stopped that is not needed.

    It has all that a `QueueView` has. The jobs are in the order in which they would be stopped by default.

    Attributes:
        started: When each job's present run began.
        lost: The work that each would lose: the time since its start or its last checkpoint, times its GPUs.

    Examples:
        >>> scheduler = gs.Scheduler(gs.Cluster.uniform(2), victims=lambda view: -view.started)
        >>> placements = [scheduler.adopt(job, gs.Gang(1), [at], started=at) for at, job in enumerate(["old", "new"])]
        >>> scheduler.submit("urgent", gs.Gang(1), priority=1)
        >>> [(decision.kind, decision.job) for decision in scheduler.step(10)]
        [('stop', 'old')]
    """

    started: NDArray[np.float64]
    lost: NDArray[np.float64]


_View = TypeVar("_View", bound=QueueView)
_NAMES = {kind: tuple(field.name for field in fields(kind))[1:] for kind in (QueueView, VictimView)}


def _columns_of(view: QueueView) -> _Columns | None:
    """None for a view that was given its arrays."""
    columns: _Columns | None = object.__getattribute__(view, "__dict__").get("_columns")
    return columns


def whole_view(now: float, read: Callable[[str], NDArray[Any]]) -> QueueView:
    return QueueView(now, *map(read, _NAMES[QueueView]))


def score_jobs(
    kind: type[_View],
    rule: Callable[[_View], ArrayLike],
    now: float,
    count: int,
    read: Callable[[str], NDArray[Any]],
) -> NDArray[np.float64]:
    """`read` gives a column, but only during this call. So a view that the rule keeps gets the rest at the end."""
    view = object.__new__(kind)
    vars(view).update(now=now, _columns=_Columns(_NAMES[kind], count, read))
    kept = weakref.ref(view)
    try:
        return _checked_scores("the order" if kind is QueueView else "the rule for victims", rule, view)
    finally:
        del view
        if (survivor := kept()) is not None:
            vars(survivor)


def _checked_scores(what: str, rule: Callable[[_View], ArrayLike], view: _View) -> NDArray[np.float64]:
    scores = np.asarray(rule(view))
    if scores.dtype.kind not in "fiub":
        raise TypeError(f"{what} must return numbers as scores, not {scores.tolist()!r:.80}")
    if scores.shape != (len(view),):
        raise ValueError(
            f"{what} must return a score for each of {len(view)} jobs, not the shape {scores.shape}"
        )
    if np.isnan(scores).any():
        raise ValueError(f"{what} gave job {view.job.tolist()[np.isnan(scores).argmax()]!r} a score of NaN")
    return np.ascontiguousarray(scores, np.float64)
