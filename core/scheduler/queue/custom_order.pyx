"""The order of the queue by a user's scores."""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from gangsched._core.scheduler.queue.sorted_jobs cimport Entry, precedes, read_all, write_all
from gangsched._core.support.arena cimport Arena, Top, scratch


cdef Entry* merge_runs(Arena* arena, Entry* entries, int count) except NULL nogil:
    """Sorts into the queue's order, in one pass for each doubling of the runs that are in order already."""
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


cdef void merge(const Entry* first, const Entry* middle, const Entry* end, Entry* out) noexcept nogil:
    cdef const Entry* second = middle
    cdef bint later
    while first != middle and second != end:
        later = precedes(second, first)
        out[0] = (second if later else first)[0]
        out, first, second = out + 1, first + (not later), second + later
    memcpy(out, first, (middle - first) * sizeof(Entry))
    memcpy(out + (middle - first), second, (end - second) * sizeof(Entry))


cdef int rank_queue(JobTable* table) except -1 nogil:
    cdef Arena* arena = &table.state.arena
    cdef Top top = arena.top
    cdef int i, count = table.queue.count
    cdef Entry* entries = <Entry*>scratch(arena, count * sizeof(Entry))
    cdef double* scores = <double*>scratch(arena, count * sizeof(double))
    read_all(&table.queue, entries)
    for i in range(count):
        entries[i].key = 0
    entries = merge_runs(arena, entries, count)  # The user sees them by priority and then age.
    if count:
        table.score_queue(table.order_context, entries, count, scores)
    for i in range(count):
        entries[i].key = -scores[i]
    entries = merge_runs(arena, entries, count)
    for i in range(count):
        table.jobs[entries[i].job].rank = entries[i].key
    write_all(&table.queue, entries)
    arena.top = top
    return 0
