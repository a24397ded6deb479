"""What the plots need of a replay, in a size that does not grow with its jobs or nodes."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched._core import NodeSet, unpack_pieces
from gangsched._sim.draining import nodes_of
from gangsched._sim.record import INTERRUPTED, LEAVING, Record, Times
from gangsched._sim.result import Result

ROWS, COLUMNS, BINS, COLOURS = 360, 1000, 400, 12
_AT_A_TIME = 1 << 16

Waits = dict[str, dict[str, float]]


class Window(NamedTuple):
    """A reservation, in seconds from the first submit."""

    name: str
    nodes: NodeSet
    start: float
    end: float
    teams: tuple[str, ...]


@dataclass(frozen=True)
class Picture:
    """Who held evenly spaced nodes at evenly spaced times, from `start` to `end` seconds after the first submit."""

    start: float
    end: float
    nodes: int
    packed: bytes
    windows: tuple[Window, ...] = ()

    @property
    def cells(self) -> NDArray[np.uint8]:
        """A row for each node and a column for each time: 0 for no job, or else `colour_of` one that was there."""
        return np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(-1, COLUMNS)

    @property
    def reserved(self) -> NDArray[np.bool_]:
        """The cells that a window touches, however briefly."""
        shown, edges = _shown_nodes(self.nodes), np.linspace(self.start, self.end, COLUMNS + 1)
        cells = np.zeros((len(shown), COLUMNS), bool)
        for window in self.windows:
            during = (edges[1:] > window.start) & (edges[:-1] < window.end)
            cells[np.isin(shown, window.nodes.to_array())] |= during
        return cells


@dataclass(frozen=True, repr=False)
class Digest:
    """`utilization` and `queue` are exact means over equal parts of the `span`.

    There is a `close_up`, around the longest queue, if most jobs are too short to be seen in the whole `picture`.
    """

    span: float
    picture: Picture
    close_up: Picture | None
    utilization: Times
    queue: Times
    unit: str
    summary: dict[str, Any]
    gpu_hours: dict[str, float]
    waits_by_size: Waits
    waits_by_team: Waits
    notes: tuple[str, ...]
    spanning: dict[str, dict[str, float]] | None = None  # The pickles of earlier releases lack these two.
    lost_to_spanning: float = 0.0


def colour_of(jobs: NDArray[np.int64]) -> NDArray[np.uint8]:
    """From 1 to COLOURS. Jobs that came close together, and so often lie side by side, differ."""
    return (jobs * 5 % COLOURS + 1).astype(np.uint8)


def extent(result: Result) -> tuple[float, float]:
    """The first submit, and the seconds from then to the last submit or end, or 1 if there are none."""
    submit = result.trace.submit
    if not len(submit):
        return 0.0, 1.0
    origin = float(submit.min())
    return origin, float(result._record.runs["end"].max(initial=submit.max())) - origin or 1.0


def windows_of(result: Result) -> tuple[Window, ...]:
    origin = extent(result)[0]
    return tuple(
        Window(name, NodeSet(nodes_of(each)), each.start - origin, each.end - origin, each.teams)
        for name, each in result.reservations.items()
    )


def _shown_nodes(nodes: int) -> NDArray[np.int64]:
    rows = min(max(nodes, 1), ROWS)
    return (2 * np.arange(rows) + 1) * nodes // (2 * rows)


def _ranges(first: NDArray[Any], count: NDArray[Any]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Every number in each range, with the position of its range, in batches of a bounded size."""
    ends = np.cumsum(count)
    cuts = np.searchsorted(ends, np.arange(_AT_A_TIME, count.sum(), _AT_A_TIME))
    for part in np.split(np.arange(len(count)), cuts):
        if len(which := np.repeat(part, count[part])):
            place = np.arange(len(which)) + (ends[which[0]] - count[which[0]])
            yield first[which] + place - (ends[which] - count[which]), which


def _paint(record: Record, times: Times) -> NDArray[np.uint8]:
    """Runs that miss every time and nodes that have no row are dropped first, so the work follows the cells."""
    runs, shown = record.runs, _shown_nodes(record.nodes)
    rows = len(shown)
    row_of, mask = np.zeros(record.nodes + 1, np.int64), np.zeros(record.nodes // 64 + 1, np.uint64)
    row_of[shown] = np.arange(rows)
    np.bitwise_or.at(mask, shown // 64, np.uint64(1) << (shown % 64).astype(np.uint64))

    left, right = np.searchsorted(times, runs["start"]), np.searchsorted(times, runs["end"])
    seen = np.flatnonzero(left < right)
    bounds = np.append(runs["first_piece"], len(record.pieces))
    cells = np.zeros(rows * COLUMNS, np.uint8)
    for indices, owner in _ranges(bounds[seen], bounds[seen + 1] - bounds[seen]):
        pieces = record.pieces[indices]
        pieces["bits"] &= mask[pieces["word"]]
        kept = np.flatnonzero(pieces["bits"])
        nodes, piece = unpack_pieces(pieces[kept])
        run = seen[owner[kept[piece]]]
        colours = colour_of(runs["job"][run])
        for cell, stripe in _ranges(row_of[nodes] * COLUMNS + left[run], right[run] - left[run]):
            cells[cell] = colours[stripe]
    return cells


def picture(result: Result, start: float, end: float) -> Picture:
    times = extent(result)[0] + start + (np.arange(COLUMNS) + 0.5) * ((end - start) / COLUMNS)
    packed = zlib.compress(_paint(result._record, times).data, 1)
    return Picture(start, end, result._record.nodes, packed, windows_of(result))


def _mean_steps(times: Times, heights: Times | float, origin: float, span: float) -> Times:
    """The mean in each bin of a level that rises by `heights` at `times`."""
    at = (times - origin) * (BINS / span)
    bins = at.astype(np.intp)
    late = (at - bins) * heights
    rises = np.bincount(bins, np.broadcast_to(heights, len(bins)), BINS + 1)
    return np.asarray(np.cumsum(rises) - np.bincount(bins, late, BINS + 1), np.float64)[:BINS]


def levels(result: Result) -> tuple[Times, Times]:
    """The share of the cluster that jobs held, and the jobs that were submitted but neither running nor done."""
    record, when = result._record, extent(result)
    runs = record.runs
    start, end, weight, outcome = runs["start"], runs["end"], runs["weight"], runs["outcome"]
    held = _mean_steps(start, weight, *when) - _mean_steps(end, weight, *when)
    queue = (
        _mean_steps(result.trace.submit, 1, *when)
        - _mean_steps(start[outcome != LEAVING], 1, *when)
        + _mean_steps(end[outcome == INTERRUPTED], 1, *when)
    )
    return np.maximum(held, 0) / (record.capacity or 1), np.maximum(queue, 0)


def _close_up(result: Result, span: float, queue: Times) -> Picture | None:
    runs = result._record.runs
    lengths = runs["end"] - runs["start"]
    # Wide enough for the median run to take four columns.
    width = float(np.median(lengths[lengths > 0])) * COLUMNS / 4 if lengths.any() else span
    if width > span / 4:
        return None
    start = min(max((int(queue.argmax()) + 0.5) * span / BINS - width / 2, 0), span - width)
    return picture(result, start, start + width) if start + width > start else None


def digest(result: Result) -> Digest:
    span = extent(result)[1]
    utilization, queue = levels(result)
    deadlock = () if result.deadlock is None else (str(result.deadlock),)
    return Digest(
        span=span,
        picture=picture(result, 0, span),
        close_up=_close_up(result, span, queue),
        utilization=utilization,
        queue=queue,
        unit=result.unit,
        summary=dict(result.summary()),
        gpu_hours=result.gpu_hours(),
        waits_by_size=result.waits_by_size(),
        waits_by_team=result.waits_by_team(),
        notes=tuple(dict.fromkeys([*result.trace.notes, *result.notes, *deadlock])),
        spanning=result.spanning(),
        lost_to_spanning=result.lost_to_spanning,
    )
