"""When a pass may decide something although the host has had no news."""

from libc.math cimport nextafter
from libc.stdint cimport INT64_MAX

from gangsched._core.cluster.state cimport Availability, State, all_available
from gangsched._core.placement.query cimport NO, Query, query_for
from gangsched._core.scheduler.job_table cimport CUSTOM, FAIR, Job, has_direct_placements, has_work
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk
from gangsched._core.scheduler.quota.allowance cimport fits_within
from gangsched._core.scheduler.quota.limits cimport is_limited
from gangsched._core.scheduler.quota.standing cimport fits_a_guarantee
from gangsched._core.scheduler.timeline.windows cimport Window, avoid_windows, bars, next_window_end
from gangsched._core.support.arena cimport Top
from gangsched._core.support.interrupt cimport step_patiently


cdef double next_drift(const JobTable* table) noexcept nogil:
    cdef Chunk* chunk
    cdef const Entry* entry
    if table.default_estimate < INFINITY and has_direct_placements(table):
        return nextafter(table.now, INFINITY)
    for chunk in table.running.chunks[:table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            if entry.key > table.now:
                return entry.key
            # A reservation that waits for this job slides, past later ones or into a window.
            if table.depth > 1 or next_window_end(&table.windows, table.now) < INFINITY or has_endless_window(table):
                return nextafter(table.now, INFINITY)
    return INFINITY


cdef bint has_endless_window(const JobTable* table) noexcept nogil:
    cdef const Window* window
    for window in table.windows.windows[:table.windows.count]:
        if window.end == INFINITY and window.start > table.now:
            return True
    return False


cdef double barred_from(const JobTable* table, const Job* job) noexcept nogil:
    """No later than when one more window, or a reservation of its team's limit, would bar the job if it started."""
    cdef const Window* window
    cdef double time = INFINITY
    cdef const Entry* ending = NULL
    if is_limited(table, job) and table.depth > 0:
        ending = entry_at(&table.running, place_after(&table.running, nextafter(table.now + job.estimate, -INFINITY)))
    if ending != NULL and ending.key < INFINITY and job.claim == NULL:
        time = max(ending.key - job.estimate, nextafter(table.now, INFINITY))
    for window in table.windows.windows[:table.windows.count]:
        if not bars(
            window, job.team, table.now, table.now + job.estimate
        ) and bars(window, job.team, table.now, INFINITY):
            time = min(time, max(window.start - job.estimate, nextafter(table.now, INFINITY)))
    return time


cdef void find_lowest(JobTable* table) noexcept nogil:
    cdef Chunk* chunk
    cdef const Entry* entry
    table.lowest = INT64_MAX
    for chunk in table.running.chunks[:table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            if table.jobs[entry.job].preemptible:
                table.lowest = min(table.lowest, table.jobs[entry.job].priority)


cdef int has_a_chance(JobTable* table, const Job* job) except -1 nogil:
    """Whether another job's turn or reservation may be all that it waits for."""
    cdef State* state = table.state
    cdef Top top = state.arena.top
    cdef Availability vacant = all_available(state)
    cdef bint preempts = table.preemption and job.preempts and (
        job.priority > table.lowest or fits_a_guarantee(table, job)
    )
    cdef Query query = query_for(state, job.request, &vacant if preempts else &state.availability, NULL)
    step_patiently(&table.patience)
    avoid_windows(&table.windows, state, job.team, table.now, table.now + job.estimate, &query.allowed)
    cdef bint chance = fits_within(&query, NULL) != NO
    state.arena.top = top
    return chance


cdef int find_wake(JobTable* table, double* out) except -1 nogil:
    cdef Chunk* chunk
    cdef const Entry* entry
    cdef const Job* job
    cdef double barred = INFINITY
    cdef bint chance = False
    out[0] = INFINITY
    if not has_work(table):
        return 0
    if table.seen != table.state.changes:
        out[0] = table.now
        return 0
    if table.queue.count or (table.census.undersized and table.growth) or table.census.damaged:
        out[0] = next_window_end(&table.windows, table.now)
    out[0] = min(out[0], next_alarm(table, table.now))
    find_lowest(table)
    for chunk in table.queue.chunks[:table.queue.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            job = &table.jobs[entry.job]
            barred = min(barred, barred_from(table, job))
            if job.claim != NULL:
                out[0] = min(out[0], barred_from(table, job))
            chance = chance or (table.queue.count > 1 and has_a_chance(table, job))
    if chance and (table.order >= CUSTOM or (table.order == FAIR and table.decided)):
        out[0] = nextafter(table.now, INFINITY)
    elif chance:
        out[0] = min(out[0], barred, next_drift(table) if table.depth > 0 else INFINITY)
    elif table.census.undersized and table.growth and table.queue.count:  # A job that turns aside lets others grow.
        out[0] = min(out[0], barred if has_endless_window(table) else INFINITY)
    if table.census.undersized and table.growth and table.limits and table.queue.count:
        out[0] = min(out[0], next_drift(table))
    return 0
