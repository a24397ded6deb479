"""Comparing and combining availabilities."""

from libc.stdint cimport int64_t

from gangsched._core.bitmap.simd.kernels cimport AND, Piece, kernels, lowest_bit
from gangsched._core.cluster.state cimport Need, column, occupy, vacate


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
            lacking |= <uint64_t>(available[lowest_bit(bits)] // piece.each < need.amount) << lowest_bit(bits)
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
            for resource in range(state.resources):
                at = column(state, resource) + word * 64 + lowest_bit(bits)
                availability.amounts[at] = min(availability.amounts[at], other.amounts[at])
            bits &= bits - 1
