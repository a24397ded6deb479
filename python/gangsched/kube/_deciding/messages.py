"""Says why a queued gang waits, and when it is expected to start."""

import math
import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from gangsched._scheduler.forecast import hasty_starts
from gangsched._scheduler.scheduler import Scheduler
from gangsched.kube._deciding.gang import GangState
from gangsched.kube._deciding.mirror import WAITING, Job
from gangsched.kube._deciding.setup import DISTANT
from gangsched.kube._writing.status import UNSCHEDULABLE, WAITING_FOR_GANG

_DEPTH = 8  # Of reservations, where the queue has to be played forward.
_FORECAST_SHARE = 20  # A forecast is kept for so many times as long as it took.


class Account(NamedTuple):
    """`cause` is an obstacle's, or an explanation's reason. `condition` is the reason that the pods are given."""

    cause: str
    message: str
    condition: str = WAITING_FOR_GANG
    start: float | None = None


def date_of(seconds: float) -> str:
    return f"{datetime.fromtimestamp(min(seconds, 2.5e11), UTC):%Y-%m-%d %H:%M} UTC"


class Messages:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._starts: dict[object, float] = {}
        self._made = self._cost = -math.inf

    def _start(self, job: Job, now: float) -> float | None:
        if time.monotonic() > self._made + max(self._cost * _FORECAST_SHARE, 2 * (job in self._starts)):
            began, scheduler = time.monotonic(), self._scheduler
            starts, _ = hasty_starts(scheduler, now, _DEPTH)
            self._starts = {name: starts[scheduler._slots[name]] for name in scheduler.pending}
            self._made = time.monotonic()
            self._cost = self._made - began
        start = self._starts.get(job, math.inf)
        return max(start, now) if start < now + DISTANT / 2 else None

    def account(self, gang: GangState, now: float, *, discreet: bool = True) -> Account:
        """If it is `discreet`, it names no gang of another namespace, which its reader may have no right to see."""
        key, request = gang.roll.key, gang.request or gang.repair
        if gang.obstacle or request is None:
            return Account(*(gang.obstacle or ("room", f"Gang {key.name} is being placed.")))

        def called(job: Job) -> str:
            if job[0].namespace == key.namespace:
                return f"gang {job[0].name}"
            return "a gang of another namespace" if discreet else f"gang {job[0]}"

        if gang.roll.missing or gang.terms is None:
            preface = f"Gang {key.name} is partly bound, and waits for room for the rest; "
            why = replace(self._scheduler.cluster.explain(request.gang), _preface=preface)
        else:
            why = self._scheduler._why((key, WAITING), called, date_of)
        start = self._start((key, WAITING), now) if gang.terms else None
        message = str(why)
        if request.causes:
            message += f" Its selector also stands for these rules: {', '.join(request.causes)}."
        if start is not None:
            message += (
                f" It is expected to start {f'at {date_of(start)}' if start > now else 'at any moment'}."
            )
        helped_by_nodes = why.verdict != "now" and why.reason not in ("quota", "preempting")
        return Account(
            why.reason or "room", message, UNSCHEDULABLE if helped_by_nodes else WAITING_FOR_GANG, start
        )
