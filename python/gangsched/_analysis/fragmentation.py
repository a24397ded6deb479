"""How much of a cluster's free room is in pieces."""

import numpy as np

from gangsched import _checks
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.devices import free_parts
from gangsched._cluster.marks import IDLE, READY, SHARED
from gangsched._core import DEVICE_PARTS
from gangsched._model.share import is_gpu


def fragmentation(cluster: Cluster, *, level: str = "node", resource: str | None = None) -> float:
    """Measures how much of a cluster's free capacity lies in domains that are partly used.

    Only ready nodes count. It changes nothing, and is fast enough to call after every step of a scheduler.

    Args:
        cluster: The cluster to measure.
        level: The level whose domains to look at, such as `"rack"`.
        resource: The resource to count. The default is GPUs, or idle nodes on a cluster without GPUs.

    Returns:
        A share from 0 to 1. It is 0 if all free capacity is in unused domains, or if nothing is free.

    Raises:
        TypeError: `cluster` is not a `Cluster`.
        ValueError: The cluster has no such level or resource.

    Examples:
        Of the 20 free GPUs, 4 are on a node that is in use, and 12 are in a rack that is in use:

        >>> cluster = gs.Cluster.uniform(3, {"gpu": 8}, topology={"rack": 2})
        >>> placement = cluster.occupy(gs.Gang(1, {"gpu": 4}), "n0")
        >>> gs.fragmentation(cluster), gs.fragmentation(cluster, level="rack")
        (0.2, 0.6)
    """
    if not isinstance(cluster, Cluster):
        raise TypeError(f"cluster must be a Cluster, not {cluster!r}")
    with cluster._reading():
        catalog, ready = cluster._catalog, cluster._marks[READY]
        depth = catalog.level(_checks.text("level", level))
        resource = catalog.gpu if resource is None else _checks.text("resource", resource)
        idle, shared = cluster._occupancy[IDLE], cluster._occupancy[SHARED]
        used = catalog.unpack(ready & ~idle)
        if resource is None:
            free = catalog.unpack(ready & idle).astype(np.float64)
        else:
            free = cluster._available[catalog.column(resource), : catalog.size].astype(np.float64)
            if cluster._devices is not None and is_gpu(resource):
                parts = free_parts(cluster, resource, np.arange(catalog.size))
                free += (parts % DEVICE_PARTS).sum(axis=1) / DEVICE_PARTS
            free *= catalog.unpack(ready & (idle | shared))
    if depth <= len(catalog.levels):
        domains = catalog.domains(depth, np.arange(catalog.size))
        free, used = np.bincount(domains, free).astype(np.float64), np.bincount(domains, used) > 0
    total = free.sum()
    return float((free * used).sum() / total) if total else 0.0
