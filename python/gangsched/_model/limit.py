"""A limit on the jobs of a user, a QOS or a partition, whatever their teams."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from gangsched import _checks
from gangsched._model.quantities import Quantity, parse_amounts, show_amounts
from gangsched._model.value import Value

EACH = "*"


class Category(NamedTuple):
    """What limits and a multifactor order tell jobs apart by, beside their teams."""

    user: str | None = None
    qos: str | None = None
    partition: str | None = None

    @classmethod
    def checked(cls, *names: object) -> "Category":
        pairs = zip(cls._fields, names, strict=True)
        return cls(*(None if name is None else _checks.text(field, name) for field, name in pairs))

    def __str__(self) -> str:
        words = zip(("user", "QOS", "partition"), self, strict=True)
        return " in ".join(f"{word} {name!r}" for word, name in words if name is not None)


class Limit(Value):
    """The most that the jobs of a user, a QOS or a partition may hold at once, whatever their teams.

    It covers the jobs that have all the names that it gives. With `"*"` for a name, each user, QOS or partition
    has such a limit of its own. A job that would pass a limit waits, and blocks no job outside that limit.

    Args:
        resources: The most of each resource, written as for a `Node`.
        max_jobs: The most jobs that may run at once.
        max_backfill: How many of its waiting jobs backfill looks at, from the front of the queue. While any job is
            blocked, the others neither start nor get a reservation.
        user: A user's name, or `"*"`.
        qos: The name of a quality of service, or `"*"`.
        partition: A partition's name, or `"*"`.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: An amount is malformed, or the limit bounds nothing or names no jobs.

    Examples:
        >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4), limits=[gs.Limit(max_jobs=1, user="*")])
        >>> for job, user in enumerate(["u1", "u1", "u2"]):
        ...     scheduler.submit(job, gs.Gang(1), user=user)
        >>> [decision.job for decision in scheduler.step(0)]
        [0, 2]
    """

    __slots__ = ("_category", "_max_backfill", "_max_jobs", "_resources")
    _resources: dict[str, int]
    _max_jobs: int | None
    _max_backfill: int | None
    _category: Category

    def __init__(
        self,
        resources: Mapping[str, Quantity] | None = None,
        *,
        max_jobs: int | None = None,
        max_backfill: int | None = None,
        user: str | None = None,
        qos: str | None = None,
        partition: str | None = None,
    ) -> None:
        self._fill(
            _resources=parse_amounts("resources", {} if resources is None else resources),
            _max_jobs=None if max_jobs is None else _checks.integer("max_jobs", max_jobs),
            _max_backfill=None if max_backfill is None else _checks.integer("max_backfill", max_backfill, 1),
            _category=Category.checked(user, qos, partition),
        )
        if not self._resources and max_jobs is None and max_backfill is None:
            raise ValueError("a Limit needs resources, max_jobs or max_backfill")
        if not any(self._category):
            raise ValueError("a Limit needs a user, a qos or a partition: a team's limit is in its Quota")

    @property
    def resources(self) -> dict[str, Quantity]:
        """The most of each resource."""
        return show_amounts(self._resources)

    @property
    def max_jobs(self) -> int | None:
        """The most jobs that may run at once."""
        return self._max_jobs

    @property
    def max_backfill(self) -> int | None:
        """How many of its waiting jobs backfill looks at."""
        return self._max_backfill

    @property
    def user(self) -> str | None:
        """The user whose jobs it covers, or `"*"` for each."""
        return self._category.user

    @property
    def qos(self) -> str | None:
        """The QOS whose jobs it covers, or `"*"` for each."""
        return self._category.qos

    @property
    def partition(self) -> str | None:
        """The partition whose jobs it covers, or `"*"` for each."""
        return self._category.partition

    def _group_of(self, category: Category) -> Category | None:
        """What a job shares with all the others that it counts together with, or None if it is not covered."""
        pairs = list(zip(self._category, category, strict=True))
        if all(wanted is None or (name is not None and wanted in (EACH, name)) for wanted, name in pairs):
            return Category(*(wanted and name for wanted, name in pairs))
        return None

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.resources,), {
            "max_jobs": self._max_jobs,
            "max_backfill": self._max_backfill,
            **self._category._asdict(),
        }

    def _key(self) -> tuple[Any, ...]:
        return frozenset(self._resources.items()), self._max_jobs, self._max_backfill, self._category


def checked_limits(limits: object) -> tuple[Limit, ...]:
    if isinstance(limits, str | Mapping) or not isinstance(limits, Iterable):
        raise TypeError(f"limits must be a list of Limit objects, not {limits!r}")
    found = tuple(limits)
    for limit in found:
        _checks.instance("each of limits", limit, Limit)
    return found
