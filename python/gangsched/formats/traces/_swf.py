"""The Standard Workload Format: https://www.cs.huji.ac.il/labs/parallel/workload/swf.html

Comments start with ";". Every other line is a job of 18 numbers, with -1 for what is not known.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from gangsched._model.trace import MAX_SECONDS, MAX_SIZE, Trace
from gangsched.formats.tables._table import counted
from gangsched.formats.text._text import Block, bad_row
from gangsched.formats.traces._recorded import recorded_starts

FIELDS = 18
MOST_FIELDS = 30  # Some logs add their own. Many more are two rows run together.
# The fields in use, by their position from 0: what to call each, its largest value, and whether it is whole.
_USED = {
    0: ("job number", 2**53 - 1, True),
    1: ("submit time", MAX_SECONDS, False),
    3: ("runtime", MAX_SECONDS, False),
    4: ("allocated processors", MAX_SIZE, True),
    7: ("requested processors", MAX_SIZE, True),
    8: ("requested time", MAX_SECONDS, False),
    10: ("status", MAX_SIZE, True),
}
_WAIT, _GROUP = 2, 12
_PARTIAL_STATUSES = (2, 3, 4)
_HEADER = re.compile(
    r"[;\s]*(MaxProcs|MaxNodes|MaxRecords)\s*[:=]\s*([0-9]{1,3}(?:,[0-9]{3}){1,5}|[0-9]{1,18})(?![0-9])", re.I
)
_JOB = re.compile(r"^[^\S\n]*+[^;\s]", re.MULTILINE)
_NUMBER = re.compile(r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?|nan|inf|infinity)", re.I)

Table = NDArray[np.float64]


def _rows(block: Block) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that is neither blank nor a comment."""
    for row, line in enumerate(block.lines, block.first):
        if fields := line.partition(";")[0].split():
            yield row, fields


def _diagnose(name: str, block: Block, jobs_before: int) -> ValueError:
    """Finds the line that numpy refused, and says what is wrong with it."""
    first = len(next(_rows(block))[1])
    width = first if FIELDS <= first <= MOST_FIELDS else FIELDS
    for job, (row, fields) in enumerate(_rows(block), jobs_before):
        wrong = [i for i, field in enumerate(fields) if not _NUMBER.fullmatch(field)]
        if len(fields) == width and not wrong:
            continue
        if job == 0 and (0 in wrong or len(fields) == 1):
            found = block.lines[row - block.first].strip()[:40]
            cause = f"not an SWF trace: expected a ';' comment or {FIELDS} numbers, but found {found!r}"
        elif len(fields) != width:
            usual = "an SWF row" if width == FIELDS else "an earlier row"
            cause = f"{usual} has {width} fields, but this has {len(fields)}"
            if len(fields) < FIELDS:
                cause += ": the file is cut off" + (" or damaged" if job else ", or is not SWF")
        else:
            cause = f"field {wrong[0] + 1} must be a number, not {fields[wrong[0]][:40]!r}"
            if wrong[0] == FIELDS - 1 and fields[-1] == "-":
                cause += ": the file is cut off"
        return bad_row(name, row, cause)
    return ValueError(f"{name}, row {block.first} or later: the numbers cannot be read")


def _parse(name: str, block: Block, jobs_before: int) -> tuple[Table, int]:
    """The fields in use and then the wait and the group, one to a row of the table; and how many fields there are."""
    try:
        table = np.loadtxt(block.lines, comments=";", ndmin=2)
    except ValueError:
        raise _diagnose(name, block, jobs_before) from None
    if not FIELDS <= table.shape[1] <= MOST_FIELDS:
        raise _diagnose(name, block, jobs_before)
    columns = table.T[[*_USED, _WAIT, _GROUP]]
    for column, (field, (what, most, whole)) in zip(columns[:-2], _USED.items(), strict=True):
        good = np.abs(column) <= most
        if whole:
            good &= column == np.floor(column)
        if not good.all():
            row, fields = list(_rows(block))[good.argmin()]
            rule = f"a {'whole ' * whole}number up to {most:,.0f}"
            raise bad_row(name, row, f"field {field + 1} ({what}) must be {rule}, not {fields[field][:40]}")
    return columns, table.shape[1]


def _load(name: str, blocks: Iterable[Block]) -> tuple[dict[str, int], Table]:
    header: dict[str, int] = {}
    tables: list[Table] = []
    jobs = 0
    for block in blocks:
        job = _JOB.search(block.text)
        if not jobs:
            for line in block.text[: job.start() if job else None].split("\n"):
                if (match := _HEADER.match(line)) and (value := int(match[2].replace(",", ""))):
                    header.setdefault(match[1].lower(), value)
        if job:
            table, header["fields"] = _parse(name, block, jobs)
            tables.append(table)
            jobs += tables[-1].shape[1]
    if not jobs:
        raise ValueError(f"{name}: there are no jobs: the file is empty, or is cut off before its first row")
    return header, np.concatenate(tables, axis=1)


def _cluster(name: str, header: dict[str, int], procs_per_node: int) -> tuple[int | None, list[str]]:
    """Sizes are in processors. A header without MaxProcs counts each processor as a node."""
    processors = header.get("maxprocs") or header.get("maxnodes")
    if processors is None:
        return None, []
    if processors > MAX_SIZE:
        raise ValueError(f"{name}: the header's {processors:,} processors are over the limit of {MAX_SIZE:,}")
    nodes = -(-processors // procs_per_node)
    notes = []
    if processors % procs_per_node:
        notes.append(f"The header's {processors:,} processors were rounded up to {nodes:,} nodes.")
    if header.get("maxnodes", nodes) != nodes:
        notes.append(
            f"The header has {header['maxnodes']:,} nodes, but its {processors:,} processors"
            f" make {nodes:,} at {procs_per_node:,} per node."
        )
    return nodes, notes


def _teams(group: Table) -> NDArray[np.generic] | None:
    """Each group's number as text. Anything but a number from 0 up means that the job has none."""
    known = np.isfinite(group) & (group >= 0)
    if not known.any():
        return None
    groups, which = np.unique(np.where(known, group, -1), return_inverse=True)
    names = ["" if number < 0 else f"{abs(number):.17g}" for number in groups.tolist()]
    return np.array(names, np.dtypes.StringDType())[which]


def read(name: str, blocks: Iterable[Block], procs_per_node: int) -> Trace:
    header, (job_id, submit, runtime, allocated, requested, estimate, status, wait, group) = _load(
        name, blocks
    )
    processors = np.where(requested > 0, requested, allocated).astype(np.int64)
    partial = np.isin(status, _PARTIAL_STATUSES)
    if partial.any():
        partial &= np.isin(job_id, job_id[~partial])
    unusable = {
        "part of a job that another row sums up": partial,
        "no runtime": runtime <= 0,
        "no size": processors <= 0,
        "no submit time": submit < 0,
    }
    keep = np.ones(len(submit), bool)
    notes = []
    for reason, rows in unusable.items():
        notes += counted(int((rows & keep).sum()), "dropped", reason)
        keep &= ~rows
    if not keep.any():
        raise ValueError(f"{name}: no job is left to replay. {' '.join(notes)}")

    processors = processors[keep]
    notes += counted(
        int((requested[keep] <= 0).sum()), "sized by allocated processors", "none were requested"
    )
    spare = int(np.count_nonzero(processors % procs_per_node))
    notes += counted(spare, "rounded up to whole nodes", f"a node has {procs_per_node:,} processors")
    if header["fields"] > FIELDS:
        notes.append(
            f"The rows have {header['fields']} fields, and those after SWF's {FIELDS} were not used."
        )
    if header.get("maxrecords", 0) > len(keep):
        notes.append(
            f"The header counts {header['maxrecords']:,} rows, but the file has {len(keep):,}:"
            " it was filtered or cut off."
        )
    nodes, remarks = _cluster(name, header, procs_per_node)
    return Trace(
        submit[keep],
        runtime[keep],
        -(-processors // procs_per_node),
        np.where(estimate > 0, estimate, np.nan)[keep],
        job_id=job_id[keep].astype(np.int64),
        team=_teams(group[keep]),
        recorded_start=recorded_starts(lambda: (submit + wait)[keep], submit[keep], []),
        nodes=nodes,
        notes=notes + remarks,
    )
