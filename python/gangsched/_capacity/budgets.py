"""The capacity model's formulas. Each gives the parts of one budget at `n` nodes.

No value falls as `n` grows and no limit depends on `n`, so bisection finds the first count that breaks.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gangsched.fanout._coefficients import Coefficient


@dataclass(frozen=True)
class Inputs:
    """Reads a coefficient by name and notes the use, so that a budget can say what it rests on."""

    coefficients: Mapping[str, Coefficient]
    remedies: tuple[str, ...]
    teams: tuple[str, ...]
    used: set[str] = field(default_factory=set)

    def __getitem__(self, name: str) -> float:
        self.used.add(name)
        return self.coefficients[name].value


# Name, value, limit and unit.
Parts = Iterator[tuple[str, float, float, str]]


def _share_of(n: int, share: float) -> int:
    return math.ceil(round(n * share, 6))  # 100 * 0.07 is a little over 7.


class _Watched(NamedTuple):
    """A service of every node: its objects, the addresses in a full one, and the busiest server's watchers."""

    objects: int
    addresses: float
    base: float
    each: float
    watchers: int


def _watched(n: int, c: Inputs) -> _Watched:
    watchers = math.ceil((min(n, c["relays"]) if "relay" in c.remedies else n) / c["servers"])
    if "slices" in c.remedies or "relay" in c.remedies:
        size = c["slice_size"]
        return _Watched(math.ceil(n / size), min(n, size), c["slice_base"], c["slice_each"], watchers)
    return _Watched(1, min(n, c["endpoints_cut_at"] or n), c["endpoints_base"], c["endpoints_each"], watchers)


def _watch(n: int, c: Inputs) -> Parts:
    objects, addresses, base, each, watchers = _watched(n, c)
    writes = c["watch_changes_per_second"]
    if "batching" in c.remedies:
        # A sync holds the change that began its period and those within it, each in a random object.
        merged = 1 + writes * c["batch_seconds"]
        writes *= objects * (1 - (1 - 1 / objects) ** merged) / merged
    traffic = c["services"] * writes * (base + each * addresses) * watchers
    traffic += n * (c["watch_bytes_per_node"] / c["servers"] + c["watch_bytes_per_node_pair"] * watchers)
    yield "busiest server", traffic, c["bytes_per_second"], "B/s"


def _raised(c: Inputs, limit: str, remedy: str, larger: str) -> float:
    return max(c[limit], c[larger]) if remedy in c.remedies else c[limit]


def _heap(n: int, c: Inputs) -> Parts:
    yield (
        "each server",
        n * c["heap_per_node"],
        _raised(c, "heap_limit", "larger_servers", "larger_heap_limit"),
        "B",
    )


def _join(n: int, c: Inputs) -> Parts:
    """`fanout.Storm` in closed form, for the burst that brings the cluster to `n` nodes."""
    objects, addresses, base, each, watchers = _watched(n, c)
    joining = _share_of(n, c["join_share"])
    own_joining, own_nodes = math.ceil(joining / c["servers"]), math.ceil(n / c["servers"])
    # Joins fill one slice after another, so the mean event is half a slice.
    sliced = "slices" in c.remedies or "relay" in c.remedies
    sent = joining * watchers * (base + each * (addresses / 2 if sliced else addresses))
    requests = own_joining * c["join_requests"]
    if "relay" not in c.remedies:
        sent += own_joining * (objects * base + each * (n if sliced else addresses))
        requests += own_joining * c["services"]
    work = requests / c["requests_per_second"] + c["services"] * sent / c["bytes_per_second"]
    heartbeats = own_nodes / c["heartbeat_seconds"]
    spread = c["join_spread_seconds"] if "spread_joins" in c.remedies else 0
    backlog = max(0, work - spread * max(0, 1 - heartbeats / c["requests_per_second"]))
    # A node has at most one heartbeat and one other request waiting.
    held = min(own_nodes, heartbeats * backlog) + (own_joining if backlog or not spread else 0)
    yield "backlog", backlog, c["queue_wait_seconds"], "s"
    yield "queue", held, c["seats"] + c["queue_length"], "requests"
    yield "heartbeats", heartbeats, c["requests_per_second"], "requests/s"


def _etcd(n: int, c: Inputs) -> Parts:
    sync = c["etcd_sync_seconds"]
    if "local_disks" in c.remedies:
        sync = min(sync, c["etcd_local_sync_seconds"])
    writes = n * (1 / c["heartbeat_seconds"] + 1 / c["node_status_seconds"] + c["etcd_other_writes_per_node"])
    size = n * (c["etcd_node_bytes"] + c["pods_per_node"] * c["etcd_pod_bytes"])
    size += writes * c["etcd_compaction_seconds"] * c["etcd_revision_bytes"]
    per_pod = c["etcd_writes_per_pod"]
    if "events_etcd" not in c.remedies:
        writes += n * c["etcd_events_per_node"]
        size += n * c["etcd_events_per_node"] * c["etcd_event_ttl_seconds"] * c["etcd_event_bytes"]
        per_pod += c["etcd_events_per_pod"]
    syncs_ahead = _share_of(n, c["gang_share"]) * per_pod / c["etcd_writes_per_sync"]
    yield "writes", writes, c["etcd_writes_per_sync"] / sync, "writes/s"
    yield "disk latency", sync * (1 + syncs_ahead), c["etcd_latency_limit"], "s"
    yield "size", size, c["etcd_quota"], "B"


def _address(n: int, c: Inputs) -> Parts:
    pods, room = c["pods_per_node"], c["address_range"]
    if "alias_addresses" not in c.remedies:
        # A node takes one route and a whole block, however few pods it has. Too many fit on no node.
        usable = pods if pods <= c["address_block"] else 0
        room = room // c["address_block"] * usable
        yield "routes", n * pods, c["route_limit"] * usable, "addresses"
    yield "range", n * pods, room, "addresses"


def _arp(n: int, c: Inputs) -> Parts:
    entries = max(_share_of(n, c["gang_share"]) - 1, 0) * c["arp_per_peer"] + c["arp_other_entries"]
    yield "each node", entries, _raised(c, "arp_limit", "larger_arp_table", "larger_arp_limit"), "entries"


def _dns(n: int, c: Inputs) -> Parts:
    domains = c["dns_search_domains"]
    if "fewer_search_domains" in c.remedies:
        domains = min(domains, c["dns_fewer_search_domains"])
    queries = _share_of(n, c["gang_share"]) * c["dns_lookups_per_pod"] * (domains + 1) * c["dns_record_types"]
    if "dns_cache" in c.remedies:
        queries *= 1 - c["dns_cache_hit_share"]
    yield "gang start", queries / c["dns_start_seconds"], c["dns_limit"], "queries/s"


def _prometheus(n: int, c: Inputs) -> Parts:
    series = (math.ceil(n / c["prometheus_shards"]) if "sharding" in c.remedies else n) * (
        c["prometheus_series_per_node"]
        + c["pods_per_node"] * c["prometheus_series_per_pod"]
        + c["gpus_per_node"] * c["prometheus_series_per_gpu"]
    )
    if "drop_metrics" in c.remedies:
        series *= 1 - c["prometheus_drop_share"]
    samples = series * c["prometheus_log_seconds"] / c["prometheus_scrape_seconds"]
    yield "series", series, c["prometheus_series_limit"], "series"
    yield "memory", series * c["prometheus_bytes_per_series"], c["prometheus_memory_limit"], "B"
    yield "log replay", samples / c["prometheus_replay_rate"], c["prometheus_replay_limit"], "s"


def _image(n: int, c: Inputs) -> Parts:
    gang = _share_of(n, c["gang_share"])
    seconds = c["image_start_seconds"] + (c["image_ahead_seconds"] if "pull_ahead" in c.remedies else 0)
    pullers = min(gang, 1) if "mirror" in c.remedies else gang
    pulls = pullers * c["image_pulls_per_node"] / max(1, seconds / c["image_quota_seconds"])
    limit = _raised(c, "image_registry_limit", "mirror", "image_mirror_limit")
    yield "bandwidth", gang * c["image_bytes"] / seconds, limit, "B/s"
    yield "NAT quota", pulls, c["image_quota"], "pulls"


def _egress(n: int, c: Inputs) -> Parts:
    outside = n * (1 - c["egress_inside_share"]) if "private_link" in c.remedies else n
    shares = {team: c[f"teams.{team}.share"] for team in c.teams}
    sent = {team: outside * share * c[f"teams.{team}.egress_per_node"] for team, share in shares.items()}
    rest = outside * max(0, 1 - math.fsum(shares.values())) * c["egress_per_node"]
    yield "all teams", math.fsum(sent.values()) + rest, c["egress_limit"], "B/s"
    for team in c.teams:
        yield f"team {team}", sent[team], c[f"teams.{team}.egress_limit"], "B/s"


class Formula(NamedTuple):
    parts: Callable[[int, Inputs], Parts]
    remedies: tuple[str, ...]


BUDGETS = {
    "watch": Formula(_watch, ("slices", "relay", "batching")),
    "heap": Formula(_heap, ("larger_servers",)),
    "join": Formula(_join, ("spread_joins",)),
    "etcd": Formula(_etcd, ("events_etcd", "local_disks")),
    "address": Formula(_address, ("alias_addresses",)),
    "arp": Formula(_arp, ("larger_arp_table",)),
    "dns": Formula(_dns, ("dns_cache", "fewer_search_domains")),
    "prometheus": Formula(_prometheus, ("drop_metrics", "sharding")),
    "image": Formula(_image, ("pull_ahead", "mirror")),
    "egress": Formula(_egress, ("private_link",)),
}
REMEDIES = tuple(remedy for formula in BUDGETS.values() for remedy in formula.remedies)
