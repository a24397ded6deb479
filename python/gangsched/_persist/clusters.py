"""A cluster and its placements, to and from their documents. Nothing in a document is trusted."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._cluster.catalog import Catalog, checked_levels, words_for
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.given_nodes import Seating, plan_arrays
from gangsched._cluster.labels import Label
from gangsched._cluster.marks import CORDONED, FAILED, PREFLIGHT, PRESENT
from gangsched._core import RESOURCE_LIMIT, ROLES, NodeSet, Placement, unpack_pieces
from gangsched._model.selectors import checked_taints
from gangsched._persist import schema

_MARKS = {"cordoned": CORDONED, "failed": FAILED, "preflight": PREFLIGHT}


def _to_runs(values: NDArray[Any]) -> schema.Runs:
    firsts = np.flatnonzero(np.diff(values, prepend=-2))
    return list(zip(values[firsts].tolist(), np.diff(firsts, append=len(values)).tolist(), strict=True))


def _checked_runs(what: str, runs: schema.Runs, size: int, low: int, high: int) -> NDArray[np.int64]:
    """The values, and the counts."""
    if sum(count for _, count in runs) != size or not all(low <= value <= high for value, _ in runs):
        raise ValueError(f"{what} does not give a valid value for each of {size} nodes")
    return np.array(runs, np.int64).reshape(-1, 2).T


def nodes_among(text: str, known: NodeSet) -> NodeSet:
    nodes = NodeSet(text)
    if not nodes <= known:
        raise ValueError(f"unknown node {min(nodes - known)}")
    return nodes


def _seats(placement: Placement, pieces: NDArray[Any]) -> list[tuple[int, int, str]]:
    """The nodes that have each number of members, for each role and device."""
    listed, held = pieces.tolist(), placement.nodes
    if len(kinds := {(seat, each or 1) for _, _, seat, each in listed}) == 1:
        ((seat, count),) = kinds
        if len(placement) == count * len(held):
            return [(seat, count, str(held))]
    nodes, which = unpack_pieces(pieces)
    members: Counter[tuple[int, int]] = Counter()
    for node, index in zip(nodes.tolist(), which.tolist(), strict=True):
        members[listed[index][2], node] += listed[index][3] or 1
    groups: dict[tuple[int, int], list[int]] = {}
    for (seat, node), count in members.items():
        groups.setdefault((seat, count), []).append(node)
    return [(*key, str(NodeSet(group))) for key, group in sorted(groups.items())]


def describe_placement(cluster: Cluster, placement: Placement) -> schema.Placement:
    pieces, needs, number = placement._record()
    names, resources = cluster._role_names[number], cluster.resources
    roles = [schema.Role() for _ in names or [None]]
    for number, saved in enumerate(roles):
        own = [(resources[resource], amount) for role, resource, amount in needs.tolist() if role == number]
        saved.requests, saved.share = schema.split_needs(own)
    for seat, count, text in _seats(placement, pieces):
        if (saved := roles[seat % ROLES]).share:
            saved.devices.append((seat // ROLES, count, text))
        else:
            saved.nodes.append((count, text))
    return schema.Placement(placement._serial, roles, names)


def _seating(role: schema.Role, known: NodeSet) -> Seating:
    members: dict[tuple[int, int], int] = {}
    if role.nodes if role.share else role.devices:
        raise ValueError("a role of a placement must list devices if it has a share, and otherwise nodes")
    for device, count, text in role.devices or [(0, *seats) for seats in role.nodes]:
        seats = [(node, device) for node in nodes_among(text, known)]
        if not members.keys().isdisjoint(seats):
            raise ValueError("a role of a placement lists a node twice")
        members.update(dict.fromkeys(seats, count))
    return Seating(sorted(schema.join_needs(role).items()), members)


def restore_placement(
    cluster: Cluster, saved: schema.Placement, known: NodeSet, *, charged: bool
) -> Placement:
    if len(saved.roles) != max(len(set(saved.names)), 1) or len(saved.names) > len(saved.roles):
        raise ValueError(f"placement {saved.serial} does not name each of its roles once")
    roles = [_seating(role, known) for role in saved.roles]
    if not 0 < sum(sum(role.members.values()) for role in roles) < 2**31:
        raise ValueError(f"placement {saved.serial} has no members, or too many")
    if any(role.share for role in saved.roles):
        cluster._count_devices()
    made, cluster._commits = cluster._commits, saved.serial
    try:
        restore = cluster._adopt if charged else cluster._describe
        return restore(*plan_arrays(cluster._catalog, roles), cluster._current_compiler().number(saved.names))
    finally:
        cluster._commits = made


def describe_cluster(cluster: Cluster) -> schema.Cluster:
    with cluster._reading():
        catalog, size = cluster._catalog, cluster._catalog.size
        marks = {name: str(cluster._set_of(cluster._marks[mark])) for name, mark in _MARKS.items()}
        return schema.Cluster(
            topology=list(catalog.levels),
            numbered=catalog.numbered,
            names=catalog.names,
            capacity={name: _to_runs(catalog.capacity[i, :size]) for name, i in catalog.resources.items()},
            labels={
                key: schema.Label(x.values, _to_runs(x.dense(size))) for key, x in catalog.labels.items()
            },
            taints=[(taints, str(NodeSet(nodes))) for taints, nodes in catalog.taints.items() if len(nodes)],
            present=str(cluster.nodes),
            placements=[describe_placement(cluster, placement) for placement in cluster._placements()],
            placements_made=cluster._commits,
            notes=cluster.notes,
            **marks,
        )


def _restore_label(key: str, saved: schema.Label, size: int) -> Label:
    """Its cost is by the nodes that have it, as a cluster may have very many rare labels."""
    if len(set(saved.values)) < len(saved.values):
        raise ValueError(f"the label {key!r} lists a value twice")
    codes, counts = _checked_runs(f"the label {key!r}", saved.codes, size, -1, len(saved.values) - 1)
    has = codes >= 0
    skipped = np.repeat(np.cumsum(counts * ~has)[has], counts[has])
    nodes = np.arange(len(skipped)) + skipped
    return Label(nodes.astype(np.int32), np.repeat(codes[has], counts[has]).astype(np.int32), saved.values)


def _restore_taints(saved: schema.Cluster, size: int) -> dict[tuple[str, ...], NDArray[np.int32]]:
    everything, tainted, taints = NodeSet(range(size)), np.zeros(size, bool), {}
    for each, text in saved.taints:
        key, nodes = checked_taints("taint", each), nodes_among(text, everything).to_array().astype(np.int32)
        if key in taints or tainted[nodes].any():
            raise ValueError(f"the taints {list(each)}, or one of their nodes, are listed twice")
        taints[key], tainted[nodes] = nodes, True
    return taints


def _restore_catalog(saved: schema.Cluster) -> Catalog:
    size = saved.numbered + len(saved.names)
    _checks.integer("the number of resources", len(saved.capacity), 0, RESOURCE_LIMIT)
    capacity = np.zeros((len(saved.capacity), words_for(size) * 64), np.int64)
    for column, (name, runs) in zip(capacity, saved.capacity.items(), strict=True):
        column[:size] = np.repeat(*_checked_runs(f"the resource {name!r}", runs, size, 0, 2**63 - 1))
    labels = {key: _restore_label(key, label, size) for key, label in saved.labels.items()}
    resources = {name: i for i, name in enumerate(saved.capacity)}
    levels, taints = checked_levels(saved.topology), _restore_taints(saved, size)
    return Catalog(levels, saved.numbered, saved.names, resources, capacity, labels, taints)


def _check_names(catalog: Catalog, present: NodeSet) -> None:
    """A name can be used again only after its node has been removed."""
    for index, name in enumerate(catalog.names, catalog.numbered):
        for other in (index, catalog.number_in(name)):
            if other is not None and other != catalog.index_of(name) and other in present:
                raise ValueError(f"two nodes are named {name!r}")


def restore_cluster(saved: schema.Cluster) -> Cluster:
    cluster = Cluster.__new__(Cluster)
    cluster._start(_restore_catalog(saved))
    present = nodes_among(saved.present, cluster.nodes)
    _check_names(cluster._catalog, present)
    serials = {placement.serial for placement in saved.placements}
    if len(serials) < len(saved.placements) or max(serials, default=-1) >= saved.placements_made:
        raise ValueError("the placements do not each have a serial of their own, below placements_made")
    with cluster._writing():
        cluster._mark(PRESENT, cluster.nodes - present, False)
        for name, mark in _MARKS.items():
            cluster._mark(mark, nodes_among(getattr(saved, name), present), True)
        for placement in saved.placements:
            restore_placement(cluster, placement, present, charged=True)
        cluster._commits, cluster.notes = saved.placements_made, saved.notes
    return cluster
