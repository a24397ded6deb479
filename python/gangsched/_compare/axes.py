"""The values along each axis of a grid, and their names."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gangsched import _checks
from gangsched._scheduler.plugins import BUILT_IN, Plugin
from gangsched._sim.options import NAMES, lasting

MAX_RUNS = 100_000


def listed(name: str, given: Any) -> list[Any]:
    # A LowLevelCallable is a tuple.
    single = isinstance(given, str) or not isinstance(given, Iterable) or hasattr(given, "signature")
    values = [given] if single else list(itertools.islice(given, MAX_RUNS + 1))
    if not values:
        raise ValueError(f"{name} must have at least one value")
    return values


def once_each(name: str, values: list[Any]) -> list[Any]:
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"{name} has {value!r} twice")
        seen.add(value)
    return values


def _name_of(what: str, value: Any, taken: list[Any]) -> Any:
    """A plain value of an option stands for itself. Other values that would share a name are numbered."""
    is_rule = what in ("backfill", "order", "policy")
    if value is None or isinstance(value, str | int | float | np.number | np.bool_):
        return str(value) if is_rule else value.item() if isinstance(value, np.generic) else value
    name = getattr(getattr(value, "func", value), "__name__", type(value).__name__)
    if not (is_rule or callable(value)) and len(repr(value)) <= 60:
        name = repr(value)
    numbered = (f"{name} {number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def choices(what: str, given: Any) -> dict[Any, Any]:
    """Each value of one option, by its name."""
    values = listed(what, given.values() if isinstance(given, Mapping) else given)
    names: list[Any] = []
    if isinstance(given, Mapping):
        names = [_checks.text(f"the name of a {what}", name) for name in given]
    for value in values[len(names) :]:
        names.append(_name_of(what, value, names))
    named = {name: lasting(what, value) for name, value in zip(once_each(what, names), values, strict=True)}
    for name, value in named.items():
        if what in BUILT_IN and isinstance(value, str) and value not in BUILT_IN[what]:
            named[name] = Plugin.read(value, what)
    return named


def checked_vary(vary: Any, fixed: Iterable[str]) -> dict[str, Any]:
    if vary is None:
        return {}
    if not isinstance(vary, Mapping):
        raise TypeError(f"vary must map options to lists of values, not {vary!r}")
    for name, values in vary.items():
        if name == "rng":
            raise ValueError("vary cannot take rng: use seeds")
        if name not in (*NAMES, "load"):
            raise ValueError(f"vary has the unknown option {name!r}: a replay has {', '.join(NAMES[:-1])}")
        if name in fixed:
            raise ValueError(f"{name} is given both by itself and in vary")
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"vary must have a list of values for {name!r}, not {values!r}")
    return dict(vary)
