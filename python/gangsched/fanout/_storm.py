"""Nodes join, or API servers are lost, and the servers refuse what they cannot hold. See docs/storms.md."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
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
MAX_STEPS = 30_000_000  # A few seconds of the core's time.
MAX_SPREAD_SECONDS = 1e9
SEARCH_RUNS = 4  # A search may take the steps of so many longest runs.
# Zero, and every spread of three significant digits from a millisecond to under 100,000 seconds.
SPREADS = (0.0, *(float(f"{digits}e{power}") for power in range(-5, 3) for digits in range(100, 1000)))


@dataclass(frozen=True, kw_only=True)
class StormResult:
    """A model's figures, over the first `seconds`. `requests` and `refused` count each try, by kind."""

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
        """The share of all requests that got a 429."""
        return sum(self.refused.values()) / max(1, sum(self.requests.values()))

    @property
    def settle_seconds(self) -> float | None:
        """From the start until the servers have caught up, or None if they did not."""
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
    """`joining` nodes join a cluster of `nodes`, and `lost_servers` of its API servers fail, from time 0.

    `coefficients` overrides the model's numbers by name. All that is random is drawn here, from `rng`.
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
        """Each has a `value`, a `unit`, a `label` and a `source`."""
        return MappingProxyType(self._coefficients)

    @property
    def heartbeat_load(self) -> float:
        """The share of the busiest server that heartbeats take once all have joined. From 1 it is overloaded."""
        busiest = -(-(self._nodes + self._joining) // self._left)
        return busiest / (self._values["heartbeat_seconds"] * self._values["requests_per_second"])

    def run(self, spread_seconds: float = 0) -> StormResult:
        """The nodes join evenly over `spread_seconds`."""
        figures = self._run(_checks.number("spread_seconds", spread_seconds, 0, MAX_SPREAD_SECONDS))
        unsettled: Literal["overloaded", "gave_up"] = "overloaded" if self.heartbeat_load >= 1 else "gave_up"
        del figures["steps"]
        for name in ("requests", "refused"):
            figures[name] = dict(zip(REQUESTS, figures[name], strict=True))
        return StormResult(outcome="settled" if figures.pop("settled") else unsettled, **figures)

    def smallest_spread(self) -> float | None:
        """The seconds, to three digits, from which the joins settle without a 429. None if none is found."""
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
