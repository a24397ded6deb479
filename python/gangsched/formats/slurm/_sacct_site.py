"""The columns of a trace that come from sacct's records and a site's rules together."""

import math
import re
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched.formats.slurm._requests import JobRules, Request
from gangsched.formats.tables._cells import Numbers
from gangsched.formats.tables._table import Table

FIELDS = ("User", "Account", "Partition", "QOS", "Constraints", "NodeList", "ReqMem", "AllocTRES", "ReqTRES")
_MEMORY = re.compile(r"(?:^|,)mem=([0-9.]+[KMGTP]?)(?:,|$)", re.IGNORECASE)
_GPU_TYPE = re.compile(r"(?:^|,)(?:gres[/:])?gpu:([^=:,]+)[=:]", re.IGNORECASE)


class Records(NamedTuple):
    """Of the jobs that are replayed. `rows` are their places in the table."""

    table: Table
    rows: NDArray[np.intp]
    requests: list[Request]
    start: Numbers
    runtime: Numbers

    def text(self, field: str) -> list[str]:
        return _text(self.table, self.rows, field)


# It finds the rules for a log, if it can.
RulesFor = Callable[[Records], JobRules | None]


class Given:
    """A site's own rules. `used` says whether the log was sacct's."""

    def __init__(self, rules: JobRules) -> None:
        self._rules, self.used = rules, False

    def __call__(self, records: Records) -> JobRules:
        self.used = True
        return self._rules


def _text(table: Table, rows: NDArray[np.intp], field: str) -> list[str]:
    return table.text(field)[rows].tolist() if field in table.columns else [""] * len(rows)


def _found(pattern: re.Pattern[str], texts: list[str]) -> list[str]:
    known = {text: match[1] if (match := pattern.search(text)) else "" for text in set(texts)}
    return [known[text] for text in texts]


def requests_in(
    table: Table, rows: NDArray[np.intp], nodes: Numbers, cpus: Numbers, gpus: Numbers
) -> list[Request]:
    """Memory is what the job was given, if that is known. A type of GPU counts only if the job asked for it."""
    fields = "partition", "alloctres", "reqtres", "reqmem", "reqgres", "constraints"
    partition, given, asked, requested, gres, constraints = (_text(table, rows, field) for field in fields)
    sources = zip(_found(_MEMORY, given), _found(_MEMORY, asked), requested, strict=True)
    memory = [first or second or third for first, second, third in sources]
    types = [a or b for a, b in zip(_found(_GPU_TYPE, asked), _found(_GPU_TYPE, gres), strict=True)]
    counts = [np.nan_to_num(each[rows]).astype(np.int64).tolist() for each in (nodes, cpus, gpus)]
    return list(map(Request, partition, counts[0], counts[1], memory, counts[2], types, constraints))


def columns_for(records: Records, rules: JobRules, estimate: Numbers) -> tuple[dict[str, Any], list[str]]:
    """Arguments of `Trace`, and notes."""
    users, qos, terms, teams = records.text("user"), records.text("qos"), [], []
    for row, request, account, user, level in zip(
        records.rows, records.requests, records.text("account"), users, qos, strict=True
    ):
        try:
            terms.append(rules.terms(request, level))
            teams.append(rules.team(account, user))
        except ValueError as error:
            raise records.table.bad(row, str(error)) from None
    gang, partition, priority, preemptible, limit = zip(*terms, strict=True)
    columns = {
        "size": None,
        "gpus": None,
        "gang": gang,
        "estimate": np.where(
            estimate > 0, estimate, [each if each < math.inf else math.nan for each in limit]
        ),
        "team": teams if any(teams) else None,
        "user": users if any(users) else None,
        "qos": qos if any(qos) else None,
        "partition": partition if any(partition) else None,
        "priority": np.unique(priority, return_inverse=True)[1] if len(set(priority)) > 1 else None,
        "preemptible": np.array(preemptible) if any(preemptible) else None,
        "nodes": len(rules.cluster),
    }
    notes = rules.notes(Counter(records.requests))
    if len(rules.partitions) > 1 and "partition" not in records.table.columns:
        notes.append(
            "The log has no Partition, so every job is in the default one, or else may use any node."
        )
    return columns, notes
