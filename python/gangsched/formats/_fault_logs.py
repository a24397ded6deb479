"""Fault logs: a row for each fault, or one for its start and one for its end, as InfiniteHBD's has."""

import math
import os
import re
from collections import defaultdict, deque
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._model.faults import DAY, MAX_FAULTS, FaultLog, Faults
from gangsched._model.trace import MAX_SECONDS, MAX_SIZE
from gangsched.formats.slurm import _hostlist
from gangsched.formats.tables import _json, _table, _times
from gangsched.formats.tables._cells import Numbers
from gangsched.formats.tables._table import Table, counted, key
from gangsched.formats.text import _text
from gangsched.formats.text._encoding import decoding
from gangsched.formats.text._errors import one_line_errors

_NAMES = {
    "node": "node nodeid nodename nodes nodelist host hostname hostid server serverid servername machine machineid",
    "start": "start starttime timestart started startedat startdate faultstart begin from downat"
    " downsince failedat failuretime faulttime",
    "end": "end endtime timeend ended endedat enddate faultend finish until to upat repairedat recoveredat resolvedat"
    " recoverytime restoredat",
    "duration": "duration downtime repairtime repair",
    "time": "eventtime time timestamp date",
    "edge": "eventtype event",
    "kind": "faulttype",
    "state": "state",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_EDGES = dict.fromkeys(("fault_start", "start", "down", "fail", "failed"), True)
_EDGES |= dict.fromkeys(("fault_end", "end", "up", "repaired", "recovered"), False)
FIRST_DATE = 1e8  # Seconds. A later time counts from 1970, and not from the first submit.

Rows = NDArray[np.intp]


def _role(column: str) -> tuple[str, float | None] | None:
    """With the unit that the name ends in, if any."""
    stem, _, last = column.rpartition("_")
    for name, unit in ((column, None), (stem if last in _times.UNITS else "", _times.UNITS.get(last))):
        if role := _ROLES.get(name.replace("_", "")):
            return role, unit
    return None


def _load(source: Any) -> Table:
    if not isinstance(source, str | bytes | os.PathLike) or _table.is_parquet(name := _text.name_of(source)):
        return _table.read_table(source, _role)
    with closing(_text.read_blocks(name)) as rest:
        head = next(rest, _text.Block(1, ""))
        blocks = chain([head], rest)
        if not _json.begins(head.lines):
            return _table.from_blocks(name, blocks, _role)
        return _json.table(name, _json.load(name, blocks), _role, "a fault log, which is a list of objects")


def _pair(table: Table, columns: dict[str, str], times: Numbers) -> tuple[Rows, Numbers]:
    """The rows that start a fault, and when each ends. An end closes the oldest open fault of its node and kind."""
    edges = [_EDGES.get(key(cell)) for cell in table.text(columns["edge"]).tolist()]
    table.require(columns["edge"], np.array([edge is not None for edge in edges]), "fault_start or fault_end")
    table.require(columns["time"], ~np.isnan(times), "a time")
    owners = list(
        zip(
            *(table.text(columns[role]).tolist() for role in ("node", "kind") if role in columns), strict=True
        )
    )
    starts, end, strays = np.array(edges, bool), np.full(len(table), np.nan), 0
    waiting: dict[object, deque[int]] = defaultdict(deque)
    for row in np.lexsort((~starts, times)).tolist():
        if starts[row]:
            waiting[owners[row]].append(row)
        elif waiting[owners[row]]:
            end[waiting[owners[row]].popleft()] = times[row]
        else:
            strays += 1
    table.notes += counted(strays, "dropped", "the end of a fault that has no start")
    return np.flatnonzero(starts), end


def _spans(
    table: Table, found: dict[str, tuple[str, float | None]], unit: float | None, dayfirst: bool | None
) -> tuple[Rows, Numbers, Numbers | None]:
    """The rows that are faults, and every row's start and end."""
    columns = {role: column for role, (column, _) in found.items()}

    def instants(role: str) -> Numbers:
        return _times.instants(table, columns[role], dayfirst=dayfirst, unit=found[role][1] or unit)

    rows = np.arange(len(table))
    if "start" not in found and "edge" in found and not found.keys() & {"end", "duration"}:
        times = instants("time")
        as_published = (
            columns["time"] == "event_time" and unit is None and np.nanmax(abs(times), initial=0) < 1e5
        )
        if as_published:
            times = times * DAY
            table.notes.append(
                "The fault log's event_time was read as days, as in InfiniteHBD's (unit=, --fault-unit)."
            )
        rows, end = _pair(table, columns, times)
        return rows, times, end
    start = instants("start" if "start" in found else "time")
    if "end" in found:
        return rows, start, instants("end")
    if "duration" in found:
        return (
            rows,
            start,
            start + _times.durations(table, columns["duration"], unit=found["duration"][1] or unit),
        )
    return rows, start, None


def _hosts(table: Table, cells: list[str], rows: Rows) -> tuple[list[str], Rows]:
    """A host list, such as gpu[01-04], is a fault on each of its nodes."""
    lists: dict[str, _hostlist.HostList] = {}
    counts, total = [], 0
    for row in rows.tolist():
        if (cell := cells[row]) not in lists and ("[" in cell or "," in cell):
            try:
                lists[cell] = _hostlist.parse(cell)
            except ValueError as error:
                raise table.bad(row, str(error)) from None
        counts.append(lists[cell].size if cell in lists else 1)
        if (total := total + counts[-1]) > MAX_FAULTS:
            raise table.bad(row, f"the log is over the limit of {MAX_FAULTS:,} faults")
    names = {cell: hosts.names() for cell, hosts in lists.items()}
    nodes = [node for row in rows.tolist() for node in names.get(cells[row], [cells[row]])]
    return nodes, np.repeat(rows, counts)


def _columns(table: Table) -> dict[str, tuple[str, float | None]]:
    found: dict[str, tuple[str, float | None]] = {}
    for column in table.columns:
        if role := _role(column):
            found.setdefault(role[0], (column, role[1]))
    if "node" not in found or not found.keys() & {"start", "time"}:
        has = ", ".join(table.headers.values()) or "neither"
        raise ValueError(
            f"{table.name}: a fault log needs the columns node and start, but this has {has:.200}"
        )
    return found


def _usable(table: Table, rows: Rows, named: NDArray[np.bool_], start: Numbers, end: Numbers) -> Rows:
    for reason, bad in {"a fault with no node": ~named, "a fault with no start": np.isnan(start)}.items():
        table.notes += counted(int(bad[rows].sum()), "dropped", reason)
        rows = rows[~bad[rows]]
    if not len(rows):
        raise ValueError(f"{table.name}: there are no faults. {' '.join(table.notes)}".strip())
    wrong = {
        "the fault ends before it starts": end < start,
        f"a fault must start at 0 to {MAX_SECONDS:g} seconds": (start < 0) | (start > MAX_SECONDS),
    }
    for cause, bad in wrong.items():
        if bad[rows].any():
            raise table.bad(rows[bad[rows].argmax()], cause)
    table.notes += counted(int(np.isnan(end[rows]).sum()), "kept down for good", "the fault has no end")
    instant = int((end == start)[rows].sum())
    table.notes += counted(
        instant, "kept as an instant's fault", "it interrupts the node's jobs all the same"
    )
    return rows[np.argsort(start[rows], kind="stable")]


@one_line_errors
def read_faults(
    source: Any,
    *,
    servers: int | None = None,
    unit: str | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    repair_time: float = DAY,
    encoding: str | None = None,
) -> Faults:
    """Reads a log of node faults, to replay with `simulate(..., faults=...)`.

    The log is a table with a node, a start, and an end or a duration in each row, or it has one row for a fault's
    start and one for its end, as InfiniteHBD's JSON does. A host list such as `gpu[01-04]` is a fault on each node.
    A replay uses the log's node names if its cluster has them, and otherwise assigns them to its nodes at random.

    Args:
        source: A path or a table in memory, in any of the forms of table that `read_trace` takes.
        servers: The size of the log's cluster, healthy nodes included. It keeps the rate of faults for each node
            when the log is replayed on a cluster of another size.
        unit: The unit of plain numbers, such as `"h"`. A unit in a header comes first. The default is seconds.
        dayfirst: Whether the day comes first in dates such as `01/02/2024`. It is needed only if no date in the
            table shows the order.
        decimal: `"."` or `","`: the decimal mark in a table's numbers such as `1,234`. It is needed only if no
            cell shows it.
        repair_time: How many seconds each fault lasts if the log has no ends.
        encoding: The text encoding, such as `"cp1251"`. Without it, UTF-8, UTF-16 and UTF-32 are recognised,
            and any other file is read as Windows-1252, with a note.

    Returns:
        The faults. Their `notes` count the rows that were dropped or changed.

    Raises:
        ValueError: The log is malformed, ambiguous or over a limit, or has no faults. The message names the
            file, the row and the cause.
        TypeError: `source` is neither a path nor a table, or an option has the wrong type.
        OSError: The file cannot be opened.

    Examples:
        >>> faults = gs.read_faults({"node": ["gpu[1-2]"], "start": [1], "end": [3]}, unit="h")
        >>> faults.start.tolist(), faults.end.tolist()
        ([3600.0, 3600.0], [10800.0, 10800.0])
    """
    if servers is not None:
        servers = _checks.integer("servers", servers, 1, MAX_SIZE)
    seconds = None if unit is None else _times.UNITS[_checks.choice("unit", unit, tuple(_times.UNITS))]
    _checks.instance("dayfirst", dayfirst, bool, optional=True)
    _checks.number("repair_time", repair_time, 0, MAX_SECONDS)
    with decoding(encoding) as notes:
        table = _load(source)
        found = _columns(table)
    if decimal is not None:
        table.decimal = _checks.choice("decimal", decimal, (".", ","))
    rows, start, end = _spans(table, found, seconds, dayfirst)
    if end is None:
        end = start + repair_time
        table.notes.append(f"The fault log has no ends, so each fault lasts {repair_time:,g} seconds.")
    cells = table.text(found["node"][0])
    nodes, rows = _hosts(table, cells.tolist(), _usable(table, rows, cells != "", start, end))
    if not len(rows):
        raise ValueError(f"{table.name}: no fault in it has both a node and a start")
    if servers is not None and servers < len(set(nodes)):
        raise ValueError(
            f"{table.name}: the log names {len(set(nodes)):,} nodes, so servers cannot be {servers:,}"
        )
    drains = np.zeros(len(rows), bool)
    if "state" in found:
        states = table.text(found["state"][0])[rows].tolist()
        drains = np.array([bool(re.fullmatch("(?!.*down).*(?:drain|cordon).*", s, re.I)) for s in states])
        table.notes += counted(int(drains.sum()), "read as a cordon", "a drained node keeps its jobs")
    epoch = float(start[rows].min()) if start[rows].min() >= FIRST_DATE else None
    return FaultLog(
        repair_time=repair_time,
        node=nodes,
        start=start[rows] - (epoch or 0),
        end=np.where(np.isnan(end), math.inf, end)[rows] - (epoch or 0),
        evicts=~drains,
        notes=(
            *(note if "fault log" in note else f"In the fault log, {note}" for note in table.notes),
            *notes,
        ),
        servers=servers,
        epoch=epoch,
    )
