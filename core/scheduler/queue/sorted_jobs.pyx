"""A sorted list of jobs."""

from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.support.arena cimport scratch
from gangsched._core.support.memory cimport allocate, reserve


cdef void tighten(Chunk* chunk) noexcept nogil:
    cdef Entry* entry
    chunk.least_nodes, chunk.least_estimate, chunk.kinds, chunk.least_of_kinds = PARKED, INFINITY, 0, INFINITY
    chunk.summed = 0
    for entry in chunk.entries[:chunk.count]:
        cover(chunk, entry)


cdef inline Py_ssize_t chunk_for(const SortedJobs* jobs, const Entry* entry) noexcept nogil:
    """The last chunk that does not start after the entry, or else the first."""
    cdef Py_ssize_t low = 0, high = jobs.chunk_count - 1, middle
    while low < high:
        middle = (low + high + 1) // 2
        if precedes(entry, jobs.chunks[middle].entries):
            high = middle - 1
        else:
            low = middle
    return low


cdef inline Place place_in(const SortedJobs* jobs, Py_ssize_t chunk, int at) noexcept nogil:
    if at < jobs.chunks[chunk].count:
        return Place(chunk, at)
    return Place(chunk + 1, 0)


cdef Place place_of(const SortedJobs* jobs, const Entry* entry) noexcept nogil:
    cdef Py_ssize_t chunk = chunk_for(jobs, entry)
    return place_in(jobs, chunk, count_before(jobs.chunks[chunk], entry)) if jobs.count else end_of(jobs)


cdef Place place_after(const SortedJobs* jobs, double key) noexcept nogil:
    cdef Py_ssize_t half, chunk = 0, count = jobs.chunk_count
    if not jobs.count:
        return end_of(jobs)
    while count > 1:
        half = count // 2
        chunk += half * (jobs.chunks[chunk + half].entries[0].key <= key)
        count -= half
    cdef const Entry* entries = jobs.chunks[chunk].entries
    cdef int at = 0
    count = jobs.chunks[chunk].count
    while count > 1:
        half = count // 2
        at += half * (entries[at + half - 1].key <= key)
        count -= half
    return place_in(jobs, chunk, at + (entries[at].key <= key))


cdef int add_spare(SortedJobs* jobs) except -1 nogil:
    reserve(&jobs.chunks, &jobs.chunk_capacity, jobs.chunk_count + 1, sizeof(Chunk*))
    if jobs.spare == NULL:
        jobs.spare = <Chunk*>allocate(sizeof(Chunk))
    return 0


cdef Chunk* add_chunk(SortedJobs* jobs, Py_ssize_t at) noexcept nogil:
    cdef Chunk* chunk = jobs.spare
    memmove(jobs.chunks + at + 1, jobs.chunks + at, (jobs.chunk_count - at) * sizeof(Chunk*))
    jobs.chunks[at], jobs.spare = chunk, NULL
    jobs.chunk_count += 1
    chunk.count = 0
    tighten(chunk)
    return chunk


cdef Chunk* chunk_with_room(SortedJobs* jobs, const Entry* entry) noexcept nogil:
    cdef Py_ssize_t at = chunk_for(jobs, entry)
    cdef Chunk* chunk = jobs.chunks[at] if jobs.chunk_count else add_chunk(jobs, 0)
    cdef Chunk* upper
    if chunk.count == CHUNK:
        upper = add_chunk(jobs, at + 1)
        upper.count = chunk.count = CHUNK // 2
        memcpy(upper.entries, chunk.entries + chunk.count, upper.count * sizeof(Entry))
        if jobs.filtered:
            tighten(chunk)
            tighten(upper)
        if not precedes(entry, upper.entries):
            chunk = upper
    return chunk


cdef void absorb_next(SortedJobs* jobs, Py_ssize_t at) noexcept nogil:
    cdef Chunk* chunk = jobs.chunks[at]
    cdef Chunk* following = jobs.chunks[at + 1]
    memcpy(chunk.entries + chunk.count, following.entries, following.count * sizeof(Entry))
    chunk.count += following.count
    if jobs.filtered:
        tighten(chunk)
    free(jobs.spare)
    jobs.spare = following
    jobs.chunk_count -= 1
    memmove(jobs.chunks + at + 1, jobs.chunks + at + 2, (jobs.chunk_count - at - 1) * sizeof(Chunk*))


cdef void remove_from_many(SortedJobs* jobs, const Entry* entry) noexcept nogil:
    cdef Py_ssize_t at = chunk_for(jobs, entry)
    cdef Chunk* chunk = jobs.chunks[at]
    remove_from(jobs, chunk, entry.job)
    if jobs.filtered and chunk.count % 4 == 0:  # Bounds that are too low only cost a scan.
        tighten(chunk)
    at = min(at, jobs.chunk_count - 2)
    if chunk.count == 0 or jobs.chunks[at].count + jobs.chunks[at + 1].count <= CHUNK // 2:
        absorb_next(jobs, at)


cdef Entry* find_entry(SortedJobs* jobs, Entry entry) noexcept nogil:
    cdef Chunk* chunk = jobs.chunks[chunk_for(jobs, &entry)]
    cdef Entry* place = chunk.entries + chunk.count - 1
    while place.job != entry.job:
        place -= 1
    return place


cdef void park_entry(SortedJobs* jobs, Entry entry) noexcept nogil:
    cdef Entry* parked = find_entry(jobs, entry)
    parked.whole_nodes, parked.kind = PARKED, 0
    tighten(jobs.chunks[chunk_for(jobs, &entry)])


cdef void merge(const Entry* first, const Entry* middle, const Entry* end, Entry* out) noexcept nogil:
    cdef const Entry* second = middle
    cdef bint later
    while first != middle and second != end:
        later = precedes(second, first)
        out[0] = (second if later else first)[0]
        out, first, second = out + 1, first + (not later), second + later
    memcpy(out, first, (middle - first) * sizeof(Entry))
    memcpy(out + (middle - first), second, (end - second) * sizeof(Entry))


cdef Entry* sort_entries(Arena* arena, Entry* entries, int count) except NULL nogil:
    """It takes one pass for each doubling of the runs that are in order already."""
    cdef Entry* other = <Entry*>scratch(arena, count * sizeof(Entry))
    cdef int32_t* starts = <int32_t*>scratch(arena, (count + 2) * sizeof(int32_t))
    cdef int i, runs = 0
    for i in range(count):
        starts[runs] = i
        runs += i == 0 or precedes(&entries[i], &entries[i - 1])
    while runs > 1:
        starts[runs] = starts[runs + 1] = count
        for i in range(0, runs, 2):
            merge(entries + starts[i], entries + starts[i + 1], entries + starts[i + 2], other + starts[i])
            starts[i // 2] = starts[i]
        entries, other, runs = other, entries, (runs + 1) // 2
    return entries


cdef int copy_sorted_jobs(SortedJobs* out, const SortedJobs* jobs) except -1 nogil:
    cdef Chunk* chunk
    out[0] = SortedJobs(NULL, 0, 0, jobs.count, NULL, jobs.filtered)
    for chunk in jobs.chunks[:jobs.chunk_count]:
        add_spare(out)
        add_chunk(out, out.chunk_count)[0] = chunk[0]
    return 0


cdef void free_sorted_jobs(SortedJobs* jobs) noexcept nogil:
    cdef Chunk* chunk
    for chunk in jobs.chunks[:jobs.chunk_count]:
        free(chunk)
    free(jobs.chunks)
    free(jobs.spare)
    jobs[0] = SortedJobs(NULL, 0, 0, 0, NULL, jobs.filtered)
