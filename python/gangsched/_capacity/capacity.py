"""What breaks first as a cluster grows. See docs/capacity.md."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, get_args

from gangsched import _checks
from gangsched._core import NODE_LIMIT
from gangsched.fanout._coefficients import Coefficient, Label, known
from gangsched.formats.text._encoding import decoding
from gangsched.formats.text._text import AnyPath

if TYPE_CHECKING:
    from gangsched._capacity.budgets import Formula, Inputs

NOTICE = "This is a model, not a measurement of your cluster. Replace its assumed coefficients with your own."


@dataclass(frozen=True)
class Part:
    """`breaks_at_nodes` is the first count at which the value is over the limit, or None if none is."""

    name: str
    value: float
    limit: float
    unit: str
    breaks_at_nodes: int | None

    @property
    def broken(self) -> bool:
        return self.value > self.limit


@dataclass(frozen=True)
class Budget(Part):
    """Its figures are those of `part`, the one of its parts that breaks first."""

    source: str = field(repr=False)
    remedy: str
    part: str
    parts: tuple[Part, ...] = field(repr=False)
    coefficients: tuple[str, ...] = field(repr=False)


def breaking_order(part: Part) -> float:
    return part.breaks_at_nodes or math.inf


@dataclass(frozen=True)
class Capacity:
    """A model's budgets at one size of cluster. Index it by a budget's name."""

    nodes: int
    remedies: tuple[str, ...]
    budgets: tuple[Budget, ...]
    coefficients: Mapping[str, Coefficient] = field(repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)

    def __getitem__(self, name: str) -> Budget:
        by_name = {budget.name: budget for budget in self.budgets}
        try:
            return by_name[known("budget", name, by_name)]
        except ValueError as error:
            raise KeyError(str(error)) from None

    @property
    def breaks_first(self) -> Budget | None:
        first = min(self.budgets, key=breaking_order)
        return first if first.breaks_at_nodes else None

    def to_dict(self) -> dict[str, Any]:
        """What `gangsched capacity --json` prints."""
        first = self.breaks_first
        return {
            "model": NOTICE,
            "nodes": self.nodes,
            "remedies": self.remedies,
            "breaks_first": first.name if first else None,
            "budgets": [asdict(budget) for budget in self.budgets],
            "coefficients": {
                name: {"value": c.value, "unit": c.unit, "label": c.label, "source": c.source}
                for name, c in self.coefficients.items()
            },
            **({"notes": self.notes} if self.notes else {}),
        }


def _source(used: Mapping[str, Coefficient]) -> str:
    groups = {label: [name for name, c in used.items() if c.label == label] for label in get_args(Label)}
    return "; ".join(f"{label}: {', '.join(names)}" for label, names in groups.items() if names)


def _budget(name: str, formula: "Formula", nodes: int, inputs: "Inputs") -> Budget:
    inputs = replace(inputs, used=set())

    @cache
    def over(n: int) -> list[bool]:
        return [value > limit for _, value, limit, _ in formula.parts(n, inputs)]

    def breaks_at(index: int) -> int | None:
        first = bisect_left(range(NODE_LIMIT + 1), True, 1, key=lambda n: over(n)[index])
        return first if first <= NODE_LIMIT else None

    parts = tuple(Part(*row, breaks_at(index)) for index, row in enumerate(formula.parts(nodes, inputs)))
    first = min(parts, key=breaking_order)
    used = {key: c for key, c in inputs.coefficients.items() if key in inputs.used}
    return Budget(
        name=name,
        value=first.value,
        limit=first.limit,
        unit=first.unit,
        breaks_at_nodes=first.breaks_at_nodes,
        source=_source(used),
        remedy=", ".join(f"{r} (on)" if r in inputs.remedies else r for r in formula.remedies),
        part=first.name,
        parts=parts,
        coefficients=tuple(used),
    )


def capacity(
    nodes: int,
    *,
    config: AnyPath | Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    remedies: Iterable[str] = (),
    encoding: str | None = None,
) -> Capacity:
    """Models ten budgets of a Kubernetes cluster of so many nodes, and the size at which each breaks.

    `config` is a TOML, YAML or JSON file, or a mapping. `overrides` has the same keys, and wins.
    `encoding` is that of the file, as for `read_trace`.
    """
    from gangsched._capacity.budgets import BUDGETS
    from gangsched._capacity.config import gather

    nodes = _checks.integer("nodes", nodes, 1, NODE_LIMIT)
    with decoding(encoding) as notes:
        inputs = gather(config, overrides, remedies)
    budgets = tuple(_budget(name, formula, nodes, inputs) for name, formula in BUDGETS.items())
    return Capacity(nodes, inputs.remedies, budgets, inputs.coefficients, tuple(notes))
