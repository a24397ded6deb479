"""A gang's pods by their state."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from gangsched.kube._objects.controllers import Controller
from gangsched.kube._objects.conventions import LONE, GangKey, whole_number
from gangsched.kube._objects.groups import Group
from gangsched.kube._objects.pods import Pod
from gangsched.kube._objects.store import Store


@dataclass
class Roll:
    """Each list has the highest priority first, and then the oldest."""

    key: GangKey
    group: Group | None
    minimum: int | None
    priority: int
    bound: list[Pod] = field(default_factory=list)  # Or on their way to a node.
    lost: list[Pod] = field(default_factory=list)  # Bound to a node that has been deleted.
    waiting: list[Pod] = field(default_factory=list)
    gated: list[Pod] = field(default_factory=list)
    leaving: list[Pod] = field(default_factory=list)  # Terminating, and still on a node.
    ended: list[Pod] = field(default_factory=list)  # Only those of this run.
    controllers: dict[str, Controller] = field(default_factory=dict)  # The Jobs and StatefulSets, by uid.
    succeeded: int = 0
    floor: int = 0  # The size below which it is partial.

    @property
    def size(self) -> int:
        return len(self.bound) + self.succeeded

    @property
    def lacking(self) -> int:
        return max((self.minimum or 0) - self.size, 0)

    @property
    def missing(self) -> int:
        """How many members a gang that runs must get back."""
        return max(self.floor - self.size, 0) if self.bound else 0

    @property
    def held(self) -> list[Pod]:
        return self.bound + self.lost + self.leaving

    @property
    def promised(self) -> list[Pod]:
        return [pod for pod in self.bound if pod.promised]

    def awaited(self) -> list[Controller]:
        """The controllers that have yet to create pods."""
        live = Counter(pod.controller for pod in (*self.bound, *self.lost, *self.waiting, *self.gated))
        return [each for uid, each in self.controllers.items() if each.wanted > live[uid]]

    def estimate(self, pods: Sequence[Pod]) -> float | None:
        """A pod ends by its own deadline or by its Job's."""
        longest = 0.0
        for own, uid in {(pod.deadline, pod.controller) for pod in pods}:
            of_job = self.controllers[uid].deadline if uid in self.controllers else None
            longest = max(longest, min(own or math.inf, of_job or math.inf))
        return longest if longest < math.inf else None


def _given_size(pods: Sequence[Pod]) -> int | None:
    """The largest that any of them gives, if all that they give are valid."""
    sizes = [whole_number(size) for size in {pod.gang_size for pod in pods} if size is not None]
    return max(filter(None, sizes)) if sizes and all(sizes) else None


def _of_this_run(ended: list[Pod], live: Sequence[Pod], minimum: int) -> list[Pod]:
    """Without the pods of an earlier, whole run under the same name.

    A pod is of this run if it shares a controller with a live pod, or was bound in the lifetime of one.
    """
    if not (ended and live):
        return ended
    controllers = {pod.controller for pod in live} - {None}
    since = min(min(pod.bound_at or math.inf, pod.created + 1) for pod in live)
    earlier = {
        p.uid: p for p in ended if p.controller not in controllers and (p.bound_at or p.created) < since
    }
    whole = sum(pod.succeeded or pod.controller is not None for pod in earlier.values()) >= minimum
    return [pod for pod in ended if not (whole and pod.uid in earlier)]


def call_roll(store: Store, key: GangKey) -> Roll:
    pods = sorted(store.gangs.get(key, {}).values(), key=Pod.order)
    live = [pod for pod in pods if not (pod.ended or pod.terminating)]
    group = store.group_of(key)
    minimum = group.minimum if group else _given_size(live or pods)
    roll = Roll(key, group, minimum, max((pod.priority for pod in live or pods), default=0))
    for pod in live:
        if node := store.node_of(pod):
            (roll.bound if node in store.listed_nodes else roll.lost).append(pod)
        else:
            (roll.gated if pod.gated else roll.waiting).append(pod)
    roll.leaving = [pod for pod in pods if pod.terminating and pod.node and not pod.ended]
    for uid, pod in {pod.controller: pod for pod in (*pods, *live)}.items():
        if uid and (controller := store.controller_of(pod)):
            roll.controllers[uid] = controller
    roll.ended = _of_this_run([pod for pod in pods if pod.ended], live, minimum or 1)
    if key.convention != LONE:
        own = {pod.controller for pod in live}
        counted = sum(each.succeeded for uid, each in roll.controllers.items() if uid in own)
        roll.succeeded = max(counted, sum(pod.succeeded for pod in roll.ended))
    return roll
