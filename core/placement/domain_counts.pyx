"""Where one role has room."""

from libc.stdint cimport INT32_MAX
from libc.string cimport memset

from gangsched._core.bitmap.simd.kernels cimport AND, OR, SPARE_INDICES, kernels, lowest_bit, popcount, set_bit
from gangsched._core.cluster.devices cimport has_room_for_share, share_among, shares_that_fit
from gangsched._core.cluster.request cimport usable
from gangsched._core.cluster.state cimport Level, Need, column
from gangsched._core.placement.room_index cimport BUCKETS, RoomIndex, first_bucket, index_for
from gangsched._core.support.arena cimport Top, scratch

# Shared nodes are listed this many words at first, and then in steps that double, until there are enough.
cdef enum:
    STRIDE = 16


cdef int add_lowest(
    const State* state, Plan* plan, int role, const uint64_t* a, const uint64_t* b, int members
) noexcept nogil:
    cdef int i, pieces
    members = kernels.take(a, b, state.words, members, plan.pieces + plan.count, &pieces)
    for i in range(pieces):
        plan.pieces[plan.count + i].role = role
    plan.count += pieces
    plan.members += members
    return members


cdef uint64_t* not_full(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed
) except NULL nogil:
    cdef uint64_t* bits = <uint64_t*>scratch(&state.arena, state.words * sizeof(uint64_t))
    cdef const uint64_t* free = availability.idle
    if role.need_count:
        kernels.combine(OR, bits, availability.idle, availability.shared, state.words)
        free = bits
    kernels.combine(AND, bits, free, usable(state, role.filter), state.words)
    if allowed != NULL:
        kernels.combine(AND, bits, bits, allowed, state.words)
    return bits


cdef void keep_roomy(
    const State* state, const Role* role, const Availability* availability, uint64_t* bits, int first, int words
) noexcept nogil:
    cdef const Need* need
    cdef uint64_t left
    cdef int word
    for need in role.needs[:role.need_count]:
        if need.amount > 0:
            kernels.at_least(
                bits + first, availability.amounts + column(state, need.resource) + first * 64, need.amount, words
            )
    need = share_among(role.needs, role.need_count)
    for word in range(first, first + words if need != NULL else first):
        left = bits[word]
        while left:
            if not has_room_for_share(state, availability, need, word * 64 + lowest_bit(left)):
                bits[word] &= ~(left & -left)
            left &= left - 1


cdef uint64_t* roomy_among(State* state, const RoomIndex* index, const uint64_t* allowed) except NULL nogil:
    cdef uint64_t* bits = <uint64_t*>scratch(&state.arena, state.words * sizeof(uint64_t))
    kernels.combine(AND, bits, index.roomy, allowed if allowed != NULL else index.roomy, state.words)
    return bits


cdef uint64_t* open_nodes(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed
) except NULL nogil:
    cdef RoomIndex* index = NULL
    cdef uint64_t* bits
    if role.need_count:
        index_for(state, role, availability, NULL, &index)
    if index != NULL:
        return roomy_among(state, index, allowed)
    bits = not_full(state, role, availability, allowed)
    keep_roomy(state, role, availability, bits, 0, state.words)
    return bits


cdef void keep_first_idle(
    const State* state, const Role* role, const Availability* availability, uint64_t* bits, int enough
) noexcept nogil:
    """If idle nodes are all alike, ties go to the lowest, so that the others need not be read."""
    cdef const Need* need
    cdef int word = 0
    for need in role.needs[:role.need_count]:
        if state.same_capacity[need.resource] < 0:
            return
    while word < state.words and enough > 0:
        enough -= popcount(bits[word] & availability.idle[word])
        word += 1
    for word in range(word, state.words):
        bits[word] &= ~availability.idle[word]


cdef void count_each(
    const State* state, const Role* role, const Availability* availability, const int32_t* nodes, int count,
    int32_t* each,
) noexcept nogil:
    cdef const Need* need
    cdef int32_t most = INT32_MAX if role.need_count else 1
    cdef int i
    for i in range(count):
        each[i] = most
    for need in role.needs[:role.need_count]:
        if need.amount > 0:
            kernels.limit_room(each, nodes, count, availability.amounts + column(state, need.resource), need.amount)
        for i in range(count if need.amount < 0 else 0):
            each[i] = min(each[i], shares_that_fit(state, availability, need, nodes[i]))


cdef int make_room(State* state, uint64_t* bits, Candidates* out) except -1 nogil:
    cdef size_t size = (kernels.count(bits, bits, state.words) + SPARE_INDICES) * sizeof(int32_t)
    out[0] = Candidates(bits, 0, <int32_t*>scratch(&state.arena, size), <int32_t*>scratch(&state.arena, size))
    return 0


cdef int list_nodes(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed, Candidates* out
) except -1 nogil:
    make_room(state, open_nodes(state, role, availability, allowed), out)
    out.count = kernels.indices(out.bits, state.words, out.nodes)
    return 0


cdef int list_candidates(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed, int enough,
    Candidates* out,
) except -1 nogil:
    cdef RoomIndex* index = NULL
    if role.need_count:
        index_for(state, role, availability, NULL, &index)
    cdef uint64_t* bits = roomy_among(state, index, allowed) if index else not_full(state, role, availability, allowed)
    cdef int i, words, count, first = 0
    cdef int32_t* nodes
    cdef int32_t* each
    if enough < state.nodes:
        keep_first_idle(state, role, availability, bits, enough)
    make_room(state, bits, out)
    while first < state.words and enough > 0:
        words = min(max(<int>STRIDE, first), state.words - first)
        nodes, each = out.nodes + out.count, out.each + out.count
        if index == NULL:
            keep_roomy(state, role, availability, bits, first, words)
        count = kernels.indices(bits + first, words, nodes)
        for i in range(count):
            nodes[i] += first * 64
        count_each(state, role, availability, nodes, count, each)
        for i in range(count):
            enough -= each[i] == 1
        out.count += count
        first += words
    return 0


cdef int new_tier(DomainCounts* domains, int level, int count) except -1 nogil:
    cdef LevelCounts* tier = &domains.tiers[level]
    cdef size_t size = count * sizeof(int64_t)
    tier.count = count
    tier.fit = tier.room = <int64_t*>memset(scratch(&domains.state.arena, size), 0, size)
    if domains.role.spread or domains.role.segment_level:
        tier.fit = <int64_t*>memset(scratch(&domains.state.arena, size), 0, size)
    return 0


cdef void constrain(DomainCounts* domains, int level) noexcept nogil:
    cdef LevelCounts* tier = &domains.tiers[level]
    cdef const Role* role = domains.role
    cdef int i
    if role.spread and level >= role.spread:
        for i in range(tier.count):
            tier.fit[i] = min(tier.fit[i], 1)
    if role.segment > 1 and level == role.segment_level:
        for i in range(tier.count):
            tier.fit[i] -= tier.fit[i] % role.segment


cdef int count_nodes(DomainCounts* domains) except -1 nogil:
    cdef State* state = domains.state
    cdef LevelCounts* tier = &domains.tiers[state.depth + 1]
    cdef const int32_t* leaf = state.levels[state.depth].of_node
    cdef int32_t* parent = <int32_t*>scratch(&state.arena, domains.found.count * sizeof(int32_t))
    cdef int i
    new_tier(domains, state.depth + 1, domains.found.count)
    for i in range(tier.count):
        tier.fit[i] = tier.room[i] = domains.found.each[i]
        parent[i] = leaf[domains.found.nodes[i]] if leaf != NULL else 0
    tier.parent = parent
    constrain(domains, state.depth + 1)
    return 0


cdef void count_leaves(const Level* level, const uint64_t* bits, LevelCounts* tier) noexcept nogil:
    cdef int domain, span = 0, count
    for domain in range(level.count):
        count = 0
        while span < level.first_span[domain + 1]:
            count += popcount(bits[level.span_word[span]] & level.span_bits[span])
            span += 1
        tier.fit[domain] = tier.room[domain] = count


cdef void add_up(const int64_t* below, const int32_t* parent, int count, int64_t* above) noexcept nogil:
    """Siblings are mostly neighbours, so a running sum saves waiting on each store."""
    cdef int64_t total = 0
    cdef int i, current = 0
    for i in range(count):
        if parent[i] != current:
            above[current] += total
            total, current = 0, parent[i]
        total += below[i]
    if count:
        above[current] += total


cdef int count_up(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed, bint listed,
    DomainCounts* out,
) except -1 nogil:
    cdef LevelCounts* tier
    cdef int level
    out.state, out.role = state, role
    listed = listed or role.need_count or max(role.within, role.near, role.spread, role.segment_level) > state.depth
    cdef RoomIndex* index = NULL
    if not (listed or role.spread or role.segment_level):
        index_for(state, role, availability, allowed, &index)
    if index != NULL:
        out.found = Candidates(index.open, 0, NULL, NULL)
        for level in range(state.depth + 1):
            out.tiers[level] = LevelCounts(
                state.levels[level].count, index.room[level], index.room[level], state.levels[level].parent
            )
        return 0
    if listed:
        list_nodes(state, role, availability, allowed, &out.found)
        count_each(state, role, availability, out.found.nodes, out.found.count, out.found.each)
        count_nodes(out)
    else:
        out.found = Candidates(not_full(state, role, availability, allowed), 0, NULL, NULL)
    for level in range(state.depth, -1, -1):
        new_tier(out, level, state.levels[level].count)
        tier = &out.tiers[level]
        tier.parent = state.levels[level].parent
        if level == state.depth and not listed:
            count_leaves(&state.levels[level], out.found.bits, tier)
        else:
            add_up(tier[1].fit, tier[1].parent, tier[1].count, tier.fit)
            if tier.room != tier.fit:
                add_up(tier[1].room, tier[1].parent, tier[1].count, tier.room)
        constrain(out, level)
    return 0


cdef int64_t most_members(const DomainCounts* domains) noexcept nogil:
    cdef const LevelCounts* tier = &domains.tiers[domains.role.within]
    cdef int64_t fit, most = 0
    for fit in tier.fit[:tier.count]:
        most = max(most, fit)
    return most - most % domains.role.segment


cdef int64_t room_for(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed
) except -1 nogil:
    cdef Top top = state.arena.top
    cdef DomainCounts domains
    cdef int64_t most
    if role.within or role.spread or role.segment_level:
        count_up(state, role, availability, allowed, False, &domains)
        most = most_members(&domains)
    elif role.need_count:
        list_candidates(state, role, availability, allowed, INT32_MAX, &domains.found)
        most = total_room(&domains.found)
    else:
        most = kernels.count(not_full(state, role, availability, allowed), availability.idle, state.words)
    state.arena.top = top
    return most


cdef int has_room_for(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed
) except -1 nogil:
    cdef RoomIndex* index = NULL
    cdef bint in_leaf = 0 < role.within == state.depth and role.min_size < BUCKETS
    if not (role.spread or role.segment_level) and (in_leaf or (role.need_count and not role.within)):
        if allowed == NULL or not role.need_count:
            index_for(state, role, availability, allowed, &index)
    if index != NULL:
        return first_bucket(index, role.min_size) < BUCKETS if in_leaf else index.room[0][0] >= role.min_size
    if not role.need_count or role.within or role.spread or role.segment_level:
        return room_for(state, role, availability, allowed) >= role.min_size
    cdef Top top = state.arena.top
    cdef uint64_t* bits = not_full(state, role, availability, allowed)
    cdef bint enough = kernels.count(bits, availability.idle, state.words) >= role.min_size  # Each holds a member.
    cdef Candidates found
    if not enough:
        list_candidates(state, role, availability, allowed, role.min_size, &found)
        enough = total_room(&found) >= role.min_size
    state.arena.top = top
    return enough


cdef void add_domain(const State* state, uint64_t* bits, int level, int domain) noexcept nogil:
    cdef const Level* spans = &state.levels[min(level, state.depth)]
    cdef int span
    if level > state.depth:
        set_bit(bits, domain)
        return
    for span in range(spans.first_span[domain], spans.first_span[domain + 1]):
        bits[spans.span_word[span]] |= spans.span_bits[span]
