"""Plays a scheduler forward by the estimates."""

from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int64_t

from gangsched._core.cluster.state cimport State, release
from gangsched._core.scheduler.cycle cimport run_pass
from gangsched._core.scheduler.job_table cimport (
    FAIR, HELD, START, STOPPING, WAITING, Decision, Job, has_direct_placements, has_leavers, note_news,
)
from gangsched._core.scheduler.news cimport confirm, finish
from gangsched._core.scheduler.preemption.victims cimport list_preemptible
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry, last_entry
from gangsched._core.scheduler.timeline.reserving cimport could_ever_start, reserve_for
from gangsched._core.scheduler.timeline.timeline cimport Reservation, Timeline, open_timeline
from gangsched._core.scheduler.timeline.windows cimport next_window_end
from gangsched._core.scheduler.undo_log cimport keep_pass
from gangsched._core.scheduler.waking cimport next_alarm
from gangsched._core.support.arena cimport empty
from gangsched._core.support.interrupt cimport Patience, step_patiently

ctypedef struct Forecast:
    JobTable* table
    double now
    double* starts  # NaN for a job that waited at first and has yet to start.
    Py_ssize_t left
    Patience patience
    double direct_end  # Of the placements that are not the scheduler's.


cdef inline double first_end(const JobTable* table) noexcept nogil:
    return table.running.chunks[0].entries.key if table.running.count else INFINITY


cdef void release_direct(JobTable* table) noexcept nogil:
    cdef State* state = table.state
    cdef Job* job
    cdef Py_ssize_t i
    for job in table.jobs[:table.slots]:
        if job.allocation != NULL:
            job.allocation.scheduled = True
    for i in range(state.allocation_count - 1, -1, -1):
        if not state.allocations[i].scheduled:
            release(state, state.allocations[i])


cdef int bring_news(Forecast* run) except -1 nogil:
    """Returns whether there was any."""
    cdef JobTable* table = run.table
    cdef int64_t changes = table.state.changes
    cdef int following, slot = table.census.first if has_leavers(table) else -1
    while slot >= 0:
        following = table.jobs[slot].in_census.next
        if table.jobs[slot].status == STOPPING or table.jobs[slot].surplus != NULL:
            confirm(table, slot)
        slot = following
    while first_end(table) <= run.now:
        finish(table, table.running.chunks[0].entries.job)
    if run.direct_end <= run.now:
        release_direct(table)
        run.direct_end = INFINITY
    return table.state.changes != changes


cdef int settle(Forecast* run) except -1 nogil:
    cdef JobTable* table = run.table
    cdef const Decision* decision
    while True:
        run_pass(table, run.now)
        for decision in table.log.decisions[:table.log.count]:
            if decision.kind == START and isnan(run.starts[decision.job]):
                run.starts[decision.job], run.left = run.now, run.left - 1
        keep_pass(table)
        step_patiently(&run.patience)
        if not (table.again or bring_news(run)):
            return 0


cdef int keeps_to_its_plan(JobTable* table) except -1 nogil:
    """Whether each pass would make the same reservations, if they are all counts."""
    if table.depth < table.queue.count or table.depth <= 1 or table.order >= FAIR or not table.shortcuts:
        return False
    if table.quotas or table.spares or table.census.first >= 0 or has_direct_placements(table):
        return False
    if table.deferred.count or table.dependency_count:
        return False
    if not table.preemption:
        return True
    cdef int priority = table.queue.chunks[0].entries.priority
    if priority > table.lowest:
        list_preemptible(table)
    return priority <= table.lowest and priority == last_entry(&table.queue).priority


cdef int read_reservations(Forecast* run) except -1 nogil:
    """Returns whether that was enough."""
    cdef JobTable* table = run.table
    cdef Chunk* chunk
    cdef const Entry* entry
    cdef const Job* job
    cdef const Reservation* reservation
    cdef Timeline timeline
    empty(&table.memory)
    open_timeline(&timeline, table)
    for chunk in table.queue.chunks[:table.queue.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            job = &table.jobs[entry.job]
            if not could_ever_start(table, job):
                continue
            if not (job.request.bare.plain and job.request.min_size == job.request.size and job.estimate > 0):
                return False
            reserve_for(&timeline, entry.job, NULL)
            reservation = timeline.newest
            if timeline.bound or timeline.unfenced or reservation.start + job.estimate == reservation.start:
                return False
    reservation = timeline.newest
    while reservation != NULL:
        if isnan(run.starts[reservation.job]):
            run.starts[reservation.job] = reservation.start
        reservation = reservation.earlier
    return True


cdef int forecast(JobTable* table, double now, int depth, double* starts) except -1 nogil:
    cdef Forecast run = Forecast(table, now, starts, 0, Patience(0, 0), INFINITY)
    cdef int slot
    for slot in range(table.slots):
        starts[slot] = NAN if table.jobs[slot].status == WAITING and not table.jobs[slot].aside & HELD else INFINITY
        run.left += isnan(starts[slot])
    if has_direct_placements(table):
        run.direct_end = now + table.default_estimate
    bring_news(&run)
    settle(&run)
    if run.left and keeps_to_its_plan(table) and read_reservations(&run):
        run.left = 0
    cdef bint shallower = depth < min(table.depth, run.left)
    if shallower:
        table.depth = depth
        note_news(table)
    while run.left:
        run.now = min(first_end(table), run.direct_end, next_window_end(&table.windows, run.now))
        run.now = min(run.now, next_alarm(table, table.now))
        if run.now == INFINITY:
            break
        bring_news(&run)
        settle(&run)
    for slot in range(table.slots):
        if isnan(starts[slot]):
            starts[slot] = INFINITY
    return shallower
