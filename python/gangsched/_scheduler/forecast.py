"""When the waiting jobs will start, found by playing a snapshot of the scheduler forward."""

import math
from typing import Any

from gangsched._scheduler.rules import BACKFILLS
from gangsched._scheduler.state import SchedulerState


def _snapshot(scheduler: SchedulerState) -> SchedulerState:
    """The caller holds the lock of the cluster that the requests were compiled for."""
    cluster, twin = scheduler._cluster._vacant_twin(), SchedulerState()
    twin._rules, twin._teams = scheduler._rules, dict(scheduler._teams)
    twin._mirror(scheduler, cluster, scheduler._rules.policy)
    return twin


class Forecast:
    """The starts for a scheduler as it was at one time. They are worked out when they are first asked for."""

    def __init__(self, scheduler: SchedulerState, *, lasting: bool) -> None:
        """Unless it is `lasting`, it must be read at once."""
        self.version, self._cluster = scheduler._version, scheduler._cluster
        self._now = scheduler._now if scheduler._now > -math.inf else max(scheduler._latest_date(), 0)
        self._compiled = [job.compiled for job in scheduler._jobs.values()] if lasting else []
        self._source: SchedulerState | None = _snapshot(scheduler) if lasting else scheduler
        self._starts: list[float] = []

    def starts(self) -> list[float]:
        """By slot."""
        with self._cluster._writing():
            return self._work_out()

    def _work_out(self) -> list[float]:
        if self._source is not None:
            self._starts = _snapshot(self._source)._forecast(self._now, BACKFILLS["conservative"])[0].tolist()
            self._source, self._compiled = None, []
        return self._starts


def forecast_of(scheduler: SchedulerState, kept: Forecast | None, *, lasting: bool) -> Forecast:
    """The one that was kept, if nothing has changed since."""
    if kept is not None and kept.version == scheduler._version:
        return kept
    forecast = Forecast(scheduler, lasting=lasting)
    if not lasting:
        forecast._work_out()
    return forecast


def hasty_starts(scheduler: SchedulerState, now: float, depth: int) -> tuple[list[float], bool]:
    """By slot. If the queue has to be played forward, only `depth` jobs at a time get a reservation, and it says so."""
    with scheduler._cluster._writing():
        scheduler._catch_up()
        starts, shallower = _snapshot(scheduler)._forecast(now, depth)
    return starts.tolist(), shallower


def starts_by_name(scheduler: SchedulerState, forecast: Forecast) -> dict[Any, float]:
    starts, jobs = forecast._work_out(), scheduler._jobs
    return {jobs[slot].name: starts[slot] for slot in scheduler._queued() + scheduler._aside()}
