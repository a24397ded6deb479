"""What a pass does for the jobs that already run."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from gangsched._core.bitmap.simd.kernels cimport AND, ANDNOT, clear_bit, kernels, set_bit
from gangsched._core.cluster.state cimport (
    CORDONED, READY, SPARE, Availability, Plan, State, bits_in, copy_availability, leading_zeros, occupy, scratch_bits,
    vacate,
)
from gangsched._core.placement.query cimport FITS, Query
from gangsched._core.scheduler.cycle_state cimport grant, note_leaving, refresh_offer
from gangsched._core.scheduler.job_table cimport (
    FAILURE, REPAIR, RESIZE, ROOM, RUNNING, STOP, Job, JobTable, is_open, list_jobs, tally,
)
from gangsched._core.scheduler.placing_job cimport query_of_job
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.quota.limits cimport allowance_for
from gangsched._core.scheduler.quota.meters cimport add_charge, metered
from gangsched._core.scheduler.repair.extend cimport extend
from gangsched._core.scheduler.repair.segments cimport LOST, PART, WHOLE, Segments, join, members_of, split
from gangsched._core.scheduler.starting cimport has_room, try_to_start
from gangsched._core.scheduler.timeline.windows cimport avoid_windows
from gangsched._core.scheduler.undo_log cimport decide, set_spares
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.interrupt cimport step_patiently


cdef bint is_damaged(const Job* job) noexcept nogil:
    return job.lost != NULL and job.status == RUNNING


cdef int note_departure(Cycle* cycle, const Plan* plan) except -1 nogil:
    if cycle.soon.idle != NULL:
        vacate(cycle.table.state, &cycle.soon, plan)
    return 0


cdef int query_beside(Cycle* cycle, const Job* job, const Availability* availability, Query* out) except -1 nogil:
    """For more members of a job that runs."""
    cdef JobTable* table = cycle.table
    out[0] = query_of_job(table, job - table.jobs, availability)
    return avoid_windows(&table.windows, table.state, job.team, table.now, job.ends, &out.allowed)


cdef int replace_lost(Cycle* cycle, int slot, const Segments* segments, const Plan* lost) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef Job* job = &table.jobs[slot]
    cdef int64_t* wanted = <int64_t*>scratch(&table.state.arena, job.request.role_count * sizeof(int64_t))
    cdef Query query
    cdef Allowance space
    cdef Allowance* allowed
    cdef Plan added, repaired
    cdef int i
    query_beside(cycle, job, cycle.availability, &query)
    allowance_for(table, job, job.ends, &space, &allowed)
    for i in range(job.request.role_count):
        wanted[i] = members_of(segments, i, LOST)
    if allowed != NULL:
        for i in range(table.meters.count):  # Even a team that is over its limit may replace what it lost.
            allowed.left.of[i] = max(allowed.left.of[i], 0) + metered(&table.meters, lost, i)
    table.attempts += 1
    cdef uint64_t random = table.policy.random
    if extend(&query, segments, wanted, False, allowed, &added) != FITS:
        table.policy.random = random  # Or else it would matter how often this is tried.
        return False
    join(table.state, job.request, segments, WHOLE | PART, &added, &repaired)
    grant(cycle, slot, REPAIR, FAILURE, &repaired, &added)
    note_departure(cycle, lost)
    return True


cdef int repair(Cycle* cycle, int slot) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef State* state = table.state
    cdef Job* job = &table.jobs[slot]
    cdef uint64_t* nodes = scratch_bits(state, NULL)
    cdef Segments segments
    cdef Plan kept, lost
    cdef int i
    memcpy(nodes, job.lost.bits, job.lost.words * sizeof(uint64_t))
    split(state, job.request, &job.allocation.plan, nodes, &segments)
    join(state, job.request, &segments, LOST, NULL, &lost)
    if not lost.members:
        tally(table, job, -1)
        free(job.lost)
        job.lost = NULL
        tally(table, job, 1)
        return 0
    # One `stopped` answers one decision, so a job that owes one gets no other that needs one.
    if replace_lost(cycle, slot, &segments, &lost) or job.surplus != NULL:
        return 0
    for i in range(job.request.role_count):
        if members_of(&segments, i, WHOLE) < job.request.roles[i].min_size:
            decide(table, slot, STOP, FAILURE, NULL, NULL)
            if cycle.soon.idle != NULL:
                note_leaving(cycle, job, &job.allocation.plan)
            return note_departure(cycle, &job.allocation.plan)
    join(state, job.request, &segments, WHOLE, NULL, &kept)
    join(state, job.request, &segments, LOST | PART, NULL, &lost)
    note_departure(cycle, &job.allocation.plan)
    if cycle.soon.idle != NULL:
        occupy(state, &cycle.soon, &kept)
        note_leaving(cycle, job, &lost)
    return decide(table, slot, RESIZE, FAILURE, &kept, &lost)


cdef uint64_t* offer_spares(JobTable* table) except NULL nogil:
    """Returns them, for `take_back_spares`."""
    cdef uint64_t* spares = bits_in(&table.memory, table.state, table.state.marks[<int>SPARE])
    if table.spares:
        set_spares(table, scratch_bits(table.state, NULL))
    return spares


cdef int take_back_spares(Cycle* cycle, uint64_t* spares) except -1 nogil:
    cdef State* state = cycle.table.state
    kernels.combine(AND, spares, spares, state.availability.idle, state.words)
    set_spares(cycle.table, spares)
    return refresh_offer(cycle)


cdef int repair_all(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef int32_t* slots
    cdef int i, count = list_jobs(table, is_damaged, table.census.damaged, &slots)
    cdef uint64_t* spares = offer_spares(table)
    for i in range(count):
        step_patiently(&table.patience)
        repair(cycle, slots[i])
        if table.census.claiming:  # It may have left a node that has since recovered.
            refresh_offer(cycle)
        table.state.arena.top = cycle.floor
    return take_back_spares(cycle, spares)


cdef int start_as_repair(Cycle* cycle, int slot) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef Job* job = &table.jobs[slot]
    if not is_open(table, job) or job.aside:
        return 0
    cdef uint64_t* spares = offer_spares(table)
    refresh_offer(cycle)
    if has_room(cycle, job.request):
        try_to_start(cycle, slot, NULL)
    return take_back_spares(cycle, spares)


cdef int refill_spares(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef State* state = table.state
    cdef uint64_t* spares = scratch_bits(state, state.marks[<int>SPARE])
    cdef uint64_t* idle = scratch_bits(state, state.marks[<int>READY])
    cdef int mark, node, word = state.words - 1
    for mark in range(<int>CORDONED, <int>SPARE):
        kernels.combine(ANDNOT, spares, spares, state.marks[mark], state.words)
    kernels.combine(AND, idle, idle, cycle.availability.idle, state.words)
    if table.spare_nodes != NULL:
        kernels.combine(AND, idle, idle, table.spare_nodes, state.words)
    cdef int lacking = min(
        table.spares - kernels.count(spares, spares, state.words), kernels.count(idle, idle, state.words)
    )
    while lacking > 0:
        node = 64 * word + 63 - leading_zeros(idle[word]) if idle[word] else -1
        if node < 0:
            word -= 1
        else:
            clear_bit(idle, node)
            set_bit(spares, node)
            lacking -= 1
    set_spares(table, spares)
    if table.shortcuts and kernels.count(spares, spares, state.words) >= table.spares:
        table.spares_full = state.health
    return refresh_offer(cycle)


cdef bint is_undersized(const Job* job) noexcept nogil:
    return job.status == RUNNING and job.allocation.plan.members < job.request.size and not (job.surplus or job.lost)


cdef int grow(Cycle* cycle, int slot) except -1 nogil:
    """Role by role, as at its start."""
    cdef JobTable* table = cycle.table
    cdef State* state = table.state
    cdef Job* job = &table.jobs[slot]
    cdef size_t size = job.request.role_count * sizeof(int64_t)
    cdef int64_t* wanted = <int64_t*>memset(scratch(&state.arena, size), 0, size)
    cdef Allowance space
    cdef Allowance* allowed
    cdef Plan added, grown = job.allocation.plan, taken = Plan(NULL, NULL, 0, 0, 0)
    cdef Segments segments, earlier
    cdef Availability availability
    cdef Query query
    cdef uint64_t random = table.policy.random
    cdef int i
    allowance_for(table, job, job.ends, &space, &allowed)
    copy_availability(state, &availability, cycle.availability, job.request.need_count != 0)
    for i in range(job.request.role_count):
        split(state, job.request, &grown, NULL, &segments)
        wanted[i] = job.request.roles[i].size - members_of(&segments, i, WHOLE)
        query_beside(cycle, job, &availability, &query)
        if wanted[i] and extend(&query, &segments, wanted, True, allowed, &added) == FITS:
            occupy(state, &availability, &added)
            if allowed != NULL:
                add_charge(&table.meters, &allowed.left, &added, -1)
            join(state, job.request, &segments, WHOLE, &added, &grown)
            split(state, job.request, &taken, NULL, &earlier)
            join(state, job.request, &earlier, WHOLE, &added, &taken)
        wanted[i] = 0
    if taken.members:
        grant(cycle, slot, RESIZE, ROOM, &grown, &taken)
        table.again |= is_undersized(job)  # Under a limit, what is left may still buy smaller nodes.
    else:
        table.policy.random = random  # Or else it would matter how often this is tried.
    return 0


cdef int grow_all(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef int32_t* slots
    cdef int i, count = list_jobs(table, is_undersized, table.census.undersized, &slots)
    for i in range(count):
        if table.jobs[slots[i]].touched == table.cycles:
            table.again = True
        elif cycle.filter.free or table.jobs[slots[i]].request.need_count:
            table.attempts += 1
            step_patiently(&table.patience)
            grow(cycle, slots[i])
        table.state.arena.top = cycle.floor
    return 0
