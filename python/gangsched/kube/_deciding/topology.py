"""Which of a gang's pods must share a domain: by their PodGroup, by their PodSet, and in slices."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gangsched.kube._deciding.levels import Levels
from gangsched.kube._deciding.members import Member, grouped
from gangsched.kube._deciding.roll import Roll
from gangsched.kube._objects.groups import Group
from gangsched.kube._objects.nodes import tier_label
from gangsched.kube._objects.pods import Pod
from gangsched.kube._objects.store import Store


def _tier_key(group: Group, store: Store) -> str | None:
    """That of the highest tier that is allowed."""
    hypernodes = store.hypernodes.values()
    if isinstance(group.tier, str):
        tiers = [each.tier for each in hypernodes if each.tier_name == group.tier]
    else:
        tiers = [each.tier for each in hypernodes if isinstance(group.tier, int) and each.tier <= group.tier]
    return tier_label(max(tiers)) if tiers else None


def group_keys(group: Group | None, store: Store) -> tuple[str | None, str | None]:
    """The labels that a PodGroup requires and prefers. Raises ValueError if its tier does not exist."""
    if group is None:
        return None, None
    if group.tier is None:
        return group.required, group.preferred
    if not group.tier_is_required:
        return None, _tier_key(group, store)
    if (key := _tier_key(group, store)) is None:
        raise ValueError(
            f"its networkTopology allows tier {group.tier!r:.60}, and no HyperNode is of that tier"
        )
    return key, None


def keys_asked(pods: Sequence[Pod], group: Group | None, store: Store) -> Iterator[str | None]:
    """The labels that must be levels, for these waiting pods of one gang to be placed."""
    if group is not None:
        yield from (group.required, group.preferred, _tier_key(group, store))
    for shape in {pod.shape for pod in pods}:
        topology, rules = shape.topology, shape.rules
        yield from (topology.required, topology.preferred, topology.slices and topology.slices[0])
        if len(pods) > 1:
            yield from (
                term.key for term in (*rules.repels, *rules.attracts, *(s.term for s in rules.spreads))
            )


def _slice_of(pod: Pod, size: int) -> tuple[int, int]:
    return pod.rank[0], pod.rank[1] // size


class Anchors:
    """Keeps new members in the domains of those that are bound."""

    def __init__(self, roll: Roll, store: Store, levels: Levels) -> None:
        self._levels = levels
        nodes = ((pod, store.nodes.get(store.node_of(pod) or "")) for pod in roll.bound)
        self._bound = [(pod, node) for pod, node in nodes if node is not None]

    def join(self, members: Sequence[Member], key: str, podset: object = None) -> None:
        """With no `podset`, it is the whole gang that shares the domain."""
        anchors = (node for pod, node in self._bound if podset in (None, pod.shape.topology.podset))
        selector = self._levels.narrow(key, anchor := next(anchors, None))
        for member in members:
            member.narrow(selector)
            member.units += ((key, podset),) * (anchor is None)

    def _slice(self, members: Sequence[Member], key: str, size: int) -> None:
        """The slices that have lost members are filled first."""
        topology = members[0].pod.shape.topology
        bound = sorted(
            (seat for seat in self._bound if seat[0].shape.topology == topology), key=lambda s: s[0].rank
        )
        homes = {_slice_of(pod, size): self._levels.narrow(key, node) for pod, node in bound}
        placed = Counter(self._levels.narrow(key, node) for _, node in bound)
        holes = +Counter({selector: -count % size for selector, count in placed.items()})
        for member in sorted(
            members, key=lambda m: (not m.needed, _slice_of(m.pod, size) not in homes, m.pod.rank)
        ):
            if holes:
                home = homes.get(_slice_of(member.pod, size), "")
                member.narrow(selector := home if home in holes else next(iter(holes)))
                holes -= Counter([selector])
                continue
            member.narrow(self._levels.narrow(key))
            member.segment = key, size

    def honour_podsets(self, members: Sequence[Member]) -> None:
        for topology, alike in grouped(members, lambda member: member.pod.shape.topology).items():
            if topology.required:
                self.join(alike, topology.required, topology.podset)
            if topology.slices:
                self._slice(alike, *topology.slices)
