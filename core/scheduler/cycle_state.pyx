"""What one pass over the queue knows so far."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from gangsched._core.bitmap.simd.kernels cimport kernels
from gangsched._core.cluster.availability cimport intersect
from gangsched._core.cluster.state cimport (
    READY, Allocation, State, availability_in, column, devices_size, occupy, vacate,
)
from gangsched._core.scheduler.job_table cimport FAIR, MULTIFACTOR, STOPPING, has_leavers
from gangsched._core.scheduler.queue.cursor cimport team_shares
from gangsched._core.scheduler.queue.multifactor cimport rank_by_factors
from gangsched._core.scheduler.quota.limits cimport LEAVING, enter_plan, is_limited, note_charge
from gangsched._core.scheduler.undo_log cimport decide


cdef inline int copy_room(Cycle* cycle, Availability* out) except -1 nogil:
    cdef JobTable* table = cycle.table
    return availability_in(&table.memory, table.state, out, &table.state.availability, table.ever_shared)


cdef int settle_order(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    if table.order == FAIR and not cycle.ordered:
        cycle.shares = team_shares(table, &table.memory)
    elif table.order == MULTIFACTOR and not cycle.ordered and table.queue.count > 1:
        rank_by_factors(table)
    cycle.ordered = True
    return 0


cdef int foresee(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef int slot = table.census.first if has_leavers(table) else -1
    cdef const Job* job
    cdef const Allocation* leaving
    if cycle.soon.idle != NULL:
        return 0
    copy_room(cycle, &cycle.soon)
    cycle.timeline.soon = &cycle.soon
    while slot >= 0:
        job = &table.jobs[slot]
        slot, leaving = job.in_census.next, job.allocation if job.status == STOPPING else job.surplus
        if leaving != NULL:
            vacate(table.state, &cycle.soon, &leaving.plan)
            note_leaving(cycle, job, &leaving.plan)
    return 0


cdef int note_leaving(Cycle* cycle, const Job* job, const Plan* plan) except -1 nogil:
    cdef JobTable* table = cycle.table
    return enter_plan(table, job, plan, LEAVING, 1) if is_limited(table, job) else 0


cdef int refresh_offer(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef State* state = table.state
    cycle.availability = &cycle.offer if table.census.claiming else &state.availability
    if table.census.claiming:
        if cycle.offer.idle == NULL:
            copy_room(cycle, &cycle.offer)
        else:
            memcpy(cycle.offer.idle, state.availability.idle, state.words * sizeof(uint64_t))
            if table.ever_shared:
                memcpy(cycle.offer.shared, state.availability.shared, state.words * sizeof(uint64_t))
                memcpy(cycle.offer.sharers, state.availability.sharers, column(state, 1) * 4)
                memcpy(cycle.offer.amounts, state.availability.amounts, column(state, state.resources) * 8)
                if cycle.offer.devices != NULL:
                    memcpy(cycle.offer.devices, state.availability.devices, devices_size(state))
        intersect(state, &cycle.offer, &cycle.soon)
    cycle.filter.free = kernels.count(state.marks[<int>READY], cycle.availability.idle, state.words)
    cycle.filter.refused = 0
    return 0


cdef int grant(Cycle* cycle, int slot, Kind kind, Cause cause, const Plan* plan, const Plan* taken) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef State* state = table.state
    decide(table, slot, kind, cause, plan, NULL)
    if cycle.soon.idle != NULL:
        occupy(state, &cycle.soon, taken)
    if cycle.availability != &state.availability:
        occupy(state, cycle.availability, taken)
    if is_limited(table, &table.jobs[slot]):
        note_charge(table, &table.jobs[slot], taken)
    if taken.need_count:
        cycle.filter.free = min(
            cycle.filter.free, kernels.count(state.marks[<int>READY], cycle.availability.idle, state.words)
        )
    else:
        cycle.filter.free -= taken.members
    return 0
