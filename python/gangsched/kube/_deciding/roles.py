"""Makes a Gang of members, and gives each member its node from the placement."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from gangsched._cluster.cluster import Cluster
from gangsched._core import Placement
from gangsched._model.gang import ROLE_LIMIT, Gang
from gangsched._model.quantities import show_amounts
from gangsched.kube._deciding.levels import Levels
from gangsched.kube._deciding.members import Member, Unit, grouped
from gangsched.kube._objects.nodes import HOSTNAME
from gangsched.kube._objects.pods import Pod
from gangsched.kube._objects.selectors import among, both
from gangsched.kube._objects.store import Store

Plan = list[tuple[Pod, str]]


class Request(NamedTuple):
    """A gang, and the members of each of its roles. `causes` are the rules that narrowed its selectors."""

    gang: Gang
    members: dict[str, list[Member]]
    causes: tuple[str, ...]

    def plan(self, cluster: Cluster, placement: Placement, store: Store) -> Plan | None:
        """Pods go in order of rank to members, which are in topology order. None if a pinned host is not unique."""
        plan: Plan = []
        for role, indices in placement.roles.items():
            members, names = self.members[role], cluster.names(indices)
            if pin := members[0].pin:
                pinned = {member.pin: member.pod for member in members}
                pods = [pinned.pop((pin[0], store.nodes[name].labels[pin[0]]), None) for name in names]
            else:
                chosen = (member.pod for member in members[: len(names)])
                pods = [*sorted(chosen, key=attrgetter("rank", "name"))]
            plan += [(pod, name) for pod, name in zip(pods, names, strict=True) if pod]
        return plan if len(plan) == len(placement) else None


def _merge(roles: list[list[Member]], unit: Unit) -> list[list[Member]]:
    """The core keeps one role, or a whole gang, within a domain. So the roles of any other unit become one."""
    inside = [role for role in roles if unit in role[0].units]
    if len(inside) in (1, len(roles)):
        return roles
    if len({(m.units, m.spreads, m.segment, m.part, m.pin and m.pin[0]) for m, *_ in inside}) > 1 or any(
        role[0].pin for role in inside
    ):
        raise ValueError(
            f"some of its pods must share a domain of {unit[0]}, and differ too much to be placed so"
        )
    merged = sorted((member for role in inside for member in role), key=lambda member: not member.needed)
    return [merged, *(role for role in roles if unit not in role[0].units)]


def _role(members: Sequence[Member], levels: Levels, shared: set[Unit], *, own_near: bool) -> Gang:
    """Members that differ each get the most that any asks for, on nodes that suit them all."""
    first, shapes = members[0], list(dict.fromkeys(member.pod.shape for member in members))
    size, least = len(members), sum(member.needed for member in members)
    selectors = list(
        dict.fromkeys(each for own in dict.fromkeys(m.selectors for m in members) for each in own)
    )
    spreads, requests = list(first.spreads), dict[str, int]()
    for name, amount in (pair for shape in shapes for pair in shape.requests):
        requests[name] = max(requests.get(name, 0), amount)
    if first.pin:
        selectors.append(among(first.pin[0], (member.pin[1] for member in members if member.pin)))
        spreads.append(HOSTNAME)
    if first.segment:
        step = first.segment[1]
        size, least = size // step * step, -(-least // step) * step
        if size < least:
            raise ValueError(
                f"its slices are of {step:,} pods, and {len(members):,} do not make whole slices"
            )
    within = levels.by_depth(key for key, _ in set(first.units) - shared)
    return Gang(
        size,
        show_amounts(requests),
        min_size=least,
        selector=both(*selectors),
        tolerations=[
            each for each in shapes[0].tolerations if all(each in shape.tolerations for shape in shapes)
        ],
        within=levels.name(within[-1]) if within else None,
        near=levels.name(shapes[0].topology.preferred) if own_near else None,
        segment=first.segment and (levels.name(first.segment[0]) or "", first.segment[1]),
        spread=levels.name(next(iter(levels.by_depth(spreads)), None)) if size > 1 else None,
    )


def request_of(members: Sequence[Member], levels: Levels, near: str | None, causes: Sequence[str]) -> Request:
    """A role with no needed member is left for later."""
    roles = [role for role in grouped(members, Member.role).values() if any(member.needed for member in role)]
    units = list(dict.fromkeys(unit for role in roles for unit in role[0].units))
    for unit in units:
        roles = _merge(roles, unit)
    if len(roles) > ROLE_LIMIT:
        raise ValueError(f"its pods are of {len(roles):,} different kinds, and the limit is {ROLE_LIMIT}")
    roles.sort(key=lambda role: min(member.pod.rank[0] for member in role))
    shared = {unit for unit in units if all(unit in role[0].units for role in roles)}
    preferred = {member.pod.shape.topology.preferred for member in members}
    within = levels.by_depth(key for key, _ in shared)
    # Roles are numbered, as a cluster remembers every name that it has seen.
    named = {str(index): role for index, role in enumerate(roles)}
    gang = Gang.of(
        {name: _role(role, levels, shared, own_near=len(preferred) > 1) for name, role in named.items()},
        within=levels.name(within[-1]) if within else None,
        near=levels.name(near or (preferred.pop() if len(preferred) == 1 else None)),
    )
    return Request(gang, named, tuple(causes))
