"""Nodes and gangs as plain data, with Kubernetes' matching rules.

A spec writes itself out as the text that gangsched parses, so the model shares no parser with the product.
"""

import re
from dataclasses import dataclass, field
from fractions import Fraction

import gangsched as gs


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels):
        value = labels.get(self.key)
        match self.operator:
            case "exists":
                return value is not None
            case "!":
                return value is None
            case "=" | "==" | "in":
                return value in self.values
            case "!=" | "notin":
                return value not in self.values
        if value is None or not re.fullmatch(r"[0-9]+", value):
            return False
        bound = int(self.values[0])
        return int(value) > bound if self.operator == ">" else int(value) < bound

    def __str__(self):
        match self.operator:
            case "exists":
                return self.key
            case "!":
                return f"!{self.key}"
            case "in" | "notin":
                return f"{self.key} {self.operator} ({','.join(self.values)})"
        return f"{self.key}{self.operator}{self.values[0]}"


@dataclass(frozen=True)
class Taint:
    key: str
    value: str
    effect: str

    def __str__(self):
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


@dataclass(frozen=True)
class Toleration:
    """A field that is None matches anything."""

    key: str | None = None
    value: str | None = None
    effect: str | None = None

    def tolerates(self, taint):
        pairs = (self.key, taint.key), (self.value, taint.value), (self.effect, taint.effect)
        return all(mine in (None, theirs) for mine, theirs in pairs)

    def __str__(self):
        value = "" if self.value is None else f"={self.value}"
        effect = "" if self.effect is None else f":{self.effect}"
        return f"{self.key or '*'}{value}{effect}"


@dataclass(frozen=True)
class NodeSpec:
    resources: dict[str, int] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()

    def build(self, name):
        return gs.Node(name, self.resources, labels=self.labels, taints=[str(t) for t in self.taints])


@dataclass(frozen=True)
class GangSpec:
    size: int
    alternatives: tuple[tuple[Requirement, ...], ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    requests: tuple[tuple[str, int], ...] = ()
    min_size: int | None = None
    within: str | None = None
    near: str | None = None
    segment: tuple[str, int] | None = None
    spread: str | None = None

    @property
    def roles(self):
        return (self,)

    @property
    def least(self):
        return self.min_size or self.size

    @property
    def anywhere(self):
        return not (self.within or self.near or self.segment or self.spread)

    @property
    def plain(self):
        return self.anywhere and not self.requests

    def selects(self, node):
        return not self.alternatives or any(
            all(requirement.matches(node.labels) for requirement in terms) for terms in self.alternatives
        )

    def tolerates(self, node):
        return not node.taints or all(
            taint.effect == "PreferNoSchedule" or any(mine.tolerates(taint) for mine in self.tolerations)
            for taint in node.taints
        )

    def build(self):
        selector = " || ".join(",".join(map(str, terms)) for terms in self.alternatives)
        return gs.Gang(
            self.size,
            {name: gs.Share(n) if isinstance(n, Fraction) else n for name, n in self.requests} or None,
            min_size=self.min_size,
            selector=selector or None,
            tolerations=[str(t) for t in self.tolerations],
            within=self.within,
            near=self.near,
            segment=self.segment,
            spread=self.spread,
        )


@dataclass(frozen=True)
class RolesSpec:
    roles: tuple[GangSpec, ...]
    within: str | None = None
    near: str | None = None
    plain = False

    @property
    def size(self):
        return sum(role.size for role in self.roles)

    def build(self):
        roles = {f"role{i}": role.build() for i, role in enumerate(self.roles)}
        return gs.Gang.of(roles, within=self.within, near=self.near)


@dataclass(frozen=True)
class Scores:
    """A policy that gives the nodes these scores, over and over."""

    values: tuple[float, ...]

    def of(self, node):
        return self.values[node % len(self.values)]

    def __call__(self, view):
        return [self.of(node) for node in view.nodes.tolist()]
