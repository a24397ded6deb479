"""The node labels that pods ask to stay within, as levels of the cluster's topology.

A Cluster leaves a node out of every level below one whose label it lacks. So that one rare label does not spoil the
others, each level has a label of its own that every node is given, and a selector asks for the real one.
"""

from collections.abc import Iterable, Mapping

from gangsched._core import DEPTH_LIMIT
from gangsched._model.node import Node
from gangsched.kube._objects.nodes import HOSTNAME, NAME_LABEL

BY_HOST = (HOSTNAME, NAME_LABEL)


class Levels:
    def __init__(self, keys: Iterable[str]) -> None:
        self.keys = [key for key in keys if key not in (HOSTNAME, "node")]  # Coarse to fine.
        self._missing: set[str] = set()  # Asked for, but on no node so far.

    @property
    def names(self) -> list[str]:
        return [f"{key} domain" for key in self.keys]

    def name(self, key: str | None) -> str | None:
        return "node" if key in BY_HOST else f"{key} domain" if key in self.keys else None

    def by_depth(self, keys: Iterable[str | None]) -> list[str]:
        """Those that are levels, coarse to fine."""
        given = set(keys)
        return [key for key in (*self.keys, *BY_HOST) if key in given]

    def labels(self, node: Node) -> dict[str, str]:
        domains = {name: node.labels.get(key, "") for key, name in zip(self.keys, self.names, strict=True)}
        return {**node.labels, **domains}

    def learn(self, asked: set[str], nodes: Mapping[str, Node], *, nodes_changed: bool) -> bool:
        """Adds keys, each above the first level that has more values. Returns whether there are new levels."""
        asked = (asked | self._missing if nodes_changed else asked - self._missing) - {*BY_HOST, *self.keys}

        def count(key: str) -> int:
            return len({node.labels[key] for node in nodes.values() if key in node.labels})

        new = [key for key in sorted(asked) if count(key)][: DEPTH_LIMIT - len(self.keys)]
        self._missing = (self._missing | asked).difference(new)
        for key in new:
            finer = (i for i, other in enumerate(self.keys) if count(other) > count(key))
            self.keys.insert(next(finer, len(self.keys)), key)
        return bool(new)

    def narrow(self, key: str, anchor: Node | None = None) -> str:
        """A selector for the nodes that have the label, and that share its domain with any `anchor`."""
        if key in BY_HOST:
            return f"{NAME_LABEL}={anchor.name}" if anchor else ""
        if key in self.keys:
            labels, path = anchor.labels if anchor else {}, self.keys[: self.keys.index(key) + 1]
            return ",".join([key, *(f"{k}={labels[k]}" if k in labels else f"!{k}" for k in path if anchor)])
        if len(self.keys) < DEPTH_LIMIT:
            raise ValueError(f"no node has the label {key}, which its topology requires")
        raise ValueError(f"it requires {key}, and the topology is full with {', '.join(self.keys)}")
