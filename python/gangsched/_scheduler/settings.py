"""A scheduler's settings, and the two that can change: quotas and advance reservations."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, NoReturn

from gangsched import _checks
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.queue_view import Order, Victims
from gangsched._cluster.view import Policy
from gangsched._core import NodeSet
from gangsched._model.limit import Limit
from gangsched._model.quota import Quota, check_tree
from gangsched._model.reservation import Reservation
from gangsched._scheduler.state import SchedulerState

_ADVICE = {"quotas": "call set_quota", "reservations": "call reserve or unreserve"}
_FIXED = frozenset(
    (
        "backfill",
        "order",
        "policy",
        "preemption",
        "victims",
        "spares",
        "preflight",
        "default_estimate",
        "grow",
        "min_runtime",
        "limits",
        "rng",
        *_ADVICE,
    )
)


def _refuse(name: str) -> NoReturn:
    advice = _ADVICE.get(name, "give it to a new Scheduler")
    raise AttributeError(f"a scheduler's {name} cannot be assigned: {advice}")


class Settings(SchedulerState):
    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED:
            _refuse(name)
        super().__setattr__(name, value)

    @property
    def cluster(self) -> Cluster:
        """The cluster that this scheduler places jobs on."""
        return self._cluster

    @property
    def backfill(self) -> str | int:
        """When a job may start ahead of a blocked one."""
        return self._rules.backfill

    @property
    def order(self) -> Order:
        """Which job goes first within a priority."""
        return self._rules.order

    @property
    def policy(self) -> Policy:
        """How nodes are chosen."""
        return self._rules.policy

    @property
    def preemption(self) -> bool:
        """Whether a job may stop others."""
        return self._rules.preemption

    @property
    def victims(self) -> Victims:
        """Whom a job stops, of those that it may."""
        return self._rules.victims

    @property
    def preflight(self) -> bool:
        """Whether added and recovered nodes wait for `report`."""
        return self._rules.preflight

    @property
    def grow(self) -> bool:
        """Whether elastic jobs grow."""
        return self._rules.grow

    @property
    def default_estimate(self) -> float | None:
        """The estimate of each job that has none."""
        return self._rules.default_estimate

    @property
    def min_runtime(self) -> float:
        """How long a job runs before it may be preempted."""
        return self._rules.min_runtime

    @property
    def limits(self) -> tuple[Limit, ...]:
        """The limits on users, QOS and partitions."""
        return self._rules.limits

    @property
    def spares(self) -> int | NodeSet:
        """How many nodes are held back for repairs, or which."""
        return self._spares

    @property
    def quotas(self) -> Mapping[str, Quota] | None:
        """Each team's quota, or None if there are none."""
        return None if self._quotas is None else MappingProxyType(self._quotas)

    def _check_resources(self, resources: Iterable[str]) -> None:
        for resource in resources if len(self._cluster) else ():
            self._cluster._catalog.column(resource)

    def set_quota(self, team: str, quota: Quota) -> None:
        """Adds a team, or changes its quota. Work that is over a new limit runs on.

        Args:
            team: The team's name. A scheduler that was made without `quotas` still takes any other name too.
            quota: Its guarantee, its limit, and its place in a tree of teams.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: The quota names a resource that the cluster lacks or a parent that has no quota, or it
                would make a cycle of parents or guarantee a parent's teams more than the parent has.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}))
            >>> scheduler.set_quota("vision", gs.Quota(limit={"gpu": 8}))
            >>> scheduler.submit("train", gs.Gang(2), team="vision")
            >>> scheduler.explain("train").reason
            'quota'
        """
        name = _checks.text("team", team)
        _checks.instance("quota", quota, Quota)
        with self._cluster._writing(), self._cluster._recording("quota", name, quota, by=self):
            self._check_resources(resource for _, resource in quota._meters)
            quotas = {**(self._quotas or {}), name: quota}
            check_tree(quotas)
            meters = self._meters_for(quotas)
            if name not in self._teams:
                self._new_team(name)
            self._quotas = quotas
            if self._layout is not self._cluster._layout:
                self._catch_up()
            elif meters != self._meters:
                self._bind_scopes()
            else:
                self._bind_quota(name, quota)
                self._recount()

    def _name_spares(self, nodes: list[str]) -> None:
        """For a host whose nodes come and go. Those that were spares and still exist must be among them."""
        with self._cluster._writing():
            self._spares, self._layout = self._cluster._resolve(nodes), None
            self._catch_up()

    def reserve(self, name: str, reservation: Reservation) -> None:
        """Sets nodes aside for a window of time. It stops nothing that runs.

        Args:
            name: A name for it, which explanations use.
            reservation: The nodes, the window, and any teams that it is for.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: The name is in use, a node is unknown, or there are quotas and a team has none.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.reserve("upgrade", gs.Reservation("0-1", 100, 200))
            >>> scheduler.submit("train", gs.Gang(2), estimate=3600)
            >>> print(scheduler.step(0)[0].placement.nodes)
            2-3
        """
        name = _checks.text("a reservation's name", name)
        _checks.instance("reservation", reservation, Reservation)
        with self._cluster._writing():
            if name in self._reservations:
                raise ValueError(f"there is already a reservation called {name!r}")
            nodes = self._cluster._resolve(reservation.nodes)
            resolved = Reservation(nodes, reservation.start, reservation.end, reservation.teams)
            self._catch_up()
            with self._cluster._recording("reserve", name, resolved, by=self):
                self._bind_reservations({**self._reservations, name: resolved})

    def unreserve(self, name: str) -> None:
        """Removes a reservation. One that is over has no effect, but keeps its name until it is removed.

        Args:
            name: The name that `reserve` was given.

        Raises:
            ValueError: There is no such reservation.

        Examples:
            >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4))
            >>> scheduler.reserve("upgrade", gs.Reservation("0-3", 100, 200))
            >>> scheduler.unreserve("upgrade")
            >>> len(scheduler.reservations)
            0
        """
        with self._cluster._writing():
            if name not in self._reservations:
                raise ValueError(f"unknown reservation {name!r}")
            self._catch_up()
            with self._cluster._recording("reserve", name, None, by=self):
                self._bind_reservations(
                    {other: kept for other, kept in self._reservations.items() if other != name}
                )
