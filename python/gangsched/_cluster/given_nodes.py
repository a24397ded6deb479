"""Plans for work whose nodes are given, not chosen."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched._cluster.catalog import Catalog
from gangsched._core import NEED, PIECE
from gangsched._model.gang import Gang


class Seating(NamedTuple):
    """One role: what each member takes, or nothing for a whole node; and how many members each node has."""

    needs: Iterable[tuple[str, int]]
    members: Mapping[int, int]


def plan_arrays(catalog: Catalog, roles: Sequence[Seating]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The pieces and the needs of a plan."""
    bits: dict[tuple[int, int, int], int] = defaultdict(int)
    needs: list[tuple[int, int, int]] = []
    for role, (requests, members) in enumerate(roles):
        own = [(role, catalog.column(name), amount) for name, amount in requests]
        needs += own
        for node, count in members.items():
            if count > 1 and not own:
                raise ValueError(
                    f"node {catalog.name_of(node)!r} is given to {count} members that each take all of it"
                )
            bits[node >> 6, role, count if own else 0] |= 1 << (node & 63)
    return np.array([(mask, *key) for key, mask in bits.items()], PIECE), np.array(needs, NEED)


def seatings_of(gang: Gang, members: Sequence[Sequence[int]]) -> list[Seating]:
    """From the node of each member of each role."""
    for name, role, nodes in zip(gang.roles or [None], gang._parts(), members, strict=True):
        if not role.min_size <= len(nodes) <= role.size:
            size = role.size if role.min_size == role.size else f"{role.min_size} to {role.size}"
            raise ValueError(
                f"{f'role {name!r}' if name else 'the gang'} has {size} members, but {len(nodes)} nodes"
            )
    return [Seating(role._needs, Counter(nodes)) for role, nodes in zip(gang._parts(), members, strict=True)]
