"""Cuts the output of Slurm's sacct into fields: https://slurm.schedmd.com/sacct.html

sacct escapes nothing, so a job's name, constraints or submit line may hold the separator, or a line end. The fields
of a known shape around them show where such text stops.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from gangsched.formats.tables._header import split_line
from gangsched.formats.text._text import MAX_LINE_LENGTH, Block, bad_row

MAX_STRAY_SEPARATORS = 10_000
_TITLE_LINES = 50

_FREE_TEXT = (
    "jobname constraints submitline comment admincomment systemcomment extra workdir container stdin stdout stderr"
    " wckey licenses"
)
_WORDS = {
    r"[0-9]+(?:[_+.].*)?": "jobid jobidraw",
    r"(?=.*[0-9][-/.: ]).*|[0-9]{9,}|unknown|none|": "submit eligible start end",
    r"[0-9][0-9:.-]*:[0-9.]+|unlimited|partition_limit|invalid|": "elapsed timelimit suspended cputime totalcpu",
    r"[0-9.]*[kmg]?|unlimited|partition_limit|invalid": (
        "nnodes allocnodes reqnodes ncpus alloccpus reqcpus ntasks elapsedraw timelimitraw cputimeraw uid gid"
        " priority associd dbindex qosraw restarts"
    ),
    r"[0-9]+:[0-9]+|": "exitcode derivedexitcode",
    r"[^=\s]+=\S+|": "alloctres reqtres",
    r"(?:boot_f|cancel|complet|configur|deadline|failed|node_f|out_of|pending|preempt|running|requeue|resiz|revoked"
    r"|suspend|timeout|special|stopped).*": "state",
    r"\S*": "account user group cluster partition qos reservation reqmem reqgres allocgres",
}
_SHAPES = {name: re.compile(shape, re.I) for shape, names in _WORDS.items() for name in names.split()}
_SHAPES[""] = re.compile("")  # After the last bar of `sacct -p`.
_FREE = frozenset(_FREE_TEXT.split())
_KNOWN = {*_SHAPES, *_FREE, "nodelist", "maxrss"}
# Names that a table from elsewhere is unlikely to have in sacct's own spelling.
_TELLING = frozenset(
    {
        "jobidraw",
        "nnodes",
        "allocnodes",
        "reqnodes",
        "ncpus",
        "alloccpus",
        "alloctres",
        "reqtres",
        "elapsedraw",
    }
)
# Names that sacct never prints, and that a plain table's reader knows.
_FOREIGN = re.compile(
    r"run.?time.*|duration.*|walltime.*|estimate.*|team|nodes|size|(?:num.?|n)?gpus?|.*_(?:time|id)"
)
# What Open XDMoD has sacct print, with no header: with the quality of service, and before it had that.
_XDMOD = (
    "jobid jobidraw cluster partition {}account group gid user uid submit eligible start end elapsed exitcode state"
    " nnodes ncpus reqcpus reqmem reqtres alloctres timelimit nodelist jobname"
)
_HEADERLESS = (_XDMOD.format("qos ").split(), _XDMOD.format("").split())
_STAMP = re.compile(r"(?:^|\|)[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}(?:\||$)")
_SEPARATOR = re.compile(r"""["']?\w[\w %]*["']?([^\w"' ]+)""")


class Layout(NamedTuple):
    """`row` is the first after the header. No fields means that there is no header and that they are unknown."""

    fields: list[str]
    separator: str
    row: int
    has_header: bool


def field_name(text: str) -> str:
    return text.strip("\"' \t").replace(" ", "").lower()


def names_fields(fields: Sequence[str]) -> bool:
    """Whether most of the names are sacct's, and none is one that it never prints."""
    known = _KNOWN.intersection(fields) - {""}
    return len(known) >= min(10, max(2, 0.6 * sum(map(bool, fields)))) and not any(
        map(_FOREIGN.fullmatch, fields)
    )


def _header(line: str, row: int) -> Layout | None:
    if not (match := _SEPARATOR.match(line.lstrip(" ,;\t"))):
        return None
    separator = match[1][0] if len(set(match[1])) == 1 and match[1][0] in ",;\t" else match[1]
    fields = [field_name(cell) for cell in line.split(separator)]
    # With bars, `JobID|Submit|Elapsed` is sacct's even though it lacks a size.
    telling = not _TELLING.isdisjoint(fields) or ("|" in separator and set(fields) - {""} <= _KNOWN)
    if telling and names_fields(fields):
        return Layout(fields, separator, row + 1, True)
    return None


def _fits(fields: Sequence[str], cells: Sequence[str]) -> bool:
    pairs = zip(fields, cells, strict=False)
    return all(_SHAPES[field].fullmatch(cell.strip()) for field, cell in pairs if field in _SHAPES)


def _headerless(line: str, row: int) -> Layout | None:
    """Also as a spreadsheet saves it again."""
    for separator in "|\t;,":
        if line.count(separator) < len(_HEADERLESS[-1]) - 1:
            continue
        quoted = separator != "|" or line[0] == '"'
        cells = split_line(line, separator) if quoted else line.split(separator)
        for fields in _HEADERLESS:
            named = dict(zip(fields, cells, strict=False))
            if len(cells) >= len(fields) and named["submit"].strip() and _fits(fields, cells):
                return Layout(fields, separator, row, False)
    return None


def layout_of(head: list[str]) -> Layout | None:
    """None unless the file that begins so is sacct's."""
    lines = islice(((row, line) for row, line in enumerate(head, 1) if line.strip()), _TITLE_LINES)
    for place, (row, line) in enumerate(lines):
        if layout := _header(line, row):
            return layout
        if layout := _headerless(line, row):
            return layout
        if _STAMP.search(line) and line.count("|") > 1:
            return None if place else Layout([], "|", row, False)
    return None


class Cutter:
    """Yields each record's row and its cells, one for each field. `doubts` counts those with several readings."""

    def __init__(self, name: str, layout: Layout, used: Iterable[str]) -> None:
        self._name, self._layout, self._width = name, layout, len(layout.fields)
        self._free = [i for i, field in enumerate(layout.fields) if field in _FREE]
        self._spans = [range(a + 1, b) for a, b in pairwise([*self._free, self._width])]
        self._used = [layout.fields.index(field) for field in used]
        self.doubts: Counter[str] = Counter()

    def _split(self, line: str) -> list[str]:
        separator = self._layout.separator
        # A spreadsheet quotes cells and sacct does not, so quotes count only where they give the right width.
        if '"' in line and len(separator) == 1 and (line[0] == '"' or separator != "|"):
            try:
                if len(cells := next(csv.reader([line], delimiter=separator, strict=True))) == self._width:
                    return cells
            except csv.Error:
                pass
        return line.split(separator)

    def _join(self, cells: list[str], shifts: list[int]) -> list[str]:
        """`shifts` has, for each field of free text, the stray separators up to its end."""
        joined: list[str] = []
        position = 0
        for index, shift in zip(self._free, shifts, strict=True):
            begin = position + index - len(joined)
            joined += cells[position:begin]
            position = index + shift + 1
            joined.append(self._layout.separator.join(cells[begin:position]))
        return joined + cells[position:]

    def _readings(self, cells: list[str]) -> list[list[int]] | None:
        """For the fields after each free text, the numbers of stray separators before them that make sense."""
        fields, extra = self._layout.fields, len(cells) - self._width
        if not 0 <= extra <= MAX_STRAY_SEPARATORS or not _fits(fields[: self._free[0]], cells):
            return None
        choices = [[0]]
        for span in self._spans:
            shifts = range(extra if span is self._spans[-1] else choices[-1][0], extra + 1)
            names = fields[span.start : span.stop]
            choices.append([s for s in shifts if _fits(names, cells[span.start + s : span.stop + s])])
            if not choices[-1]:
                return None
        for i in reversed(range(1, len(choices) - 1)):
            choices[i] = [shift for shift in choices[i] if shift <= choices[i + 1][-1]]
        return choices[1:]

    def _choose(self, cells: list[str], choices: list[list[int]]) -> list[int]:
        """Where several fit, the one that fills the fields in use most, since scraps of text are short."""
        shifts = [0]
        for span, fitting in zip(self._spans, choices, strict=True):
            used = [i for i in self._used if i in span]
            self.doubts.update(
                self._layout.fields[i] for i in used if len({cells[i + s] for s in fitting}) > 1
            )
            shifts.append(
                max((sum(len(cells[i + s]) for i in used), s) for s in fitting if s >= shifts[-1])[1]
            )
        return shifts[1:]

    def _mend(self, row: int, cells: list[str]) -> list[str]:
        if len(cells) - self._width > MAX_STRAY_SEPARATORS:
            raise bad_row(
                self._name, row, f"its text is over the limit of {MAX_STRAY_SEPARATORS:,} separators"
            )
        if self._free and (readings := self._readings(cells)):
            return self._join(cells, self._choose(cells, readings))
        if len(cells) > self._width and not any(cells[self._width :]):
            return cells[: self._width]
        raise self._misfit(row, len(cells))

    def _misfit(self, row: int, found: int) -> ValueError:
        cause = "the file is cut off or damaged"
        if found > self._width:
            cause = "run sacct with a --delimiter that no field holds"
        return bad_row(self._name, row, f"a row has {self._width} fields, but this has {found}: {cause}")

    def _lines(self, blocks: Iterable[Block]) -> Iterator[tuple[int, list[str]]]:
        fields, blank = self._layout.fields, self._layout.separator + ' \t"'
        for block in blocks:
            for row, line in enumerate(block.lines, block.first):
                if row < self._layout.row or not line.strip(blank):
                    continue
                cells = self._split(line)
                # Outputs that were joined end to end repeat the header.
                if field_name(cells[0]) != fields[0] or list(map(field_name, cells)) != fields:
                    yield row, cells

    def _continues(self, held: list[str], cells: list[str]) -> bool:
        """Whether a line is the rest of a text that had a line end in it."""
        if len(held) >= self._width and len(cells) >= self._width:
            return False
        if not self._free or len(held) <= self._free[0] or self._readings(cells):
            return False
        if not self._readings(held):
            return True
        # After a whole record, only its last field can go on, and not with what starts like a record.
        first = self._layout.fields[0]
        return self._free[-1] == self._width - 1 and first in _SHAPES and not _fits([first], cells)

    def records(self, blocks: Iterable[Block]) -> Iterator[tuple[int, list[str]]]:
        first, length = 0, 0
        held: list[str] = []
        for row, cells in self._lines(blocks):
            if held and self._continues(held, cells):
                length += sum(map(len, cells)) + len(cells)
                if length > MAX_LINE_LENGTH or row - first > 1000:
                    raise bad_row(
                        self._name, first, "the row is damaged, or is over the limit of 1,000 lines"
                    )
                held = [*held[:-1], f"{held[-1]} {cells[0]}", *cells[1:]]
                continue
            if held:
                yield first, held if len(held) == self._width else self._mend(first, held)
            first, held, length = row, cells, 0
        if held:
            yield first, held if len(held) == self._width else self._mend(first, held)
