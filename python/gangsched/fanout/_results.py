"""What a count gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Counts:
    """Two arrays of the same length: the events, and their bytes."""

    events: NDArray[np.int64]
    bytes: NDArray[np.int64]


@dataclass(frozen=True, eq=False, repr=False)
class Traffic:
    """An amount of traffic, in total and broken down.

    What the API servers send differs from what the nodes receive only in relay mode. Each breakdown has two
    arrays, `events` and `bytes`.

    Attributes:
        events: The events that the API servers send.
        bytes: The bytes that the API servers send.
        delivered_events: The events that the nodes receive.
        delivered_bytes: The bytes that the nodes receive.
        by_service: What is sent for each service.
        by_node: What each node receives.
        by_server: What each API server sends.
        over_time: What is sent in each interval. Intervals without traffic are left out.
        times: When each interval of `over_time` starts, in seconds.

    Examples:
        >>> lists = gs.fanout.node_change(100, "join")["slices"].first_lists
        >>> lists.events, lists.by_server.events.tolist()
        (1, [1, 0, 0, 0, 0])
    """

    events: int
    bytes: int
    delivered_events: int
    delivered_bytes: int
    by_service: Counts
    by_node: Counts
    by_server: Counts
    over_time: Counts
    times: NDArray[np.float64]

    def __repr__(self) -> str:
        return f"<Traffic: {self.events:,} events, {self.bytes:,} bytes>"


@dataclass(frozen=True, eq=False, repr=False)
class WatchTraffic(Traffic):
    """The events of some `Watch`es. It is a `Traffic`, whose `by_service` has an entry for each watch.

    Attributes:
        lists: The `Traffic` of their lists, where each page is one event. No other field includes it.

    Examples:
        >>> agent = gs.fanout.Watch("nodes", watchers=range(100))
        >>> cost = gs.fanout.event_cost("server_loss", 100, [agent])["nodes"]
        >>> cost.events, cost.lists.events
        (0, 20)
    """

    lists: Traffic

    def __repr__(self) -> str:
        return f"<WatchTraffic: {self.events:,} events, {self.bytes:,} bytes, and {self.lists.bytes:,} bytes of lists>"


@dataclass(frozen=True, eq=False, repr=False)
class Result(Traffic):
    """The watch events that `count` found. It is a `Traffic`, with all of those fields and some more.

    Attributes:
        mode: The mode that was counted.
        first_lists: The `Traffic` of the lists that nodes fetch as they join or lose their server, where a list
            is one event. No other field includes it.
        slices: For each service, the number of endpoints in each of its slices at the end. The arrays are
            empty in the two Endpoints modes.
        watches: The `WatchTraffic` of the watches, or None if there were none. No other field includes it.
        truncated_range: The least and the most that `bytes` may really be, if any Endpoints were cut at 1,000. How
            often the controller writes those depends on timing. Otherwise it is None.

    Examples:
        >>> result = gs.fanout.node_change(250, "leave")["slices"]
        >>> result.events, result.slices[0].tolist()
        (498, [99, 100, 50])
    """

    mode: str
    first_lists: Traffic
    slices: tuple[NDArray[np.int64], ...]
    watches: WatchTraffic | None = None
    truncated_range: tuple[int, int] | None = None

    def __repr__(self) -> str:
        return (
            f"<Result of {self.mode}: {self.events:,} events, {self.bytes:,} bytes, "
            f"and {self.first_lists.bytes:,} bytes of first lists>"
        )


def traffic_fields(ledger: dict[str, Any]) -> dict[str, Any]:
    """The fields of a Traffic, from a ledger of the core."""

    def counts(name: str) -> Counts:
        return Counts(ledger[name]["events"], ledger[name]["bytes"])

    return {
        "events": ledger["sent"][0],
        "bytes": ledger["sent"][1],
        "delivered_events": ledger["delivered"][0],
        "delivered_bytes": ledger["delivered"][1],
        "by_service": counts("by_service"),
        "by_node": counts("by_node"),
        "by_server": counts("by_server"),
        "over_time": counts("intervals"),
        "times": ledger["intervals"]["start"],
    }
