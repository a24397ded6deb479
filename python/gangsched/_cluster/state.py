"""The Python half of a cluster's state: the arrays that the core works on, and the index of each node."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._cluster.catalog import Catalog
from gangsched._cluster.compiler import Compiler
from gangsched._cluster.devices import unshared_devices
from gangsched._cluster.given_nodes import plan_arrays, seatings_of
from gangsched._cluster.marks import IDLE, MARKS, PREFLIGHT, PRESENT, READY, SPARE
from gangsched._cluster.view import View
from gangsched._core import ClusterBase, Compiled, NodeSet, Placement
from gangsched._model.gang import Gang

if TYPE_CHECKING:
    from gangsched._core import Occasion

Nodes: TypeAlias = int | str | Iterable[int | str]
Members: TypeAlias = Nodes | Mapping[str, Nodes]
Devices = Iterable[int] | Mapping[str, Iterable[int]]
_LIKE_RANGES = re.compile(r"[0-9\s,-]*")


def _widened(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    wider = np.zeros(shape, array.dtype)
    wider[tuple(map(slice, array.shape))] = array
    return wider


def _aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(array.size + 64 // array.itemsize, array.dtype)
    copy = memory[-memory.ctypes.data % 64 // array.itemsize :][: array.size].reshape(array.shape)
    copy[...] = array
    return copy


def _by_role(gang: Gang, name: str, what: str, given: Any) -> list[Any]:
    if (given.keys() if isinstance(given, Mapping) else None) != (gang.roles.keys() or None):
        wanted = f"map the roles {', '.join(gang.roles)} to" if gang.roles else "list"
        raise ValueError(f"{name} must {wanted} the {what} of the members, not {given!r:.80}")
    return [given[role] for role in gang.roles] if gang.roles else [given]


class ClusterState(ClusterBase):
    _catalog: Catalog
    _compiler: Compiler
    notes: tuple[str, ...] = ()
    _preflight = False  # Whether new nodes start in it, which a scheduler asks for.

    def _start(self, catalog: Catalog) -> None:
        if self._layout is not None:
            raise RuntimeError("this cluster has already been set up")
        marks, occupancy = (
            np.zeros((MARKS, catalog.words), np.uint64),
            np.zeros((2, catalog.words), np.uint64),
        )
        marks[PRESENT] = occupancy[IDLE] = catalog.pack(np.ones(catalog.size, bool))
        sharers = np.zeros(catalog.words * 64, np.int32)
        self._bind(catalog, marks, _aligned(occupancy), sharers, _aligned(catalog.capacity), None)

    def _recording(self, call: str, *arguments: Any, by: object = None) -> AbstractContextManager[None]:
        """For a change that a journal records as a whole: one of _journal/calls.py. `by` is the scheduler, if any."""
        return nullcontext() if self._journal is None else self._journal.recording(by, call, arguments)

    def _set_mark(self, mark: int, nodes: NodeSet, on: bool) -> None:
        with self._recording("mark", mark, nodes, on):
            self._mark(mark, nodes, on)

    def _vacant_twin(self) -> Self:
        """It has copies of the arrays, but has yet to be given the allocations that they describe."""
        twin = type(self).__new__(type(self))
        arrays = (
            self._marks.copy(),
            _aligned(self._occupancy),
            self._sharers.copy(),
            _aligned(self._available),
        )
        twin._bind(self._catalog, *arrays, None if self._devices is None else self._devices.copy())
        twin._role_names[:], twin._commits, twin.notes = self._role_names, self._commits, self.notes
        return twin

    def _move_to(self, catalog: Catalog) -> None:
        """Takes on a catalog with more or other nodes, and keeps what is placed."""
        old, compiler = self._catalog, self._current_compiler()
        used = _widened(old.capacity - self._available, catalog.capacity.shape)
        marks, occupancy = (
            _widened(self._marks, (MARKS, catalog.words)),
            _widened(self._occupancy, (2, catalog.words)),
        )
        new = catalog.pack(np.arange(catalog.size) >= old.size)
        marks[PRESENT] |= new
        occupancy[IDLE] |= new
        if self._preflight:
            marks[PREFLIGHT] |= new
        sharers = _widened(self._sharers, (catalog.words * 64,))
        devices = self._devices
        if devices is not None:
            devices = _widened(devices, unshared_devices(catalog, devices.shape[1]).shape)
        self._bind(catalog, marks, _aligned(occupancy), sharers, _aligned(catalog.capacity - used), devices)
        compiler.move_to(catalog, self._layout)

    def _remove(self, nodes: NodeSet) -> None:
        """This may change what a whole node costs, and what there is to lend, which schedulers have to learn."""
        self._move_to(self._catalog.with_nodes({}))
        for mark in range(READY):
            self._mark(mark, nodes, False)

    def _current_compiler(self) -> Compiler:
        if getattr(self, "_compiler", None) is None or self._compiler.changes.layout is not self._layout:
            self._compiler = Compiler(self._catalog, self._layout, self._role_names)
        return self._compiler

    def _compile(self, gang: object) -> Compiled:
        compiled = self._current_compiler().compile(gang)
        if self._devices is None and isinstance(gang, Gang) and gang._has_share:
            self._count_devices()
        return compiled

    def _count_devices(self) -> None:
        """A cluster does without that until a share is first asked for."""
        if self._devices is None:
            self._bind_devices(unshared_devices(self._catalog))

    def _view(self, nodes: NDArray[np.int64], gang: Gang | int, occasion: "Occasion") -> View:
        width = self._catalog.most_devices if self._devices is None else self._devices.shape[1]
        return View(self._catalog, nodes, gang, occasion, width)

    def _has(self, index: int | None) -> bool:
        if index is None or not 0 <= index < self._catalog.size:
            return False
        return bool(int(self._marks[PRESENT, index >> 6]) >> (index & 63) & 1)

    def _index(self, node: int | str) -> int:
        index = (
            self._catalog.index_of(node)
            if isinstance(node, str)
            else _checks.integer("a node", node, -(2**63))
        )
        if index is None or not self._has(index):
            raise ValueError(f"unknown node {node if isinstance(node, str) else index!r}")
        return index

    def _expand(self, node: int | str) -> Iterable[int]:
        """Text is a name if a node has it or once had it, and otherwise indices such as "0-3,8"."""
        if (
            not (isinstance(node, str) and _LIKE_RANGES.fullmatch(node))
            or self._catalog.index_of(node) is not None
        ):
            return (self._index(node),)
        try:
            listed = NodeSet(node)
        except ValueError as error:
            raise ValueError(f"unknown node {node!r:.60}: {error}") from None
        if missing := listed - self._set_of(self._marks[PRESENT]):
            raise ValueError(f"unknown node {next(iter(missing))} in {node!r:.60}")
        return listed

    def _indices(self, nodes: Nodes) -> list[int]:
        given = [nodes] if isinstance(nodes, str) or not isinstance(nodes, Iterable) else nodes
        return [index for node in given for index in self._expand(node)]

    def _resolve(self, nodes: Nodes) -> NodeSet:
        if isinstance(nodes, NodeSet) and nodes <= self._set_of(self._marks[PRESENT]):
            return nodes
        return NodeSet(self._indices(nodes))

    def _seat(self, gang: Gang, members: Members, devices: Devices | None = None) -> Placement:
        """A placement that is neither charged nor counted."""
        _checks.instance("gang", gang, Gang)
        parts = [self._indices(part) for part in _by_role(gang, "members", "nodes", members)]
        chosen = [None] * len(parts) if devices is None else _by_role(gang, "devices", "devices", devices)
        if gang._has_share:
            self._count_devices()
        roles = seatings_of(self, gang, parts, chosen)
        names = self._current_compiler().number(tuple(gang.roles))
        seated = self._describe(*plan_arrays(self._catalog, roles), names)
        self._commits -= 1
        return seated

    def _occupy(self, seated: Placement, own: Callable[[Placement], None] | None = None) -> Placement:
        """If `own` raises, it must not have kept the placement, and nothing has changed."""
        spares = seated.nodes & self._set_of(self._marks[SPARE])
        placement, unmarked = self._adopt(*seated._record()), False
        try:
            if spares:
                self._mark(SPARE, spares, False)  # A spare is idle, so the next pass looks for another.
                unmarked = True
            if own is not None:
                own(placement)
        except Exception:
            self._retract(placement)
            if unmarked:
                self._mark(SPARE, spares, True)
            raise
        return placement
