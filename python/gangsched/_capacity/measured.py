"""The coefficients that a cluster's own dump, audit log and metrics give."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from gangsched._capacity.coefficients import DEFAULTS
from gangsched.fanout._agents import SERVICE_KINDS, Feeds
from gangsched.fanout._coefficients import Coefficient
from gangsched.fanout._usage import Usage

# In a smaller cluster, most of an API server's heap does not depend on the nodes.
_FEWEST_NODES_FOR_HEAP = 100
Found = Iterator[tuple[str, float]]


def _of_dump(usage: Usage) -> Found:
    for kind, name in (
        ("pods", "etcd_pod_bytes"),
        ("nodes", "etcd_node_bytes"),
        ("events", "etcd_event_bytes"),
    ):
        if kind in usage.objects:
            yield name, round(fmean(each.sizes[0] for each in usage.objects[kind].values()))
    if "nodes" in usage.objects:
        yield "gpus_per_node", usage.gpus / usage.nodes
    if "pods" in usage.objects and usage.nodes:
        yield "pods_per_node", len(usage.objects["pods"]) / usage.nodes


def _of_metrics(usage: Usage) -> Found:
    metrics, nodes = usage.metrics, usage.nodes
    if "pods" in metrics and nodes:
        yield "pods_per_node", metrics["pods"] / nodes
    if (heap := metrics.get("go_memstats_heap_inuse_bytes")) and nodes >= _FEWEST_NODES_FOR_HEAP:
        yield "heap_per_node", round(heap / nodes)
    elif heap:
        usage.notes.append(
            f"The heap of a cluster under {_FEWEST_NODES_FOR_HEAP} nodes says little of a large one's."
        )
    if seats := metrics.get("apiserver_flowcontrol_nominal_limit_seats"):
        yield "seats", round(seats)
    if (count := metrics.get("etcd_request_duration_seconds_count")) and (
        seconds := metrics.get("etcd_request_duration_seconds_sum")
    ):
        yield "etcd_sync_seconds", seconds / count


def _of_log(usage: Usage, feeds: Feeds) -> Found:
    """The watches of services have a formula of their own."""
    nodes, rates = feeds.nodes, {kind: usage.writes_to(kind) / usage.seconds for kind, _ in usage.writes}
    others = [feed for feed in feeds.feeds if feed.seen.kind not in SERVICE_KINDS]
    sent = [(feed.is_quadratic, sum(feed.bytes_per_second(1, nodes))) for feed in others]
    yield "watch_bytes_per_node_pair", sum(rate for quadratic, rate in sent if quadratic) / nodes**2
    yield "watch_bytes_per_node", sum(rate for quadratic, rate in sent if not quadratic) / nodes
    if beats := usage.writes["leases", "kube-node-lease"]:
        yield "heartbeat_seconds", max(nodes * usage.seconds / beats, 1e-3)
    if "nodes" in rates:
        yield "node_status_seconds", nodes / rates["nodes"]
    if "events" in rates:
        yield "etcd_events_per_node", rates["events"] / nodes
    if "pods" in rates:
        rest = sum(rate for kind, rate in rates.items() if kind not in ("nodes", "leases", "events"))
        yield "etcd_other_writes_per_node", rest / nodes


def measured(usage: Usage) -> tuple[dict[str, Coefficient], list[str]]:
    """And the notes on them."""
    feeds = Feeds(usage)
    sources = {"your dump": _of_dump(usage), "your metrics": _of_metrics(usage)}
    sources |= {"your audit log": _of_log(usage, feeds)} if usage.seen else {}
    numbers = {
        name: replace(DEFAULTS[name].overridden(name, value), label="measured", source=source)
        for source, found in sources.items()
        for name, value in found
    }
    taken = (
        f"Taken from your files: {', '.join(numbers)}."
        if numbers
        else "Your files give none of the coefficients."
    )
    return numbers, [*feeds.notes, taken]
