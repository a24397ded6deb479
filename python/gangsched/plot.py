"""Plots of a result, of a mapping of names to results, or of a comparison, and of watch traffic.

Each draws on `ax`, or else on a new pyplot figure, and returns the axes.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeVar

from gangsched import _checks
from gangsched._compare import digest
from gangsched._report import draw
from gangsched._report.subjects import Subject, timelines, totals
from gangsched._report.traffic import against_nodes, over_time, sizes_up_to
from gangsched._sim.result import Result
from gangsched.fanout import Services, Sizes, Timeline, node_change, rank

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "gpu_hours",
    "nodes",
    "queue_length",
    "utilization",
    "waits_by_size",
    "watch_bytes",
    "watch_traffic",
]

_T = TypeVar("_T")


def _some(named: Mapping[str, _T]) -> Mapping[str, _T]:
    if not named:
        raise ValueError("there is no result to plot")
    return named


def nodes(result: Result, *, start: float = 0, end: float | None = None, ax: Axes | None = None) -> Axes:
    """The nodes of one result over time, coloured by job, from `start` to `end` seconds after the first submit."""
    _checks.instance("result", result, Result)
    start = _checks.number("start", start)
    end = digest.extent(result)[1] if end is None else _checks.number("end", end)
    if end <= start:
        raise ValueError(f"end must be after start, {start:g}, not {end:g}")
    return draw.nodes(digest.picture(result, start, end), ax)


def utilization(results: Subject, *, ax: Axes | None = None) -> Axes:
    """The share of the cluster that jobs held over time. A comparison shows its first seed and window."""
    return draw.utilization(_some(timelines(results)), ax)


def queue_length(results: Subject, *, ax: Axes | None = None) -> Axes:
    """The same for the jobs that were submitted but neither running nor done."""
    return draw.queue_length(_some(timelines(results)), ax)


def waits_by_size(results: Subject, *, statistic: str = "mean", ax: Axes | None = None) -> Axes:
    """The "mean", "median" or "p99" wait of jobs of 1 member, 2 to 3, 4 to 7 and so on."""
    return draw.waits_by_size(_some(totals(results)), statistic, ax)


def gpu_hours(results: Subject, *, ax: Axes | None = None) -> Axes:
    """Where the cluster's time went: a bar of shares for each result."""
    return draw.gpu_hours(_some(totals(results)), ax)


def watch_traffic(traffic: Timeline | Mapping[str, Timeline], *, ax: Axes | None = None) -> Axes:
    """What `fanout.replay` gives, or one mode of it, over time. Each point is the busiest interval near it."""
    return over_time(traffic, ax)


def watch_bytes(
    nodes: int | Iterable[int] = 7500,
    event: str = "unready",
    *,
    services: Services | None = None,
    watchers: int | None = None,
    count: int = 1,
    sizes: Sizes | str = "protobuf",
    ax: Axes | None = None,
) -> Axes:
    """The bytes of `fanout.node_change`, or of `fanout.rank` with `services`, in each mode, up to so many nodes."""
    _checks.instance("services", services, Services, optional=True)
    count, costs = _checks.integer("count", count, 1), {}
    if services is not None and (watchers is not None or count != 1):
        raise ValueError(
            "services name their own watchers and are ranked for one node: give no watchers or count"
        )
    least = services._fewest_nodes() if services else 1 if event == "join" else count
    for size in sizes_up_to(nodes, least):
        found = (
            rank(services, event, nodes=size, sizes=sizes).total
            if services
            else node_change(size, event, watchers=watchers, count=count, sizes=sizes)
        )
        costs[size] = {mode: each.bytes for mode, each in found.items()}
    return against_nodes(costs, f"sent for {count:,} \N{MULTIPLICATION SIGN} {event}", ax)
