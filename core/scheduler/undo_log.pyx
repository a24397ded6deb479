"""What a pass changes."""

from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy

from gangsched._core.cluster.state cimport SPARE, Allocation, State, charge, drop, keep, mark_nodes, new_allocation
from gangsched._core.scheduler.eligibility cimport keep_admitted, undo_admitted
from gangsched._core.scheduler.job_table cimport (
    CLAIM, FAILURE, FAIR, MULTIFACTOR, RUNNING, START, STOP, STOPPING, Decision, Job, UndoLog, count_ahead, end_on,
    let_go,
    list_running, make_room_to_run, queue_entry, tally, unlist_running,
)
from gangsched._core.scheduler.queue.cursor cimport share_wanted
from gangsched._core.scheduler.queue.fair_tree cimport accrue
from gangsched._core.scheduler.queue.sorted_jobs cimport remove
from gangsched._core.support.memory cimport reserve


cdef inline int allocation_for(JobTable* table, const Job* job, const Plan* plan, Allocation** out) except -1 nogil:
    if plan != NULL:
        out[0] = new_allocation(table.state, plan, job.request.names, 2)
        out[0].scheduled = True
    return 0


cdef int decide(
    JobTable* table, int slot, Kind kind, Cause cause, const Plan* plan, const Plan* surplus
) except -1 nogil:
    cdef UndoLog* log = &table.log
    cdef Job* job = &table.jobs[slot]
    reserve(&log.decisions, &log.capacity, log.count + 1, sizeof(Decision))
    # Until they are the job's, the new allocations wait in the log, where `undo_pass` finds them after an error.
    allocation_for(table, job, plan, &log.unused[0])
    allocation_for(table, job, surplus, &log.unused[1])
    if kind == START:
        make_room_to_run(table)
    cdef Decision* decision = &log.decisions[log.count]
    decision.kind, decision.cause, decision.job, decision.before = kind, cause, slot, job[0]
    decision.members_before = keep(job.allocation).plan.members if job.allocation else 0
    decision.made[0], decision.made[1] = log.unused[0], log.unused[1]
    log.count += 1
    tally(table, job, -1)
    job.claim, job.touched = log.unused[0] if kind == CLAIM else NULL, table.cycles
    if kind == STOP:
        job.status = STOPPING
    elif kind != CLAIM:
        let_go(table, &job.allocation)
        job.allocation, job.status = log.unused[0], RUNNING
        count_ahead(table, plan, 1)
        charge(table.state, job.allocation)
    if surplus != NULL:
        job.surplus = log.unused[1]
        charge(table.state, job.surplus)
    if kind == START:
        job.started, job.ends = table.now, end_on(table, slot, plan)
        list_running(table, slot)
    if cause == FAILURE:
        job.lost = NULL
    tally(table, job, 1)
    log.unused[0] = log.unused[1] = NULL
    return 0


cdef void replace_spares(State* state, const uint64_t* nodes) noexcept nogil:
    memcpy(state.marks[<int>SPARE], nodes, state.words * sizeof(uint64_t))
    mark_nodes(state, SPARE, nodes, True)


cdef int set_spares(JobTable* table, const uint64_t* nodes) except -1 nogil:
    cdef State* state = table.state
    cdef UndoLog* log = &table.log
    if memcmp(nodes, state.marks[<int>SPARE], state.words * sizeof(uint64_t)) == 0:
        return 0
    if not log.spares_changed:
        reserve(&log.spares, &log.spares_capacity, state.words, sizeof(uint64_t))
        memcpy(log.spares, state.marks[<int>SPARE], state.words * sizeof(uint64_t))
        log.spares_changed = True
    replace_spares(state, nodes)
    return 0


cdef void keep_pass(JobTable* table) noexcept nogil:
    cdef Decision* decision
    cdef Job* job
    cdef double share
    cdef int32_t slot
    for decision in table.log.decisions[:table.log.count]:
        job = &table.jobs[decision.job]
        if decision.kind == START:
            remove(&table.queue, queue_entry(table, decision.job))
            if table.order == FAIR and job.team >= 0:
                share = share_wanted(table, job.request)
                table.teams[job.team].served += share
                table.served += share
        if decision.cause == FAILURE:
            free(decision.before.lost)
        drop(decision.before.allocation)
        drop(decision.before.claim)
    for slot in table.undated[:table.undated_count]:
        table.jobs[slot].undated = -1
    if table.admitted:
        keep_admitted(table)
    if table.order == MULTIFACTOR:
        accrue(&table.tree, table.now)
    table.log.count = table.undated_count = 0
    table.log.spares_changed = table.passing = False


cdef void undo(JobTable* table, const Decision* decision) noexcept nogil:
    cdef Job* job = &table.jobs[decision.job]
    tally(table, job, -1)
    if decision.kind == START:
        unlist_running(table, decision.job)
    if job.surplus != decision.before.surplus:
        let_go(table, &job.surplus)
    if job.allocation == decision.before.allocation:
        drop(job.allocation)
    else:
        let_go(table, &job.allocation)
        if decision.before.allocation != NULL:
            charge(table.state, decision.before.allocation)
    drop(job.claim)
    job[0] = decision.before
    tally(table, job, 1)


cdef void undo_pass(JobTable* table) noexcept nogil:
    cdef UndoLog* log = &table.log
    if not table.passing:
        return
    drop(log.unused[0])
    drop(log.unused[1])
    log.unused[0] = log.unused[1] = NULL
    while log.count:
        log.count -= 1
        undo(table, &log.decisions[log.count])
    undo_admitted(table)
    if log.spares_changed:
        replace_spares(table.state, log.spares)
    table.now, table.policy.random, table.state.commits = log.now, log.random, log.commits
    table.seen = table.settled = -1
    log.spares_changed = table.passing = False
