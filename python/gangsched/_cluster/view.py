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
    """What a placement policy sees: the nodes that have room for a member of the gang.

    A policy is a function that takes a view and returns a score for each of its nodes. gangsched makes the
    view, and calls the policy only for a gang that fits. Every array is read-only and has an entry for each
    node. A view that the policy keeps goes on showing the cluster as it was.

    Scores are real numbers or booleans. The highest wins, and ties go to the lowest index. `-inf` ranks a
    node last but does not exclude it: use a selector for that. The scores are applied in three steps:

    1. Find the finest level, from `near` up to `within`, at which one domain holds the whole gang. Of those
       domains, take the one with the best node.
    2. Down to the `near` level, take whole domains in the order of their best nodes.
    3. Take nodes from the best down, and fill each as far as the gang's options allow.

    A gang of roles follows the scores if a greedy plan under them works, and otherwise gets any nodes that fit.

    The call that ran the policy raises ValueError for NaN, masked scores or the wrong shape, and TypeError
    for scores that are not numbers. An exception from the policy passes through. Either way, nothing changes.
    The policy may read the cluster, but changing it raises RuntimeError. The cluster is locked meanwhile, so
    the policy must not wait for another thread that uses it.

    Examples:
        >>> def fullest_rack(view):
        ...     rack = view.domain("rack")
        ...     return -np.bincount(rack, weights=view.available("gpu"))[rack]
        >>> cluster = gs.Cluster.uniform(8, {"gpu": 8}, topology={"rack": 4})
        >>> cluster.cordon("4-5")
        >>> print(cluster.place(gs.Gang(2), fullest_rack).nodes)
        6-7
    """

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
        """The indices of the nodes, in ascending order."""
        return self._nodes

    @property
    def gang(self) -> Gang:
        """The gang that is being placed."""
        return Gang(self._gang) if isinstance(self._gang, int) else self._gang

    def available(self, resource: str) -> NDArray[Any]:
        """Returns how much of a resource each node has free.

        Args:
            resource: One of the cluster's resources.

        Returns:
            An amount for each of `nodes`: floats for `cpu`, and integers for other resources.

        Raises:
            ValueError: The cluster has no such resource.

        Examples:
            >>> cluster = gs.Cluster([gs.Node("small", {"gpu": 4}), gs.Node("large", {"gpu": 8})])
            >>> cluster.names(cluster.place(gs.Gang(1), lambda view: view.available("gpu")).nodes)
            ['large']
        """
        units = self._available[self._catalog.column(resource)].take(self._rows)
        return _read_only(units / scale(resource) if scale(resource) > 1 else units)

    def domain(self, level: str) -> NDArray[np.int64]:
        """Returns the domain that each node is in at one level of the topology.

        Args:
            level: One of the cluster's levels, or `"node"`.

        Returns:
            A number for each of `nodes`. Domains are numbered from 0, in the order of their lowest nodes.

        Raises:
            ValueError: The cluster has no such level.

        Examples:
            >>> cluster = gs.Cluster.uniform(6, topology={"rack": 2})
            >>> print(cluster.place(gs.Gang(2), lambda view: view.domain("rack") == 1).nodes)
            2-3
        """
        return _read_only(
            self._catalog.domains(self._catalog.level(_checks.text("level", level)), self._nodes)
        )
