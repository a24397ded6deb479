"""Fills the templates of a report: one self-contained page about a replay or a comparison."""

import math
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

import jinja2
from jinja2.ext import Extension

from gangsched._compare.comparison import Comparison
from gangsched._compare.digest import Waits, digest
from gangsched._config import __version__
from gangsched._report import figures
from gangsched._report.draw import STATISTICS
from gangsched._report.subjects import first_digests, mean_totals, totals_of
from gangsched._report.wording import (
    TRAFFIC_HEADER,
    WATCHES_HEADER,
    WINDOWS_HEADER,
    duration,
    printable,
    traffic_rows,
    watch_rows,
    window_rows,
)
from gangsched._sim.record import EVENTS, USES
from gangsched._sim.result import Result
from gangsched.fanout import Timeline

MOST_LISTED, MOST_TEAMS, MOST_PLOTTED = 100, 20, 8
Show = Callable[[float], str]


def _number(value: float, spec: str) -> str:
    return format(value, spec) if math.isfinite(value) else "-"


def _points(share: float) -> str:
    return f"{share * 100:.1f} pt"


class _Metric(NamedTuple):
    """A column of a comparison. `better` is the sign of a change for the better."""

    heading: str
    show: Show
    show_difference: Show
    better: int

    def signed(self, value: float) -> str:
        return ("+" if value > 0 else "\N{MINUS SIGN}" if value < 0 else "") + self.show_difference(
            abs(value)
        )

    def verdict(self, mean: float, low: float, high: float) -> str:
        """A difference is called better or worse only if its interval leaves out zero."""
        if not (low > 0 or high < 0):
            return ""
        return "better" if mean * self.better > 0 else "worse"


_ratio, _percent = partial(_number, spec=",.2f"), partial(_number, spec=".1%")
_METRICS = {
    "mean_wait": _Metric("mean wait", duration, duration, -1),
    "median_wait": _Metric("median wait", duration, duration, -1),
    "p99_wait": _Metric("p99 wait", duration, duration, -1),
    "mean_bounded_slowdown": _Metric("bounded slowdown", _ratio, _ratio, -1),
    "utilization": _Metric("utilization", _percent, _points, 1),
    "goodput": _Metric("goodput", _percent, _points, 1),
    "fragmentation": _Metric("fragmentation", _percent, _points, -1),
}


def _plotted(named: Mapping[str, Any]) -> dict[str, Any]:
    return dict(islice(named.items(), MOST_PLOTTED))


def _busiest(teams: Waits) -> Waits:
    return dict(sorted(teams.items(), key=lambda team: -team[1]["jobs"])[:MOST_TEAMS])


def _as_text(value: object) -> object:
    """A macro's result is markup already. Jinja escapes everything else after this."""
    return value if hasattr(value, "__html__") else printable(value)


class _JoinLines(Extension):
    """The line breaks and indents of an HTML template are for its reader, and stay out of the page."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return re.sub(r"\n *", "", source) if str(name).endswith(".html") else source


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gangsched._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        keep_trailing_newline=True,
        extensions=[_JoinLines],
    )
    templates.filters.update(
        duration=duration,
        number=_number,
        plotted=_plotted,
        busiest=_busiest,
        traffic_rows=traffic_rows,
        watch_rows=watch_rows,
        window_rows=window_rows,
    )
    templates.tests.update(nan=math.isnan)
    templates.globals.update(
        figures=figures,
        version=__version__,
        EVENTS=EVENTS,
        METRICS=_METRICS,
        MOST_LISTED=MOST_LISTED,
        MOST_PLOTTED=MOST_PLOTTED,
        MOST_TEAMS=MOST_TEAMS,
        STATISTICS=STATISTICS,
        TRAFFIC_HEADER=TRAFFIC_HEADER,
        WATCHES_HEADER=WATCHES_HEADER,
        USES=USES,
        WINDOWS_HEADER=WINDOWS_HEADER,
    )
    return templates


def _replay(result: Result, traffic: Mapping[str, Timeline]) -> dict[str, Any]:
    found = digest(result)
    notes = [*found.notes, *(note for mode in traffic.values() for note in mode.notes)]
    return {
        "digest": found,
        "totals": {"": totals_of(found)},
        "notes": notes,
        "traffic": traffic,
        "result": result,
        "recorded": None if result.trace.recorded_start is None else result.versus_recorded(),
        "draining": {"": result.lost_to_draining},
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    # The numbers tie a plot's label, which may be cut short or lack a glyph, to its row.
    rows = {f"{place}. {row['label']}": row for place, row in enumerate(comparison.summary(), 1)}
    lows = [low for row in rows.values() for low, _ in row["intervals"].values()]
    return {
        "rows": rows,
        "runs": len(comparison),
        "has_intervals": not all(map(math.isnan, lows)),
        "compared": {name: row for name, row in rows.items() if row["differences"] and row["runs"]},
        "errors": [f"{comparison._name(run)}: {run.error}" for run in comparison.failures],
        "totals": mean_totals(comparison, rows),
        "digests": first_digests(comparison, rows),
        "draining": {name: row.get("lost_to_draining") for name, row in rows.items() if row["runs"]},
        "notes": comparison.notes,
    }


def render(
    subject: Result | Comparison,
    title: str | None,
    price: float | None,
    traffic: Mapping[str, Timeline] | None = None,
) -> str:
    if isinstance(subject, Result):
        name, title, values = "replay.html", title or "A replay", _replay(subject, traffic or {})
    else:
        name, title, values = "comparison.html", title or "A comparison of policies", _comparison(subject)
    return f"<!DOCTYPE html>\n{_templates().get_template(name).render(values, title=title, price=price)}\n"
