"""What an order written in Python sees."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Order: TypeAlias = "str | Callable[[QueueView], ArrayLike]"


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
        return len(self.size)


def score_queue(order: Callable[[QueueView], ArrayLike], view: QueueView) -> NDArray[np.float64]:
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
