"""sacct's aligned columns and its JSON, rewritten as the rows that `sacct -P` prints."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from gangsched.formats.slurm._json import at, cell
from gangsched.formats.slurm._sacct_rows import Layout, field_name, names_fields
from gangsched.formats.text._text import Block, bad_row

_SEPARATOR = "\x1f"
_RULE = re.compile(r"-+(?: -+)+ *")
# A step has no value of its own for these.
_OF_JOBS = ("user", "partition", "timelimit", "timelimitraw", "qos")
_JSON_FIELDS = {
    "JobID": ("job_id",),
    "Submit": ("time", "submission"),
    "Eligible": ("time", "eligible"),
    "Start": ("time", "start"),
    "End": ("time", "end"),
    "ElapsedRaw": ("time", "elapsed"),
    "TimelimitRaw": ("time", "limit"),
    "NNodes": ("allocation_nodes",),
    "AllocTRES": ("tres", "allocated"),
    "NodeList": ("nodes",),
    "State": ("state", "current"),
    **{name: (name.lower(),) for name in ("Account", "User", "Group", "Cluster", "Partition", "QOS")},
}

Rows = tuple[Layout, Iterator[Block]]


class _Aligned:
    """The row of dashes gives the columns. A value that is too long for its column is cut, and ends in a plus."""

    def __init__(self, name: str, header: str, rule: str, first: int) -> None:
        self._name, self._header, self._rule, self._first = name, header.rstrip(), rule.rstrip(), first
        self._spans = [slice(*match.span()) for match in re.finditer("-+", rule)]
        self.fields = [field_name(header[span]) for span in self._spans]
        self._job = ""

    def _is_step(self, row: int, cells: dict[str, str], stem: str) -> bool:
        """For a row whose id is cut."""
        if telling := [cells[field] for field in _OF_JOBS if field in cells]:
            return not any(telling)
        if self._job and f"{self._job}.".startswith(stem):
            return True
        raise bad_row(
            self._name, row, f"the id {stem}+ is cut, so a job cannot be told from a step: run sacct with -P"
        )

    def _line(self, row: int, line: str) -> str:
        if row < self._first or line.rstrip() in ("", self._header, self._rule):
            return ""
        if any(line[a.stop : b.start].strip() for a, b in pairwise(self._spans)):
            raise bad_row(self._name, row, "its cells are not under the header's dashes: run sacct with -P")
        cells = [line[span].strip() for span in self._spans]
        if key := next((field for field in ("jobid", "jobidraw") if field in self.fields), None):
            job = cells[place := self.fields.index(key)]
            if not job.endswith("+"):
                self._job = job.partition(".")[0]
            elif "." not in job and self._is_step(row, dict(zip(self.fields, cells, strict=True)), job[:-1]):
                cells[place] += "."
        return _SEPARATOR.join(cells)

    def blocks(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            yield Block(
                block.first, "\n".join(self._line(*each) for each in enumerate(block.lines, block.first))
            )


def from_aligned(name: str, head: list[str], blocks: Iterable[Block]) -> Rows | None:
    """None unless the file that begins with `head` is sacct's, in aligned columns."""
    for row, (header, rule) in enumerate(pairwise(head[:50]), 3):
        if _RULE.fullmatch(rule) and names_fields((aligned := _Aligned(name, header, rule, row)).fields):
            return Layout(aligned.fields, _SEPARATOR, row, True), aligned.blocks(blocks)
    return None


def from_json(name: str, documents: list[Any]) -> Rows | None:
    """None unless they are from one of Slurm's commands. A job's row is its place in the list."""
    if not documents or not all(
        isinstance(each, dict) and {"meta", "jobs"} <= each.keys() for each in documents
    ):
        return None
    if any("profiles" in each or not isinstance(each["jobs"], list) for each in documents):
        return None
    jobs = [job for each in documents for job in each["jobs"]]
    if jobs and not isinstance(at(jobs[0], ("time",)), dict):
        if at(jobs[0], ("job_state",)) is None:
            return None
        raise ValueError(f"{name}: this is the queue, and not a log: save the output of `sacct -a --json`")
    lines = (_SEPARATOR.join(cell(at(job, path)) for path in _JSON_FIELDS.values()) for job in jobs)
    return Layout(list(map(field_name, _JSON_FIELDS)), _SEPARATOR, 1, True), iter(
        [Block(1, "\n".join(lines))]
    )
