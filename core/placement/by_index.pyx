"""The most common plans, read from an index."""

from libc.stdint cimport int32_t

from gangsched._core.bitmap.simd.kernels cimport Piece, kernels, lowest_bit, lowest_bits, popcount
from gangsched._core.placement.domain_counts cimport add_members
from gangsched._core.placement.room_index cimport BUCKETS, bucket, first_bucket

cdef enum:
    MAX_LEAF = 128  # The shared nodes of a domain are chosen one by one, which suits only a small one.


cdef int smallest_leaf(const State* state, const RoomIndex* index, int64_t members, bint tight) noexcept nogil:
    cdef int first = first_bucket(index, members)
    if first == BUCKETS:
        return -1
    cdef const int64_t* room = index.room[state.depth]
    cdef const int64_t* above = index.room[state.depth - 1]
    cdef const int32_t* parent = state.levels[state.depth].parent
    cdef const uint64_t* domains = bucket(index, first)
    cdef uint64_t bits
    cdef int word, domain, best = -1
    for word in range(index.buckets.words):
        bits = domains[word]
        while bits:
            domain, bits = word * 64 + lowest_bit(bits), bits & (bits - 1)
            if first < BUCKETS - 1 and not tight:
                return domain
            if room[domain] >= members and (best < 0 or room[domain] < room[best]):
                best = domain
            elif tight and best >= 0 and room[domain] == room[best] and above[parent[domain]] < above[parent[best]]:
                best = domain
    return best


cdef void take_lowest_of(
    const Level* leaves, int domain, const uint64_t* idle, int role, int members, Plan* out
) noexcept nogil:
    cdef int span = leaves.first_span[domain], count
    cdef uint64_t bits
    out.members += members
    while members:
        bits = idle[leaves.span_word[span]] & leaves.span_bits[span]
        count = popcount(bits)
        if count > members:
            bits, count = lowest_bits(bits, members), members
        if count:
            out.pieces[out.count] = Piece(bits, leaves.span_word[span], role, 0, 0)
            out.count += 1
        members, span = members - count, span + 1


cdef bint share_fewest(
    const Level* leaves, int domain, const RoomIndex* index, int role, int64_t members, Plan* out
) noexcept nogil:
    """The roomiest nodes whole, until one could hold all that remain, and then the smallest that does."""
    cdef int32_t nodes[MAX_LEAF]
    cdef int32_t left[MAX_LEAF]
    cdef int32_t given[MAX_LEAF]
    cdef int i, span, roomiest, smallest, count = 0
    cdef uint64_t bits
    for span in range(leaves.first_span[domain], leaves.first_span[domain + 1]):
        bits = index.roomy[leaves.span_word[span]] & leaves.span_bits[span]
        if count + popcount(bits) > MAX_LEAF:
            return False
        while bits:
            nodes[count] = leaves.span_word[span] * 64 + lowest_bit(bits)
            left[count], given[count] = index.each[nodes[count]], 0
            count, bits = count + 1, bits & (bits - 1)
    while members:
        roomiest, smallest = 0, -1
        for i in range(count):
            if left[i] > left[roomiest]:
                roomiest = i
            if left[i] >= members and (smallest < 0 or left[i] < left[smallest]):
                smallest = i
        i = roomiest if smallest < 0 else smallest
        given[i], left[i] = min(left[i], members), 0
        members -= given[i]
    for i in range(count):
        if given[i]:
            add_members(out, role, nodes[i], given[i], False)
    return True


cdef int plan_in_one_leaf(
    const State* state, const RoomIndex* index, int role, int64_t members, bint tight, Plan* out
) noexcept nogil:
    cdef int domain = smallest_leaf(state, index, members, tight)
    if domain < 0:
        return False
    if index.need_count:
        return share_fewest(&state.levels[state.depth], domain, index, role, members, out)
    take_lowest_of(&state.levels[state.depth], domain, index.open, role, members, out)
    return True


cdef int plan_on_fullest(
    const State* state, const RoomIndex* index, int role, int64_t members, Plan* out
) noexcept nogil:
    cdef int i, count, taken, room = first_bucket(index, 1)
    cdef int64_t total = 0
    cdef Piece* last
    while room < BUCKETS - 1 and total < members:
        total += <int64_t>room * index.buckets.sizes[room]
        room = first_bucket(index, room + 1)
    if total < members:
        return False
    out.members += members
    room = 0
    while members:
        room = first_bucket(index, room + 1)
        last = out.pieces + out.count
        taken = kernels.take(
            bucket(index, room), bucket(index, room), state.words, (members + room - 1) // room, last, &count
        )
        for i in range(count):
            last[i].role, last[i].each = role, room
        out.count += count
        members -= <int64_t>taken * room
        if members < 0:  # The last node gets only the rest.
            last += count - 1
            if popcount(last.bits) > 1:
                last[1] = last[0]
                last.bits = lowest_bits(last.bits, popcount(last.bits) - 1)
                last[1].bits ^= last.bits
                last, out.count = last + 1, out.count + 1
            last.each, members = room + members, 0
    return True
