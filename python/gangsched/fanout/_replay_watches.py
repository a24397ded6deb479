"""What a replay costs the watches of pods, nodes and other kinds.

As for services, the cost for one watcher is multiplied by the watchers that are up at its time.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gangsched._sim.record import LEAVING, Outages, Record, Times
from gangsched.fanout._events import list_bytes
from gangsched.fanout._inputs import node_set
from gangsched.fanout._kinds import HEARTBEAT_SECONDS, STATUS_SECONDS
from gangsched.fanout._services import Integers
from gangsched.fanout._watch import DEFAULT_LABELS, Watch, effect_of, objects_of, size_of

CAUSES = ("job starts", "job ends", "node failures", "heartbeats and status", "steady writes", "lists")
Gangs = tuple[Times, Times, Integers]


class Weighted(NamedTuple):
    """A watch that stands for `weight` like it."""

    watch: Watch
    weight: float = 1


def usual_watches(nodes: int, encoding: str) -> list[Weighted]:
    """Those of every cluster."""
    watches = [Watch(kind, range(nodes), "own_node", name="kubelets") for kind in ("pods", "nodes")]
    watches += [Watch(kind, [0], name="kube-scheduler") for kind in ("pods", "nodes")]
    watches += [Watch(kind, [0], name="kube-controller-manager") for kind in ("pods", "nodes", "leases")]
    return [Weighted(replace(watch, encoding=encoding)) for watch in watches]


def gangs_of(record: Record, among: Integers | None = None) -> Gangs:
    """The start, the end and the pods of each stretch for which a gang ran. `among` has 1 for the nodes that count."""
    runs, pieces = record.runs, record.pieces
    bits = pieces["bits"]
    if among is not None:
        words = np.packbits(np.append(among > 0, np.zeros(-len(among) % 64, bool)), bitorder="little").view(
            np.uint64
        )
        bits = bits & words[pieces["word"]]
    pods = np.bitwise_count(bits) * np.maximum(pieces["each"], 1, dtype=np.int64)  # 0 is a whole node.
    edges = np.append(0, np.cumsum(pods, out=pods))[np.append(runs["first_piece"], len(pieces))]
    ran = (runs["outcome"] != LEAVING) & (np.diff(edges) > 0)
    return runs["start"][ran], runs["end"][ran], np.diff(edges)[ran]


def _cost(
    watch: Watch,
    record: Record,
    gangs: Gangs,
    outages: Outages,
    failure: tuple[str, str],
    span: float,
    up_at: Callable[..., Integers],
) -> list[Any]:
    nodes, watchers = max(record.nodes, 1), node_set("watchers", watch.watchers)
    mask, relays = watchers.to_mask(nodes).astype(np.int64), min(watch.relays, len(watchers))
    own = watch.scope == "own_node" and not relays

    def each(change: str) -> int:
        return effect_of(watch, change, DEFAULT_LABELS, nodes)[3 if own else 1]

    def reached(times: Times) -> Times:
        return np.full(len(times), float(relays or 1)) if own or relays else up_at(mask, times).astype(float)

    start, end, pods = gangs_of(record, mask) if own and len(watchers) < nodes else gangs
    down, up = (each(change) for change in failure)
    failures = np.where(outages.back, up, 0 if own else down) * (mask[outages.node] if own else 1)
    steady = span * (relays or len(watchers) / (nodes if own else 1))
    beats = nodes * (each("heartbeat") / HEARTBEAT_SECONDS + each("status_report") / STATUS_SECONDS)
    lists = mask[outages.node] @ outages.back + len(watchers) * (span // (watch.relist_seconds or np.inf))
    return [
        each("pod_start") * (pods @ reached(start)),
        each("pod_end") * (pods @ reached(end)),
        failures @ reached(outages.time),
        steady * beats,
        steady * watch.writes_per_second * size_of(watch),
        0 if relays else lists * list_bytes(watch, objects_of(watch, nodes) / (nodes if own else 1)),
    ]


def by_watch(
    watches: Iterable[Weighted],
    record: Record,
    gangs: Gangs,
    outages: Outages,
    failure: tuple[str, str],
    span: float,
    up_at: Callable[[Integers, Times], Integers],
) -> dict[str, dict[str, int]]:
    """Watches of one name are added up. `up_at` takes each node's watchers, and gives those up at some times."""
    totals: dict[str, Times] = {}
    for watch, weight in watches:
        cost = weight * np.array(_cost(watch, record, gangs, outages, failure, span, up_at), float)
        totals[watch.name] = totals.get(watch.name, 0) + cost
    ranked = sorted(totals.items(), key=lambda item: -item[1].sum())
    return {name: dict(zip(CAUSES, map(round, cost.tolist()), strict=True)) for name, cost in ranked}
