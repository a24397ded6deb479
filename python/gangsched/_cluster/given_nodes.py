"""Plans for work whose nodes are given, not chosen."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._cluster.catalog import Catalog
from gangsched._cluster.devices import free_parts
from gangsched._core import DEVICE_LIMIT, NEED, PIECE, ROLES, StateOwner
from gangsched._model.gang import Gang


class Seating(NamedTuple):
    """One role: what each member takes, or nothing for a whole node; and the members by node and device.

    The device is 0 for members that take no share.
    """

    needs: Iterable[tuple[str, int]]
    members: Mapping[tuple[int, int], int]


def plan_arrays(catalog: Catalog, roles: Sequence[Seating]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The pieces and the needs of a plan."""
    bits: dict[tuple[int, int, int], int] = defaultdict(int)
    needs: list[tuple[int, int, int]] = []
    for role, (requests, members) in enumerate(roles):
        own = [(role, catalog.column(name), amount) for name, amount in requests]
        needs += own
        shared = [name for name, amount in requests if amount < 0]
        suits = catalog.holds([(shared[0], -1)], catalog.capacity) if shared else None
        for (node, device), count in members.items():
            if count > 1 and not own:
                raise ValueError(
                    f"node {catalog.name_of(node)!r} is given to {count} members that each take all of it"
                )
            if suits is not None and not suits[node]:
                raise ValueError(f"node {catalog.name_of(node)!r} has no {shared[0]!r} to share")
            bits[node >> 6, role + ROLES * device, count if own else 0] |= 1 << (node & 63)
    return np.array([(mask, *key) for key, mask in bits.items()], PIECE), np.array(needs, NEED)


def _devices_for(
    cluster: StateOwner, role: Gang, nodes: Sequence[int], given: Any, free: dict[int, list[int]]
) -> list[int]:
    """The given ones, or else the fullest with room. `free` has the nodes that earlier roles have had shares of."""
    name, amount = next((need for need in role._needs if need[1] < 0), ("", 0))
    if given is not None:
        devices = [
            _checks.integer("a device", device, 0 if name else -1, DEVICE_LIMIT - 1) for device in given
        ]
        if len(devices) != len(nodes):
            raise ValueError(f"there are {len(nodes)} members, but {len(devices)} devices")
        return devices if name else [0] * len(nodes)
    devices = []
    for node in nodes if name else ():
        if node not in free:
            free[node] = free_parts(cluster, name, np.array([node]))[0].tolist()
        fitting = [(parts, device) for device, parts in enumerate(free[node]) if parts >= -amount]
        if not fitting:
            raise ValueError(
                f"node {cluster._catalog.name_of(node)!r} has no room for the members given to it"
            )
        devices.append(min(fitting)[1])
        free[node][devices[-1]] += amount
    return devices or [0] * len(nodes)


def seatings_of(
    cluster: StateOwner, gang: Gang, members: Sequence[Sequence[int]], devices: Sequence[Any]
) -> list[Seating]:
    """From the node of each member of each role, and for each role its members' devices or None."""
    seatings, free = [], dict[int, list[int]]()
    for name, role, nodes, given in zip(gang.roles or [None], gang._parts(), members, devices, strict=True):
        if not role.min_size <= len(nodes) <= role.size:
            size = role.size if role.min_size == role.size else f"{role.min_size} to {role.size}"
            raise ValueError(
                f"{f'role {name!r}' if name else 'the gang'} has {size} members, but {len(nodes)} nodes"
            )
        seats = zip(nodes, _devices_for(cluster, role, nodes, given, free), strict=True)
        seatings.append(Seating(role._needs, Counter(seats)))
    return seatings
