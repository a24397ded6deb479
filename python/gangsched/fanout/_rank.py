"""Ranks services and watchers by what a node's change costs through them."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched.fanout._count import EVENTS, MODES, count
from gangsched.fanout._inputs import Changes, Service
from gangsched.fanout._services import (
    RELAYS,
    SLICE_SIZE,
    Family,
    Integers,
    Layout,
    Services,
    is_sliced,
    written,
)
from gangsched.fanout._sizes import Sizes

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Cost:
    """What the API servers send for one node's change, as a mean over the nodes."""

    events: float
    bytes: float


@dataclass(frozen=True)
class ServiceCost:
    """`pod_bytes` is for a change to one of its pods, in the ranking's mode."""

    name: str
    endpoints: int
    slices: int
    watches: int
    pod_bytes: float
    costs: dict[str, Cost]


@dataclass(frozen=True)
class WatcherCost:
    """Its pods receive `bytes` between them for one node's change, in the ranking's mode."""

    name: str
    pods: int
    services: int
    bytes: float


@dataclass(frozen=True, repr=False)
class Ranking:
    """Services and watchers in order of what one node's change costs. `rank` returns one.

    A cost has the `events` and `bytes` that the API servers send, as a mean over the nodes that might change.

    Attributes:
        nodes: The size of the cluster.
        event: The change that was counted.
        mode: The mode by which the rows are sorted.
        total: The cost of all services together, for each mode.
        services: A row for each service, most expensive first. It has the `name`, the numbers of `endpoints`,
            `slices` and `watches`, the `costs` for each mode, and the `pod_bytes` sent when one pod changes.
        watchers: A row for each watcher, most expensive first. It has the `name`, the number of `pods`, the
            number of `services` watched, and the `bytes` that its pods receive in all.
        notes: Sentences that say what was left out or assumed.

    Examples:
        >>> ranking = gs.fanout.rank(gs.fanout.Services(nodes=7500))
        >>> ranking.total["slices"].bytes, ranking.watchers[0].name
        (101310000.0, 'kube-proxy')
    """

    nodes: int
    event: str
    mode: str
    total: dict[str, Cost]
    services: tuple[ServiceCost, ...]
    watchers: tuple[WatcherCost, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Ranking of {len(self.services):,} services: {self.total[self.mode].bytes:,.0f} bytes a {self.event}>"


@lru_cache(1 << 14)
def _one_write(held: int, alone: bool, event: str, mode: str, sizes: Sizes) -> tuple[int, int]:
    """The events and bytes that one watcher gets when a pod changes in an object of `held` endpoints."""
    joining = event == "join"
    pods = held if joining or alone else held + 1  # An emptied slice is deleted only if there is another.
    change = Changes(0, pods if joining else 0, event, 0)
    result = count([Service(range(pods), [pods])], change, mode=mode, sizes=sizes, slice_size=held + joining)
    return result.events, result.bytes


def _writes(family: Family, event: str, mode: str, sizes: Sizes) -> Floats:
    """A row of events and bytes for each pod. For a join, that is of another pod like it."""
    pods, fills = len(family.node), family.fills
    if not is_sliced(mode):
        held, repeats = [pods], [pods]
    elif event == "join":
        held, repeats = [int(fills[fills < SLICE_SIZE].max(initial=0))], [pods]
    else:
        held = repeats = fills.tolist()
    rows = [_one_write(each, len(held) == 1, event, mode, sizes) if pods else (0, 0) for each in held]
    return np.repeat(np.array(rows, float).reshape(-1, 2), repeats, axis=0)


def _reached(watches: Integers, event: str, relayed: bool) -> Integers:
    """For a change to each node, the watches that are sent it. A node gets nothing of its own leave."""
    own = watches * (event == "leave")
    if not relayed:
        return np.asarray(watches.sum() - own)
    relay = np.arange(len(watches)) % RELAYS
    behind = np.bincount(relay, watches)
    return np.asarray(np.count_nonzero(behind) - ((own > 0) & (own == behind[relay])))


def rank(
    services: Services,
    event: str = "unready",
    *,
    mode: str = "slices",
    nodes: int | None = None,
    sizes: Sizes | str = "protobuf",
) -> Ranking:
    """Ranks your services and watchers by the bytes that one node's change costs.

    Each pod on the node is counted as a change of its own, from the state in the files. Slices hold 100
    endpoints, and there are 5 relays. For other settings, use `count`.

    Args:
        services: What `read_services` returns.
        event: `"join"`, `"leave"` or `"unready"`. A joining node brings as many pods as the average node has.
        mode: The mode by which to sort: one of `MODES`. The costs are given for every mode.
        nodes: The size of the cluster, in place of the size in the files.
        sizes: The size of an event: `"protobuf"`, `"json"` or a `Sizes`.

    Returns:
        A `Ranking`.

    Raises:
        TypeError: `services` is not a `Services`.
        ValueError: An option's value is unknown, nothing gives the cluster's size, or a service or a watcher
            is on a node beyond that size.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("services.yaml").write_text("services: [{name: dns, pods: 10}, {name: exporter}]")
        >>> ranking = gs.fanout.rank(gs.read_services("services.yaml"), nodes=7500)
        >>> [(service.name, service.endpoints) for service in ranking.services]
        [('exporter', 7500), ('dns', 10)]
    """
    _checks.choice("event", event, EVENTS)
    _checks.choice("mode", mode, MODES)
    layout = Layout(services, nodes, sizes)

    @cache
    def reached(audience: tuple[int, ...], relayed: bool = False) -> Integers:
        return _reached(layout.by_node(audience), event, relayed)

    rows, received, seen = [], [0.0] * len(layout.watches), [0] * len(layout.watches)
    for service, families in layout.families():
        audience, costs, pod_bytes = layout.audience(service), {}, 0.0
        for each in MODES:
            total = np.zeros(2)
            for family in written(families, each):
                writes = _writes(family, event, each, family.sizes(sizes))
                sent, hit = reached(audience, each == "relay")[family.node], family.node >= 0
                total += sent[hit] @ writes[hit]
                if each == mode:
                    pod_bytes += float(sent @ writes[:, 1]) / max(len(sent), 1)
                    for i in audience:
                        received[i] += float(reached((i,))[family.node[hit]] @ writes[hit, 1])
            costs[each] = Cost(*(total / layout.nodes).tolist())
        for i in audience:
            seen[i] += 1
        endpoints, slices = max(len(f.node) for f in families), sum(len(f.fills) for f in families)
        watches = int(reached(audience)[-1])
        rows.append(ServiceCost(service.name, endpoints, slices, watches, pod_bytes, costs))
    watchers = [
        WatcherCost(watcher.name, int(layout.watches[i].sum()), seen[i], received[i] / layout.nodes)
        for i, watcher in enumerate(services._watchers)
    ]
    return Ranking(
        layout.nodes,
        event,
        mode,
        {each: _sum([row.costs[each] for row in rows]) for each in MODES},
        tuple(sorted(rows, key=lambda row: (-row.costs[mode].bytes, -row.pod_bytes, row.name))),
        tuple(sorted(watchers, key=lambda row: (-row.bytes, row.name))),
        tuple(layout.notes),
    )


def _sum(costs: list[Cost]) -> Cost:
    return Cost(sum(cost.events for cost in costs), sum(cost.bytes for cost in costs))
