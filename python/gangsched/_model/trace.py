"""A table of jobs to replay."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gangsched import _checks
from gangsched._model.dependencies import among, awaited_rows, checked_after
from gangsched._model.gang import Gang
from gangsched._model.recorded import begun_at, idle_stretches

# Whole seconds up to here are exact as doubles, and so are sums of a few.
MAX_SECONDS = 1e15
MAX_SIZE = 2**31 - 1

Column = NDArray[Any]


def _array(name: str, values: ArrayLike) -> Column:
    if np.ma.is_masked(values):
        values = np.where(np.ma.getmaskarray(values), np.array(None), np.asarray(values))  # type: ignore[arg-type]
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must have one value for each job, not nested lists") from None
    if array.ndim != 1:
        found = f"the shape {array.shape}" if array.ndim else f"{values!r:.60}"
        raise ValueError(f"{name} must have one value for each job, not {found}")
    return array


def _numbers(name: str, values: ArrayLike) -> NDArray[np.float64]:
    """A copy as doubles, with NaN for None."""
    array = _array(name, values)
    if array.dtype.kind in "iuf":
        return array.astype(np.float64)
    if array.dtype.kind in "mM":
        raise TypeError(f"{name} must be plain numbers, not {array.dtype}: times are in seconds")
    # numpy turns every item of a list into text if one is, so look at the items as they were given.
    items = values if isinstance(values, list | tuple) else array.tolist()
    for row, value in enumerate(items):
        if value is not None and (isinstance(value, bool) or not isinstance(value, Real)):
            raise TypeError(f"{name}[{row}] must be a number, not {value!r}")
        if isinstance(value, int) and abs(value) > 1e300:
            raise ValueError(f"{name}[{row}] is too large: it has {value.bit_length()} bits")
    return np.array([np.nan if value is None else value for value in items], np.float64)


def _require(name: str, column: Column, good: NDArray[np.bool_], rule: str) -> None:
    if not good.all():
        row = int(good.argmin())
        raise ValueError(f"{name}[{row}] must be {rule}, not {column[row]:.16g}")


def _instants(name: str, values: ArrayLike) -> Column:
    column = _numbers(name, values)
    _require(name, column, np.abs(column) <= MAX_SECONDS, f"a time within {MAX_SECONDS:g} seconds of 0")
    return column


def _optional_instants(name: str, values: ArrayLike) -> Column:
    column = _numbers(name, values)
    _require(
        name, column, ~(np.abs(column) > MAX_SECONDS), f"a time within {MAX_SECONDS:g} seconds of 0, or NaN"
    )
    return column


def _durations(name: str, values: ArrayLike) -> Column:
    column = _numbers(name, values)
    _require(name, column, (column >= 0) & (column <= MAX_SECONDS), f"0 to {MAX_SECONDS:g} seconds")
    return column


def _optional_durations(name: str, values: ArrayLike) -> Column:
    column = _numbers(name, values)
    column[column == np.inf] = np.nan
    bad = (column < 0) | (column > MAX_SECONDS)
    _require(name, column, ~bad, f"0 to {MAX_SECONDS:g} seconds, or NaN for none")
    return column


def _counts(name: str, values: ArrayLike) -> Column:
    column = _numbers(name, values)
    good = (column >= 1) & (column <= MAX_SIZE) & (column == np.floor(column))
    _require(name, column, good, f"a whole number from 1 to {MAX_SIZE}")
    return column.astype(np.int64)


def _gpus(name: str, values: ArrayLike) -> Column:
    column = _numbers(name, values)
    column[np.isnan(column)] = 0
    good = (column >= 0) & (column <= MAX_SIZE) & (column == np.floor(column))
    _require(name, column, good, f"a whole number from 0 to {MAX_SIZE}")
    return column.astype(np.int64)


def _names(name: str, values: ArrayLike) -> Column:
    """Integers, or else text."""
    array = _array(name, values)
    if not len(array) or (array.dtype.kind in "iu" and array.max() < 2**63):
        return array.astype(np.int64)
    if array.dtype == np.dtypes.StringDType():
        return array.copy()
    items = values if isinstance(values, list | tuple) else array.tolist()
    for row, value in enumerate(items):
        if isinstance(value, bool) or not isinstance(value, str | int | np.integer):
            raise TypeError(f"{name}[{row}] must be an integer or a string, not {value!r}")
    if all(not isinstance(value, str) and abs(int(value)) < 2**63 for value in items):
        return np.array(items, np.int64)
    return np.array([str(value) for value in items], np.dtypes.StringDType())


def _teams(name: str, values: Any) -> Column:
    if isinstance(values, np.ndarray) and values.dtype == np.dtypes.StringDType():
        return _array(name, values).copy()
    if isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object):
        values = ["" if value is None else value for value in values]
    return _names(name, values).astype(np.dtypes.StringDType())


def _priorities(name: str, values: ArrayLike) -> Column:
    column = _numbers(name, values)
    good = (np.abs(column) <= MAX_SIZE) & (column == np.floor(column))
    _require(name, column, good, f"a whole number within {MAX_SIZE} of 0")
    return column.astype(np.int64)


def _flags(name: str, values: ArrayLike) -> Column:
    column = _array(name, values)
    if len(column) and column.dtype != bool:
        raise TypeError(f"{name} must be true or false for each job, not {column.dtype}")
    return column.astype(bool)


def _gangs(name: str, values: Any) -> Column:
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} must have a Gang for each job, or be a function of the size, not {values!r}")
    column: Column = np.fromiter(values, object)
    if not set(map(type, column)) <= {Gang}:
        for row, value in enumerate(column):
            if not isinstance(value, Gang):
                raise TypeError(f"{name}[{row}] must be a Gang, not {value!r}")
    return column


def _gangs_by_size(make: Callable[[int], Gang], size: Column) -> Column:
    sizes, which = np.unique(size, return_inverse=True)
    return np.fromiter(map(make, sizes.tolist()), object)[which]


# Each checks what it is given, and returns a contiguous copy.
_COLUMNS: dict[str, Callable[[str, ArrayLike], Column]] = {
    "submit": _instants,
    "runtime": _durations,
    "size": _counts,
    "estimate": _optional_durations,
    "job_id": _names,
    "gang": _gangs,
    "gpus": _gpus,
    "team": _teams,
    "priority": _priorities,
    "preemptible": _flags,
    "recorded_start": _optional_instants,
    "after": checked_after,
    "eligible": _optional_instants,
    "user": _teams,
    "qos": _teams,
    "partition": _teams,
}
_REQUIRED = ("submit", "runtime", "size", "estimate", "job_id")


def _frozen(column: Column) -> Column:
    """numpy refuses to make a view of a read-only array writable again."""
    column.flags.writeable = False
    return column.view()


class Trace:
    """An immutable table of jobs for `simulate` to replay.

    Each column has an entry for each job, and is kept as a read-only numpy array. The jobs may come in any
    order. Times are in seconds, up to 1e15. Index a trace with a slice, a boolean mask or an array of indices
    to get a trace of those jobs. `read_trace` and `generate_trace` also make traces.

    A job that gives `gpus` gets its gang when it is replayed, so one trace suits any cluster:

    - It gets the fewest members that hold exactly that many GPUs. On nodes of 8, a job of 2 GPUs shares a
      node, a job of 12 gets two members of 6, and a job of 17 gets two full nodes and a member of 1.
    - On mixed hardware, a full node means the largest GPU count that nodes with a quarter of the suitable
      GPUs reach. If the job could never fit that way, the other counts are tried.
    - If the job also has a `gang`, its selector and topology options hold, and its requests are divided among
      the members in proportion to their GPUs. A taint named after the GPU resource is tolerated.
    - A resource or label that no node has is left out. If no node has GPUs, each GPU becomes a whole node.
      The result's notes report both.

    Args:
        submit: When each job arrives.
        runtime: How long each runs. For an elastic gang this is at full size: with half of its members, the
            job takes twice as long.
        size: How many whole nodes each needs. Leave it out if every job has `gpus`, or `gang` is a list.
        estimate: How long each is expected to run, which may be less than its runtime. None, NaN and infinity
            all mean that the job has no estimate, and become NaN.
        job_id: Each job's name, as integers or text. The default is its row number.
        gang: A `Gang` for each job, or a function from a job's size to its gang. The gangs then set `size`.
        gpus: How many GPUs each needs in all, or 0 for a job that goes by its size or gang.
        team: Each job's team. None or empty text means no team.
        priority: Each job's priority, as an integer. A higher one goes first, and may preempt a lower one.
        preemptible: Whether each may be preempted. By default all may.
        after: For each job, the ids of the jobs that must end before it starts. A part of a trace keeps only the
            dependencies among its own jobs.
        eligible: The time before which each may not start, or NaN. Its wait still counts from `submit`.
        user: Each job's user, for `limits`. None or empty text means none.
        qos: Each job's quality of service, for `limits` and a `Multifactor`.
        partition: Each job's partition, for the same. It is the gang's selector that keeps a job to some nodes.
        recorded_start: When each really started, or NaN. A replay is compared with it, and never steered by it.
        nodes: The size of the cluster that the jobs came from.
        notes: Sentences about how the trace was made.

    Raises:
        TypeError: A column has values of the wrong type, or nothing gives the jobs' sizes.
        ValueError: The columns differ in length, or a value is out of range. The message names its column
            and row. A dependency on an unknown job, or a cycle of them, is refused too.

    Examples:
        >>> trace = gs.Trace(submit=[0, 60, 30], runtime=[3600, 600, 90], size=[512, 8, 1])
        >>> trace[trace.size <= 8].job_id.tolist()
        [1, 2]
        >>> by_gpus = gs.Trace(submit=[0, 0, 0], runtime=[60, 60, 60], gpus=[2, 12, 17])
        >>> gs.simulate(gs.Cluster.uniform(8, {"gpu": 8}), by_gpus).trace.size.tolist()
        [1, 2, 3]
    """

    __slots__ = ("_columns", "_nodes", "_notes")

    def __init__(
        self,
        submit: ArrayLike,
        runtime: ArrayLike,
        size: ArrayLike | None = None,
        estimate: ArrayLike | None = None,
        *,
        job_id: ArrayLike | None = None,
        gang: Iterable[Gang] | Callable[[int], Gang] | None = None,
        gpus: ArrayLike | None = None,
        team: ArrayLike | Sequence[str | None] | None = None,
        priority: ArrayLike | None = None,
        preemptible: ArrayLike | None = None,
        after: Iterable[Iterable[int | str] | None] | None = None,
        eligible: ArrayLike | None = None,
        user: ArrayLike | Sequence[str | None] | None = None,
        qos: ArrayLike | Sequence[str | None] | None = None,
        partition: ArrayLike | Sequence[str | None] | None = None,
        recorded_start: ArrayLike | None = None,
        nodes: int | None = None,
        notes: Iterable[str] = (),
    ) -> None:
        jobs = len(_array("submit", submit))
        if size is None and gpus is not None and (gang is None or callable(gang)):
            size = np.minimum(_counts("gpus", gpus), 1)
        if size is None and (gang is None or callable(gang)):
            raise TypeError("a trace needs a size, or else a gang, for each job")
        gangs = None
        if gang is not None:
            gangs = _gangs("gang", _gangs_by_size(gang, _counts("size", size)) if callable(gang) else gang)  # type: ignore[arg-type]
            size = np.fromiter(map(attrgetter("size"), gangs), np.int64, len(gangs))
        given: dict[str, Any] = {
            "gang": gangs,
            "gpus": gpus,
            "team": team,
            "priority": priority,
            "preemptible": preemptible,
            "recorded_start": recorded_start,
            "after": after,
            "eligible": eligible,
            "user": user,
            "qos": qos,
            "partition": partition,
            "submit": submit,
            "runtime": runtime,
            "size": size,
            "estimate": np.full(jobs, np.nan) if estimate is None else estimate,
            "job_id": np.arange(jobs) if job_id is None else job_id,
        }
        columns = {
            name: _frozen(_COLUMNS[name](name, values))
            for name, values in given.items()
            if values is not None or name in _REQUIRED
        }
        for name, column in columns.items():
            if len(column) != jobs:
                raise ValueError(f"{name} has length {len(column)}, but submit has length {jobs}")
        if "after" in columns:
            awaited_rows(columns["job_id"], columns["after"])
        if isinstance(notes, str) or not isinstance(notes, Iterable):
            raise TypeError(f"notes must be a sequence of strings, not {notes!r}")
        self._notes = tuple(_checks.text("a note", note) for note in notes)
        self._nodes = None if nodes is None else _checks.integer("nodes", nodes, 1, MAX_SIZE)
        self._columns = columns

    @property
    def submit(self) -> NDArray[np.float64]:
        """When each job arrives, in seconds."""
        return self._columns["submit"]

    @property
    def runtime(self) -> NDArray[np.float64]:
        """How many seconds each job runs once it has started."""
        return self._columns["runtime"]

    @property
    def size(self) -> NDArray[np.int64]:
        """How many whole nodes each job needs, or how many members its gang has."""
        return self._columns["size"]

    @property
    def estimate(self) -> NDArray[np.float64]:
        """How many seconds each job is expected to run, or NaN for a job without an estimate."""
        return self._columns["estimate"]

    @property
    def job_id(self) -> Column:
        """Each job's name, as integers or as text. The default is its row number."""
        return self._columns["job_id"]

    @property
    def gang(self) -> NDArray[np.object_] | None:
        """Each job's `Gang`, or None if every job takes whole nodes anywhere."""
        return self._columns.get("gang")

    @property
    def gpus(self) -> NDArray[np.int64] | None:
        """How many GPUs each job needs, with 0 for one that goes by its size. None if the column was not given."""
        return self._columns.get("gpus")

    @property
    def team(self) -> Column | None:
        """Each job's team, with empty text for no team. None if the column was not given."""
        return self._columns.get("team")

    @property
    def priority(self) -> NDArray[np.int64] | None:
        """Each job's priority, where higher goes first. None if the column was not given, so all are equal."""
        return self._columns.get("priority")

    @property
    def preemptible(self) -> NDArray[np.bool_] | None:
        """Whether each job may be preempted. None if the column was not given, so all may."""
        return self._columns.get("preemptible")

    @property
    def after(self) -> NDArray[np.object_] | None:
        """For each job, a tuple of the ids of those that must end first. None if the column was not given."""
        return self._columns.get("after")

    @property
    def eligible(self) -> NDArray[np.float64] | None:
        """The time before which each job may not start, or NaN. None if the column was not given."""
        return self._columns.get("eligible")

    @property
    def user(self) -> Column | None:
        """Each job's user, with empty text for none. None if the column was not given."""
        return self._columns.get("user")

    @property
    def qos(self) -> Column | None:
        """Each job's quality of service, with empty text for none. None if the column was not given."""
        return self._columns.get("qos")

    @property
    def partition(self) -> Column | None:
        """Each job's partition, with empty text for none. None if the column was not given."""
        return self._columns.get("partition")

    @property
    def recorded_start(self) -> NDArray[np.float64] | None:
        """When each job really started, or NaN. None if the log does not say, or once `submit` has been replaced."""
        return self._columns.get("recorded_start")

    @property
    def nodes(self) -> int | None:
        """The size of the cluster that the jobs came from, if known."""
        return self._nodes

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that say how many rows of the source were dropped or changed, and why."""
        return self._notes

    def replace(self, **changes: Any) -> "Trace":
        """Returns a copy of the trace with some columns or other arguments changed.

        Args:
            **changes: New values for any arguments of `Trace`. To change `size` in a trace that has gangs,
                also give `gang`, which may be None. A new `submit` moves `eligible` along with it.

        Returns:
            The new trace.

        Raises:
            TypeError: A name is not an argument of `Trace`, or a column has values of the wrong type.
            ValueError: A value is not valid, or `size` is given without `gang` for a trace that has gangs.

        Examples:
            >>> trace = gs.Trace(submit=[0, 60], runtime=[600, 600], size=[4, 64])
            >>> trace.replace(submit=trace.submit / 2).submit.tolist()
            [0.0, 30.0]
            >>> racked = trace.replace(gang=lambda size: gs.Gang(size, within="rack" if size <= 16 else None))
            >>> racked.gang.tolist()
            [Gang(4, within='rack'), Gang(64)]
        """
        if "size" in changes and "gang" not in changes and self.gang is not None:
            raise ValueError("this trace's gangs settle its sizes: replace gang too, or with None")
        arguments: dict[str, Any] = {**self._columns, "nodes": self._nodes, "notes": self._notes}
        if "submit" in changes:
            arguments["recorded_start"] = None
            if self.eligible is not None and len(submit := _instants("submit", changes["submit"])) == len(
                self
            ):
                arguments["eligible"] = self.eligible + (submit - self.submit)
        return Trace(**(arguments | changes))

    def _recorded(self) -> NDArray[np.float64]:
        if self.recorded_start is None or np.isnan(self.recorded_start).all():
            raise ValueError("the trace has no recorded starts: read a log that has start times or waits")
        return self.recorded_start

    def since(self, time: float | None = None) -> "Trace":
        """Returns the trace from a time on, beginning with the jobs that were running then.

        Those jobs start at once, with what was left of them, and are not compared with the log. The jobs that were
        waiting keep their ages.

        Args:
            time: A time on the trace's clock. The default is just before the first recorded end, which is about
                where a log from `sacct -S` begins.

        Returns:
            The jobs that had not ended by then.

        Raises:
            ValueError: The trace has no `recorded_start`.

        Examples:
            >>> trace = gs.Trace([0, 10], [100, 50], [1, 1], recorded_start=[40, 140])
            >>> gs.simulate(gs.Cluster.uniform(1), trace.since(60)).start.tolist()
            [59.0, 140.0]
        """
        start = self._recorded()
        time = (
            float(np.nanmin(start + self.runtime)) - 1
            if time is None
            else _checks.number("time", time, -MAX_SECONDS, MAX_SECONDS)
        )
        kept, columns = begun_at(time, self.submit, self.runtime, self.estimate, self.eligible, start)
        running = np.count_nonzero(kept & (start < time))
        note = f"The replay begins with the {running:,} jobs that were running at {time:,.15g}."
        if self.after is not None:
            columns["after"] = [
                () if began else after for began, after in zip(start < time, self.after, strict=True)
            ]
        return Trace(**(self._columns | columns), nodes=self._nodes, notes=(*self._notes, note))[kept]

    def downtime(self, shortest: float = 3600) -> list[tuple[float, float]]:
        """Finds the stretches in which the log shows nothing running and nothing starting, although jobs waited.

        Give each to `simulate` as a `Reservation` of all nodes, and the cluster drains for it as for a maintenance.

        Args:
            shortest: The fewest seconds that count.

        Returns:
            The start and the end of each.

        Raises:
            ValueError: The trace has no `recorded_start`.

        Examples:
            >>> gs.Trace([0, 10], [100, 50], [1, 1], recorded_start=[0, 7300]).downtime()
            [(100.0, 7300.0)]
        """
        return idle_stretches(
            self.submit, self.runtime, self._recorded(), _checks.number("shortest", shortest)
        )

    def _with_gangs(self, gangs: Column, which: Column) -> "Trace":
        """With `gangs[which]` in place of `gpus`. The other columns are shared."""
        sizes = np.array([gang.size for gang in gangs], np.int64)
        trace = Trace.__new__(Trace)
        trace._nodes, trace._notes = self._nodes, self._notes
        trace._columns = self._columns | {"gang": _frozen(gangs[which]), "size": _frozen(sizes[which])}
        del trace._columns["gpus"]
        return trace

    def __len__(self) -> int:
        return len(self.submit)

    def __getitem__(self, rows: slice | ArrayLike) -> "Trace":
        if not isinstance(rows, slice):
            index = np.asarray(rows)
            if index.ndim != 1 or (len(index) and index.dtype.kind not in "biu"):
                raise TypeError(f"a trace takes a slice, a mask or an array of indices, not {rows!r:.60}")
            rows = index if len(index) or index.dtype == bool else index.astype(np.intp)
        chosen: Any = rows
        columns: dict[str, Any] = {name: column[chosen] for name, column in self._columns.items()}
        if "after" in columns:
            columns["after"] = among(columns["job_id"], columns["after"])
        return _rebuild(columns, self._nodes, self._notes)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self._columns, self._nodes, self._notes)

    def __repr__(self) -> str:
        parts = [f"{len(self):,} job{'s' * (len(self) != 1)}"]
        if len(self):
            counts, unit = (self.size, "nodes") if self.gpus is None else (self.gpus, "GPUs")
            parts.append(f"of {counts.min():,} to {counts.max():,} {unit}")
            parts.append(f"over {np.ptp(self.submit) / 86400:,.1f} days")
        cluster = "" if self._nodes is None else f", for a cluster of {self._nodes:,}"
        return f"<Trace: {' '.join(parts)}{cluster}>"


def _rebuild(columns: dict[str, Column], nodes: int | None, notes: tuple[str, ...]) -> Trace:
    return Trace(**columns, nodes=nodes, notes=notes)
