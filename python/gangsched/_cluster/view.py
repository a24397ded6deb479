"""What a policy written in Python sees."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gangsched import _checks
from gangsched._cluster.catalog import Catalog
from gangsched._model.gang import Gang
from gangsched._model.quantities import scale

if TYPE_CHECKING:
    from scipy import LowLevelCallable

Policy: TypeAlias = "str | Callable[[View], ArrayLike] | LowLevelCallable[Any, Any]"


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


class View:
    """The nodes that have room for a member of a gang. Every array is read-only, with an entry for each."""

    __slots__ = ("_available", "_catalog", "_gang", "_nodes", "_rows")

    def __init__(
        self, catalog: Catalog, available: NDArray[np.int64], nodes: NDArray[np.int64], gang: Gang | int
    ):
        self._catalog, self._available, self._nodes, self._gang = catalog, available, nodes, gang
        self._rows = nodes

    def _detach(self) -> None:
        """The policy has kept the view, which from now on shows the cluster as it was."""
        self._available, self._rows = self._available[:, self._nodes], np.arange(len(self._nodes))

    def __copy__(self) -> "View":
        """A second object would not be detached with the first."""
        return self

    def __repr__(self) -> str:
        return f"<View of {len(self._nodes):,} nodes for {self.gang!r}>"

    @property
    def nodes(self) -> NDArray[np.int64]:
        """Their indices, rising."""
        return self._nodes

    @property
    def gang(self) -> Gang:
        return Gang(self._gang) if isinstance(self._gang, int) else self._gang

    def available(self, resource: str) -> NDArray[Any]:
        """What each has free, in the units of `Cluster.available`."""
        units = self._available[self._catalog.column(resource)].take(self._rows)
        return _read_only(units / scale(resource) if scale(resource) > 1 else units)

    def domain(self, level: str) -> NDArray[np.int64]:
        """The number of each one's domain at that level."""
        return _read_only(
            self._catalog.domains(self._catalog.level(_checks.text("level", level)), self._nodes)
        )
