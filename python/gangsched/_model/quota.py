"""What a team is guaranteed, and may have at most."""

from collections.abc import Mapping
from typing import Any

from gangsched._model.quantities import Quantity, from_units, parse_amounts, show_amounts
from gangsched._model.value import Value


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

    Raises:
        TypeError: An argument is not a mapping from names to amounts.
        ValueError: An amount is malformed or negative, or a guarantee is above its limit.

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

    __slots__ = ("_guaranteed", "_limit")
    _guaranteed: dict[str, int]
    _limit: dict[str, int]

    def __init__(
        self, guaranteed: Mapping[str, Quantity] | None = None, *, limit: Mapping[str, Quantity] | None = None
    ) -> None:
        least = parse_amounts("guaranteed", {} if guaranteed is None else guaranteed)
        most = parse_amounts("limit", {} if limit is None else limit)
        for resource, units in least.items():
            if units > most.get(resource, units):
                raise ValueError(
                    f"the guarantee of {from_units(resource, units)} {resource!r} is above "
                    f"its limit of {from_units(resource, most[resource])}"
                )
        self._fill(_guaranteed=least, _limit=most)

    @property
    def guaranteed(self) -> dict[str, Quantity]:
        """The amount of each resource that the team can always claim."""
        return show_amounts(self._guaranteed)

    @property
    def limit(self) -> dict[str, Quantity]:
        """The most that the team may use of each resource that has a limit."""
        return show_amounts(self._limit)

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.guaranteed,), {"limit": self.limit}

    def _key(self) -> tuple[Any, ...]:
        return frozenset(self._guaranteed.items()), frozenset(self._limit.items())


def checked_quotas(quotas: object) -> dict[str, Quota]:
    if not isinstance(quotas, Mapping):
        raise TypeError(f"quotas must map teams to Quota objects, not {quotas!r}")
    for team, quota in quotas.items():
        if not isinstance(team, str) or not isinstance(quota, Quota):
            raise TypeError(f"quotas must map teams' names to Quota objects, not {team!r} to {quota!r}")
    return dict(quotas)
