"""A scheduler's settings, and what the host says of a job, checked and put as the core takes them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gangsched import _checks
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.queue_view import Order, Victims
from gangsched._cluster.view import Policy
from gangsched._core import NodeSet
from gangsched._model.limit import Limit
from gangsched._model.multifactor import Multifactor

BACKFILLS = {"none": 0, "easy": 1, "conservative": 2**31 - 1, "greedy": -1}
ORDERS = ("fifo", "shortest", "fair")
VICTIMS = ("lowest", "least_lost")
PRIORITIES = (-(2**31), 2**31 - 1)


def checked_estimate(name: str, estimate: float | None) -> float:
    return math.inf if estimate is None or estimate == math.inf else _checks.number(name, estimate)


def _number_of(name: str, rule: Any, built_in: tuple[str, ...]) -> int:
    return len(built_in) if callable(rule) else built_in.index(_checks.choice(name, rule, built_in))


@dataclass(frozen=True)
class Rules:
    """The settings that last as long as a scheduler, as they were given."""

    backfill: str | int
    order: Order
    policy: Policy
    preemption: bool
    preflight: bool
    grow: bool
    default_estimate: float | None
    victims: Victims
    min_runtime: float
    limits: tuple[Limit, ...]

    @property
    def multifactor(self) -> Multifactor | None:
        return self.order if isinstance(self.order, Multifactor) else None

    @property
    def functions(self) -> dict[str, Any]:
        """The rules that may be the user's own code."""
        return {"policy": self.policy, "order": self.order, "victims": self.victims}

    def for_core(self) -> dict[str, Any]:
        if isinstance(self.backfill, str):
            depth = BACKFILLS[_checks.choice("backfill", self.backfill, BACKFILLS)]
        else:
            depth = min(_checks.integer("backfill, as a depth,", self.backfill, 1), BACKFILLS["conservative"])
        return {
            "depth": depth,
            "order": len(ORDERS) + 1 if self.multifactor else _number_of("order", self.order, ORDERS),
            "min_runtime": _checks.number("min_runtime", self.min_runtime),
            "victims": _number_of("victims", self.victims, VICTIMS),
            "preemption": _checks.flag("preemption", self.preemption),
            "preflight": _checks.flag("preflight", self.preflight),
            "grow": _checks.flag("grow", self.grow),
            "default_estimate": checked_estimate("default_estimate", self.default_estimate),
        }


def checked_spares(cluster: Cluster, spares: int | Iterable[int | str]) -> NodeSet | int:
    if not isinstance(spares, Iterable):
        return _checks.integer("spares", spares, 0, 2**31 - 1)
    if isinstance(spares, str) and spares.strip().isdecimal() and cluster._catalog.index_of(spares) is None:
        raise ValueError(
            f"spares={spares!r:.60} could be a count or an index: give a count as an integer, and an index in a list"
        )
    return cluster._resolve(spares)


def checked_terms(
    estimate: float | None,
    priority: int,
    preemptible: bool,
    preempts: bool,
    submitted: float | None,
    held: bool,
    eligible: float | None = None,
) -> dict[str, Any]:
    """All but the team and the category, which only a scheduler can number."""
    return {
        "estimate": checked_estimate("estimate", estimate),
        "priority": _checks.integer("priority", priority, *PRIORITIES),
        "preemptible": _checks.flag("preemptible", preemptible),
        "preempts": _checks.flag("preempts", preempts),
        "submitted": math.nan if submitted is None else _checks.number("submitted", submitted, -math.inf),
        "held": _checks.flag("held", held),
        "eligible": -math.inf if eligible is None else _checks.number("eligible", eligible, -math.inf),
        "awaited": 0,
    }
