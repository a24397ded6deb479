"""Turns pyarrow's columns of text into numpy's.

pyarrow's own conversions import pandas wherever it is installed, which takes longer than reading most tables. So
these read Arrow's buffers: https://arrow.apache.org/docs/format/Columnar.html
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gangsched.formats.tables._column import TEXT, Column

_WIDEST_PADDED = 128
_INTEGER = re.compile(r"-?[0-9]+")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,17}|[0-9]+\.[0-9]+)")
_ISO_8601 = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:]{5,8}(Z|[+-][0-9:]+)?")


def values(array: Any, dtype: str) -> Column:
    """Of an array of a fixed width that has no nulls."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def indices(rows: NDArray[np.intp]) -> Any:
    return pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))])


def lengths(cells: Any) -> NDArray[np.int32]:
    """In bytes."""
    offsets = _offsets(cells)
    return offsets[1:] - offsets[:-1]


def matches(cells: Any, pattern: str) -> NDArray[np.bool_]:
    return values(pc.match_substring_regex(cells, pattern, ignore_case=True).cast(pa.int8()), "?")


def equal(cells: Any, text: str) -> NDArray[np.bool_]:
    starts = values(pc.starts_with(cells, text).cast(pa.int8()), "?")
    return np.asarray(starts & (lengths(cells) == len(text.encode())))


def all_empty(columns: Sequence[Any]) -> NDArray[np.bool_]:
    """The rows that have nothing in any of these columns."""
    empty = np.ones(len(columns[0]), bool)
    for cells in columns:
        empty &= lengths(cells) == 0
        if not empty.any():
            break
    return empty


def end_in_digits(cells: Any) -> bool:
    if lengths(cells).min() == 0:
        return False
    return bool((_bytes(cells).take(_offsets(cells)[1:] - 1) - ord("0") < 10).all())


def _offsets(cells: Any) -> NDArray[np.int32]:
    return np.frombuffer(cells.buffers()[1], np.int32, cells.offset + len(cells) + 1)[cells.offset :]


def _bytes(cells: Any) -> NDArray[np.uint8]:
    return np.frombuffer(cells.buffers()[2], np.uint8)


def _text(chunks: Sequence[Any]) -> Column:
    column, first = np.empty(sum(map(len, chunks)), TEXT), 0
    for cells in chunks:
        width = int(lengths(cells).max())
        if 0 < width <= _WIDEST_PADDED and _bytes(cells).max() < 128:  # No Python string need be made.
            padded = pc.ascii_rpad(cells, width, "\0")
            column[first : first + len(cells)] = _bytes(padded)[: width * len(cells)].view(f"S{width}")
        else:
            column[first : first + len(cells)] = cells.to_pylist()
        first += len(cells)
    return column


def _cast(chunks: Sequence[Any], kind: Any, dtype: str) -> Column:
    return np.concatenate([values(cells.cast(kind), dtype) for cells in chunks])


def _keep_their_spelling(cells: Any) -> bool:
    """Whether integers would be written again as these are. 007 may be a name, and Arrow also takes 0x1F."""
    sizes = lengths(cells)
    if sizes.min() == 0 or sizes.max() > 18:
        return False
    return not ((_bytes(cells).take(_offsets(cells)[:-1]) == ord("0")) & (sizes > 1)).any()


def _sample(chunks: Sequence[Any]) -> list[str]:
    some = chunks[:: len(chunks) // 4 + 1]
    return [cells[i].as_py() for cells in some for i in range(0, len(cells), len(cells) // 16 + 1)]


def column(chunks: Sequence[Any], *, integers: bool, decimals: bool, dates: bool) -> Column:
    """As one of the allowed types if every cell is plainly of it, which is quick. Otherwise as text."""
    sample = _sample(chunks)
    try:
        if not sample:
            return np.zeros(0, TEXT)
        if all(map(_INTEGER.fullmatch, sample)):
            if integers and all(map(_keep_their_spelling, chunks)):
                return _cast(chunks, pa.int64(), "i8")
        elif decimals and all(map(_DECIMAL.fullmatch, sample)):
            return _cast(chunks, pa.float64(), "f8")
        elif dates and (date := _ISO_8601.fullmatch(sample[0])):
            return _cast(chunks, pa.timestamp("s", "UTC" if date[1] else None), "M8[s]")
    except pa.ArrowInvalid:
        pass  # The readers of text take more spellings, and name the row of a cell that is wrong.
    return _text(chunks)


def give_memory_back() -> None:
    """Arrow keeps what it has freed, where numpy cannot use it."""
    pa.default_memory_pool().release_unused()
