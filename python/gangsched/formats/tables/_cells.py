"""Reads a table's text as numbers, a whole column at a time.

Cells that differ only in their digits have one layout, such as "0,000.00". A column has few layouts, so each is
parsed once, and numpy picks the digits out of all its cells.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched.formats.tables._column import TEXT, Column
from gangsched.formats.tables._table import Table

Numbers = NDArray[np.float64]

MISSING = frozenset(
    [
        "",
        "-",
        "--",
        "?",
        "na",
        "n/a",
        "#n/a",
        "<na>",
        "nan",
        "nat",
        "null",
        "(null)",
        "none",
        "nil",
        "unknown",
        "\\n",
    ]
)
_LONGEST = 64
_ROWS_AT_A_TIME = 2**16
_FOLD = bytes.maketrans(b"123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", b"000000000abcdefghijklmnopqrstuvwxyz")
_PLAIN = str.maketrans("\xa0\u202f\u2009\u2212\u2019\u2013\u2014\xb5", "   -'--u")
_NUMBER = {
    mark: re.compile(rf"([+-]?)(0{{1,3}}(?:[{group} '_]000)+|0*)(?:[{mark}](0*))?(?:e([+-]?)(0{{1,3}}))?")
    for mark, group in (".,", ",.")
}
_EITHER = re.compile(r"[+-]?0{1,3}[.,]000")


class Layout(NamedTuple):
    form: str  # In lower case, with 0 for each digit.
    rows: NDArray[np.intp]
    characters: NDArray[np.uint8]  # A row for each cell.

    def digits(self, span: tuple[int, int]) -> Numbers:
        """The whole number that the digits in that part spell, whatever lies between them. 0 if there are none."""
        total = np.zeros(len(self.rows))
        for place in range(*span):
            if self.form[place] == "0":
                total *= 10
                total += self.characters[:, place] & 15
        return total

    def decimal(self, whole: tuple[int, int], fraction: tuple[int, int]) -> Numbers:
        scale = 10.0 ** (fraction[1] - fraction[0])
        if scale == 1:
            return self.digits(whole)
        if fraction[1] - whole[0] <= 16:  # One exact division, so that the result is float()'s.
            return self.digits((whole[0], fraction[1])) / scale
        return self.digits(whole) + self.digits(fraction) / scale


def _ascii(text: Column) -> NDArray[np.bytes_]:
    # A cell that is cut here is longer than any layout that parses.
    width = int(np.clip(np.strings.str_len(text).max(), 1, _LONGEST))
    try:
        return text.astype(f"S{width}")
    except UnicodeError:
        return np.array(
            [cell.translate(_PLAIN).encode("ascii", "replace") for cell in text.tolist()], f"S{width}"
        )


def layouts(text: Column) -> Iterator[Layout]:
    """Of the cells that are not missing. Each form is stripped, and may come more than once."""
    for first in range(0, len(text), _ROWS_AT_A_TIME):
        cells = _ascii(text[first : first + _ROWS_AT_A_TIME])
        characters = cells.view(np.uint8).reshape(len(cells), -1)
        folded = cells.tobytes().translate(_FOLD)
        forms = np.frombuffer(folded, cells.dtype)
        if folded == folded[: cells.itemsize] * len(cells):
            groups = [np.arange(len(cells))]
        else:
            order = np.argsort(forms, kind="stable")
            groups = np.split(order, np.flatnonzero(forms[order[1:]] != forms[order[:-1]]) + 1)
            groups.sort(key=lambda rows: int(rows[0]))
        for rows in groups:
            whole = forms[rows[0]].decode()
            # Spreadsheets keep a cell as text by a leading apostrophe.
            form = "!" if len(whole) == _LONGEST else whole.lstrip(" \t'").rstrip()
            if form not in MISSING:
                chosen = characters if len(groups) == 1 else characters[rows]
                yield Layout(form, rows + first, chosen[:, max(whole.find(form), 0) :])


def _marks_shown(layout: Layout) -> set[str]:
    """The decimal mark, if these cells can be read only one way."""
    marks = {mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(layout.form)}
    if _EITHER.fullmatch(layout.form) and (layout.characters[:, layout.form.index("0")] == ord("0")).any():
        return {layout.form[-4]}
    return marks if len(marks) == 1 else set()


def _decimal_mark(table: Table, column: str, layout: Layout) -> str:
    """For cells such as 1,234. The column itself is asked first, then the others."""
    mark = layout.form[-4]
    if table.decimal is not None:
        return table.decimal
    if mark == "." and table.delimiter == ",":
        return mark
    for each in dict.fromkeys([column, *table.columns]):
        if table.columns[each].dtype == TEXT:
            found = list(layouts(table.columns[each]))
            if len(shown := set().union(*map(_marks_shown, found))) == 1:
                table.decimal = shown.pop()
                return table.decimal
            if each == column and any(re.fullmatch("0{4,}", other.form) for other in found):
                return mark  # Thousands are not grouped here.
    if table.delimiter == "," or (mark == "." and table.delimiter != ";"):
        return "."
    cell = table.columns[column][layout.rows[0]].strip()
    raise table.bad(
        layout.rows[0],
        f"in {table.headers[column]!r}, the {mark!r} of {cell!r} may mark decimals or thousands:"
        " pass --decimal point or --decimal comma (in Python, decimal='.' or ',')",
    )


def as_number(table: Table, column: str, layout: Layout) -> Numbers | None:
    """None if these cells are not plain numbers."""
    if "0" not in layout.form:
        return None
    marks = _marks_shown(layout) or {
        _decimal_mark(table, column, layout) if _EITHER.fullmatch(layout.form) else "."
    }
    match = _NUMBER[marks.pop()].fullmatch(layout.form)
    if match is None:
        return None
    values = layout.decimal(match.span(2), match.span(3))
    if match[5]:
        with np.errstate(over="ignore", invalid="ignore"):
            scale = 10 ** np.minimum(layout.digits(match.span(5)), 308)
            values = values / scale if match[4] == "-" else values * scale
        if match[4] != "-" and len(match[3] or "") <= 15:  # 1.1e2 is 110 exactly.
            values = np.where(np.isclose(values, np.rint(values), 4e-16, 0), np.rint(values), values)
    return -values if match[1] == "-" else values


def numbers(table: Table, column: str) -> Numbers:
    """With NaN for a missing value. Any other cell that is not a number is an error that names its row."""
    cells = table.columns[column]
    if cells.dtype.kind in "iuf":
        return cells.astype(np.float64)
    values = np.full(len(cells), np.nan)
    for layout in layouts(table.text(column)):
        if (found := as_number(table, column, layout)) is None:
            raise table.bad_cell(column, layout.rows[0], "a number")
        values[layout.rows] = found
    return values
