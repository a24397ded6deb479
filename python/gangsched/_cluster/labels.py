"""One label of every node, interned."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched._cluster.topology import Indices
from gangsched._model.selectors import Requirement

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Label:
    """The nodes that have it, rising, and which of `values` each has. It is sparse, as many labels are rare."""

    def __init__(self, nodes: Indices, codes: Indices, values: list[str]) -> None:
        self.nodes, self.codes, self.values = nodes, codes, values

    @cached_property
    def _code_of(self) -> dict[str, int]:
        return {value: code for code, value in enumerate(self.values)}

    def changed(self, cleared: NDArray[np.bool_], given: Mapping[int, str]) -> "Label":
        """Without the nodes of the mask `cleared`, and then with the given ones."""
        kept = ~cleared[self.nodes]
        if not given and kept.all():
            return self
        code_of = dict(self._code_of)
        fresh = [code_of.setdefault(value, len(code_of)) for value in given.values()]
        nodes = np.concatenate([self.nodes[kept], np.fromiter(given, np.int32)])
        order = np.argsort(nodes, kind="stable")
        label = Label(
            nodes[order], np.concatenate([self.codes[kept], np.array(fresh, np.int32)])[order], list(code_of)
        )
        label._code_of = code_of
        return label

    def dense(self, size: int) -> Indices:
        codes = np.full(size, -1, np.int32)
        codes[self.nodes] = self.codes
        return codes

    def texts(self, size: int) -> NDArray[Any]:
        return np.array([*self.values, ""], object)[self.dense(size)]

    def value_of(self, node: int) -> str | None:
        at = int(np.searchsorted(self.nodes, node))
        return self.values[self.codes[at]] if at < len(self.nodes) and self.nodes[at] == node else None

    def values_among(self, nodes: NDArray[np.bool_]) -> set[str]:
        return {self.values[code] for code in self.codes[nodes[self.nodes]].tolist()}

    def meets(self, requirement: Requirement, size: int) -> NDArray[np.bool_]:
        _, operator, values = requirement
        accepted = np.full(len(self.values), operator in ("exists", "absent"))
        if operator in ("<", ">"):
            sign, bound = (1 if operator == ">" else -1), int(values[0])
            accepted[:] = [bool(_INTEGER.fullmatch(v)) and sign * (int(v) - bound) > 0 for v in self.values]
        else:
            accepted[[self._code_of[value] for value in values if value in self._code_of]] = True
        mask = np.zeros(size, bool)
        mask[self.nodes.compress(accepted.take(self.codes))] = True
        return ~mask if operator in ("notin", "absent") else mask


NOWHERE = Label(np.zeros(0, np.int32), np.zeros(0, np.int32), [])
