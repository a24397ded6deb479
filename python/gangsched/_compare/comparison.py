"""What a grid of replays gives."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched._compare.digest import Digest, Waits
from gangsched._export import export
from gangsched._sim.record import EVENTS, USES

RULES = ("backfill", "order", "policy")
METRICS = (
    "mean_wait",
    "median_wait",
    "p99_wait",
    "mean_bounded_slowdown",
    "utilization",
    "goodput",
    "fragmentation",
)
FIGURES = ("jobs", "started", "finished", *METRICS, "makespan", *EVENTS)
_FEW_SAMPLES = 10

Samples = dict[tuple[int, int], dict[str, float]]


@dataclass(frozen=True)
class Run:
    """One replay. `figures` has FIGURES, unless it failed: then it is empty, and `error` says why.

    `digest` has what the plots need, for the first seed and window only.
    """

    backfill: str
    order: str
    policy: str
    load: float | None
    seed: int
    window: int
    error: str | None = None
    figures: Mapping[str, float] = field(default_factory=dict, repr=False)
    waits_by_size: Waits = field(default_factory=dict, repr=False)
    waits_by_team: Waits = field(default_factory=dict, repr=False)
    gpu_hours: Mapping[str, float] = field(default_factory=dict, repr=False)
    unit: str = field(default="", repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    digest: Digest | None = field(default=None, repr=False, compare=False)

    @property
    def setting(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*RULES, "load")}


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else np.nan


def _means(rows: Sequence[Mapping[str, float]], keys: Iterable[str]) -> dict[str, float]:
    return {key: _mean(row[key] for row in rows) for key in keys}


def _mean_waits(groups: Sequence[Waits]) -> Waits:
    # By length first, which is the order of the sizes.
    names = sorted({name for waits in groups for name in waits}, key=lambda name: (len(name), name))
    keys = ("jobs", "started", "mean", "median", "p99")
    return {name: _means([waits[name] for waits in groups if name in waits], keys) for name in names}


def _estimate(values: Iterable[float], resample: bool) -> dict[str, float]:
    """The mean, and its 95% interval by the percentile bootstrap."""
    known = np.array([value for value in values if not np.isnan(value)])
    low = high = np.nan
    if resample and len(known) > 1:
        from scipy.stats import bootstrap

        low, high = bootstrap((known,), np.mean, method="percentile", batch=1000, rng=0).confidence_interval
    return {"mean": _mean(known), "low": float(low), "high": float(high)}


class Comparison:
    """`runs` has every replay, in the grid's order, and `failures` those of them that gave no result."""

    def __init__(self, runs: Iterable[Run], notes: Iterable[str] = (), *, one_trace: bool = True) -> None:
        self.runs = tuple(runs)
        self.failures = tuple(run for run in self.runs if run.error is not None)
        self._varied = [n for n in (*RULES, "load") if len({getattr(run, n) for run in self.runs}) > 1]
        self._repeated = [n for n in ("seed", "window") if len({getattr(run, n) for run in self.runs}) > 1]
        self._groups: dict[tuple[Any, ...], list[Run]] = {}
        for run in self.runs:
            self._groups.setdefault(tuple(run.setting.values()), []).append(run)
        # Replays of the same window are not independent, so the seeds of a window make one sample.
        self._pool_seeds = one_trace and any(run.window for run in self.runs)
        self._samples = {setting: self._sample(group) for setting, group in self._groups.items()}
        self._resample = self._pool_seeds or any(
            len({str(figures) for figures in samples.values()}) > 1 for samples in self._samples.values()
        )
        self.notes = tuple(dict.fromkeys([*notes, *self._notes_of_runs(), *self._cautions()]))

    def _sample(self, runs: Iterable[Run]) -> Samples:
        found: dict[tuple[int, int], list[Mapping[str, float]]] = {}
        for run in runs:
            if run.error is None:
                found.setdefault((0 if self._pool_seeds else run.seed, run.window), []).append(run.figures)
        return {key: _means(figures, METRICS) for key, figures in found.items()}

    def _notes_of_runs(self) -> Iterable[str]:
        sources: dict[str, list[Run]] = {}
        for run in self.runs:
            for note in run.notes:
                sources.setdefault(note, []).append(run)
        for note, runs in sources.items():
            others = f" and {len(runs) - 1:,} more" * (len(runs) > 1)
            everywhere = len(runs) == len(self.runs) - len(self.failures)
            yield note if everywhere else f"{self._name(runs[0])}{others}: {note}"

    def _cautions(self) -> Iterable[str]:
        most = max(map(len, self._samples.values()), default=0)
        if most > 1 and not self._resample:
            yield "Every seed gave the same figures, so there are no intervals: cut the trace into windows for those."
        elif 1 < most < _FEW_SAMPLES:
            yield f"Intervals from only {most} samples tend to be too narrow: use {_FEW_SAMPLES} or more."

    def _label(self, run: Run) -> str:
        return ", ".join(f"{name} {getattr(run, name)}" for name in self._varied or RULES)

    def _name(self, run: Run) -> str:
        return ", ".join([self._label(run), *(f"{name} {getattr(run, name)}" for name in self._repeated)])

    def __len__(self) -> int:
        return len(self.runs)

    def __repr__(self) -> str:
        return f"<Comparison: {len(self):,} runs of {len(self._groups):,} settings, {len(self.failures):,} failed>"

    def _row(self, setting: tuple[Any, ...], baseline: tuple[Any, ...]) -> dict[str, Any]:
        runs, ours, theirs = self._groups[setting], self._samples[setting], self._samples[baseline]
        good, pairs = [run for run in runs if run.error is None], [key for key in ours if key in theirs]
        own = {m: _estimate((sample[m] for sample in ours.values()), self._resample) for m in METRICS}
        # Resampling the differences of pairs is the paired bootstrap of a difference of means.
        differences = None
        if setting != baseline:
            differences = {
                m: _estimate((ours[key][m] - theirs[key][m] for key in pairs), self._resample)
                for m in METRICS
            }
        return {
            "label": self._label(runs[0]),
            **runs[0].setting,
            "runs": len(good),
            "failed": len(runs) - len(good),
            **_means([run.figures for run in good], FIGURES),
            **{metric: estimate["mean"] for metric, estimate in own.items()},
            "intervals": {metric: (each["low"], each["high"]) for metric, each in own.items()},
            "baseline": self._label(self._groups[baseline][0]),
            "differences": differences,
            "waits_by_size": _mean_waits([run.waits_by_size for run in good]),
            "waits_by_team": dict(sorted(_mean_waits([run.waits_by_team for run in good]).items())),
            "gpu_hours": _means([run.gpu_hours for run in good], USES),
        }

    def summary(self) -> list[dict[str, Any]]:
        """A row for each setting of the rules and load, with each figure's mean over the seeds and windows.

        `intervals` has each metric's 95% interval, as (low, high). `differences` has its mean, low and high against
        the `baseline`, paired by seed and window; that is the first setting at the same load that gave a result, and
        has None there. An interval that the runs cannot give is NaN.
        """
        baselines: dict[float | None, tuple[Any, ...]] = {}
        for setting in sorted(self._groups, key=lambda setting: not self._samples[setting]):
            baselines.setdefault(setting[-1], setting)
        return [self._row(setting, baselines[setting[-1]]) for setting in self._groups]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Columns with an entry for each run. A failed run has NaN for its figures, and text in `error`."""
        runs, text = self.runs, np.dtypes.StringDType()
        return {
            **{name: np.array([getattr(run, name) for run in runs], text) for name in RULES},
            "load": np.array([run.load for run in runs], np.float64),
            **{name: np.array([getattr(run, name) for run in runs], np.int64) for name in ("seed", "window")},
            **{name: np.array([run.figures.get(name) for run in runs], np.float64) for name in FIGURES},
            **{
                f"{use}_hours": np.array([run.gpu_hours.get(use) for run in runs], np.float64) for use in USES
            },
            "error": np.array([run.error or "" for run in runs], text),
        }

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_arrays()`, whole or not at all."""
        export(path, self.to_arrays(), "csv")

    def to_parquet(self, path: str | os.PathLike[str]) -> None:
        """The same, with the `parquet` extra."""
        export(path, self.to_arrays(), "parquet")
