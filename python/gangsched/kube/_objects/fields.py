"""Reads the fields that many kinds of object have."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

Object = dict[str, Any]
Name = tuple[str, str]  # A namespace, and a name in it.
Labels = Mapping[str, str]


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def name_of(item: Object) -> Name:
    return item["metadata"].get("namespace", ""), item["metadata"]["name"]


def seconds_of(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def is_true(item: Object, condition: str) -> bool:
    return any(
        each.get("type") == condition and each.get("status") == "True"
        for each in dig(item, "status", "conditions") or ()
    )


class Requirement(NamedTuple):
    key: str
    operator: str
    values: frozenset[str] = frozenset()

    def is_met(self, labels: Labels) -> bool:
        if self.operator in ("In", "NotIn"):
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")


LabelSelector = frozenset[Requirement]
NOTHING: LabelSelector = frozenset({Requirement("", "In")})


def read_selector(selector: Object | None) -> LabelSelector:
    """An empty one matches everything, and a missing one nothing."""
    if selector is None:
        return NOTHING
    equal = (selector.get("matchLabels") or {}).items()
    return frozenset(Requirement(key, "In", frozenset({value})) for key, value in equal) | {
        Requirement(each["key"], each["operator"], frozenset(each.get("values") or ()))
        for each in selector.get("matchExpressions") or ()
    }


def matches(selector: Iterable[Requirement], labels: Labels) -> bool:
    return all(each.is_met(labels) for each in selector)
