"""Turns a `DoNotSchedule` spread into roles: the core can put one member in each domain, or all in a given one."""

from collections.abc import Callable, Collection, Mapping, Sequence

from gangsched.kube._deciding.members import Member
from gangsched.kube._objects.rules import Spread
from gangsched.kube._objects.selectors import among, outside

_MOST_LAYERS = 16
Counts = Mapping[str, int]  # By domain.
Layer = tuple[int, list[str]]  # A number of members, and the domains that may take one of them each.


def _lowest(counts: Counts, spread: Spread) -> int:
    return min(counts.values()) if len(counts) >= spread.min_domains else 0


def _layers(counts: Counts, room: Counts, spread: Spread, arriving: int) -> list[Layer] | None:
    """It fills the emptiest domains first, as far as they have room. None if the skew would be too great."""
    layers, height = [], min(counts.values())
    ceiling = (
        min(count + room[value] for value, count in counts.items())
        if len(counts) >= spread.min_domains
        else 0
    )
    while arriving:
        domains = [value for value, count in counts.items() if count <= height < count + room[value]]
        if height >= ceiling + spread.max_skew or (not domains and height >= max(counts.values())):
            return None
        layers.append((size := min(len(domains), arriving), domains))
        arriving, height = arriving - size, height + 1
    return [layer for layer in layers if layer[0]]


def _open_domains(key: str, values: Collection[str], every: Collection[str]) -> str:
    """As short a selector as will do."""
    closed = set(every).difference(values)
    return (
        among(key, values)
        if len(values) <= len(closed)
        else ",".join(filter(None, [key, outside(key, closed)]))
    )


def share_out(
    members: Sequence[Member],
    spread: Spread,
    counts: Counts,
    every: Collection[str],
    room_in: Callable[[str], int],
) -> bool:
    """For members that count towards their own spread. `room_in` says how many fit a domain now.

    Returns whether it took all of them to be needed.
    """
    key, arriving = spread.term.key, len(members)
    most = _lowest(counts, spread) + spread.max_skew
    allowed = {value: most - count for value, count in counts.items() if count < most}
    one_each = len(allowed) >= arriving and max(allowed.values()) == 1
    if one_each or min(allowed.values(), default=arriving) >= arriving:
        selector = _open_domains(key, allowed, every)
        for member in members:
            member.narrow(selector)
            member.spreads += (key,) * one_each
        return False
    # If there is no room yet, it asks for an even spread, so that the core can reserve that.
    layers = _layers(counts, room := {value: room_in(value) for value in counts}, spread, arriving)
    layers = layers or _layers(counts, dict.fromkeys(counts, arriving), spread, arriving) or [(arriving, [])]
    waiting = iter(members)
    by_layer = len(layers) <= _MOST_LAYERS and not any(member.spreads for member in members)
    for index, (size, domains) in enumerate(layers):
        selector, roomiest = (
            _open_domains(key, domains, every),
            sorted(domains, key=lambda value: -room[value]),
        )
        for place in range(size):
            member = next(waiting)
            member.narrow(selector if by_layer else among(key, roomiest[place : place + 1]))
            if by_layer:
                member.spreads, member.part = (key,), (*member.part, index)
    return True


def keep_out(members: Sequence[Member], spread: Spread, counts: Counts, every: Collection[str]) -> None:
    """For members that do not count towards their own spread."""
    most = _lowest(counts, spread) + spread.max_skew
    selector = _open_domains(
        spread.term.key, [value for value, count in counts.items() if count <= most], every
    )
    for member in members:
        member.narrow(selector)
