"""What is plotted: a result, a mapping of names to results, or a comparison."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gangsched import _checks
from gangsched._compare.comparison import Comparison
from gangsched._compare.digest import Digest, Waits
from gangsched._sim.result import Result


class Totals(NamedTuple):
    """Of one replay, or the means of several."""

    unit: str
    gpu_hours: Mapping[str, float]
    waits_by_size: Waits
    waits_by_team: Waits


Subject = Result | Mapping[str, Result] | Comparison


def totals_of(source: Result | Digest) -> Totals:
    if isinstance(source, Digest):
        return Totals(source.unit, source.gpu_hours, source.waits_by_size, source.waits_by_team)
    return Totals(source.unit, source.gpu_hours(), source.waits_by_size(), source.waits_by_team())


def mean_totals(comparison: Comparison, rows: Mapping[str, Mapping[str, Any]]) -> dict[str, Totals]:
    """For each of those rows of the summary that has a result."""
    unit = next((run.unit for run in comparison.runs if run.unit), "")
    return {
        name: Totals(unit, row["gpu_hours"], row["waits_by_size"], row["waits_by_team"])
        for name, row in rows.items()
        if row["runs"]
    }


def first_digests(comparison: Comparison, rows: Mapping[str, Mapping[str, Any]]) -> dict[str, Digest]:
    """For each of those rows of the summary whose first run gave a result."""
    kept = {comparison._label(run): run.digest for run in comparison.runs if run.digest is not None}
    return {name: kept[row["label"]] for name, row in rows.items() if row["label"] in kept}


def _rows(comparison: Comparison) -> dict[str, dict[str, Any]]:
    return {row["label"]: dict(row) for row in comparison.summary()}


def _results(subject: Result | Mapping[str, Result]) -> dict[str, Result]:
    named = dict(subject) if isinstance(subject, Mapping) else {"": subject}
    for result in named.values():
        _checks.instance("result", result, Result)
    return named


def totals(subject: Subject) -> dict[str, Totals]:
    if isinstance(subject, Comparison):
        return mean_totals(subject, _rows(subject))
    return {name: totals_of(result) for name, result in _results(subject).items()}


def timelines(subject: Subject) -> Mapping[str, Result | Digest]:
    return first_digests(subject, _rows(subject)) if isinstance(subject, Comparison) else _results(subject)
