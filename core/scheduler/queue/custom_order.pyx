"""The order of the queue by a user's scores. An entry is large, so it is sorted by proxy and then moved once."""

from libc.stdint cimport INT32_MAX, UINT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from gangsched._core.cluster.state cimport leading_zeros
from gangsched._core.scheduler.queue.sorted_jobs cimport CHUNK, Entry, SortedJobs, tighten
from gangsched._core.support.arena cimport Arena, Top, scratch

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void*)

ctypedef struct Proxy:
    uint64_t key
    const Entry* entry

cdef enum:
    FEW = 24  # So many are sorted by insertion.
    MAX_DIGIT_BITS = 16
    AHEAD = 24  # A long queue is larger than the cache, so each entry is asked for so many turns early.


cdef inline uint64_t ordinal(double value) noexcept nogil:
    """Integers that compare as the values do."""
    cdef uint64_t bits
    value += 0.0  # The two zeros are equal.
    memcpy(&bits, &value, sizeof(bits))
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | <uint64_t>1 << 63)


cdef inline void fetch(const Entry* entry) noexcept nogil:
    prefetch(entry)
    prefetch(<const char*>(entry + 1) - 1)


cdef inline void fetch_chunk(const SortedJobs* queue, Py_ssize_t at) noexcept nogil:
    """Its count is not known without waiting, and most chunks are half full."""
    cdef int i
    if at < queue.chunk_count:
        prefetch(queue.chunks[at])
        for i in range(CHUNK // 2 + 1):
            prefetch(queue.chunks[at].entries + i)


cdef inline void sort_by_insertion(Proxy* proxies, int count) noexcept nogil:
    cdef Proxy proxy
    cdef int i, at
    for i in range(1, count):
        proxy, at = proxies[i], i
        while at and proxies[at - 1].key > proxy.key:
            proxies[at] = proxies[at - 1]
            at -= 1
        proxies[at] = proxy


cdef int sort_proxies(Arena* arena, Proxy* proxies, Proxy* spare, int count) except -1 nogil:
    """A stable radix sort, from the highest digit in which the keys differ. `spare` has room for as many."""
    cdef uint64_t least = UINT64_MAX, most = 0
    cdef bint rising = True
    cdef int i, first = 0
    if count <= FEW:
        sort_by_insertion(proxies, count)
        return 0
    for i in range(count):
        rising &= proxies[i].key >= most
        least, most = min(least, proxies[i].key), max(most, proxies[i].key)
    if rising:
        return 0
    cdef int shift = max(64 - leading_zeros(most - least) - min(64 - leading_zeros(count), <int>MAX_DIGIT_BITS), 0)
    cdef int digits = <int>((most - least) >> shift) + 1
    cdef Top top = arena.top
    cdef int32_t* places = <int32_t*>scratch(arena, (digits + 1) * sizeof(int32_t))
    cdef int32_t* place
    memset(places, 0, (digits + 1) * sizeof(int32_t))
    for i in range(count):
        spare[i] = proxies[i]
        places[((proxies[i].key - least) >> shift) + 1] += 1
    for i in range(digits):
        places[i + 1] += places[i]
    for i in range(count):
        place = places + ((spare[i].key - least) >> shift)
        proxies[place[0]] = spare[i]
        place[0] += 1
    for i in range(digits):
        if places[i] - first > FEW:
            sort_proxies(arena, proxies + first, spare, places[i] - first)
        else:
            sort_by_insertion(proxies + first, places[i] - first)
        first = places[i]
    arena.top = top
    return 0


cdef int sort_each_priority(Arena* arena, const Entry* entries, Proxy* proxies, int count) except -1 nogil:
    """The proxies are those of the entries, which are by priority already. There is room for as many again."""
    cdef int end, first = 0
    while first < count:
        end = count if entries[first].priority == entries[count - 1].priority else first + 1
        while end < count and entries[end].priority == entries[first].priority:
            end += 1
        sort_proxies(arena, proxies + first, proxies + count, end - first)
        first = end
    return 0


cdef Entry* copy_out(Arena* arena, const Proxy* proxies, int count, bint* by_age) except NULL nogil:
    """Also says whether both `submitted` and the serial rise within each priority."""
    cdef Entry* entries = <Entry*>scratch(arena, count * sizeof(Entry))
    cdef const Entry* last = proxies.entry
    cdef const Entry* entry
    cdef bint in_order = True
    cdef int i
    for i in range(count):
        fetch(proxies[min(i + AHEAD, count - 1)].entry)
        entry = proxies[i].entry
        if entry.priority == last.priority:
            in_order &= last.submitted <= entry.submitted and last.serial <= entry.serial
        entries[i], last = entry[0], entry
    by_age[0] = in_order
    return entries


cdef Entry* oldest_first(Arena* arena, const SortedJobs* queue, Proxy* proxies) except NULL nogil:
    """Copies of the entries, by priority and then age. Jobs mostly come in the order of their `submitted`."""
    cdef int i = 0, count = queue.count
    cdef const Entry* entry
    cdef Py_ssize_t at
    cdef bint by_age
    for at in range(queue.chunk_count):
        fetch_chunk(queue, at + 2)
        for entry in queue.chunks[at].entries[:queue.chunks[at].count]:
            proxies[i] = Proxy(<uint64_t>(<int64_t>INT32_MAX - entry.priority) << 32 | <uint32_t>entry.serial, entry)
            i += 1
    sort_proxies(arena, proxies, proxies + count, count)
    cdef Entry* entries = copy_out(arena, proxies, count, &by_age)
    if by_age:
        return entries
    for i in range(count):
        proxies[i] = Proxy(entries[i].serial, entries + i)
    sort_each_priority(arena, entries, proxies, count)  # By the whole of the serial.
    for i in range(count):
        proxies[i].key = ordinal(proxies[i].entry.submitted)
    sort_each_priority(arena, entries, proxies, count)
    return copy_out(arena, proxies, count, &by_age)


cdef void copy_back(SortedJobs* queue, const Proxy* proxies) noexcept nogil:
    cdef Py_ssize_t at, i = 0
    cdef Entry* entry
    for at in range(queue.chunk_count):
        fetch_chunk(queue, at + 2)
        for entry in queue.chunks[at].entries[:queue.chunks[at].count]:
            fetch(proxies[min(i + AHEAD, queue.count - 1)].entry)
            entry[0] = proxies[i].entry[0]
            i += 1
        tighten(queue.chunks[at])


cdef int rank_queue(JobTable* table) except -1 nogil:
    cdef Arena* arena = &table.state.arena
    cdef Top top = arena.top
    cdef int i, count = table.queue.count
    if not count:
        return 0
    cdef Proxy* proxies = <Proxy*>scratch(arena, 2 * sizeof(Proxy) * count)
    cdef double* scores = <double*>scratch(arena, count * sizeof(double))
    cdef Entry* entries = oldest_first(arena, &table.queue, proxies)
    table.score_queue(table.order_context, entries, count, scores)
    for i in range(count):
        proxies[i] = Proxy(ordinal(-scores[i]), entries + i)
    sort_each_priority(arena, entries, proxies, count)
    for i in range(count):
        if entries[i].key != -scores[i]:
            prefetch(&table.jobs[entries[min(i + AHEAD, count - 1)].job].rank)
            table.jobs[entries[i].job].rank = entries[i].key = -scores[i]
    copy_back(&table.queue, proxies)
    arena.top = top
    return 0
