"""Sorting and selecting."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from gangsched._core.support.arena cimport scratch

ctypedef struct Item:
    double key
    int32_t id

cdef enum:
    BUCKETS = 1024
    SAMPLE = 128


cdef void merge(const Item* items, Item* out, int middle, int count) noexcept nogil:
    cdef int a = 0, b = middle
    cdef bint second
    if middle == count or items[middle].key <= items[middle - 1].key:
        memcpy(out, items, count * sizeof(Item))
        return
    while a < middle and b < count:
        second = items[b].key > items[a].key
        out[a + b - middle] = items[b if second else a]
        b += second
        a += not second
    memcpy(out + a + b - middle, items + a, (middle - a) * sizeof(Item))
    memcpy(out + b, items + b, (count - b) * sizeof(Item))


cdef void sort_items(Item* items, int32_t* ids, int count) noexcept nogil:
    """By falling key. There is room for as many items again."""
    cdef Item* other = items + count
    cdef int first, width = count
    for first in range(1, count):
        if items[first].key > items[first - 1].key:
            width = 1
            break
    while width < count:
        first = 0
        while first < count:
            merge(items + first, other + first, min(width, count - first), min(2 * width, count - first))
            first += 2 * width
        items, other = other, items
        width *= 2
    for first in range(count):
        ids[first] = items[first].id


cdef int by_score(Arena* arena, int32_t* ids, int count, const double* scores) except -1 nogil:
    cdef Item* items = <Item*>scratch(arena, 2 * count * sizeof(Item))
    cdef int i
    for i in range(count):
        items[i] = Item(scores[ids[i]], ids[i])
    sort_items(items, ids, count)
    return 0


cdef int by_key(Arena* arena, int32_t* ids, int count, const int64_t* keys) except -1 nogil:
    cdef int32_t* given = <int32_t*>scratch(arena, count * sizeof(int32_t))
    cdef int32_t starts[257]
    cdef uint64_t differing = 0
    cdef int64_t least = keys[ids[0]] if count else 0
    cdef int i, digit, shift
    for i in range(count):
        least = min(least, keys[ids[i]])
    for i in range(count):
        differing |= keys[ids[i]] - least
    for shift in range(0, 64, 8):
        if not differing >> shift & 255:
            continue
        memcpy(given, ids, count * sizeof(int32_t))
        memset(starts, 0, sizeof(starts))
        for i in range(count):
            starts[((keys[given[i]] - least) >> shift & 255) + 1] += 1
        for i in range(255):
            starts[i + 1] += starts[i]
        for i in range(count):
            digit = (keys[given[i]] - least) >> shift & 255
            ids[starts[digit]] = given[i]
            starts[digit] += 1
    return 0


cdef int by_count(Arena* arena, int32_t* ids, int count, const int64_t* values, int sign) except -1 nogil:
    """By falling value, or with a sign of -1 by rising value."""
    cdef int32_t starts[BUCKETS + 1]
    cdef int64_t most = 0
    cdef int i, bucket
    cdef Item* items
    for i in range(count):
        most = max(most, values[ids[i]])
    if most >= BUCKETS:
        items = <Item*>scratch(arena, 2 * count * sizeof(Item))
        for i in range(count):
            items[i] = Item(sign * values[ids[i]], ids[i])
        sort_items(items, ids, count)
        return 0
    cdef int32_t* given = <int32_t*>memcpy(scratch(arena, count * sizeof(int32_t)), ids, count * sizeof(int32_t))
    cdef int64_t top = most if sign > 0 else 0
    memset(starts, 0, (most + 2) * sizeof(int32_t))
    for i in range(count):
        starts[top - sign * values[given[i]] + 1] += 1
    for i in range(most):
        starts[i + 1] += starts[i]
    for i in range(count):
        bucket = top - sign * values[given[i]]
        ids[starts[bucket]] = given[i]
        starts[bucket] += 1
    return 0


cdef int by_fit(Arena* arena, int32_t* ids, int count, const int64_t* fit, const int64_t* room) except -1 nogil:
    if room != fit:
        by_count(arena, ids, count, room, -1)
    return by_count(arena, ids, count, fit, 1)


cdef double kth_highest(double* values, double* spare, int count, int* k) noexcept nogil:
    """Leaves in `k` how many of the top k equal it. Partitions have no branches, as scores defeat prediction."""
    cdef double a, b, c, pivot, value
    cdef int i, above, below
    cdef size_t mix = count
    while True:
        mix = mix * <size_t>6364136223846793005 + 1
        a, b, c = values[(mix >> 8) % count], values[(mix >> 24) % count], values[(mix >> 40) % count]
        pivot = max(a, b, c) if 4 * k[0] < count else max(min(a, b), min(max(a, b), c))
        above = below = 0
        for i in range(count):
            value = values[i]
            values[above], spare[below] = value, value
            above += value > pivot
            below += value < pivot
        if k[0] <= above:
            count = above
        elif k[0] <= count - below:
            k[0] -= above
            return pivot
        else:
            k[0] -= count - below
            values, spare, count = spare, values, below


cdef int shortlist(const int32_t* ids, int count, const double* scores, int k, int32_t* out) noexcept nogil:
    """Lists those that clear a bar, which a sample sets so that about 2k do. If k do, the best k are among them."""
    cdef double sample[2 * SAMPLE]
    cdef int i, kept = 0, rank = 2 * <int64_t>k * SAMPLE // count + 3
    for i in range(SAMPLE):
        sample[i] = scores[ids[<int64_t>i * count // SAMPLE]]
    cdef double bar = kth_highest(sample, sample + SAMPLE, SAMPLE, &rank)
    i = 0
    while i < count and kept < k:
        out[kept] = ids[i]
        kept += scores[ids[i]] >= bar
        i += 1
    for i in range(i, count):  # From here on, a tie with the bar would lose.
        out[kept] = ids[i]
        kept += scores[ids[i]] > bar
    return kept


cdef int keep_best(Arena* arena, int32_t* ids, int count, const double* scores, int k) except -1 nogil:
    cdef double* values = <double*>scratch(arena, 2 * count * sizeof(double))
    cdef int i, id, tied, listed, kept = 0, ties = k
    if count >= 4 * max(k, <int>SAMPLE):
        listed = shortlist(ids, count, scores, k, <int32_t*>values)
        if listed >= k:
            memcpy(ids, values, listed * sizeof(int32_t))
            count = listed
    for i in range(count):
        values[i] = scores[ids[i]]
    cdef double least = kth_highest(values, values + count, count, &ties)
    for i in range(count):
        id = ids[i]
        ids[kept] = id
        tied = (scores[id] == least) & (ties > 0)
        ties -= tied
        kept += tied | (scores[id] > least)
    return kept
