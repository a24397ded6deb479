"""A part of one GPU."""

import math
from typing import Any

from gangsched import _checks
from gangsched._core import DEVICE_PARTS
from gangsched._model.value import Value


def is_gpu(resource: str) -> bool:
    return resource.rpartition("/")[2] in ("gpu", "gpu-count")


class Share(Value):
    """A part of one GPU, for a gang's `requests`.

    The shares of each device add up to at most 1. So two devices with 0.4 free each do not hold a share of 0.6.
    `Placement.devices` says which device each member has. A plain number such as 0.46 rounds up to a whole GPU.

    Args:
        fraction: The part, above 0 and at most 1. Thousandths are exact, and so are thirds and other fractions
            up to sixteenths. It is also an attribute.

    Raises:
        TypeError: It is not a number.
        ValueError: It is not above 0 and at most 1.

    Examples:
        >>> cluster = gs.Cluster.uniform(1, {"gpu": 2})
        >>> cluster.place(gs.Gang(2, {"gpu": gs.Share(0.6)})).devices.tolist()
        [0, 1]
        >>> print(cluster.place(gs.Gang(1, {"gpu": gs.Share(0.6)})))
        None
    """

    __slots__ = ("_parts",)
    _parts: int

    def __init__(self, fraction: float) -> None:
        if not 0 < _checks.number("a share of one GPU", fraction, -math.inf) <= 1:
            raise ValueError(f"a share of one GPU must be above 0 and at most 1, not {fraction!r}")
        # A float is a little off the fraction that it stands for, which must not round it up.
        self._fill(_parts=max(math.ceil(float(fraction) * DEVICE_PARTS - 1e-3), 1))

    @property
    def fraction(self) -> float:
        """The part of a GPU."""
        return self._parts / DEVICE_PARTS

    def __float__(self) -> float:
        return self.fraction

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.fraction,), {}

    def _key(self) -> tuple[Any, ...]:
        return (self._parts,)
