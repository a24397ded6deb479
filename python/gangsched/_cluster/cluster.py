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
from gangsched._cluster.node_changes import check_busy_change, node_list
from gangsched._cluster.state import ClusterState, Devices, Members, Nodes
from gangsched._cluster.view import Policy
from gangsched._core import Batch, NodeSet, Placement
from gangsched._model.gang import SIZE_LIMIT, Gang
from gangsched._model.node import Node
from gangsched._model.quantities import Quantity, parse_amounts, scale

_ONE_NODE = Gang(1)


class ClusterPickler(Protocol):
    """What a cluster needs from the layer that saves state. The package supplies it on import."""

    def reduce_cluster(self, cluster: "Cluster") -> tuple[Any, ...]: ...
    def reduce_placement(self, cluster: "Cluster", placement: Placement, live: bool) -> tuple[Any, ...]: ...
    def load_batch(self, cluster: "Cluster", placements: list[Placement | None]) -> Batch: ...


class Cluster(ClusterState):
    """A set of nodes, on which gangs are placed whole or not at all.

    A refusal or an error changes nothing, and the same calls give the same nodes on every processor.

    Nodes are numbered from 0 in the order given. A method that asks which nodes takes an index, a name, a
    `NodeSet`, text such as `"0-3,8"`, or a list of indices and text. Text is a name if a node has that name or
    had it before its removal. Otherwise it stands for the indices that it lists.

    Args:
        nodes: The nodes, with distinct names. The limits are 4,194,304 nodes and 64 kinds of resource.
        topology: Up to 16 label keys from coarse to fine, such as `["block", "rack"]`. Each is a level, and
            `"node"` is always the last level. Nodes are in one domain of a level if they agree on its label and
            every coarser one, so rack names may repeat in different blocks. A node that lacks a label is a
            domain of its own from that level down, and cannot serve `within`, `segment` or `spread` there.

    Attributes:
        notes: Sentences that say what `read_cluster` left out, changed or assumed.

    Raises:
        TypeError: An item of `nodes` is not a `Node`, or `topology` is not a list of strings.
        ValueError: Two nodes have the same name, a level is repeated, or a limit is passed.

    Examples:
        >>> nodes = [gs.Node(f"gpu{i}", {"gpu": 8}, labels={"rack": f"r{i // 2}"}) for i in range(4)]
        >>> cluster = gs.Cluster(nodes, topology=["rack"])
        >>> placement = cluster.place(gs.Gang(2, within="rack"))
        >>> cluster.names(placement.members), list(cluster.free)
        (['gpu0', 'gpu1'], [2, 3])
        >>> cluster.release(placement)
    """

    _pickler: ClassVar[Callable[..., ClusterPickler]]

    def __init__(self, nodes: Iterable[Node] = (), *, topology: Iterable[str] | None = None) -> None:
        levels = checked_levels(() if topology is None else topology)
        empty = Catalog(levels, 0, [], {}, np.zeros((0, 512), np.int64), {}, {})
        self._start(empty.with_nodes(dict(enumerate(node_list(nodes)))))

    @classmethod
    def uniform(
        cls,
        nodes: int,
        resources: Mapping[str, Quantity] | None = None,
        *,
        topology: Mapping[str, int] | None = None,
    ) -> Self:
        """Makes a cluster of identical nodes, named n0, n1 and so on.

        Args:
            nodes: How many nodes, up to 4,194,304.
            resources: What each node has, written as for a `Node`.
            topology: How many nodes make one domain of each level, from coarse to fine. Each node gets a
                label for each level.

        Returns:
            The cluster, with nothing placed on it.

        Raises:
            TypeError: `nodes` is not an integer, or `resources` or `topology` is not a mapping.
            ValueError: A number is out of range, or `topology` does not go from coarse to fine.

        Examples:
            >>> cluster = gs.Cluster.uniform(16, {"gpu": 8}, topology={"block": 8, "rack": 4})
            >>> cluster.node(5)
            Node('n5', {'gpu': 8}, labels={'block': 'b0', 'rack': 'r1'})
        """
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
        """The indices of all the nodes."""
        with self._reading():
            return self._set_of(self._marks[PRESENT])

    @property
    def free(self) -> NodeSet:
        """The nodes that are ready and have nothing placed on them."""
        with self._reading():
            return self._set_of(self._marks[READY] & self._occupancy[IDLE])

    @property
    def health(self) -> dict[str, NodeSet]:
        """The nodes in each state: `"failed"`, `"cordoned"`, `"preflight"`, `"spare"` and `"ready"`.

        A node is listed only under the first state that applies. Only ready nodes take new work.
        """
        with self._reading():
            left, states = self.nodes, {}
            for state in ("failed", "cordoned", "preflight", "spare"):
                states[state] = left & self._set_of(self._marks[UNREADY[state]])
                left -= states[state]
            return {**states, "ready": left}

    @property
    def topology(self) -> tuple[str, ...]:
        """The names of the levels from coarse to fine, without the final `"node"`."""
        return self._catalog.levels

    @property
    def resources(self) -> tuple[str, ...]:
        """The names of the resources, in the order in which a native policy gets them."""
        return tuple(self._catalog.resources)

    @property
    def placements(self) -> list[Placement]:
        """The placements that have not been released, oldest first."""
        with self._reading():
            return self._placements()

    def node(self, node: int | str) -> Node:
        """Returns the description of one node.

        Args:
            node: Its index or name.

        Returns:
            Its name, labels, taints and total resources, whether or not they are in use.

        Raises:
            ValueError: The cluster has no such node.

        Examples:
            >>> gs.Cluster.uniform(4, {"gpu": 8}).node("n2")
            Node('n2', {'gpu': 8})
        """
        with self._reading():
            return self._catalog.node(self._index(node))

    def names(self, nodes: Iterable[int] | str) -> list[str]:
        """Turns node indices into names.

        Args:
            nodes: Indices, such as a placement's `members`, or text such as `"0-3"`.

        Returns:
            The name at each index, in the same order and with any repeats.

        Raises:
            ValueError: An index is out of range.

        Examples:
            >>> gs.Cluster.uniform(4).names([2, 2, 0])
            ['n2', 'n2', 'n0']
        """
        if isinstance(nodes, str):
            with self._reading():
                nodes = self._indices(nodes)
        catalog = self._catalog
        return [catalog.name_of(_checks.integer("a node", index, 0, catalog.size - 1)) for index in nodes]

    def available(self, resource: str) -> NDArray[Any]:
        """Returns how much of a resource is unused on each node, whatever the node's health.

        Args:
            resource: One of `resources`.

        Returns:
            An array by node index: floats for `cpu`, and integers for other resources. A node that is held
            whole, or has been removed, has 0.

        Raises:
            ValueError: The cluster has no such resource.

        Examples:
            >>> cluster = gs.Cluster.uniform(3, {"gpu": 8})
            >>> placement = cluster.place(gs.Gang(3, {"gpu": 4}))
            >>> cluster.available("gpu").tolist()
            [0, 4, 8]
        """
        with self._reading():
            catalog = self._catalog
            open_nodes = (self._occupancy[IDLE] | self._occupancy[SHARED]) & self._marks[PRESENT]
            units = self._available[catalog.column(resource), : catalog.size] * catalog.unpack(open_nodes)
        return units / scale(resource) if scale(resource) > 1 else units

    def place_many(
        self, gangs: Iterable[int | Gang], policy: Policy = "best_fit", *, rng: Any = None
    ) -> Batch:
        """Tries to place several gangs in order, which is faster than calling `place` for each.

        A gang that does not fit is skipped. After an error, none of the gangs is placed.

        Args:
            gangs: The gangs. An integer stands for a gang of that many whole nodes.
            policy: How to choose among the nodes that fit, as for `place`.
            rng: A seed or a numpy `Generator` for the `"random"` policy.

        Returns:
            A `Batch` with a `Placement`, or None, for each gang. `release` takes the whole batch.

        Raises:
            TypeError: An item is neither a gang nor an integer.
            ValueError: A size is below 1, the policy is unknown, or a gang names a level that the cluster lacks.

        Examples:
            >>> batch = gs.Cluster.uniform(4).place_many([3, 2, 1])
            >>> batch.placed.tolist()
            [True, False, True]
        """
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

    def occupy(self, gang: Gang, members: Members, *, devices: Devices | None = None) -> Placement:
        """Records work that already runs on nodes that something else chose.

        Only the gang's size and the room on the nodes are checked: not selectors, taints, topology or health.
        For a job that a scheduler should manage, use `Scheduler.adopt`.

        Args:
            gang: What the work takes.
            members: The node of each member. For a gang of roles, a mapping from each role's name to the
                nodes of its members.
            devices: For members that have a `Share`, the GPU of each, in the same form. By default each gets the
                fullest of its node's that has room.

        Returns:
            A placement, to `release` like any other.

        Raises:
            ValueError: A node is unknown or lacks room, or `members` does not match the gang's size or roles.

        Examples:
            >>> cluster = gs.Cluster.uniform(2, {"gpu": 8})
            >>> placement = cluster.occupy(gs.Gang(3, {"gpu": 2}), ["n0", "n0", "n1"])
            >>> cluster.available("gpu").tolist()
            [4, 6]
        """
        with self._writing(), self._recording("occupy", seated := self._seat(gang, members, devices)):
            return self._occupy(seated)

    def explain(self, gang: Gang) -> Explanation:
        """Says whether a gang fits now, later or never, and what rules nodes out. It changes nothing.

        Args:
            gang: The gang to ask about.

        Returns:
            An `Explanation`, which prints as a sentence.

        Raises:
            ValueError: The gang names a level that the cluster lacks.

        Examples:
            >>> cluster = gs.Cluster.uniform(4)
            >>> placement = cluster.place(gs.Gang(3))
            >>> print(cluster.explain(gs.Gang(2)))
            A gang of 2 fits later, once running work ends: there is room for 1 (nodes: 3 busy, 1 with room).
        """
        with self._reading():
            verdict, fit = self._judge(gang)
            return Explanation(verdict, fit, count_causes(self, gang), gang)

    def cordon(self, nodes: Nodes) -> None:
        """Keeps new work off some nodes. What already runs there stays.

        Args:
            nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`.

        Raises:
            ValueError: A node is unknown.

        Examples:
            >>> cluster = gs.Cluster.uniform(8)
            >>> cluster.cordon("0-3")
            >>> print(cluster.free)
            4-7
        """
        with self._writing():
            self._set_mark(CORDONED, self._resolve(nodes), True)

    def uncordon(self, nodes: Nodes) -> None:
        """Lets cordoned nodes take new work again. A node that has failed stays failed.

        Args:
            nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`.

        Raises:
            ValueError: A node is unknown.

        Examples:
            >>> cluster = gs.Cluster.uniform(4)
            >>> cluster.cordon(cluster.nodes)
            >>> cluster.uncordon(["n0", "n1"])
            >>> print(cluster.free)
            0-1
        """
        with self._writing():
            self._set_mark(CORDONED, self._resolve(nodes), False)

    def add(self, nodes: Node | Iterable[Node]) -> NodeSet:
        """Adds nodes. Under a scheduler with `preflight=True`, they start in preflight.

        Args:
            nodes: One `Node` or several.

        Returns:
            Their indices, which follow the highest that the cluster has ever used.

        Raises:
            ValueError: A name is already in use, or there would be too many nodes or kinds of resource.

        Examples:
            >>> list(gs.Cluster.uniform(4).add([gs.Node("a"), gs.Node("b")]))
            [4, 5]
        """
        listed = node_list(nodes)
        with self._writing():
            first = self._catalog.size
            for node in listed:
                if self._has(self._catalog.index_of(node.name)):
                    raise ValueError(f"the cluster already has a node named {node.name!r}")
            added = NodeSet(range(first, first + len(listed)))
            with self._recording("nodes", listed, True):
                self._move_to(self._catalog.with_nodes(dict(enumerate(listed, first))))
            return added

    def update(self, nodes: Node | Iterable[Node]) -> None:
        """Replaces the resources, labels and taints of existing nodes.

        Each node keeps its index, its health and its work, even work that its new labels or taints would turn
        away. Moving an idle node to another domain can change the order of a live placement's `members`, so
        read them only once if they give the members their ranks.

        Args:
            nodes: One `Node` or several. Each replaces the node that has its name.

        Raises:
            ValueError: A name is unknown; a busy node would change its topology labels, or have less of a
                resource than is in use; or a node that is held whole would change its resources.

        Examples:
            >>> cluster = gs.Cluster.uniform(2, {"gpu": 8})
            >>> cluster.update(gs.Node("n0", {"gpu": 7}))
            >>> cluster.available("gpu").tolist()
            [7, 8]
        """
        listed = node_list(nodes)
        with self._writing():
            changed = {self._index(node.name): node for node in listed}
            idle, shared = (self._set_of(bits) for bits in self._occupancy)
            for index in changed.keys() - idle:
                check_busy_change(self, index, self.node(index), changed[index], shared=index in shared)
            with self._recording("nodes", listed, False):
                self._move_to(self._catalog.with_nodes(changed))

    def remove(self, nodes: Nodes) -> None:
        """Removes empty nodes. The others keep their indices, and no index is ever used again.

        Args:
            nodes: Indices, names, a `NodeSet`, or text such as `"0-3"`.

        Raises:
            ValueError: A node is unknown or busy.

        Examples:
            >>> cluster = gs.Cluster.uniform(4)
            >>> cluster.remove("n1")
            >>> print(cluster.nodes)
            0,2-3
        """
        with self._writing():
            removed = self._resolve(nodes)
            if busy := removed - self._set_of(self._occupancy[IDLE]):
                name = self._catalog.name_of(min(busy))
                raise ValueError(f"node {name!r} is busy: release what runs there before removing it")
            with self._recording("remove", removed):
                self._remove(removed)

    def copy(self) -> Self:
        """Returns an independent copy, on which to try things out.

        Returns:
            A cluster with the same nodes, health and work. It has its own objects in `placements`, so release
            those and not the original's. It has no scheduler, so spare nodes become ready.

        Examples:
            >>> cluster = gs.Cluster.uniform(4)
            >>> placement = cluster.place(gs.Gang(3))
            >>> trial = cluster.copy()
            >>> trial.release(trial.placements[0])
            >>> len(trial.free), len(cluster.free)
            (4, 1)
        """
        with self._reading():
            twin = self._vacant_twin()
            twin._copy_allocations(self)
            twin._mark(SPARE, twin.nodes, False)  # Spares belong to a scheduler, and the copy has none.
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
        """Recomputes the cluster's state from its placements, and checks that the two agree. It is for tests.

        Raises:
            AssertionError: An invariant is broken, which is a bug in gangsched.

        Examples:
            >>> gs.Cluster.uniform(4).check()
        """
        with self._reading():
            audit(self)
