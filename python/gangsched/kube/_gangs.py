"""What a gang's pods amount to: how far it has got, and what to ask the scheduler for."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gangsched._cluster.cluster import Cluster
from gangsched._core import Placement
from gangsched._model.gang import Gang
from gangsched._model.quantities import show_amounts
from gangsched.kube._groups import LONE, SIZE_FIELDS, GangKey
from gangsched.kube._levels import Levels
from gangsched.kube._pods import Pod, PodShape
from gangsched.kube._store import Store


@dataclass
class Roll:
    """A gang's pods by their state, highest priority and then oldest first. One that is terminating is in none."""

    key: GangKey
    minimum: int | None
    bound: list[Pod]
    lost: list[Pod]  # Bound to a node that has been deleted.
    succeeded: int
    waiting: list[Pod]  # Unbound, and not gated.
    gated: int
    priority: int

    @property
    def lacking(self) -> int:
        return max((self.minimum or 0) - len(self.bound) - self.succeeded, 0)

    @property
    def placeable(self) -> list[Pod]:
        return [pod for pod in self.waiting if not pod.unmodelled]

    def obstacle(self) -> tuple[str, str] | None:
        """Why it cannot be queued: a cause, and a sentence."""
        name, convention = self.key.name, self.key.convention
        if self.minimum is None and convention in SIZE_FIELDS:
            return (
                "size",
                f"Gang {name} needs its size, a whole number above 0, in {SIZE_FIELDS[convention]}.",
            )
        if self.minimum is None:
            return "size", f"Gang {name} waits for its PodGroup ({convention})."
        if len(self.placeable) >= max(self.lacking, 1):
            return None
        if odd := next((pod for pod in self.waiting if pod.unmodelled), None):
            what = ", ".join(odd.unmodelled)
            return "unmodelled", f"Pod {odd.name} stays pending: gangsched does not model its {what}."
        have = f"{self.minimum - self.lacking + len(self.waiting):,} of its minimum of {self.minimum:,}"
        gated = f", and {self.gated:,} more with scheduling gates" if self.gated else ""
        return "pods", f"Gang {name} waits for pods: it has {have}{gated}."


def _given_size(pods: Sequence[Pod]) -> int | None:
    """The largest that any of them gives, if all that they give are valid."""
    sizes = {pod.gang_size for pod in pods if pod.gang_size is not None}
    if sizes and all(re.fullmatch("0{0,9}[1-9][0-9]{0,8}", size) for size in sizes):
        return max(map(int, sizes))
    return None


def _succeeded(ended: Sequence[Pod], live: Sequence[Pod], minimum: int) -> int:
    """How many pods have done their part. Those of an earlier, whole run under the same name do not count.

    A pod is of this run if it shares a controller with a live pod, or was bound in the lifetime of one.
    """
    if not ended:
        return 0
    controllers = {pod.controller for pod in live} - {None}
    since = min((min(pod.bound_at or math.inf, pod.created + 1) for pod in live), default=0)
    earlier = [p for p in ended if p.controller not in controllers and (p.bound_at or p.created) < since]
    whole = sum(pod.succeeded or pod.controller is not None for pod in earlier) >= minimum
    return sum(pod.succeeded for pod in ended) - (sum(pod.succeeded for pod in earlier) if whole else 0)


def call_roll(store: Store, key: GangKey) -> Roll:
    pods = sorted(store.gangs.get(key, {}).values(), key=Pod.order)
    live = [pod for pod in pods if not (pod.ended or pod.terminating)]
    minimum = store.minimums.get(key) or _given_size(live or pods)
    ended = [pod for pod in pods if pod.ended and key.convention != LONE]
    roll = Roll(key, minimum, [], [], _succeeded(ended, live, minimum or 1), [], 0, 0)
    roll.priority = max((pod.priority for pod in live or pods), default=0)
    for pod in live:
        if node := store.node_of(pod):
            (roll.bound if store.has_node(node) else roll.lost).append(pod)
        elif pod.gated:
            roll.gated += 1
        else:
            roll.waiting.append(pod)
    return roll


def estimate_of(pods: Sequence[Pod]) -> float | None:
    deadlines = [pod.deadline for pod in pods if pod.deadline is not None]
    return max(deadlines) if len(deadlines) == len(pods) else None


class Request(NamedTuple):
    """A gang, and the pods of each of its roles."""

    gang: Gang
    pods: dict[str, list[Pod]]

    def plan(self, cluster: Cluster, placement: Placement) -> list[tuple[Pod, str]]:
        """Pods go in order of rank to members, which are in topology order."""
        plan: list[tuple[Pod, str]] = []
        for role, members in placement.roles.items():
            plan += zip(
                sorted(self.pods[role][: len(members)], key=Pod.rank), cluster.names(members), strict=True
            )
        return plan


def request_for(roll: Roll, store: Store, levels: Levels) -> Request:
    """The first pods, as many as it lacks, must all be placed. The rest of their shapes are, as far as they fit.

    Topology that all pods ask for binds the whole gang, and otherwise each role. It holds beside bound pods too.
    """
    pods, alike = roll.placeable, defaultdict(list)
    for pod in pods:
        alike[pod.shape].append(pod)
    required = {pod.shape.required for pod in (*pods, *roll.bound)}
    preferred = {pod.shape.preferred for pod in pods}

    def role(shape: PodShape, least: int) -> Gang:
        peers = (pod for pod in roll.bound if len(required) == 1 or pod.shape == shape)
        anchor = next(filter(None, (store.nodes.get(store.node_of(pod) or "") for pod in peers)), None)
        return Gang(
            len(alike[shape]),
            show_amounts(dict(shape.requests)),
            min_size=least,
            selector=levels.narrow(shape.selector, shape.required, anchor),
            tolerations=shape.tolerations,
            within=levels.name(shape.required) if len(required) > 1 else None,
            near=levels.name(shape.preferred) if len(preferred) > 1 else None,
        )

    needed = Counter(pod.shape for pod in pods[: max(roll.lacking, 1)])
    # Roles are numbered, as a cluster remembers every name that it has seen.
    roles = {str(i): role(shape, least) for i, (shape, least) in enumerate(needed.items())}
    within, near = (levels.name(*keys) if len(keys) == 1 else None for keys in (required, preferred))
    members = {name: alike[shape] for name, shape in zip(roles, needed, strict=True)}
    return Request(Gang.of(roles, within=within, near=near), members)
