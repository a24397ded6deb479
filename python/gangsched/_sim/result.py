"""What a replay gives."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._core import NodeSet, unpack_pieces
from gangsched._export import export
from gangsched._model.reservation import Reservation
from gangsched._model.trace import Trace
from gangsched._sim import fidelity
from gangsched._sim.draining import Calendar, lost_to_draining
from gangsched._sim.record import FINISHED, LEAVING, USES, Deadlock, Obstacles, Record, Times
from gangsched._sim.spanning import describe_spans


def _mean(values: Times) -> float:
    return float(values.mean()) if len(values) else np.nan


def describe_waits(wait: Times) -> dict[str, float]:
    started = wait[~np.isnan(wait)]
    median, p99 = np.percentile(started, [50, 99]).tolist() if len(started) else (np.nan, np.nan)
    return {"jobs": len(wait), "started": len(started), "mean": _mean(started), "median": median, "p99": p99}


class Summary(TypedDict):
    """The type of `Result.summary()`, which says what each key means. It is a plain dict.

    Examples:
        >>> summary: gs.Summary = gs.simulate(gs.Cluster.uniform(1), gs.Trace([0], [10], [1])).summary()
        >>> summary["makespan"]
        10.0
    """

    jobs: int
    started: int
    finished: int
    mean_wait: float
    mean_bounded_slowdown: float
    utilization: float
    goodput: float
    makespan: float
    faults: int
    repairs: int
    resizes: int
    preemptions: int
    failure_stops: int


def _by_group(wait: Times, groups: NDArray[Any]) -> Iterable[tuple[Any, dict[str, float]]]:
    keys, which, counts = np.unique(groups, return_inverse=True, return_counts=True)
    parts = np.split(wait[np.argsort(which, kind="stable")], np.cumsum(counts)[:-1])
    return zip(keys.tolist(), map(describe_waits, parts), strict=False)


def _size_class(bits: int) -> str:
    return "1" if bits == 1 else f"{2 ** (bits - 1)}-{2**bits - 1}"


class Result:
    """What happened in a replay. `simulate` returns one.

    Each array has an entry for each job, in the trace's order. Times are in seconds on the trace's clock.

    Attributes:
        start: When each job first started, or NaN if it never did.
        end: When each job finished, or NaN if it never did.
        trace: The trace that was replayed. Jobs that asked for `gpus` have the gangs that were chosen for them.
        notes: Sentences that count the jobs that were changed or never started, and say why.
        deadlock: None, unless a `pod_by_pod` replay got stuck. It then has the `time`, the rows of the stuck
            `jobs`, and how many nodes each `held`. `str()` gives it as a sentence.

    Examples:
        >>> trace = gs.Trace(submit=[0, 0], runtime=[60, 60], size=[4, 4])
        >>> result = gs.simulate(gs.Cluster.uniform(4), trace)
        >>> result.wait.tolist(), result.end.tolist()
        ([0.0, 60.0], [60.0, 120.0])
        >>> print(gs.simulate(gs.Cluster.uniform(4), trace, pod_by_pod=True).deadlock)
        Deadlock at 0 s: 2 jobs hold 4 nodes between them, and none has enough to start.
    """

    _calendar: Calendar | None = None  # Also for a pickle that has none.
    _whole: "Result | None" = None  # These two are for a part.
    _span: tuple[float, float] | None = None

    def __init__(
        self,
        trace: Trace,
        record: Record,
        notes: list[str],
        deadlock: Deadlock | None = None,
        _obstacles: Obstacles | None = None,
        _calendar: Calendar | None = None,
    ) -> None:
        self.trace, self.deadlock, self._record, self._calendar = trace, deadlock, record, _calendar
        self.start, self.end = np.full(len(trace), np.nan), np.full(len(trace), np.nan)
        runs, jobs = record.runs, np.ascontiguousarray(record.runs["job"])
        if len(runs) == record.counts["finished"]:  # Nothing was interrupted.
            self.start[jobs], self.end[jobs] = runs["start"], runs["end"]
        else:
            np.fmin.at(self.start, jobs, runs["start"])
            finished = runs["outcome"] == FINISHED
            self.end[jobs[finished]] = runs["end"][finished]
        self.start.flags.writeable = self.end.flags.writeable = False
        self.notes = (*notes, *self._shortfalls(_obstacles or Obstacles()), *self._remarks())

    def _remarks(self) -> Iterable[str]:
        if lost := self.lost_to_growth:
            amount = f"{lost:,.1f}" if lost >= 1 else f"{lost:.2g}"
            yield (
                f"Growth threw away {amount} {self.unit}-hours of work, as an elastic job that grows goes back to"
                " its last checkpoint. grow=False (--no-grow) turns growth off."
            )
        if self.reservations and len(self._record.runs) and self._record.paused_at is None:
            first, last = self.trace.submit.min(), self._record.runs["end"].max()
            outside = [
                name for name, each in self.reservations.items() if each.end <= first or each.start > last
            ]
            if outside:
                more = f" and {len(outside) - 1:,} more" * (len(outside) > 1)
                yield (
                    f"The replay lasts from {first:,.15g} to {last:,.15g} on the trace's clock, so it misses"
                    f" the reservation {outside[0]!r}{more}."
                )

    def _shortfalls(self, obstacles: Obstacles) -> Iterable[str]:
        if (now := self._record.paused_at) is not None:
            left = len(self.trace) - self._record.counts["finished"]
            yield f"The replay is paused at {now:,.15g}, and {left:,} of {len(self.trace):,} jobs have yet to end."
            return
        unstarted, abandoned = np.isnan(self.start), self._record.counts.get("abandoned", 0)
        missing = np.count_nonzero(unstarted)
        crowded = 0 if obstacles.crowded_out is None else np.count_nonzero(unstarted & obstacles.crowded_out)
        of_all = f"of {len(self.trace):,} jobs"
        cause = "they do not fit the nodes that are up"
        cause += " and not held as spares" * obstacles.spares
        if self._calendar is not None and self._calendar.barred.any():
            cause += " and not in a reservation that never ends"
        cause += ", or their teams' limits" * obstacles.limits
        cause += ", or they wait for a job that never ends" * (self.trace.after is not None)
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

    def _part(
        self,
        rows: NDArray[np.intp],
        span: tuple[float, float],
        spent: dict[str, float],
        counts: Mapping[str, int],
    ) -> "Result":
        """The figures of some jobs, with the hours and the events of a span of time. It has no use but for those."""
        part, record = Result.__new__(Result), self._record
        part.trace, part.start, part.end = self.trace[rows], self.start[rows], self.end[rows]
        part._record = replace(
            record,
            runtime=record.runtime[rows],
            spent=spent,
            counts=counts,
            lost_to_spanning=spent["spanning"],
        )
        part._calendar, part._whole, part._span = self._calendar, self, span
        return part

    def __repr__(self) -> str:
        return "<Result: {started:,} of {jobs:,} jobs started, mean wait {mean_wait:,.1f} s>".format(
            **self.summary()
        )

    @property
    def wait(self) -> Times:
        """The seconds from each job's submit to its first start, or NaN if it never started."""
        wait: Times = self.start - self.trace.submit
        return wait

    @property
    def unit(self) -> str:
        """What hours and utilization count: `"GPU"`, or `"node"` without GPUs and under `pod_by_pod`."""
        return self._record.unit

    @property
    def reservations(self) -> Mapping[str, Reservation]:
        """The replay's reservations by name, each with its nodes as a `NodeSet`."""
        return MappingProxyType({} if self._calendar is None else self._calendar.reservations)

    @property
    def lost_to_draining(self) -> float:
        """The part of the `idle` hours that went into emptying nodes for the reservations.

        It is the idle time on a reservation's nodes before it opens, while a job was waiting that by its estimate
        could not have ended by then. Time that leads up to several reservations counts once.
        """
        if self._calendar is None:
            return 0.0
        whole = self._whole or self
        return lost_to_draining(whole.trace, whole._record, self._calendar, self._span) / 3600

    @property
    def lost_to_growth(self) -> float:
        """The part of the `lost` hours that elastic jobs threw away when they grew."""
        return self._record.lost_to_growth / 3600

    @property
    def lost_to_spanning(self) -> float:
        """The part of the `lost` hours that went into running below full speed, under the option `speed`."""
        return self._record.lost_to_spanning / 3600

    def versus_recorded(self) -> dict[str, Any]:
        """Puts the replay's waits beside those that the log recorded.

        Returns:
            `jobs`, the number that have both waits, and figures over those jobs. `mean_wait` and `p95_wait` are
            pairs of seconds: recorded, and then simulated. `rank_correlation` is Spearman's, or NaN if either
            side's waits are all equal. `by_size` and `by_partition` have the first three for each group of jobs.
            `warning` is None, or a sentence that names likely causes if the mean waits are far apart.

        Raises:
            ValueError: The trace has no `recorded_start`.

        Examples:
            >>> trace = gs.Trace([0, 0], [60, 60], [1, 1], recorded_start=[10, 90])
            >>> gs.simulate(gs.Cluster.uniform(1), trace).versus_recorded()["mean_wait"]
            (50.0, 30.0)
        """
        return fidelity.versus_recorded(self.trace, self.wait, _size_class)

    def spanning(self) -> dict[str, dict[str, float]]:
        """Says how many domains jobs spanned, against the fewest that would have held them.

        A job needs as many of a level's domains as it would take to hold it, if the largest were empty. On racks of
        16 nodes, a job of 20 needs two. Each figure is weighted by the hours that jobs held, in `unit`.

        Returns:
            For each level of the cluster's topology: the mean domains that jobs `spanned` and `needed`, and
            `wider`, the share of the hours in which a job spanned more than it needed. They are NaN if nothing ran.

        Examples:
            >>> cluster = gs.Cluster.uniform(8, topology={"rack": 4})
            >>> gs.simulate(cluster, gs.Trace([0, 0], [60, 60], [2, 4])).spanning()["rack"]["spanned"]
            1.6666666666666667
        """
        runs, pieces, topology = self._record.runs, self._record.pieces, self._record.topology
        if topology is None:
            return {}
        hours = (runs["end"] - runs["start"]) * runs["weight"] * (runs["outcome"] != LEAVING)
        return {
            level: describe_spans(runs, pieces, topology.domains(level), hours) for level in topology.of_node
        }

    @cached_property
    def _runs_by_job(self) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        order = np.argsort(self._record.runs["job"], kind="stable")
        return order, self._record.runs["job"][order]

    def _nodes_of_run(self, run: int) -> NDArray[np.int64]:
        first, *following = self._record.runs["first_piece"][run : run + 2]
        return unpack_pieces(self._record.pieces[first : following[0] if following else None])[0]

    def nodes(self, job: int, *, at: float | None = None) -> NodeSet:
        """Returns the nodes on which a job ran.

        Args:
            job: The job's row in the trace, not its `job_id`. A negative row counts from the end.
            at: A time on the trace's clock. The default is the job's first start.

        Returns:
            The nodes that the job held then. The set is empty if it was not running.

        Raises:
            ValueError: The trace has no such row.

        Examples:
            >>> result = gs.simulate(gs.Cluster.uniform(4), gs.Trace(submit=[0], runtime=[60], size=[2]))
            >>> list(result.nodes(0)), list(result.nodes(0, at=90))
            ([0, 1], [])
        """
        row = _checks.integer("job", job, -len(self.trace), len(self.trace) - 1) % len(self.trace)
        order, jobs = self._runs_by_job
        own, runs = order[np.searchsorted(jobs, row) : np.searchsorted(jobs, row + 1)], self._record.runs
        if at is not None:
            time = _checks.number("at", at, -np.inf)
            own = own[(runs["start"][own] <= time) & (time < runs["end"][own])]
        return NodeSet().union(*map(self._nodes_of_run, own[:1] if at is None else own))

    def gpu_hours(self) -> dict[str, float]:
        """Says where the cluster's time went, from the first submit to the last end.

        - `useful`: work that reached a checkpoint or the job's end.
        - `lost`: work since the last checkpoint of an interrupted job, unfinished checkpoints, grace periods,
          and the time that jobs lost by running below full speed.
        - `checkpointing`: writing checkpoints that were completed.
        - `restarting`: resuming after an interruption.
        - `idle`: held by no job. This includes spares, reserved nodes, and nodes that a fault has cordoned.
        - `down`: failed or in preflight, and whatever was occupied or not ready when the replay began.

        Returns:
            The GPU-hours of each part, or node-hours if `unit` is `"node"`. They sum to the cluster's whole
            time. A job on whole nodes is charged all of their GPUs.

        Examples:
            >>> result = gs.simulate(gs.Cluster.uniform(4, {"gpu": 8}), gs.Trace([0], [3600], [3]))
            >>> result.gpu_hours()
            {'useful': 24.0, 'lost': 0.0, 'checkpointing': 0.0, 'restarting': 0.0, 'idle': 8.0, 'down': 0.0}
        """
        return {use: self._record.spent[use] / 3600 for use in USES}

    def cost(self, price: float) -> dict[str, float]:
        """Turns `gpu_hours` into money.

        Args:
            price: The price of one GPU-hour, or of one node-hour if `unit` is `"node"`.

        Returns:
            The cost of each part of `gpu_hours`.

        Raises:
            ValueError: The price is negative or not finite.

        Examples:
            >>> result = gs.simulate(gs.Cluster.uniform(4, {"gpu": 8}), gs.Trace([0], [3600], [3]))
            >>> result.cost(2.5)["idle"]
            20.0
        """
        return {use: hours * _checks.number("price", price) for use, hours in self.gpu_hours().items()}

    def waits_by_size(self) -> dict[str, dict[str, float]]:
        """Summarizes the waits of jobs of size 1, 2 to 3, 4 to 7 and so on.

        Returns:
            For each group that has jobs, such as `"1"` or `"4-7"`: the number of `jobs`, how many `started`,
            and the `mean`, `median` and `p99` of their waits in seconds. Those are NaN if none started.

        Examples:
            >>> result = gs.simulate(gs.Cluster.uniform(4), gs.Trace([0, 0], [60, 60], [1, 4]))
            >>> result.waits_by_size()["4-7"]
            {'jobs': 1, 'started': 1, 'mean': 60.0, 'median': 60.0, 'p99': 60.0}
        """
        groups = _by_group(self.wait, np.frexp(self.trace.size)[1])
        return {_size_class(bits): waits for bits, waits in groups}

    def waits_by_team(self) -> dict[str, dict[str, float]]:
        """Summarizes the waits of each team's jobs.

        Returns:
            The figures of `waits_by_size` for each team. Jobs without a team are under the empty string.

        Examples:
            >>> trace = gs.Trace([0, 0], [60, 60], [4, 4], team=["vision", "speech"])
            >>> gs.simulate(gs.Cluster.uniform(4), trace).waits_by_team()["speech"]["mean"]
            60.0
        """
        return dict(
            _by_group(self.wait, np.full(len(self.trace), "") if self.trace.team is None else self.trace.team)
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Returns a table with a row for each job, in a form that `pandas.DataFrame` takes.

        Returns:
            The arrays `job_id`, `submit`, `start`, `end`, `wait` and `size`, with `team` and `priority` if the
            trace has them. A missing time is NaN.

        Examples:
            >>> result = gs.simulate(gs.Cluster.uniform(4), gs.Trace([0, 0], [60, 60], [4, 4]))
            >>> result.to_arrays()["wait"].tolist()
            [0.0, 60.0]
        """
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
        """Writes the table of `to_arrays` as CSV.

        A missing time is an empty cell. Text that a spreadsheet would take for a formula gets a leading
        apostrophe.

        Args:
            path: The file to write. It is replaced whole or not at all.

        Raises:
            OSError: The file cannot be written.

        Examples:
            >>> from pathlib import Path
            >>> gs.simulate(gs.Cluster.uniform(4), gs.Trace([0], [60], [4])).to_csv("jobs.csv")
            >>> Path("jobs.csv").read_text().splitlines()
            ['job_id,submit,start,end,wait,size', '0,0,0,60,0,4']
        """
        export(path, self.to_arrays(), "csv")

    def to_parquet(self, path: str | os.PathLike[str]) -> None:
        """Writes the table of `to_arrays` as Parquet. A missing time is null.

        Args:
            path: The file to write. It is replaced whole or not at all.

        Raises:
            OSError: The file cannot be written.

        Examples:
            >>> gs.simulate(gs.Cluster.uniform(4), gs.Trace([0], [60], [4])).to_parquet("jobs.parquet")
        """
        export(path, self.to_arrays(), "parquet")

    def summary(self) -> Summary:
        """Returns the main figures of the replay.

        - `jobs`, `started`, `finished`: the jobs in the trace, those that started, and those that ran to the end.
        - `mean_wait`: the seconds from submit to first start, over the jobs that started.
        - `mean_bounded_slowdown`: `max(1, (end - submit) / max(10, runtime))`, over the jobs that finished.
        - `makespan`: the seconds from the first submit to the last end.
        - `utilization`: the share of the cluster's time that jobs held during the makespan.
        - `goodput`: the share of that held time which was useful work.
        - `faults`, `repairs`, `resizes`, `preemptions`, `failure_stops`: how many there were up to the last end.

        Returns:
            Those figures by name. A mean over no jobs is NaN, and so is the goodput if no time was held.

        Examples:
            >>> summary = gs.simulate(gs.Cluster.uniform(4), gs.Trace([0, 0], [60, 60], [2, 4])).summary()
            >>> summary["mean_wait"], summary["makespan"], summary["utilization"]
            (30.0, 120.0, 0.75)
        """
        record, finished = self._record, ~np.isnan(self.end)
        wait = self.wait[~np.isnan(self.start)]
        slowdown = (self.end - self.trace.submit)[finished] / np.maximum(10, record.runtime[finished])
        last = record.runs["end"].max(initial=-np.inf if record.paused_at is None else record.paused_at)
        makespan = float(last - self.trace.submit.min()) if len(wait) else 0.0
        if self._span is not None:
            makespan = self._span[1] - self._span[0]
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
            "faults": record.counts.get("faults", 0),
            "repairs": record.counts.get("repairs", 0),
            "resizes": record.counts.get("resizes", 0),
            "preemptions": record.counts.get("preemptions", 0),
            "failure_stops": record.counts.get("failure_stops", 0),
        }
