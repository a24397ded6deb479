"""Any table as named columns: delimited text, Parquet, or an object in memory."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched.formats.tables._column import TEXT, Column, as_text
from gangsched.formats.tables._header import MAX_COLUMNS, find_header, key
from gangsched.formats.text import _text

__all__ = ["Table", "counted", "from_blocks", "from_memory", "is_parquet", "key", "read_table"]

# Says, from a column's key, whether the reader knows it. That is how the header is told from a title.
Known = Callable[[str], object]


def _none(key: str) -> bool:
    return False


def counted(rows: Any, verb: str, reason: str) -> list[str]:
    """A note such as "2 rows were dropped: no size.", or none."""
    return [f"{rows:,} {'row was' if rows == 1 else 'rows were'} {verb}: {reason}."] if rows else []


@dataclass
class Table:
    """Columns by key. Each holds numbers, numpy times or unparsed text: `_cells` and `_times` read them all.

    `rows` numbers each entry: by its line in a text file, and otherwise from 1.
    """

    name: str
    headers: dict[str, str]  # Every column's key and its spelling, also of those that were not kept.
    columns: dict[str, Column]
    rows: NDArray[np.int64]
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None
    decimal: str | None = None  # "." or ",", once it is known

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, *keys: str) -> str | None:
        """The first of these that the table has."""
        return next((each for each in keys if each in self.columns), None)

    def text(self, column: str) -> Column:
        """Without surrounding space. A missing value is empty."""
        return as_text(self.columns[column])

    def bad(self, index: Any, cause: str) -> ValueError:
        return _text.bad_row(self.name, int(self.rows[index]), cause)

    def bad_cell(self, column: str, index: Any, rule: str) -> ValueError:
        cell = as_text(self.columns[column][index : index + 1])[0].strip()
        return self.bad(index, f"{self.headers[column]!r} must be {rule}, not {cell[:60]!r}")

    def require(self, column: str, good: NDArray[np.bool_], rule: str) -> None:
        if not good.all():
            raise self.bad_cell(column, int(good.argmin()), rule)


def from_blocks(
    name: str,
    blocks: Iterable[_text.Block],
    known: Known,
    *,
    keep_all: bool = False,
    numeric: Known = _none,
    dated: Known = _none,
    advice: str = "",
) -> Table:
    """Keeps the known columns, or all. For speed, plain numbers and dates are parsed at once in those so marked."""
    from gangsched.formats.tables import _arrow, _delimited  # They load pyarrow.

    header, rest = find_header(name, iter(blocks), known, advice)
    headers = _keys(name, header.cells, known)
    kept = {i: k for i, k in enumerate(headers) if keep_all or known(k)}
    rows = _delimited.Rows(name, header, rest, kept)
    columns = {}
    for i, k in kept.items():
        plain = rows.tidy and bool(numeric(k))
        points = plain and header.delimiter != ";"  # Where a point may group thousands, only text can tell.
        columns[k] = _arrow.column(rows.chunks.pop(i), integers=plain, decimals=points, dates=bool(dated(k)))
    _arrow.give_memory_back()
    notes = [note for (verb, reason), count in rows.oddities.items() for note in counted(count, verb, reason)]
    return Table(name, headers, columns, rows.lines, notes, header.delimiter)


def _keys(name: str, cells: Sequence[object], known: Known) -> dict[str, str]:
    if len(cells) > MAX_COLUMNS:
        raise ValueError(f"{name}: the table is over the limit of {MAX_COLUMNS:,} columns")
    headers: dict[str, str] = {}
    for position, cell in enumerate(map(str, cells), 1):
        each = key(cell)
        if each in headers and known(each):
            raise ValueError(f"{name}: two columns are called {cell.strip()!r}: rename or remove one")
        headers[each if each and each not in headers else f"#{position}"] = cell.strip()
    return headers


def _column(name: str, header: object, values: Any) -> Column:
    if np.ma.is_masked(values):
        values = values.tolist()
    array = np.fromiter(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    if array.ndim != 1:
        raise ValueError(f"{name}: the column {header!r} must have one value for each row")
    if array.dtype.kind in "iufmM":
        return array
    if array.dtype.kind in "UT":
        return np.strings.strip(array.astype(TEXT))
    items = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in array.tolist()]
    cells = ["" if item is None else str(item).strip() for item in items]
    absent = ("nan", "NaT", "<NA>")
    return np.array(
        ["" if c in absent and not isinstance(i, str) else c for c, i in zip(cells, items, strict=True)], TEXT
    )


def from_memory(source: Any, known: Known, *, keep_all: bool = False, name: str = "the table") -> Table:
    """A mapping of columns, a list of records, a structured array, or a pandas, Polars or Arrow table."""
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        fields = dict.fromkeys(each for row in source for each in row)
        _keys(name, list(fields), known)  # Before every field is given a cell in every row.
        source = {each: [row.get(each) for row in source] for each in fields}
    if isinstance(source, Mapping):
        names: Any = source
    elif isinstance(source, np.ndarray):
        names = source.dtype.names
    else:
        names = getattr(source, "column_names", None) or getattr(source, "columns", None)
    if names is None:
        raise TypeError(f"source must be a path or a table with named columns, not {source!r:.60}")
    names = list(names)
    headers = _keys(name, names, known)
    given = {k: (n, source[n]) for k, n in zip(headers, names, strict=True) if keep_all or known(k)}
    index = getattr(source, "index", None)
    if (
        isinstance(label := getattr(index, "name", None), str)
        and key(label) not in headers
        and known(key(label))
    ):
        headers[key(label)], given[key(label)] = label, (label, index)
    columns = {each: _column(name, *pair) for each, pair in given.items()}
    lengths = {headers[each]: len(column) for each, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"{name}: the columns differ in length: {lengths}")
    return Table(name, headers, columns, np.arange(1, max(lengths.values(), default=0) + 1), decimal=".")


def is_parquet(name: str) -> bool:
    """A pipe is not, since a look would use it up."""
    if not os.path.isfile(name):
        return False
    with open(name, "rb") as file:
        head = file.read(5)
    return head[:4] == b"PAR1" and not head[4:].isalnum()


def _from_parquet(name: str, known: Known, keep_all: bool) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        with open(name, "rb") as stream:
            file = pyarrow.parquet.ParquetFile(stream)
            about = file.metadata
            if about.num_rows > _text.MAX_LINES:
                raise ValueError(f"{name}: the file is over the limit of {_text.MAX_LINES:,} rows")
            if (
                sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
                > _text.MAX_CHARACTERS
            ):
                raise ValueError(f"{name}: the data is over the limit of {_text.MAX_CHARACTERS:,} bytes")
            names = file.schema_arrow.names
            headers = _keys(name, names, known)
            data = file.read([each for each in names if keep_all or known(key(each))], use_threads=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"{name}: the Parquet data is cut off or damaged ({error})") from None
    table = from_memory({n: data[n] for n in data.column_names}, known, keep_all=keep_all, name=name)
    table.headers = headers | table.headers
    return table


def read_table(source: Any, known: Known, *, keep_all: bool = False) -> Table:
    """From a path or from memory."""
    if not isinstance(source, str | bytes | os.PathLike):
        return from_memory(source, known, keep_all=keep_all)
    name = _text.name_of(source)
    if is_parquet(name):
        return _from_parquet(name, known, keep_all)
    with closing(_text.read_blocks(name)) as blocks:
        return from_blocks(name, blocks, known, keep_all=keep_all)
