"""What a cluster's nodes are, apart from what runs on them. It never changes, so copies share it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._cluster.labels import NOWHERE, Label
from gangsched._cluster.topology import Indices, build_tree
from gangsched._core import DEPTH_LIMIT, DEVICE_LIMIT, NODE_LIMIT, RESOURCE_LIMIT
from gangsched._model.node import Node
from gangsched._model.quantities import charge_unit, from_units
from gangsched._model.selectors import parse_selector, repels
from gangsched._model.share import is_gpu

Mask = NDArray[np.bool_]
_NUMBERED = re.compile(r"n(0|[1-9][0-9]{0,9})")


def checked_levels(topology: object) -> tuple[str, ...]:
    if isinstance(topology, str) or not isinstance(topology, Iterable):
        raise TypeError(f"topology must list label keys, coarse to fine, not {topology!r}")
    levels = [_checks.text("a level of the topology", level) for level in topology]
    if levels[-1:] == ["node"]:
        levels.pop()
    if len({*levels, "node"}) <= len(levels):
        raise ValueError(f"topology must name each level once, and 'node' can only be last: {levels}")
    _checks.integer("the depth of the topology", len(levels), 0, DEPTH_LIMIT)
    return tuple(levels)


def words_for(size: int) -> int:
    return max(1, -(-_checks.integer("the number of nodes", size, 0, NODE_LIMIT) // 512)) * 8


class Catalog:
    """The first `numbered` nodes are called n0, n1 and so on, and the others have `names`.

    A removed node keeps its index and its entries. Resources keep their columns too, since holds name them.
    """

    def __init__(
        self,
        levels: tuple[str, ...],
        numbered: int,
        names: list[str],
        resources: dict[str, int],
        capacity: NDArray[np.int64],
        labels: dict[str, Label],
        taints: dict[tuple[str, ...], Indices],
        changed: Mask | None = None,
    ) -> None:
        _checks.integer("the number of resources", len(resources), 0, RESOURCE_LIMIT)
        self.levels, self.numbered, self.names = levels, numbered, names
        self.resources, self.capacity, self.labels, self.taints = resources, capacity, labels, taints
        self.size = numbered + len(names)
        self.changed = changed  # The nodes that `with_nodes` was given, if it made this catalog.
        self.words = words_for(self.size)
        same = (capacity[:, : self.size] == capacity[:, :1]).all(axis=1)
        self.same_capacity = np.where(same, capacity[:, 0], -1)
        units = [charge_unit(name) for name in resources]
        self.total_capacity = capacity.sum(axis=1, dtype=np.float64) * units
        self.tree = build_tree(
            self.size, self.words, [labels.get(key, NOWHERE).dense(self.size) for key in levels]
        )

    @classmethod
    def uniform(cls, size: int, units: Mapping[str, int], topology: Mapping[str, int]) -> "Catalog":
        capacity = np.zeros((len(units), words_for(size) * 64), np.int64)
        capacity[:, :size] = np.array(list(units.values()), np.int64)[:, None]
        nodes = np.arange(size, dtype=np.int32)
        starts = np.zeros(size, bool)
        place = nodes  # Each node's position in its domain of the level above.
        labels = {}
        for level, width in topology.items():
            place = place % min(width, NODE_LIMIT)
            starts |= place == 0
            codes = np.cumsum(starts, dtype=np.int32) - 1
            labels[level] = Label(nodes, codes, [f"{level[0]}{i}" for i in range(int(starts.sum()))])
        resources = {name: i for i, name in enumerate(units)}
        return cls(checked_levels(topology), size, [], resources, capacity, labels, {})

    def with_nodes(self, nodes: Mapping[int, Node]) -> "Catalog":
        """With other nodes at the given indices. New indices follow on from the last."""
        names = self.names + [node.name for index, node in nodes.items() if index >= self.size]
        size = self.numbered + len(names)
        resources = dict(self.resources)
        for node in nodes.values():
            for name in node._units:
                resources.setdefault(name, len(resources))
        _checks.integer("the number of resources", len(resources), 0, RESOURCE_LIMIT)
        indices = np.fromiter(nodes, np.int64)
        capacity = np.zeros((len(resources), words_for(size) * 64), np.int64)
        capacity[: len(self.resources), : self.size] = self.capacity[:, : self.size]
        for name, column in resources.items():
            capacity[column, indices] = [node._units.get(name, 0) for node in nodes.values()]
        given: dict[str, dict[int, str]] = defaultdict(dict)
        tainted = defaultdict(list)
        for index, node in nodes.items():
            for key, value in node.labels.items():
                given[key][index] = value
            if node.taints:
                tainted[node.taints].append(index)
        cleared = np.zeros(size, bool)
        cleared[indices] = True
        labels = {
            key: self.labels.get(key, NOWHERE).changed(cleared, given[key])
            for key in {**self.labels, **given}
        }
        taints = {each: old[~cleared[old]] for each, old in self.taints.items()}
        for each, new in tainted.items():
            taints[each] = np.concatenate([taints.get(each, NOWHERE.nodes), np.array(new, np.int32)])
        return Catalog(self.levels, self.numbered, names, resources, capacity, labels, taints, cleared)

    @cached_property
    def _index_of(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names, self.numbered)}

    def index_of(self, name: str) -> int | None:
        """Of the latest node to have that name."""
        if name in self._index_of:
            return self._index_of[name]
        return self.number_in(name)

    def number_in(self, name: str) -> int | None:
        """The index of the numbered node that has that name."""
        match = _NUMBERED.fullmatch(name)
        return int(match[1]) if match and int(match[1]) < self.numbered else None

    def name_of(self, index: int) -> str:
        return f"n{index}" if index < self.numbered else self.names[index - self.numbered]

    def node(self, index: int) -> Node:
        amounts = zip(self.resources, self.capacity[:, index].tolist(), strict=True)
        labels = {key: label.value_of(index) for key, label in self.labels.items()}
        return Node(
            self.name_of(index),
            {name: from_units(name, amount) for name, amount in amounts if amount},
            labels={key: value for key, value in labels.items() if value is not None},
            taints=next((taints for taints, nodes in self.taints.items() if index in nodes), ()),
        )

    def column(self, resource: str) -> int:
        if resource not in self.resources:
            known = ", ".join(self.resources) or "none"
            raise ValueError(f"unknown resource {resource!r}: this cluster's resources are {known}")
        return self.resources[resource]

    @property
    def gpu(self) -> str | None:
        """The resource that counts GPUs: "gpu", or else one such as "nvidia.com/gpu"."""
        names = [name for name, i in self.resources.items() if is_gpu(name) and self.capacity[i].any()]
        return min(names, key=len, default=None)

    @cached_property
    def _gpus(self) -> list[int]:
        return [column for name, column in self.resources.items() if is_gpu(name)]

    @property
    def divisible(self) -> int:
        """A bit for each resource that a member may have a share of."""
        return sum(1 << column for column in self._gpus)

    @cached_property
    def most_devices(self) -> int:
        return min(int(self.capacity[self._gpus].max(initial=0)), DEVICE_LIMIT)

    def label_values(self, key: str, nodes: NDArray[np.int64]) -> NDArray[Any]:
        """Empty text for a node that lacks the label."""
        if key not in self._label_texts:
            self._label_texts[key] = self.labels.get(key, NOWHERE).texts(self.size)
        return self._label_texts[key][nodes]

    @cached_property
    def _label_texts(self) -> dict[str, NDArray[Any]]:
        return {}

    def level(self, name: str | None) -> int:
        """As the core numbers them."""
        if name is None:
            return 0
        levels = (*self.levels, "node")
        if name not in levels:
            raise ValueError(
                f"{name!r} is not a level of this cluster's topology, which has {', '.join(levels)}"
            )
        return levels.index(name) + 1

    def domains(self, level: int, nodes: NDArray[np.int64]) -> NDArray[np.int64]:
        of_node = self.tree[level].of_node if level < len(self.tree) else None
        return nodes if of_node is None else of_node[nodes].astype(np.int64)

    def path_keys(self, nodes: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        """Keys by which `np.lexsort` puts nodes in topology order."""
        return [self.domains(level, nodes) for level in range(len(self.tree), 0, -1)]

    def selected(self, selector: str) -> Mask:
        mask = np.zeros(self.size, bool)
        for term in parse_selector(selector):
            meets = np.ones(self.size, bool)
            for requirement in term:
                meets &= self.labels.get(requirement.key, NOWHERE).meets(requirement, self.size)
            mask |= meets
        return mask

    def tolerated(self, tolerations: tuple[str, ...]) -> Mask:
        mask = np.ones(self.size, bool)
        for taints, nodes in self.taints.items():
            mask[nodes] = not repels(taints, tolerations)
        return mask

    def holds(self, needs: Iterable[tuple[str, int]], columns: NDArray[np.int64]) -> Mask:
        """Where `columns` have enough for one member. A share needs a GPU of the first kind that the node has."""
        mask = np.ones(self.size, bool)
        for name, amount in needs:
            if name not in self.resources:
                return np.zeros(self.size, bool)
            mask &= columns[self.resources[name], : self.size] >= max(amount, 1)
            if amount < 0:
                earlier = self._gpus[: self._gpus.index(self.resources[name])]
                mask &= ~self.capacity[earlier, : self.size].any(axis=0)
        return mask

    def labelled(self, levels: Iterable[str | None]) -> Mask:
        """The nodes that are in a named domain at each of the levels."""
        mask = np.ones(self.size, bool)
        for level in map(self.level, levels):
            labelled = self.tree[level].labelled if level < len(self.tree) else None
            if labelled is not None:
                mask &= labelled
        return mask

    def pack(self, mask: Mask) -> NDArray[np.uint64]:
        bits = np.zeros(self.words * 8, np.uint8)
        bits[: -(-len(mask) // 8)] = np.packbits(mask, bitorder="little")
        return bits.view(np.uint64)

    def unpack(self, bits: NDArray[np.uint64]) -> Mask:
        return np.unpackbits(bits.view(np.uint8), count=self.size, bitorder="little").view(bool)
