"""The capacity model's coefficients. A test keeps the table in docs/reference/capacity.md in step."""

from dataclasses import asdict
from typing import Any

from gangsched.fanout._coefficients import Coefficient
from gangsched.fanout._sizes import Sizes
from gangsched.fanout._storm_coefficients import COEFFICIENTS

_OPENAI_2018 = "OpenAI, Scaling Kubernetes to 2,500 Nodes"
_OPENAI_2021 = "OpenAI, Scaling Kubernetes to 7,500 Nodes"


def _published(value: float, unit: str, source: str, **bounds: Any) -> Coefficient:
    return Coefficient(value, unit, "published", source, **bounds)


def _assumed(value: float, unit: str, meaning: str, **bounds: Any) -> Coefficient:
    return Coefficient(value, unit, "assumed", meaning, **bounds)


_COUNT = {"whole": True, "positive": True}

# The API servers are those of the storm model, under the same keys.
SHARED = (
    "requests_per_second",
    "bytes_per_second",
    "seats",
    "queue_length",
    "queue_wait_seconds",
    "heartbeat_seconds",
    "join_requests",
    "services",
)

# fmt: off
DEFAULTS = {
    **{name: COEFFICIENTS[name] for name in SHARED},
    "servers": _published(5, "API servers", _OPENAI_2021, **_COUNT),
    "pods_per_node": _published(200_000 / 7500, "pods", f"{_OPENAI_2021}: about 200,000 addresses"),
    "gang_share": _assumed(1, "share", "of the nodes in the largest gang, one pod on each", high=1),

    **{
        name: Coefficient(size, "B", "measured", "a protobuf watch event on Kubernetes 1.34.3", whole=True)
        for name, size in asdict(Sizes.measured()).items()
    },
    "endpoints_cut_at": _assumed(0, "addresses", "0 is whole; today's controller cuts at 1,000", whole=True),
    "slice_size": Coefficient(100, "endpoints", "measured", "a full slice on Kubernetes 1.34.3", **_COUNT),
    "watch_changes_per_second": _assumed(1, "1/s", "readiness changes in a busy spell"),
    "watch_bytes_per_node": _assumed(0, "B/s", "to the watchers of other kinds, if it grows as the nodes do"),
    "watch_bytes_per_node_pair": _assumed(0, "B/s", "to agents on each node, about each other node"),
    "relays": _assumed(5, "relays", "spread evenly over the API servers", **_COUNT),
    "batch_seconds": _assumed(5, "s", "the controller's batch period"),

    "heap_per_node": _published(70e9 / 7500, "B", f"{_OPENAI_2021}: up to 70 GB, linear in nodes"),
    "heap_limit": _assumed(128e9, "B", "an API server's memory"),
    "larger_heap_limit": _assumed(256e9, "B", "a larger API server's memory"),

    "join_share": _assumed(0.1, "share", "of the nodes that join in one burst", high=1),
    "join_spread_seconds": _assumed(60, "s", "over which a spread burst joins", high=86_400),

    "node_status_seconds": _published(300, "s", "Kubernetes docs, node heartbeats", positive=True),
    "etcd_other_writes_per_node": _assumed(0.05, "1/s", "pod updates and the like"),
    "etcd_events_per_node": _assumed(0.05, "1/s", "new Events"),
    "etcd_writes_per_pod": _assumed(5, "writes", "to create, bind and start a pod"),
    "etcd_events_per_pod": _assumed(4, "writes", "Events as a pod starts"),
    "etcd_sync_seconds": _published(0.002, "s", f"{_OPENAI_2018}: a network disk", positive=True),
    "etcd_local_sync_seconds": _published(0.0002, "s", f"{_OPENAI_2018}: a local SSD", positive=True),
    "etcd_writes_per_sync": _assumed(1, "writes", "the worst case, as etcd batches under load", positive=True),
    "etcd_latency_limit": _assumed(60, "s", "until a client gives up"),
    "etcd_node_bytes": _assumed(20_000, "B", "a stored Node"),
    "etcd_pod_bytes": _assumed(8000, "B", "a stored Pod"),
    "etcd_event_bytes": _assumed(1000, "B", "a stored Event"),
    "etcd_revision_bytes": _assumed(2000, "B", "the mean write, kept until compaction"),
    "etcd_compaction_seconds": _published(300, "s", "kube-apiserver, --etcd-compaction-interval"),
    "etcd_event_ttl_seconds": _published(3600, "s", "kube-apiserver, --event-ttl"),
    "etcd_quota": _published(2**31, "B", "etcd docs, storage size limit"),

    "route_limit": _published(400, "routes", "Azure docs, kubenet networking in AKS", whole=True),
    "address_range": _assumed(2**20, "addresses", "a /12 for pods", whole=True),
    "address_block": _assumed(256, "addresses", "a /24 behind each node's route", **_COUNT),

    "arp_per_peer": _assumed(1, "entries", "for each other node of the gang, on one flat network"),
    "arp_other_entries": _assumed(32, "entries", "local pods and gateways"),
    "arp_limit": _published(1024, "entries", "Linux ip-sysctl docs, gc_thresh3", whole=True),
    "larger_arp_limit": _assumed(100_000, "entries", "a raised gc_thresh3", whole=True),

    "dns_lookups_per_pod": _assumed(50, "lookups", "of outside names as a pod starts"),
    "dns_search_domains": _published(3, "domains", "Kubernetes docs, a pod's resolv.conf", whole=True),
    "dns_fewer_search_domains": _assumed(1, "domains", "left in a trimmed list", whole=True),
    "dns_record_types": _assumed(2, "queries", "A and AAAA"),
    "dns_start_seconds": _assumed(10, "s", "over which a gang's lookups come", positive=True),
    "dns_cache_hit_share": _assumed(0.8, "share", "of queries that a node's cache answers", high=1),
    "dns_limit": _assumed(100_000, "queries/s", "all the cluster's DNS servers together"),

    "gpus_per_node": _assumed(8, "GPUs", "a training node"),
    "prometheus_series_per_node": _assumed(1500, "series", "the kubelet and node exporter"),
    "prometheus_series_per_pod": _assumed(50, "series", "containers and object state"),
    "prometheus_series_per_gpu": _assumed(40, "series", "a GPU exporter"),
    "prometheus_bytes_per_series": _assumed(8000, "B", "memory, with room for queries"),
    "prometheus_scrape_seconds": _assumed(30, "s", "between samples", positive=True),
    "prometheus_log_seconds": _assumed(10_800, "s", "of samples in the write-ahead log"),
    "prometheus_replay_rate": _assumed(2e6, "samples/s", "replayed at a restart", positive=True),
    "prometheus_series_limit": _assumed(20e6, "series", "in one server"),
    "prometheus_memory_limit": _assumed(128e9, "B", "of one server"),
    "prometheus_replay_limit": _assumed(1800, "s", "without monitoring after a restart"),
    "prometheus_drop_share": _assumed(0.5, "share", "of series that nobody reads", high=1),
    "prometheus_shards": _assumed(4, "servers", "that split the nodes evenly", **_COUNT),

    "image_bytes": _published(17e9, "B", f"{_OPENAI_2018}: the Dota image"),
    "image_pulls_per_node": _assumed(2, "pulls", "the job's image and the pause image"),
    "image_start_seconds": _assumed(1800, "s", "that a gang may wait for its image", positive=True),
    "image_registry_limit": _assumed(5e9, "B/s", "the registry's bandwidth"),
    "image_quota": _assumed(1000, "pulls", "in one window, from the one NAT address"),
    "image_quota_seconds": _assumed(21_600, "s", "the quota's window", positive=True),
    "image_ahead_seconds": _assumed(86_400, "s", "over which images are pulled ahead"),
    "image_mirror_limit": _assumed(100e9, "B/s", "the mirror's bandwidth"),

    "egress_per_node": _assumed(250_000, "B/s", "from a node's pods to the internet"),
    "egress_limit": _assumed(2.5e9, "B/s", "the budget of all teams together"),
    "egress_inside_share": _assumed(0.5, "share", "of egress that a private link can carry", high=1),
}
# fmt: on
