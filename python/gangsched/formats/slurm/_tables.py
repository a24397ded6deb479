"""The tables that sacctmgr, sshare and squeue print: with bars, under a row of dashes, or only lined up."""

import re
from collections.abc import Iterator

from gangsched.formats.slurm._conf import Entry
from gangsched.formats.tables._header import split_line
from gangsched.formats.text._text import bad_row

_SEPARATORS = "|\t;,"  # The last three are from a spreadsheet, which may quote cells too.
_BLANK = f' "{_SEPARATORS}'
_RULE = re.compile(r" *-+(?: +-+)+ *")
_DATE = re.compile(r"[A-Z][a-z]{2} [A-Z][a-z]{2} +[0-9]+ [0-9:]{8} [0-9]{4}")
_LAST = re.compile(r"(.*?)\s+(\((?!null\)$).*\))")


def _key(header: str) -> str:
    return header.strip().strip('"').lower().replace(" ", "")


class Printed:
    """`date` is the line that `-l` prints first, if there is one."""

    def __init__(self, file: str, text: str) -> None:
        lines = [
            (row, line.rstrip(" ")) for row, line in enumerate(text.split("\n"), 1) if line.strip(_BLANK)
        ]
        self.file, self.date = file, ""
        while lines and (
            _DATE.fullmatch(first := lines[0][1].strip()) or first.startswith(("CLUSTER:", "#"))
        ):
            self.date, lines = first if _DATE.fullmatch(first) else self.date, lines[1:]
        self._header, self._lines = lines[0][1] if lines else "", lines[1:]
        self._separator = next((each for each in _SEPARATORS if each in self._header), None)
        self._spans: list[slice] = []
        if self._lines and _RULE.fullmatch(self._lines[0][1]):
            self._spans = [slice(*match.span()) for match in re.finditer("-+", self._lines.pop(0)[1])]
        self.keys = [_key(each) for each in self._cut(self._header)]

    def _cut(self, line: str) -> list[str]:
        if self._spans:
            return [line[span] for span in self._spans]
        if self._separator and (line[:1] == '"' or (self._separator != "|" and '"' in line)):
            return split_line(line, self._separator)
        return line.split(self._separator)

    def _cells(self, row: int, line: str) -> list[str]:
        """A job's name may hold the separator, and the reason in brackets at the end may hold spaces."""
        ending = _LAST.fullmatch(line) if not (self._separator or self._spans) else None
        cells = [*ending[1].split(), ending[2]] if ending else self._cut(line)
        extra = len(cells) - len(self.keys)
        if extra > 0 and "name" in self.keys:
            at = self.keys.index("name")
            cells[at : at + extra + 1] = [(self._separator or " ").join(cells[at : at + extra + 1])]
        elif extra:
            raise bad_row(self.file, row, f"a row has {len(self.keys)} fields, but this has {len(cells)}")
        return cells

    def entries(self) -> Iterator[Entry]:
        """`indent` counts the spaces before the first cell, which sshare shows the tree by."""
        for row, line in self._lines:
            if line != self._header:
                cells = self._cells(row, line)
                fields = {key: cell.strip() for key, cell in zip(self.keys, cells, strict=True)}
                yield Entry(self.file, row, fields | {"indent": str(len(cells[0]) - len(cells[0].lstrip()))})
