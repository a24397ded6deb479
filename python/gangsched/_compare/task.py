"""One replay of a grid, as it is carried out in a thread, in a process or on another machine."""

import dataclasses
import math
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from gangsched._analysis.fragmentation import fragmentation
from gangsched._cluster.cluster import Cluster
from gangsched._compare.comparison import Run
from gangsched._compare.digest import digest
from gangsched._compare.windows import cut_out, replay_in_windows, window_rows, window_spans
from gangsched._model.trace import Trace
from gangsched._scheduler.plugins import Plugin, describe_failure
from gangsched._sim.result import Result, describe_waits
from gangsched._sim.simulation import Simulation

SAMPLES = 128

# It is told the share of the jobs that have finished, and may raise to end the replay.
Tick = Callable[[float], None]


class Stopped(BaseException):
    """Ends a replay whose result is no longer wanted."""


@dataclass(frozen=True)
class Workload:
    """What many runs share, and so is pickled once. `options` are `simulate`'s."""

    cluster: Cluster
    trace: Trace
    level: str
    windows: int
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Task:
    """`runs` have no figures yet. They are one window, or all of them. Submits are `stretch` times as far apart."""

    runs: tuple[Run, ...]
    rules: Mapping[str, Any]
    stretch: float
    pictured: bool

    def failed(self, error: BaseException | str) -> list[Run]:
        if not isinstance(error, str):
            error = describe_failure(
                error, [rule.spec for rule in self.rules.values() if isinstance(rule, Plugin)]
            )
        return [dataclasses.replace(run, error=error) for run in self.runs]


class _Sampler:
    """Takes the fragmentation at even times within each span."""

    def __init__(self, spans: list[tuple[float, float]], jobs: int, level: str, tick: Tick | None) -> None:
        self._level, self._tick, self._jobs = level, tick, max(jobs, 1)
        times = [first + (np.arange(SAMPLES) + 0.5) * ((last - first) / SAMPLES) for first, last in spans]
        self._times = np.append(times, math.inf)
        self._taken, self._values = 0, np.zeros(len(spans) * SAMPLES)

    def __call__(self, cluster: Cluster, now: float, finished: int) -> float:
        if self._tick is not None:
            self._tick(finished / self._jobs)
        if (due := int(self._times.searchsorted(now))) > self._taken:
            self._values[self._taken : due] = fragmentation(cluster, level=self._level)
            self._taken = due
        return float(self._times[self._taken])

    def mean(self, span: int) -> float:
        values = self._values[span * SAMPLES : min((span + 1) * SAMPLES, self._taken)]
        return float(values.mean()) if len(values) else math.nan


def _figures(result: Result, fragmented: float, has_speed: bool) -> dict[str, float]:
    waits = describe_waits(result.wait)
    more = {"median_wait": waits["median"], "p99_wait": waits["p99"], "fragmentation": fragmented}
    if result.reservations:
        more["lost_to_draining"] = result.lost_to_draining
    if has_speed:
        more["lost_to_spanning"] = result.lost_to_spanning
    return cast("dict[str, float]", result.summary()) | more


def _replay(workload: Workload, task: Task, tick: Tick | None) -> list[Run]:
    rules = {name: rule.load() if isinstance(rule, Plugin) else rule for name, rule in task.rules.items()}
    trace, options = workload.trace, {**workload.options, **rules, "rng": task.runs[0].seed}
    origin = trace.submit.min(initial=math.inf)
    if task.stretch != 1:
        trace = trace.replace(submit=origin + (trace.submit - origin) * task.stretch)
    if len(task.runs) < workload.windows:
        trace, options = cut_out(trace, window_rows(trace, workload.windows)[task.runs[0].window], options)
    rows = window_rows(trace, len(task.runs))
    sampler = _Sampler(window_spans(trace, rows), len(trace), workload.level, tick)
    whole, parts = replay_in_windows(Simulation(workload.cluster, trace, **options), rows, sampler)
    return [
        dataclasses.replace(
            run,
            figures=_figures(part, sampler.mean(number), options.get("speed") is not None),
            waits_by_size=part.waits_by_size(),
            waits_by_team=part.waits_by_team(),
            gpu_hours=part.gpu_hours(),
            unit=whole.unit,
            notes=(*trace.notes, *whole.notes),
            digest=digest(whole) if task.pictured and not number else None,
        )
        for number, (run, part) in enumerate(zip(task.runs, parts, strict=True))
    ]


def carry_out(workload: Workload, task: Task, tick: Tick | None = None) -> list[Run]:
    try:
        return _replay(workload, task, tick)
    except (Exception, SystemExit) as error:
        return task.failed(error)


def carry_out_pickled(workload: bytes, task: bytes, tick: Tick | None = None) -> list[Run]:
    return carry_out(pickle.loads(workload), pickle.loads(task), tick)
