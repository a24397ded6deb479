"""The watch traffic of a replay.

What is written does not depend on who watches. So the core counts each service's writes for one watcher, and
each write is then multiplied by the watches that are up at its time.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._sim.record import Outages, Times
from gangsched._sim.result import Result
from gangsched.fanout._count import MODES, TRUNCATED_AT, count
from gangsched.fanout._inputs import KINDS, MAX_SECONDS, Changes, Service, node_set
from gangsched.fanout._replay_watches import Weighted, by_watch, gangs_of
from gangsched.fanout._results import Counts
from gangsched.fanout._services import (
    RELAYS,
    SLICE_SIZE,
    Family,
    Integers,
    Layout,
    Listed,
    Services,
    is_sliced,
    written,
)
from gangsched.fanout._sizes import Sizes
from gangsched.fanout._watch import Watch, checked_watches

FAILURES = {"unready": ("unready", "ready"), "leave": ("leave", "join")}
BURSTS = ("together", "one_by_one")
CAUSES = ("node failures", "pod bursts")
_SAME_WRITES = (("endpoints",), ("endpoints_truncated",), ("slices", "relay"))
_DEFAULT = Services(
    notes=(
        "Watch traffic assumes one service on every node, one for each gang, and one watcher on every node.",
    )
)


@dataclass(frozen=True, eq=False, repr=False)
class Timeline:
    """The watch traffic of a replay in one mode, up to the last job's end. `replay` returns one for each mode.

    `over_time`, `by_cause` and `by_service` each sum to the total that is sent.

    Attributes:
        mode: The mode that was counted.
        events: The events that the API servers send.
        bytes: The bytes that the API servers send.
        delivered_bytes: The bytes that the watchers receive, which differs only in relay mode.
        first_list_bytes: The bytes of the lists that recovered nodes fetch, counted as if slices were full.
            No other field includes them.
        times: The start of each interval that has traffic, in seconds from the first submit.
        over_time: The arrays `events` and `bytes`, with an entry for each of `times`.
        by_cause: The same arrays for `"node failures"` and for `"pod bursts"`.
        by_service: The bytes sent for each service, most first. The gangs' own services are under `"gangs"`.
        interval_seconds: The length of an interval.
        span: The seconds from the first submit to the last end.
        notes: Sentences that say what was left out or assumed.
        by_watch: For each `Watch` by its name, most first, the bytes sent for `"job starts"`, `"job ends"`,
            `"node failures"`, `"heartbeats and status"`, `"steady writes"` and `"lists"`. It is the same in every mode,
            and no other field includes it. It is None if there were no watches.

    Examples:
        >>> result = gs.simulate(gs.Cluster.uniform(8), gs.Trace(submit=[0], runtime=[600], size=[4]))
        >>> timeline = gs.fanout.replay(result)["slices"]
        >>> timeline.times.tolist(), timeline.over_time.events.tolist()
        ([0.0, 600.0], [8, 16])
    """

    mode: str
    events: int
    bytes: int
    delivered_bytes: int
    first_list_bytes: int
    times: Times
    over_time: Counts
    by_cause: dict[str, Counts]
    by_service: dict[str, int]
    interval_seconds: float
    span: float
    notes: tuple[str, ...]
    by_watch: dict[str, dict[str, int]] | None = None

    @property
    def peak_bytes_per_second(self) -> float:
        """The bytes per second that the API servers send, as a mean over the busiest interval."""
        return int(self.over_time.bytes.max(initial=0)) / self.interval_seconds

    def __repr__(self) -> str:
        return f"<Timeline of {self.mode}: {self.events:,} events, {self.bytes:,} bytes>"


class _Writes(NamedTuple):
    """What one watcher of a service gets, and the bytes of its list at each outage."""

    time: Times
    events: Integers
    bytes: Integers
    listed: Integers


def _alone(
    pods: int, present: bool, changes: Changes, steps: int, mode: str, sizes: Sizes
) -> tuple[Integers, Integers]:
    """One watcher's events and bytes in each of so many whole seconds."""
    result = count([Service(range(pods * present), [pods])], changes, mode=mode, sizes=sizes)
    events, sent = np.zeros((2, steps), np.int64)
    at = result.times.astype(np.intp)
    events[at], sent[at] = result.over_time.events, result.over_time.bytes
    return events, sent


def _list_bytes(pods: Integers, mode: str, sizes: Sizes) -> Integers:
    if is_sliced(mode):
        return np.asarray(np.maximum(-(-pods // SLICE_SIZE), 1) * sizes.slice_base + pods * sizes.slice_each)
    shown = pods if mode == "endpoints" else np.minimum(pods, TRUNCATED_AT)
    return sizes.endpoints_base + shown * sizes.endpoints_each


def _failure_writes(family: Family, outages: Outages, failure: str, mode: str, sizes: Sizes) -> _Writes:
    order = np.argsort(family.node, kind="stable")
    first, last = (np.searchsorted(family.node[order], outages.node, side) for side in ("left", "right"))
    hit = last - first
    row = np.repeat(np.arange(len(hit)), hit)
    pod = order[np.arange(len(row)) + (last - np.cumsum(hit))[row]]
    times, step = np.unique(outages.time[row], return_inverse=True)
    down, up = map(KINDS.index, FAILURES[failure])
    changes = Changes(step, pod, np.where(outages.back[row], up, down), np.zeros_like(pod))
    pods = len(order) + np.cumsum(np.where(outages.back, hit, -hit)) * (failure == "leave")
    writes = _alone(len(order), True, changes, len(times), mode, sizes)
    return _Writes(times, *writes, _list_bytes(pods, mode, sizes))


def _burst(pods: int, burst: str, mode: str, sizes: Sizes) -> Integers:
    """For one watcher of a gang's own service: the events of its start and its end, and then their bytes."""
    ending = np.repeat([0, 1], pods)
    step = ending if burst == "together" else np.arange(2 * pods)
    kind = np.where(ending, KINDS.index("leave"), KINDS.index("join"))
    changes = Changes(step, np.tile(np.arange(pods), 2), kind, 0)
    return np.reshape(_alone(pods, False, changes, step[-1] + 1, mode, sizes), (4, -1)).sum(axis=1)  # type: ignore[no-any-return]


def _gang_writes(
    gangs: tuple[Times, Times, Integers], outages: Outages, burst: str, mode: str, sizes: Sizes
) -> _Writes:
    start, end, pods = gangs
    distinct, which = np.unique(pods, return_inverse=True)
    costs = np.array([_burst(each, burst, mode, sizes) for each in distinct.tolist()], np.int64)
    events, sent = costs.reshape(-1, 4)[which].T.reshape(2, -1)
    time, held = np.concatenate([start, end]), _list_bytes(pods, mode, sizes)
    listed = np.zeros(len(outages.time) + 1, np.int64)
    np.add.at(listed, np.searchsorted(outages.time, time), np.concatenate([held, -held]))
    return _Writes(time, events, sent, np.cumsum(listed)[:-1])


class _Audience:
    """The watches on a service, and the relays that serve them, before the first outage and after each."""

    def __init__(self, by_node: Integers, outages: Outages) -> None:
        own = by_node[outages.node]
        step = np.append(0, np.where(outages.back, own, -own))
        relay = np.append(0, outages.node % RELAYS)
        behind = np.array([by_node[r::RELAYS].sum() + np.cumsum(step * (relay == r)) for r in range(RELAYS)])
        # Only a relay that had stopped watching lists again.
        self.listing, self.relays_listing = own * outages.back, np.diff(np.count_nonzero(behind, axis=0)) > 0
        self._times = outages.time
        self._behind, self._lost = (
            behind,
            np.array([np.cumsum(step * (step < 0) * (relay == r)) for r in range(RELAYS)]),
        )

    def at(self, times: Times) -> tuple[Integers, Integers]:
        """The watches and the relays that are sent a write at each time. A node that is just back lists instead."""
        before, after = np.searchsorted(self._times, times), np.searchsorted(self._times, times, "right")
        behind = np.maximum(self._behind[:, before] + self._lost[:, after] - self._lost[:, before], 0)
        return behind.sum(axis=0), np.count_nonzero(behind, axis=0)


class _Ledger:
    """Sums one mode's traffic into intervals."""

    def __init__(self, starts: Times) -> None:
        self.starts, self.delivered, self.lists, self.rough = starts, 0, 0, 0.0
        self.by_cause = {cause: Counts(*np.zeros((2, len(starts)), np.int64)) for cause in CAUSES}
        self.by_service: dict[str, int] = {}

    def add(
        self, name: str, cause: str, writes: _Writes, slots: NDArray[np.intp], audience: _Audience, mode: str
    ) -> None:
        watches, relays = audience.at(writes.time)
        self.rough += float(
            writes.bytes.astype(float) @ watches + writes.listed.astype(float) @ audience.listing
        )
        if self.rough >= 2.0**63 * (1 - 1e-9):
            raise ValueError("the traffic passes 2**63 bytes, which is too much to count")
        sent, listing = (relays, audience.relays_listing) if mode == "relay" else (watches, audience.listing)
        np.add.at(self.by_cause[cause].events, slots, writes.events * sent)
        np.add.at(self.by_cause[cause].bytes, slots, writes.bytes * sent)
        self.by_service[name] = self.by_service.get(name, 0) + int(writes.bytes @ sent)
        self.delivered += int(writes.bytes @ watches)
        self.lists += int(writes.listed @ listing)

    def timeline(self, mode: str, interval: float, span: float, notes: tuple[str, ...]) -> Timeline:
        failures, bursts = self.by_cause.values()
        busy = failures.events + bursts.events > 0
        total = Counts((failures.events + bursts.events)[busy], (failures.bytes + bursts.bytes)[busy])
        return Timeline(
            mode,
            int(total.events.sum()),
            int(total.bytes.sum()),
            self.delivered,
            self.lists,
            self.starts[busy] * interval,
            total,
            {cause: Counts(each.events[busy], each.bytes[busy]) for cause, each in self.by_cause.items()},
            dict(sorted(self.by_service.items(), key=lambda item: -item[1])),
            interval,
            span,
            notes,
        )


def replay(
    result: Result,
    services: Services | None = None,
    *,
    sizes: Sizes | str = "protobuf",
    failure: str = "unready",
    burst: str = "together",
    interval_seconds: float = 60,
    watches: Iterable[Watch] = (),
) -> dict[str, Timeline]:
    """Counts the watch traffic that a replay's node failures and job starts and ends would cause.

    A failed node stops watching, and lists again when it is back. By default each gang has a service of its
    own. Its pods join when it starts, and leave when it ends or is stopped. A repair or a resize restarts
    them all.

    The model leaves out pods that move off a failed node, the delay before a failure is noticed, grace
    periods, and nodes that were down before the replay began.

    Args:
        result: What `simulate` returns.
        services: What `read_services` returns. The default is one service and one watcher on every node.
        sizes: The size of an event: `"protobuf"`, `"json"` or a `Sizes`.
        failure: Whether a failed node's pods turn `"unready"`, or `"leave"` and join again later.
        burst: Whether a gang's pods are written `"together"`, which costs the least, or `"one_by_one"`, which
            costs the most. Either way, the traffic falls at one instant.
        interval_seconds: The length of each interval of the timeline.
        watches: The `Watch`es of pods, nodes and other kinds, for `by_watch`. Those of one name are added up. The jobs'
            pods are in the namespace `default`, and have no labels.

    Returns:
        A `Timeline` for each of `MODES`.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: An option's value is not valid, a service or a watcher is on a node that the cluster
            lacks, or the traffic passes 2**63 bytes.

    Examples:
        >>> result = gs.simulate(gs.Cluster.uniform(100), gs.Trace(submit=[0], runtime=[600], size=[64]))
        >>> traffic = gs.fanout.replay(result)
        >>> traffic["slices"].events, traffic["relay"].events
        (300, 15)
    """
    _checks.instance("result", result, Result)
    given = list(map(Weighted, checked_watches(watches)))
    return counter(result._record.nodes, services, sizes, failure, burst, interval_seconds, given)(result)


def counter(
    nodes: int,
    services: Services | None,
    sizes: Sizes | str = "protobuf",
    failure: str = "unready",
    burst: str = "together",
    interval_seconds: float = 60,
    watches: Sequence[Weighted] = (),
) -> Callable[[Result], dict[str, Timeline]]:
    """`replay` for results on so many nodes. It checks its arguments and lays the services out before any replay."""
    _checks.choice("failure", failure, FAILURES)
    _checks.choice("burst", burst, BURSTS)
    interval = _checks.number("interval_seconds", interval_seconds, 1e-9, MAX_SECONDS)
    layout = Layout(_DEFAULT if services is None else services, max(nodes, 1), sizes)
    for watch, _ in watches:
        if (highest := max(node_set("watchers", watch.watchers), default=0)) >= layout.nodes:
            raise ValueError(
                f"watch {watch.name!r:.60} is on node {highest:,}, but the nodes are those below {nodes:,}"
            )
    return partial(_count, layout, sizes, failure, burst, interval, watches)


def _count(
    layout: Layout,
    sizes: Sizes | str,
    failure: str,
    burst: str,
    interval: float,
    watches: Sequence[Weighted],
    result: Result,
) -> dict[str, Timeline]:
    record, submit = result._record, result.trace.submit
    origin = float(submit.min()) if len(submit) else 0.0
    last = float(record.runs["end"].max(initial=origin))
    timely = record.outages.time <= last
    outages = Outages(record.outages.time[timely], record.outages.node[timely], record.outages.back[timely])
    gangs = gangs_of(record)
    starts = np.unique((np.concatenate([outages.time, *gangs[:2]]) - origin) // interval)

    audience = cache(lambda watchers: _Audience(layout.by_node(watchers), outages))
    ledgers = {mode: _Ledger(starts) for mode in MODES}

    def add(service: Listed, cause: str, writes: _Writes, modes: tuple[str, ...]) -> None:
        slots = np.searchsorted(starts, (writes.time - origin) // interval)
        for mode in modes:
            ledgers[mode].add(service.name, cause, writes, slots, audience(layout.audience(service)), mode)

    for service, families in layout.families():
        for modes in _SAME_WRITES:
            for family in written(families, modes[0]):
                writes = _failure_writes(family, outages, failure, modes[0], family.sizes(sizes))
                add(service, CAUSES[0], writes, modes)
    if layout.services._gangs != "none":
        service = Listed("gangs", headless=layout.services._gangs == "headless")
        own = sizes if isinstance(sizes, Sizes) else Sizes.measured(sizes)
        for modes in _SAME_WRITES:
            add(service, CAUSES[1], _gang_writes(gangs, outages, burst, modes[0], own), modes)

    def up_at(by_node: Integers, times: Times) -> Integers:
        return _Audience(by_node, outages).at(times)[0]

    notes, span = tuple(layout.notes), last - origin
    others = by_watch(watches, record, gangs, outages, FAILURES[failure], span, up_at) or None
    return {
        mode: replace(each.timeline(mode, interval, span, notes), by_watch=others)
        for mode, each in ledgers.items()
    }
