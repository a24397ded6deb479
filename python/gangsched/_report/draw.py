"""Draws the plots that `gangsched.plot` and the report share. A time axis goes on to `until` at least."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gangsched import _checks
from gangsched._compare import digest
from gangsched._compare.digest import Digest
from gangsched._compare.sizing import ABOVE, TARGETS, Sizing
from gangsched._report.subjects import Totals
from gangsched._report.wording import duration, printable, time_unit
from gangsched._sim.draining import Spans
from gangsched._sim.fidelity import both_waits
from gangsched._sim.record import USES, Times
from gangsched._sim.result import Result

try:
    from matplotlib import ticker
    from matplotlib.axes import Axes
    from matplotlib.colors import to_rgba_array
except ImportError as error:
    raise ImportError(
        f"plots and reports need matplotlib: pip install 'gangsched[plot]' ({error})"
    ) from error

# The first is for no job.
_JOB_COLOURS = (
    *("#ffffff", "#27548a", "#4c8fca", "#9cc7e6", "#1f7a72", "#5fb7a5", "#a9cf7c"),
    *("#e9c253", "#ee9447", "#cf5b4c", "#e39aa9", "#9a66ab", "#6470b8"),
)
_SERIES_COLOURS = ("#2563a8", "#e07b27", "#2a9272", "#c2453c", "#8460b0", "#8a6a4a", "#d377ad", "#59636e")
_USE_COLOURS = ("#2a9272", "#c2453c", "#e9c253", "#e07b27", "#d5dbe1", "#59636e")
_TIME_TICKS = (0, 1, 10, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400, 365 * 86400)
STATISTICS = {"mean": "mean", "median": "median", "p99": "99th percentile"}
_RESERVED_COLOUR, _RESERVED_ALPHA = "#59636e", 0.3
_LONGEST_LABEL = 36
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def _axes(ax: Axes | None, grid: Any = None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    _checks.instance("ax", ax, Axes)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color("#98a2ad")
    ax.tick_params(color="#98a2ad")
    if grid:
        ax.grid(axis=grid, color="#e6eaee")
        ax.set_axisbelow(True)
    return ax


def _label(name: object) -> str:
    """A name without its middle if it is long, or so wide that it would leave its plot no room."""
    text, half = printable(name).replace("\n", " "), _LONGEST_LABEL // 2
    label = text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
    while sum(1.6 if c.isupper() or c in "mw@%" or c > "\u2fff" else 1 for c in label) > _LONGEST_LABEL + 3:
        half -= 1
        label = f"{text[: half - 1]}…{text[-half:]}"
    return label


def _legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], columns: int | None = None) -> None:
    if not any(names):
        return
    labels = [_label(name) for name in names]
    legend = ax.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns or max(1, 56 // (max(map(len, labels)) + 6)),
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
        handlelength=1.2,
        columnspacing=1.2,
    )
    for text in legend.get_texts():
        text.set(**_LITERAL)


def _series_colour(index: int) -> str:
    return _SERIES_COLOURS[index % len(_SERIES_COLOURS)]


def _dashes(index: int) -> str:
    return ("-", "--", ":", "-.")[index // len(_SERIES_COLOURS) % 4]


def _time_axis(ax: Axes, start: float, end: float) -> float:
    """Returns the seconds in the axis's unit."""
    seconds, name = time_unit(end)
    ax.set(xlim=(start / seconds, end / seconds), xlabel=f"{name} since the first submit")
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
    return seconds


def nodes(picture: digest.Picture, ax: Axes | None, until: float = 0) -> Axes:
    ax = _axes(ax)
    seconds = _time_axis(ax, picture.start, max(picture.end, until))
    colours = to_rgba_array(_JOB_COLOURS)
    shaded = colours + _RESERVED_ALPHA * (to_rgba_array(_RESERVED_COLOUR) - colours)
    ax.imshow(
        np.rint(np.array([colours, shaded]) * 255).astype(np.uint8)[
            picture.reserved.view(np.uint8), picture.cells
        ],
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        extent=(picture.start / seconds, picture.end / seconds, -0.5, max(picture.nodes, 1) - 0.5),
    )
    ax.set_ylabel("node")
    ax.yaxis.set_major_locator(ticker.MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(lambda node, _: f"{round(node):,}")
    return ax


def _levels(result: Result | Digest) -> tuple[float, Times, Times]:
    if isinstance(result, Digest):
        return result.span, result.utilization, result.queue
    return digest.extent(result)[1], *digest.levels(result)


def _draw_levels(levels: Mapping[str, tuple[float, Times]], ax: Axes | None, until: float) -> Axes:
    ax = _axes(ax, "y")
    seconds = _time_axis(ax, 0, max(until, *(span for span, _ in levels.values())))
    lines = []
    for index, (span, level) in enumerate(levels.values()):
        edges, colour = np.linspace(0, span / seconds, len(level) + 1), _series_colour(index)
        lines.append(
            ax.stairs(level, edges, baseline=None, color=colour, linewidth=1, linestyle=_dashes(index))
        )
        if len(levels) == 1:
            ax.stairs(level, edges, fill=True, color=colour, alpha=0.15, linewidth=0)
    _legend(ax, lines, list(levels))
    return ax


def _shade_windows(ax: Axes, named: Mapping[str, Result | Digest], until: float) -> None:
    """Those of all the replays, with any overlap shaded once. An edge keeps a brief one in view."""
    windows: list[digest.Window] = []
    for each in named.values():
        windows += each.picture.windows if isinstance(each, Digest) else digest.windows_of(each)
        until = max(until, each.span if isinstance(each, Digest) else digest.extent(each)[1])
    times = np.array([(window.start, window.end) for window in windows]).reshape(-1, 2).clip(0, until)
    for start, end in zip(*Spans.union(*times.T / time_unit(until)[0]), strict=True):
        ax.axvspan(start, end, color=_RESERVED_COLOUR, alpha=_RESERVED_ALPHA, linewidth=0.5, zorder=0.5)


def utilization(named: Mapping[str, Result | Digest], ax: Axes | None, until: float = 0) -> Axes:
    levels = {name: _levels(result) for name, result in named.items()}
    ax = _draw_levels({name: (span, held) for name, (span, held, _) in levels.items()}, ax, until)
    _shade_windows(ax, named, until)
    ax.set(ylim=(0, 1.03), yticks=[0, 0.5, 1], ylabel="utilization")
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    return ax


def queue_length(named: Mapping[str, Result | Digest], ax: Axes | None, until: float = 0) -> Axes:
    levels = {name: _levels(result) for name, result in named.items()}
    ax = _draw_levels({name: (span, queue) for name, (span, _, queue) in levels.items()}, ax, until)
    _shade_windows(ax, named, until)
    ax.set(ylim=(0, 1.05 * max(1, *(queue.max() for _, _, queue in levels.values()))), ylabel="jobs waiting")
    ax.yaxis.set_major_locator(ticker.MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    return ax


def _wait_axis(ax: Axes, waits: Sequence[float]) -> None:
    """Logarithmic, but for a linear foot that has room for no wait at all."""
    known = [wait for wait in waits if not math.isnan(wait)] or [0]
    shortest, longest = min(known), max(1, *known)
    foot = max(tick for tick in _TIME_TICKS[1:] if tick <= max(1, shortest / 1.1, longest / 500))
    ticks = [tick for tick in _TIME_TICKS if tick == 0 or tick >= foot]
    top = next((tick for tick in ticks if tick >= longest), longest)
    ax.set_yscale("symlog", linthresh=foot, linscale=0.5)
    ax.set_yticks(ticks, [duration(tick).replace(".0 ", " ") for tick in ticks])
    ax.set_ylim(foot if shortest > foot else -foot / 5, 1.2 * top)
    ax.minorticks_off()


def waits_by_size(named: Mapping[str, Totals], statistic: str, ax: Axes | None) -> Axes:
    _checks.choice("statistic", statistic, tuple(STATISTICS))
    groups = {name: each.waits_by_size for name, each in named.items()}
    sizes = sorted(
        {size for each in groups.values() for size in each}, key=lambda size: int(size.split("-")[0])
    )
    ax, lines, drawn = _axes(ax, "y"), [], []
    for index, each in enumerate(groups.values()):
        waits = [each[size][statistic] if size in each else math.nan for size in sizes]
        lines += ax.plot(waits, marker="osD^v"[index % 5], markersize=4, color=_series_colour(index))
        drawn += waits
    _wait_axis(ax, drawn)
    ax.set_xticks(range(len(sizes)), sizes, rotation=45, ha="right", rotation_mode="anchor", fontsize="small")
    ax.set(xlabel="members of the job", ylabel=f"{STATISTICS[statistic]} wait")
    _legend(ax, lines, list(groups))
    return ax


def versus_recorded(result: Result, ax: Axes | None) -> Axes:
    """The mean wait of the jobs that were submitted in each of up to 40 equal spans."""
    both, *sides = both_waits(result.trace, result.wait)
    ax, origin = _axes(ax, "y"), result.trace.submit.min(initial=np.inf)
    submit = result.trace.submit[both] - origin
    counts, edges = np.histogram(submit, min(max(len(submit) // 10, 1), 40), (0, submit.max(initial=1)))
    unit, middles = _time_axis(ax, 0, edges[-1]), ((edges[:-1] + edges[1:]) / 2)[counts > 0]
    means = [np.histogram(submit, edges, weights=side)[0][counts > 0] / counts[counts > 0] for side in sides]
    lines = [
        ax.plot(middles / unit, mean, color=_series_colour(i), linestyle=("-", "--")[i], marker=".")[0]
        for i, mean in enumerate(means)
    ]
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(ticker.FuncFormatter(lambda seconds, _: duration(seconds)))
    ax.set_ylabel("mean wait")
    _legend(ax, lines, ["recorded", "simulated"])
    return ax


def gpu_hours(named: Mapping[str, Totals], ax: Axes | None) -> Axes:
    hours = np.array([[each.gpu_hours[use] for use in USES] for each in named.values()])
    shares = hours / np.maximum(hours.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    ax, rows, bars = _axes(ax), range(len(named)), []
    for use, colour, share, end in zip(USES, _USE_COLOURS, shares.T, shares.cumsum(axis=1).T, strict=True):
        bars.append(ax.barh(rows, share, 0.7, end - share, color=colour))
        ink = "white" if use in ("useful", "lost", "down") else "black"
        labels = [f"{part:.0%}" if part >= 0.09 else "" for part in share]
        ax.bar_label(bars[-1], labels, label_type="center", color=ink, fontsize="small")
    ax.set_yticks(rows, [_label(name) for name in named], **_LITERAL)
    ax.tick_params(axis="y", length=0)
    units = " or ".join(sorted({f"{each.unit}-hours" for each in named.values()}))
    ax.set(xlim=(0, 1), ylim=(len(named) - 0.5, -0.5), xlabel=f"share of {units}")
    ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    _legend(ax, bars, USES, 3)
    return ax


def spanning(named: Mapping[str, Result | Digest], ax: Axes | None) -> Axes:
    figures = {
        name: each.spanning if isinstance(each, Digest) else each.spanning() for name, each in named.items()
    }
    rows = [
        (f"{name}: {level}" if name else level, each)
        for name, levels in figures.items()
        for level, each in (levels or {}).items()
    ]
    if not rows:
        raise ValueError("the cluster has no topology, so jobs span no domains")
    ax, places = _axes(ax, "x"), np.arange(len(rows))
    bars = [
        ax.barh(places + shift, np.nan_to_num([each[key] for _, each in rows]), 0.38, color=colour)
        for key, shift, colour in (("spanned", -0.2, _SERIES_COLOURS[1]), ("needed", 0.2, _SERIES_COLOURS[0]))
    ]
    for bar in bars:
        ax.bar_label(bar, fmt="{:,.2f}", padding=2, fontsize="small")
    ax.set_yticks(places, [_label(name) for name, _ in rows], **_LITERAL)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel="domains, a mean over the hours held")
    ax.margins(x=0.15)
    _legend(ax, bars, ["spanned", "needed"])
    return ax


def lost_to_spanning(named: Mapping[str, Digest], ax: Axes | None) -> Axes:
    ax, rows = _axes(ax, "x"), range(len(named))
    bars = ax.barh(rows, [each.lost_to_spanning for each in named.values()], 0.6, color=_USE_COLOURS[1])
    ax.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize="small")
    ax.set_yticks(rows, [_label(name) for name in named], **_LITERAL)
    ax.set(ylim=(len(named) - 0.5, -0.5), xlabel=f"{next(iter(named.values())).unit}-hours lost to spanning")
    ax.margins(x=0.2)
    ax.locator_params(axis="x", nbins=4)
    return ax


def waits_by_nodes(sizing: Sizing, ax: Axes | None) -> Axes:
    shown = np.isfinite(sizing.waits) & (sizing.sizes <= 1.25 * sizing.steady + ABOVE)
    ax, sizes, waits = _axes(ax, "y"), sizing.sizes[shown], sizing.waits[shown]
    (line,) = ax.plot(sizes, waits, marker="o", markersize=2, linewidth=1, color=_series_colour(0))
    target = ax.axhline(sizing.target, color=_series_colour(1), linestyle="--", linewidth=1)
    fewest = ax.axvline(sizing.nodes, color=_series_colour(2), linewidth=1)
    _wait_axis(ax, [*waits, sizing.target])
    ax.set(xlabel="nodes", ylabel=TARGETS[sizing.statistic])
    ax.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
    _legend(ax, [line, target, fewest], ["replays", "target", f"{sizing.nodes:,} nodes"])
    return ax
