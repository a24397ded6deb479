"""A waiting pod on its way into a request, and what the gang's other pods and its neighbours require of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from gangsched.kube._objects.pods import Pod
from gangsched.kube._objects.selectors import Pin

_K = TypeVar("_K", bound=Hashable)
Unit = tuple[str, Hashable]  # A node label, and which pods share one of its domains.


@dataclass(slots=True, eq=False)
class Member:
    """Members that are alike in all but their pods and their pins become one role."""

    pod: Pod
    needed: bool  # Whether it is part of the minimum.
    selectors: tuple[str, ...]
    pin: Pin | None
    units: tuple[Unit, ...] = ()
    spreads: tuple[str, ...] = ()  # The labels by which no two members of its role share a domain.
    segment: tuple[str, int] | None = None
    part: tuple[int, ...] = field(default=())  # Tells apart roles that are otherwise alike.

    def narrow(self, selector: str) -> None:
        if selector and selector not in self.selectors:
            self.selectors += (selector,)

    def role(self) -> Hashable:
        shape, pinned_by = self.pod.shape, self.pin and self.pin[0]
        own = self.selectors, pinned_by, self.units, self.spreads, self.segment, self.part
        return shape.requests, shape.tolerations, shape.topology.preferred, own


def grouped(members: Iterable[Member], key: Callable[[Member], _K]) -> dict[_K, list[Member]]:
    groups = defaultdict(list)
    for member in members:
        groups[key(member)].append(member)
    return groups


def layer_pins(members: Sequence[Member]) -> None:
    """Pods that differ only in their hosts are one role, with at most one member on each. More make further roles."""
    seen: Counter[Hashable] = Counter()
    for member in members:
        if member.pin:
            place = member.role(), member.pin
            member.part += (seen[place],)
            seen[place] += 1
