"""Turns a table with a row for each job into a trace."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched._model.gang import Gang
from gangsched._model.share import Share
from gangsched._model.trace import MAX_SECONDS, MAX_SIZE, Trace
from gangsched.formats.tables import _times
from gangsched.formats.tables._cells import MISSING, Numbers, layouts, numbers
from gangsched.formats.tables._column import TEXT, Column
from gangsched.formats.tables._table import Known, Table, counted
from gangsched.formats.traces import _headers
from gangsched.formats.traces._recorded import recorded_starts

Mask = NDArray[np.bool_]

ADVICE = "; name the columns with --column FIELD=HEADER (in Python, columns={FIELD: HEADER})"

_UNIX_TIMES = 3e8  # Among times after 1979, 0 stands for never.
_LEVELS = {"lowest": -2, "low": -1, "normal": 0, "medium": 0, "default": 0, "high": 1, "highest": 2}
_LEVELS |= {"urgent": 3, "critical": 4}
_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "1"], 1) | dict.fromkeys(["false", "f", "no", "n", "0"], 0)
_MEMORY = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?([KMGT])(i?)B?")
_SPELLINGS = {
    "gpus": (re.compile(r"^(?:gres[/:])?gpu(?::[\w.-]+)?[:=]([0-9]+)$", re.I), r"\1"),
    "cpus": (re.compile(r"^([0-9]+)m$"), r"\1e-3"),
}


def known(columns: Mapping[str, str]) -> Known:
    named = _headers.named(columns)
    return lambda column: column in named or column == "cluster" or _headers.meaning(column)


def numeric(columns: Mapping[str, str]) -> Known:
    """Teams and models are names, even if they look like numbers."""
    names = _headers.named({field: columns[field] for field in ("team", "model") if field in columns})
    names.add("cluster")
    return lambda column: (
        column not in names and (_headers.meaning(column) or [""])[0] not in ("team", "model")
    )


def dated(columns: Mapping[str, str]) -> Known:
    """The columns that can only be read as instants."""
    moments = ("submit", "start", "end")
    given = _headers.named({field: header for field, header in columns.items() if field in moments})
    others = _headers.named({field: header for field, header in columns.items() if field not in moments})
    return lambda column: (
        column not in others and (column in given or (_headers.meaning(column) or [""])[0] in moments)
    )


def _coded(text: Column) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct values, and which each cell has."""
    cells = text.tolist()
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return list(codes), np.fromiter(map(codes.__getitem__, cells), np.intp, len(cells))


class _Jobs:
    """Each method reads one field for all rows. A field that the table lacks is NaN throughout."""

    def __init__(self, table: Table, columns: Mapping[str, str], dayfirst: bool | None) -> None:
        self.table, self.dayfirst = table, dayfirst
        self.chosen, self.named = _headers.choose(table, columns), columns.keys()
        self.absent = np.broadcast_to(np.nan, len(table))
        self.changes: list[tuple[Mask, str, str]] = []
        self.remarks: list[str] = []

    def has(self, *fields: str) -> bool:
        return any(field in self.chosen for field in fields)

    def header(self, field: str) -> str:
        return repr(self.chosen[field].column)

    def require(self, what: str, *fields: str) -> None:
        if not self.has(*fields):
            raise ValueError(
                f"{self.table.name}: no column gives {what}: name one with --column {fields[0]}=HEADER"
                f" (in Python, columns={{{fields[0]!r}: HEADER}}); {_headers.listing(self.table)}"
            )

    def time(self, field: str) -> Numbers:
        if field not in self.chosen:
            return self.absent
        column, unit = self.chosen[field]
        if field in ("submit", "start", "end"):
            values = _times.instants(self.table, column, dayfirst=self.dayfirst, unit=unit)
            if not (values < -1).any():
                values[values == -1] = np.nan
            if field != "submit" and (zero := values == 0).any():
                others = (
                    values[~zero] if (values > 0).any() else self.time("submit") if self.has("submit") else []
                )
                if len(others) and np.fmin.reduce(others) > _UNIX_TIMES:
                    values[zero] = np.nan
        else:
            values = _times.durations(self.table, column, unit=unit)
        self.table.require(column, ~(np.abs(values) > MAX_SECONDS), f"at most {MAX_SECONDS:g} seconds")
        return values

    def _respell(self, field: str, column: str) -> None:
        """Slurm's gpu:a100:4 and Kubernetes' 500m become plain numbers."""
        cells = self.table.columns[column]
        if field not in _SPELLINGS or cells.dtype != TEXT:
            return
        pattern, plain = _SPELLINGS[field]
        if any(pattern.fullmatch(layout.form) for layout in layouts(cells)):
            names, which = _coded(self.table.text(column))
            self.table.columns[column] = np.array([pattern.sub(plain, name) for name in names], TEXT)[which]
            if field == "gpus" and any(name.count(":") > 1 for name in names):
                self.remarks.append(f"The GPU types in {column!r} are not modelled.")

    def steps(self) -> Mask:
        """Those of sacct's output whose dashes were taken out, such as 17.batch below job 17."""
        if not self.has("job_id") or not self.has("runtime") or self.chosen["runtime"].column != "elapsed":
            return np.zeros(len(self.table), bool)
        ids = self.table.text(self.chosen["job_id"].column).tolist()
        jobs = {each for each in ids if each[:1].isdigit()}
        return np.array(["." in each and each.partition(".")[0] in jobs for each in ids])

    def count(self, field: str, *, whole: bool = False) -> Numbers:
        """0 where there is none."""
        if field not in self.chosen:
            return np.broadcast_to(0.0, len(self.table))
        column, unit = self.chosen[field]
        self._respell(field, column)
        values = np.fmax(numbers(self.table, column), 0) / round(1 / (unit or 1))
        good = (values <= MAX_SIZE) & ((values == np.floor(values)) if whole else True)
        self.table.require(column, good, f"a {'whole ' * whole}number up to {MAX_SIZE:,}")
        return values

    def times(self) -> tuple[Numbers, Numbers, Mask]:
        """The submit times, the runtimes, and the jobs that never started."""
        submit, runtime, start = self.time("submit"), self.time("runtime"), self.absent
        ends = self.has("end") and np.isnan(runtime).any()
        if ends or not self.has("submit"):
            start = self.time("start")
        if not self.has("submit"):
            submit = start - np.fmax(self.time("wait"), 0)
            if not self.has("wait"):
                self.remarks.append(f"No column gives submit times, so {self.header('start')} stands in.")
        if not ends:
            return submit, runtime, np.zeros(len(submit), bool)
        if not self.has("start"):
            start = submit + np.fmax(self.time("wait"), 0)
        if self.has("runtime") or not self.has("start", "wait"):
            since = "start" if self.has("start", "wait") else "submit"
            self.changes.append((np.isnan(runtime), f"timed from {since} to end", "no runtime was given"))
        end = self.time("end")
        runtime = np.where(np.isnan(runtime), end - start, runtime)
        if self.has("start") and (running := np.isnan(runtime) & ~np.isnan(start)).any():
            last = np.fmax.reduce(np.concatenate([submit, start, end, start + runtime]))
            runtime = np.where(running, last - start, runtime)
            self.changes.append((running, "run to the end of the log", "the job had started and not ended"))
        return submit, runtime, np.isnan(runtime) & np.isnan(start) & ~np.isnan(submit)

    def recorded_start(self, submit: Numbers) -> Numbers | None:
        if self.has("start") and self.has("submit"):
            return recorded_starts(lambda: self.time("start"), submit, self.table.notes)
        if self.has("wait"):
            return recorded_starts(lambda: submit + self.time("wait"), submit, self.table.notes)
        return None

    def sizes(self, procs_per_node: int, keep_shares: bool) -> tuple[Numbers, Numbers]:
        """The whole nodes of each job, or else its GPUs, of which less than one are a share."""
        nodes, gpus = self.count("nodes", whole=True), self.count("gpus")
        if not self.has("nodes", "gpus") and self.has("workers"):
            nodes = self.count("workers", whole=True)
            if self.has("gpus_per_node"):
                nodes, gpus = nodes * 0, nodes * self.count("gpus_per_node")
                self.table.require(
                    self.chosen["workers"].column, gpus <= MAX_SIZE, f"for up to {MAX_SIZE:,} GPUs"
                )
        elif not self.has("gpus") and self.has("cpus") and not (self.has("nodes") and nodes.all()):
            cpus = np.where(nodes > 0, 0, self.count("cpus"))
            nodes = nodes + np.ceil(cpus / procs_per_node)
            reason = f"a node has {procs_per_node:,} processors"
            self.changes.append((cpus % procs_per_node > 0, "rounded up to whole nodes", reason))
        if self.has("gpus", "gpus_per_node"):
            if "nodes" not in self.named:  # As from sacct, a job on one node takes only its GPUs.
                nodes = np.where((nodes == 1) & (gpus > 0), 0, nodes)
            both = (nodes > 0) & (gpus + self.count("gpus_per_node") > 0)
            self.changes.append((both, "given whole nodes", "a count of nodes goes before a count of GPUs"))
            gpus = np.where(nodes > 0, 0, gpus)
            shares = (gpus % 1 > 0) | ((gpus > 0) & (self.count("gpu_milli") % 1000 > 0))
            if keep_shares:
                return nodes, self._with_shares(gpus, shares)
            self.changes.append((shares, "rounded up to whole GPUs", "a share of one GPU is not modelled"))
        return nodes, np.ceil(gpus)

    def members(self) -> Numbers:
        """How many times a job wants what its row asks for: its workers, if the request is for each."""
        if self.has("nodes") or not (self.has("workers") and self.has("gpus")):
            return np.broadcast_to(1.0, len(self.table))
        workers, column = np.maximum(self.count("workers", whole=True), 1), self.chosen["gpus"].column
        gpus = self.count("gpus")
        each = "total" not in column and (
            column == "gpu_request" or bool((gpus % workers)[workers > 1].any())
        )
        self.table.require(self.chosen["workers"].column, gpus * workers**each <= MAX_SIZE, "fewer")
        verb = f"taken to give {column!r} for {'each worker' if each else 'the whole job'}"
        other = "workers=" if each else f"gpus_per_node={column} --column gpus="
        self.changes.append((workers > 1, verb, f"if that is wrong, give --column {other}"))
        return np.asarray(workers**each)

    def _with_shares(self, gpus: Numbers, partial: Mask) -> Numbers:
        milli = self.count("gpu_milli")
        if self.has("gpu_milli"):
            self.table.require(
                self.chosen["gpu_milli"].column, milli <= 1000, "at most 1,000 thousandths of a GPU"
            )
        shares = np.where((gpus == 1) & (milli > 0), milli / 1000, gpus)
        self.changes.append(
            (partial & (shares > 1), "rounded up to whole GPUs", "a share is of only one GPU")
        )
        return np.where(shares < 1, shares, np.ceil(gpus))

    def _memory(self) -> Numbers:
        if not self.has("memory"):
            return self.count("memory")
        column, unit = self.chosen["memory"]
        if unit is not None:
            values = np.fmin(np.fmax(numbers(self.table, column), 0), 2**62) * unit
        else:
            cells, which = _coded(self.table.text(column))
            matches = [_MEMORY.fullmatch(cell) for cell in cells]
            lost = [not m and c.lower() not in {*MISSING, "0"} for c, m in zip(cells, matches, strict=True)]
            reason = f"{column!r} names no unit; give one as in --column memory={column}:GiB"
            self.changes.append((np.array(lost)[which], "left without a memory request", reason))
            sizes = [float(m[1]) * 1024 ** " KMGT".index(m[2]) if m else 0.0 for m in matches]
            values = np.array(sizes)[which]
        self.table.require(column, values < 2**62, "under 4 EiB")
        return np.ceil(values)

    def _selectors(self) -> tuple[list[str], NDArray[np.intp]]:
        if not self.has("model"):
            return [""], np.zeros(len(self.table), np.intp)
        column = self.chosen["model"].column
        cells, which = _coded(self.table.text(column))
        selectors, odd = [], []
        for cell in cells:
            models = sorted({model.strip() for model in re.split("[|,;]", cell)} - {""})
            odd.append(any(re.search(r"[\s=!()<>&'\"]", model) for model in models))
            free = odd[-1] or not models or cell.lower() in {*MISSING, "any"}
            selectors.append("" if free else f"model in ({','.join(models)})")
        self.changes.append(
            (np.array(odd)[which], "left free to use any GPU model", "the model is not a label's value")
        )
        return selectors, which

    def gangs(self, nodes: Numbers, gpus: Numbers, members: Numbers) -> tuple[Column | None, Mask]:
        """What jobs ask for beside GPUs or nodes, and which ask for anything at all."""
        pods = self.has("gpus") and self.has("cpus", "memory") and not nodes.all()
        shares = np.where(gpus < 1, gpus, 0)
        if not (pods or self.has("model") or shares.any()):
            return None, nodes + gpus > 0
        selectors, which = self._selectors()
        cpu, memory = (self.count("cpus"), self._memory()) if pods else (nodes * 0, nodes * 0)
        size = np.where(nodes > 0, nodes, members if pods else np.where(shares > 0, members, 1))
        asks = np.column_stack([size, cpu * (nodes == 0), memory * (nodes == 0), which, shares])
        _, first, kind = np.unique(asks.view("V40").ravel(), return_index=True, return_inverse=True)
        gangs = (
            Gang(
                int(n),
                {"cpu": c, "memory": int(m), "gpu": Share(share) if share else 0}
                if c or m or share
                else None,
                selector=selectors[int(s)] or None,
            )
            for n, c, m, s, share in asks[first].tolist()
        )
        return np.fromiter(gangs, object)[kind], nodes + gpus + cpu + memory > 0

    def job_id(self) -> Column:
        if not self.has("job_id"):
            return np.arange(len(self.table))
        column = self.chosen["job_id"].column
        if self.table.columns[column].dtype.kind in "iu":
            return self.table.columns[column]
        text = self.table.text(column)
        if not text[0].isdigit():
            return text
        covered = 0
        for layout in layouts(text):
            padded = len(layout.form) > 1 and (layout.characters[:, 0] == ord("0")).any()
            if padded or not re.fullmatch("0{1,18}", layout.form):
                return text
            covered += len(layout.rows)
        return text.astype(np.int64) if covered == len(text) and np.strings.isdigit(text).all() else text

    def team(self) -> Column | None:
        if not self.has("team"):
            return None
        text = self.table.text(self.chosen["team"].column)
        return text if text[0] or np.strings.str_len(text).any() else None

    def priority(self) -> Numbers | None:
        if not self.has("priority"):
            return None
        column = self.chosen["priority"].column
        cells = self.table.columns[column]
        if cells.dtype == TEXT and any(re.search("[a-df-z]", layout.form) for layout in layouts(cells)):
            names, which = _coded(np.strings.lower(self.table.text(column)))
            if unknown := sorted(set(names) - _LEVELS.keys() - MISSING):
                self.remarks.append(f"{column!r} was not used: the rank of {unknown[0][:40]!r} is not known.")
                return None
            values = np.array([_LEVELS.get(name, np.nan) for name in names], float)[which]
        else:
            values = numbers(self.table, column)
        self.changes.append((np.isnan(values), "given priority 0", "none was given"))
        values = np.where(np.isnan(values), 0, values)
        if (np.abs(values) > MAX_SIZE).any() or (values != np.floor(values)).any():
            self.remarks.append(
                "Priorities were replaced by their ranks, as some are fractions or very large."
            )
            return np.unique(values, return_inverse=True)[1].astype(float)
        return values

    def preemptible(self) -> Mask | None:
        if not self.has("preemptible"):
            return None
        column = self.chosen["preemptible"].column
        cells, which = _coded(self.table.text(column))
        flags = np.array([1 if cell.lower() in MISSING else _FLAGS.get(cell.lower(), -1) for cell in cells])[
            which
        ]
        self.table.require(column, flags >= 0, "true or false")
        return np.asarray(flags > 0)


def _repeats(ids: Column, submit: Numbers, runtime: Numbers) -> int:
    """Ids are slow to compare, so only those of rows with equal times are."""
    mixed = submit + runtime * np.pi
    ordered = np.sort(mixed)
    tied = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if not len(tied):
        return 0
    # A few more rows do no harm, and small hashes are quicker to look up than the times.
    hashes = [(each.view(np.uint64) % 1_000_003).view(np.int64) for each in (mixed, tied)]
    rows = np.flatnonzero(np.isin(hashes[0], hashes[1], kind="table") & ~np.isnan(mixed))
    return len(rows) - len(
        set(zip(ids[rows].tolist(), submit[rows].tolist(), runtime[rows].tolist(), strict=True))
    )


def read(
    table: Table, columns: Mapping[str, str], procs_per_node: int, dayfirst: bool | None, shares: bool
) -> Trace:
    jobs = _Jobs(table, columns, dayfirst)
    jobs.require("the submit time", "submit", "start")
    jobs.require("the runtime, or the end", "runtime", "end")
    jobs.require("the nodes, GPUs or processors", "nodes", "gpus", "cpus", "workers")
    if not len(table):
        raise ValueError(f"{table.name}: there are no jobs below the header. {' '.join(table.notes)}".strip())
    submit, runtime, unstarted = jobs.times()
    nodes, gpus = jobs.sizes(procs_per_node, shares)
    gangs, sized = jobs.gangs(nodes, gpus, members := jobs.members())
    estimate = jobs.time("estimate")
    late, limited = np.count_nonzero((runtime > estimate) & (estimate > 0)), np.count_nonzero(estimate > 0)
    if late > 1 and late >= 0.9 * limited:
        column = jobs.chosen["estimate"].column
        jobs.remarks.append(
            f"Nearly every job outruns its {column!r}, so check the unit: give it as in --column estimate={column}:min."
        )
    if _headers.is_squeue(table):
        jobs.remarks.append(
            "This is squeue's output, so each running job has the time that it has used so far."
        )
    fields: dict[str, Any] = {
        "submit": submit,
        "runtime": runtime,
        "size": np.maximum(nodes, 1),
        "gpus": np.floor(gpus) * members if ((nodes == 0) & sized).any() or gangs is not None else None,
        "gang": gangs,
        "recorded_start": jobs.recorded_start(submit),
        "estimate": np.where(estimate > 0, estimate, np.nan),
        **{name: getattr(jobs, name)() for name in ("job_id", "team", "priority", "preemptible")},
    }
    unusable = {
        "a step, which its job's own row covers": jobs.steps(),
        "no submit time": np.isnan(submit),
        "the job never started": unstarted,
        "no runtime": ~(runtime > 0),
        "no size": ~sized,
    }
    keep, notes = np.ones(len(table), bool), list(table.notes)
    for reason, rows in unusable.items():
        notes += counted(np.count_nonzero(rows & keep), "dropped", reason)
        keep &= ~rows
    if not keep.any():
        raise ValueError(f"{table.name}: no job is left to replay. {' '.join(notes)}")
    for rows, verb, reason in jobs.changes:
        notes += counted(np.count_nonzero(rows & keep), verb, reason)
    if jobs.has("job_id"):
        repeats = _repeats(fields["job_id"], np.where(keep, submit, np.nan), runtime)
        notes += counted(repeats, "kept as a further job", "it repeats another's id, submit time and runtime")
    if ignored := _headers.not_modelled(table, jobs.chosen):
        notes.append(f"These columns are not modelled: {', '.join(ignored)}.")
    table.columns.clear()  # The trace makes its own copies.
    if not keep.all():
        fields = {name: values[keep] for name, values in fields.items() if values is not None}
    return Trace(**fields, notes=notes + jobs.remarks)
