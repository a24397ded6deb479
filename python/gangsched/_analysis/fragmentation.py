"""How much of a cluster's free room is in pieces."""

import numpy as np

from gangsched import _checks
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.marks import IDLE, READY, SHARED


def fragmentation(cluster: Cluster, *, level: str = "node", resource: str | None = None) -> float:
    """The share of the free room that lies in partly used domains of `level`, from 0 to 1.

    Room is counted in `resource`: by default GPUs, or idle nodes if there are none. Only schedulable nodes
    count. With nothing free, it is 0.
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
            free *= catalog.unpack(ready & (idle | shared))
    if depth <= len(catalog.levels):
        domains = catalog.domains(depth, np.arange(catalog.size))
        free, used = np.bincount(domains, free).astype(np.float64), np.bincount(domains, used) > 0
    total = free.sum()
    return float((free * used).sum() / total) if total else 0.0
