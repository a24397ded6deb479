"""Whether roles fit together, by trying every way. `room_of(role, holds)` gives members by node."""

from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement


@dataclass(frozen=True)
class Hold:
    """The members of one role, by their nodes."""

    requests: tuple[tuple[str, int], ...]
    members: list[int]


def can_place(tree, roles, room_of, holds=()):
    """Whether every role can have its full size."""
    rooms = [room_of(role, holds) for role in roles]
    if any(tree.most(role, room) < role.size for role, room in zip(roles, rooms, strict=True)):
        return False
    role, room = roles[0], rooms[0]
    ways = (combinations_with_replacement if role.requests else combinations)(room, role.size)
    return len(roles) == 1 or any(
        all(members.count(node) <= room[node] for node in members)
        and tree.obeys(role, members)
        and can_place(tree, roles[1:], room_of, (*holds, Hold(role.requests, members)))
        for members in ways
    )


def sizes_granted(tree, roles, room_of):
    """Every minimum, and then for each role in turn the most that still fits. None if the minimums do not fit."""
    granted = [replace(role, size=role.least) for role in roles]
    if not can_place(tree, granted, room_of):
        return None
    for i, role in enumerate(roles):
        step = tree.segment(role)[1]
        for size in range(role.least + step, role.size + 1, step):
            larger = [*granted[:i], replace(role, size=size), *granted[i + 1 :]]
            if not can_place(tree, larger, room_of):
                break
            granted = larger
    return [role.size for role in granted]


def largest_matching(roles, room_of):
    """The most whole-node members that can have a node each: the smallest cut."""
    wants = [(role.size, room_of(role, ()).keys()) for role in roles]
    cuts = (some for count in range(len(wants) + 1) for some in combinations(wants, count))
    return sum(role.size for role in roles) + min(
        len(set().union(*(nodes for _, nodes in some))) - sum(size for size, _ in some) for some in cuts
    )
