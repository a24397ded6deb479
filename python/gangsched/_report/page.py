"""One self-contained page about a replay or a comparison."""

import math
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from gangsched._compare.comparison import Comparison
from gangsched._compare.digest import digest
from gangsched._config import __version__
from gangsched._report import sections
from gangsched._report.html import Html, figure, join, page, table, tag
from gangsched._report.sections import MOST_PLOTTED, number
from gangsched._report.subjects import first_digests, mean_totals, totals_of
from gangsched._report.traffic import over_time
from gangsched._report.wording import TRAFFIC_HEADER, duration, traffic_rows
from gangsched._sim.record import EVENTS
from gangsched._sim.result import Result
from gangsched.fanout import Timeline

MOST_LISTED = 100
Row = Mapping[str, Any]
Show = Callable[[float], str]


def _points(share: float) -> str:
    return f"{share * 100:.1f} pt"


# The heading, how a value and a difference are shown, and the sign of a change for the better.
_METRICS: dict[str, tuple[str, Show, Show, int]] = {
    "mean_wait": ("mean wait", duration, duration, -1),
    "median_wait": ("median wait", duration, duration, -1),
    "p99_wait": ("p99 wait", duration, duration, -1),
    "mean_bounded_slowdown": ("bounded slowdown", number(",.2f"), number(",.2f"), -1),
    "utilization": ("utilization", number(".1%"), _points, 1),
    "goodput": ("goodput", number(".1%"), _points, 1),
    "fragmentation": ("fragmentation", number(".1%"), _points, -1),
}


def _watch_traffic(traffic: Mapping[str, Timeline]) -> Html:
    interval = duration(next(iter(traffic.values())).interval_seconds)
    lead = (
        "A model of what the API servers send to watchers as nodes fail and gangs start and end. "
        f"A peak is the mean over {interval}."
    )
    alt = "Bytes a second that the API servers send over time, with a line for each watch mode"
    return sections.section(
        "Watch traffic",
        lead,
        table("Watch traffic", TRAFFIC_HEADER, traffic_rows(traffic)),
        figure("", alt, lambda drawing: over_time(traffic, drawing.subplots()), 3.6, wide=True),
    )


def _replay(result: Result, price: float | None, traffic: Mapping[str, Timeline] | None) -> list[Html]:
    found = digest(result)
    summary, named = found.summary, {"": totals_of(found)}
    figures = {
        "jobs started": "{started:,}".format(**summary),
        "mean wait": duration(summary["mean_wait"]),
        "bounded slowdown": number(",.2f")(summary["mean_bounded_slowdown"]),
        "utilization": number(".1%")(summary["utilization"]),
        "goodput": number(".1%")(summary["goodput"]),
        "makespan": duration(summary["makespan"]),
    }
    facts = [f"jobs: {summary['jobs']:,}", f"nodes: {found.picture.nodes:,}"]
    facts += [f"{event.replace('_', ' ')}: {summary[event]:,}" for event in EVENTS if summary[event]]
    return [
        tag("p", " · ".join(facts)),
        sections.cards(figures),
        sections.listing(
            "Notes", "", [*found.notes, *(n for t in (traffic or {}).values() for n in t.notes)]
        ),
        sections.over_time({"": found}),
        sections.waits(named),
        sections.hours(named, price),
        _watch_traffic(traffic) if traffic else join(),
    ]


def _interval(ends: tuple[float, float], show: Show) -> str:
    low, high = ends
    return "" if math.isnan(low) else tag("small", f"{show(low)} to {show(high)}")


def _values(name: str, row: Row) -> list[str]:
    remarks = [f"{row['failed']:,} of {row['runs'] + row['failed']:,} runs failed"] if row["failed"] else []
    if row["finished"] < row["jobs"]:
        remarks.append("not every job finished")
    cells = (
        join(show(row[key]), _interval(row["intervals"][key], show))
        for key, (_, show, _, _) in _METRICS.items()
    )
    return [join(name, *(tag("small", remark, class_="worse") for remark in remarks)), *cells]


def _difference(metric: str, mean: float, low: float, high: float) -> str:
    """It is called better or worse only if its interval leaves out zero."""
    _, _, show, better = _METRICS[metric]

    def signed(value: float) -> str:
        return ("+" if value > 0 else "\N{MINUS SIGN}" if value < 0 else "") + show(abs(value))

    if math.isnan(mean):
        return "-"
    if not (low > 0 or high < 0):
        return join(signed(mean), _interval((low, high), signed))
    verdict = "better" if mean * better > 0 else "worse"
    return join(
        tag("span", signed(mean), class_=verdict), _interval((low, high), signed), tag("small", verdict)
    )


def _tables(rows: Mapping[str, Row]) -> list[Html]:
    header = ["setting", *(heading for heading, *_ in _METRICS.values())]
    spread = any(not math.isnan(low) for row in rows.values() for low, _ in row["intervals"].values())
    lead = "Means over the seeds and windows, each above its 95% bootstrap interval."
    values = table("Comparison", header, (_values(name, row) for name, row in rows.items()))
    parts = [
        sections.section(
            "Comparison", lead if spread else "Intervals need several seeds or windows that differ.", values
        )
    ]
    changes = [
        [join(name, tag("small", f"against {row['baseline']}"))]
        + [_difference(metric, **row["differences"][metric]) for metric in _METRICS]
        for name, row in rows.items()
        if row["differences"] and row["runs"]
    ]
    if changes:
        lead = "Paired by seed and window. A difference is marked if its 95% interval leaves out zero."
        parts.append(
            sections.section("Differences", lead if spread else "", table("Differences", header, changes))
        )
    return parts


def _shortened(items: list[str], count: int) -> list[str]:
    return items[:MOST_LISTED] + [f"And {count - MOST_LISTED:,} more."] * (count > MOST_LISTED)


def _comparison(comparison: Comparison, price: float | None) -> list[Html]:
    # The numbers tie a plot's label, which may be cut short or lack a glyph, to its row.
    rows = {f"{place}. {row['label']}": row for place, row in enumerate(comparison.summary(), 1)}
    failures = comparison.failures
    errors = [f"{comparison._name(run)}: {run.error}" for run in failures[:MOST_LISTED]]
    notes = (
        join(" · ", tag("a", f"notes: {len(comparison.notes):,}", href="#notes")) if comparison.notes else ""
    )
    parts = [
        tag("p", f"settings: {len(rows):,} · runs: {len(comparison):,} · failed: {len(failures):,}", notes),
        *_tables(rows),
        sections.listing("Failed runs", "No figure includes these.", _shortened(errors, len(failures))),
    ]
    totals, digests = mean_totals(comparison, rows), first_digests(comparison, rows)
    cut = f"Plots show the first {MOST_PLOTTED} settings." if len(totals) > MOST_PLOTTED else ""
    several = len(comparison) > len(rows)
    if digests:
        remark = "These are of the first seed and window. " * several + cut
        parts.append(sections.over_time(dict(islice(digests.items(), MOST_PLOTTED)), remark))
    if totals:
        remark = "Figures are means over the runs. " * several + cut
        parts += [sections.waits(totals, remark), sections.hours(totals, price, remark)]
    return [*parts, sections.listing("Notes", "", _shortened([*comparison.notes], len(comparison.notes)))]


def render(
    subject: Result | Comparison,
    title: str | None,
    price: float | None,
    traffic: Mapping[str, Timeline] | None = None,
) -> str:
    if isinstance(subject, Result):
        title, body = title or "A replay", _replay(subject, price, traffic)
    else:
        title, body = title or "A comparison of policies", _comparison(subject, price)
    return page(title, tag("h1", title), *body, tag("footer", f"gangsched {__version__}"))
