"""Nodes, and the network tiers that Volcano's HyperNodes put them in."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gangsched._model.node import Node
from gangsched.formats.kubernetes import _objects as objects
from gangsched.formats.kubernetes import _schemas as api
from gangsched.formats.text._schemas import convert
from gangsched.kube._objects.fields import Labels, Object, dig, matches, read_selector

HOSTNAME = "kubernetes.io/hostname"
NAME_LABEL = "gangsched/node-name"  # Only our own copy of each node has it.
NOMINATED_TAINT = "gangsched/nominated"
_UNREADY = {"False": "not-ready", "Unknown": "unreachable"}


def read_live_node(item: Object) -> Node:
    """One that is cordoned or not ready gets the taint that a controller would give it, as none may have yet."""
    typed = convert(item, api.Node)
    states = ["unschedulable"] * objects.is_cordoned(typed)
    states += [
        _UNREADY[c.status] for c in typed.status.conditions if c.type == "Ready" and c.status in _UNREADY
    ]
    taints = {str(taint) for taint in typed.spec.taints if taint.key != NOMINATED_TAINT}
    return Node(
        typed.metadata.name,
        typed.status.allocatable or typed.status.capacity,
        labels=typed.metadata.labels | {NAME_LABEL: typed.metadata.name},
        taints=sorted(taints | {f"node.kubernetes.io/{state}:NoSchedule" for state in states}),
    )


def has_nominated_taint(item: Object) -> bool:
    return any(taint.get("key") == NOMINATED_TAINT for taint in dig(item, "spec", "taints") or ())


def tier_label(tier: int) -> str:
    """Its value is the largest HyperNode, of that tier or a lower one, that has the node."""
    return f"gangsched/network-tier-{tier}"


class HyperNode(NamedTuple):
    name: str
    tier: int
    tier_name: str
    members: list[Object]


def read_hypernode(item: Object) -> HyperNode:
    spec = item.get("spec") or {}
    return HyperNode(
        item["metadata"]["name"],
        int(spec.get("tier") or 0),
        spec.get("tierName", ""),
        spec.get("members") or [],
    )


def _selected(selector: Object, labels: Mapping[str, Labels]) -> list[str]:
    if name := dig(selector, "exactMatch", "name"):
        return [name]
    if pattern := dig(selector, "regexMatch", "pattern"):
        try:
            return list(filter(re.compile(pattern).search, labels))
        except re.error:
            return []
    wanted = read_selector(selector.get("labelMatch"))
    return [name for name, own in labels.items() if matches(wanted, own)]


def tier_labels(hypernodes: Iterable[HyperNode], nodes: Mapping[str, Node]) -> dict[str, dict[str, str]]:
    """By node."""
    rising = sorted(hypernodes, key=lambda each: (each.tier, each.name))
    tiers, of_nodes = {each.tier for each in rising}, {name: node.labels for name, node in nodes.items()}
    inside: dict[str, set[str]] = {}
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    for each in rising:
        own = set()
        for member in each.members:
            selector = member.get("selector") or {}
            if member.get("type") == "Node":
                own.update(_selected(selector, of_nodes))
            else:
                own.update(
                    *(inside.get(name, ()) for name in _selected(selector, {name: {} for name in inside}))
                )
        inside[each.name] = own
        for name in own:
            labels[name] |= {tier_label(tier): each.name for tier in tiers if tier >= each.tier}
    return labels
