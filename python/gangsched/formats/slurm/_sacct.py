"""Slurm's accounting records as a trace. `_sacct_rows` cuts them into fields."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched._model.trace import MAX_SECONDS, MAX_SIZE, Trace
from gangsched.formats.slurm import _sacct_site
from gangsched.formats.slurm._sacct_rows import Cutter, Layout, field_name
from gangsched.formats.tables import _cells, _times
from gangsched.formats.tables._cells import Numbers
from gangsched.formats.tables._column import TEXT, Column
from gangsched.formats.tables._table import Table, counted
from gangsched.formats.text._text import Block
from gangsched.formats.traces._recorded import recorded_starts

ADVICE = "sacct -aXP -S 2024-01-01 -o JobID,Submit,Start,Elapsed,Timelimit,NNodes,AllocTRES,Account,State"
# Where each value comes from: the first of these fields that a row fills in.
_SOURCES = {
    "job_id": ("JobID", "JobIDRaw"),
    "submit": ("Submit",),
    "eligible": ("Eligible", "Start"),
    "start": ("Start",),
    "end": ("End",),
    "runtime": ("ElapsedRaw", "Elapsed"),
    "estimate": ("Timelimit", "TimelimitRaw"),
    "nodes": ("NNodes", "AllocNodes", "AllocTRES", "ReqNodes", "ReqTRES"),
    "cpus": ("NCPUS", "AllocCPUS", "ReqCPUS", "AllocTRES", "ReqTRES"),
    "gpus": ("AllocTRES", "AllocGRES", "ReqTRES", "ReqGRES"),
    "team": ("Account",),
    "priority": (),
    "state": ("State",),
}
_UNMODELLED = ("Cluster", "Partition", "QOS", "Priority", "Constraints", "Reservation", "Licenses")
_ROWS_AT_A_TIME = 10_000
_COUNT = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,9})?)([kmg]?)", re.I)
_GPUS = re.compile(r"(?:^|,)(?:gres[/:])?gpu(?::([^=,]+?))?[=:]([0-9.]+[kmg]?)(?=,|\(|$)", re.I)
_STEP = re.compile(r"[0-9_+]+\.")

Mask = NDArray[np.bool_]


def _count(text: str) -> float:
    """Slurm writes 1,536 as 1.50K."""
    if text.lower() in _cells.MISSING:
        return math.nan
    if not (match := _COUNT.fullmatch(text)):
        raise ValueError(text)
    count: float = float(match[1]) * 1024 ** " kmg".index(match[2].lower() or " ")
    if count > MAX_SIZE or not (match[2] or count.is_integer()):
        raise ValueError(text)
    return round(count)


def _gpus(tres: str) -> float:
    """The count with no type, where there is one, includes those with a type."""
    found = _GPUS.findall(tres)
    plain = [count for kind, count in found if not kind]
    return sum(map(_count, plain[:1] or [count for _, count in found])) if found else math.nan


class _Log:
    """The jobs' rows, without their steps."""

    def __init__(
        self,
        table: Table,
        sources: Mapping[str, Iterable[str]],
        units: Mapping[str, float],
        dayfirst: bool | None,
    ) -> None:
        self.table, self._units, self._dayfirst = table, units, dayfirst
        self.fields = {
            role: [field for field in map(field_name, names) if field in table.columns]
            for role, names in sources.items()
        }

    def _first(self, role: str, read: Callable[[str], Numbers]) -> Numbers:
        values = np.full(len(self.table), np.nan)
        for field in self.fields[role]:
            if (gaps := np.isnan(values)).any():
                values[gaps] = read(field)[gaps]
        return values

    def each(self, field: str, parse: Callable[[str], float]) -> Numbers:
        cells, known = self.table.text(field).tolist(), {}
        for cell in dict.fromkeys(cells):
            try:
                known[cell] = parse(cell)
            except ValueError:
                raise self.table.bad_cell(field, cells.index(cell), f"a count up to {MAX_SIZE:,}") from None
        return np.fromiter(map(known.__getitem__, cells), np.float64, len(cells))

    def counts(self, role: str, resource: str) -> Numbers:
        def in_tres(tres: str) -> float:
            tres = tres.rpartition(",")[0] if tres.endswith("+") else tres  # Its last entry is cut.
            return _count(f",{tres}".partition(f",{resource}=")[2].partition(",")[0])

        def read(field: str) -> Numbers:
            listed = field.endswith(("tres", "gres"))
            values = self.each(field, (_gpus if role == "gpus" else in_tres) if listed else _count)
            return np.where(values > 0, values, np.nan)

        return self._first(role, read)

    def moments(self, field: str) -> Numbers:
        return _times.instants(self.table, field, dayfirst=self._dayfirst, unit=self._units.get(field))

    def instants(self, role: str) -> Numbers:
        return self._first(role, self.moments)

    def durations(self, role: str) -> Numbers:
        def read(field: str) -> Numbers:
            unit = self._units.get(field, 60 if field.startswith("timelimit") else 1)
            values = _times.durations(self.table, field, unit=unit)
            if field == "timelimit" and field not in self._units:
                bare = int(np.strings.isdigit(self.table.text(field)).sum())
                self.table.notes += counted(bare, "given a limit in minutes", "Timelimit is a plain number")
            self.table.require(field, ~(values > MAX_SECONDS), f"at most {MAX_SECONDS:g} seconds")
            return values

        return self._first(role, read)

    def text(self, role: str) -> Column | None:
        return self.table.text(self.fields[role][0]) if self.fields[role] else None

    def in_state(self, *states: str) -> Mask:
        if (state := self.text("state")) is None:
            return np.zeros(len(self.table), bool)
        state = np.strings.upper(state)
        return np.asarray(np.any([np.strings.startswith(state, each) for each in states], axis=0))


def _split_units(columns: Mapping[str, str]) -> tuple[dict[str, str], dict[str, float]]:
    """The field for each role, and the units that follow a colon, by field."""
    fields, units = dict(columns), {}
    for role, given in columns.items():
        field, _, unit = given.rpartition(":")
        if field and (unit := unit.strip().lower()) in _times.UNITS:
            fields[role], units[field_name(field)] = field, _times.UNITS[unit]
    return fields, units


def _sources(name: str, layout: Layout, columns: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    if not layout.fields:
        raise ValueError(
            f"{name}: this sacct output has no header, and its fields are not Open XDMoD's:"
            " add a first line that names them, such as JobID|Submit|Elapsed|NNodes"
        )
    for role, field in columns.items():
        if role not in _SOURCES:
            raise ValueError(
                f"{name}: sacct output has no column for {role!r}, only for {', '.join(_SOURCES)}"
            )
        if field and field_name(field) not in layout.fields:
            raise ValueError(f"{name}: there is no field {field!r} to read {role} from")
    sources: dict[str, tuple[str, ...]] = {
        **_SOURCES,
        **{role: (field,) if field else () for role, field in columns.items()},
    }
    has = {role for role, names in sources.items() if set(map(field_name, names)) & set(layout.fields)}
    needs = {
        "Submit": bool(has & {"submit", "eligible"}),
        "Elapsed": "runtime" in has or {"start", "end"} <= has,
        "NNodes": bool(has & {"nodes", "cpus"}),
    }
    if missing := [field for field, met in needs.items() if not met]:
        raise ValueError(f"{name}: this sacct output has no {' or '.join(missing)}: save that of `{ADVICE}`")
    return sources


def _load(name: str, layout: Layout, blocks: Iterable[Block], wanted: Iterable[str]) -> Table:
    headers = {field_name(each): each for each in wanted if field_name(each) in layout.fields}
    places = {field: layout.fields.index(field) for field in headers}
    cutter = Cutter(name, layout, headers)
    records, steps = cutter.records(blocks), 0
    ids = places.get("jobid", places.get("jobidraw"))
    user = layout.fields.index("user") if "user" in layout.fields else None
    parts: dict[str, list[Column]] = {field: [np.array([], TEXT)] for field in headers}
    rows: list[int] = []
    while chunk := list(islice(records, _ROWS_AT_A_TIME)):
        steps += len(chunk)
        if ids is not None:
            chunk = [record for record in chunk if not _STEP.match(record[1][ids].lstrip())]
        elif user is not None:  # A step has no user of its own.
            chunk = [record for record in chunk if record[1][user].strip()]
        steps -= len(chunk)
        rows += [row for row, _ in chunk]
        for field, place in places.items():
            parts[field].append(np.strings.strip(np.array([cells[place] for _, cells in chunk], TEXT)))
    notes = counted(steps, "dropped", "a step, which its job's own row covers")
    if ids is None and user is None:
        notes.append("Without JobID, steps cannot be told from jobs: run sacct with -X.")
    if not layout.has_header:
        notes.append("There is no header, so the fields were taken to be Open XDMoD's.")
    for field, doubts in (+cutter.doubts).items():
        reason = (
            f"text that holds the separator leaves {headers[field]} in doubt; give sacct another --delimiter"
        )
        notes += counted(doubts, "split by a guess", reason)
    columns = {field: np.concatenate(parts.pop(field)) for field in headers}
    return Table(name, headers, columns, np.array(rows, np.int64), notes, decimal=".")


def _runtimes(log: _Log) -> Numbers:
    runtime = log.durations("runtime")
    if np.isnan(runtime).any():
        return np.where(np.isnan(runtime), log.instants("end") - log.instants("start"), runtime)
    return runtime


def _repeats(log: _Log, submit: Numbers, runtime: Numbers) -> Mask:
    """Outputs for periods that follow each other both list a job that spans them. Its longest record is the last."""
    repeats = np.zeros(len(submit), bool)
    if (ids := log.text("job_id")) is None or len(set(ids.tolist())) == len(ids):
        return repeats
    rest = [log.table.text(field).tolist() for field in ("cluster", "start") if field in log.table.columns]
    keys, seen = list(zip(ids.tolist(), submit.tolist(), *rest, strict=True)), set()
    for row in np.argsort(-runtime, kind="stable").tolist():
        repeats[row] = keys[row] in seen
        seen.add(keys[row])
    return repeats


def _distinct(ids: list[str], submit: Numbers) -> tuple[list[str] | list[int], int]:
    """A later run under the same id gets #2, #3 and so on."""
    if len(set(ids)) == len(ids):
        plain = all(each.isascii() and each.isdecimal() and len(each) < 19 for each in ids)
        return list(map(int, ids)) if plain else ids, 0
    runs: Counter[str] = Counter()
    for row in np.argsort(submit, kind="stable").tolist():
        runs[each := ids[row]] += 1
        ids[row] += f"#{runs[each]}" * (runs[each] > 1)
    return ids, len(ids) - len(runs)


def _ranks(log: _Log, keep: Mask) -> NDArray[np.intp] | None:
    """Slurm's priorities are unsigned 32-bit numbers, and only their order counts."""
    if not log.fields["priority"]:
        return None
    values = np.nan_to_num(_cells.numbers(log.table, log.fields["priority"][0]))
    return np.unique(values[keep], return_inverse=True)[1]


def _unmodelled(log: _Log, keep: Mask, ids: Column | None, at_a_site: bool) -> list[str]:
    table, names = log.table, []
    used = {field for fields in log.fields.values() for field in fields}
    for name in ("Cluster", "Reservation", "Licenses") if at_a_site else _UNMODELLED:
        if (field := name.lower()) in table.columns and field not in used:
            values = set(table.text(field)[keep].tolist())
            if len(values) > 1 or (name in ("Constraints", "Reservation", "Licenses") and any(values)):
                names.append(name)
    tres = {
        cell for field in log.fields["gpus"] if not at_a_site for cell in table.text(field)[keep].tolist()
    }
    names += ["GPU types"] * any(kind for cell in tres for kind, _ in _GPUS.findall(cell))
    names += ["the CPUs and memory that a job takes of a node"] * bool(
        log.fields["cpus"] and log.fields["nodes"] and not at_a_site
    )
    if ids is not None and (np.strings.find(ids[keep], "+") >= 0).any():
        names.append("the joint start of a heterogeneous job's parts")
    return [f"Not modelled: {', '.join(names)}."] if names else []


def read(
    name: str,
    layout: Layout,
    blocks: Iterable[Block],
    procs_per_node: int,
    columns: Mapping[str, str],
    dayfirst: bool | None,
    rules_for: _sacct_site.RulesFor | None,
) -> Trace:
    columns, units = _split_units(columns)
    sources = _sources(name, layout, columns)
    wanted = [*(each for names in sources.values() for each in names), *_UNMODELLED]
    table = _load(name, layout, blocks, [*wanted, *(_sacct_site.FIELDS if rules_for else ())])
    log = _Log(table, sources, units, dayfirst)
    submit, runtime, estimate = log.instants("submit"), _runtimes(log), log.durations("estimate")
    if (stood_in := np.isnan(submit)).any():
        submit = np.where(stood_in, log.instants("eligible"), submit)
    nodes, gpus = log.counts("nodes", "node"), log.counts("gpus", "gpu")
    by_cpus = np.isnan(nodes)
    if by_cpus.any():
        nodes = np.where(by_cpus, np.ceil(log.counts("cpus", "cpu") / procs_per_node), nodes)
    asked = {"reqnodes", "reqtres"}.issuperset(log.fields["nodes"]) and not by_cpus.all()
    wider = np.ceil(log.counts("cpus", "cpu") / procs_per_node) if asked else nodes
    if at_least := int((wider > nodes).sum()):
        nodes = np.fmax(nodes, wider) if procs_per_node > 1 else nodes
        verb = "sized by CPUs" if procs_per_node > 1 else "perhaps given too few nodes"
        table.notes += counted(
            at_least, verb, "ReqNodes is only a minimum, and --procs-per-node gives the rest"
        )
    # At a site, a job that ended as it started still had its turn, for which nodes may have been kept free.
    instant = (runtime == 0) & log.in_state("COMPLETED", "FAILED") & isinstance(rules_for, _sacct_site.Given)
    unusable = {
        "it repeats another row's job and submit time": _repeats(log, submit, runtime),
        "still pending": ~(runtime > 0) & log.in_state("PENDING"),
        "cancelled before it ran": ~(runtime > 0) & log.in_state("CANCEL"),
        "still running, and there is no Elapsed": np.isnan(runtime) & log.in_state("RUNNING"),
        "no runtime": ~(runtime > 0) & ~instant,
        "no size": np.isnan(nodes),
        "no submit time": np.isnan(submit),
    }
    keep, notes = np.ones(len(table), bool), table.notes
    for reason, rows in unusable.items():
        notes += counted(int((rows & keep).sum()), "dropped", reason)
        keep &= ~rows
    if not keep.any():
        raise ValueError(f"{name}: no job is left to replay. {' '.join(notes)}".strip())

    running = int(log.in_state("RUNNING", "SUSPENDED")[keep].sum())
    notes += counted(running, "given the time used so far", "the job was still running")
    notes += counted(
        int(by_cpus[keep].sum()), "sized by CPUs", f"no nodes are given, and one has {procs_per_node:,}"
    )
    notes += counted(int(stood_in[keep].sum()), "submitted at Eligible or Start", "there is no Submit")
    if "eligible" in log.fields["eligible"] and "submit" not in columns:
        held = (eligible := log.moments("eligible")) > submit
        submit = np.where(held, eligible, submit)
        reason = "the job could not start before; to keep Submit, give --column submit=Submit"
        notes += counted(int(held[keep].sum()), "submitted at Eligible", reason)
    for field in (*log.fields["gpus"], *log.fields["team"]):
        cut = int(np.strings.endswith(table.text(field)[keep], "+").sum())
        notes += counted(cut, f"read from a cut {table.headers[field]}", "run sacct with -P to get all of it")
    shares, rules = (nodes == 1) & (gpus > 0), None
    if rules_for is not None:
        rows = np.flatnonzero(keep)
        requests = _sacct_site.requests_in(table, rows, nodes, log.counts("cpus", "cpu"), gpus)
        rules = rules_for(
            records := _sacct_site.Records(table, rows, requests, log.instants("start")[rows], runtime[rows])
        )
    spans = 0 if rules else int(((nodes > 1) & (gpus > 0))[keep].sum())
    notes += counted(
        spans, "given whole nodes", "the job's GPUs are on several nodes, whose count goes first"
    )
    ids, team = log.text("job_id"), log.text("team")
    job_id, reruns = (None, 0) if ids is None else _distinct(ids[keep].tolist(), submit[keep])
    notes += counted(reruns, "given a suffix such as #2", "the id was used before, as after a requeue")
    recorded = recorded_starts(lambda: log.instants("start")[keep], submit[keep], notes)
    jobs: dict[str, Any] = {
        "size": nodes[keep],
        "estimate": np.where(estimate > 0, estimate, np.nan)[keep],
        "gpus": np.where(shares, gpus, 0)[keep] if shares[keep].any() else None,
        "team": None if team is None else team[keep],
        "partition": table.text("partition")[keep] if "partition" in table.columns else None,
        "priority": _ranks(log, keep),
        "recorded_start": None if stood_in[keep].all() else recorded,
    }
    if rules is not None:
        shaped, remarks = _sacct_site.columns_for(records, rules, estimate[keep])
        jobs, notes = jobs | shaped, notes + remarks
    notes += _unmodelled(log, keep, ids, rules is not None)
    return Trace(submit[keep], runtime[keep], job_id=job_id, notes=notes, **jobs)
