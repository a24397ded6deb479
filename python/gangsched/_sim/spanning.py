"""How many domains jobs span, and how many they need."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched._cluster.cluster import Cluster
from gangsched._cluster.marks import PRESENT
from gangsched._cluster.topology import Indices
from gangsched._core import count_spans


class Domains(NamedTuple):
    """One level, as core/simulator/spanning.pxd has it."""

    of_node: Indices
    mates: NDArray[np.uint64]
    needed: Indices


class Topology(NamedTuple):
    """What a result keeps of its cluster: each node's domain at each level, and the nodes that are there."""

    of_node: dict[str, Indices]
    present: NDArray[np.bool_]

    @classmethod
    def of(cls, cluster: Cluster) -> "Topology":
        catalog = cluster._catalog
        of_node = {name: level.of_node for name, level in zip(catalog.levels, catalog.tree[1:], strict=True)}
        return cls(of_node, catalog.unpack(cluster._marks[PRESENT]))  # type: ignore[arg-type]

    def domains(self, level: str) -> Domains:
        nodes = np.arange(len(self.present), dtype=np.int32)
        of_node = self.of_node.get(level, nodes)
        _, span = np.unique(of_node.astype(np.int64) << 32 | nodes >> 6, return_inverse=True)
        bits = np.zeros(len(nodes), np.uint64)
        np.bitwise_or.at(bits, span, np.uint64(1) << (nodes & 63).astype(np.uint64))
        held = np.append(0, np.cumsum(np.sort(np.bincount(of_node[self.present]))[::-1]))
        needed = np.searchsorted(held, np.minimum(np.arange(len(nodes) + 1), held[-1]))
        return Domains(of_node, bits[span], needed.astype(np.int32))


def describe_spans(
    runs: NDArray[Any], pieces: NDArray[Any], domains: Domains, weights: NDArray[np.float64]
) -> dict[str, float]:
    spanned, needed = count_spans(runs, pieces, domains)
    total = float(weights.sum()) or np.nan
    parts = {"spanned": spanned, "needed": needed, "wider": spanned > needed}
    return {name: float(weights @ values) / total for name, values in parts.items()}
