"""An integer program, built up in blocks and solved by scipy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]
NO_LIMIT = 2**62


class Program:
    """Variables are integers from zero up, and so is every coefficient, so a solution can be checked exactly."""

    def __init__(self) -> None:
        self._upper: Integers = np.zeros(0, np.int64)
        self._terms: list[Integers] = []
        self._limits: Integers = np.zeros((2, 0), np.int64)

    def variables(self, upper: ArrayLike) -> Integers:
        first = len(self._upper)
        self._upper = np.append(self._upper, np.asarray(upper, np.int64))
        return np.arange(first, len(self._upper))

    def rows(self, count: int, low: ArrayLike = -NO_LIMIT, high: ArrayLike = NO_LIMIT) -> Integers:
        """Sums that must lie between the limits. `add` gives them their terms."""
        limits = np.empty((2, count), np.int64)
        limits[0], limits[1] = low, high
        self._limits = np.hstack([self._limits, limits])
        return np.arange(self._limits.shape[1] - count, self._limits.shape[1])

    def add(self, rows: ArrayLike, variables: ArrayLike, coefficients: ArrayLike = 1) -> None:
        self._terms.append(np.array(np.broadcast_arrays(rows, variables, coefficients), np.int64))

    def minimize(self, variables: Integers, sign: int, seconds: float) -> tuple[Integers | None, bool]:
        """The best solution found, if any, and whether that is proven to be the last word."""
        from scipy.optimize import Bounds, LinearConstraint, milp
        from scipy.sparse import csr_array

        if seconds <= 0:
            return None, False
        rows, columns, coefficients = np.hstack(self._terms)
        matrix: Any = csr_array((coefficients, (rows, columns)), (self._limits.shape[1], len(self._upper)))
        low, high = np.where(abs(self._limits) == NO_LIMIT, np.copysign(np.inf, self._limits), self._limits)
        cost = np.zeros(len(self._upper))
        cost[variables] = sign
        # After presolve, HiGHS sometimes has to repair a solution, and prints a line as it does.
        result = milp(
            cost,
            integrality=np.ones(len(cost), np.int64),
            bounds=Bounds(0, self._upper),
            constraints=LinearConstraint(matrix, low, high),
            options={"time_limit": seconds, "mip_rel_gap": 0, "presolve": False},
        )
        if result.x is None:
            return None, result.status == 2
        values = np.clip(np.rint(result.x).astype(np.int64), 0, self._upper)
        sums = matrix @ values
        if (sums < self._limits[0]).any() or (sums > self._limits[1]).any():
            return None, False
        return values, result.status == 0
