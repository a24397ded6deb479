"""Starting points that describe real clusters. A test keeps the table in docs/reference/capacity.md in step."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from gangsched._capacity.coefficients import DEFAULTS
from gangsched.fanout._coefficients import Coefficient, Label
from gangsched.fanout._kinds import HEARTBEAT_SECONDS, KNOWN, STATUS_SECONDS


class Preset(NamedTuple):
    summary: str
    remedies: tuple[str, ...]
    numbers: Mapping[str, Coefficient]
    most_nodes: int | None = None  # What its maker supports.


def _with(name: str, value: float, label: Label, source: str) -> dict[str, Coefficient]:
    return {name: replace(DEFAULTS[name], value=value, label=label, source=source)}


_POD, _NODE, _LEASE = (KNOWN[kind].sizes[0] for kind in ("pods", "nodes", "leases"))
_OF_NODE = _NODE / STATUS_SECONDS
_WATCHES = {
    **_with(
        "watch_bytes_per_node",
        round(
            3 * (DEFAULTS["etcd_other_writes_per_node"].value * _POD + _OF_NODE) + _LEASE / HEARTBEAT_SECONDS
        ),
        "assumed",
        "its kubelet, the scheduler and the controllers watch a node's pods and status",
    ),
    **_with(
        "watch_bytes_per_node_pair",
        round(_OF_NODE),
        "assumed",
        "one network agent on each node watches every node",
    ),
}
_TODAY = _WATCHES | _with("endpoints_cut_at", 1000, "measured", "the controller of Kubernetes 1.34.3")
_USUAL = ("slices", "alias_addresses")
_RAISED_QUOTA = _with("etcd_quota", 2**33, "assumed", "OpenAI raised it; this is the most that etcd advises")
_OPENAI = ("alias_addresses", "events_etcd", "local_disks", "larger_arp_table", "pull_ahead")

NONE = Preset("", (), {})
PRESETS = {
    "upstream": Preset(
        "Kubernetes 1.34 and etcd as they come, with a network that needs no routes", _USUAL, _TODAY, 5000
    ),
    "gke": Preset(
        "Google Kubernetes Engine",
        _USUAL,
        _TODAY | _with("etcd_quota", 6e9, "published", "GKE docs, Plan for large GKE clusters"),
        15_000,
    ),
    "eks": Preset(
        "Amazon EKS",
        _USUAL,
        _TODAY | _with("etcd_quota", 2**33, "published", "Amazon EKS User Guide, clusters"),
    ),
    "aks": Preset(
        "Azure Kubernetes Service, with Azure CNI",
        _USUAL,
        _TODAY | _with("etcd_quota", 2**33, "assumed", "the most that etcd advises"),
        5000,
    ),
    "openai-2500": Preset("OpenAI's cluster of 2,500 nodes, in 2018", _OPENAI, _WATCHES | _RAISED_QUOTA),
    "openai-7500": Preset(
        "OpenAI's cluster of 7,500 nodes, in 2021",
        (*_OPENAI, "slices", "spread_joins", "drop_metrics"),
        _TODAY | _RAISED_QUOTA,
    ),
}
