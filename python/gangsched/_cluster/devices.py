"""The devices of nodes, where Python has to reckon with them. core/cluster/devices.pxd has the rules."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gangsched._cluster.catalog import Catalog, Mask
from gangsched._core import DEVICE_PARTS, StateOwner


def unshared_devices(catalog: Catalog, width: int = 0) -> NDArray[np.uint32]:
    return np.zeros((catalog.words * 64, max(catalog.most_devices, width)), np.uint32)


def free_parts(cluster: StateOwner, resource: str, nodes: NDArray[np.int64]) -> NDArray[np.int64]:
    """What a share could have of each device of each of the nodes, unless the node is held whole."""
    catalog, column = cluster._catalog, cluster._catalog.column(resource)
    used = (unshared_devices(catalog) if cluster._devices is None else cluster._devices)[nodes].astype(
        np.int64
    )
    closed = (used == 0) & (np.arange(used.shape[1]) < catalog.capacity[column, nodes, None])
    closed &= np.cumsum(closed, axis=1) <= cluster._available[column, nodes, None]
    return np.where((used > 0) | closed, DEVICE_PARTS - used, 0)


def with_room(cluster: StateOwner, needs: Iterable[tuple[str, int]]) -> Mask:
    """Where enough is free for one member, unless the node is held whole."""
    catalog = cluster._catalog
    mask: Mask = catalog.holds([need for need in needs if need[1] > 0], cluster._available)
    for name, amount in needs:
        if amount < 0 and name in catalog.resources:
            mask &= free_parts(cluster, name, np.arange(catalog.size)).max(axis=1, initial=0) >= -amount
    return mask
