"""A cluster's state and its allocations, as Python objects."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free

from gangsched._core.bitmap.nodeset cimport NodeSet, copy_bits, nodeset_of_bits, nodeset_of_pieces
from gangsched._core.bitmap.simd.kernels cimport Piece, popcount
from gangsched._core.cluster.availability cimport first_misfit
from gangsched._core.cluster.state cimport (
    MARKS, MAX_DEPTH, MAX_DEVICES, MAX_RESOURCES, PRESENT, WHOLE_DEVICE, Availability, Level, Mark, Need, Plan, charge,
    copy_allocations, drop,
    drop_indexes, free_state, keep, mark_nodes, new_allocation, release, scratch_bits,
)
from gangsched._core.support.arena cimport Top, scratch
from gangsched._core.support.lock cimport enter, leave
from gangsched._core.support.memory cimport data_of, zeroed

import operator

import numpy as np

from gangsched._core.cluster.pieces import NEED, PIECE, ROLES, unpack_pieces

DEPTH_LIMIT = MAX_DEPTH
RESOURCE_LIMIT = MAX_RESOURCES
DEVICE_LIMIT = MAX_DEVICES
DEVICE_PARTS = WHOLE_DEVICE


cdef int32_t* indices(array) except? NULL:
    return NULL if array is None else <int32_t*>data_of(array, sizeof(int32_t), 0)


cdef int point_at_devices(State* state, devices) except -1:
    cdef int count = 0 if devices is None else devices.shape[1]
    state.availability.devices = <uint32_t*>data_of(devices, 4, state.words * 64 * count) if count else NULL
    state.device_count = count
    return 0


@cython.final
cdef class Locked:
    """Holds a cluster's lock for a `with` block, and gives back the scratch memory used in it."""

    cdef StateOwner cluster
    cdef bint writing
    cdef Top top

    def __cinit__(self, StateOwner cluster not None, bint writing):
        if cluster._layout is None:
            raise RuntimeError("this cluster has not been set up: its __init__ was not called")
        self.cluster, self.writing = cluster, writing

    def __enter__(self):
        enter(&self.cluster.state.lock, self.writing)
        self.top = self.cluster.state.arena.top

    def __exit__(self, *error):
        self.cluster.state.arena.top = self.top
        leave(&self.cluster.state.lock)


@cython.no_gc_clear
cdef class StateOwner:
    """Keeps a State, and the arrays that it points into."""

    def __cinit__(self):
        self._role_names = [()]
        scratch(&self.state.arena, 0)  # So that the top is never put back to before the first block.

    def __dealloc__(self):
        free_state(&self.state)

    @property
    def _commits(self):
        return self.state.commits

    @_commits.setter
    def _commits(self, int64_t commits):
        self.state.commits = commits

    @property
    def _journal(self):
        """The keeper of its scheduler's journal, or None."""
        return None if self.state.journal == NULL else self.keeper

    def _reading(self):
        return Locked(self, False)

    def _writing(self):
        return Locked(self, True)

    def _bind(self, catalog, marks, occupancy, sharers, available, devices):
        """Moves to a new catalog and new arrays, which describe the same allocations."""
        cdef State state = self.state
        layout = object()
        state.nodes, state.words = catalog.size, catalog.words
        state.resources, state.depth = len(catalog.resources), len(catalog.tree) - 1
        cdef Py_ssize_t i, cells = <Py_ssize_t>state.resources * state.words * 64
        cdef uint64_t* bits = <uint64_t*>data_of(marks, 8, MARKS * state.words)
        for i in range(MARKS):
            state.marks[i] = bits + i * state.words
        bits = <uint64_t*>data_of(occupancy, 8, 2 * state.words)
        state.availability = Availability(
            bits, bits + state.words, <int32_t*>data_of(sharers, 4, state.words * 64),
            <int64_t*>data_of(available, 8, cells), NULL,
        )
        point_at_devices(&state, devices)
        state.divisible = catalog.divisible
        state.capacity = <int64_t*>data_of(catalog.capacity, 8, cells)
        state.same_capacity = <int64_t*>data_of(catalog.same_capacity, 8, state.resources)
        state.total_capacity = <double*>data_of(catalog.total_capacity, 8, state.resources)
        for i, level in enumerate(catalog.tree):
            state.levels[i] = Level(
                level.domains, indices(level.of_node), indices(level.parent), indices(level.first_child),
                indices(level.child), indices(level.first_span), indices(level.span_word),
                <uint64_t*>data_of(level.span_bits, 8, 0),
            )
        self.state = state
        drop_indexes(&self.state)
        mark_nodes(&self.state, PRESENT, state.marks[<int>PRESENT], True)
        self._catalog, self._layout, self._marks, self._occupancy = catalog, layout, marks, occupancy
        self._sharers, self._available, self._devices = sharers, available, devices

    def _bind_devices(self, devices):
        point_at_devices(&self.state, devices)
        self._devices = devices

    def _copy_allocations(self, StateOwner source not None):
        copy_allocations(&self.state, &source.state, False)

    def _mark(self, int mark, NodeSet nodes not None, bint on):
        cdef uint64_t* bits = scratch_bits(&self.state, NULL)
        copy_bits(nodes, bits, self.state.words)
        mark_nodes(&self.state, <Mark>mark, bits, on)

    def _set_of(self, bitmap):
        return nodeset_of_bits(<uint64_t*>data_of(bitmap, 8, self.state.words), self.state.words)

    def _placements(self):
        """The live ones, oldest first."""
        cdef Allocation* allocation
        found = []
        for allocation in self.state.allocations[:self.state.allocation_count]:
            found.append((allocation.serial, allocation.slot, placement_of(self, allocation)))
        return [entry[2] for entry in sorted(found)]

    def _find(self, int64_t serial):
        cdef Allocation* allocation
        for allocation in self.state.allocations[:self.state.allocation_count]:
            if allocation.serial == serial:
                return placement_of(self, allocation)

    def _batch(self, list placements not None):
        """Of its own placements, and None for the gangs that were not placed."""
        cdef Batch batch = new_batch(self, len(placements))
        cdef Placement placement
        for i, placement in enumerate(placements):
            if placement is not None and placement.cluster is not self:
                raise ValueError("this placement was made on another cluster")
            batch.allocations[i] = NULL if placement is None else keep(placement.allocation)
        return batch

    def _describe(self, pieces, needs, int names):
        """A placement that is not charged, from arrays such as `Placement._record` gives."""
        cdef Placement placement = new_placement(self)
        cdef Plan plan = Plan(
            <Piece*>data_of(pieces, sizeof(Piece), 0), <Need*>data_of(needs, sizeof(Need), 0), len(pieces),
            len(needs), 0,
        )
        cdef Piece* piece
        for piece in plan.pieces[:plan.count]:
            plan.members += popcount(piece.bits) * <int64_t>max(piece.each, 1)
        placement.allocation = new_allocation(&self.state, &plan, names, 1)
        return placement

    def _adopt(self, pieces, needs, int names):
        """The same, charged, whatever the health of its nodes."""
        cdef Placement placement = self._describe(pieces, needs, names)
        cdef State* state = &self.state
        state.commits -= 1  # It counts only once it is charged.
        cdef int node = first_misfit(state, &state.availability, &placement.allocation.plan, state.marks[<int>PRESENT])
        if node >= 0:
            raise ValueError(f"node {self._catalog.name_of(node)!r} has no room for the members given to it")
        charge(state, keep(placement.allocation))
        state.commits += 1
        return placement

    def _retract(self, Placement placement not None):
        """Undoes the last `_adopt`, unless a job has the placement."""
        if placement.allocation.slot >= 0 and placement.allocation.scheduled:
            return
        if placement.allocation.slot >= 0:
            release(&self.state, placement.allocation)
        self.state.commits -= 1


cdef Placement new_placement(StateOwner cluster):
    cdef Placement placement = Placement.__new__(Placement)
    placement.cluster = cluster
    return placement


cdef Placement placement_of(StateOwner cluster, Allocation* allocation):
    if allocation == NULL:
        return None
    cdef Placement placement = new_placement(cluster)
    placement.allocation = keep(allocation)
    return placement


cdef const Plan* plan_of(Placement placement) except NULL:
    if placement.allocation == NULL:
        raise TypeError("a Placement comes from Cluster.place or from a Scheduler")
    return &placement.allocation.plan


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Placement:
    """Where a gang's members are. `Cluster.place` and a scheduler's decisions give these.

    Its `len` is the number of members. It never changes, and can still be read after its release.

    Examples:
        >>> cluster = gs.Cluster.uniform(4, {"gpu": 8})
        >>> placement = cluster.place(gs.Gang(3, {"gpu": 4}))
        >>> len(placement), placement.nodes, placement.members
        (3, NodeSet('0-1'), array([0, 0, 1]))
    """

    def __init__(self):
        plan_of(self)

    def __dealloc__(self):
        drop(self.allocation)

    @property
    def nodes(self):
        """The nodes that hold at least one member."""
        return nodeset_of_pieces(plan_of(self).pieces, plan_of(self).count)

    @property
    def members(self):
        """The node of each member: role by role, and in topology order within a role."""
        return self._by_role()[0]

    @property
    def devices(self):
        """For each of `members`, which of its node's GPUs it has a `Share` of, from 0; or -1 if it has no share."""
        _, roles, devices = self._by_role()
        needs = self._record()[1]
        return np.where(np.isin(roles, needs["role"][needs["amount"] < 0]), devices, -1)

    @property
    def roles(self):
        """For a gang from `Gang.of`, the node of each member by the name of its role. Otherwise it is empty."""
        members, roles, _ = self._by_role()
        return {name: members[roles == i] for i, name in enumerate(self.cluster._role_names[self.allocation.names])}

    @property
    def _serial(self):
        plan_of(self)
        return self.allocation.serial

    def __copy__(self):
        return self

    def __reduce__(self):
        plan_of(self)
        return self.cluster._reduce_placement(self, self.allocation.slot >= 0)

    def _by_role(self):
        pieces = self._record()[0]
        nodes, which = unpack_pieces(pieces)
        devices, roles = np.divmod(pieces["role"][which].astype(np.int64), ROLES)
        order = np.lexsort((devices, *self.cluster._catalog.path_keys(nodes), roles))
        order = np.repeat(order, np.maximum(pieces["each"][which], 1)[order])
        return nodes[order], roles[order], devices[order]

    def _record(self):
        cdef const Plan* plan = plan_of(self)
        pieces = (<char*>plan.pieces)[:plan.count * sizeof(Piece)]
        needs = (<char*>plan.needs)[:plan.need_count * sizeof(Need)] if plan.need_count else b""
        return np.frombuffer(pieces, PIECE), np.frombuffer(needs, NEED), self.allocation.names

    def __len__(self):
        return plan_of(self).members

    def __eq__(self, other):
        return self.allocation == (<Placement>other).allocation if isinstance(other, Placement) else NotImplemented

    def __hash__(self):
        return <size_t>self.allocation >> 4

    def __repr__(self):
        return f"<Placement of {len(self)} member{'s' * (len(self) != 1)} on nodes {self.nodes}>"


cdef Batch new_batch(StateOwner cluster, Py_ssize_t count):
    cdef Batch batch = Batch.__new__(Batch)
    batch.allocations = <Allocation**>zeroed(count * sizeof(Allocation*))
    batch.cluster, batch.count = cluster, count
    return batch


@cython.final
cdef class Batch:
    """What `Cluster.place_many` did: a sequence with a Placement or None for each gang.

    `Cluster.release` frees all of a batch in one call.

    Examples:
        >>> batch = gs.Cluster.uniform(4).place_many([3, 2, 1])
        >>> batch.placed
        array([ True, False,  True])
        >>> batch[2].nodes
        NodeSet('3')
    """

    def __init__(self):
        raise TypeError("a Batch comes from Cluster.place_many")

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.count):
            drop(self.allocations[i])
        free(self.allocations)

    @property
    def placed(self):
        """A boolean array that says whether each gang was placed."""
        cdef Py_ssize_t i
        placed = np.empty(self.count, bool)
        cdef char* flags = <char*>data_of(placed, 1, self.count)
        for i in range(self.count):
            flags[i] = self.allocations[i] != NULL
        return placed

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        if isinstance(index, slice):
            return [self[i] for i in range(self.count)[index]]
        index = operator.index(index)
        if not -self.count <= index < self.count:
            raise IndexError(f"index {index} is outside a batch of {self.count}")
        return placement_of(self.cluster, self.allocations[index % self.count])

    def __iter__(self):
        return (self[i] for i in range(self.count))

    def __copy__(self):
        return self

    def __reduce__(self):
        return self.cluster._reduce_batch(list(self))

    def __repr__(self):
        return f"<Batch of {self.count} gangs, {self.placed.sum()} placed>"
