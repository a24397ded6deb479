"""Where a kind of member has room, kept from one placement to the next."""

from libc.stdint cimport INT32_MAX, INT64_MAX, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.bitmap.simd.kernels cimport AND, clear_bit, kernels, popcount, set_bit, words_for
from gangsched._core.cluster.devices cimport shares_that_fit
from gangsched._core.cluster.request cimport usable
from gangsched._core.cluster.state cimport INDEXES, Level, column
from gangsched._core.support.arena cimport Top, scratch
from gangsched._core.support.memory cimport zeroed

# The first two slots are for whole nodes: for the live room, and for any other.
cdef enum:
    LIVE, OTHER, FIRST_SHARED

cdef enum:
    ADMISSION = 3  # A kind of shared member gets an index when it has been asked for so often without one.
    TENURE = 512  # An index that has not been used for so many lookups may give its slot up.


cdef inline bint counts_leaves(const State* state, const Role* role) noexcept nogil:
    return not role.need_count or role.within or role.near


cdef RoomIndex* new_index(const State* state, const Role* role) except NULL nogil:
    """It counts no node. One block holds all its arrays."""
    cdef bint by_leaf = counts_leaves(state, role)
    cdef size_t words = state.words, domains = 0
    cdef size_t bucket_words = words_for(state.levels[state.depth].count) if by_leaf else words
    cdef int level, levels = state.depth + 1 if by_leaf else 1
    for level in range(levels):
        domains += state.levels[level].count
    cdef size_t cells = 3 * words + BUCKETS * bucket_words + domains + (32 * words if role.need_count else 0)
    cdef RoomIndex* index = <RoomIndex*>zeroed(sizeof(RoomIndex) + 8 * cells)
    cdef uint64_t* cell = <uint64_t*>(index + 1)
    index.need_count, index.by_leaf, index.changes = role.need_count, by_leaf, -1
    if role.need_count:
        memcpy(index.needs, role.needs, role.need_count * sizeof(Need))
    index.open, index.stale, index.roomy = cell, cell + words, cell + 2 * words if role.need_count else cell
    index.buckets.words, index.buckets.bits = bucket_words, cell + 3 * words
    cell = index.buckets.bits + BUCKETS * bucket_words
    for level in range(levels):
        index.room[level], cell = <int64_t*>cell, cell + state.levels[level].count
    index.each = <int32_t*>cell
    return index


cdef inline void rebucket(Buckets* buckets, int item, int64_t before, int64_t now) noexcept nogil:
    """What has no room is in no bucket."""
    cdef int left = min(before, BUCKETS - 1), entered = min(now, BUCKETS - 1)
    if left:
        clear_bit(buckets.bits + <size_t>left * buckets.words, item)
        buckets.sizes[left] -= 1
        if not buckets.sizes[left]:
            clear_bit(buckets.filled, left)
    if entered:
        set_bit(buckets.bits + <size_t>entered * buckets.words, item)
        buckets.sizes[entered] += 1
        set_bit(buckets.filled, entered)


cdef inline void add_to_leaf(const State* state, RoomIndex* index, int domain, int64_t change) noexcept nogil:
    cdef int level = state.depth
    if not change:
        return
    rebucket(&index.buckets, domain, index.room[level][domain], index.room[level][domain] + change)
    while level:
        index.room[level][domain] += change
        domain, level = state.levels[level].parent[domain], level - 1
    index.room[0][0] += change


cdef inline void recount_whole(const State* state, RoomIndex* index, int word, uint64_t now) noexcept nogil:
    cdef const Level* leaves = &state.levels[state.depth]
    cdef uint64_t bits, before = index.open[word], changed = before ^ now
    cdef int domain, low, high, middle
    index.open[word] = now
    while changed:
        domain = leaves.of_node[word * 64 + lowest_bit(changed)]
        low, high = leaves.first_span[domain], leaves.first_span[domain + 1] - 1
        while low < high:
            middle = (low + high) // 2
            if leaves.span_word[middle] < word:
                low = middle + 1
            else:
                high = middle
        bits = leaves.span_bits[low]
        add_to_leaf(state, index, domain, popcount(now & bits) - popcount(before & bits))
        changed &= ~bits


cdef inline int32_t members_on(const State* state, RoomIndex* index, int node) noexcept nogil:
    cdef const Need* need
    cdef int64_t amount, most = INT32_MAX
    for need in index.needs[:index.need_count]:
        amount = state.availability.amounts[column(state, need.resource) + node]
        if amount < need.amount:
            return 0
        most = min(most, amount // need.amount if amount >> 32 else <uint32_t>amount // <uint32_t>need.amount)
    return most


cdef int32_t members_with_shares_on(const State* state, RoomIndex* index, int node) noexcept nogil:
    cdef const Need* need
    cdef int64_t most = INT32_MAX
    for need in index.needs[:index.need_count]:
        if need.amount < 0:
            most = min(most, shares_that_fit(state, &state.availability, need, node))
        else:
            most = min(most, max(state.availability.amounts[column(state, need.resource) + node], 0) // need.amount)
    return most


cdef inline void recount_shared(const State* state, RoomIndex* index, int word, uint64_t now) noexcept nogil:
    cdef uint64_t changed = (index.open[word] ^ now) | (index.stale[word] & now)
    cdef uint64_t undivided = 0 if state.device_count else now
    cdef int node
    cdef int32_t each
    index.open[word], index.stale[word] = now, 0
    while changed:
        node = word * 64 + lowest_bit(changed)
        if undivided >> (node & 63) & 1:
            each = members_on(state, index, node)
        else:
            each = members_with_shares_on(state, index, node) if now >> (node & 63) & 1 else 0
        if index.by_leaf:
            add_to_leaf(state, index, state.levels[state.depth].of_node[node], each - index.each[node])
        else:
            rebucket(&index.buckets, node, index.each[node], each)
            index.room[0][0] += each - index.each[node]
        index.each[node] = each
        index.roomy[word] = index.roomy[word] & ~(changed & -changed) | <uint64_t>(each > 0) << (node & 63)
        changed &= changed - 1


cdef int refresh(
    State* state, RoomIndex* index, const uint64_t* suits, const Availability* availability, const uint64_t* allowed
) except -1 nogil:
    cdef Top top = state.arena.top
    cdef int32_t* words = <int32_t*>scratch(&state.arena, (state.words + 1) * sizeof(int32_t))
    cdef uint64_t* both
    cdef const uint64_t* shared = availability.shared if index.need_count else availability.idle
    if allowed != NULL:
        both = <uint64_t*>scratch(&state.arena, state.words * sizeof(uint64_t))
        kernels.combine(AND, both, suits, allowed, state.words)
        suits = both
    cdef int count = kernels.changed(availability.idle, shared, suits, index.open, index.stale, state.words, words)
    cdef int32_t word
    for word in words[:count]:
        if index.need_count:
            recount_shared(state, index, word, (availability.idle[word] | shared[word]) & suits[word])
        else:
            recount_whole(state, index, word, availability.idle[word] & suits[word])
    state.arena.top = top
    return 0


cdef inline bint is_for(const State* state, const RoomIndex* index, const Role* role) noexcept nogil:
    cdef int i
    if index.need_count != role.need_count or index.filter != role.filter.serial:
        return False
    for i in range(role.need_count):
        if index.needs[i].resource != role.needs[i].resource or index.needs[i].amount != role.needs[i].amount:
            return False
    return index.by_leaf == counts_leaves(state, role)


cdef int shared_index(State* state, const Role* role, RoomIndex** out) except -1 nogil:
    cdef RoomIndex* index
    cdef int slot, oldest = FIRST_SHARED
    cdef int64_t used, least = INT64_MAX
    for slot in range(FIRST_SHARED, INDEXES):
        index = <RoomIndex*>state.indexes[slot]
        if index != NULL and is_for(state, index, role):
            out[0] = index
            return 0
        used = -TENURE if index == NULL else index.used
        if used < least:
            oldest, least = slot, used
    if state.lookups - least < TENURE:
        return 0
    state.asked, state.asked_for = state.asked + 1 if state.asked_for == role.needs else 1, role.needs
    if state.asked < ADMISSION:
        return 0
    index = out[0] = new_index(state, role)
    index.filter = role.filter.serial
    free(state.indexes[oldest])
    state.indexes[oldest], state.stale[oldest] = index, index.stale
    return 0


cdef int index_for(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed, RoomIndex** out
) except -1 nogil:
    cdef bint live = availability == &state.availability
    cdef int slot = LIVE if live and allowed == NULL else OTHER
    out[0] = NULL
    if state.unindexed or role.need_count > MAX_NEEDS or (counts_leaves(state, role) and not state.depth):
        return 0
    state.lookups += 1
    if not role.need_count:
        if state.indexes[slot] == NULL:
            state.indexes[slot] = new_index(state, role)
        out[0] = <RoomIndex*>state.indexes[slot]
    elif live and role.filter.serial:
        shared_index(state, role, out)
        slot, allowed = LIVE, NULL
    cdef RoomIndex* index = out[0]
    if index == NULL:
        return 0
    if slot != LIVE or index.changes != state.changes or not 0 < index.filter == role.filter.serial:
        refresh(state, index, usable(state, role.filter), availability, allowed)
    index.used, index.changes, index.filter = state.lookups, state.changes, role.filter.serial
    return 0
