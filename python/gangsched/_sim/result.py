"""What a replay gives."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._core import NodeSet, unpack_pieces
from gangsched._export import export
from gangsched._model.trace import Trace
from gangsched._sim.record import EVENTS, FINISHED, USES, Deadlock, Obstacles, Record, Times


def _mean(values: Times) -> float:
    return float(values.mean()) if len(values) else np.nan


def describe_waits(wait: Times) -> dict[str, float]:
    started = wait[~np.isnan(wait)]
    median, p99 = np.percentile(started, [50, 99]).tolist() if len(started) else (np.nan, np.nan)
    return {"jobs": len(wait), "started": len(started), "mean": _mean(started), "median": median, "p99": p99}


def _by_group(wait: Times, groups: NDArray[Any]) -> Iterable[tuple[Any, dict[str, float]]]:
    keys, which, counts = np.unique(groups, return_inverse=True, return_counts=True)
    parts = np.split(wait[np.argsort(which, kind="stable")], np.cumsum(counts)[:-1])
    return zip(keys.tolist(), map(describe_waits, parts), strict=False)


class Result:
    """Each job's first `start` and its `end`, in the trace's order and NaN if there was none, and its nodes."""

    def __init__(
        self,
        trace: Trace,
        record: Record,
        notes: list[str],
        deadlock: Deadlock | None = None,
        _obstacles: Obstacles | None = None,
    ) -> None:
        self.trace, self.deadlock, self._record = trace, deadlock, record
        self.start, self.end = np.full(len(trace), np.nan), np.full(len(trace), np.nan)
        runs, jobs = record.runs, np.ascontiguousarray(record.runs["job"])
        if len(runs) == record.counts["finished"]:  # Nothing was interrupted.
            self.start[jobs], self.end[jobs] = runs["start"], runs["end"]
        else:
            np.fmin.at(self.start, jobs, runs["start"])
            finished = runs["outcome"] == FINISHED
            self.end[jobs[finished]] = runs["end"][finished]
        self.start.flags.writeable = self.end.flags.writeable = False
        self.notes = (*notes, *self._shortfalls(_obstacles or Obstacles()))

    def _shortfalls(self, obstacles: Obstacles) -> Iterable[str]:
        unstarted, abandoned = np.isnan(self.start), self._record.counts.get("abandoned", 0)
        missing = np.count_nonzero(unstarted)
        crowded = 0 if obstacles.crowded_out is None else np.count_nonzero(unstarted & obstacles.crowded_out)
        of_all = f"of {len(self.trace):,} jobs"
        cause = "they do not fit the nodes that are up"
        cause += " and not held as spares" * obstacles.spares + ", or their teams' limits" * obstacles.limits
        if crowded:
            yield (
                f"{crowded:,} {of_all} never started: they do not fit beside the work that was already running,"
                " which never ends in a replay."
            )
        if others := missing - crowded:
            yield f"{others:,} {of_all} never started: {'the cluster deadlocked' if self.deadlock else cause}."
        if abandoned:
            yield f"{abandoned:,} {of_all} were given up, after failing 1,000 times without reaching a checkpoint."
        if stranded := len(self.trace) - missing - abandoned - self._record.counts["finished"]:
            yield f"{stranded:,} {of_all} were stopped and never started again: {cause}."

    def __repr__(self) -> str:
        return "<Result: {started:,} of {jobs:,} jobs started, mean wait {mean_wait:,.1f} s>".format(
            **self.summary()
        )

    @property
    def wait(self) -> Times:
        """From submit to first start."""
        wait: Times = self.start - self.trace.submit
        return wait

    @property
    def unit(self) -> str:
        """What utilization and `gpu_hours` count: "GPU", or "node" if the cluster has no GPUs."""
        return self._record.unit

    @cached_property
    def _runs_by_job(self) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        order = np.argsort(self._record.runs["job"], kind="stable")
        return order, self._record.runs["job"][order]

    def _nodes_of_run(self, run: int) -> NDArray[np.int64]:
        first, *following = self._record.runs["first_piece"][run : run + 2]
        return unpack_pieces(self._record.pieces[first : following[0] if following else None])[0]

    def nodes(self, job: int, *, at: float | None = None) -> NodeSet:
        """The nodes on which the job in that row of the trace first started, or those that it held at a time."""
        row = _checks.integer("job", job, -len(self.trace), len(self.trace) - 1) % len(self.trace)
        order, jobs = self._runs_by_job
        own, runs = order[np.searchsorted(jobs, row) : np.searchsorted(jobs, row + 1)], self._record.runs
        if at is not None:
            time = _checks.number("at", at, -np.inf)
            own = own[(runs["start"][own] <= time) & (time < runs["end"][own])]
        return NodeSet().union(*map(self._nodes_of_run, own[:1] if at is None else own))

    def gpu_hours(self) -> dict[str, float]:
        """Where the cluster's time went, from the first submit to the last end. The parts sum to all of it."""
        return {use: self._record.spent[use] / 3600 for use in USES}

    def cost(self, price: float) -> dict[str, float]:
        """The same in money, at a price for each GPU-hour."""
        return {use: hours * _checks.number("price", price) for use, hours in self.gpu_hours().items()}

    def waits_by_size(self) -> dict[str, dict[str, float]]:
        """The jobs, those started, and their mean, median and p99 wait, for sizes "1", "2-3", "4-7" and so on."""
        groups = _by_group(self.wait, np.frexp(self.trace.size)[1])
        return {f"{2 ** (bits - 1)}-{2**bits - 1}" if bits > 1 else "1": waits for bits, waits in groups}

    def waits_by_team(self) -> dict[str, dict[str, float]]:
        """The same for each team. Jobs without one are under ""."""
        return dict(
            _by_group(self.wait, np.full(len(self.trace), "") if self.trace.team is None else self.trace.team)
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Columns with an entry for each job: job_id, submit, start, end, wait, size, and any team and priority."""
        trace = self.trace
        times = {"submit": trace.submit, "start": self.start, "end": self.end, "wait": self.wait}
        columns = {
            "job_id": trace.job_id,
            **times,
            "size": trace.size,
            "team": trace.team,
            "priority": trace.priority,
        }
        return {name: column for name, column in columns.items() if column is not None}

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_arrays()`, whole or not at all."""
        export(path, self.to_arrays(), "csv")

    def to_parquet(self, path: str | os.PathLike[str]) -> None:
        """The same, with the `parquet` extra."""
        export(path, self.to_arrays(), "parquet")

    def summary(self) -> dict[str, Any]:
        """The mean wait is over the jobs that started, and the slowdown over those that finished.

        Utilization is the part of the cluster's time that jobs held, and goodput the part of that which was useful.
        """
        record, finished = self._record, ~np.isnan(self.end)
        wait = self.wait[~np.isnan(self.start)]
        slowdown = (self.end - self.trace.submit)[finished] / np.maximum(10, record.runtime[finished])
        makespan = float(record.runs["end"].max() - self.trace.submit.min()) if len(wait) else 0.0
        held = sum(record.spent[use] for use in USES[:4])
        return {
            "jobs": len(self.trace),
            "started": len(wait),
            "finished": int(finished.sum()),
            "mean_wait": _mean(wait),
            "mean_bounded_slowdown": _mean(np.maximum(1, slowdown)),
            "utilization": held / (makespan * record.capacity) if makespan else 0.0,
            "goodput": record.spent["useful"] / held if held else np.nan,
            "makespan": makespan,
            **{event: record.counts.get(event, 0) for event in EVENTS},
        }
