# Jobs in order: by falling priority, then rising key, then oldest first. The entries lie in small arrays, so that a
# change moves few of them, and a scan is a run through memory that can skip whole chunks.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memmove

from gangsched._core.cluster.usage cimport Total
from gangsched._core.support.arena cimport Arena

cdef enum:
    CHUNK = 32
    PARKED = 0x7fffffff  # In place of `whole_nodes`, and with no kind, it makes every filter rule the job out.

ctypedef struct Entry:
    double key
    double submitted
    int64_t serial
    double estimate
    uint64_t kind  # For a gang that is not plain, a bit that only equal gangs share; or 0.
    int32_t priority
    int32_t job
    int32_t whole_nodes
    int32_t team

# No chunk is empty, unless it is the only one. In a list that is `filtered`, no entry of no kind is below the two
# bounds, and `kinds` and `least_of_kinds` cover the others.
ctypedef struct Chunk:
    int count
    int32_t least_nodes
    double least_estimate
    uint64_t kinds
    double least_of_kinds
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

# Rules out a job that needs more than `free` whole nodes or is of a `refused` kind. Of the jobs that would end after
# `shadow`, it also rules out one that needs more than `bound` or is of a `hindered` kind.
ctypedef struct BackfillFilter:
    int32_t free
    int32_t bound
    double now
    double shadow
    uint64_t refused
    uint64_t hindered

cdef inline BackfillFilter filter_up_to(int nodes) noexcept nogil:
    return BackfillFilter(nodes, PARKED, 0, INFINITY, 0, 0)

cdef inline bint is_too_large(const BackfillFilter* filter, int whole_nodes, double estimate) noexcept nogil:
    return (whole_nodes > filter.free) | ((whole_nodes > filter.bound) & (filter.now + estimate > filter.shadow))

cdef inline uint64_t kinds_ruled_out(const BackfillFilter* filter, double estimate) noexcept nogil:
    return filter.refused | (filter.hindered & -<uint64_t>(filter.now + estimate > filter.shadow))

cdef inline bint ruled_out(const BackfillFilter* filter, const Entry* entry) noexcept nogil:
    if entry.whole_nodes > filter.free:
        return True
    if entry.kind:
        return entry.kind & kinds_ruled_out(filter, entry.estimate) != 0
    return is_too_large(filter, entry.whole_nodes, entry.estimate)

cdef inline bint all_ruled_out(const BackfillFilter* filter, const Chunk* chunk) noexcept nogil:
    if chunk.kinds & ~kinds_ruled_out(filter, chunk.least_of_kinds):
        return False
    return is_too_large(filter, chunk.least_nodes, chunk.least_estimate)

cdef inline const Entry* sift(const BackfillFilter* filter, const Entry* entry, const Entry* end) noexcept nogil:
    """The first that is not ruled out, or `end`."""
    while entry != end and ruled_out(filter, entry):
        entry += 1
    return entry

cdef inline void cover(Chunk* chunk, const Entry* entry) noexcept nogil:
    if entry.kind:
        chunk.kinds, chunk.least_of_kinds = chunk.kinds | entry.kind, min(chunk.least_of_kinds, entry.estimate)
    else:
        chunk.least_nodes = min(chunk.least_nodes, entry.whole_nodes)
        chunk.least_estimate = min(chunk.least_estimate, entry.estimate)

cdef inline bint precedes(const Entry* a, const Entry* b) noexcept nogil:
    if a.priority != b.priority:
        return a.priority > b.priority
    if a.key != b.key:
        return a.key < b.key
    return (a.submitted < b.submitted) | ((a.submitted == b.submitted) & (a.serial < b.serial))

cdef inline const Entry* last_entry(const SortedJobs* jobs) noexcept nogil:
    """The list must not be empty."""
    cdef const Chunk* chunk = jobs.chunks[jobs.chunk_count - 1]
    return chunk.entries + chunk.count - 1

# Between two entries of a list, until that changes. `at` is below its chunk's count, or 0 past the last chunk.
ctypedef struct Place:
    Py_ssize_t chunk
    int at

cdef inline const Entry* entry_at(const SortedJobs* jobs, Place place) noexcept nogil:
    """Or NULL at the end."""
    if place.chunk >= jobs.chunk_count or not jobs.count:
        return NULL
    return jobs.chunks[place.chunk].entries + place.at

cdef inline const Entry* entry_before(const SortedJobs* jobs, Place place) noexcept nogil:
    if place.at:
        return jobs.chunks[place.chunk].entries + place.at - 1
    if not (place.chunk and jobs.count):
        return NULL
    return jobs.chunks[place.chunk - 1].entries + jobs.chunks[place.chunk - 1].count - 1

cdef inline void step_forward(const SortedJobs* jobs, Place* place) noexcept nogil:
    place.at += 1
    if place.at == jobs.chunks[place.chunk].count:
        place.chunk, place.at = place.chunk + 1, 0

cdef inline void step_back(const SortedJobs* jobs, Place* place) noexcept nogil:
    if not place.at:
        place.chunk -= 1
        place.at = jobs.chunks[place.chunk].count
    place.at -= 1

cdef inline Place end_of(const SortedJobs* jobs) noexcept nogil:
    return Place(jobs.chunk_count, 0)

# Before the first entry that does not precede this one; and in a list of one priority, after all with up to that key.
cdef Place place_of(const SortedJobs* jobs, const Entry* entry) noexcept nogil
cdef Place place_after(const SortedJobs* jobs, double key) noexcept nogil

# The halves of `make_room`, `insert` and `remove` that a short list does without.
cdef int add_spare(SortedJobs* jobs) except -1 nogil
cdef Chunk* chunk_with_room(SortedJobs* jobs, const Entry* entry) noexcept nogil
cdef void remove_from_many(SortedJobs* jobs, const Entry* entry) noexcept nogil

cdef inline int make_room(SortedJobs* jobs) except -1 nogil:
    """For one `insert`, which then cannot fail."""
    return add_spare(jobs) if jobs.spare == NULL or jobs.chunk_count == jobs.chunk_capacity else 0

cdef inline int count_before(const Chunk* chunk, const Entry* entry) noexcept nogil:
    """The entries that precede it."""
    cdef int half, first = 0, count = chunk.count
    while count > 1:
        half = count // 2
        first += half * precedes(chunk.entries + first + half - 1, entry)
        count -= half
    return first + precedes(chunk.entries + first, entry) if count else 0

cdef inline void insert(SortedJobs* jobs, Entry entry) noexcept nogil:
    cdef Chunk* chunk = jobs.chunks[0] if jobs.chunk_count == 1 else NULL
    if chunk == NULL or chunk.count == CHUNK:
        chunk = chunk_with_room(jobs, &entry)
    cdef Entry* place = chunk.entries + chunk.count
    if chunk.count and precedes(&entry, place - 1):
        place = chunk.entries + count_before(chunk, &entry)
        memmove(place + 1, place, (chunk.entries + chunk.count - place) * sizeof(Entry))
    place[0] = entry
    chunk.count, chunk.summed = chunk.count + 1, 0
    if jobs.filtered:
        cover(chunk, &entry)
    jobs.count += 1

cdef inline void remove_from(SortedJobs* jobs, Chunk* chunk, int job) noexcept nogil:
    cdef Entry* place = chunk.entries
    while place.job != job:
        place += 1
    memmove(place, place + 1, (chunk.entries + chunk.count - 1 - place) * sizeof(Entry))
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

# Returns them in order, there or elsewhere in the arena.
cdef Entry* sort_entries(Arena* arena, Entry* entries, int count) except NULL nogil

# After an error, `out` is fit to free.
cdef int copy_sorted_jobs(SortedJobs* out, const SortedJobs* jobs) except -1 nogil
cdef void free_sorted_jobs(SortedJobs* jobs) noexcept nogil
