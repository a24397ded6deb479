"""Matching whole nodes to roles."""

from libc.stdint cimport uint64_t

from gangsched._core.bitmap.simd.kernels cimport Piece, kernels
from gangsched._core.cluster.state cimport State, scratch_bits
from gangsched._core.placement.domain_counts cimport add_lowest, open_nodes
from gangsched._core.support.arena cimport Top, scratch

ctypedef struct Party:
    const uint64_t* suits
    uint64_t* has
    int asked_by  # In the search for a path: the party that would take nodes from this one, or -1.
    int next  # The search's queue.

ctypedef struct Matching:
    int words
    int count
    Party* parties
    uint64_t* free
    Piece* pieces


cdef int find_path(Matching* matching, int first) noexcept nogil:
    """The nearest party that has free nodes to move to, or -1."""
    cdef Party* parties = matching.parties
    cdef int other, party = first, last = first
    for other in range(matching.count):
        parties[other].asked_by = parties[other].next = -1
    parties[first].asked_by = first
    while party >= 0 and not kernels.count(parties[party].suits, matching.free, matching.words):
        for other in range(matching.count):
            if parties[other].asked_by < 0 and kernels.count(parties[party].suits, parties[other].has, matching.words):
                parties[other].asked_by, parties[last].next = party, other
                last = other
        party = parties[party].next
    return party


cdef void move(Matching* matching, Party* party, uint64_t* source, int nodes) noexcept nogil:
    cdef Piece* piece
    cdef int count
    kernels.take(party.suits, source, matching.words, nodes, matching.pieces, &count)
    for piece in matching.pieces[:count]:
        source[piece.word] &= ~piece.bits
        party.has[piece.word] |= piece.bits


cdef int augment(Matching* matching, int first, int wanted) noexcept nogil:
    cdef Party* parties = matching.parties
    cdef int party, last = find_path(matching, first)
    if last < 0:
        return 0
    wanted = min(wanted, kernels.count(parties[last].suits, matching.free, matching.words))
    party = last
    while party != first:
        wanted = min(wanted, kernels.count(parties[parties[party].asked_by].suits, parties[party].has, matching.words))
        party = parties[party].asked_by
    move(matching, &parties[last], matching.free, wanted)
    while last != first:
        move(matching, &parties[parties[last].asked_by], parties[last].has, wanted)
        last = parties[last].asked_by
    return wanted


cdef int64_t match(
    Query* query, const int32_t* roles, int role_count, const int64_t* counts, Plan* out
) except -1 nogil:
    cdef State* state = query.state
    cdef Top top = state.arena.top
    cdef Party* parties = <Party*>scratch(&state.arena, role_count * sizeof(Party))
    cdef Piece* pieces = <Piece*>scratch(&state.arena, state.words * sizeof(Piece))
    cdef Matching matching = Matching(
        state.words, role_count, parties, scratch_bits(state, query.availability.idle), pieces
    )
    cdef int64_t total = 0
    cdef int i, moved, lacking
    for i in range(role_count):
        parties[i].suits = open_nodes(state, &query.request.roles[roles[i]], query.availability, query.allowed)
        parties[i].has = scratch_bits(state, NULL)
    for i in range(role_count):
        lacking = moved = counts[roles[i]]
        while lacking and moved:
            moved = augment(&matching, i, lacking)
            lacking -= moved
            total += moved
    for i in range(role_count if out != NULL else 0):
        add_lowest(state, out, roles[i], parties[i].has, parties[i].has, counts[roles[i]])
    state.arena.top = top
    return total
