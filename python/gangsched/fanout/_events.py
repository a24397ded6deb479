"""What one event in a cluster costs each watch."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from gangsched import _checks
from gangsched._core import NODE_LIMIT, NodeSet
from gangsched.fanout._count import count as count_changes
from gangsched.fanout._inputs import CODES, Changes, node_set
from gangsched.fanout._results import WatchTraffic
from gangsched.fanout._watch import Watch, checked_labels, checked_watches

# The changes that each event makes, for each of its pods, nodes or servers.
EVENTS = {
    "job_start": ("pod_start",),
    "job_end": ("pod_end",),
    "node_join": ("join",),
    "node_leave": ("leave",),
    "node_unready": ("unready",),
    "heartbeat": ("heartbeat",),
    "status_report": ("status_report",),
    "rollout": ("pod_end", "pod_start"),
    "server_loss": ("server_loss",),
}
MOST_PODS = 10_000_000


def event_cost(
    event: str,
    nodes: int,
    watches: Iterable[Watch],
    *,
    count: int | None = None,
    labels: Mapping[str, str] | None = None,
    servers: int = 5,
) -> dict[str, WatchTraffic]:
    """Counts what one event in the cluster costs each watch.

    Args:
        event: `"job_start"` or `"job_end"`, with every write in its pods' lives. `"node_join"`, `"node_leave"`,
            `"node_unready"`, `"heartbeat"` or `"status_report"`. `"rollout"`, in which a DaemonSet replaces its pods.
            Or `"server_loss"`, after which that API server's watchers list again.
        nodes: The size of the cluster before the event.
        watches: The watches, each with a name of its own. One that is on every node is on joining nodes too.
        count: The number of pods, nodes or servers, from the lowest index up. Pods go to the nodes in turn. The
            default is 1, and for a rollout every node.
        labels: Those of the pods or nodes, for watches with a selector. The key `namespace` is the pods' namespace,
            which by default is `default`.
        servers: The number of API servers.

    Returns:
        A `WatchTraffic` for each watch, by its name.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: The event is unknown, `count` is out of range, two watches have one name, or a watcher is not among
            the nodes.

    Examples:
        >>> agent = gs.fanout.Watch("nodes", watchers=range(1000))
        >>> cost = gs.fanout.event_cost("node_join", 1000, [agent])["nodes"]
        >>> cost.events, cost.lists.events
        (5005, 2)
    """
    kinds, nodes = (
        EVENTS[_checks.choice("event", event, EVENTS)],
        _checks.integer("nodes", nodes, 1, NODE_LIMIT),
    )
    given, servers = checked_watches(watches), _checks.integer("servers", servers, 1, NODE_LIMIT)
    limits = {
        "node_join": NODE_LIMIT - nodes,
        "server_loss": servers,
        "job_start": MOST_PODS,
        "job_end": MOST_PODS,
    }
    default = nodes if event == "rollout" else 1
    count = _checks.integer("count", default if count is None else count, 0, limits.get(event, nodes))
    for name, times in Counter(watch.name for watch in given).most_common(1):
        if times > 1:
            raise ValueError(f"two watches are named {name!r:.60}: give one of them a name=")
    joining = NodeSet(range(nodes, nodes + count) if event == "node_join" else ())
    subjects = (
        joining.to_array() if joining else np.arange(count) % (servers if event == "server_loss" else nodes)
    )
    changes = Changes(
        np.zeros(count * len(kinds)),
        np.repeat(subjects, len(kinds)),
        np.tile([CODES[k] for k in kinds], count),
    )
    workloads = [{} if labels is None else checked_labels("labels", labels)]
    costs = {}
    for watch in given:
        watchers = node_set("watchers", watch.watchers)
        grown = replace(watch, watchers=watchers | joining) if joining and len(watchers) == nodes else watch
        traffic = count_changes(
            [],
            changes,
            nodes=nodes + len(joining),
            absent=joining,
            servers=servers,
            watches=[grown],
            workloads=workloads,
        ).watches
        assert traffic is not None
        costs[watch.name] = traffic
    return costs


def job_start(
    nodes: int, pods: int, watches: Iterable[Watch], *, labels: Mapping[str, str] | None = None
) -> dict[str, WatchTraffic]:
    """Counts what the start of a job costs each watch: each pod is created, bound, and reported twice by its kubelet.

    Args:
        nodes: The size of the cluster.
        pods: The job's pods. They go to the nodes in turn, from the lowest index up.
        watches: The watches, each with a name of its own.
        labels: The pods' labels and `namespace`, as for `event_cost`.

    Returns:
        A `WatchTraffic` for each watch, by its name.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: A size is out of range, two watches have one name, or a watcher is not among the nodes.

    Examples:
        >>> everything = gs.fanout.Watch("pods", range(7500), name="everything")
        >>> own = gs.fanout.Watch("pods", range(7500), "own_node", name="own")
        >>> {name: each.bytes for name, each in gs.fanout.job_start(7500, 2000, [everything, own]).items()}
        {'everything': 254205000000, 'own': 26954000}
    """
    return event_cost(
        "job_start", nodes, watches, count=_checks.integer("pods", pods, 0, MOST_PODS), labels=labels
    )


def list_bytes(watch: Watch, objects: float) -> int:
    """Those of one list of so many objects."""
    alone = replace(watch, watchers=[0], scope="all", relays=0, objects=min(objects, 1e12))
    return event_cost("server_loss", 1, [alone])[alone.name].lists.bytes
