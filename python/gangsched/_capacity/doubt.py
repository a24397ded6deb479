"""How far a budget's answer moves if its assumed coefficients are wrong."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from gangsched.fanout._coefficients import Coefficient

FACTOR = 2  # By which each assumed coefficient is taken to be out, either way.


class Doubt(NamedTuple):
    low: float
    high: float
    worth_measuring: str


def _scaled(coefficient: Coefficient, factor: float) -> Coefficient:
    value = min(max(coefficient.value * factor, coefficient.low), coefficient.high)
    return replace(coefficient, value=math.ceil(value) if coefficient.whole else value)


def doubt_of(
    used: Mapping[str, Coefficient], answer: Callable[[Mapping[str, Coefficient]], float]
) -> Doubt | None:
    """`answer` is above 0, and is given the coefficients that differ. None if no assumed one bears on it.

    The errors are taken to be independent, so their logarithms add in squares.
    """
    middle, swings = answer({}), {}
    for name, coefficient in used.items():
        if coefficient.label == "assumed":
            moves = [
                math.log(answer({name: _scaled(coefficient, each)}) / middle) for each in (1 / FACTOR, FACTOR)
            ]
            swings[name] = -min(*moves, 0), max(*moves, 0)
    if not any(map(any, swings.values())):
        return None
    down, up = (math.hypot(*side) for side in zip(*swings.values(), strict=True))
    return Doubt(
        middle / math.exp(down),
        middle * math.exp(up),
        max(swings, key=lambda name: round(sum(swings[name]), 2)),
    )
