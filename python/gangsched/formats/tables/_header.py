"""Finds the header of delimited text, and what separates its names."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from gangsched.formats.text._text import Block

MAX_COLUMNS = 10_000
MAX_TITLE_LINES = 200

_DELIMITERS = ",;\t| "  # A space stands for any run of them.


class Header(NamedTuple):
    cells: list[str]
    delimiter: str


def key(header: str) -> str:
    """ "Submit Time (s)" and "submitTime_s" are both submit_time_s."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", header)
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_")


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
                best, most = (index, Header(cells, delimiter)), score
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
    below = [Block(index + 2, "\n".join(lines[index + 1 :]))] if lines[index + 1 :] else []
    return header, chain(below, blocks)
