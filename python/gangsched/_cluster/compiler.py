"""Compiles gangs against one catalog, and remembers a bounded number of them."""

from collections.abc import Hashable
from typing import TypeVar
from weakref import WeakValueDictionary

from gangsched._cluster.catalog import Catalog, Mask
from gangsched._core import Compiled, Eligible
from gangsched._model.gang import Gang

_T = TypeVar("_T")
_CACHED_GANGS = 4096
_CACHED_BYTES = 1 << 26


def _required_levels(gang: Gang, role: Gang) -> tuple[str | None, ...]:
    return gang.within, role.within, role.spread, role.segment[0] if role.segment else None


def suitability(catalog: Catalog, gang: Gang, role: Gang) -> dict[str, Mask]:
    """The nodes that pass each of a role's fixed tests, in the order in which explanations blame them."""
    return {
        "selector": catalog.selected(role.selector),
        "taint": catalog.tolerated(role.tolerations),
        "capacity": catalog.holds(role._needs, catalog.capacity),
        "topology": catalog.labelled(_required_levels(gang, role)),
    }


class Compiler:
    def __init__(self, catalog: Catalog, layout: object, role_names: list[tuple[str, ...]]) -> None:
        self._catalog, self._layout, self._role_names = catalog, layout, role_names
        self._names = {names: i for i, names in enumerate(role_names)}
        self._limit = min(_CACHED_GANGS, _CACHED_BYTES // (24 * catalog.words))
        self._gangs: dict[Hashable, Compiled] = {}
        self._by_tests: dict[Hashable, Eligible] = {}
        self._by_nodes: WeakValueDictionary[bytes, Eligible] = WeakValueDictionary()

    def _remember(self, cache: dict[Hashable, _T], key: Hashable, value: _T) -> _T:
        if len(cache) >= self._limit:
            cache.clear()
        cache[key] = value
        return value

    def _eligible(self, gang: Gang, role: Gang) -> Eligible:
        key = role.selector, role.tolerations, role._needs, _required_levels(gang, role)
        if key in self._by_tests:
            return self._by_tests[key]
        selected, tolerated, large, labelled = suitability(self._catalog, gang, role).values()
        bitmap = self._catalog.pack(selected & tolerated & large & labelled).tobytes()
        return self._remember(self._by_tests, key, self._by_nodes.setdefault(bitmap, Eligible(bitmap)))

    def _role(self, gang: Gang, role: Gang) -> tuple[object, ...]:
        level, resources = self._catalog.level, self._catalog.resources
        within, near, spread = level(role.within), level(role.near), level(role.spread)
        if len(gang.roles) == 1:
            within, near = max(within, level(gang.within)), max(near, level(gang.near))
        segment_level, segment = role.segment or (None, 1)
        # No node is eligible if a resource is unknown, so any column will do, if there is one.
        needs = [(resources.get(name, 0), amount) for name, amount in role._needs if resources]
        where = within, near, spread, level(segment_level), segment
        return self._eligible(gang, role), needs, role.size, role.min_size, *where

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
        if key in self._gangs:
            return self._gangs[key]
        roles = [self._role(gang, role) for role in gang._parts()]
        within, near = (
            self._catalog.level(name) if len(roles) > 1 else 0 for name in (gang.within, gang.near)
        )
        return self._remember(
            self._gangs,
            key,
            Compiled(gang, self._layout, roles, within, near, self.number(tuple(gang.roles))),
        )
