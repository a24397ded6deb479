"""Checks invariants by working out again, from the placements, what the core's arrays and totals should hold.

The sums are in Python's integers, which cannot wrap, and which on a small cluster cost far less than numpy calls.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from gangsched._cluster.catalog import Catalog
from gangsched._cluster.marks import IDLE, PRESENT, READY, SHARED, UNREADY
from gangsched._core import DEVICE_PARTS, ROLES, ClusterBase, Placement
from gangsched._model.gang import Gang


def require(holds: object, invariant: str) -> None:
    if not holds:
        raise AssertionError(f"broken invariant: {invariant}")


def nodes_of_word(bits: int, word: int) -> list[int]:
    nodes = []
    while bits:
        nodes.append(word * 64 + (bits & -bits).bit_length() - 1)
        bits &= bits - 1
    return nodes


def _audit_marks(cluster: ClusterBase, whole: list[int], shared: list[int]) -> None:
    size = cluster._catalog.size
    words = zip(cluster._marks.T.tolist(), cluster._occupancy.T.tolist(), whole, shared, strict=True)
    for word, (marks, occupancy, owned, split) in enumerate(words):
        exist, held, unready = (1 << min(max(size - word * 64, 0), 64)) - 1, owned | split, 0
        for mark in UNREADY.values():
            unready |= marks[mark]
        require(not held & ~exist, "placements are on the cluster's nodes")
        require(not held & ~marks[PRESENT], "no placement is on a removed node")
        require(not owned & split, "a whole node is not shared")
        require(occupancy[IDLE] == exist & ~held, "idle nodes are those not held")
        require(occupancy[SHARED] == split, "shared nodes are those with sharers")
        require(marks[READY] == marks[PRESENT] & ~unready, "ready nodes are those with no mark")
        require(not unready & ~marks[PRESENT], "removed nodes have no marks")


def _audit_devices(cluster: ClusterBase, shares: Mapping[tuple[int, int], int]) -> None:
    require(max(shares.values(), default=0) <= DEVICE_PARTS, "no device is overcommitted")
    used = np.zeros((0, 0)) if cluster._devices is None else cluster._devices
    counted = {(node, device): used.item(node, device) for node, device in np.argwhere(used).tolist()}
    require(counted == shares, "each device counts its shares")


def audit(cluster: ClusterBase) -> None:
    catalog = cluster._catalog
    whole, shared = [0] * catalog.words, [0] * catalog.words
    sharers: defaultdict[int, int] = defaultdict(int)
    taken: defaultdict[tuple[int, int], int] = defaultdict(int)
    shares: defaultdict[tuple[int, int], int] = defaultdict(int)
    for placement in cluster._placements():
        pieces, needs, _ = placement._record()
        for bits, word, seat, each in pieces.tolist():
            device, role = divmod(seat, ROLES)
            require(word < catalog.words, "placements are on the cluster's nodes")
            if not each:
                require(not whole[word] & bits, "a whole node is held once")
                whole[word] |= bits
                continue
            shared[word] |= bits
            amounts = [(resource, amount * each) for of, resource, amount in needs.tolist() if of == role]
            for node in nodes_of_word(bits, word):
                sharers[node] += 1
                for resource, amount in amounts:
                    if amount < 0:
                        require(
                            device < catalog.capacity.item(resource, node),
                            "a share is of a device that is there",
                        )
                        taken[resource, node] += (node, device) not in shares
                        shares[node, device] -= amount
                    else:
                        taken[resource, node] += amount
    _audit_marks(cluster, whole, shared)
    _audit_devices(cluster, shares)
    counted, left = np.zeros(len(cluster._sharers), np.int32), catalog.capacity.copy()
    for node, count in sharers.items():
        counted[node] = count
    for cell, amount in taken.items():
        require(0 <= amount <= left.item(cell), "no node is overcommitted")
        left[cell] = left.item(cell) - amount
    require(cluster._sharers.tobytes() == counted.tobytes(), "each node counts its sharers")
    require(
        cluster._available.tobytes() == left.tobytes(),
        "what is available is the capacity less the placements",
    )


def audit_gang(catalog: Catalog, gang: Gang, placement: Placement) -> None:
    def per_domain(level: str, nodes: list[int]) -> list[int]:
        domains = catalog.domains(catalog.level(level), np.array(nodes, np.int64))
        return list(Counter(domains.tolist()).values())

    roles = gang._parts()
    members: list[list[int]] = [[] for _ in roles]
    for bits, word, index, each in placement._record()[0].tolist():
        members[index % ROLES] += nodes_of_word(bits, word) * max(each, 1)
    if gang.roles and gang.within:
        everyone = [node for nodes in members for node in nodes]
        require(len(per_domain(gang.within, everyone)) == 1, "a gang is within one domain")
    for role, nodes in zip(roles, members, strict=True):
        require(role.min_size <= len(nodes) <= role.size, "a running gang is whole")
        if role.within:
            require(len(per_domain(role.within, nodes)) == 1, "a role is within one domain")
        if role.spread:
            require(max(per_domain(role.spread, nodes)) == 1, "a role is spread")
        if role.segment:
            level, size = role.segment
            require(not any(count % size for count in per_domain(level, nodes)), "segments are whole")


def meets_gang(catalog: Catalog, gang: Gang, placement: Placement) -> bool:
    """Whether it has the gang's size and topology."""
    try:
        audit_gang(catalog, gang, placement)
    except AssertionError:
        return False
    return True
