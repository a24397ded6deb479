"""Charging and releasing room."""

from libc.string cimport memcpy, memset

from gangsched._core.bitmap.simd.kernels cimport ANDNOT, OR, kernels, lowest_bit, popcount
from gangsched._core.support.arena cimport free_arena, scratch
from gangsched._core.support.memory cimport allocate, reserve


cdef inline void count_sharers(Availability* availability, Piece piece, int sign) noexcept nogil:
    cdef uint64_t bits = piece.bits, emptied = 0
    cdef int node
    while bits:
        node = piece.word * 64 + lowest_bit(bits)
        availability.sharers[node] += sign
        emptied |= <uint64_t>(availability.sharers[node] == 0) << (node & 63)
        bits &= bits - 1
    availability.shared[piece.word] = (availability.shared[piece.word] | piece.bits) & ~emptied
    availability.idle[piece.word] = (availability.idle[piece.word] & ~piece.bits) | emptied


cdef void share_devices(
    const State* state, Availability* availability, const Plan* plan, const Need* need, int sign
) noexcept nogil:
    cdef int64_t* gpus = availability.amounts + column(state, need.resource)
    cdef const Piece* piece
    cdef uint64_t bits
    cdef uint32_t* used
    cdef int node
    for piece in plan.pieces[:plan.count]:
        bits = piece.bits if piece.role == need.role else 0
        while bits:
            node, bits = piece.word * 64 + lowest_bit(bits), bits & (bits - 1)
            used = availability.devices + <size_t>node * state.device_count + piece.device
            gpus[node] -= used[0] == 0
            used[0] -= sign * need.amount * piece.each
            gpus[node] += used[0] == 0


cdef void share(const State* state, Availability* availability, const Plan* plan, int sign) noexcept nogil:
    cdef const Piece* piece
    cdef const Need* need
    cdef int64_t* available
    cdef int64_t amount
    cdef uint64_t bits
    for piece in plan.pieces[:plan.count]:
        if piece.each:
            count_sharers(availability, piece[0], sign)
    for need in plan.needs[:plan.need_count]:
        available = availability.amounts + column(state, need.resource)
        if need.amount < 0:
            share_devices(state, availability, plan, need, sign)
            continue
        for piece in plan.pieces[:plan.count]:
            if piece.role == need.role:
                amount, bits = sign * need.amount * piece.each, piece.bits
                while bits:
                    available[piece.word * 64 + lowest_bit(bits)] -= amount
                    bits &= bits - 1


cdef void occupy(const State* state, Availability* availability, const Plan* plan) noexcept nogil:
    cdef const Piece* piece
    cdef uint64_t* idle = availability.idle
    for piece in plan.pieces[:plan.count]:
        if not piece.each:
            idle[piece.word] &= ~piece.bits
    if plan.need_count:
        share(state, availability, plan, 1)


cdef void vacate(const State* state, Availability* availability, const Plan* plan) noexcept nogil:
    cdef const Piece* piece
    cdef uint64_t* idle = availability.idle
    for piece in plan.pieces[:plan.count]:
        if not piece.each:
            idle[piece.word] |= piece.bits
    if plan.need_count:
        share(state, availability, plan, -1)


cdef void* copied(Arena* arena, const void* source, size_t size) except NULL nogil:
    """Zeros, if there is no source."""
    return memset(scratch(arena, size), 0, size) if source == NULL else memcpy(scratch(arena, size), source, size)


cdef uint64_t* bits_in(Arena* arena, const State* state, const uint64_t* initial) except NULL nogil:
    return <uint64_t*>copied(arena, initial, state.words * sizeof(uint64_t))


cdef uint64_t* scratch_bits(State* state, const uint64_t* initial) except NULL nogil:
    return bits_in(&state.arena, state, initial)


cdef int availability_in(
    Arena* arena, const State* state, Availability* out, const Availability* availability, bint columns
) except -1 nogil:
    out[0] = Availability(
        bits_in(arena, state, availability.idle), availability.shared, availability.sharers, availability.amounts,
        availability.devices,
    )
    if columns and state.device_count:
        out.devices = <uint32_t*>copied(arena, availability.devices, devices_size(state))
    if columns:
        out.amounts = <int64_t*>copied(arena, availability.amounts, column(state, state.resources) * sizeof(int64_t))
        out.shared = bits_in(arena, state, NULL if availability.sharers == NULL else availability.shared)
        out.sharers = <int32_t*>copied(arena, availability.sharers, column(state, 1) * sizeof(int32_t))
    return 0


cdef int copy_availability(
    State* state, Availability* out, const Availability* availability, bint columns
) except -1 nogil:
    return availability_in(&state.arena, state, out, availability, columns)


cdef int copy_plan(Arena* arena, Plan* out, const Plan* plan) except -1 nogil:
    cdef Piece* pieces = <Piece*>copied(arena, plan.pieces, plan.count * sizeof(Piece))
    out[0] = plan[0]
    out.pieces = pieces
    return 0


cdef void mark_nodes(State* state, Mark mark, const uint64_t* nodes, bint on) noexcept nogil:
    cdef uint64_t* ready = state.marks[<int>READY]
    cdef int other
    kernels.combine(OR if on else ANDNOT, state.marks[<int>mark], state.marks[<int>mark], nodes, state.words)
    memcpy(ready, state.marks[<int>PRESENT], state.words * sizeof(uint64_t))
    for other in range(<int>CORDONED, <int>READY):
        kernels.combine(ANDNOT, ready, ready, state.marks[other], state.words)
    state.ready = kernels.count(ready, ready, state.words)
    state.changes += 1
    state.openings += 1
    state.health += 1
    for other in range((state.words + STRETCH - 1) // STRETCH):
        state.reopened[other] = state.openings


cdef void add_nodes_of(uint64_t* bits, const Plan* plan) noexcept nogil:
    cdef const Piece* piece
    for piece in plan.pieces[:plan.count]:
        bits[piece.word] |= piece.bits


cdef void remove_nodes_of(uint64_t* bits, const Plan* plan) noexcept nogil:
    cdef const Piece* piece
    for piece in plan.pieces[:plan.count]:
        bits[piece.word] &= ~piece.bits


cdef int overlap(const Plan* plan, const uint64_t* bits) noexcept nogil:
    cdef const Piece* piece
    cdef int count = 0
    for piece in plan.pieces[:plan.count]:
        count += popcount(piece.bits & bits[piece.word])
    return count


cdef Allocation* allocation_memory(size_t pieces) except NULL nogil:
    return <Allocation*>allocate(sizeof(Allocation) + pieces * sizeof(Piece))


cdef Allocation* new_allocation(State* state, const Plan* plan, int names, int slots) except NULL nogil:
    reserve(&state.allocations, &state.allocation_capacity, state.allocation_count + slots, sizeof(Allocation*))
    cdef Allocation* allocation = blank_allocation(state, <size_t>plan.count + plan.need_count, names)
    allocation.plan = plan[0]
    allocation.plan.pieces = <Piece*>memcpy(allocation + 1, plan.pieces, plan.count * sizeof(Piece))
    if plan.need_count:
        allocation.plan.needs = <Need*>memcpy(
            allocation.plan.pieces + plan.count, plan.needs, plan.need_count * sizeof(Need)
        )
    return allocation


cdef int copy_allocations(State* state, const State* source, bint scheduled) except -1 nogil:
    cdef const Allocation* allocation
    cdef Allocation* twin
    for allocation in source.allocations[:source.allocation_count]:
        twin = new_allocation(state, &allocation.plan, allocation.names, 1)
        twin.serial, twin.scheduled = allocation.serial, scheduled and allocation.scheduled
        enlist(state, twin)
    state.sharing, state.commits, state.changes = source.sharing, source.commits, source.changes
    return 0


cdef void count_sharing(State* state, const Plan* plan, int sign) noexcept nogil:
    cdef int i
    state.sharing += sign
    for i in range(INDEXES):
        if state.stale[i] != NULL:
            add_nodes_of(state.stale[i], plan)


cdef void drop_indexes(State* state) noexcept nogil:
    cdef int i
    for i in range(INDEXES):
        free(state.indexes[i])
        state.indexes[i], state.stale[i] = NULL, NULL


cdef void charge(State* state, Allocation* allocation) noexcept nogil:
    occupy(state, &state.availability, &allocation.plan)
    if allocation.plan.need_count:
        count_sharing(state, &allocation.plan, 1)
    enlist(state, allocation)


cdef void release(State* state, Allocation* allocation) noexcept nogil:
    cdef const Piece* piece
    vacate(state, &state.availability, &allocation.plan)
    if is_large(state):
        for piece in allocation.plan.pieces[:allocation.plan.count]:
            state.reopened[piece.word // STRETCH] = state.openings + 1
    if allocation.plan.need_count:
        count_sharing(state, &allocation.plan, -1)
    retire(state, allocation)


cdef void free_state(State* state) noexcept nogil:
    cdef int i, bin
    for i in range(state.allocation_count):
        drop(state.allocations[i])
    for bin in range(BINS):
        for i in range(<int>(state.bins[bin].last - state.bins[bin].first)):
            drop(state.bins[bin].allocations[(state.bins[bin].first + i) % BIN_DEPTH])
    free(state.allocations)
    drop_indexes(state)
    free_arena(&state.arena)
