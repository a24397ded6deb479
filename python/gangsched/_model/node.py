"""A machine, as its owner describes it."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any

from gangsched import _checks
from gangsched._model.quantities import Quantity, parse_amounts, show_amounts
from gangsched._model.selectors import checked_taints
from gangsched._model.value import Value


class Node(Value):
    """A machine: its name, resources, labels and taints.

    A node is immutable, and each argument is also an attribute. To change a cluster's node, give a new one
    with the same name to `Cluster.update`.

    Args:
        name: A name that is unique in its cluster.
        resources: How much it has of each resource. An amount is a number or a Kubernetes quantity such as
            `"500m"` or `"1Gi"`. `cpu` is rounded up to thousandths, and other resources to whole units.
        labels: The keys and values that selectors match, and that give its place in the topology.
        taints: Each is `key[=value][:Effect]`, and keeps off the gangs that do not tolerate it. The effect is
            `NoSchedule` (the default), `NoExecute` or `PreferNoSchedule`, which keeps nothing off.

    Raises:
        TypeError: An argument has the wrong type, such as a label's value that is not a string.
        ValueError: The name is empty, a taint or an amount is malformed, or an amount is negative or above
            2**63 - 1 units.

    Examples:
        >>> node = gs.Node("a", {"cpu": "500m", "memory": "1Ki"}, labels={"rack": "r1"}, taints=["team=ml"])
        >>> node.resources, node.labels["rack"]
        ({'cpu': 0.5, 'memory': 1024}, 'r1')
    """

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
        """How much the node has of each resource, after rounding."""
        return show_amounts(self._units)

    def _like(self, name: str, labels: Mapping[str, str]) -> "Node":
        """With another name and more labels, which the caller has checked."""
        node = Node.__new__(Node)
        node._fill(
            name=name,
            _units=self._units,
            labels=MappingProxyType({**self.labels, **labels}),
            taints=self.taints,
        )
        return node

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, self.resources), {"labels": dict(self.labels), "taints": self.taints}

    def _key(self) -> tuple[Any, ...]:
        units = frozenset(item for item in self._units.items() if item[1])
        return self.name, units, frozenset(self.labels.items()), frozenset(self.taints)
