"""Checks the nodes that a cluster is given to add or to update."""

from collections.abc import Iterable

import numpy as np

from gangsched._core import StateOwner
from gangsched._model.node import Node
from gangsched._model.share import is_gpu


def node_list(nodes: Node | Iterable[Node]) -> list[Node]:
    listed = list(nodes) if isinstance(nodes, Iterable) and not isinstance(nodes, str) else [nodes]
    names = set()
    for node in listed:
        if not isinstance(node, Node):
            raise TypeError(f"nodes must be Node objects, not {node!r}; Cluster.uniform takes a count")
        if node.name in names:
            raise ValueError(f"two nodes are named {node.name!r}")
        names.add(node.name)
    return listed


def _shared_gpus(cluster: StateOwner, node: Node) -> tuple[str, int]:
    """The node's first kind of GPU, and how many it has."""
    names = (name for name in (*cluster._catalog.resources, *node._units) if is_gpu(name))
    return next((name, node._units[name]) for name in names if node._units.get(name))


def check_busy_change(cluster: StateOwner, index: int, old: Node, new: Node, *, shared: bool) -> None:
    used = cluster._catalog.capacity[:, index] - cluster._available[:, index]
    if any(old.labels.get(level) != new.labels.get(level) for level in cluster._catalog.levels):
        raise ValueError(f"node {new.name!r} is busy, so its topology labels cannot change")
    if not shared and old._units != {name: amount for name, amount in new._units.items() if amount}:
        raise ValueError(f"node {new.name!r} is held whole, so its resources cannot change")
    for name, amount in zip(cluster._catalog.resources, used.tolist(), strict=True):
        if new._units.get(name, 0) < amount:
            raise ValueError(f"node {new.name!r} would have less {name!r} than is in use there")
    if cluster._devices is not None and (shared_out := np.flatnonzero(cluster._devices[index])).size:
        (kind, _), (new_kind, count) = (_shared_gpus(cluster, node) for node in (old, new))
        if new_kind != kind or count <= shared_out[-1]:
            raise ValueError(f"node {new.name!r} has shares of its GPU {shared_out[-1]}, which it would lose")
