"""What one pass over the queue knows so far."""

from libc.string cimport memcpy, memset

from gangsched._core.bitmap.simd.kernels cimport ANDNOT, kernels
from gangsched._core.cluster.availability cimport intersect
from gangsched._core.cluster.request cimport usable
from gangsched._core.cluster.state cimport READY, State, column, copy_availability, occupy, scratch_bits, vacate
from gangsched._core.scheduler.job_table cimport STOPPING, decide, team_of
from gangsched._core.scheduler.quota.teams cimport Team, add_least_charge, allowance, covers


cdef void forget_promises(JobTable* table) noexcept nogil:
    cdef Team* team
    for team in table.teams[:table.team_count]:
        memset(&team.promised, 0, table.state.resources * sizeof(team.promised.of[0]))


cdef int foresee(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef Job* job
    if cycle.soon.idle != NULL:
        return 0
    cycle.columns = table.ever_shared
    copy_availability(table.state, &cycle.soon, &table.state.availability, cycle.columns)
    cycle.floor = table.state.arena.top
    for job in table.jobs[:table.slots if table.census.stopping or table.census.shrinking else 0]:
        if job.status == STOPPING:
            vacate(table.state, &cycle.soon, &job.allocation.plan)
        if job.surplus != NULL:
            vacate(table.state, &cycle.soon, &job.surplus.plan)
    return 0


cdef int refresh_offer(Cycle* cycle) except -1 nogil:
    cdef State* state = cycle.table.state
    cycle.availability = &cycle.offer if cycle.table.census.claiming else &state.availability
    if cycle.table.census.claiming:
        if cycle.offer.idle == NULL:
            copy_availability(state, &cycle.offer, &state.availability, cycle.columns)
            cycle.floor = state.arena.top
        memcpy(cycle.offer.idle, state.availability.idle, state.words * sizeof(uint64_t))
        if cycle.columns:
            memcpy(cycle.offer.shared, state.availability.shared, state.words * sizeof(uint64_t))
            memcpy(cycle.offer.sharers, state.availability.sharers, column(state, 1) * 4)
            memcpy(cycle.offer.amounts, state.availability.amounts, column(state, state.resources) * 8)
        intersect(state, &cycle.offer, &cycle.soon)
    cycle.filter.free = kernels.count(state.marks[<int>READY], cycle.availability.idle, state.words)
    return 0


cdef int grant(Cycle* cycle, int slot, Kind kind, Cause cause, const Plan* plan, const Plan* taken) except -1 nogil:
    cdef State* state = cycle.table.state
    decide(cycle.table, slot, kind, cause, plan, NULL)
    if cycle.soon.idle != NULL:
        occupy(state, &cycle.soon, taken)
    if cycle.availability != &state.availability:
        occupy(state, cycle.availability, taken)
    if taken.need_count:
        cycle.filter.free = min(
            cycle.filter.free, kernels.count(state.marks[<int>READY], cycle.availability.idle, state.words)
        )
    else:
        cycle.filter.free -= taken.members
    return 0


cdef Amounts* allowance_of(const Cycle* cycle, const Job* job, bint guaranteed, Amounts* space) noexcept nogil:
    cdef const Team* team = team_of(cycle.table, job)
    if team == NULL or not (team.limited or guaranteed):
        return NULL
    allowance(cycle.table.state, team, guaranteed, space)
    return space


cdef bint within_limit(const Cycle* cycle, const Job* job) noexcept nogil:
    cdef Amounts space
    return allowance_of(cycle, job, False, &space) == NULL or covers(cycle.table.state, &space, job.request)


cdef void promise(Cycle* cycle, const Job* job) noexcept nogil:
    if cycle.table.quotas and job.team >= 0:
        add_least_charge(cycle.table.state, &team_of(cycle.table, job).promised, job.request)


cdef int fence_off(Cycle* cycle, const Request* request) except -1 nogil:
    cdef State* state = cycle.table.state
    cdef int i
    if cycle.allowed == NULL:
        cycle.allowed = scratch_bits(state, state.marks[<int>READY])
        cycle.floor = state.arena.top
    for i in range(request.role_count):
        kernels.combine(ANDNOT, cycle.allowed, cycle.allowed, usable(state, request.roles[i].filter), state.words)
    cycle.fenced_resources |= request.resources
    cycle.filter.free = kernels.count(cycle.allowed, cycle.availability.idle, state.words)
    return 0
