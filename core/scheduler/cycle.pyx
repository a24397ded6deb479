"""One pass of the scheduler: claims, repairs, spares, jobs within their team's guarantee, the queue, and growth."""

from libc.math cimport INFINITY, nextafter
from libc.stdint cimport INT32_MAX

from gangsched._core.cluster.state cimport State
from gangsched._core.scheduler.backfill cimport serve_appended, serve_queue
from gangsched._core.scheduler.cycle_state cimport Cycle, foresee, open_cycle, settle_order
from gangsched._core.scheduler.eligibility cimport admit_eligible
from gangsched._core.scheduler.guarantees cimport has_entitled_job, serve_guarantees
from gangsched._core.scheduler.job_table cimport CUSTOM, FAIR, MULTIFACTOR, WAITING, has_leavers, in_flux
from gangsched._core.scheduler.news cimport date_jobs
from gangsched._core.scheduler.preemption.claims cimport honour_claims
from gangsched._core.scheduler.preemption.victims cimport list_preemptible
from gangsched._core.scheduler.queue.custom_order cimport rank_queue
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry, Place, end_of, entry_before, step_back
from gangsched._core.scheduler.repair.repair cimport grow_all, refill_spares, repair_all, start_as_repair
from gangsched._core.scheduler.timeline.reserving cimport note_room
from gangsched._core.scheduler.undo_log cimport begin_pass
from gangsched._core.scheduler.waking cimport next_alarm, next_drift
from gangsched._core.support.arena cimport empty, scratch


cdef int outranks_a_running_job(JobTable* table) except -1 nogil:
    """Whether the first job that still waits has a higher priority than one that could be preempted."""
    cdef Chunk* chunk
    cdef const Entry* entry
    if not table.preemption:
        return False
    for chunk in table.queue.chunks[:table.queue.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            if table.jobs[entry.job].status == WAITING:
                if entry.priority > table.lowest:
                    list_preemptible(table)
                return entry.priority > table.lowest
    return False


cdef inline int may_allow_more(const Cycle* cycle, bint was_in_flux) except -1 nogil:
    """Whether the decisions so far may help a job that this pass has been past.

    A plain start only takes room. But it can also make a team's other jobs borrowers or take them over its limit, end
    a claim, move reserved nodes, or steer a heuristic to nodes that it had passed over. What it does to the order is
    left to `next_review`.
    """
    cdef const JobTable* table = cycle.table
    if not table.log.count:
        return False
    if was_in_flux or in_flux(table):
        return True
    if table.queue.count <= table.log.count:
        return False
    if table.order >= FAIR:  # Another pass would see another order, so no short cut may bear on whether there is one.
        return table.quotas or outranks_a_running_job(cycle.table)
    if cycle.doubted_at < table.log.count or cycle.timeline.bound != NULL:
        return True
    if table.quotas and (table.limits or has_entitled_job(table)):
        return True
    return (table.quotas or table.depth > 1 or not table.all_plain) and outranks_a_running_job(cycle.table)


cdef inline double next_review(const Cycle* cycle) noexcept nogil:
    """The first time at which a pass might decide otherwise with no news."""
    cdef const JobTable* table = cycle.table
    # As time passes, a job may come to outlast a window's start or the reservation of its team's limit.
    if not table.shortcuts or table.windows.count or (table.limits and table.queue.count > 1):
        return nextafter(table.now, INFINITY)
    if table.queue.count and (table.order >= CUSTOM or (table.order == FAIR and table.decided)):
        return nextafter(table.now, INFINITY)
    if table.depth > 1 and cycle.timeline.earliest <= table.now:  # That reservation slides.
        return nextafter(table.now, INFINITY)
    return min(next_drift(table) if cycle.timeline.timed or table.limits else INFINITY, next_alarm(table, table.now))


cdef inline bint may_carry_on(JobTable* table, Place* first) noexcept nogil:
    """Whether a new pass would only repeat the last, until it came to the jobs that have been submitted since."""
    cdef const Cycle* cycle = <Cycle*>table.cycle
    cdef const Entry* entry
    cdef int _job
    if cycle == NULL or table.settled != table.state.changes or table.now >= table.review:
        return False
    first[0] = end_of(&table.queue)
    for _job in range(table.appended):
        entry = entry_before(&table.queue, first[0])
        if entry == NULL or entry.serial < table.serial - table.appended:
            return False
        if table.preemption and entry.priority > table.lowest:
            return False
        step_back(&table.queue, first)
    return table.ever_shared == cycle.ever_shared and not (table.quotas and has_entitled_job(table))


cdef inline bint is_worth_keeping(const Cycle* cycle) noexcept nogil:
    cdef const JobTable* table = cycle.table
    if not (cycle.blocked and table.shortcuts) or table.order >= FAIR or table.windows.count or in_flux(table):
        return False
    return not table.rationed and (cycle.timeline.all_everywhere or cycle.timeline.newest == NULL)


cdef int carry_on(Cycle* cycle, Place first) except -1 nogil:
    cdef JobTable* table = cycle.table
    cycle.floor, cycle.filter.now = table.state.arena.top, table.now
    if cycle.doubted_at < INT32_MAX:
        cycle.doubted_at = 0
    if cycle.timeline.was.idle != NULL:
        note_room(&cycle.timeline)
    return serve_appended(cycle, first)


cdef int begin_cycle(Cycle* cycle, JobTable* table) except -1 nogil:
    if table.order == CUSTOM:
        rank_queue(table)
    open_cycle(cycle, table)
    if table.order >= FAIR and (
        in_flux(table) or (table.quotas and (table.order != MULTIFACTOR or has_entitled_job(table)))
    ):
        settle_order(cycle)
    if table.census.claiming:
        honour_claims(cycle)
    if table.census.damaged:
        repair_all(cycle)
    if table.spares and table.spares_full != table.state.health:
        refill_spares(cycle)
    if has_leavers(table):
        foresee(cycle)
    if table.quotas:
        serve_guarantees(cycle)
    return serve_queue(cycle)


cdef inline int admit_jobs(JobTable* table) except -1 nogil:
    table.passes, table.patience.since = table.passes + 1, 0
    if table.met >= 0 or table.deferred.count:
        admit_eligible(table)
    if table.undated_count:
        date_jobs(table)
    return 0


cdef inline Cycle* new_cycle(JobTable* table) except NULL nogil:
    empty(&table.memory)
    table.cycles, table.cycle = table.cycles + 1, NULL
    return <Cycle*>scratch(&table.memory, sizeof(Cycle))


cdef int run_repair_pass(JobTable* table, int slot, double now) except -1 nogil:
    begin_pass(table, now)
    admit_jobs(table)
    cdef Cycle* cycle = new_cycle(table)
    open_cycle(cycle, table)
    if table.census.claiming:
        honour_claims(cycle)
    start_as_repair(cycle, slot)
    table.state.arena.top, table.again, table.appended = cycle.floor, True, 0
    table.seen = table.settled = -1
    return 0


cdef int run_pass(JobTable* table, double now) except -1 nogil:
    cdef State* state = table.state
    cdef Cycle* cycle = <Cycle*>table.cycle
    cdef bint was_in_flux = in_flux(table)
    cdef Place first
    begin_pass(table, now)
    if table.seen == state.changes and now < table.review:
        return 0
    admit_jobs(table)
    if may_carry_on(table, &first):
        carry_on(cycle, first)
    else:
        cycle = new_cycle(table)
        begin_cycle(cycle, table)
    if may_allow_more(cycle, was_in_flux):
        table.again = True
    if table.census.undersized and table.growth:
        if not (cycle.blocked or table.census.claiming or table.census.stopping):
            grow_all(cycle)
    state.arena.top, table.decided, table.appended = cycle.floor, table.log.count > 0, 0
    table.seen = table.settled = -1 if table.again else state.changes
    table.review, table.cycle = next_review(cycle), cycle if is_worth_keeping(cycle) else NULL
    return 0
