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
class Result(Traffic):
    """The watch events that `count` found. It is a `Traffic`, with all of those fields and three more.

    Attributes:
        mode: The mode that was counted.
        first_lists: The `Traffic` of the lists that joining nodes fetch, where a list is one event. No other
            field includes it.
        slices: For each service, the number of endpoints in each of its slices at the end. The arrays are
            empty in the two Endpoints modes.

    Examples:
        >>> result = gs.fanout.node_change(250, "leave")["slices"]
        >>> result.events, result.slices[0].tolist()
        (498, [99, 100, 50])
    """

    mode: str
    first_lists: Traffic
    slices: tuple[NDArray[np.int64], ...]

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
