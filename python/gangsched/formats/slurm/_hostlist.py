"""Slurm's host lists, such as "gpu[001-016,020],rack[1-2]n[1-4]"."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from gangsched._core import NODE_LIMIT

MAX_NAME_LENGTH = 253
_PATTERN = re.compile(r"(?:[^\s,\[\]]|\[[^\[\]]*+\])++")
_RANGE = re.compile(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*")


_Ranges = list[tuple[range, int]]  # Each with the width to which its numbers are padded.
_Pattern = tuple[
    list[str], list[_Ranges]
]  # Pieces, of which every second one was in brackets, and their ranges.


class HostList(NamedTuple):
    """A list whose names are counted, but not yet made."""

    patterns: list[_Pattern]
    size: int

    def names(self) -> list[str]:
        names: list[str] = []
        for pieces, groups in self.patterns:
            choices = [[piece] for piece in pieces]
            choices[1::2] = [
                [f"{n:0{width}}" for numbers, width in group for n in numbers] for group in groups
            ]
            names += map("".join, itertools.product(*choices))
        return names


def _ranges(group: str) -> _Ranges:
    ranges = []
    for item in group.split(","):
        match = _RANGE.fullmatch(item)
        if match is None or int(match[1]) > int(match[2] or match[1]):
            raise ValueError(
                f"{item[:40]!r} in a host list is not a number or a rising range, such as 001-016"
            )
        ranges.append((range(int(match[1]), int(match[2] or match[1]) + 1), len(match[1])))
    return ranges


def _patterns(hosts: str) -> Iterator[_Pattern]:
    if hosts.count("[") != hosts.count("]") or re.search(r"\[[^\]\[]*+(?!\])", hosts):
        raise ValueError(f"the host list {hosts[:60]!r} has unmatched brackets")
    for pattern in _PATTERN.findall(hosts):
        pieces = re.split(r"\[(.*?)\]", pattern, flags=re.DOTALL)
        groups = [_ranges(group) for group in pieces[1::2]]
        digits = sum(max(max(width, len(str(numbers[-1]))) for numbers, width in group) for group in groups)
        if digits + sum(map(len, pieces[::2])) > MAX_NAME_LENGTH:
            raise ValueError(f"the name {pattern[:60]!r} is over the limit of {MAX_NAME_LENGTH} characters")
        yield pieces, groups


def parse(hosts: str, limit: int = NODE_LIMIT) -> HostList:
    patterns = list(_patterns(hosts))
    size = sum(
        math.prod(sum(len(numbers) for numbers, _ in group) for group in groups) for _, groups in patterns
    )
    if size > limit:
        raise ValueError(f"the host list {hosts[:60]!r} takes the names over the limit of {NODE_LIMIT:,}")
    return HostList(patterns, size)


def expand(hosts: str, limit: int = NODE_LIMIT) -> list[str]:
    """The names, in order. They are counted before they are made."""
    return parse(hosts, limit).names()
