"""What a team is guaranteed, and may have at most."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from gangsched import _checks
from gangsched._core import TEAM_DEPTH_LIMIT
from gangsched._model.quantities import Quantity, from_units, parse_amounts, show_amounts
from gangsched._model.selectors import checked_selector
from gangsched._model.value import Value

# What a quota counts: the selector of a pool, which is empty for all nodes, and a resource.
Meter = tuple[str, str]


def _check_within(amounts: dict[str, int], bounds: dict[str, int], what: str, bound: str) -> None:
    for resource, units in amounts.items():
        if units > bounds.get(resource, units):
            raise ValueError(
                f"the {what} of {from_units(resource, units)} {resource!r} is above "
                f"its {bound} of {from_units(resource, bounds[resource])}"
            )


def _checked_pools(pools: object) -> dict[str, "Quota"]:
    if not isinstance(pools, Mapping):
        raise TypeError(f"pools must map selectors to Quota objects, not {pools!r}")
    for selector, pool in pools.items():
        checked_selector(_checks.text("a pool's selector", selector))
        _checks.instance(f"the quota of the pool {selector!r}", pool, Quota)
        if pool.parent is not None or pool.weight != 1 or pool._pools or pool.max_jobs is not None:
            raise ValueError(f"the pool {selector!r} can have only a guarantee, a limit and a lending limit")
    return dict(pools)


class Quota(Value):
    """The resources that a team is guaranteed, and the most that it may use.

    Other teams may borrow a guarantee while it is idle. A job that fits within its team's guarantee goes
    ahead of the queue, and may preempt other teams' borrowing jobs whatever their priority. What a job that
    is not preemptible borrows cannot be taken back, so only a limit bounds it.

    A team's running jobs, counted by priority and then by age, are safe from other teams for as long as
    they fit its guarantee. A gang of whole nodes is charged everything that those nodes have.

    Args:
        guaranteed: The amount of each resource that the team can always claim, written as for a `Node`.
        limit: The most that it may use of each resource. A resource that is not listed has no limit. A job
            that would pass the limit waits and blocks nobody. An elastic gang takes what the limit allows.
        parent: The team that it is a part of, such as a department. The parent's limit holds for all its teams
            together. Its guarantee includes theirs, and what is idle of it goes to them before any other team.
        weight: How much it should get in the `"fair"` order, beside the other teams of its parent.
        lend: The most of each guaranteed resource that other teams may borrow. The rest stays free for this team.
            A resource that is not listed is all lent.
        pools: A guarantee, a limit and a lending limit for what it uses on the nodes of a selector, such as
            `"model=h100"`. That also counts towards the amounts above.
        max_jobs: The most jobs that it may run at once.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: An amount is malformed or negative, a guarantee is above its limit, or more is lent than is
            guaranteed.

    Examples:
        Team b borrows the idle guarantee of team a, until a needs it:

        >>> quotas = {"a": gs.Quota({"gpu": 8}), "b": gs.Quota({"gpu": 8}, limit={"gpu": 16})}
        >>> scheduler = gs.Scheduler(gs.Cluster.uniform(2, {"gpu": 8}), quotas=quotas)
        >>> scheduler.submit("own", gs.Gang(1), team="b")
        >>> scheduler.submit("borrower", gs.Gang(1), team="b")
        >>> [decision.job for decision in scheduler.step(0)]
        ['own', 'borrower']
        >>> scheduler.submit("owner", gs.Gang(1), team="a")
        >>> [(decision.kind, decision.job) for decision in scheduler.step(1)]
        [('stop', 'borrower')]
    """

    __slots__ = ("_guaranteed", "_lend", "_limit", "_max_jobs", "_parent", "_pools", "_weight")
    _guaranteed: dict[str, int]
    _limit: dict[str, int]
    _lend: dict[str, int]
    _pools: dict[str, "Quota"]
    _parent: str | None
    _weight: float
    _max_jobs: int | None

    def __init__(
        self,
        guaranteed: Mapping[str, Quantity] | None = None,
        *,
        limit: Mapping[str, Quantity] | None = None,
        parent: str | None = None,
        weight: float = 1,
        lend: Mapping[str, Quantity] | None = None,
        pools: Mapping[str, "Quota"] | None = None,
        max_jobs: int | None = None,
    ) -> None:
        least = parse_amounts("guaranteed", {} if guaranteed is None else guaranteed)
        most = parse_amounts("limit", {} if limit is None else limit)
        lent = parse_amounts("lend", {} if lend is None else lend)
        _check_within(least, most, "guarantee", "limit")
        _check_within(lent, dict.fromkeys(lent, 0) | least, "lending limit", "guarantee")
        self._fill(
            _guaranteed=least,
            _limit=most,
            _lend=lent,
            _pools=_checked_pools({} if pools is None else pools),
            _parent=None if parent is None else _checks.text("parent", parent),
            _weight=_checks.number("weight", weight, 1e-6, 1e6),
            _max_jobs=None if max_jobs is None else _checks.integer("max_jobs", max_jobs),
        )

    @property
    def guaranteed(self) -> dict[str, Quantity]:
        """The amount of each resource that the team can always claim."""
        return show_amounts(self._guaranteed)

    @property
    def limit(self) -> dict[str, Quantity]:
        """The most that the team may use of each resource that has a limit."""
        return show_amounts(self._limit)

    @property
    def parent(self) -> str | None:
        """The team that it is a part of."""
        return self._parent

    @property
    def weight(self) -> float:
        """Its weight in the `"fair"` order."""
        return self._weight

    @property
    def lend(self) -> dict[str, Quantity]:
        """The most that others may borrow, of each resource that has such a limit."""
        return show_amounts(self._lend)

    @property
    def pools(self) -> dict[str, "Quota"]:
        """Its quota on the nodes of each selector."""
        return dict(self._pools)

    @property
    def max_jobs(self) -> int | None:
        """The most jobs that it may run at once."""
        return self._max_jobs

    def _by_meter(self, field: str) -> dict[Meter, int]:
        parts = {"": self, **self._pools}
        return {(pool, name): n for pool, part in parts.items() for name, n in getattr(part, field).items()}

    @property
    def _meters(self) -> list[Meter]:
        return list(self._by_meter("_guaranteed") | self._by_meter("_limit"))

    @property
    def _holds_back(self) -> bool:
        """Whether it can keep a job from free nodes."""
        return bool(self._by_meter("_limit") or self._by_meter("_lend")) or self._max_jobs is not None

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        rare = {
            "parent": self._parent,
            "weight": None if self._weight == 1 else self._weight,
            "lend": self.lend or None,
            "pools": self.pools or None,
            "max_jobs": self._max_jobs,
        }
        given = {name: value for name, value in rare.items() if value is not None}
        return (self.guaranteed,), {"limit": self.limit, **given}

    def _key(self) -> tuple[Any, ...]:
        mappings = self._guaranteed, self._limit, self._lend, self._pools
        return *(frozenset(each.items()) for each in mappings), self._parent, self._weight, self._max_jobs


class TreeError(ValueError):
    """A fault in a tree of teams. A reader of files adds where the team was defined."""

    def __init__(self, message: str, team: str | None = None) -> None:
        super().__init__(message)
        self.team = team


def ancestors(parents: Mapping[str, str | None], team: str) -> list[str]:
    """From its parent up."""
    path = [team]
    while (parent := parents[path[-1]]) is not None:
        if parent not in parents:
            raise TreeError(f"the parent of {path[-1]!r} is {parent!r}, which is not defined", path[-1])
        if parent in path:
            ring = " -> ".join(map(repr, [*path[path.index(parent) :], parent]))
            raise TreeError(f"the parents form a cycle: {ring}", path[-1])
        if len(path) == TEAM_DEPTH_LIMIT:
            raise TreeError(f"{team!r} is more than {TEAM_DEPTH_LIMIT} levels deep", team)
        path.append(parent)
    return path[1:]


def check_tree(quotas: Mapping[str, Quota]) -> None:
    """Each guarantee is a part of the nearest one above it that names the same resource."""
    parents = {team: quota._parent for team, quota in quotas.items()}
    if not any(parents.values()):
        return
    guarantees = {team: quota._by_meter("_guaranteed") for team, quota in quotas.items()}
    given_out: Counter[tuple[str, Meter]] = Counter()
    for team in quotas:
        above = ancestors(parents, team)
        for meter, units in guarantees[team].items():
            source = next((each for each in above if meter in guarantees[each]), None)
            if source is None:
                continue
            given_out[source, meter] += units
            if given_out[source, meter] > guarantees[source][meter]:
                pool, resource = meter
                raise TreeError(
                    f"with {team!r}, the teams of {source!r} are guaranteed "
                    f"{from_units(resource, given_out[source, meter])} {resource!r}{f' on {pool!r}' * bool(pool)}, "
                    f"which is more than its own {from_units(resource, guarantees[source][meter])}",
                    team,
                )


def checked_quotas(quotas: object) -> dict[str, Quota]:
    if not isinstance(quotas, Mapping):
        raise TypeError(f"quotas must map teams to Quota objects, not {quotas!r}")
    for team, quota in quotas.items():
        if not isinstance(team, str) or not isinstance(quota, Quota):
            raise TypeError(f"quotas must map teams' names to Quota objects, not {team!r} to {quota!r}")
    check_tree(quotas)
    return dict(quotas)
