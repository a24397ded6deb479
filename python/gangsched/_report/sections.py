"""The sections that a report has, whether it is of one replay or of many."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice

from matplotlib.figure import Figure

from gangsched._compare.digest import COLUMNS, ROWS, Digest, Picture, Waits
from gangsched._report import draw
from gangsched._report.html import Html, figure, join, table, tag
from gangsched._report.subjects import Totals
from gangsched._report.wording import duration
from gangsched._sim.record import USES

MOST_TEAMS, MOST_PLOTTED = 20, 8


def number(spec: str) -> Callable[[float], str]:
    return lambda value: format(value, spec) if math.isfinite(value) else "-"


def section(title: str, lead: str, *parts: str) -> Html:
    anchor = title.lower().replace(" ", "-")
    return tag("section", tag("h2", title), tag("p", lead) if lead else "", *parts, id=anchor)


def grid(*parts: str) -> Html:
    return tag("div", *parts, class_="grid")


def folded(title: str, *parts: str) -> Html:
    return tag("details", tag("summary", title), *parts)


def cards(figures: Mapping[str, str]) -> Html:
    return tag("dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in figures.items()))


def listing(title: str, lead: str, items: Iterable[str]) -> Html:
    lines = [tag("li", item) for item in dict.fromkeys(items)]
    return section(title, lead, tag("ul", *lines)) if lines else join()


def _draw_timeline(digest: Digest, scale: Sequence[Digest], drawing: Figure) -> None:
    nodes, held, queue = drawing.subplots(3, sharex=True, height_ratios=[3.2, 1, 1])
    span = max(each.span for each in scale)
    draw.nodes(digest.picture, nodes, span).set_xlabel("")
    draw.utilization({"": digest}, held, span).set_xlabel("")
    draw.queue_length({"": digest}, queue, span).set_ylim(
        0, 1.05 * max(1, *(each.queue.max() for each in scale))
    )
    drawing.align_ylabels()


def _resolution(picture: Picture) -> str:
    rows = "every node" if picture.nodes <= ROWS else f"{ROWS} evenly spaced nodes of {picture.nodes:,}"
    return f"{rows}, every {duration((picture.end - picture.start) / COLUMNS)}"


def _timeline(name: str, digest: Digest, scale: Sequence[Digest]) -> Html:
    alt = (
        f"Nodes coloured by job, utilization and queue length over {duration(digest.span)}. Utilization is "
        f"{digest.summary['utilization']:.1%}, and the queue peaks at about {digest.queue.max():,.0f} jobs."
    )
    caption = name or f"The whole replay: {_resolution(digest.picture)}"
    return figure(caption, alt, partial(_draw_timeline, digest, scale), 5.2, wide=len(scale) == 1)


def _close_up(picture: Picture) -> Html:
    return figure(
        f"Around the longest queue: {_resolution(picture)}",
        f"Nodes coloured by job for the {duration(picture.end - picture.start)} around the longest queue.",
        lambda drawing: draw.nodes(picture, drawing.subplots()),
        3.2,
        wide=True,
    )


def over_time(named: Mapping[str, Digest], remark: str = "") -> Html:
    digests = list(named.values())
    figures = [_timeline(name, digest, digests) for name, digest in named.items()]
    if len(digests) == 1 and digests[0].close_up:
        figures.append(_close_up(digests[0].close_up))
    lead = "A job keeps one colour, and colours repeat. White nodes hold no job. "
    return section("Nodes over time", lead + remark, grid(*figures))


def _waits_table(by: str, groups: Waits) -> Html:
    rows = (
        [name or "(none)", *(f"{waits[key]:,.1f}".removesuffix(".0") for key in ("jobs", "started"))]
        + [duration(waits[key]) for key in draw.STATISTICS]
        for name, waits in groups.items()
    )
    return table(f"Waits by {by}", [by, "jobs", "started", *draw.STATISTICS.values()], rows)


def _teams(groups: Waits) -> Html:
    if not any(groups):
        return join()
    largest = sorted(groups, key=lambda name: -groups[name]["jobs"])[:MOST_TEAMS]
    cut = f"The {MOST_TEAMS} of {len(groups):,} teams with most jobs." if len(groups) > MOST_TEAMS else ""
    return join(tag("p", cut), _waits_table("team", {name: groups[name] for name in largest}))


def _first(named: Mapping[str, Totals]) -> dict[str, Totals]:
    return dict(islice(named.items(), MOST_PLOTTED))


def waits(named: Mapping[str, Totals], remark: str = "") -> Html:
    def drawn(statistic: str) -> Html:
        caption = f"{draw.STATISTICS[statistic].capitalize()} wait"
        return figure(
            caption,
            f"{caption} for each size of job. The figures are in the tables below.",
            lambda drawing: draw.waits_by_size(_first(named), statistic, drawing.subplots()),
            3.2 + 0.15 * (len(_first(named)) - 1),
        )

    tables = (
        folded(
            f"Figures for {name}" if name else "Figures",
            _waits_table("size", each.waits_by_size),
            _teams(each.waits_by_team),
        )
        for name, each in named.items()
    )
    lead = "From submit to first start, for the jobs that started, on a logarithmic scale. "
    return section("Waits by size", lead + remark, grid(drawn("mean"), drawn("p99")), *tables)


def hours(named: Mapping[str, Totals], price: float | None, remark: str = "") -> Html:
    unit = f"{next(iter(named.values())).unit}-hours"
    rows = []
    for name, each in named.items():
        parts = [*each.gpu_hours.values(), total := sum(each.gpu_hours.values())]
        shares = [tag("small", f"{part / total:.1%}" if total else "-") for part in parts]
        rows.append(
            [name or unit, *(join(f"{part:,.1f}", share) for part, share in zip(parts, shares, strict=True))]
        )
        if price is not None:
            rows.append([f"cost at {price:g} an hour", *(f"{part * price:,.2f}" for part in parts)])
    bars = figure(
        "",
        f"The shares of the {unit} that were {', '.join(USES)}. The figures are in the table below.",
        lambda drawing: draw.gpu_hours(_first(named), drawing.subplots()),
        1.2 + 0.3 * len(_first(named)),
        wide=True,
    )
    lead = (
        "From the first submit to the last end. Lost time is work that had to be redone, and grace periods. "
    )
    return section(f"Where the {unit} went", lead + remark, bars, table(unit, ["", *USES, "total"], rows))
