# The short way to place and release plain gangs, which take the lowest idle nodes that suit them.

from libc.stdint cimport uint64_t

from gangsched._core.bitmap.simd.kernels cimport Piece, kernels
from gangsched._core.cluster.request cimport NodeFilter, Request, usable
from gangsched._core.cluster.state cimport (
    Allocation, Availability, State, blank_allocation, enlist, is_large, release, retire,
)
from gangsched._core.placement.query cimport FIRST_FIT, RANDOM, Policy
from gangsched._core.support.arena cimport Top, scratch
from gangsched._core.support.memory cimport reserve

cdef inline bint takes_lowest(const State* state, const Request* request, const Policy* policy) noexcept nogil:
    return request.plain and (policy == NULL or policy.rule <= FIRST_FIT or (policy.rule < RANDOM and not state.depth))

cdef int take_by_stretch(State* state, NodeFilter* nodes, int most, Piece* out, int* pieces) noexcept nogil

cdef inline int take_idle(
    State* state, NodeFilter* nodes, const Availability* availability, int most, Piece* out, int* pieces
) noexcept nogil:
    """As the kernel `take`, of the usable nodes that are idle."""
    if is_large(state) and availability.idle == state.availability.idle and nodes.barren != NULL:
        return take_by_stretch(state, nodes, most, out, pieces)
    return kernels.take(usable(state, nodes), availability.idle, state.words, most, out, pieces)

cdef inline int place_lowest(State* state, const Request* request, Allocation** out) except -1 nogil:
    """Plans and charges in one. `out` borrows the cluster's reference, or is NULL if the gang does not fit."""
    cdef Top top = state.arena.top
    cdef Piece* found = <Piece*>scratch(&state.arena, state.words * sizeof(Piece))
    state.arena.top = top  # Nothing below takes from the arena.
    cdef int i, count
    cdef int members = take_idle(state, request.roles.filter, &state.availability, request.size, found, &count)
    out[0] = NULL
    if members < request.min_size:
        return 0
    reserve(&state.allocations, &state.allocation_capacity, state.allocation_count + 1, sizeof(Allocation*))
    cdef Allocation* allocation = blank_allocation(state, count, request.names)
    cdef Piece* pieces = <Piece*>(allocation + 1)
    cdef uint64_t* idle = state.availability.idle
    cdef uint64_t bits
    cdef size_t word
    allocation.plan.pieces, allocation.plan.needs, allocation.plan.count, allocation.plan.need_count = (
        pieces, NULL, count, 0
    )
    allocation.plan.members = members
    for i in range(count):  # By field, as a load that spans two of the kernel's stores would wait for both.
        bits, word = found[i].bits, found[i].word
        pieces[i].bits, pieces[i].word, pieces[i].role, pieces[i].device, pieces[i].each = bits, word, 0, 0, 0
        idle[word] ^= bits
    enlist(state, allocation)
    out[0] = allocation
    return 0

cdef inline void release_quickly(State* state, Allocation* allocation) noexcept nogil:
    """As `release`, with no call in the common case."""
    cdef uint64_t* idle = state.availability.idle
    cdef const Piece* piece
    if allocation.plan.need_count or is_large(state):
        release(state, allocation)
        return
    for piece in allocation.plan.pieces[:allocation.plan.count]:
        idle[piece.word] |= piece.bits
    retire(state, allocation)
