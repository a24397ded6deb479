"""Splits delimited text into columns. numpy takes the regular blocks, and the csv module the others."""

import csv
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched.formats.text._text import Block, bad_row

MAX_COLUMNS = 10_000
MAX_TITLE_LINES = 200
MAX_MISSING_CELLS = 1_000_000  # Besides the first 100 that each row lacks.
TEXT = np.dtypes.StringDType()
Column = NDArray[Any]

_DELIMITERS = ",;\t| "  # A space stands for any run of them.
_INTEGER = re.compile(r" *-?(?:0|[1-9][0-9]{0,17}) *")
_DECIMAL = re.compile(r" *-?[0-9]+\.[0-9]+ *")
_TOTAL = re.compile(r"\W*(?:grand |sub)?(?:totals?|sum)[\s:\"]*(?:[,;\t|]|$)", re.I)


class Header(NamedTuple):
    cells: list[str]
    delimiter: str
    line: str


def key(header: str) -> str:
    """ "Submit Time (s)" and "submitTime_s" are both submit_time_s."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", header)
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_")


def as_text(values: Column) -> Column:
    if values.dtype.kind != "f":
        return values if values.dtype == TEXT else values.astype(TEXT)
    text = values.astype(TEXT)
    whole = (values == np.floor(values)) & (np.abs(values) < 2**63)
    text[whole] = values[whole].astype(np.int64).astype(TEXT)
    text[np.isnan(values)] = ""
    return text


def split_line(line: str, delimiter: str) -> list[str]:
    try:
        line = line.strip() if delimiter == " " else line
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def best_header(lines: list[str], known: Callable[[str], object]) -> tuple[int, Header] | None:
    """The line, and the way to split it, that give the most known names. Prose must be mostly names."""
    best, most = None, (0, False)
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            if delimiter not in line and delimiter != ",":
                continue
            cells = split_line(line, delimiter)
            names = len({k for cell in cells[:MAX_COLUMNS] if known(k := key(cell[:200]))})
            if delimiter == " " and (2 * names <= len(cells) or any(d in line for d in ",;\t|")):
                continue
            if names and (score := (names, not line.startswith("#"))) > most:
                best, most = (index, Header(cells, delimiter, line)), score
    return best


def first_lines(blocks: Iterator[Block]) -> list[str]:
    """Whole blocks, enough to hold any header."""
    lines: list[str] = []
    for block in blocks:
        lines += block.lines
        if len(lines) >= MAX_TITLE_LINES or sum(map(len, lines)) > 2**20:
            break
    return lines


def find_header(
    name: str, blocks: Iterator[Block], known: Callable[[str], object], advice: str
) -> tuple[Header, Iterator[Block]]:
    """The header, and the blocks below it."""
    lines = first_lines(blocks)
    if (found := best_header(lines, known)) is None:
        first = next((line.strip() for line in lines if line.strip()), None)
        if first is None:
            raise ValueError(f"{name}: the file is empty")
        raise ValueError(
            f"{name}: no header with known column names was found; the file starts {first[:80]!r}{advice}"
        )
    index, header = found
    return header, chain([Block(index + 2, "\n".join(lines[index + 1 :]))], blocks)


class _Reader:
    def __init__(self, name: str, header: Header, blocks: Iterator[Block], kept: dict[int, bool]) -> None:
        self.name, self.header, self.blocks, self.kept = name, header, blocks, kept
        self.width = len(header.cells)
        self.named = max(i + 1 for i, cell in enumerate(header.cells) if cell.strip())
        self.oddities: Counter[tuple[str, str]] = Counter()
        self.short: list[int] = []
        self.positions, self.missing = sorted(kept), 0

    def _kind(self, cells: list[str]) -> str:
        """Where a point may group thousands, only text keeps enough to tell."""
        others = [cell for cell in cells if not _INTEGER.fullmatch(cell)]
        if not others:
            return "i8"
        return "f8" if self.header.delimiter != ";" and all(map(_DECIMAL.fullmatch, others)) else "O"

    def regular(self, block: Block) -> tuple[list[Column], Column] | None:
        """None unless each line is one full row."""
        lines, delimiter = block.lines, self.header.delimiter
        sample = [split_line(line, delimiter) for line in lines[:: len(lines) // 16 + 1]]
        if delimiter == " " or lines[-1].count('"') % 2 or any(len(row) != self.width for row in sample):
            return None
        if any(_TOTAL.match(line) for line in lines[-3:]):
            return None
        if '"' in (text := "".join(lines)) and ' "' in text:  # numpy does not see a quote after a space.
            return None
        kinds = ["U1"] * self.width
        for i, numeric in self.kept.items():
            kinds[i] = self._kind([row[i] for row in sample]) if numeric else "O"
        if not {"i8", "f8"} & {*kinds} and (self.header.line in lines or any(map(self._blank, lines))):
            return None
        attempts = [kinds, ["O" if kind == "i8" else kind for kind in kinds]]
        if "O" in kinds and text.isascii():  # Bytes are quicker than objects, if no cell outgrows them.
            widths = [min(max(map(len, cells)) + 8, 128) for cells in zip(*sample, strict=True)]
            attempts.insert(
                0, [f"S{w}" if kind == "O" else kind for kind, w in zip(kinds, widths, strict=True)]
            )
        for attempt in attempts:
            try:
                fields = [(str(i), kind) for i, kind in enumerate(attempt)]
                table = np.loadtxt(lines, fields, delimiter=delimiter, comments=None, quotechar='"', ndmin=1)
            except (ValueError, DeprecationWarning):
                if self.header.line in lines or any(map(self._blank, lines)):
                    return None
                continue
            columns = [table[str(i)] for i in self.kept]
            if any(
                c.dtype.kind == "S" and np.strings.str_len(c).max(initial=0) == c.itemsize for c in columns
            ):
                continue
            columns = [each.astype(TEXT if each.dtype.kind in "OS" else each.dtype) for each in columns]
            if len(table) != len(lines):
                return None
            if " " in text or not text.isascii() or (delimiter != "\t" and "\t" in text):
                columns = [np.strings.strip(each) if each.dtype == TEXT else each for each in columns]
            return columns, np.arange(block.first, block.first + len(lines))
        return None

    @staticmethod
    def _blank(line: str) -> bool:
        """Or a rule under a header."""
        return not line.strip(' \t\xa0,;|"-=+:') or line.startswith("```")

    def _records(self, block: Block) -> Iterator[tuple[int, list[str]]]:
        """A quoted cell can run on into the next block, which is then read here too."""
        pending, row, delimiter = block.lines[::-1], block.first, self.header.delimiter

        def lines() -> Iterator[str]:
            while True:
                while not pending:
                    if (following := next(self.blocks, None)) is None:
                        raise bad_row(
                            self.name, row, "a quote is never closed: the file is cut off or damaged"
                        )
                    pending.extend(reversed(following.lines))
                yield (pending.pop().strip() if delimiter == " " else pending.pop()) + "\n"

        reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
        while pending:
            row = block.first + reader.line_num
            try:
                yield row, next(reader)
            except csv.Error as error:
                raise bad_row(
                    self.name, row, f"a cell is too long, or a quote is never closed ({error})"
                ) from None

    def _skip(self, cells: list[str]) -> str | None:
        if cells == self.header.cells:
            return "a repeat of the header"
        if _TOTAL.fullmatch(cells[0]):
            return "a total"
        if len(cells) < self.named and cells[0].startswith("#"):
            return "a comment"
        if (
            self.named > 2
            and not "".join(cells[1:]).strip()
            and re.search(r"[^\W\d] +\S|\d +[^\W\d]", cells[0])
        ):
            return "a remark"
        return None

    def _count_missing(self, row: int, cells: list[str]) -> None:
        """Short rows under a very wide header would make a huge table of a small file."""
        self.missing += max(0, len(self.positions) - bisect_left(self.positions, len(cells)) - 100)
        if self.missing > MAX_MISSING_CELLS:
            raise bad_row(
                self.name, row, f"the rows are over the limit of {MAX_MISSING_CELLS:,} missing cells"
            )

    def irregular(self, block: Block) -> tuple[list[Column], Column]:
        records, rows = [], []
        for row, cells in self._records(block):
            if self._blank("".join(cells)):
                continue
            if reason := self._skip(cells):
                self.oddities["dropped", reason] += 1
                continue
            if "".join(cells[self.width :]).strip():
                cause = f"the header has {self.width} cells, but this row has {len(cells)}"
                raise bad_row(self.name, row, f"{cause}: quote any cell that holds {self.header.delimiter!r}")
            if len(cells) < self.named:
                if self.header.delimiter == " ":
                    raise bad_row(
                        self.name, row, f"the header has {self.named} cells, but this row has {len(cells)}"
                    )
                self.short.append(row)
            if len(cells) < self.width:
                self._count_missing(row, cells)
            records.append(cells)
            rows.append(row)
        columns = [
            np.array([cells[i].strip() if i < len(cells) else "" for cells in records], TEXT)
            for i in self.kept
        ]
        return columns, np.array(rows, np.int64)


def _joined(parts: list[Column]) -> Column:
    if any(part.dtype == TEXT for part in parts):
        parts = list(map(as_text, parts))
    return np.concatenate(parts) if parts else np.zeros(0, TEXT)


def read_rows(
    name: str, header: Header, blocks: Iterator[Block], kept: dict[int, bool]
) -> tuple[dict[int, Column], NDArray[np.int64], Counter[tuple[str, str]]]:
    """The kept columns by position, each row's line, and counts of what was done to odd rows, and why."""
    reader = _Reader(name, header, blocks, kept)
    parts: dict[int, list[Column]] = {i: [] for i in kept}
    lines = [np.zeros(0, np.int64)]
    for block in blocks:
        if block.lines:
            columns, numbers = reader.regular(block) or reader.irregular(block)
            lines.append(numbers)
            for i, column in islice(zip(kept, columns, strict=True), None if len(numbers) else 0):
                parts[i].append(column)
    rows = np.concatenate(lines)
    if reader.short and reader.short == rows[-1:].tolist():
        raise bad_row(
            name, reader.short[0], "the last row has fewer cells than the header: the file is cut off"
        )
    reader.oddities["filled with empty cells", "fewer cells than the header"] = len(reader.short)
    return {i: _joined(parts.pop(i)) for i in kept}, rows, reader.oddities
