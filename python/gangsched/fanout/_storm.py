"""Nodes join, or API servers are lost, and the servers refuse what they cannot hold."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._core import CLIENT, run_storm
from gangsched._sim.workload import Floats, Seed, _generator
from gangsched.fanout._coefficients import Coefficient, override, values
from gangsched.fanout._count import MODES, count
from gangsched.fanout._inputs import Changes, Service
from gangsched.fanout._sizes import Sizes
from gangsched.fanout._storm_coefficients import COEFFICIENTS

REQUESTS = ("registration", "list", "heartbeat")
MAX_NODES = 1_000_000
MAX_SERVERS = 1000
RATE_DOUBT = 2.5
MAX_STEPS = 30_000_000  # A few seconds of the core's time.
MAX_SPREAD_SECONDS = 1e9
SEARCH_RUNS = 4  # A search may take the steps of so many longest runs.
# Zero, and every spread of three significant digits from a millisecond to under 100,000 seconds.
SPREADS = (0.0, *(float(f"{digits}e{power}") for power in range(-5, 3) for digits in range(100, 1000)))


@dataclass(frozen=True, kw_only=True)
class StormResult:
    """What happened in one run of a `Storm`.

    Attributes:
        outcome: `"settled"` if the servers caught up. `"overloaded"` if heartbeats alone need all of a server's
            time, so that it never can. `"gave_up"` if the run first reached `give_up_seconds` after the
            spread, or 30 million events.
        seconds: The time that these figures cover, whether or not the storm settled.
        requests: The number of tries of each kind: `"registration"`, `"list"` and `"heartbeat"`.
        refused: How many tries of each kind got a 429.
        joined: The number of nodes that were registered.
        watch_bytes: The bytes of watch events that the servers took on to send.
        list_bytes: The bytes of lists that the servers took on to send.
        heartbeat_delay_seconds: The longest that a heartbeat waited, including its retries.

    Examples:
        >>> result = gs.fanout.Storm(100, joining=10).run()
        >>> result.outcome, result.joined, result.refused_share
        ('settled', 10, 0.0)
    """

    outcome: Literal["settled", "overloaded", "gave_up"]
    seconds: float
    requests: dict[str, int]
    refused: dict[str, int]
    joined: int
    watch_bytes: float
    list_bytes: float
    heartbeat_delay_seconds: float

    @property
    def refused_share(self) -> float:
        """The share of all tries that got a 429."""
        return sum(self.refused.values()) / max(1, sum(self.requests.values()))

    @property
    def settle_seconds(self) -> float | None:
        """The seconds from the start until the servers caught up, or None if they did not."""
        return self.seconds if self.outcome == "settled" else None


def _bytes_by_joins(nodes: int, joining: int, mode: str, sizes: Sizes | str) -> tuple[Floats, Floats]:
    """For one watcher of one service: each join's event, and a list after none, one and more joins."""
    last = nodes + joining
    order = np.append(last, np.arange(nodes, last))  # First a node that only watches.
    result = count(
        [Service(range(last), range(nodes, last + 1))],
        Changes(np.arange(joining + 1), order, "join"),
        mode="slices" if mode == "relay" else mode,
        sizes=sizes,
        absent=range(nodes, last + 1),
    )
    return result.over_time.bytes / result.over_time.events, result.first_lists.over_time.bytes.astype(float)


def _edge(is_clean: Callable[[float], bool], guess: float) -> float | None:
    """The one of SPREADS just above the longest that is found not to be clean.

    A short spread can be clean by luck when a longer one is not, so the search comes down from above.
    """
    low, high = -1, min(bisect_left(SPREADS, guess), len(SPREADS) - 1)
    while not is_clean(SPREADS[high]):
        if high == len(SPREADS) - 1:
            return None
        low, high = high, min(bisect_right(SPREADS, SPREADS[high] * 1.1), len(SPREADS) - 1)
    for spread in np.linspace(SPREADS[high], 0, 201)[1:] if low < 0 else ():
        index = bisect_left(SPREADS, spread)
        if not is_clean(SPREADS[index]):
            low = index
            break
        high = index
    return SPREADS[bisect_left(SPREADS, True, low + 1, high, key=is_clean)]


class Storm:
    """A model of API servers under load, when many nodes join at once or some servers fail.

    Nodes are spread evenly over the servers. A server handles one request at a time in order of arrival. It
    holds `seats + queue_length` requests, and answers 429 to any more, and to one that waits for a seat longer
    than `queue_wait_seconds`. The client tries again after `retry_seconds`, which doubles each time up to
    `max_retry_seconds`.

    A joining node sends `join_requests` requests, lists each service, and then watches. Its registration sends
    an event to every watcher. Each node also sends a heartbeat every `heartbeat_seconds`. The nodes of a lost
    server move to the others, and list again.

    The servers' capacity is assumed, so set `requests_per_second` and `bytes_per_second` from your own before
    you rely on a time. Against a real API server, the share of 429s was off by up to 30 percentage points.

    Args:
        nodes: The number of nodes before the storm, up to a million.
        joining: The number of nodes that join from time 0, up to a million.
        servers: The number of API servers, up to 1,000.
        lost_servers: How many of them fail at time 0. At least one must remain.
        mode: What a watcher is sent: one of `MODES`. In relay mode, a server's only watcher is its relay.
        sizes: The size of an event: `"protobuf"`, `"json"` or a `Sizes`.
        coefficients: Your own values for any of the model's numbers, which the example lists.
        rng: A seed or a numpy `Generator`, for the timing of heartbeats, retries and reconnections. All random
            numbers are drawn here, so `run` gives the same result each time.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: A number is out of range, or the mode, the encoding or a coefficient's name is unknown.

    Examples:
        >>> storm = gs.fanout.Storm(7000, joining=500)
        >>> round(storm.run().refused_share, 2)
        0.23
        >>> for name, coefficient in storm.coefficients.items():
        ...     print(name, coefficient.value, coefficient.label)
        requests_per_second 1000 assumed
        bytes_per_second 250000000.0 assumed
        seats 100 assumed
        queue_length 3200 published
        queue_wait_seconds 15 published
        retry_seconds 1 published
        max_retry_seconds 32 published
        retry_jitter 0.1 assumed
        heartbeat_seconds 10 published
        join_requests 10 assumed
        services 1 assumed
        reconnect_seconds 1 assumed
        relist_share 1 assumed
        give_up_seconds 3600 assumed
    """

    def __init__(
        self,
        nodes: int,
        *,
        joining: int = 0,
        servers: int = 5,
        lost_servers: int = 0,
        mode: str = "slices",
        sizes: Sizes | str = "protobuf",
        coefficients: Mapping[str, float] | None = None,
        rng: Seed = 0,
    ) -> None:
        self._nodes = _checks.integer("nodes", nodes, 0, MAX_NODES)
        self._joining = _checks.integer("joining", joining, 0, MAX_NODES)
        self._servers = _checks.integer("servers", servers, 1, MAX_SERVERS)
        self._left = self._servers - _checks.integer("lost_servers", lost_servers, 0, self._servers - 1)
        self._mode = _checks.choice("mode", mode, MODES)
        _checks.instance("coefficients", coefficients, Mapping, optional=True)
        self._coefficients = override(COEFFICIENTS, coefficients)
        self._values = values(self._coefficients)
        event_bytes, self._list_bytes = _bytes_by_joins(self._nodes, self._joining, mode, sizes)
        self._event_bytes = event_bytes * self._values["services"]
        self._clients = self._draw_clients(_generator(rng))

    def __repr__(self) -> str:
        return (
            f"Storm({self._nodes}, joining={self._joining}, servers={self._servers}, "
            f"lost_servers={self._servers - self._left}, mode={self._mode!r})"
        )

    @property
    def coefficients(self) -> Mapping[str, Coefficient]:
        """The model's numbers by name. Each has a `value`, a `unit`, a `label` and a `source` that explains it.

        The label is `"published"`, `"assumed"` or, for a value that you gave, `"user"`.
        """
        return MappingProxyType(self._coefficients)

    @property
    def heartbeat_load(self) -> float:
        """The share of the busiest server's time that heartbeats take after the joins. 1 or more overloads it."""
        busiest = -(-(self._nodes + self._joining) // self._left)
        return busiest / (self._values["heartbeat_seconds"] * self._values["requests_per_second"])

    def run(self, spread_seconds: float = 0) -> StormResult:
        """Runs the storm until it settles or the model gives up.

        It has settled when every node watches, every refused request has been served, and each server has
        worked off its backlog.

        Args:
            spread_seconds: The period over which the nodes join, evenly spaced. With 0 they all join at once.

        Returns:
            A `StormResult`.

        Raises:
            ValueError: `spread_seconds` is negative or above 1e9.

        Examples:
            >>> storm = gs.fanout.Storm(7000, joining=500)
            >>> storm.run().refused_share > 0, storm.run(spread_seconds=60).refused_share
            (True, 0.0)
        """
        figures = self._run(_checks.number("spread_seconds", spread_seconds, 0, MAX_SPREAD_SECONDS))
        unsettled: Literal["overloaded", "gave_up"] = "overloaded" if self.heartbeat_load >= 1 else "gave_up"
        del figures["steps"]
        for name in ("requests", "refused"):
            figures[name] = dict(zip(REQUESTS, figures[name], strict=True))
        return StormResult(outcome="settled" if figures.pop("settled") else unsettled, **figures)

    def refused_range(self, spread_seconds: float = 0) -> tuple[float, float]:
        """Gives the least and the most share of 429s to expect, as a real server's speed varies from burst to burst.

        Those are the shares if the servers handle 2.5 times as many requests a second, or 2.5 times fewer. That is
        how much a server was measured to vary, on a machine that it shared.

        Args:
            spread_seconds: As for `run`.

        Returns:
            Two shares, from 0 to 1.

        Raises:
            ValueError: `spread_seconds` is negative or above 1e9.

        Examples:
            >>> storm = gs.fanout.Storm(7000, joining=500)
            >>> low, high = storm.refused_range()
            >>> low <= storm.run().refused_share <= high
            True
        """
        shares = []
        for factor in (RATE_DOUBT, 1, 1 / RATE_DOUBT):
            other = copy(self)
            other._values = self._values | {
                "requests_per_second": self._values["requests_per_second"] * factor
            }
            shares.append(other.run(spread_seconds).refused_share)
        return min(shares), max(shares)

    def smallest_spread(self) -> float | None:
        """Finds the shortest period over which the nodes can join without any request getting a 429.

        A short spread can be free of refusals by luck when a longer one is not. So the search starts at the
        time that joining at once takes. It goes down in steps of 0.5% of that until a run has a refusal, or up
        by 10% until a run has none, and then bisects. It can miss a narrow band of refusals, and its answer
        has no safety margin.

        Returns:
            The seconds, to three significant digits. It is None if the search finds no such spread under
            100,000 seconds, as when a lost server alone causes refusals, or gives up after about 120 million
            events.

        Examples:
            >>> storm = gs.fanout.Storm(100, joining=50, servers=1, coefficients={"seats": 5, "queue_length": 5})
            >>> storm.run().refused_share > 0, storm.run(storm.smallest_spread()).refused_share
            (True, 0.0)
        """
        if self.heartbeat_load >= 1:
            return None
        steps = 0

        def is_clean(spread_seconds: float) -> bool:
            nonlocal steps
            if steps > SEARCH_RUNS * MAX_STEPS:
                return False
            figures = self._run(spread_seconds, until_refusal=True)
            steps += figures["steps"]
            return bool(figures["settled"])

        if self._joining < 2:
            return 0.0 if is_clean(0) else None
        smallest = _edge(is_clean, self.run().seconds)
        return smallest if steps <= SEARCH_RUNS * MAX_STEPS else None

    def _draw_clients(self, rng: np.random.Generator) -> NDArray[np.void]:
        """The nodes that are there, then those that join, and then in relay mode one relay for each server."""
        numbers, relayed, nodes = self._values, self._mode == "relay", self._nodes + self._joining
        total = nodes + relayed * self._servers
        index = np.arange(total)
        is_node, joins = index < nodes, (index >= self._nodes) & (index < nodes)
        home = np.where(is_node, index, index - nodes) % self._servers
        moves = joins | (home >= self._left)
        watches = is_node != relayed
        phase, stretch, back, luck = rng.random((total, 4)).T
        clients = np.zeros(total, CLIENT)
        # Those that move take turns from the emptiest server on, so the nodes stay evenly spread.
        turn = np.count_nonzero(is_node & ~moves) + np.cumsum(moves) - 1
        clients["server"] = np.where(moves, turn % self._left, home)
        clients["start"] = back * numbers["reconnect_seconds"]
        clients["phase"] = np.where(is_node, phase * numbers["heartbeat_seconds"], -1)
        clients["stretch"] = 1 + stretch * numbers["retry_jitter"]
        clients["writes"] = joins * numbers["join_requests"]
        clients["lists"] = (moves & watches) * numbers["services"]
        clients["resumes"] = ~joins & (luck >= numbers["relist_share"])
        clients["watches"] = watches
        return clients

    def _run(self, spread_seconds: float, *, until_refusal: bool = False) -> dict[str, Any]:
        clients = self._clients.copy()
        starts = np.linspace(0, spread_seconds, self._joining, endpoint=False)
        clients["start"][self._nodes : self._nodes + self._joining] = starts
        rules = self._values | {
            "servers": self._left,
            "end_seconds": spread_seconds + self._values["give_up_seconds"],
            "max_steps": MAX_STEPS,
            "endless": self.heartbeat_load >= 1,
            "until_refusal": until_refusal,
        }
        return run_storm(clients, self._event_bytes, self._list_bytes, rules)
