"""A window of time for which nodes are set aside."""

import math
from collections.abc import Iterable
from typing import Any

from gangsched import _checks
from gangsched._core import NodeSet
from gangsched._model.value import Value


def _checked_nodes(nodes: object) -> NodeSet | tuple[int | str, ...]:
    if isinstance(nodes, NodeSet):
        return nodes
    listed = [nodes] if isinstance(nodes, str) or not isinstance(nodes, Iterable) else list(nodes)
    if any(isinstance(node, str) for node in listed):
        return tuple(
            str(node) if isinstance(node, str) else _checks.integer("a node", node) for node in listed
        )
    return NodeSet([_checks.integer("a node", node) for node in listed])


class Reservation(Value):
    """Nodes that are set aside from `start` until just before `end`, for maintenance or for some teams.

    A job of no listed team runs on those nodes only if, by its estimate, it stays clear of that window. So a job
    without an estimate cannot start there until the window is over. A reservation stops nothing that runs.

    Args:
        nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`.
        start: When the window opens, on the scheduler's clock.
        end: When it closes. It may be infinite.
        teams: The teams whose jobs may use the nodes meanwhile. With none, it is a maintenance window.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: The window does not end after it starts.

    Examples:
        A job that would run into the maintenance waits until that is over:

        >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
        >>> scheduler.reserve("maintenance", gs.Reservation("0-3", 3600, 10800))
        >>> scheduler.submit("long", gs.Gang(2), estimate=7200)
        >>> scheduler.submit("short", gs.Gang(2), estimate=1800)
        >>> [decision.job for decision in scheduler.step(0)], scheduler.wake_at
        (['short'], 10800.0)
    """

    __slots__ = ("_end", "_nodes", "_start", "_teams")
    _nodes: NodeSet | tuple[int | str, ...]
    _start: float
    _end: float
    _teams: tuple[str, ...]

    def __init__(
        self, nodes: int | str | Iterable[int | str], start: float, end: float, teams: Iterable[str] = ()
    ) -> None:
        opens = _checks.number("start", start, -math.inf)
        closes = (
            math.inf if isinstance(end, float) and end == math.inf else _checks.number("end", end, -math.inf)
        )
        if closes <= opens:
            raise ValueError(
                f"a reservation must end after it starts, but its start is {start!r} and its end {end!r}"
            )
        if isinstance(teams, str) or not isinstance(teams, Iterable):
            raise TypeError(f"teams must be a sequence of names, not {teams!r}")
        names = tuple(dict.fromkeys(_checks.text("a team", team) for team in teams))
        self._fill(_nodes=_checked_nodes(nodes), _start=opens, _end=closes, _teams=names)

    @property
    def nodes(self) -> NodeSet | tuple[int | str, ...]:
        """The nodes: a `NodeSet` if they were given as indices, and otherwise as they were given."""
        return self._nodes

    @property
    def start(self) -> float:
        """When the window opens."""
        return self._start

    @property
    def end(self) -> float:
        """When the window closes."""
        return self._end

    @property
    def teams(self) -> tuple[str, ...]:
        """The teams that may use the nodes during the window."""
        return self._teams

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self._nodes, self._start, self._end), {"teams": self._teams}

    def _key(self) -> tuple[Any, ...]:
        return self._nodes, self._start, self._end, frozenset(self._teams)
