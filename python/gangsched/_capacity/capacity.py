"""What breaks first as a cluster grows."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, get_args

from gangsched import _checks
from gangsched._capacity.doubt import doubt_of
from gangsched._core import NODE_LIMIT
from gangsched.fanout._coefficients import Coefficient, Label, known
from gangsched.formats.text._encoding import decoding
from gangsched.formats.text._text import AnyPath, name_of

if TYPE_CHECKING:
    from gangsched._capacity.budgets import Formula, Inputs
    from gangsched.fanout._usage import Usage

NOTICE = "This is a model, not a measurement of your cluster. Replace its assumed coefficients with your own."


@dataclass(frozen=True)
class Part:
    """One limit within a budget.

    Attributes:
        name: What is limited, such as `"busiest server"`.
        value: What the cluster uses at the size that was asked about.
        limit: The most that it may use.
        unit: The unit of the value and the limit.
        breaks_at_nodes: The fewest nodes at which the value is over the limit. It is None if the value is
            within the limit even at 4,194,304 nodes.
    """

    name: str
    value: float
    limit: float
    unit: str
    breaks_at_nodes: int | None

    @property
    def broken(self) -> bool:
        """Whether the value is over the limit."""
        return self.value > self.limit


@dataclass(frozen=True)
class Budget(Part):
    """One thing that a growing cluster can run out of, such as addresses.

    Its `value`, `limit`, `unit`, `breaks_at_nodes` and `broken` are those of the part that breaks first. A remedy
    can change which part that is, and so the unit.

    Attributes:
        name: One of the ten that `capacity` lists.
        source: The coefficients that it used, grouped as measured, published, assumed or user.
        remedy: Its remedies, with "(on)" after those in force.
        part: The name of the part that breaks first.
        parts: Each of its limits.
        coefficients: The keys of the coefficients that it used.
        breaks_between: The range of `breaks_at_nodes`, if each assumed coefficient may be out by a factor of 2. An
            end is None beyond 4,194,304 nodes. The whole is None if no assumed coefficient bears on it.
        worth_measuring: The assumed coefficient that moves it most, or None.

    Examples:
        >>> arp = gs.capacity(7500, overrides={"arp_limit": 4096})["arp"]
        >>> arp.broken, arp.breaks_at_nodes, arp.remedy
        (True, 4066, 'larger_arp_table')
    """

    source: str = field(repr=False)
    remedy: str
    part: str
    parts: tuple[Part, ...] = field(repr=False)
    coefficients: tuple[str, ...] = field(repr=False)
    breaks_between: tuple[int | None, int | None] | None = field(default=None, repr=False)
    worth_measuring: str | None = field(default=None, repr=False)


def breaking_order(part: Part) -> float:
    return part.breaks_at_nodes or math.inf


@dataclass(frozen=True)
class Capacity:
    """What `capacity` returns: the budgets at one size of cluster.

    Index it by a budget's name. An unknown name raises KeyError.

    Attributes:
        nodes: The size that was asked about.
        remedies: The remedies in force.
        budgets: The ten budgets.
        coefficients: Every number of the model, by key. Each has a `value`, `unit`, `label` and `source`.
        notes: What was assumed in reading the files, and what was taken from them.

    Examples:
        >>> result = gs.capacity(7500, overrides={"arp_limit": 4096})
        >>> result["arp"].limit, result.coefficients["arp_limit"].label
        (4096, 'user')
    """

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
        """The budget that breaks at the fewest nodes, or None if none ever breaks."""
        first = min(self.budgets, key=breaking_order)
        return first if first.breaks_at_nodes else None

    def to_dict(self) -> dict[str, Any]:
        """Gives the document that `gangsched capacity --json` prints.

        Returns:
            A dict of plain values.

        Examples:
            >>> list(gs.capacity(7500).to_dict())
            ['model', 'nodes', 'remedies', 'breaks_first', 'budgets', 'coefficients']
        """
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


def _fewest_nodes(is_over: Callable[[int], bool]) -> int:
    """One more than the limit on nodes, if it never is."""
    return bisect_left(range(NODE_LIMIT + 1), True, 1, key=is_over)


def _within_limit(nodes: int) -> int | None:
    return nodes if nodes <= NODE_LIMIT else None


def _budget(name: str, formula: "Formula", nodes: int, inputs: "Inputs") -> Budget:
    inputs = replace(inputs, used=set())

    @cache
    def over(n: int) -> list[bool]:
        return [value > limit for _, value, limit, _ in formula.parts(n, inputs)]

    def breaks_at(index: int) -> int | None:
        return _within_limit(_fewest_nodes(lambda n: over(n)[index]))

    def first_break(changes: Mapping[str, Coefficient]) -> int:
        other = replace(inputs, coefficients={**inputs.coefficients, **changes}, used=set())
        return _fewest_nodes(lambda n: any(value > limit for _, value, limit, _ in formula.parts(n, other)))

    parts = tuple(Part(*row, breaks_at(index)) for index, row in enumerate(formula.parts(nodes, inputs)))
    first = min(parts, key=breaking_order)
    used = {key: c for key, c in inputs.coefficients.items() if key in inputs.used}
    doubt = doubt_of(used, first_break)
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
        breaks_between=doubt and (_within_limit(max(round(doubt.low), 1)), _within_limit(round(doubt.high))),
        worth_measuring=doubt and doubt.worth_measuring,
    )


def capacity(
    nodes: int,
    *,
    config: AnyPath | Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    remedies: Iterable[str] = (),
    encoding: str | None = None,
    preset: str | None = None,
    files: Iterable[AnyPath] = (),
) -> Capacity:
    """Estimates what breaks first as a Kubernetes cluster grows, and at what size.

    The ten budgets are `watch`, `heap`, `join`, `etcd`, `address`, `arp`, `dns`, `prometheus`, `image` and
    `egress`. This is a model: most of its coefficients are assumed, and no budget has been checked against a
    large cluster. Put in your own numbers before you act on it.

    Args:
        nodes: The size of the cluster, from 1 to 4,194,304.
        config: Your own numbers, as a mapping or a TOML, YAML or JSON file. Its keys are those of
            `Capacity.coefficients`, and also `remedies` and `teams`. A team has a `share` of the nodes, and may
            have its own `egress_per_node` and `egress_limit`. Bytes may have a unit, as in `"8GB"`.
        overrides: A mapping with the same keys, which wins over `config`.
        remedies: The remedies to switch on, beside those in `config`. Each budget's `remedy` names its own, and
            `"all"` is every one. Without a preset all start off, even those that every cluster now has.
        encoding: The encoding of the files, as for `read_trace`.
        preset: The remedies and numbers to start from: `"upstream"`, `"gke"`, `"eks"`, `"aks"`, `"openai-2500"` or
            `"openai-7500"`.
        files: Your cluster's audit logs, kubectl's dumps and scrapes of an API server's `/metrics`. What they measure
            wins over the preset, and `config` wins over that.

    Returns:
        A `Capacity`, with each budget's value, limit and breaking size.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: A key or a remedy is unknown, a number is out of range, or the file is not valid.
        OSError: The file cannot be read.

    Examples:
        >>> gs.capacity(7500).breaks_first.name
        'address'
        >>> gs.capacity(7500, remedies=["alias_addresses"])["address"].remedy
        'alias_addresses (on)'
    """
    if isinstance(files, str | bytes) or not isinstance(files, Iterable):
        raise TypeError(f"files must be a list of paths, not {files!r:.80}")
    _checks.integer("nodes", nodes, 1, NODE_LIMIT)
    usage = None
    if names := list(map(name_of, files)):
        from gangsched.formats._usage import read_usage

        usage = read_usage(names, encoding)
    return estimate(nodes, config, overrides, remedies, encoding, preset, usage)


def estimate(
    nodes: int,
    config: AnyPath | Mapping[str, Any] | None,
    overrides: Mapping[str, Any] | None,
    remedies: Iterable[str],
    encoding: str | None,
    preset: str | None,
    usage: "Usage | None",
) -> Capacity:
    """`capacity`, with the cluster's files already read."""
    from gangsched._capacity.budgets import BUDGETS
    from gangsched._capacity.config import gather
    from gangsched._capacity.measured import measured
    from gangsched._capacity.presets import NONE, PRESETS

    nodes = _checks.integer("nodes", nodes, 1, NODE_LIMIT)
    start = NONE if preset is None else PRESETS[known("preset", preset, PRESETS)]
    numbers, remarks = ({}, []) if usage is None else measured(usage)
    if nodes > (start.most_nodes or nodes):
        remarks.append(f"The published limit of {preset} is {start.most_nodes:,} nodes.")
    with decoding(encoding) as notes:
        inputs = gather(config, overrides, remedies, start._replace(numbers={**start.numbers, **numbers}))
    budgets = tuple(_budget(name, formula, nodes, inputs) for name, formula in BUDGETS.items())
    return Capacity(nodes, inputs.remedies, budgets, inputs.coefficients, (*notes, *remarks))
