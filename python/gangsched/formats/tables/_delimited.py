"""Reads the rows below a header with pyarrow's CSV parser, and sets aside those that are not data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from gangsched.formats.tables import _arrow
from gangsched.formats.tables._header import Header
from gangsched.formats.text._text import Block, bad_row, count_line_ends

MAX_CELL_LENGTH = 2**17  # Of a quoted cell that has several lines.
MAX_MISSING_CELLS = 1_000_000  # Besides the first 100 that each row lacks.

_BLANK = ' \t\xa0,;|"-=+:'  # Or a rule under a header.
_TOTAL = re.compile(r"\W*(?:grand |sub)?(?:totals?|sum)[\s:\"]*(?:[,;\t|]|$)", re.I)
_WORDS = re.compile(r"[^\W\d] +\S|\d +[^\W\d]")
# How a blank row or a total can begin, for Arrow's regular expressions.
_ODD_START = r'^(?:[\s\xa0,;|"=+:-]*$|```|\W*(?:grand |sub)?(?:total|sum))'
_TOO_LONG = f"a cell is over the limit of {MAX_CELL_LENGTH:,} characters, or a quote is never closed"
# Put after each block. It is a record of its own, or else it closes a quote that the block left open.
_END = '\n\0"'


class _Records(NamedTuple):
    """Parsed records, all as wide as the header. One that was too wide has all its text in its first cell."""

    columns: list[Any]
    rows: NDArray[np.int64]  # The line on which each starts.
    widths: NDArray[np.int64]  # The cells that each had, not counting empty ones beyond the header's.


class Rows:
    """The kept columns as chunks of Arrow text, each row's line, and counts of what was done to odd rows, and why."""

    def __init__(self, name: str, header: Header, blocks: Iterable[Block], kept: Iterable[int]) -> None:
        self._name, self._header, self._width = name, header, len(header.cells)
        self._named = max(i + 1 for i, cell in enumerate(header.cells) if cell.strip())
        self._missing = 0
        self.chunks: dict[int, list[Any]] = {i: [] for i in kept}
        self.oddities: Counter[tuple[str, str]] = Counter()
        self.tidy = header.delimiter != " "  # Whether each line is one full row, as a program writes it.
        lines, short = [np.zeros(0, np.int64)], []
        for records in self._records(blocks):
            columns, rows, widths = self._data(records)
            if len(rows):
                lines.append(rows)
                short += rows[widths < self._named].tolist()
                for i, chunks in self.chunks.items():
                    chunks.append(columns[i])
        self.lines = np.concatenate(lines)
        if short and short == self.lines[-1:].tolist():
            raise bad_row(name, short[0], "the last row has fewer cells than the header: the file is cut off")
        self.oddities["filled with empty cells", "fewer cells than the header"] = len(short)

    def _parse(self, data: bytes, misfits: list[Any]) -> Any:
        """Arrow takes only records as wide as the header. The others are added to `misfits`."""

        def set_aside(record: Any) -> str:
            misfits.append(record)
            return "skip"

        names = list(map(str, range(self._width)))
        # Arrow's threads may free their input as Python exits, so it must not belong to Python.
        pa.FixedSizeBufferWriter(buffer := pa.allocate_buffer(len(data))).write(data)
        return csv.read_csv(
            pa.BufferReader(buffer),
            csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            csv.ParseOptions(
                delimiter=self._header.delimiter,
                newlines_in_values=data.index(b'"') < len(data) - 1,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    def _unpadded(self, text: str) -> str:
        """Without the spaces before each cell: Arrow sees no quote after one, and no run of them as a delimiter."""
        if (delimiter := self._header.delimiter) == " ":
            text = "\n".join(map(str.strip, text.split("\n")))
            if '"' not in text:
                return re.sub("  +", " ", text)
        elif '"' not in text or ' "' not in text:
            return text
        self.tidy = False
        padding = rf'(?<![^{delimiter}\n])(?: *+("(?:[^"]++|"")*+"?)| ++)'
        return "".join(filter(None, re.split(padding, text)))

    def _fitted(self, record: Any) -> tuple[str, int]:
        """The text of a record of another width, made as wide as the header, and how many cells it had."""
        text, width, delimiter = record.text, record.actual_columns, self._header.delimiter
        if width < self._width:
            return text + delimiter * (self._width - width), width
        start, *extra = text.rsplit(delimiter, width - self._width)
        if all(cell.strip() in ("", '""') for cell in extra):
            return start, self._width
        return '"' + text.replace('"', '""') + '"' + delimiter * (self._width - 1), width

    def _count_missing(self, first: int, misfits: Sequence[Any]) -> None:
        """Short rows under a very wide header would make a huge table of a small file."""
        for record in misfits:
            self._missing += max(0, self._width - record.actual_columns - 100)
            if self._missing > MAX_MISSING_CELLS:
                cause = f"the rows are over the limit of {MAX_MISSING_CELLS:,} missing cells"
                raise bad_row(self._name, first + record.number - 1, cause)

    def _rectangle(self, first: int, data: bytes) -> tuple[list[Any], NDArray[np.int64]]:
        """The columns of all records but the last, which `_END` ends, and the width of each record."""
        misfits: list[Any] = []
        table = self._parse(data, misfits)
        count = len(table) + len(misfits) - 1
        if misfits and misfits[-1].number > count:
            misfits.pop()
        table, widths = table.slice(0, count - len(misfits)), np.full(count, self._width)
        if misfits:
            self.tidy = False
            self._count_missing(first, misfits)
            places = np.array([record.number - 1 for record in misfits])
            texts, widths[places] = zip(*map(self._fitted, misfits), strict=True)
            mended = self._parse(("\n".join(texts) + _END).encode(), [])
            order = np.argsort(np.concatenate([np.delete(np.arange(count), places), places]))
            table = pa.concat_tables([table, mended]).take(_arrow.indices(order))
        return [each.chunk(0) for each in table.combine_chunks().columns] if count else [], widths

    def _allow_for_line_ends(self, columns: list[Any], starts: NDArray[np.int64]) -> None:
        """Moves each record's start down by the line ends in the quoted cells above it."""
        self.tidy = False
        for cells in columns:
            starts[1:] += np.cumsum(_arrow.values(pc.count_substring(cells, "\n"), "i4"))
        for cells in columns:
            if (long := _arrow.values(pc.utf8_length(cells), "i4") > MAX_CELL_LENGTH).any():
                raise bad_row(self._name, starts[long.argmax()], _TOO_LONG)

    def _records(self, blocks: Iterable[Block]) -> Iterator[_Records]:
        """A record whose quote is open at the end of a block is parsed again with the next."""
        rest = None
        for block in blocks:
            first, text = block if rest is None else (rest.first, f"{rest.text}\n{block.text}")
            data = (self._unpadded(text) + _END).encode()
            columns, widths = self._rectangle(first, data)
            starts, lines = np.arange(first, first + len(widths) + 1), count_line_ends(data)
            if len(widths) != lines:
                self._allow_for_line_ends(columns, starts)
            rows, done = starts[:-1], int(starts[-1]) - first
            if columns:
                tabs = self._header.delimiter != "\t" and "\t" in text
                if done > len(widths) or not text.isascii() or " " in text or tabs:
                    columns = list(map(pc.utf8_trim_whitespace, columns))
                yield _Records(columns, rows, widths)
            rest = Block(first + done, text.split("\n", done)[-1]) if done < lines else None
            if rest is not None and len(rest.text) > MAX_CELL_LENGTH:
                raise bad_row(self._name, rest.first, _TOO_LONG)
        if rest is not None:
            raise bad_row(self._name, rest.first, "a quote is never closed: the file is cut off or damaged")

    def _why_not_data(self, cells: list[str], width: int) -> str | None:
        """Empty for a blank row, which is not worth a note."""
        if not (text := "".join(cells)).strip(_BLANK) or text.startswith("```"):
            return ""
        if cells == [cell.strip() for cell in self._header.cells]:
            return "a repeat of the header"
        if (_TOTAL.match if width > self._width else _TOTAL.fullmatch)(cells[0]):
            return "a total"
        if width < self._named and cells[0].startswith("#"):
            return "a comment"
        if self._named > 2 and width <= self._width and text == cells[0] and _WORDS.search(text):
            return "a remark"
        return None

    def _data(self, records: _Records) -> _Records:
        """The records that are data. Only those that could be something else are looked at one by one."""
        first, *others = records.columns
        suspect = records.widths != self._width
        if others:
            suspect |= _arrow.all_empty(others)
        title = self._header.cells[0].strip()
        if title[-1:].isdigit() or not _arrow.end_in_digits(first):  # Most tables begin with an id or a time.
            suspect |= _arrow.matches(first, _ODD_START) | _arrow.equal(first, title)
        if not len(places := np.flatnonzero(suspect)):
            return records
        taken = [cells.take(_arrow.indices(places)).to_pylist() for cells in records.columns]
        reasons = {
            place: self._why_not_data(cells, records.widths[place])
            for place, *cells in zip(places.tolist(), *taken, strict=True)
        }
        self.tidy &= not any(
            reason is not None and (reason != "a total" or place >= len(first) - 3)
            for place, reason in reasons.items()
        )
        keep = np.ones(len(first), bool)
        for place, reason in reasons.items():
            if reason is None:
                self._check_width(records.rows[place], records.widths[place])
            elif not self.tidy:  # Amid tidy rows, "sum" is a name.
                keep[place] = False
                self.oddities["dropped", reason] += bool(reason)
        if keep.all():
            return records
        chosen = _arrow.indices(np.flatnonzero(keep))
        return _Records(
            [cells.take(chosen) for cells in records.columns], records.rows[keep], records.widths[keep]
        )

    def _check_width(self, row: int, width: int) -> None:
        if width > self._width:
            cause = f"the header has {self._width} cells, but this row has {width}"
            raise bad_row(self._name, row, f"{cause}: quote any cell that holds {self._header.delimiter!r}")
        if width < self._named and self._header.delimiter == " ":
            raise bad_row(self._name, row, f"the header has {self._named} cells, but this row has {width}")
