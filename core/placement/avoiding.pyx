"""Plans that keep off some nodes where they can."""

from libc.stdint cimport int32_t

from gangsched._core.bitmap.simd.kernels cimport AND, ANDNOT, SPARE_INDICES, has_bit, kernels
from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport Level, State, scratch_bits
from gangsched._core.placement.domain_counts cimport (
    DomainCounts, add_domain, add_lowest, add_members, count_each, count_up, keep_roomy, most_members, not_full,
)
from gangsched._core.placement.query cimport SCORED

cdef enum:
    RANKS = 3  # The nodes that are not avoided, those of `next`, and those of `most`.
    STRIDE = 8  # Shared nodes are read so many words at a time.


cdef int score(void* context, const void* query, const int32_t* nodes, int count, double* out) except -1 nogil:
    cdef const Avoided* avoided = <Avoided*>context
    cdef int i
    for i in range(count):
        out[i] = -2 * has_bit(avoided.most, nodes[i]) - (avoided.next != NULL and has_bit(avoided.next, nodes[i]))
    return 0


cdef Policy avoiding(Avoided* avoided) noexcept nogil:
    return Policy(SCORED, 0, score, avoided, NULL)


cdef bint avoids_simply(const Query* query, int index) noexcept nogil:
    cdef const Role* role = &query.request.roles[index]
    if query.policy.score != score or query.state.unindexed or role.near or role.spread or role.segment_level:
        return False
    return role.segment == 1 and role.within <= (0 if role.need_count else query.state.depth)


cdef bint of_rank(const Query* query, const uint64_t* nodes, int rank, uint64_t* out) noexcept nogil:
    """Returns whether there can be any."""
    cdef const Avoided* avoided = <Avoided*>query.policy.context
    cdef int words = query.state.words
    if rank == 1 and avoided.next == NULL:
        return False
    kernels.combine(AND if rank else ANDNOT, out, nodes, avoided.next if rank == 1 else avoided.most, words)
    if rank == 0 and avoided.next != NULL:
        kernels.combine(ANDNOT, out, out, avoided.next, words)
    return True


cdef int64_t share_lowest(const Query* query, int index, uint64_t* bits, int64_t most, Plan* out) noexcept nogil:
    """Fills each node in turn. Returns how many members it added."""
    cdef const Role* role = &query.request.roles[index]
    cdef int32_t nodes[STRIDE * 64 + SPARE_INDICES]
    cdef int32_t each[STRIDE * 64]
    cdef int i, count, first = 0
    cdef int64_t left = most
    while left and first < query.state.words:
        keep_roomy(query.state, role, query.availability, bits, first, STRIDE)
        count = min(kernels.indices(bits + first, STRIDE, nodes), left)
        for i in range(count):
            nodes[i] += first * 64
        count_each(query.state, role, query.availability, nodes, count, each)
        for i in range(count):
            if left:
                add_members(out, index, nodes[i], min(each[i], left), False)
                left -= min(each[i], left)
        first += STRIDE
    return most - left


cdef int first_domain(
    const Level* level, const int64_t* fit, int64_t members, const uint64_t* nodes
) noexcept nogil:
    """The first that holds them all and has one of the nodes, or -1."""
    cdef int domain, span
    for domain in range(level.count):
        if fit[domain] >= members:
            for span in range(level.first_span[domain], level.first_span[domain + 1]):
                if nodes[level.span_word[span]] & level.span_bits[span]:
                    return domain
    return -1


cdef int64_t plan_avoiding(Query* query, int index, int64_t least, int64_t most, Plan* out) except -1 nogil:
    cdef State* state = query.state
    cdef const Role* role = &query.request.roles[index]
    cdef uint64_t* open = not_full(state, role, query.availability, query.allowed)
    cdef uint64_t* bits = scratch_bits(state, NULL)
    cdef uint64_t* inside
    cdef DomainCounts domains
    cdef int rank, domain = -1, pieces = out.count
    cdef int64_t added = 0
    if role.within:
        count_up(state, role, query.availability, query.allowed, False, &domains)
        most, inside = min(most, most_members(&domains)), scratch_bits(state, NULL)
        if most < least:
            return 0
        for rank in range(RANKS):
            if domain < 0 and of_rank(query, open, rank, bits):
                domain = first_domain(&state.levels[role.within], domains.tiers[role.within].fit, most, bits)
        add_domain(state, inside, role.within, domain)
        kernels.combine(AND, open, open, inside, state.words)
    for rank in range(RANKS):
        if added < most and of_rank(query, open, rank, bits):
            if role.need_count:
                added += share_lowest(query, index, bits, most - added, out)
            else:
                added += add_lowest(state, out, index, bits, bits, most - added)
    if added >= least:
        return added
    out.count, out.members = pieces, out.members - added
    return 0
