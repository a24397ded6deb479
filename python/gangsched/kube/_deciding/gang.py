"""What the API server does not remember of a gang."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from gangsched.kube._deciding.history import Run
from gangsched.kube._deciding.obstacles import Obstacle
from gangsched.kube._deciding.progress import Progress
from gangsched.kube._deciding.request import Lessons
from gangsched.kube._deciding.roles import Request
from gangsched.kube._deciding.roll import Roll
from gangsched.kube._objects.pods import Pod

_PLACE_SECONDS = 900  # Longer than a Job waits before it replaces pods.
_SHUN_SECONDS = 300


@dataclass(slots=True)
class GangState:
    roll: Roll  # As of the last review.
    team: str | None = None
    submitted: float = 0

    # Its waiting pods.
    request: Request | None = None  # What is queued.
    terms: dict[str, Any] | None = None  # The terms on which it is.
    repair: Request | None = None  # What would make it whole again.
    obstacle: Obstacle | None = None
    cause: str | None = None  # As the metrics count it.
    lessons: Lessons = field(default_factory=Lessons)
    in_line: bool = False  # Its plan broke a rule, and it stays out of the queue until its turn to try again.

    # Its bound pods.
    started: float | None = None
    progress: Progress | None = None
    run: Run | None = None
    leaving: set[str] = field(default_factory=set)  # The uids that are charged as LEAVING,
    kept: set[str] = field(default_factory=set)  # and as VACANT.
    promised_since: float = math.inf
    evicted: frozenset[str] = frozenset()  # The uids of pods that are to go, until the watch shows it.
    reprieved_until: float = 0
    reported: bool = False  # Whether it has been said that it stays below its minimum.

    # Its last work.
    failures: int = 0
    failure: str = ""
    rest_until: float = 0
    evict_again_at: float = 0


class Heirs:
    """What the replacements of evicted pods inherit, by the uid of their controller."""

    def __init__(self) -> None:
        self._places: dict[str, tuple[float, float]] = {}  # A time of submission, and until when it holds.
        self._shunned: dict[str, dict[str, float]] = {}  # Nodes, and until when.

    def bequeath(self, pods: Iterable[Pod], submitted: float, shunned: Iterable[str], now: float) -> None:
        self._places = {uid: place for uid, place in self._places.items() if now < place[1]}
        self._shunned = {uid: nodes for uid, nodes in self._shunned.items() if uid in self._places}
        for uid in filter(None, {pod.controller for pod in pods}):
            self._places[uid] = submitted, now + _PLACE_SECONDS
            self._shunned.setdefault(uid, {}).update(dict.fromkeys(shunned, now + _SHUN_SECONDS))

    def submitted(self, pods: Iterable[Pod]) -> float:
        """Only a pod that was created soon enough is a replacement."""
        oldest = math.inf
        for pod in pods:
            place, until = self._places.get(pod.controller or "", (math.inf, 0))
            oldest = min(oldest, pod.created, place if pod.created < until else math.inf)
        return oldest

    def shunned(self, pod: Pod, now: float) -> dict[str, float]:
        """The nodes to which kube-scheduler would not bind its forerunners, for a reason that we cannot see."""
        return {
            node: until for node, until in self._shunned.get(pod.controller or "", {}).items() if now < until
        }
