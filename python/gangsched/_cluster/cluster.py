"""A cluster: its nodes, their health, and what is placed on them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._cluster.audit import audit
from gangsched._cluster.catalog import Catalog, checked_levels
from gangsched._cluster.explain import Explanation, count_causes
from gangsched._cluster.marks import CORDONED, IDLE, PRESENT, READY, SHARED, SPARE, UNREADY
from gangsched._cluster.state import ClusterState, Members, Nodes
from gangsched._cluster.view import Policy
from gangsched._core import Batch, NodeSet, Placement
from gangsched._model.gang import SIZE_LIMIT, Gang
from gangsched._model.node import Node
from gangsched._model.quantities import Quantity, parse_amounts, scale

_ONE_NODE = Gang(1)


def _node_list(nodes: Node | Iterable[Node]) -> list[Node]:
    listed = list(nodes) if isinstance(nodes, Iterable) and not isinstance(nodes, str) else [nodes]
    names = set()
    for node in listed:
        if not isinstance(node, Node):
            raise TypeError(f"nodes must be Node objects, not {node!r}; Cluster.uniform takes a count")
        if node.name in names:
            raise ValueError(f"two nodes are named {node.name!r}")
        names.add(node.name)
    return listed


def _check_busy_change(cluster: "Cluster", index: int, new: Node, *, shared: bool) -> None:
    old, used = cluster.node(index), cluster._catalog.capacity[:, index] - cluster._available[:, index]
    if any(old.labels.get(level) != new.labels.get(level) for level in cluster.topology):
        raise ValueError(f"node {new.name!r} is busy, so its topology labels cannot change")
    if not shared and old._units != {name: amount for name, amount in new._units.items() if amount}:
        raise ValueError(f"node {new.name!r} is held whole, so its resources cannot change")
    for name, amount in zip(cluster.resources, used.tolist(), strict=True):
        if new._units.get(name, 0) < amount:
            raise ValueError(f"node {new.name!r} would have less {name!r} than is in use there")


class ClusterPickler(Protocol):
    """What a cluster needs from the layer that saves state. The package supplies it on import."""

    def reduce_cluster(self, cluster: "Cluster") -> tuple[Any, ...]: ...
    def reduce_placement(self, cluster: "Cluster", placement: Placement, live: bool) -> tuple[Any, ...]: ...
    def load_batch(self, cluster: "Cluster", placements: list[Placement | None]) -> Batch: ...


class Cluster(ClusterState):
    """Nodes on which gangs are placed all or nothing. `topology` lists label keys, coarse to fine.

    Wherever a method takes `nodes`, they are indices, names or a NodeSet.
    """

    notes: tuple[str, ...] = ()
    """What `read_cluster` left out, changed or assumed."""
    _pickler: ClassVar[Callable[..., ClusterPickler]]

    def __init__(self, nodes: Iterable[Node] = (), *, topology: Iterable[str] | None = None) -> None:
        levels = checked_levels(() if topology is None else topology)
        empty = Catalog(levels, 0, [], {}, np.zeros((0, 512), np.int64), {}, {})
        self._start(empty.with_nodes(dict(enumerate(_node_list(nodes)))))

    @classmethod
    def uniform(
        cls,
        nodes: int,
        resources: Mapping[str, Quantity] | None = None,
        *,
        topology: Mapping[str, int] | None = None,
    ) -> Self:
        """Identical nodes named n0, n1 and so on. `topology` gives the nodes in each domain, coarse to fine."""
        if topology is not None and not isinstance(topology, Mapping):
            raise TypeError(
                f"topology must map each level to the nodes in one of its domains, not {topology!r}"
            )
        widths = {
            level: _checks.integer(f"the nodes in each {level}", (topology or {})[level], 1)
            for level in checked_levels(topology or {})
        }
        if list(widths.values()) != sorted(widths.values(), reverse=True):
            raise ValueError(f"topology must go from coarse to fine, not {widths}")
        units = parse_amounts("resources", {} if resources is None else resources)
        cluster = cls.__new__(cls)
        cluster._start(Catalog.uniform(_checks.integer("nodes", nodes), units, widths))
        return cluster

    def __len__(self) -> int:
        return int(np.bitwise_count(self._marks[PRESENT]).sum())

    def __repr__(self) -> str:
        return f"<Cluster of {len(self):,} nodes, {len(self.free):,} free>"

    @property
    def nodes(self) -> NodeSet:
        """The indices of all its nodes."""
        with self._reading():
            return self._set_of(self._marks[PRESENT])

    @property
    def free(self) -> NodeSet:
        """The nodes that are schedulable and empty."""
        with self._reading():
            return self._set_of(self._marks[READY] & self._occupancy[IDLE])

    @property
    def health(self) -> dict[str, NodeSet]:
        """Each node under the first that applies of "failed", "cordoned", "preflight", "spare" and "ready"."""
        with self._reading():
            left, states = self.nodes, {}
            for state in ("failed", "cordoned", "preflight", "spare"):
                states[state] = left & self._set_of(self._marks[UNREADY[state]])
                left -= states[state]
            return {**states, "ready": left}

    @property
    def topology(self) -> tuple[str, ...]:
        return self._catalog.levels

    @property
    def resources(self) -> tuple[str, ...]:
        """The names of its resources, in the order in which a native policy gets them."""
        return tuple(self._catalog.resources)

    @property
    def placements(self) -> list[Placement]:
        """Those that have not been released, oldest first."""
        with self._reading():
            return self._placements()

    def node(self, node: int | str) -> Node:
        """The description of a node, by index or name."""
        with self._reading():
            return self._catalog.node(self._index(node))

    def names(self, nodes: Iterable[int] | str) -> list[str]:
        """The name at each of the indices, such as a placement's members."""
        if isinstance(nodes, str):
            with self._reading():
                nodes = self._indices(nodes)
        catalog = self._catalog
        return [catalog.name_of(_checks.integer("a node", index, 0, catalog.size - 1)) for index in nodes]

    def available(self, resource: str) -> NDArray[Any]:
        """What no placement holds, by node index: floats for cpu, and integers for the rest."""
        with self._reading():
            catalog = self._catalog
            open_nodes = (self._occupancy[IDLE] | self._occupancy[SHARED]) & self._marks[PRESENT]
            units = self._available[catalog.column(resource), : catalog.size] * catalog.unpack(open_nodes)
        return units / scale(resource) if scale(resource) > 1 else units

    def place_many(
        self, gangs: Iterable[int | Gang], policy: Policy = "best_fit", *, rng: Any = None
    ) -> Batch:
        """Tries each gang in order, in one call. A size stands for a gang of so many whole nodes."""
        sizes = None
        if isinstance(gangs, np.ndarray) and gangs.dtype.kind in "iu" and gangs.ndim == 1:
            sizes = np.array(gangs, subok=False)
            for size in (sizes.min(initial=1), sizes.max(initial=1)):
                _checks.integer("size", size, 1, SIZE_LIMIT)
            listed, sizes = [_ONE_NODE], sizes.astype(np.int64)
        elif not isinstance(gangs, Iterable):
            raise TypeError(f"place_many takes sizes or gangs, not {gangs!r}")
        else:
            given: list[Any] = list(gangs)
            if any(isinstance(gang, Gang) for gang in given):
                listed = [gang if isinstance(gang, Gang) else Gang(gang) for gang in given]
            else:
                listed = [_ONE_NODE]
                sizes = np.array([_checks.integer("size", size, 1, SIZE_LIMIT) for size in given], np.int64)
        with self._writing():
            return self._place_many(listed, sizes, policy, rng)

    def occupy(self, gang: Gang, members: Members) -> Placement:
        """Charges work that already runs. `members` has the node of each member, or that for each role's name.

        Only room is checked: not selectors, taints, topology or health.
        """
        with self._writing():
            return self._occupy(self._seat(gang, members))

    def explain(self, gang: Gang) -> Explanation:
        """Whether a gang fits now, later or never, and what rules each node out. It changes nothing."""
        with self._reading():
            verdict, fit = self._judge(gang)
            return Explanation(verdict, fit, count_causes(self, gang), gang)

    def cordon(self, nodes: Nodes) -> None:
        """Keeps new work off the nodes. What runs there stays."""
        with self._writing():
            self._mark(CORDONED, self._resolve(nodes), True)

    def uncordon(self, nodes: Nodes) -> None:
        with self._writing():
            self._mark(CORDONED, self._resolve(nodes), False)

    def add(self, nodes: Node | Iterable[Node]) -> NodeSet:
        """Adds nodes, and returns their indices."""
        listed = _node_list(nodes)
        with self._writing():
            first = self._catalog.size
            for node in listed:
                if self._has(self._catalog.index_of(node.name)):
                    raise ValueError(f"the cluster already has a node named {node.name!r}")
            added = NodeSet(range(first, first + len(listed)))
            self._move_to(self._catalog.with_nodes(dict(enumerate(listed, first))))
            return added

    def update(self, nodes: Node | Iterable[Node]) -> None:
        """Replaces the resources, labels and taints of the nodes with those names. What runs on them stays.

        A busy node cannot change its topology labels, shrink below what is used, or if held whole change its resources.
        """
        listed = _node_list(nodes)
        with self._writing():
            changed = {self._index(node.name): node for node in listed}
            idle, shared = (self._set_of(bits) for bits in self._occupancy)
            for index in changed.keys() - idle:
                _check_busy_change(self, index, changed[index], shared=index in shared)
            self._move_to(self._catalog.with_nodes(changed))

    def remove(self, nodes: Nodes) -> None:
        """Removes empty nodes. The others keep their indices, and these indices are not used again."""
        with self._writing():
            removed = self._resolve(nodes)
            if busy := removed - self._set_of(self._occupancy[IDLE]):
                name = self._catalog.name_of(min(busy))
                raise ValueError(f"node {name!r} is busy: release what runs there before removing it")
            for mark in range(READY):
                self._mark(mark, removed, False)

    def copy(self) -> Self:
        """An independent cluster with the same nodes and health, and its own `placements` of the same room."""
        with self._reading():
            twin = type(self).__new__(type(self))
            twin._start(self._catalog)
            twin._marks[:] = self._marks
            twin._mark(SPARE, twin.nodes, False)  # Spares belong to a scheduler, and the copy has none.
            twin._role_names[:] = self._role_names
            for placement in self._placements():
                twin._commits = placement._serial
                twin._adopt(*placement._record())
            twin._commits, twin.notes = self._commits, self.notes
            return twin

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._pickler().reduce_cluster(self)

    def _reduce_placement(self, placement: Placement, live: bool) -> tuple[Any, ...]:
        return self._pickler().reduce_placement(self, placement, live)

    def _reduce_batch(self, placements: list[Placement | None]) -> tuple[Any, ...]:
        return self._pickler().load_batch, (self, placements)

    def check(self) -> None:
        """Raises AssertionError if any invariant is broken."""
        with self._reading():
            audit(self)
