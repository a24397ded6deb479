"""The record of a replay so far, in parts that its copies share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched._sim.record import OPEN, OUTCOMES, Outages

Rows = NDArray[Any]


class History(NamedTuple):
    """The latest part, as core/simulator/runs.pxd describes it, and the parts before it."""

    runs: Rows
    pieces: Rows
    late_ends: Rows
    outages: Rows
    earlier: "History | None"

    def _whole(self, name: str) -> Rows:
        arrays, part = [], self
        while True:
            arrays.append(getattr(part, name))
            if part.earlier is None:
                filled = [array for array in reversed(arrays) if len(array)] or arrays[:1]
                return filled[0] if len(filled) == 1 else np.concatenate(filled)
            part = part.earlier

    def join(self, paused_at: float | None) -> tuple[Rows, Rows, Outages]:
        """The runs, their pieces and the outages. Runs that are still open end at the pause."""
        runs, late, outages = self._whole("runs"), self._whole("late_ends"), self._whole("outages")
        if len(late) or paused_at is not None:
            runs = runs.copy()
            index, outcome = np.divmod(late["subject"], OUTCOMES)
            runs["end"][index], runs["outcome"][index] = late["time"], outcome
            runs["end"][runs["outcome"] == OPEN] = paused_at
        node, back = np.divmod(outages["subject"], 2)
        return runs, self._whole("pieces"), Outages(outages["time"].copy(), node, back == 1)
