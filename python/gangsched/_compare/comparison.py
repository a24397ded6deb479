"""What a grid of replays gives."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gangsched._compare.digest import Digest, Waits
from gangsched._compare.rows import ComparisonRow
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
LOSSES = ("lost_to_draining", "lost_to_spanning")  # A run has each only if it has the option that causes it.
_NO_LOSSES = dict.fromkeys(LOSSES, 0.0)
_FEW_SAMPLES = 10

Samples = dict[tuple[int, int], dict[str, float]]


@dataclass(frozen=True)
class Run:
    """One replay of a `Comparison`.

    Attributes:
        backfill: The name of its backfill rule.
        order: The name of its order.
        policy: The name of its policy.
        load: Its load, or None for the trace's own.
        seed: Its seed.
        window: Which part of the trace it replayed, from 0.
        error: Why it failed, or None if it gave a result.
        figures: `Result.summary()`, with `median_wait`, `p99_wait` and `fragmentation`. Empty if it failed.
            With reservations it also has `lost_to_draining`, and with `speed` it has `lost_to_spanning`.
        waits_by_size: As `Result.waits_by_size()` gives them.
        waits_by_team: As `Result.waits_by_team()` gives them.
        gpu_hours: As `Result.gpu_hours()` gives them.
        unit: What those hours are of: `"GPU"` or `"node"`.
        notes: The notes of its trace and its result.
        digest: What the plots need. Only the first seed and window have one.
        varied: Each option in `vary`, with its value. A value that is not a number or text is given by a name.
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
    varied: tuple[tuple[str, object], ...] = ()

    @property
    def setting(self) -> dict[str, object]:
        """Its `backfill`, `order`, `policy` and `load`, and the options in `vary`.

        The option `faults` is under `varied_faults`, since there is a figure of that name.
        """
        own = {name: getattr(self, name) for name in (*RULES, "load")}
        return own | {f"varied_{name}" if name in FIGURES else name: value for name, value in self.varied}


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else np.nan


def _means(rows: Sequence[Mapping[str, float]], keys: Iterable[str]) -> dict[str, float]:
    return {key: _mean(row[key] for row in rows) for key in keys}


def _column(values: Sequence[Any]) -> NDArray[Any]:
    if all(isinstance(value, int | float) for value in values):
        return np.array(values)
    return np.array(list(map(str, values)), np.dtypes.StringDType())


def _mean_waits(groups: Sequence[Waits]) -> Waits:
    # By length first, which is the order of the sizes.
    names = sorted({name for waits in groups for name in waits}, key=lambda name: (len(name), name))
    keys = ("jobs", "started", "mean", "median", "p99")
    return {name: _means([waits[name] for waits in groups if name in waits], keys) for name in names}


def estimate(values: Iterable[float], resample: bool) -> dict[str, float]:
    """The mean, and its 95% interval by the percentile bootstrap."""
    known = np.array([value for value in values if not np.isnan(value)])
    low = high = np.nan
    if resample and len(known) > 1:
        from scipy.stats import bootstrap

        low, high = bootstrap((known,), np.mean, method="percentile", batch=1000, rng=0).confidence_interval
    return {"mean": _mean(known), "low": float(low), "high": float(high)}


class Comparison:
    """The replays that `compare` made. Its length is the number of runs.

    Args:
        runs: The runs, such as some of those of another comparison.
        notes: Notes to put before those of the runs.
        one_trace: Whether every seed replayed the same jobs. If so, the seeds of a window count as one sample.

    Attributes:
        runs: Every replay, ordered by load, backfill, order, policy, the options in `vary`, seed and window. Each
            has a `setting`, `figures` and an `error`.
        failures: The runs that gave no result. The `error` of each says why.
        notes: What was changed or assumed, and cautions about the intervals.

    Examples:
        >>> trace = gs.Trace(submit=[0, 0, 0], runtime=[100, 20, 50], size=[1, 2, 1])
        >>> comparison = gs.compare(gs.Cluster.uniform(2), trace, backfill=["none", "easy"])
        >>> comparison
        <Comparison: 2 runs of 2 settings, 0 failed>
        >>> comparison.runs[0].backfill, comparison.runs[0].figures["median_wait"]
        ('none', 100.0)
    """

    def __init__(self, runs: Iterable[Run], notes: Iterable[str] = (), *, one_trace: bool = True) -> None:
        self.runs = tuple(runs)
        self.failures = tuple(run for run in self.runs if run.error is not None)
        settings = [run.setting for run in self.runs]
        self._varied = [
            n for n in (settings[0] if settings else ()) if len({each.get(n) for each in settings}) > 1
        ]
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

    @property
    def _figures(self) -> tuple[str, ...]:
        return (*FIGURES, *(name for name in LOSSES if any(name in run.figures for run in self.runs)))

    def _sample(self, runs: Iterable[Run], figures: Iterable[str] = METRICS) -> Samples:
        found: dict[tuple[int, int], list[Mapping[str, float]]] = {}
        for run in runs:
            if run.error is None:
                found.setdefault((0 if self._pool_seeds else run.seed, run.window), []).append(
                    _NO_LOSSES | dict(run.figures)
                )
        return {key: _means(rows, figures) for key, rows in found.items()}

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
        setting = run.setting
        return ", ".join(
            f"{name.removeprefix('varied_')} {setting.get(name)}" for name in self._varied or RULES
        )

    def _name(self, run: Run) -> str:
        return ", ".join([self._label(run), *(f"{name} {getattr(run, name)}" for name in self._repeated)])

    def __len__(self) -> int:
        return len(self.runs)

    def __repr__(self) -> str:
        return f"<Comparison: {len(self):,} runs of {len(self._groups):,} settings, {len(self.failures):,} failed>"

    def _row(self, setting: tuple[Any, ...], baseline: tuple[Any, ...]) -> dict[str, Any]:
        runs, ours, theirs = self._groups[setting], self._samples[setting], self._samples[baseline]
        good, pairs = [run for run in runs if run.error is None], [key for key in ours if key in theirs]
        own = {m: estimate((sample[m] for sample in ours.values()), self._resample) for m in METRICS}
        # Resampling the differences of pairs is the paired bootstrap of a difference of means.
        differences = None
        if setting != baseline:
            differences = {
                m: estimate((ours[key][m] - theirs[key][m] for key in pairs), self._resample) for m in METRICS
            }
        return {
            "label": self._label(runs[0]),
            **runs[0].setting,
            "runs": len(good),
            "failed": len(runs) - len(good),
            **_means([_NO_LOSSES | dict(run.figures) for run in good], self._figures),
            **{metric: each["mean"] for metric, each in own.items()},
            "intervals": {metric: (each["low"], each["high"]) for metric, each in own.items()},
            "baseline": self._label(self._groups[baseline][0]),
            "differences": differences,
            "waits_by_size": _mean_waits([run.waits_by_size for run in good]),
            "waits_by_team": dict(sorted(_mean_waits([run.waits_by_team for run in good]).items())),
            "gpu_hours": _means([run.gpu_hours for run in good], USES),
        }

    def summary(self) -> list[ComparisonRow]:
        """Sums up each combination of the rules and load, and compares it with a baseline.

        Each figure is a mean over the seeds and windows, so `p99_wait` is the mean of the runs' 99th percentiles.
        Intervals are 95% percentile bootstrap intervals, and differences are paired by seed and window. An
        interval is NaN if there is only one sample, or if the seeds changed nothing.

        Returns:
            A dict for each combination, with these keys.

            - `label`, `backfill`, `order`, `policy`, `load`, and each option in `vary`: the combination.
            - `runs`, `failed`: how many runs gave a result, and how many did not.
            - The keys of `Result.summary()`, with `median_wait` and `p99_wait` in seconds.
            - `fragmentation`: the mean at 128 even times, from the first submit to when the last job would end
              if none waited.
            - `lost_to_draining`, `lost_to_spanning`: as a `Result` gives them, if there are reservations or `speed`.
            - `waits_by_size`, `waits_by_team`, `gpu_hours`: as a `Result` gives them.
            - `intervals`: `(low, high)` for the three waits, the slowdown, utilization, goodput and fragmentation.
            - `baseline`: the label of the first combination at the same load that gave a result.
            - `differences`: the `mean`, `low` and `high` of the difference from the baseline, for each figure
              that has an interval. It is None for the baseline itself.

        Examples:
            >>> trace = gs.Trace(submit=[0, 0, 0], runtime=[100, 20, 50], size=[1, 2, 1])
            >>> comparison = gs.compare(gs.Cluster.uniform(2), trace, backfill=["none", "easy"])
            >>> none, easy = comparison.summary()
            >>> easy["baseline"], round(easy["differences"]["mean_wait"]["mean"])
            ('backfill none', -40)
        """
        baselines: dict[float | None, tuple[Any, ...]] = {}
        for setting in sorted(self._groups, key=lambda setting: not self._samples[setting]):
            baselines.setdefault(self._groups[setting][0].load, setting)
        rows = [self._row(setting, baselines[runs[0].load]) for setting, runs in self._groups.items()]
        return cast("list[ComparisonRow]", rows)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Gives the runs as columns, ready for a data frame.

        Returns:
            An array with an entry for each run, for each of: `backfill`, `order`, `policy`, `load`, the options
            in `vary`, `seed`, `window`, the run's figures, its hours by use (such as `useful_hours`) and `error`. A
            failed run has NaN for its figures. The others have an empty `error`.

        Examples:
            >>> trace = gs.Trace(submit=[0, 0, 0], runtime=[100, 20, 50], size=[1, 2, 1])
            >>> comparison = gs.compare(gs.Cluster.uniform(2), trace, backfill=["none", "easy"])
            >>> comparison.to_arrays()["median_wait"].tolist()
            [100.0, 0.0]
        """
        runs, text = self.runs, np.dtypes.StringDType()
        varied = list(runs[0].setting)[len(RULES) + 1 :] if runs else []
        return {
            **{name: np.array([getattr(run, name) for run in runs], text) for name in RULES},
            "load": np.array([run.load for run in runs], np.float64),
            **{name: _column([run.setting.get(name) for run in runs]) for name in varied},
            **{name: np.array([getattr(run, name) for run in runs], np.int64) for name in ("seed", "window")},
            **{name: np.array([run.figures.get(name) for run in runs], np.float64) for name in self._figures},
            **{
                f"{use}_hours": np.array([run.gpu_hours.get(use) for run in runs], np.float64) for use in USES
            },
            "error": np.array([run.error or "" for run in runs], text),
        }

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_arrays()` as CSV, whole or not at all.

        Args:
            path: The file to write or replace.

        Raises:
            OSError: The file cannot be written.

        Examples:
            >>> trace = gs.Trace(submit=[0, 0, 0], runtime=[100, 20, 50], size=[1, 2, 1])
            >>> comparison = gs.compare(gs.Cluster.uniform(2), trace, backfill=["none", "easy"])
            >>> comparison.to_csv("runs.csv")
            >>> import pathlib
            >>> pathlib.Path("runs.csv").read_text().split(",")[:3]
            ['backfill', 'order', 'policy']
        """
        export(path, self.to_arrays(), "csv")

    def to_parquet(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_arrays()` as Parquet, whole or not at all.

        Args:
            path: The file to write or replace.

        Raises:
            OSError: The file cannot be written.

        Examples:
            >>> trace = gs.Trace(submit=[0, 0, 0], runtime=[100, 20, 50], size=[1, 2, 1])
            >>> comparison = gs.compare(gs.Cluster.uniform(2), trace, backfill=["none", "easy"])
            >>> comparison.to_parquet("runs.parquet")
        """
        export(path, self.to_arrays(), "parquet")
