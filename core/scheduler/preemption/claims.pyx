"""The room promised to jobs for which others were stopped."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport Piece
from gangsched._core.cluster.availability cimport admits, first_misfit
from gangsched._core.cluster.state cimport READY, Plan, occupy, vacate
from gangsched._core.scheduler.cycle_state cimport foresee, refresh_offer
from gangsched._core.scheduler.job_table cimport CLAIM, PREEMPTION, START, JobTable, list_jobs
from gangsched._core.scheduler.quota.allowance cimport Allowance, covers_plan
from gangsched._core.scheduler.quota.limits cimport PROMISED, allowance_for, allowance_soon, enter_plan, is_limited
from gangsched._core.scheduler.quota.standing cimport has_fixed_tier
from gangsched._core.scheduler.starting cimport has_room, try_to_start
from gangsched._core.scheduler.timeline.reserving cimport note_claim
from gangsched._core.scheduler.timeline.windows cimport avoid_windows
from gangsched._core.scheduler.undo_log cimport decide


cdef int count_claim(Cycle* cycle, const Job* job, int sign) except -1 nogil:
    cdef JobTable* table = cycle.table
    if sign > 0:
        occupy(table.state, &cycle.soon, &job.claim.plan)
    else:
        vacate(table.state, &cycle.soon, &job.claim.plan)
    return enter_plan(table, job, &job.claim.plan, PROMISED, sign) if table.quotas else 0


cdef bint has_claim(const Job* job) noexcept nogil:
    return job.claim != NULL


cdef int still_stands(Cycle* cycle, const Job* job) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef const Plan* plan = &job.claim.plan
    cdef const uint64_t* open = table.state.marks[<int>READY]
    cdef const Piece* piece
    cdef Allowance allowance
    if is_limited(table, job):
        allowance_soon(table, job, NULL, False, &allowance)
        if not covers_plan(&allowance, plan):
            return False
    for piece in plan.pieces[:plan.count]:
        if piece.bits & ~job.request.roles[piece.role].filter.eligible[piece.word]:
            return False
    avoid_windows(&table.windows, table.state, job.team, table.now, table.now + job.estimate, &open)
    return first_misfit(table.state, &cycle.soon, plan, open) < 0


cdef int is_free(JobTable* table, const Job* job) except -1 nogil:
    cdef Allowance space
    cdef Allowance* allowance
    allowance_for(table, job, INFINITY, &space, &allowance)
    if allowance != NULL and not covers_plan(allowance, &job.claim.plan):
        return False
    return admits(table.state, &table.state.availability, &job.claim.plan)


cdef int honour_claims(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef int32_t* slots
    cdef int i, count = list_jobs(table, has_claim, table.census.claiming, &slots)
    cdef Job* job
    foresee(cycle)
    for i in range(count):
        job = &table.jobs[slots[i]]
        if not still_stands(cycle, job):
            decide(table, slots[i], CLAIM, PREEMPTION, NULL, NULL)
        elif is_free(table, job):
            decide(table, slots[i], START, PREEMPTION, &job.claim.plan, NULL)
            occupy(table.state, &cycle.soon, &job.allocation.plan)
        else:
            count_claim(cycle, job, 1)
            note_claim(&cycle.timeline, &job.claim.plan)
        table.state.arena.top = cycle.floor
    return refresh_offer(cycle)


cdef int start_elsewhere(Cycle* cycle, int slot) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef const Job* job = &table.jobs[slot]
    cdef Allowance space
    cdef Allowance* allowance
    if job.touched == table.cycles or not has_fixed_tier(table, job):
        return 0
    count_claim(cycle, job, -1)
    refresh_offer(cycle)
    allowance_for(table, job, table.now + job.estimate, &space, &allowance)
    if not (has_room(cycle, job.request) and try_to_start(cycle, slot, allowance)):
        count_claim(cycle, job, 1)
    return refresh_offer(cycle)
