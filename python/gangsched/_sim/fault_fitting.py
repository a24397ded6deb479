"""Faults that were recorded on one cluster, fitted to the cluster and the trace of a replay."""

from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from gangsched._cluster.cluster import Cluster
from gangsched._cluster.marks import CORDONED, FAILED
from gangsched._model.faults import DAY, MAX_FAULTS, FaultLog, Faults
from gangsched._model.trace import Trace

Indices = NDArray[np.int64]


def _faults(count: int) -> str:
    return f"{count:,} fault{'s' * (count != 1)}"


def _by_name(cluster: Cluster, names: list[str]) -> Indices:
    """Each name's node, or -1. Letter case and a domain may differ, and numbers that all are indices count as such."""
    nodes = cluster.nodes.to_array().tolist()
    exact: dict[str, int] = dict(zip(cluster.names(nodes), nodes, strict=True))
    loose: dict[str, int] = {}
    for name, node in exact.items():
        for key in {name.lower(), name.lower().partition(".")[0]}:
            loose[key] = -1 if key in loose else node
    hosts: dict[str, int] = {name.lower(): node for name, node in exact.items()}

    def find(name: str) -> int:
        return exact.get(name, loose.get(name.lower(), hosts.get(name.lower().partition(".")[0], -1)))

    found = [find(name) for name in names]
    if max(found, default=0) < 0 and set(names) <= set(map(str, nodes)):
        found = [int(name) for name in names]
    return np.array(found, np.int64)


def _deal(
    log: FaultLog, cluster: Cluster, which: Indices, named: int, seed: int
) -> tuple[Indices, Indices, NDArray[np.float64], str]:
    """Each node plays one of the log's servers. Returns each fault's row, node and shift in time, and a note."""
    rng = np.random.default_rng(seed)
    nodes = rng.permutation(cluster.nodes.to_array())
    servers = log.servers or max(named, len(nodes), 1)
    copies = -(-len(nodes) // servers)
    if copies * len(which) > MAX_FAULTS:
        raise ValueError(f"{copies:,} copies of the fault log are over the limit of {MAX_FAULTS:,} faults")
    seats = (np.arange(copies)[:, None] * servers + rng.choice(servers, named, replace=False)[which]).ravel()
    copy, rows = np.divmod(np.flatnonzero(seats < len(nodes)), len(which))
    # Copies that failed in step would make one failure of many.
    span = np.max(log.end, where=np.isfinite(log.end), initial=log.start.max()) or 1.0
    start = log.start[rows]
    shift = np.where(copy > 0, (start + span * copy / copies) % span - start, 0)
    note = (
        f"The fault log names no node of this cluster, so its {log.servers or named:,} servers were dealt at"
        f" random to the {len(nodes):,} nodes"
    )
    if copies > 1:
        note += f", in {copies:,} copies staggered in time"
    elif servers > len(nodes):
        note += ", and the faults of those left over were dropped"
    note += f": its {_faults(len(which))} became {len(rows):,}."
    if log.servers is None:
        note += " To keep its rate for each node, say how many servers it covers (servers=, --fault-servers)."
    return rows, nodes[seats[seats < len(nodes)]], shift, note


def _offset(log: FaultLog, trace: Trace) -> tuple[float, list[str]]:
    """The log's time 0, in seconds from the trace's first submit."""
    if log.epoch is None:
        return 0, []
    if log.epoch <= (trace.submit + trace.runtime).max() and log.epoch + log.end.max() >= trace.submit.min():
        return log.epoch - trace.submit.min(), []
    return 0, ["The fault log's dates are not the trace's, so its first fault was moved to the first submit."]


def fit_faults(log: Faults, cluster: Cluster, trace: Trace, seed: int) -> Faults:
    """The faults in the terms of one replay. Only a log from elsewhere has anything to change."""
    if not isinstance(log, FaultLog):
        return log
    if not (len(log.node) and len(trace) and len(cluster)):
        return Faults(log.rate, repair_time=log.repair_time, preflight_time=log.preflight_time)
    names, which = np.unique(np.array(log.node, np.dtypes.StringDType()), return_inverse=True)
    offset, notes = _offset(log, trace)
    found = _by_name(cluster, names.tolist())
    if found.max() < 0:
        rows, node, shift, note = _deal(log, cluster, which, len(names), seed)
        notes.append(note)
    else:
        rows = np.flatnonzero(found[which] >= 0)
        node, shift = found[which][rows], np.zeros(len(rows))
        if lost := len(which) - len(rows):
            notes.append(
                f"Dropped {_faults(lost)} on nodes not in the cluster, such as {names[found < 0][0]!r}."
            )
    start, end = log.start[rows] + shift + offset, log.end[rows] + shift + offset
    keep = end >= 0
    if not keep.all():
        notes.append(f"Dropped {_faults(int((~keep).sum()))} that ended before the first submit.")
    if (last := log.start.max() + offset) + DAY < np.ptp(trace.submit):
        notes.append(
            f"The fault log's last fault is on day {last / DAY:,.1f}, and the trace goes on without it."
        )
    return Faults(
        log.rate,
        repair_time=log.repair_time,
        preflight_time=log.preflight_time,
        node=node[keep],
        start=np.maximum(start[keep], 0),
        end=end[keep],
        evicts=log.evicts[rows][keep],
        notes=(*log.notes, *notes),
    )


def fault_arrays(
    faults: Faults, cluster: Cluster, origin: float, weight: NDArray[np.float64]
) -> SimpleNamespace:
    """As core/simulator/faults.pxd has them. A node that begins failed or cordoned stays so."""
    nodes, order = cluster.nodes.to_array(), np.argsort(faults.start, kind="stable")
    return SimpleNamespace(
        rate=faults.rate * len(nodes) / DAY,
        downtime=faults.repair_time + faults.preflight_time,
        nodes=nodes,
        node=np.array([cluster._index(node) for node in faults.node], np.int64)[order],
        start=origin + faults.start[order],
        end=origin + (faults.end + faults.preflight_time * faults.evicts)[order],
        evicts=faults.evicts[order],
        failures=cluster._catalog.unpack(cluster._marks[FAILED]).astype(np.int32),
        cordons=cluster._catalog.unpack(cluster._marks[CORDONED]).astype(np.int32),
        weight=weight,
    )
