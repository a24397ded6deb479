from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched._cluster.view import Policy
from gangsched._core.placement import Batch, Placement, StateOwner
from gangsched._model.gang import Gang

class ClusterBase(StateOwner):
    def place(self, gang: Gang, policy: Policy = "best_fit", *, rng: Any = None) -> Placement | None: ...
    def release(self, placement: Placement | Batch, /) -> None: ...
    def _place_many(
        self, gangs: list[Gang], sizes: NDArray[np.int64] | None, policy: Policy, rng: Any
    ) -> Batch: ...
    def _judge(self, gang: Gang) -> tuple[str, int]: ...
