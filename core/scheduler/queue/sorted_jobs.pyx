"""A sorted list of jobs."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove

from gangsched._core.support.memory cimport allocate, reserve


cdef void tighten(Chunk* chunk) noexcept nogil:
    cdef Entry* entry
    cdef int32_t nodes = INT32_MAX
    cdef double estimate = INFINITY
    for entry in chunk.entries[:chunk.count]:
        nodes, estimate = min(nodes, entry.whole_nodes), min(estimate, entry.estimate)
    chunk.least_nodes, chunk.least_estimate, chunk.summed = nodes, estimate, 0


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


cdef Chunk* add_chunk(SortedJobs* jobs, Py_ssize_t at) except NULL nogil:
    reserve(&jobs.chunks, &jobs.chunk_capacity, jobs.chunk_count + 1, sizeof(Chunk*))
    cdef Chunk* chunk = <Chunk*>allocate(sizeof(Chunk))
    memmove(jobs.chunks + at + 1, jobs.chunks + at, (jobs.chunk_count - at) * sizeof(Chunk*))
    jobs.chunks[at] = chunk
    jobs.chunk_count += 1
    chunk.count = 0
    tighten(chunk)
    return chunk


cdef Chunk* chunk_with_room(SortedJobs* jobs, Entry entry) except NULL nogil:
    cdef Py_ssize_t at = chunk_for(jobs, &entry)
    cdef Chunk* chunk = jobs.chunks[at] if jobs.chunk_count else add_chunk(jobs, 0)
    cdef Chunk* upper
    if chunk.count == CHUNK:
        upper = add_chunk(jobs, at + 1)
        upper.count = chunk.count = CHUNK // 2
        memcpy(upper.entries, chunk.entries + chunk.count, upper.count * sizeof(Entry))
        tighten(chunk)
        tighten(upper)
        if not precedes(&entry, upper.entries):
            chunk = upper
    return chunk


cdef void absorb_next(SortedJobs* jobs, Py_ssize_t at) noexcept nogil:
    cdef Chunk* chunk = jobs.chunks[at]
    cdef Chunk* following = jobs.chunks[at + 1]
    memcpy(chunk.entries + chunk.count, following.entries, following.count * sizeof(Entry))
    chunk.count += following.count
    tighten(chunk)
    free(following)
    jobs.chunk_count -= 1
    memmove(jobs.chunks + at + 1, jobs.chunks + at + 2, (jobs.chunk_count - at - 1) * sizeof(Chunk*))


cdef void remove_from_many(SortedJobs* jobs, Entry entry) noexcept nogil:
    cdef Py_ssize_t at = chunk_for(jobs, &entry)
    cdef Chunk* chunk = jobs.chunks[at]
    remove_from(jobs, chunk, entry.job, entry.key)
    if entry.whole_nodes == chunk.least_nodes or entry.estimate == chunk.least_estimate:
        tighten(chunk)
    at = min(at, jobs.chunk_count - 2)
    if chunk.count == 0 or jobs.chunks[at].count + jobs.chunks[at + 1].count <= CHUNK // 2:
        absorb_next(jobs, at)


cdef void read_all(const SortedJobs* jobs, Entry* out) noexcept nogil:
    cdef Chunk* chunk
    for chunk in jobs.chunks[:jobs.chunk_count]:
        memcpy(out, chunk.entries, chunk.count * sizeof(Entry))
        out += chunk.count


cdef void write_all(SortedJobs* jobs, const Entry* entries) noexcept nogil:
    cdef Chunk* chunk
    for chunk in jobs.chunks[:jobs.chunk_count]:
        memcpy(chunk.entries, entries, chunk.count * sizeof(Entry))
        entries += chunk.count
        tighten(chunk)


cdef void free_sorted_jobs(SortedJobs* jobs) noexcept nogil:
    cdef Chunk* chunk
    for chunk in jobs.chunks[:jobs.chunk_count]:
        free(chunk)
    free(jobs.chunks)
