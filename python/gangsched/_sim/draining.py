"""The idle time that advance reservations cost before they open, worked out from a replay's runs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched._model.reservation import Reservation
from gangsched._model.trace import Trace
from gangsched._sim.record import Record, Times

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Calendar:
    """A replay's reservations, and what it takes to tell their cost.

    `estimate` is what the scheduler was told of each job, and `offered` the weight that each node offers the trace.
    `barred` marks the unfinished jobs that fit the cluster, but may not use the nodes of an endless reservation.
    """

    reservations: Mapping[str, Reservation]
    estimate: Times
    offered: Times
    barred: NDArray[np.bool_]


class Spans(NamedTuple):
    """Half-open spans of time, in order, with no overlap."""

    start: Times
    end: Times

    @classmethod
    def union(cls, start: Times, end: Times) -> "Spans":
        kept = np.flatnonzero(start < end)
        kept = kept[np.argsort(start[kept])]
        start, reach = start[kept], np.maximum.accumulate(end[kept])
        apart = start > np.append(-math.inf, reach)[:-1]
        return cls(start[apart], reach[np.roll(apart, -1)])

    def without(self, other: "Spans") -> "Spans":
        edges = np.unique(np.concatenate([*self, *other]))
        kept = self._contain(edges[:-1]) & ~other._contain(edges[:-1])
        return Spans(edges[:-1][kept], edges[1:][kept])

    def _contain(self, times: Times) -> NDArray[np.bool_]:
        begun, ended = (np.searchsorted(edges, times, "right") for edges in self)
        return np.greater(begun, ended)

    def seconds_before(self, times: Times) -> Times:
        whole = np.searchsorted(self.end, times, "right")
        part = np.maximum(times - np.append(self.start, math.inf)[whole], 0)
        return np.asarray(np.append(0, np.cumsum(self.end - self.start))[whole] + part)


def may_use(trace: Trace, reservation: Reservation) -> NDArray[np.bool_]:
    """The jobs of the teams that a reservation is for."""
    listed = np.zeros(len(trace), bool)
    for team in reservation.teams if trace.team is not None else ():
        listed |= trace.team == team
    return listed


def nodes_of(reservation: Reservation) -> Rows:
    """A scheduler has resolved them to indices."""
    return np.fromiter(reservation.nodes, np.int64)


def _waits(trace: Trace, runs: NDArray[Any], barred: NDArray[np.bool_]) -> tuple[Rows, Times, Times]:
    """Each time that a job spent in the queue. One that ends in no start counts only for a barred job."""
    runs = runs[np.argsort(runs["job"], kind="stable")]
    job, end = runs["job"], runs["end"]
    after = np.where(np.diff(job, prepend=-1), trace.submit[job], np.roll(end, 1))
    left = trace.submit.copy()
    np.maximum.at(left, job, end)
    stuck = np.flatnonzero(barred)
    rows, since = np.append(job, stuck), np.append(after, left[stuck])
    until = np.append(runs["start"], np.full(len(stuck), end.max()))
    waited = since < until
    return rows[waited], since[waited], until[waited]


def _groups(nodes: int, covered: Sequence[Rows]) -> Iterator[tuple[NDArray[np.bool_], list[int]]]:
    """Each set of nodes that are in the same windows, with the positions of those windows."""
    group = np.zeros(nodes, np.int64)
    for each in covered:
        group[each] = group.max() + 1 + np.unique(group[each], return_inverse=True)[1]
    windows: dict[int, list[int]] = {}
    for position, each in enumerate(covered):
        for number in np.unique(group[each]).tolist():
            windows.setdefault(number, []).append(position)
    return ((group == number, positions) for number, positions in windows.items())


def _weigh(pieces: NDArray[Any], weight: Times) -> Times:
    """The weight of each piece's nodes."""
    total, padded = np.zeros(len(pieces)), np.pad(weight, (0, -len(weight) % 64))
    for value in np.unique(weight[weight > 0]):
        mask = np.packbits(padded == value, bitorder="little").view("<u8")
        total += value * np.bitwise_count(pieces["bits"] & mask[pieces["word"]])
    return total


def _idle(record: Record, offered: Times, nodes: NDArray[np.bool_], spans: Spans) -> float:
    """Weight times seconds. A run's weight is divided among its nodes by their size."""
    runs, outages, weight = record.runs, record.outages, offered * nodes
    seconds = spans.seconds_before(runs["end"]) - spans.seconds_before(runs["start"])
    seen = np.flatnonzero(seconds > 0)
    bounds = np.append(runs["first_piece"], len(record.pieces))
    count = bounds[seen + 1] - bounds[seen]
    owner = np.repeat(np.arange(len(seen)), count)
    pieces = record.pieces[np.arange(len(owner)) + (bounds[seen] - (np.cumsum(count) - count))[owner]]
    inside, whole = (np.bincount(owner, _weigh(pieces, each), len(seen)) for each in (weight, offered))
    held = (seconds * runs["weight"])[seen] @ np.divide(inside, np.where(whole > 0, whole, 1))
    length = float((spans.end - spans.start).sum())
    down = (weight[outages.node] * np.where(outages.back, -1, 1)) @ (
        length - spans.seconds_before(outages.time)
    )
    return max(float(length * weight.sum() - held - down), 0.0)


def lost_to_draining(
    trace: Trace, record: Record, calendar: Calendar, span: tuple[float, float] | None
) -> float:
    """Weight times seconds, within the span if there is one."""
    if not len(record.runs):
        return 0.0
    windows = list(calendar.reservations.values())
    rows, since, until = _waits(trace, record.runs, calendar.barred)
    if span is not None:
        since, until = since.clip(*span), until.clip(*span)
    draining = []
    for window in windows:
        bound = ~may_use(trace, window)[rows]
        too_late = np.maximum(since, window.start - calendar.estimate[rows])
        draining.append(Spans.union(too_late[bound], np.minimum(until, window.start)[bound]))
    opens, closes = np.array([(window.start, window.end) for window in windows]).T
    lost = 0.0
    for nodes, own in _groups(len(calendar.offered), [nodes_of(window) for window in windows]):
        spans = Spans.union(*map(np.concatenate, zip(*(draining[each] for each in own), strict=True)))
        lost += _idle(record, calendar.offered, nodes, spans.without(Spans.union(opens[own], closes[own])))
    return lost
