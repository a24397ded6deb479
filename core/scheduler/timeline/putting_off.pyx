"""Finds the reservations that cannot be put off."""

from libc.math cimport INFINITY

from gangsched._core.cluster.request cimport NodeFilter, Request
from gangsched._core.cluster.state cimport State
from gangsched._core.placement.query cimport FITS
from gangsched._core.scheduler.job_table cimport CONSERVATIVE, Job, is_open
from gangsched._core.scheduler.queue.cursor cimport next_entry
from gangsched._core.scheduler.queue.sorted_jobs cimport PARKED
from gangsched._core.scheduler.timeline.pools cimport gpus_for
from gangsched._core.scheduler.timeline.profile cimport Profile, earliest_span, first_below
from gangsched._core.scheduler.timeline.timeline cimport SHORTAGES, Pool

ctypedef struct Barrier:
    int needed
    double time


cdef double barrier_for(const Profile* profile, double now, double end, int needed) noexcept nogil:
    """A job that needs so much, and would run beyond this time even if it started now, cannot start before `end`."""
    if earliest_span(profile, now, 0, needed) >= end:
        return -INFINITY
    return first_below(profile, end, INFINITY, needed)


cdef const Entry* first_urgent(
    const Timeline* timeline, QueueCursor rest, const Entry* entry, int slot, double end
) noexcept nogil:
    cdef const JobTable* table = timeline.table
    cdef const Pool* pool = timeline.everywhere
    cdef Barrier barriers[SHORTAGES]
    cdef Barrier* barrier
    cdef const Job* job
    cdef int needed, left = table.depth - timeline.everywhere_count
    for barrier in barriers[:SHORTAGES]:
        barrier.needed = 0
    while entry.job != slot and left:
        job = &table.jobs[entry.job]
        if entry.whole_nodes != PARKED and (table.depth == CONSERVATIVE or is_open(table, job)):
            needed = entry.whole_nodes or -gpus_for(timeline, job.request)  # GPUs count down, to share the table.
            barrier = &barriers[<unsigned int>needed % SHORTAGES]
            if needed and barrier.needed != needed:
                barrier.needed = needed
                barrier.time = barrier_for(
                    &pool.spare if needed > 0 else &pool.gpus, table.now, end, max(needed, -needed)
                )
            if not (needed and table.now + entry.estimate > barrier.time) and is_open(table, job):
                return entry
            if table.depth != CONSERVATIVE:
                left -= surely_reserves(table.state, job.request)
        entry = next_entry(&rest)
    return NULL


cdef inline bint surely_reserves(const State* state, const Request* request) noexcept nogil:
    """Whether it is known to fit the empty cluster, and to be able to use any ready node."""
    cdef const NodeFilter* suits = request.roles.filter
    if suits.health != state.health or suits.count != state.ready:
        return False
    return request.bare.judged == state.health and request.bare.possible == FITS
