"""Compiles gangs against a cluster's catalog as that changes, and remembers a bounded number of them."""

from collections.abc import Hashable
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from gangsched._cluster.catalog import Catalog, Mask
from gangsched._cluster.labels import NOWHERE
from gangsched._core import Changes, Compiled, Eligible, Match
from gangsched._model.gang import Gang
from gangsched._model.selectors import Requirement, parse_selector

_T = TypeVar("_T")
_Tests = tuple[str, tuple[str, ...], tuple[str | None, ...]]
_CACHED_GANGS = 4096
_CACHED_BYTES = 1 << 26


def _required_levels(gang: Gang, role: Gang) -> tuple[str | None, ...]:
    return gang.within, role.within, role.spread, role.segment[0] if role.segment else None


def _tests(gang: Gang, role: Gang) -> _Tests:
    return role.selector, role.tolerations, _required_levels(gang, role)


def _passing(catalog: Catalog, tests: _Tests, needs: tuple[tuple[str, int], ...]) -> dict[str, Mask]:
    selector, tolerations, levels = tests
    return {
        "selector": catalog.selected(selector),
        "taint": catalog.tolerated(tolerations),
        "capacity": catalog.holds(needs, catalog.capacity),
        "topology": catalog.labelled(levels),
    }


def suitability(catalog: Catalog, gang: Gang, role: Gang) -> dict[str, Mask]:
    """The nodes that pass each of a role's fixed tests, in the order in which explanations blame them."""
    return _passing(catalog, _tests(gang, role), role._needs)


def _eligible(catalog: Catalog, by_nodes: WeakValueDictionary[bytes, Eligible], match: Match) -> Eligible:
    selected, tolerated, large, labelled = _passing(catalog, match.tests, match.needs).values()
    bitmap = catalog.pack(selected & tolerated & large & labelled).tobytes()
    return by_nodes.setdefault(bitmap, Eligible(bitmap))


def _telling_labels(catalog: Catalog, selector: str) -> tuple[str, ...] | None:
    """Rare labels, of which every node that it selects has one. None if it names no such labels."""

    def breadth(requirement: Requirement) -> float:
        known = len(catalog.labels.get(requirement.key, NOWHERE).values)
        return len(requirement.values) / known if known else 0

    labels: list[str] = []
    for term in parse_selector(selector):
        narrowest = min((each for each in term if each.operator == "in"), key=breadth, default=None)
        if narrowest is None:
            return None
        labels += [f"{narrowest.key}={value}" for value in narrowest.values]
    return tuple(labels)


class Compiler:
    def __init__(self, catalog: Catalog, layout: object, role_names: list[tuple[str, ...]]) -> None:
        self._catalog, self._role_names = catalog, role_names
        self._names = {names: i for i, names in enumerate(role_names)}
        self._limit = min(_CACHED_GANGS, _CACHED_BYTES // (24 * catalog.words))
        self._gangs: dict[Hashable, Compiled] = {}
        self._by_tests: dict[Hashable, Match] = {}
        self._by_nodes: WeakValueDictionary[bytes, Eligible] = WeakValueDictionary()
        self.changes = Changes(layout, partial(_eligible, catalog, self._by_nodes))

    def move_to(self, catalog: Catalog, layout: object) -> None:
        """Takes on a catalog that was made from its own, unless what it has compiled would be of no use there."""
        old, changed = self._catalog, catalog.changed
        if changed is None or (catalog.words, catalog.resources) != (old.words, old.resources):
            return
        labels = [
            f"{key}={value}"
            for key, label in catalog.labels.items()
            if label is not (before := old.labels.get(key, NOWHERE))
            for value in label.values_among(changed) | before.values_among(changed)
        ]
        amounts = set(map(tuple, catalog.capacity[:, changed.nonzero()[0]].T.tolist()))
        capacities = [tuple(zip(catalog.resources, each, strict=True)) for each in amounts]
        self._catalog = catalog
        self.changes.record(layout, partial(_eligible, catalog, self._by_nodes), labels, capacities)

    def _remember(self, cache: dict[Hashable, _T], key: Hashable, value: _T) -> _T:
        if len(cache) >= self._limit:
            cache.clear()
        cache[key] = value
        return value

    def _match(self, gang: Gang, role: Gang) -> Match:
        key = _tests(gang, role), role._needs
        if key in self._by_tests:
            return self._by_tests[key]
        labels = _telling_labels(self._catalog, role.selector)
        return self._remember(self._by_tests, key, Match(*key, labels, self.changes))

    def _role(self, gang: Gang, role: Gang) -> tuple[object, ...]:
        level, resources = self._catalog.level, self._catalog.resources
        within, near, spread = level(role.within), level(role.near), level(role.spread)
        if len(gang.roles) == 1:
            within, near = max(within, level(gang.within)), max(near, level(gang.near))
        segment_level, segment = role.segment or (None, 1)
        # No node is eligible if a resource is unknown, so any column will do, if there is one.
        needs = [(resources.get(name, 0), amount) for name, amount in role._needs if resources]
        needs = [(column, n if self._catalog.divisible >> column & 1 else abs(n)) for column, n in needs]
        where = within, near, spread, level(segment_level), segment
        return self._match(gang, role), needs, role.size, role.min_size, *where

    def number(self, names: tuple[str, ...]) -> int:
        """By which a hold refers to its roles' names."""
        if names not in self._names:
            self._role_names.append(names)
            self._names[names] = len(self._role_names) - 1
        return self._names[names]

    def compile(self, gang: object) -> Compiled:
        if not isinstance(gang, Gang):
            raise TypeError(f"gang must be a Gang, not {gang!r}")
        key = gang._key()
        if (known := self._gangs.get(key)) is not None and self.changes.apply([known]):
            return known
        roles = [self._role(gang, role) for role in gang._parts()]
        within, near = (
            self._catalog.level(name) if len(roles) > 1 else 0 for name in (gang.within, gang.near)
        )
        return self._remember(
            self._gangs,
            key,
            Compiled(gang, self.changes, roles, within, near, self.number(tuple(gang.roles))),
        )
