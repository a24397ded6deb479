"""What an order written in Python sees."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Order: TypeAlias = "str | Callable[[QueueView], ArrayLike]"


@dataclass(frozen=True, eq=False)
class QueueView:
    """The waiting jobs, by falling priority and then oldest first. Each array has an entry for each."""

    now: float
    job: NDArray[Any]
    """Their names, or in a replay their rows of the trace."""
    size: NDArray[np.int64]
    estimate: NDArray[np.float64]
    """Infinite for a job without one."""
    priority: NDArray[np.int64]
    team: NDArray[np.object_]
    waited: NDArray[np.float64]
    """The time since the first step after it was submitted."""
    team_share: NDArray[np.float64]
    """The largest part of any of the cluster's resources that its team uses."""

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
