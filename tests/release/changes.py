"""Finds where two plain values differ, and says so legibly."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

WIDTH = 300
FAILED = "failed: "  # Starts the text that stands for the answer of a case that did not run to its end.


class _Absent:
    def __repr__(self):
        return "(absent)"


ABSENT = _Absent()


@dataclass(frozen=True)
class Change:
    """At `path`, such as "summary/mean_wait", the release gave `old` and the working tree `new`.

    `release` and `tree` are all that each gave for the case.
    """

    case: str
    path: str
    old: Any
    new: Any
    release: Any
    tree: Any

    def __str__(self):
        if isinstance(self.tree, str) and self.tree.startswith(FAILED):
            return f"{self.case}\n  The working tree {self.tree}"
        path, old, new, lengths = self.path, self.old, self.new, ""
        if isinstance(old, list) and isinstance(new, list):
            lengths = f"\n  lengths:      {len(old):,} in the release, {len(new):,} in the working tree"
            index, old, new = first_unequal(old, new)
            inner, old, new = next(_walk(old, new, ()))
            path = "/".join([path, str(index), *inner]).lstrip("/")
        old, new = repr(old), repr(new)
        start = 0 if max(len(old), len(new)) <= WIDTH else max(first_unequal(old, new)[0] - WIDTH // 3, 0)
        return (
            f"{self.case}\n  at:           {path or '(the whole)'}{lengths}\n"
            f"  release:      {_excerpt(old, start)}\n  working tree: {_excerpt(new, start)}"
        )


@dataclass(frozen=True)
class Intended:
    """Covers a change whose case and path match these shell patterns, and for which `when` is true."""

    reason: str
    case: str
    path: str
    when: Callable[[Change], bool]

    def covers(self, change):
        return (
            fnmatchcase(change.case, self.case) and fnmatchcase(change.path, self.path) and self.when(change)
        )


def _excerpt(text, start):
    return "..." * (start > 0) + text[start : start + WIDTH] + "..." * (len(text) > start + WIDTH)


def _walk(old, new, path):
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _walk(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
        before, after = [key for key in old if key in new], [key for key in new if key in old]
        if before != after:
            yield (*path, "(order of keys)"), ", ".join(before), ", ".join(after)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _walk(*pair, (*path, str(index)))
    elif repr(old) != repr(new):  # Unlike ==, this takes NaN for itself, and tells 1 from 1.0 and True.
        yield path, old, new


def first_unequal(old, new):
    """The first index at which two lists or texts differ, and what each has there."""
    for index, pair in enumerate(zip([*old, ABSENT], [*new, ABSENT], strict=False)):
        if repr(pair[0]) != repr(pair[1]):
            return index, *pair
    raise ValueError("they are equal")


def changes(case, release, tree):
    """Every change. Lists of different lengths are one change, as are values of different types."""
    for path, old, new in _walk(release, tree, ()):
        yield Change(case, "/".join(path), old, new, release, tree)
