"""The options of a replay, which `simulate` describes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from gangsched import _checks
from gangsched._cluster.queue_view import Order, Victims
from gangsched._cluster.view import Policy
from gangsched._core import NodeSet
from gangsched._model.faults import Checkpoints, Faults
from gangsched._model.limit import Limit
from gangsched._model.quota import Quota
from gangsched._model.reservation import Reservation
from gangsched._model.trace import MAX_SECONDS
from gangsched._sim.speeds import Speed


@dataclass(frozen=True)
class Options:
    backfill: str | int = "easy"
    order: Order = "fifo"
    policy: Policy = "best_fit"
    quotas: Mapping[str, Quota] | None = None
    limits: Iterable[Limit] = ()
    preemption: bool = True
    min_runtime: float = 0
    victims: Victims = "lowest"
    spares: int | Iterable[int | str] = 0
    reservations: Iterable[Reservation] | Mapping[str, Reservation] = ()
    default_estimate: float | None = None
    grow: bool = True
    speed: Speed | None = None
    faults: Faults | None = None
    checkpoints: Checkpoints | None = None
    restart_time: float = 0
    grace_period: float = 0
    overrun: str = "extend"
    pod_by_pod: bool = False
    rng: Any = None

    def __post_init__(self) -> None:
        """The scheduler checks its own."""
        _checks.instance("faults", self.faults, Faults, optional=True)
        _checks.instance("checkpoints", self.checkpoints, Checkpoints, optional=True)
        for name in (
            "restart_time",
            "grace_period",
            *["default_estimate"] * (self.finite_default is not None),
        ):
            object.__setattr__(self, name, _checks.number(name, getattr(self, name), 0, MAX_SECONDS))
        _checks.choice("overrun", self.overrun, ("extend", "cut"))
        if isinstance(self.reservations, str) or not isinstance(self.reservations, Iterable):
            raise TypeError(f"reservations must be a list of Reservation objects, not {self.reservations!r}")

    def changed(self, changes: Mapping[str, Any]) -> "Options":
        if unknown := sorted(changes.keys() - set(NAMES)):
            raise TypeError(f"a replay has no option {unknown[0]!r}: its options are {', '.join(NAMES)}")
        return replace(self, **{name: lasting(name, value) for name, value in changes.items()})

    def differences(self, other: "Options") -> set[str]:
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in NAMES}
        return {name for name, (a, b) in pairs.items() if a is not b and (a == b) is not True}

    @property
    def finite_default(self) -> float | None:
        return None if self.default_estimate == math.inf else self.default_estimate

    @property
    def costs(self) -> dict[str, float]:
        """As core/simulator/checkpoints.pxd has them."""
        checkpoints = self.checkpoints
        interval, cost = (checkpoints.interval, checkpoints.cost) if checkpoints else (math.inf, 0)
        return {"interval": interval, "cost": cost, "restart": self.restart_time}

    @property
    def named_reservations(self) -> Mapping[str, Reservation]:
        if isinstance(self.reservations, Mapping):
            return self.reservations
        return {f"reservation {number}": each for number, each in enumerate(self.reservations, 1)}


NAMES = tuple(field.name for field in fields(Options))


def lasting(name: str, value: Any) -> Any:
    """An option's value that can be read again and pickled, and that does not follow changes to what was given."""
    if isinstance(value, Mapping):
        return dict(value)
    listed = isinstance(value, Iterable) and not isinstance(value, str | NodeSet)
    return list(value) if listed and name in ("spares", "reservations", "limits") else value
