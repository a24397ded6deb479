"""Jobs' names, to and from JSON."""

import math
import re
from collections.abc import Hashable
from typing import Any

import numpy as np

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MAX_NAME_DEPTH = 32
_MAX_NAME_BITS = 256


def plain_name(name: object, depth: int = 0) -> Any:
    """As JSON that reads back equal to it."""
    if isinstance(name, tuple) and depth < _MAX_NAME_DEPTH:
        return [plain_name(part, depth + 1) for part in name]
    plain = name.item() if isinstance(name, np.integer | np.floating | np.str_ | np.bool_) else name
    if (
        plain is None
        or type(plain) is bool
        or (type(plain) is int and plain.bit_length() <= _MAX_NAME_BITS)
        or (type(plain) is float and math.isfinite(plain))
        or (type(plain) is str and not _SURROGATE.search(plain))
    ):
        return plain
    shown = f"of {plain.bit_length():,} bits" if type(plain) is int else f"{name!r:.80}"
    raise TypeError(
        f"a file cannot hold the job name {shown}: use text, numbers or tuples of them, or pickle"
    )


def hashable_name(name: Any, depth: int = 0) -> Hashable:
    if isinstance(name, dict) or depth > _MAX_NAME_DEPTH:
        raise ValueError("a job's name is not text, a number or a list of them")
    if isinstance(name, int) and name.bit_length() > _MAX_NAME_BITS:
        raise ValueError(f"a job's name is a number of over {_MAX_NAME_BITS} bits")
    return tuple(hashable_name(part, depth + 1) for part in name) if isinstance(name, list) else name
