# Jobs in order: by falling priority, then rising key, then oldest first. The entries lie in small arrays, so that a
# change moves few of them, and a scan is a run through memory that can skip whole chunks.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from gangsched._core.cluster.usage cimport Total
from gangsched._core.support.arena cimport Arena

cdef enum:
    CHUNK = 64
    PARKED = 0x7fffffff  # In place of `whole_nodes`, it makes every filter rule the job out.

ctypedef struct Entry:
    double key
    double submitted
    int64_t serial
    double estimate
    int32_t priority
    int32_t job
    int32_t whole_nodes
    int32_t team

# No chunk is empty, unless it is the only one. In a list that is `filtered`, no entry is below the two bounds.
ctypedef struct Chunk:
    int count
    int32_t least_nodes
    double least_estimate
    # What a reader has worked out about its jobs, and when. A change sets `summed` to 0.
    int64_t summed
    Total shares
    Entry entries[CHUNK]

ctypedef struct SortedJobs:
    Chunk** chunks
    Py_ssize_t chunk_count
    Py_ssize_t chunk_capacity
    Py_ssize_t count
    Chunk* spare
    bint filtered

# Rules out a job that needs more than `free` whole nodes, and one that needs more than `bound` and would end
# after `shadow`.
ctypedef struct BackfillFilter:
    int32_t free
    int32_t bound
    double now
    double shadow

cdef inline BackfillFilter filter_up_to(int nodes) noexcept nogil:
    return BackfillFilter(nodes, PARKED, 0, INFINITY)

cdef inline bint ruled_out(const BackfillFilter* filter, int whole_nodes, double estimate) noexcept nogil:
    return (whole_nodes > filter.free) | ((whole_nodes > filter.bound) & (filter.now + estimate > filter.shadow))

cdef inline const Entry* sift(const BackfillFilter* filter, const Entry* entry, const Entry* end) noexcept nogil:
    """The first that is not ruled out, or `end`."""
    if filter.bound >= filter.free:
        while entry != end and entry.whole_nodes > filter.free:
            entry += 1
    else:
        while entry != end and ruled_out(filter, entry.whole_nodes, entry.estimate):
            entry += 1
    return entry

cdef inline bint precedes(const Entry* a, const Entry* b) noexcept nogil:
    if a.priority != b.priority:
        return a.priority > b.priority
    if a.key != b.key:
        return a.key < b.key
    return a.submitted < b.submitted or (a.submitted == b.submitted and a.serial < b.serial)

cdef inline const Entry* last_entry(const SortedJobs* jobs) noexcept nogil:
    """The list must not be empty."""
    cdef const Chunk* chunk = jobs.chunks[jobs.chunk_count - 1]
    return chunk.entries + chunk.count - 1

# The halves of `make_room`, `insert` and `remove` that a short list does without.
cdef int add_spare(SortedJobs* jobs) except -1 nogil
cdef Chunk* chunk_with_room(SortedJobs* jobs, const Entry* entry) noexcept nogil
cdef void remove_from_many(SortedJobs* jobs, const Entry* entry) noexcept nogil

cdef inline int make_room(SortedJobs* jobs) except -1 nogil:
    """For one `insert`, which then cannot fail."""
    return add_spare(jobs) if jobs.spare == NULL or jobs.chunk_count == jobs.chunk_capacity else 0

cdef inline void insert(SortedJobs* jobs, Entry entry) noexcept nogil:
    cdef Chunk* chunk = jobs.chunks[0] if jobs.chunk_count == 1 else NULL
    if chunk == NULL or chunk.count == CHUNK:
        chunk = chunk_with_room(jobs, &entry)
    cdef Entry* place = chunk.entries + chunk.count
    while place != chunk.entries and precedes(&entry, place - 1):
        place[0] = place[-1]
        place -= 1
    place[0] = entry
    chunk.count, chunk.summed = chunk.count + 1, 0
    chunk.least_nodes = min(chunk.least_nodes, entry.whole_nodes)
    chunk.least_estimate = min(chunk.least_estimate, entry.estimate)
    jobs.count += 1

cdef inline void remove_from(SortedJobs* jobs, Chunk* chunk, int job) noexcept nogil:
    cdef Entry* place = chunk.entries + chunk.count - 1
    cdef Entry held = place[0]
    while held.job != job:  # One loop both finds it and closes the gap.
        place -= 1
        held, place[0] = place[0], held
    chunk.count, chunk.summed = chunk.count - 1, 0
    jobs.count -= 1

cdef inline void remove(SortedJobs* jobs, Entry entry) noexcept nogil:
    """The entry must be there."""
    if jobs.chunk_count == 1:
        remove_from(jobs, jobs.chunks[0], entry.job)
    else:
        remove_from_many(jobs, &entry)

# The list's own copy of an entry that is there. The caller may change it, but not its place in the order.
cdef Entry* find_entry(SortedJobs* jobs, Entry entry) noexcept nogil
cdef void park_entry(SortedJobs* jobs, Entry entry) noexcept nogil
cdef void tighten(Chunk* chunk) noexcept nogil

# Copies all entries out, and back in once they have been changed and sorted.
cdef void read_all(const SortedJobs* jobs, Entry* out) noexcept nogil
cdef void write_all(SortedJobs* jobs, const Entry* entries) noexcept nogil

# Returns them in order, there or elsewhere in the arena.
cdef Entry* sort_entries(Arena* arena, Entry* entries, int count) except NULL nogil

# After an error, `out` is fit to free.
cdef int copy_sorted_jobs(SortedJobs* out, const SortedJobs* jobs) except -1 nogil
cdef void free_sorted_jobs(SortedJobs* jobs) noexcept nogil
