"""One pass of the scheduler: claims, repairs, spares, jobs within their team's guarantee, the queue, and growth."""

from libc.math cimport INFINITY, nextafter

from gangsched._core.cluster.state cimport State
from gangsched._core.scheduler.backfill cimport serve_queue
from gangsched._core.scheduler.cycle_state cimport Cycle, foresee, open_cycle
from gangsched._core.scheduler.guarantees cimport has_entitled_job, serve_guarantees
from gangsched._core.scheduler.job_table cimport CUSTOM, FAIR, WAITING, has_leavers, in_flux
from gangsched._core.scheduler.news cimport date_jobs
from gangsched._core.scheduler.preemption.claims cimport honour_claims
from gangsched._core.scheduler.preemption.victims cimport list_preemptible
from gangsched._core.scheduler.queue.cursor cimport team_shares
from gangsched._core.scheduler.queue.custom_order cimport rank_queue
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry
from gangsched._core.scheduler.repair.repair cimport grow_all, refill_spares, repair_all
from gangsched._core.scheduler.undo_log cimport begin_pass
from gangsched._core.scheduler.waking cimport next_drift
from gangsched._core.support.arena cimport empty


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
    if not table.shortcuts or table.windows.count:
        return nextafter(table.now, INFINITY)
    if table.queue.count and (table.order == CUSTOM or (table.order == FAIR and table.decided)):
        return nextafter(table.now, INFINITY)
    return next_drift(table) if cycle.timeline.timed or table.limits else INFINITY


cdef int run_pass(JobTable* table, double now) except -1 nogil:
    cdef State* state = table.state
    cdef Cycle cycle
    begin_pass(table, now)
    if table.seen == state.changes and now < table.review:
        return 0
    table.passes, table.cycles, table.patience.since = table.passes + 1, table.cycles + 1, 0
    empty(&table.memory)
    if table.undated_count:
        date_jobs(table)
    if table.order == CUSTOM:
        rank_queue(table)
    open_cycle(&cycle, table)
    cycle.shares = team_shares(table, &table.memory) if table.order == FAIR else NULL
    cdef bint was_in_flux = in_flux(table)
    if table.census.claiming:
        honour_claims(&cycle)
    if table.census.damaged:
        repair_all(&cycle)
    if table.spares:
        refill_spares(&cycle)
    if has_leavers(table):
        foresee(&cycle)
    if table.quotas:
        serve_guarantees(&cycle)
    serve_queue(&cycle)
    if may_allow_more(&cycle, was_in_flux):
        table.again = True
    if table.census.undersized and table.growth and not (cycle.blocked or table.census.claiming or table.census.stopping):
        grow_all(&cycle)
    state.arena.top, table.decided = cycle.floor, table.log.count > 0
    table.seen, table.review = -1 if table.again else state.changes, next_review(&cycle)
    return 0
