"""The room promised to jobs for which others were stopped."""

from libc.stdint cimport int32_t

from gangsched._core.cluster.availability cimport admits
from gangsched._core.cluster.state cimport Plan, State, occupy, vacate
from gangsched._core.cluster.usage cimport charge_of
from gangsched._core.scheduler.cycle_state cimport allowance_of, foresee, refresh_offer
from gangsched._core.scheduler.job_table cimport CLAIM, PREEMPTION, START, JobTable, decide, list_jobs, team_of
from gangsched._core.scheduler.quota.teams cimport Amounts, add_charge


cdef void count_claim(Cycle* cycle, const Job* job, int sign) noexcept nogil:
    cdef JobTable* table = cycle.table
    if sign > 0:
        occupy(table.state, &cycle.soon, &job.claim.plan)
    else:
        vacate(table.state, &cycle.soon, &job.claim.plan)
    if table.quotas and job.team >= 0:
        add_charge(table.state, &team_of(table, job).promised, &job.claim.plan, sign)


cdef bint has_claim(const Job* job) noexcept nogil:
    return job.claim != NULL


cdef bint is_covered(const Cycle* cycle, const Job* job, bint guaranteed) noexcept nogil:
    cdef State* state = cycle.table.state
    cdef Amounts space
    cdef int i
    if allowance_of(cycle, job, guaranteed, &space) != NULL:
        for i in range(state.resources):
            if charge_of(state, &job.claim.plan, i) > space.of[i]:
                return False
    return True


cdef int still_stands(Cycle* cycle, const Job* job) except -1 nogil:
    cdef State* state = cycle.table.state
    cdef const Plan* plan = &job.claim.plan
    cdef int i
    if not is_covered(cycle, job, False):
        return False
    for i in range(plan.count):
        if plan.pieces[i].bits & ~job.request.roles[plan.pieces[i].role].filter.eligible[plan.pieces[i].word]:
            return False
    return admits(state, &cycle.soon, plan)


cdef int honour_claims(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef int32_t* slots
    cdef int i, count = list_jobs(table, &table.queue, has_claim, &slots)
    cdef Job* job
    foresee(cycle)
    for i in range(count):
        job = &table.jobs[slots[i]]
        if not still_stands(cycle, job):
            decide(table, slots[i], CLAIM, PREEMPTION, NULL, NULL)
        elif admits(table.state, &table.state.availability, &job.claim.plan):
            decide(table, slots[i], START, PREEMPTION, &job.claim.plan, NULL)
            occupy(table.state, &cycle.soon, &job.allocation.plan)
        else:
            count_claim(cycle, job, 1)
    return refresh_offer(cycle)
