"""Writes results: whole or not at all, and so that a spreadsheet takes no text for a formula."""

import csv
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

ROWS_AT_A_TIME = 50_000
_FORMULA_STARTS = ("=", "+", "-", "@")

Columns = Mapping[str, NDArray[Any]]


@contextmanager
def replacing(name: str) -> Iterator[TextIO]:
    """A file that takes the place of `name` only if the block ends without an error.

    A pipe or a device cannot be replaced, and is written directly.
    """
    if os.path.exists(name) and not os.path.isfile(name):
        with open(name, "w", encoding="utf-8", newline="") as file:
            yield file
        return
    if os.path.exists(name) and any(os.path.samestat(os.stat(name), os.fstat(fd)) for fd in (1, 2)):
        raise ValueError(f"{name}: this file already receives the program's output")
    target = Path(os.path.realpath(name))
    draft = target.parent / f".gangsched-{secrets.token_hex(8)}.tmp"
    try:
        with open(draft, "x", encoding="utf-8", newline="") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, draft, str(draft)) and error.errno:
            raise OSError(error.errno, error.strerror, name) from None
        raise
    finally:
        if draft.exists():
            draft.unlink()


def printable(text: str) -> str:
    """With control characters written out, as Python would."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _cells(column: NDArray[Any]) -> Sequence[object]:
    values: list[Any] = column.tolist()
    if column.dtype.kind in "iu":
        return values
    if column.dtype.kind == "f":
        cells = np.where(np.isnan(column), np.array(None), column)
        whole = (column == np.floor(column)) & (np.abs(column) < 2**53)
        cells[whole] = column[whole].astype(np.int64)
        return list(cells)
    return [f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text for text in values]


def write_csv(file: TextIO, columns: Columns) -> None:
    """Numbers are exact, NaN is an empty cell, and text that starts like a formula gets an apostrophe."""
    # The csv module quotes only the line ends that it writes itself, so only CRLF protects both kinds.
    has_text = any(column.dtype.kind not in "iuf" for column in columns.values())
    writer = csv.writer(file, lineterminator="\r\n" if has_text else "\n")
    writer.writerow(columns)
    for first in range(0, max(map(len, columns.values())), ROWS_AT_A_TIME):
        cells = [_cells(column[first : first + ROWS_AT_A_TIME]) for column in columns.values()]
        writer.writerows(zip(*cells, strict=True))


def _write_parquet(file: TextIO, columns: Columns) -> None:
    """NaN becomes null."""
    import pyarrow as arrow
    from pyarrow import parquet

    arrays = {
        name: arrow.array(column, from_pandas=True)
        if column.dtype.kind in "iuf"
        else arrow.array(column.tolist(), arrow.large_string())
        for name, column in columns.items()
    }
    parquet.write_table(arrow.table(arrays), file.buffer)


@contextmanager
def exporting(path: str | os.PathLike[str], kind: str | None = None) -> Iterator[Callable[[Columns], None]]:
    """Gives a function that writes the columns, as "csv" or "parquet": by default CSV, unless the name says so."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a file's name, not {path!r}")
    if not (name := os.fsdecode(path)):
        raise ValueError("path must name a file, not ''")
    as_parquet = kind == "parquet" or (kind is None and name.lower().endswith((".parquet", ".pq")))
    with replacing(name) as file:
        yield partial(_write_parquet if as_parquet else write_csv, file)


def export(path: str | os.PathLike[str], columns: Columns, kind: str) -> None:
    with exporting(path, kind) as write:
        write(columns)
