"""A machine, as its owner describes it."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any

from gangsched import _checks
from gangsched._model.quantities import Quantity, parse_amounts, show_amounts
from gangsched._model.selectors import checked_taints
from gangsched._model.value import Value


class Node(Value):
    """A node's name, capacity, labels, and taints such as "team=a:NoSchedule". It is immutable."""

    __slots__ = ("_units", "labels", "name", "taints")
    name: str
    labels: Mapping[str, str]
    taints: tuple[str, ...]
    _units: dict[str, int]

    def __init__(
        self,
        name: str,
        resources: Mapping[str, Quantity] | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        taints: Iterable[str] = (),
    ) -> None:
        if labels is not None and not isinstance(labels, Mapping):
            raise TypeError(f"labels must map strings to strings, not {labels!r}")
        for key, value in (labels or {}).items():
            if not isinstance(value, str):
                raise TypeError(f"the label {key!r} of node {name!r} must be a string, not {value!r}")
            _checks.text("a label's key", key)
        self._fill(
            name=_checks.text("a node's name", name),
            _units=parse_amounts("resources", {} if resources is None else resources),
            labels=MappingProxyType(dict(labels or {})),
            taints=checked_taints("taint", taints),
        )

    @property
    def resources(self) -> dict[str, Quantity]:
        return show_amounts(self._units)

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, self.resources), {"labels": dict(self.labels), "taints": self.taints}

    def _key(self) -> tuple[Any, ...]:
        units = frozenset(item for item in self._units.items() if item[1])
        return self.name, units, frozenset(self.labels.items()), frozenset(self.taints)
