"""Amounts of resources, as Kubernetes writes them, and as the checked integers that the core counts in."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import TypeAlias

import numpy as np

from gangsched import _checks
from gangsched._core import DEVICE_PARTS
from gangsched._model.share import Share, is_gpu

Quantity: TypeAlias = int | float | str

LARGEST = 2**63 - 1
_PREFIXES = {"n": -3, "u": -2, "m": -1, "": 0, "k": 1, "M": 2, "G": 3, "T": 4, "P": 5, "E": 6}
_SUFFIXES = {suffix: Fraction(1000) ** power for suffix, power in _PREFIXES.items()}
_SUFFIXES |= {f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)}
_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]{1,400}(?:\.[0-9]{0,400})?|\.[0-9]{1,400}))(?:([eE][+-]?[0-9]{1,3})|([KMGTPE]i|[numkMGTPE]?))"
)


def scale(resource: str) -> int:
    """The core counts cpu in thousandths, and all else in whole units."""
    return 1000 if resource == "cpu" else 1


def _exact(resource: str, value: object) -> Fraction:
    if isinstance(value, Share):
        raise TypeError(
            f"only a gang's requests can have a Share, so the amount of {resource!r} cannot be {value!r}"
        )
    if isinstance(value, bool | np.bool_) or not isinstance(value, str | Real | Decimal):
        raise TypeError(f"the amount of {resource!r} must be a number or a string, not {value!r:.60}")
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    # A float goes by its shortest spelling, so that 0.1 is a tenth and is not rounded up.
    match = _QUANTITY.fullmatch(str(value).strip())
    if match is None:
        raise ValueError(
            f"the amount of {resource!r} must be a quantity such as 8, '500m' or '1Gi', not {value!r:.60}"
        )
    return Fraction(match[1] + (match[2] or "")) * _SUFFIXES[match[3] or ""]


def to_units(resource: str, value: object) -> int:
    """Rounds up, as Kubernetes does."""
    exact = value if type(value) is int else _exact(resource, value)
    if exact < 0:
        raise ValueError(f"the amount of {resource!r} must not be negative, but is {value!r:.60}")
    units = math.ceil(exact * scale(resource))
    if units > LARGEST:
        raise ValueError(
            f"the amount of {resource!r} must be at most {LARGEST // scale(resource)}, not {value!r:.60}"
        )
    return units


def from_units(resource: str, units: int) -> Quantity:
    """A value that `to_units` turns back into the same units."""
    whole, part = divmod(units, scale(resource))
    return whole if not part else units / 1000 if units < 10**15 else f"{units}m"


def parse_amounts(name: str, amounts: object) -> dict[str, int]:
    if not isinstance(amounts, Mapping):
        raise TypeError(f"{name} must map resources to amounts, not {amounts!r}")
    return {
        _checks.text(f"a resource in {name}", key): to_units(key, value) for key, value in amounts.items()
    }


def show_amounts(units: Mapping[str, int]) -> dict[str, Quantity]:
    return {resource: from_units(resource, amount) for resource, amount in units.items()}


def parse_requests(requests: object) -> dict[str, int]:
    """As the core has them: a share is minus its parts."""
    if not isinstance(requests, Mapping):
        return parse_amounts("requests", requests)
    shares = {name: -value._parts for name, value in requests.items() if isinstance(value, Share)}
    for name in shares:
        if not is_gpu(_checks.text("a resource in requests", name)):
            raise ValueError(f"only a GPU can be shared, such as 'gpu' or 'nvidia.com/gpu', and not {name!r}")
    if len(shares) > 1:
        raise ValueError(f"a member can have one share, not one each of {' and '.join(map(repr, shares))}")
    return (
        parse_amounts("requests", {name: requests[name] for name in requests if name not in shares}) | shares
    )


def show_requests(units: Mapping[str, int]) -> dict[str, Quantity | Share]:
    return {name: from_units(name, n) if n >= 0 else Share(-n / DEVICE_PARTS) for name, n in units.items()}


def charge_unit(resource: str) -> int:
    """A team is charged for GPUs in parts, so that shares add up."""
    return DEVICE_PARTS if is_gpu(resource) else 1


def show_charges(charges: Mapping[str, int]) -> dict[str, Quantity]:
    return {
        name: charge / unit if charge % (unit := charge_unit(name)) else from_units(name, charge // unit)
        for name, charge in charges.items()
    }
