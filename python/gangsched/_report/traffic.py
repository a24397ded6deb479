"""Plots of watch traffic."""

from collections.abc import Iterable, Mapping

import numpy as np

from gangsched import _checks
from gangsched._core import NODE_LIMIT
from gangsched._report import draw
from gangsched._report.draw import Axes, ticker  # type: ignore[attr-defined]
from gangsched._report.wording import duration
from gangsched.fanout import MODES, Timeline

_COLUMNS = 300


def _byte_axis(ax: Axes, unit: str, label: str, any_positive: bool) -> None:
    if any_positive:
        ax.set_yscale("log")
        ax.yaxis.set_minor_formatter(ticker.NullFormatter())
        low, high = ax.get_ylim()
        ax.set_ylim(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
    else:
        ax.set(ylim=(0, 1), yticks=[0])
    ax.yaxis.set_major_formatter(ticker.EngFormatter(unit))
    ax.set_ylabel(label)


def _peaks(timeline: Timeline, span: float) -> tuple[np.ndarray, np.ndarray]:
    """Edges in seconds, and the rate in the busiest interval between each two, or NaN if nothing was sent."""
    interval = timeline.interval_seconds
    width = np.ceil((span // interval + 1) / _COLUMNS)
    peaks = np.full(int(span // interval // width) + 1, np.nan)
    column = (np.rint(timeline.times / interval) // width).astype(np.intp)
    np.fmax.at(peaks, column, timeline.over_time.bytes / interval)
    return np.arange(len(peaks) + 1) * width * interval, np.where(peaks > 0, peaks, np.nan)


def over_time(traffic: Timeline | Mapping[str, Timeline], ax: Axes | None) -> Axes:
    named = {traffic.mode: traffic} if isinstance(traffic, Timeline) else traffic
    if (
        not isinstance(named, Mapping)
        or not named
        or not all(isinstance(t, Timeline) for t in named.values())
    ):
        raise TypeError(f"traffic must be what fanout.replay gives, or one mode of it, not {traffic!r:.60}")
    span = max(max(each.span, each.interval_seconds) for each in named.values())
    ax = draw._axes(ax, "y")
    seconds, lines = draw._time_axis(ax, 0, span), []
    for index, (name, timeline) in enumerate(named.items()):
        edges, peaks = _peaks(timeline, span)
        colour = draw._series_colour(MODES.index(name) if name in MODES else index)
        width = 2.2 if name == "endpoints" else 1  # Up to 1,000 pods, the truncated line lies on it.
        middles = np.minimum((edges[:-1] + edges[1:]) / 2, span) / seconds
        lines += ax.plot(
            middles, peaks, color=colour, linewidth=width, marker=".", markersize=2 * width, clip_on=False
        )
    lengths = " or ".join(
        sorted({duration(each.interval_seconds).replace(".0 ", " ") for each in named.values()})
    )
    _byte_axis(ax, "B/s", f"sent in the busiest {lengths}", any(each.bytes for each in named.values()))
    draw._legend(ax, lines, list(named))
    return ax


def sizes_up_to(nodes: int | Iterable[int], least: int = 1) -> list[int]:
    """Round sizes, so that the slices are as full at each, and the lines are smooth."""
    if isinstance(nodes, Iterable):
        if not (given := sorted({_checks.integer("nodes", each, 1, NODE_LIMIT) for each in nodes})):
            raise ValueError("nodes must hold at least one size")
        return given
    top = _checks.integer("nodes", nodes, 1, NODE_LIMIT)
    steps = (step * 10**power for power in range(7) for step in (1, 2, 5))
    return [size for size in steps if max(least, min(10, top // 10)) <= size < top] + [top]


def against_nodes(costs: Mapping[int, Mapping[str, float]], label: str, ax: Axes | None) -> Axes:
    ax, lines = draw._axes(ax, "both"), []
    for index, mode in enumerate(MODES):
        sent = [each[mode] or np.nan for each in costs.values()]
        lines += ax.plot(
            list(costs),
            sent,
            color=draw._series_colour(index),
            marker="osD^"[index],
            markersize=4 if index else 7,
        )
    ax.set(xlim=(min(costs) / 1.3, max(costs) * 1.3), xlabel="nodes")
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1,) if max(costs) >= 100 * min(costs) else (1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    _byte_axis(ax, "B", label, any(any(each.values()) for each in costs.values()))
    draw._legend(ax, lines, MODES)
    return ax
