"""What a team is guaranteed, and may have at most."""

from collections.abc import Mapping
from typing import Any

from gangsched._model.quantities import Quantity, from_units, parse_amounts, show_amounts
from gangsched._model.value import Value


class Quota(Value):
    """A team can take back what it is `guaranteed` from those who borrowed it, and never uses more than `limit`."""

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
        return show_amounts(self._guaranteed)

    @property
    def limit(self) -> dict[str, Quantity]:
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
