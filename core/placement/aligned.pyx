"""The policy "aligned".

A gang takes the roomiest racks until one rack could hold the rest, in the smallest domain in which that makes the
fewest racks. The rest goes to a rack that is in use and will stay so for longest, since other racks can then empty.
"""

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from gangsched._core.bitmap.simd.kernels cimport Piece, lowest_bit, popcount
from gangsched._core.cluster.request cimport usable
from gangsched._core.cluster.state cimport Level, scratch_bits
from gangsched._core.placement.by_index cimport take_lowest_of
from gangsched._core.placement.domain_counts cimport DomainCounts, LevelCounts, add_domain, count_up, most_members
from gangsched._core.placement.query cimport Holding
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.sorting cimport by_fit

# An empty rack counts as held for this much shorter a time than a full one.
cdef extern from *:
    const double EMPTINESS "0.8"

ctypedef struct Racks:
    Query* query
    const uint64_t* usable
    DomainCounts domains
    const int64_t* fit
    int32_t* order  # Those with room.
    int count


cdef inline int size_of(const Racks* racks, int rack) noexcept nogil:
    cdef const Level* level = &racks.query.state.levels[racks.query.state.depth]
    cdef int span, size = 0
    for span in range(level.first_span[rack], level.first_span[rack + 1]):
        size += popcount(level.span_bits[span] & racks.usable[level.span_word[span]])
    return size


cdef inline int domain_around(const State* state, int rack, int level) noexcept nogil:
    cdef int at
    for at in range(state.depth, level, -1):
        rack = state.levels[at].parent[rack]
    return rack


cdef int held_longest(const Racks* racks, uint64_t* nodes, const double* weights) noexcept nogil:
    """Of the racks that have those nodes, which it clears; or -1 if no job is known to hold any."""
    cdef const State* state = racks.query.state
    cdef const Piece* piece
    cdef Holding holding = Holding(NULL, 0, -1, 0)
    cdef double score, top = 0
    cdef int rack, span, best = -1
    cdef const Level* level = &state.levels[state.depth]
    while racks.query.placing.next_holding(racks.query.placing, &holding) and holding.seconds >= top:
        for piece in holding.plan.pieces[:holding.plan.count]:
            while piece.bits & nodes[piece.word]:
                rack = level.of_node[piece.word * 64 + lowest_bit(piece.bits & nodes[piece.word])]
                for span in range(level.first_span[rack], level.first_span[rack + 1]):
                    nodes[level.span_word[span]] &= ~level.span_bits[span]
                score = holding.seconds * weights[rack]
                if score > top or (score == top and rack < best):
                    best, top = rack, score
    return best


cdef int rack_for(const Racks* racks, const int32_t* candidates, int count, int64_t members) except -2 nogil:
    """Of those that hold them all, or -1. An empty rack comes last, from the fullest domain."""
    cdef State* state = racks.query.state
    cdef const LevelCounts* above = &racks.domains.tiers[state.depth - 1]
    cdef const int32_t* parent = state.levels[state.depth].parent
    cdef double* weights = <double*>scratch(&state.arena, state.levels[state.depth].count * sizeof(double))
    cdef uint64_t* nodes = scratch_bits(state, NULL)
    cdef int rack, size, in_use = 0, fullest = -1, empty = -1
    for rack in candidates[:count]:
        if racks.fit[rack] < members:
            continue
        size = size_of(racks, rack)
        if racks.fit[rack] < size:
            weights[rack], in_use = 1 / (1 + EMPTINESS * racks.fit[rack] / size), in_use + 1
            add_domain(state, nodes, state.depth, rack)
            if fullest < 0 or racks.fit[rack] < racks.fit[fullest]:
                fullest = rack
        elif empty < 0 or racks.fit[rack] < racks.fit[empty] or (
            racks.fit[rack] == racks.fit[empty] and above.fit[parent[rack]] < above.fit[parent[empty]]
        ):
            empty = rack
    rack = held_longest(racks, nodes, weights) if in_use > 1 and racks.query.placing != NULL else -1
    return rack if rack >= 0 else fullest if fullest >= 0 else empty


cdef int sort_racks(Racks* racks) except -1 nogil:
    """The roomiest first. Equals go by the room in their parents, so that a gang takes few of those too."""
    cdef State* state = racks.query.state
    cdef const int64_t* above = racks.domains.tiers[state.depth - 1].fit
    cdef const int32_t* parent = state.levels[state.depth].parent
    cdef int64_t* ties = <int64_t*>scratch(&state.arena, state.levels[state.depth].count * sizeof(int64_t))
    cdef int32_t rack
    for rack in racks.order[:racks.count]:
        ties[rack] = state.nodes - above[parent[rack]]
    return by_fit(&state.arena, racks.order, racks.count, racks.fit, ties)


cdef int choose_domain(const Racks* racks, int64_t members, int within, int* level) except -1 nogil:
    """The smallest of the lowest level that gives the fewest racks. Of those, any will do for `within`."""
    cdef State* state = racks.query.state
    cdef const LevelCounts* tier
    cdef int64_t* held
    cdef int64_t* taken
    cdef int64_t fewest = -1
    cdef int32_t rack
    cdef int at, domain, best = -1
    for at in range(state.depth - 1, within - 1, -1):
        tier = &racks.domains.tiers[at]
        held = <int64_t*>memset(scratch(&state.arena, 16 * tier.count), 0, 16 * tier.count)
        taken = held + tier.count
        for rack in racks.order[:racks.count]:
            domain = domain_around(state, rack, at)
            if held[domain] < members:
                held[domain], taken[domain] = held[domain] + racks.fit[rack], taken[domain] + 1
        for domain in range(tier.count):
            if held[domain] >= members and (
                best < 0 or taken[domain] < fewest
                or (taken[domain] == fewest and at == level[0] and tier.fit[domain] < tier.fit[best])
            ):
                best, level[0], fewest = domain, at, taken[domain]
    return best


cdef int racks_to_hold(const Racks* racks, int64_t members, int level, const uint8_t* open) noexcept nogil:
    """Of those in the level's open domains."""
    cdef int32_t rack
    cdef int taken = 0
    for rack in racks.order[:racks.count]:
        if members > 0 and (open == NULL or open[domain_around(racks.query.state, rack, level)]):
            members, taken = members - racks.fit[rack], taken + 1
    return taken


cdef void keep_to(Racks* racks, int level, const uint8_t* open) noexcept nogil:
    cdef int i, count = 0
    for i in range(racks.count):
        racks.order[count] = racks.order[i]
        count += open[domain_around(racks.query.state, racks.order[i], level)]
    racks.count = count


cdef inline uint8_t* none_open(const Racks* racks, int level) except NULL nogil:
    cdef size_t count = racks.domains.tiers[level].count
    return <uint8_t*>memset(scratch(&racks.query.state.arena, count), 0, count)


cdef int keep_to_fewest(Racks* racks, int64_t members, int level) except -1 nogil:
    """To the roomiest domains of the level that hold the gang, unless it would then take more racks."""
    cdef State* state = racks.query.state
    cdef const LevelCounts* tier = &racks.domains.tiers[level]
    cdef int32_t* order = <int32_t*>scratch(&state.arena, tier.count * sizeof(int32_t))
    cdef uint8_t* open = none_open(racks, level)
    cdef int32_t rack, domain
    cdef int64_t left = members
    cdef int count = 0
    for rack in racks.order[:racks.count]:
        domain = domain_around(state, rack, level)
        if not open[domain]:
            open[domain], order[count], count = True, domain, count + 1
    by_fit(&state.arena, order, count, tier.fit, tier.fit)
    for domain in order[:count]:
        open[domain], left = left > 0, left - tier.fit[domain]
    if racks_to_hold(racks, members, level, open) == racks_to_hold(racks, members, level, NULL):
        keep_to(racks, level, open)
    return 0


cdef int64_t plan_aligned(Query* query, int index, int64_t least, int64_t most, Plan* out) except -1 nogil:
    cdef State* state = query.state
    cdef const Role* role = &query.request.roles[index]
    cdef const Level* leaves = &state.levels[state.depth]
    cdef Racks racks
    count_up(state, role, query.availability, query.allowed, False, &racks.domains)
    cdef int64_t members = min(most, most_members(&racks.domains)), left = members
    if members < least:
        return 0
    racks.query, racks.usable, racks.fit = query, usable(state, role.filter), racks.domains.tiers[state.depth].fit
    racks.order, racks.count = <int32_t*>scratch(&state.arena, (leaves.count + 1) * sizeof(int32_t)), 0
    cdef uint8_t* open
    cdef int rack, domain, level = 0, first = 0
    for rack in range(leaves.count):
        racks.order[racks.count] = rack
        racks.count += racks.fit[rack] > 0
    rack = rack_for(&racks, racks.order, racks.count, members)
    if rack < 0:
        sort_racks(&racks)
        domain = choose_domain(&racks, members, role.within, &level)
        open = none_open(&racks, level)
        open[domain] = True
        keep_to(&racks, level, open)
        for level in range(level + 1, state.depth):
            keep_to_fewest(&racks, members, level)
        while racks.fit[racks.order[first]] < left:
            rack, first = racks.order[first], first + 1
            take_lowest_of(leaves, rack, racks.domains.found.bits, index, racks.fit[rack], out)
            left -= racks.fit[rack]
        rack = racks.order[first]
        if racks.fit[rack] > left:
            rack = rack_for(&racks, racks.order + first, racks.count - first, left)
    take_lowest_of(leaves, rack, racks.domains.found.bits, index, left, out)
    return members
