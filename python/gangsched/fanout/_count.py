"""Checks the arguments of a count, and hands it to the core."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from gangsched import _checks
from gangsched._core import NODE_LIMIT, NodeSet, count_stream
from gangsched.fanout._inputs import CODES, MAX_SECONDS, Changes, Nodes, Service, node_set
from gangsched.fanout._results import Result, Traffic, WatchTraffic, traffic_fields
from gangsched.fanout._sizes import ENCODINGS, Sizes
from gangsched.fanout._watch import Watch, checked_watches, checked_workloads, row_of

MODES = ("endpoints", "endpoints_truncated", "slices", "relay")
EVENTS = ("join", "leave", "unready")
TRUNCATED_AT = 1000
# Each service's members and watchers, the absent nodes, and the core's settings.
Stream: TypeAlias = tuple[tuple[tuple[NodeSet, NodeSet], ...], NodeSet, dict[str, Any]]


def _node_sets(services: Iterable[Service]) -> tuple[tuple[NodeSet, NodeSet], ...]:
    if not isinstance(services, Iterable):
        raise TypeError(f"services must be a list of Service, not {services!r}")
    sets = []
    for index, service in enumerate(services):
        if not isinstance(service, Service):
            raise TypeError(f"services[{index}] must be a Service, not {service!r}")
        sets.append((service.members, service.watchers))
    return tuple(sets)


def _node_count(nodes: int | None, named: NodeSet) -> int:
    needed = int(named.to_array().max(initial=-1)) + 1
    if nodes is None:
        return needed
    nodes = _checks.integer("nodes", nodes, 1, NODE_LIMIT)
    if nodes < needed:
        raise ValueError(f"nodes is {nodes}, but a service, a watch or absent names node {needed - 1}")
    return nodes


def _checked(
    services: Iterable[Service],
    mode: str,
    sizes: Sizes | str,
    nodes: int | None,
    absent: Nodes,
    servers: int,
    relays: int | None,
    slice_size: int,
    batch_seconds: float,
    terminating: bool,
    interval_seconds: float,
    watches: Iterable[Watch],
    workloads: Sequence[Mapping[str, str]],
) -> Stream:
    sets = _node_sets(services)
    sliced = _checks.choice("mode", mode, MODES) in ("slices", "relay")
    if not isinstance(sizes, Sizes):
        sizes = Sizes.measured(_checks.choice("sizes, unless it is a Sizes,", sizes, ENCODINGS))
    if not isinstance(terminating, bool):
        raise TypeError(f"terminating must be True or False, not {terminating!r}")
    away = node_set("absent", absent)
    servers = _checks.integer("servers", servers, 1, NODE_LIMIT)
    relays = servers if relays is None else _checks.integer("relays", relays, 1, NODE_LIMIT)
    slice_size = _checks.integer("slice_size", slice_size, 1, NODE_LIMIT)
    watches, labels = checked_watches(watches), checked_workloads(workloads)
    watchers = (node_set("watchers", watch.watchers) for watch in watches)
    nodes = _node_count(nodes, away.union(*(part for pair in sets for part in pair), *watchers))
    settings = {
        "nodes": nodes,
        "watches": tuple(row_of(watch, labels, nodes - len(away)) for watch in watches),
        "workloads": len(labels),
        "servers": servers,
        "relays": relays if mode == "relay" else 0,
        "sliced": sliced,
        "limit": {"endpoints": NODE_LIMIT, "endpoints_truncated": TRUNCATED_AT}.get(mode, slice_size),
        "terminating": terminating,
        "object_bytes": sizes.slice_base if sliced else sizes.endpoints_base,
        "endpoint_bytes": sizes.slice_each if sliced else sizes.endpoints_each,
        "batch_seconds": _checks.number("batch_seconds", batch_seconds, 0, MAX_SECONDS),
        "interval_seconds": _checks.number("interval_seconds", interval_seconds, 1e-9, MAX_SECONDS),
    }
    return sets, away, settings


def checked_stream(services: Iterable[Service], options: dict[str, Any]) -> Stream:
    """For the C API, which takes the keyword arguments of `count` as a dict."""
    defaults = count.__kwdefaults__ or {}
    _checks.instance("options", options, dict)
    for name in options:
        _checks.choice("an option", name, defaults)
    return _checked(services, **(defaults | options))


def count(
    services: Iterable[Service],
    changes: Changes,
    *,
    mode: str = "slices",
    sizes: Sizes | str = "protobuf",
    nodes: int | None = None,
    absent: Nodes = (),
    servers: int = 5,
    relays: int | None = None,
    slice_size: int = 100,
    batch_seconds: float = 0,
    terminating: bool = True,
    interval_seconds: float = 1,
    watches: Iterable[Watch] = (),
    workloads: Sequence[Mapping[str, str]] = (),
) -> Result:
    """Counts the watch events and bytes that a stream of changes causes.

    At each instant the changes apply first, then the controller writes the services that are due, and then
    joining nodes get their first lists. So a node is not sent its own leave, and changes that cancel out
    before a write cost nothing. Slices are filled as Kubernetes fills them, and are never repacked.

    A real controller merges changes that come close together even without a batch period, so the model
    overstates a fast burst. For Endpoints that are cut at 1,000, see the result's `truncated_range`.

    Args:
        services: The services. Include the nodes that join later, and list those in `absent`.
        changes: What happens, in order of time.
        mode: What a watcher is sent: one of `MODES`.
        sizes: The size of an event: `"protobuf"`, `"json"` or a `Sizes`.
        nodes: The size of the cluster. The default is just enough for the services and `absent`.
        absent: The nodes that are away at the start, as anything that makes a `NodeSet`.
        servers: The number of API servers. Node `i` uses server `i % servers`.
        relays: The number of relays in relay mode, by default one for each server. Node `i` uses relay
            `r = i % relays`, which uses server `r % servers`. A relay watches a service only while one of
            its nodes does, and answers their lists from its cache.
        slice_size: The most endpoints in one slice.
        batch_seconds: How long after a service's first unwritten change the controller writes it. All changes
            up to and including that time go into one write.
        terminating: Whether a leave writes its slice twice, first as terminating and then as gone. It applies
            only without a batch period.
        interval_seconds: The length of each interval of `over_time`.
        watches: The `Watch`es of pods, nodes and other kinds. Their steady writes and relists run from the first
            change to the last.
        workloads: The labels of each sort of pod, with its `namespace`, for watches that have a selector. Nodes
            have those of the first. The default is one, in the namespace `default`.

    Returns:
        A `fanout.Result`, whose totals are exact integers.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: An option is out of range, a total would pass 2**63, or a change cannot happen, such as a
            second leave. The message gives the change's row, counted from 0.

    Examples:
        >>> service = gs.fanout.Service(members=range(1000), watchers=range(1000))
        >>> changes = gs.fanout.Changes(time=[0, 30], node=3, kind=["unready", "ready"])
        >>> gs.fanout.count([service], changes).events
        2000
        >>> gs.fanout.count([service], changes, batch_seconds=60).events
        0
    """
    sets, away, settings = _checked(
        services,
        mode,
        sizes,
        nodes,
        absent,
        servers,
        relays,
        slice_size,
        batch_seconds,
        terminating,
        interval_seconds,
        watches,
        workloads,
    )
    if not isinstance(changes, Changes):
        raise TypeError(f"changes must be a Changes, not {type(changes).__name__}")
    columns = changes.time, changes.kind, changes.node, changes.service
    writes, lists, other_writes, other_lists, fills = count_stream(sets, away, columns, **settings)
    fields, others = traffic_fields(writes), None
    if settings["watches"]:
        others = WatchTraffic(**traffic_fields(other_writes), lists=Traffic(**traffic_fields(other_lists)))
    return Result(
        **fields,
        mode=mode,
        first_lists=Traffic(**traffic_fields(lists)),
        slices=tuple(fills),
        watches=others,
        truncated_range=_truncated_range(sets, changes, fields) if mode == "endpoints_truncated" else None,
    )


def _truncated_range(
    services: Sequence[tuple[NodeSet, NodeSet]], changes: Changes, fields: dict[str, Any]
) -> tuple[int, int] | None:
    """The controller compares all the addresses with the 1,000 that it kept, and so it writes at every sync.

    A join is then written once or twice, as the pod is created and as it turns ready. A leave may not be written.
    """
    fewer = more = 0.0
    joins, leaves = (changes.kind == CODES[kind] for kind in ("join", "leave"))
    written, cut = changes.kind <= CODES["ready"], False
    for index, (members, _) in enumerate(services):
        if len(members) + np.count_nonzero(joins & (changes.service == index)) <= TRUNCATED_AT:
            continue
        on_member = members.to_mask(len(fields["by_node"].bytes))[np.where(written, changes.node, 0)]
        own = written & ((changes.service == index) | ((changes.service < 0) & on_member))
        each, cut = fields["by_service"].bytes[index] / max(np.count_nonzero(own), 1), True
        fewer, more = (
            fewer + each * np.count_nonzero(own & leaves),
            more + each * np.count_nonzero(own & joins),
        )
    return (max(fields["bytes"] - round(fewer), 0), fields["bytes"] + round(more)) if cut else None


_count = count  # `node_change` has an argument of that name.


def node_change(
    nodes: int,
    event: str,
    *,
    watchers: int | None = None,
    count: int = 1,
    sizes: Sizes | str = "protobuf",
) -> dict[str, Result]:
    """Counts what a node's change costs in each mode, for one service that has a pod on every node.

    Args:
        nodes: The number of nodes before the change. They start packed into full slices.
        event: `"join"` adds new nodes. `"leave"` and `"unready"` happen to the nodes with the lowest indices.
        watchers: A number of separate watchers, which stay throughout. By default every node watches while it
            is in the cluster.
        count: How many nodes change. They change one second apart, so no writes merge.
        sizes: The size of an event: `"protobuf"`, `"json"` or a `Sizes`.

    Returns:
        A `fanout.Result` for each of `MODES`.

    Raises:
        ValueError: The event or encoding is unknown, more nodes change than there are, or the nodes, joins
            and watchers come to more than 4,194,304.

    Examples:
        >>> costs = gs.fanout.node_change(7500, "unready")
        >>> costs["slices"].events, costs["slices"].bytes, costs["relay"].bytes
        (7500, 101310000, 67540)
    """
    nodes = _checks.integer("nodes", nodes, 1, NODE_LIMIT)
    joining = _checks.choice("event", event, EVENTS) == "join"
    count = _checks.integer("count", count, 1, NODE_LIMIT if joining else nodes)
    members = nodes + count if joining else nodes
    total = members if watchers is None else members + _checks.integer("watchers", watchers)
    if total > NODE_LIMIT:
        raise ValueError(f"nodes, joins and watchers come to {total}, but the most is {NODE_LIMIT}")
    service = Service(range(members), range(0 if watchers is None else members, total))
    changes = Changes(np.arange(count), np.arange(count) + (nodes if joining else 0), event)
    absent = NodeSet(range(nodes, members))
    return {mode: _count([service], changes, mode=mode, sizes=sizes, absent=absent) for mode in MODES}
