"""The order of the queue by a user's scores."""

from gangsched._core.scheduler.queue.sorted_jobs cimport Entry, read_all, sort_entries, write_all
from gangsched._core.support.arena cimport Arena, Top, scratch


cdef int rank_queue(JobTable* table) except -1 nogil:
    cdef Arena* arena = &table.state.arena
    cdef Top top = arena.top
    cdef int i, count = table.queue.count
    cdef Entry* entries = <Entry*>scratch(arena, count * sizeof(Entry))
    cdef double* scores = <double*>scratch(arena, count * sizeof(double))
    read_all(&table.queue, entries)
    for i in range(count):
        entries[i].key = 0
    entries = sort_entries(arena, entries, count)  # The user sees them by priority and then age.
    if count:
        table.score_queue(table.order_context, entries, count, scores)
    for i in range(count):
        entries[i].key = -scores[i]
    entries = sort_entries(arena, entries, count)
    for i in range(count):
        table.jobs[entries[i].job].rank = entries[i].key
    write_all(&table.queue, entries)
    arena.top = top
    return 0
