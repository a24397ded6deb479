"""Plots of replays, comparisons and watch traffic. They need matplotlib: `pip install 'gangsched[plot]'`.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. Names in a legend are never read
as mathtext or TeX, and one of over 36 characters loses its middle. The plots of nodes, utilization and queue length
shade a replay's reservations in grey.

Examples:
    >>> from matplotlib.figure import Figure
    >>> from gangsched import plot
    >>> result = gs.simulate(gs.Cluster.uniform(64), gs.generate_trace(nodes=64, days=1, rng=0))
    >>> figure = Figure(layout="constrained")
    >>> top, bottom = figure.subplots(2)
    >>> axes = plot.nodes(result, ax=top), plot.queue_length(result, ax=bottom)
    >>> figure.savefig("day.png")
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeVar

from gangsched import _checks
from gangsched._compare import digest
from gangsched._compare.sizing import Sizing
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
    "spanning",
    "utilization",
    "versus_recorded",
    "waits_by_nodes",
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
    """Draws the nodes over time, coloured by the job that held them.

    The picture samples 1,000 times and at most 360 nodes, so narrow `start` and `end` to see short jobs. Twelve
    colours repeat, and a shared node shows one of its jobs. White means that no job of the trace held the node.

    Args:
        result: One replay.
        start: The left edge, in seconds from the first submit.
        end: The right edge, in the same way. The default is the end of the replay.
        ax: The axes to draw on. The default is a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: `result` is not a `Result`.
        ValueError: `start` is negative, or `end` is not after it.

    Examples:
        >>> from gangsched import plot
        >>> result = gs.simulate(gs.Cluster.uniform(4), gs.Trace([0, 0], [60, 60], [3, 2]))
        >>> ax = plot.nodes(result, start=30, end=90)
    """
    _checks.instance("result", result, Result)
    start = _checks.number("start", start)
    end = digest.extent(result)[1] if end is None else _checks.number("end", end)
    if end <= start:
        raise ValueError(f"end must be after start, {start:g}, not {end:g}")
    return draw.nodes(digest.picture(result, start, end), ax)


def utilization(results: Subject, *, ax: Axes | None = None) -> Axes:
    """Draws the share of the cluster that jobs held over time.

    Each value is the mean over one of 400 equal periods, so a brief peak looks lower than it was.

    Args:
        results: A `Result`, a mapping from names to results, or a `Comparison`, of which the first seed and
            window are shown.
        ax: The axes to draw on. The default is a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: `results` is none of those.
        ValueError: There is no result to plot.

    Examples:
        >>> from gangsched import plot
        >>> cluster, trace = gs.Cluster.uniform(4), gs.Trace([0, 0, 0], [60, 60, 30], [3, 4, 1])
        >>> ax = plot.utilization({rule: gs.simulate(cluster, trace, backfill=rule) for rule in ("none", "easy")})
    """
    return draw.utilization(_some(timelines(results)), ax)


def queue_length(results: Subject, *, ax: Axes | None = None) -> Axes:
    """Draws the number of waiting jobs over time, including stopped jobs and those that never fit.

    Each value is the mean over one of 400 equal periods, so a brief peak looks lower than it was.

    Args:
        results: A `Result`, a mapping from names to results, or a `Comparison`, of which the first seed and
            window are shown.
        ax: The axes to draw on. The default is a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: `results` is none of those.
        ValueError: There is no result to plot.

    Examples:
        >>> from gangsched import plot
        >>> ax = plot.queue_length(gs.simulate(gs.Cluster.uniform(4), gs.Trace([0, 0], [60, 60], [3, 2])))
    """
    return draw.queue_length(_some(timelines(results)), ax)


def spanning(results: Subject, *, ax: Axes | None = None) -> Axes:
    """Draws how many domains of each level jobs spanned, beside how many they needed.

    Args:
        results: A `Result`, a mapping from names to results, or a `Comparison`, of which the first seed is shown.
        ax: The axes to draw on. The default is a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: `results` is none of those.
        ValueError: There is no result to plot, or the cluster has no topology.

    Examples:
        >>> from gangsched import plot
        >>> cluster = gs.Cluster.uniform(8, topology={"rack": 4})
        >>> ax = plot.spanning(gs.simulate(cluster, gs.Trace([0, 0], [60, 60], [2, 4])))
    """
    return draw.spanning(_some(timelines(results)), ax)


def waits_by_nodes(sizing: Sizing, *, ax: Axes | None = None) -> Axes:
    """Draws the wait against the size of the cluster, with the target and the fewest nodes that meet it.

    Args:
        sizing: What `size` returned.
        ax: The axes to draw on. The default is a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: `sizing` is not a `Sizing`.

    Examples:
        >>> from gangsched import plot
        >>> ax = plot.waits_by_nodes(gs.size(gs.Trace([0, 0], [60, 60], [1, 2]), mean_wait=10))
    """
    _checks.instance("sizing", sizing, Sizing)
    return draw.waits_by_nodes(sizing, ax)


def waits_by_size(results: Subject, *, statistic: str = "mean", ax: Axes | None = None) -> Axes:
    """Draws the wait of jobs of size 1, 2 to 3, 4 to 7 and so on.

    Args:
        results: A `Result`, a mapping from names to results, or a `Comparison`, whose runs are averaged.
        statistic: `"mean"`, `"median"` or `"p99"`.
        ax: The axes to draw on. The default is a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: `results` is none of those.
        ValueError: There is no result to plot, or the statistic is unknown.

    Examples:
        >>> from gangsched import plot
        >>> result = gs.simulate(gs.Cluster.uniform(4), gs.Trace([0, 0], [60, 60], [1, 4]))
        >>> ax = plot.waits_by_size(result, statistic="p99")
    """
    return draw.waits_by_size(_some(totals(results)), statistic, ax)


def versus_recorded(result: Result, *, ax: Axes | None = None) -> Axes:
    """Draws a replay's mean wait beside the log's, by the time at which jobs were submitted.

    Args:
        result: One replay, of a trace that has recorded starts.
        ax: The axes to draw on. The default is a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: `result` is not a `Result`.
        ValueError: The trace has no `recorded_start`.

    Examples:
        >>> from gangsched import plot
        >>> trace = gs.Trace([0, 0], [60, 60], [1, 1], recorded_start=[10, 90])
        >>> plot.versus_recorded(gs.simulate(gs.Cluster.uniform(1), trace)).get_ylabel()
        'mean wait'
    """
    _checks.instance("result", result, Result)
    return draw.versus_recorded(result, ax)


def gpu_hours(results: Subject, *, ax: Axes | None = None) -> Axes:
    """Draws where the cluster's time went: a bar for each result, divided as in `Result.gpu_hours`.

    Args:
        results: A `Result`, a mapping from names to results, or a `Comparison`, whose runs are averaged.
        ax: The axes to draw on. The default is a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: `results` is none of those.
        ValueError: There is no result to plot.

    Examples:
        >>> from gangsched import plot
        >>> ax = plot.gpu_hours(gs.simulate(gs.Cluster.uniform(4, {"gpu": 8}), gs.Trace([0], [3600], [3])))
    """
    return draw.gpu_hours(_some(totals(results)), ax)


def watch_traffic(traffic: Timeline | Mapping[str, Timeline], *, ax: Axes | None = None) -> Axes:
    """Draws the bytes per second that the API servers sent during a replay.

    Time is divided into at most 300 periods, and each point shows the busiest interval of its period.

    Args:
        traffic: What `fanout.replay` returns, or the timeline of one mode.
        ax: The axes to draw on. The default is a new figure.

    Returns:
        The axes.

    Raises:
        TypeError: `traffic` is neither of those.

    Examples:
        >>> from gangsched import plot
        >>> result = gs.simulate(gs.Cluster.uniform(4), gs.Trace([0, 0], [600, 600], [3, 2]))
        >>> ax = plot.watch_traffic(gs.fanout.replay(result))
    """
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
    """Draws the bytes that a node's change costs against the size of the cluster, with a line for each mode.

    Args:
        nodes: The largest cluster to show, or a list of the sizes to show.
        event: `"join"`, `"leave"` or `"unready"`.
        services: Your own services, which are counted by `fanout.rank`. Without them, one service on every
            node is counted by `fanout.node_change`.
        watchers: As for `fanout.node_change`.
        count: As for `fanout.node_change`.
        sizes: `"protobuf"`, `"json"` or a `fanout.Sizes`.
        ax: The axes to draw on. The default is a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: A number is out of range, the event or encoding is unknown, or `services` is combined with
            `watchers` or `count`.

    Examples:
        >>> from gangsched import plot
        >>> ax = plot.watch_bytes([100, 1000, 7500], "leave")
    """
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
