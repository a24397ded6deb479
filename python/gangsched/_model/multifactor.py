"""The order of the queue that Slurm's multifactor plugin gives."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from gangsched import _checks
from gangsched._core import TEAM_DEPTH_LIMIT
from gangsched._model.limit import Category
from gangsched._model.value import Value

WEEK = 7 * 86400
_MOST = 1e30


def _numbers_by_name(name: str, given: object) -> dict[str, float]:
    if not isinstance(given, Mapping | None):
        raise TypeError(f"{name} must map names to numbers, not {given!r}")
    return {
        _checks.text(f"a name in {name}", key): _checks.number(f"{name}[{key!r}]", value, 0, _MOST)
        for key, value in (given or {}).items()
    }


def with_parents(path: str) -> Iterator[str]:
    """From the top down."""
    parts = path.split("/")
    if not all(parts) or len(parts) > TEAM_DEPTH_LIMIT:
        raise ValueError(f"an account is up to {TEAM_DEPTH_LIMIT} names joined by '/', not {path!r}")
    return ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))


def _setting(name: str, doc: str) -> Any:
    def read(self: "Multifactor") -> Any:
        value = self._settings[name]
        return dict(value) if isinstance(value, dict) else value

    return property(read, doc=doc)


class Multifactor(Value):
    """An order of the queue by age, fair share, size, QOS and partition, as in Slurm's multifactor plugin.

    A job's score is the sum of five weights, each times a factor from 0 to 1. Among jobs of one priority, the
    highest score goes first. A score preempts nobody.

    The fair-share factor comes from Slurm's Fair Tree. Sibling accounts are ordered by their share over their
    usage, and every leaf under an earlier account ranks above every leaf under a later one. A leaf's factor is its
    rank from the bottom over the number of leaves. A job's `team` is its leaf.

    Args:
        age: The weight of how long it has waited, as a part of `max_age`. That counts from when it became eligible.
        fair_share: The weight of its team's fair-share factor.
        size: The weight of its size: the mean of its shares of the cluster's nodes and of its CPUs.
        qos: The weight of its QOS's priority, over the highest in `qos_priorities`.
        partition: The weight of its partition's priority, over the highest in `partition_priorities`.
        max_age: The wait at which the age factor reaches 1.
        half_life: The time in which usage decays to half. With infinity it never does.
        shares: Each account's shares, by its path, such as `"research/ml/u1"`. An account that is only a part of
            a longer path has one share. Without `shares`, each team's name is such a path.
        usage: What accounts have used by the first step, as in the `RawUsage` of `sshare`. An account has used at
            least the sum of those below it.
        qos_priorities: Each QOS's priority.
        partition_priorities: Each partition's priority.
        billing: The usage for holding one of each resource for a second. By default one CPU counts as 1. In a cluster
            without CPUs one GPU does, and in a cluster with neither, one node.
        favor_small: Whether the size factor is highest for the smallest jobs.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: A number is negative, a path is malformed, or `usage` names an account that `shares` lacks.

    Examples:
        Team a has used more than its share, so the job of team b goes first:

        >>> order = gs.Multifactor(fair_share=1000, shares={"a": 1, "b": 1}, usage={"a": 3600})
        >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4), order=order)
        >>> for team in "ab":
        ...     scheduler.submit(team, gs.Gang(4), team=team)
        >>> scheduler.fair_shares(), scheduler.pending
        ({'a': 0.5, 'b': 1.0}, ['b', 'a'])
    """

    __slots__ = ("_accounts", "_settings")
    _settings: dict[str, Any]
    _accounts: dict[str, float]  # The shares of every account, each after its parent.

    def __init__(
        self,
        *,
        age: float = 0,
        fair_share: float = 0,
        size: float = 0,
        qos: float = 0,
        partition: float = 0,
        max_age: float = WEEK,
        half_life: float = WEEK,
        shares: Mapping[str, float] | None = None,
        usage: Mapping[str, float] | None = None,
        qos_priorities: Mapping[str, float] | None = None,
        partition_priorities: Mapping[str, float] | None = None,
        billing: Mapping[str, float] | None = None,
        favor_small: bool = False,
    ) -> None:
        weights = {"age": age, "fair_share": fair_share, "size": size, "qos": qos, "partition": partition}
        mappings = {
            "shares": shares,
            "usage": usage,
            "qos_priorities": qos_priorities,
            "partition_priorities": partition_priorities,
            "billing": billing,
        }
        settings: dict[str, Any] = {
            **{name: _checks.number(name, weight, 0, _MOST) for name, weight in weights.items()},
            "max_age": _checks.number("max_age", max_age, 1e-9),
            "half_life": half_life if half_life == math.inf else _checks.number("half_life", half_life, 1e-9),
            **{name: _numbers_by_name(name, given) for name, given in mappings.items()},
            "favor_small": _checks.flag("favor_small", favor_small),
        }
        given = settings["shares"]
        accounts = {
            each: given.get(each, 1.0)
            for path in sorted(given or settings["usage"], key=lambda path: path.split("/"))
            for each in with_parents(path)
        }
        if unknown := [name for name in settings["usage"] if name not in accounts]:
            raise ValueError(f"usage names the account {unknown[0]!r}, which is not in shares")
        self._fill(_settings=settings, _accounts=accounts)

    age: float = _setting("age", "The weight of a job's age.")
    fair_share: float = _setting("fair_share", "The weight of its team's fair-share factor.")
    size: float = _setting("size", "The weight of its size.")
    qos: float = _setting("qos", "The weight of its QOS.")
    partition: float = _setting("partition", "The weight of its partition.")
    max_age: float = _setting("max_age", "The wait at which the age factor reaches 1.")
    half_life: float = _setting("half_life", "The time in which usage decays to half.")
    shares: dict[str, float] = _setting("shares", "Each account's shares, as they were given.")
    usage: dict[str, float] = _setting("usage", "What accounts have used by the first step.")
    qos_priorities: dict[str, float] = _setting("qos_priorities", "Each QOS's priority.")
    partition_priorities: dict[str, float] = _setting("partition_priorities", "Each partition's priority.")
    billing: dict[str, float] = _setting(
        "billing", "The usage for holding one of each resource for a second, if it was given."
    )
    favor_small: bool = _setting("favor_small", "Whether small jobs have the highest size factor.")

    def replace(self, **changes: Any) -> "Multifactor":
        """Returns a copy with some settings changed.

        Args:
            **changes: New values for any arguments of `Multifactor`.

        Returns:
            The new order.

        Raises:
            TypeError: A name is not an argument, or a value has the wrong type.
            ValueError: A value is not valid.

        Examples:
            >>> gs.Multifactor(age=1000, size=500).replace(size=0).size
            0.0
        """
        return Multifactor(**(self._settings | changes))

    def _bonus(self, category: Category) -> float:
        bonus = 0.0
        for name, word in (("qos", "QOS"), ("partition", "partition")):
            priorities, value = self._settings[f"{name}_priorities"], getattr(category, name)
            if priorities and value is not None:
                if value not in priorities:
                    raise ValueError(
                        f"unknown {word} {value!r}: the order knows {', '.join(priorities):.200}"
                    )
                bonus += self._settings[name] * priorities[value] / (max(priorities.values()) or 1)
        return bonus

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (), {name: value for name, value in self._settings.items() if value}

    def _key(self) -> tuple[Any, ...]:
        return tuple(frozenset(v.items()) if isinstance(v, dict) else v for v in self._settings.values())
