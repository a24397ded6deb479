"""One replay of a grid, as it is carried out in a thread, in a process or on another machine."""

import dataclasses
import math
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gangsched._analysis.fragmentation import fragmentation
from gangsched._cluster.cluster import Cluster
from gangsched._compare.comparison import Run
from gangsched._compare.digest import digest
from gangsched._model.faults import Faults
from gangsched._model.trace import Trace
from gangsched._scheduler.plugins import Plugin, describe_failure
from gangsched._sim.result import describe_waits
from gangsched._sim.simulate import simulate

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
    """`run` has no figures yet. The times between submits are multiplied by `stretch`."""

    run: Run
    rules: Mapping[str, Any]
    stretch: float
    pictured: bool

    def failed(self, error: BaseException | str) -> Run:
        if not isinstance(error, str):
            error = describe_failure(
                error, [rule.spec for rule in self.rules.values() if isinstance(rule, Plugin)]
            )
        return dataclasses.replace(self.run, error=error)


def _from(faults: Faults, offset: float) -> Faults:
    """The recorded faults as they are seen from a later first submit."""
    kept = faults.end + faults.preflight_time * faults.evicts > offset
    return dataclasses.replace(
        faults,
        node=[node for node, keep in zip(faults.node, kept, strict=True) if keep],
        start=np.maximum(faults.start[kept] - offset, 0),
        end=np.maximum(faults.end[kept] - offset, 0),
        evicts=faults.evicts[kept],
    )


def _cut(workload: Workload, task: Task) -> tuple[Trace, dict[str, Any]]:
    trace, options = workload.trace, dict(workload.options)
    origin = trace.submit.min(initial=math.inf)
    if workload.windows > 1:
        parts = np.array_split(np.argsort(trace.submit, kind="stable"), workload.windows)
        trace = trace[parts[task.run.window]]
    if task.stretch != 1:
        trace = trace.replace(submit=origin + (trace.submit - origin) * task.stretch)
    if task.run.window and options.get("faults") is not None:
        options["faults"] = _from(options["faults"], trace.submit.min() - origin)
    return trace, options


class _Sampler:
    """Takes the fragmentation at even times, up to when the last job would end if none waited."""

    def __init__(self, trace: Trace, level: str, tick: Tick | None) -> None:
        self._level, self._tick, self._jobs = level, tick, max(len(trace), 1)
        first, last = (trace.submit.min(), (trace.submit + trace.runtime).max()) if len(trace) else (0, 0)
        self._times = np.append(first + (np.arange(SAMPLES) + 0.5) * ((last - first) / SAMPLES), math.inf)
        self._taken, self._sum = 0, 0.0

    def __call__(self, cluster: Cluster, now: float, finished: int) -> float:
        if self._tick is not None:
            self._tick(finished / self._jobs)
        if (due := int(self._times.searchsorted(now))) > self._taken:
            self._sum += (due - self._taken) * fragmentation(cluster, level=self._level)
            self._taken = due
        return float(self._times[self._taken])

    def mean(self) -> float:
        return self._sum / self._taken if self._taken else math.nan


def _replay(workload: Workload, task: Task, tick: Tick | None) -> Run:
    trace, options = _cut(workload, task)
    rules = {name: rule.load() if isinstance(rule, Plugin) else rule for name, rule in task.rules.items()}
    sampler = _Sampler(trace, workload.level, tick)
    result = simulate(workload.cluster, trace, **rules, **options, rng=task.run.seed, _monitor=sampler)
    waits = describe_waits(result.wait)
    more = {"median_wait": waits["median"], "p99_wait": waits["p99"], "fragmentation": sampler.mean()}
    if result.reservations:
        more["lost_to_draining"] = result.lost_to_draining
    return dataclasses.replace(
        task.run,
        figures=result.summary() | more,
        waits_by_size=result.waits_by_size(),
        waits_by_team=result.waits_by_team(),
        gpu_hours=result.gpu_hours(),
        unit=result.unit,
        notes=(*trace.notes, *result.notes),
        digest=digest(result) if task.pictured else None,
    )


def carry_out(workload: Workload, task: Task, tick: Tick | None = None) -> Run:
    try:
        return _replay(workload, task, tick)
    except (Exception, SystemExit) as error:
        return task.failed(error)


def carry_out_pickled(workload: bytes, task: bytes, tick: Tick | None = None) -> Run:
    return carry_out(pickle.loads(workload), pickle.loads(task), tick)
