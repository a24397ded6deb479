"""The tree of domains, as the arrays that the core walks. core/cluster/state.pxd says what each one means."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int32]


@dataclass
class Level:
    domains: int
    first_span: Indices
    span_word: Indices
    span_bits: NDArray[np.uint64]
    labelled: NDArray[np.bool_] | None = None  # The nodes that have this label and every coarser one.
    of_node: Indices | None = None
    parent: Indices | None = None
    first_child: Indices | None = None
    child: Indices | None = None


def _offsets(groups: NDArray[np.integer], count: int) -> Indices:
    return np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))]).astype(np.int32)


def _level(of_node: Indices, domains: int) -> Level:
    nodes = np.argsort(of_node, kind="stable")
    firsts = np.flatnonzero(np.diff(of_node[nodes].astype(np.int64) << 16 | nodes >> 6, prepend=-1))
    bits = np.bitwise_or.reduceat(np.uint64(1) << (nodes & 63).astype(np.uint64), firsts)
    return Level(
        domains, _offsets(of_node[nodes[firsts]], domains), (nodes[firsts] >> 6).astype(np.int32), bits
    )


def build_tree(size: int, words: int, codes: Sequence[Indices]) -> list[Level]:
    """From each level's label codes, -1 for none. A node without a label is a domain of its own from there on."""
    every = np.full(words, 2**64 - 1, np.uint64)
    tree = [Level(1, np.array([0, words], np.int32), np.arange(words, dtype=np.int32), every)]
    above = np.zeros(size if codes else 0, np.int32)
    labelled = np.ones(len(above), bool)
    for code in codes:
        labelled = labelled & (code >= 0)
        paths = np.where(labelled, above.astype(np.int64) << 32 | code, -1 - np.arange(size))
        _, lowest, inverse = np.unique(paths, return_index=True, return_inverse=True)
        of_node = np.argsort(np.argsort(lowest)).astype(np.int32)[inverse]
        level = _level(of_node, len(lowest))
        level.labelled, level.of_node, level.parent = labelled, of_node, above[np.sort(lowest)]
        tree[-1].first_child = _offsets(level.parent, tree[-1].domains)
        tree[-1].child = np.argsort(level.parent, kind="stable").astype(np.int32)
        tree.append(level)
        above = of_node
    return tree
