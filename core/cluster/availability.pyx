"""Comparing and combining availabilities."""

from libc.stdint cimport int64_t, uint32_t

from gangsched._core.bitmap.simd.kernels cimport AND, Piece, kernels, lowest_bit
from gangsched._core.cluster.devices cimport Devices, read_devices
from gangsched._core.cluster.state cimport WHOLE_DEVICE, Need, column, occupy, vacate


cdef bint holds_shares(
    const State* state, const Availability* availability, const Piece* piece, const Need* need, int node
) noexcept nogil:
    cdef Devices devices
    read_devices(state, availability, need.resource, node, &devices)
    if piece.device >= devices.count or not (devices.used[piece.device] or devices.closed):
        return False
    return devices.used[piece.device] - need.amount * piece.each <= WHOLE_DEVICE


cdef uint64_t short_of(
    const State* state, const Availability* availability, const Plan* one, const uint64_t* nodes
) noexcept nogil:
    """The nodes of a piece that lack room for it."""
    cdef const Piece* piece = one.pieces
    cdef uint64_t bits = availability.idle[piece.word] | (availability.shared[piece.word] if piece.each else 0)
    cdef uint64_t lacking = piece.bits & ~(bits & nodes[piece.word])
    cdef const int64_t* available
    cdef const Need* need
    for need in one.needs[:one.need_count]:
        available = availability.amounts + column(state, need.resource) + piece.word * 64
        bits = piece.bits if need.role == piece.role else 0
        while bits:
            if available[lowest_bit(bits)] // piece.each < need.amount or (
                need.amount < 0
                and not holds_shares(state, availability, piece, need, piece.word * 64 + lowest_bit(bits))
            ):
                lacking |= bits & -bits
            bits &= bits - 1
    return lacking


cdef int first_misfit(
    const State* state, Availability* availability, const Plan* plan, const uint64_t* nodes
) noexcept nogil:
    cdef Plan one = Plan(plan.pieces, plan.needs, 1, plan.need_count, 0)
    cdef Plan tried = Plan(plan.pieces, plan.needs, 0, plan.need_count, 0)
    cdef uint64_t lacking = 0
    while tried.count < plan.count and not lacking:
        one.pieces = plan.pieces + tried.count
        lacking = short_of(state, availability, &one, nodes)
        if not lacking:
            occupy(state, availability, &one)
            tried.count += 1
    vacate(state, availability, &tried)
    return one.pieces.word * 64 + lowest_bit(lacking) if lacking else -1


cdef inline void intersect_word(Availability* availability, const Availability* other, int word) noexcept nogil:
    cdef uint64_t open = (availability.idle[word] | availability.shared[word]) & (other.idle[word] | other.shared[word])
    availability.idle[word] &= other.idle[word]
    cdef uint64_t bits, shared = open & ~availability.idle[word]
    # Without a sharer of its own, a node would turn idle again when a search tried it and took that back.
    bits, availability.shared[word] = shared & ~availability.shared[word], shared
    while bits:
        availability.sharers[word * 64 + lowest_bit(bits)] += 1
        bits &= bits - 1


cdef void intersect_devices(
    const State* state, Availability* availability, const Availability* other, int node
) noexcept nogil:
    """A device that has shares in only one of the two is of use only if the other has a GPU to spare for it."""
    cdef uint32_t* used = availability.devices + <size_t>node * state.device_count
    cdef const uint32_t* theirs = other.devices + <size_t>node * state.device_count
    cdef int64_t spare = 0  # Of this one if it is above 0, and of the other if it is below.
    cdef int i, lacks
    for i in range(state.resources - 1, -1, -1):
        if state.divisible >> i & 1 and state.capacity[column(state, i) + node]:
            spare = availability.amounts[column(state, i) + node] - other.amounts[column(state, i) + node]
    for i in range(state.device_count):
        lacks = (theirs[i] > 0) - (used[i] > 0)
        if lacks and spare * lacks <= 0:
            used[i] = WHOLE_DEVICE
        else:
            used[i], spare = max(used[i], theirs[i]), spare - lacks


cdef void intersect(const State* state, Availability* availability, const Availability* other) noexcept nogil:
    cdef Py_ssize_t at
    cdef uint64_t bits
    cdef int word, resource
    if availability.amounts == other.amounts:  # Neither has columns of its own.
        kernels.combine(AND, availability.idle, availability.idle, other.idle, state.words)
        return
    for word in range(state.words):
        intersect_word(availability, other, word)
        bits = other.shared[word]  # Elsewhere it has all of each node's capacity.
        while bits:
            if availability.devices != NULL and other.devices != NULL:
                intersect_devices(state, availability, other, word * 64 + lowest_bit(bits))
            for resource in range(state.resources):
                at = column(state, resource) + word * 64 + lowest_bit(bits)
                availability.amounts[at] = min(availability.amounts[at], other.amounts[at])
            bits &= bits - 1
