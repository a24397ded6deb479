"""What has become of a running gang's members: whom it has lost, and for how long it has gone without them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from gangsched.kube._deciding.roll import Roll
from gangsched.kube._objects.pods import Pod
from gangsched.kube._objects.store import Store

_BACK_OFF = 15  # A Job takes 10 s to replace a pod that failed, and longer after further failures.
Seat = tuple[Pod, str]


@dataclass
class Progress:
    """It lasts while the gang has a bound pod. A new leader starts it from what the pods still show."""

    floor: int
    vacancies: dict[str, Seat] = field(default_factory=dict)  # The lost members whose room is kept, by uid.
    harmed: bool = (
        False  # Whether it is known to have lost a member, and not merely to have been made smaller.
    )
    _members: dict[str, Seat] = field(default_factory=dict)
    _succeeded: set[str] = field(default_factory=set)
    _spent: float = 0  # Of the timeout.
    _runs_from: float = math.inf
    _lost_at: float = 0

    @classmethod
    def of(cls, roll: Roll, now: float) -> "Progress":
        plans = [pod.plan for pod in roll.bound if pod.plan and pod.plan.minimum > 0]
        progress = cls(
            max(plans, key=lambda plan: plan.time).minimum if plans else roll.minimum or 0, _lost_at=now
        )
        began = min((plan.time for plan in plans), default=math.inf)
        pods = roll.held + roll.ended
        failed = [pod for pod in pods if pod.failed or pod in roll.lost]
        replacements = [pod for pod in pods if pod.created > began]
        is_content = all(pod.controller in roll.controllers for pod in failed) and not (
            roll.waiting or roll.awaited()
        )
        if len(failed) > len(replacements) and not (is_content and all(pod.ended for pod in failed)):
            progress.harmed = True
            progress.vacancies = {
                pod.uid: (pod, pod.node) for pod in sorted(failed, key=lambda pod: pod.created)
            }
            progress._fill((pod, pod.node) for pod in replacements)
        progress.vacancies |= {pod.uid: (pod, pod.node) for pod in roll.leaving}
        # A pod that was there for the plan, and still waits, shows that its binding was cut short.
        progress.harmed |= any(pod.created < began for pod in roll.waiting) or (
            not plans and bool(roll.waiting)
        )
        return progress

    def _fill(self, arrivals: Iterable[Seat]) -> None:
        """Each takes the vacancy on its own node, or else that of its rank, or else one of its size."""
        for new, place in arrivals:
            likeness = {
                uid: (node == place, pod.rank == new.rank, pod.requests == new.requests)
                for uid, (pod, node) in self.vacancies.items()
            }
            if likeness:
                del self.vacancies[max(likeness, key=likeness.__getitem__)]

    def follow(self, roll: Roll, store: Store, now: float) -> None:
        """Gives the roll its `floor`, and counts the pods that succeeded and have since been deleted."""
        members = {pod.uid: (pod, store.node_of(pod) or "") for pod in roll.bound}
        for uid, (pod, node) in self._members.items():
            if uid in members:
                continue
            self._lost_at = now
            if pod.succeeded:
                self._succeeded.add(uid)
            elif pod.node:
                self.vacancies[uid] = pod, node
                self.harmed |= node not in store.listed_nodes or pod.controller is None
            else:
                self.harmed = True
        self.harmed |= any(pod.failed for pod, _ in self.vacancies.values())
        if self._members and self.vacancies:
            self._fill(seat for uid, seat in members.items() if uid not in self._members)
        self._members = members
        roll.succeeded = max(roll.succeeded, len(self._succeeded))
        if roll.minimum is not None and not roll.lacking:
            self.floor = roll.minimum
        roll.floor = self.floor = min(self.floor, roll.minimum or self.floor)
        if missing := roll.missing:
            self.vacancies = dict(list(self.vacancies.items())[-missing:])
        else:
            self.vacancies = {}

    def time(self, roll: Roll, now: float, *, busy: bool) -> None:
        """The clock runs while the gang is partial, but waits for a pod's grace and for its Job's first back-off.

        Bindings that may yet fail do not stop it. It starts afresh only once kube-scheduler owes none either.
        """
        self._spent += max(now - self._runs_from, 0)
        self._runs_from = now if busy and self._runs_from < math.inf else math.inf
        if roll.missing:
            excuses = [pod.leaves_at or 0 for pod in roll.leaving]
            if (
                self.harmed
                and len(roll.waiting) < roll.missing
                and any(c.kind == "Job" for c in roll.awaited())
            ):
                excuses.append(self._lost_at + _BACK_OFF)
            self._runs_from = max([now, *excuses])
        elif not (busy or roll.promised):
            self._spent, self.harmed = 0, False

    def deadline(self, timeout: float) -> float:
        return self._runs_from + timeout - self._spent

    def restart_clock(self, now: float) -> None:
        self._spent, self._runs_from = 0, now
