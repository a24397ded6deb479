"""The KEY=VALUE lines of Slurm's configuration files, and the paragraphs of them that scontrol prints."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

from gangsched.formats._inventory import reading
from gangsched.formats.text._documents import whole_text
from gangsched.formats.text._text import bad_row

MAX_INCLUDES = 1000
FIELD = re.compile(r'(?<!\S)(\w++)\s*+=(?:\s++(?!\w+=)|(?!\s))("[^"]*"|(?:\[[^\[\]]*\]|,\s+(?!\w+=)|\S)*)')
_PRINTED = re.compile(r"(?<!\S)([\w/:]++)=(\S*)")
# To the end of the line, as a user or an administrator typed it.
_FREE_TEXT = re.compile(r"(?<!\S)(?:JobName|\w*Comment|Extra|Command|WorkDir|Std\w+|SubmitLine)=.*")
_SHOWN = re.compile(
    r"(\w++)\s++=\s++(\w+=.*)"
)  # A value of `scontrol show config` that looks like a further key.
_INCLUDE = re.compile(r"include\s+(?!=)(.+)", re.IGNORECASE)
# The headings of `scontrol show config`, and its keys that are no words.
_OF_SCONTROL = re.compile(r"Configuration data as of|.*Configuration:$|Slurmctld\(|-+$|[\w\[\]/-]+\s*=")
_ABSENT = ("(null)", "n/a", "none")


class Entry(NamedTuple):
    """The keys are in lower case, and in their order. The first says what the entry describes."""

    file: str
    row: int
    fields: dict[str, str]

    @property
    def kind(self) -> str:
        return next(iter(self.fields))

    @property
    def where(self) -> str:
        return f"{self.file}, row {self.row}"

    def get(self, *keys: str) -> str:
        """The first of these that has a value."""
        for key in keys:
            if (value := self.fields.get(key)) and value.lower() not in _ABSENT:
                return value
        return ""

    def blamed(self) -> AbstractContextManager[None]:
        return reading(self.where)


def joined_lines(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Without comments, and with the lines that end in a backslash joined to the next."""
    pieces: list[str] = []
    for row, line in enumerate([*lines, ""], 1):
        line = line.partition("#")[0].rstrip()
        pieces.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if entry := "".join(pieces).strip():
                yield row - len(pieces) + 1, entry
            pieces = []


class Includes:
    """Reads configuration files with those that they include. `seen` has the real path of each."""

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self._count, self._cluster = 0, ""

    def _find(self, file: str, row: int, written: str, first: str) -> str:
        """A relative path starts at slurm.conf's folder. A copy of a site's files has them all in that folder."""
        path, folder = written.strip('"').replace("%c", self._cluster), os.path.dirname(first)
        beside = [os.path.join(folder, os.path.basename(path))] * os.path.isabs(path)
        for each in (*beside, os.path.join(folder, path)):
            if os.path.isfile(each):
                return each
        raise bad_row(file, row, f"the included file {path!r} is not there: copy it beside {first}")

    def _included(self, within: list[str], row: int, written: str) -> Iterator[Entry]:
        file = within[-1]
        path, self._count = self._find(file, row, written, within[0]), self._count + 1
        if any(os.path.samefile(path, each) for each in within):
            raise bad_row(file, row, f"the includes form a cycle: {' includes '.join([*within, path])}")
        if self._count > MAX_INCLUDES or len(within) > 32:
            raise bad_row(file, row, f"the includes are over the limit of {MAX_INCLUDES:,}, or of 32 deep")
        yield from self.entries(path, whole_text(path), within)

    def entries(self, file: str, text: str, within: Iterable[str] = ()) -> Iterator[Entry]:
        self.seen.add(os.path.realpath(file))
        for row, line in joined_lines(text.split("\n")):
            if included := _INCLUDE.fullmatch(line):
                yield from self._included([*within, file], row, included[1])
            elif (shown := _SHOWN.fullmatch(line)) and not re.search(r"\s\w+\s*=", shown[2]):
                yield Entry(file, row, {shown[1].lower(): shown[2]})
            elif FIELD.match(line):
                fields = {key.lower(): value.strip('"') for key, value in FIELD.findall(line)}
                if fields.keys() & {"nodename", "partitionname"} and (stray := FIELD.sub("", line).split()):
                    raise bad_row(file, row, f"{stray[0][:60]!r} is not KEY=VALUE")
                self._cluster = fields.get("clustername", self._cluster)
                yield Entry(file, row, fields)
            elif not _OF_SCONTROL.match(line):
                raise bad_row(file, row, f"{line[:60]!r} is not KEY=VALUE")


def paragraphs(file: str, text: str, first: str) -> Iterator[Entry]:
    """Each begins with the key `first`. With `scontrol -o`, it is one line."""
    entry = None
    for row, line in enumerate(text.split("\n"), 1):
        if line.lstrip().lower().startswith(f"{first}="):
            if entry:
                yield entry
            entry = Entry(file, row, {})
        if entry:
            one_line = " JobState=" in line and " UserId=" in line
            line = re.sub(r" JobName=.*?(?= UserId=)", "", line) if one_line else _FREE_TEXT.sub("", line)
            for key, value in _PRINTED.findall(line):
                entry.fields.setdefault(key.lower(), value)
    if entry:
        yield entry
