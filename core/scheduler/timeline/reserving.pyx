"""Gives blocked jobs their reservations."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from gangsched._core.bitmap.simd.kernels cimport ANDNOT, Piece, kernels, popcount
from gangsched._core.cluster.request cimport NodeFilter, Role, add_usable, usable
from gangsched._core.cluster.state cimport (
    READY, Availability, Need, State, add_nodes_of, all_available, bits_in, occupy, overlap, remove_nodes_of,
    scratch_bits,
)
from gangsched._core.placement.placing cimport fits_among, possible
from gangsched._core.placement.query cimport FITS, Query, query_for
from gangsched._core.scheduler.job_table cimport CONSERVATIVE, has_leavers
from gangsched._core.scheduler.quota.allowance cimport allowance_size, covers_any, fits_within
from gangsched._core.scheduler.timeline.earliest cimport earliest_by_count, earliest_by_plan
from gangsched._core.scheduler.timeline.pools cimport charge_pool
from gangsched._core.scheduler.timeline.timeline cimport (
    BEGINS, ENDS, LAPSES, Change, Pool, Reservation, Rivals, add_change, add_to, meet, renew,
)
from gangsched._core.scheduler.timeline.windows cimport avoid_endless_windows, avoid_windows
from gangsched._core.support.arena cimport Top, scratch
from gangsched._core.support.interrupt cimport step_patiently


cdef int could_ever_start(JobTable* table, const Job* job) except -1 nogil:
    cdef State* state = table.state
    if not table.shortcuts:
        job.request.bare.judged = -1
    if possible(state, job.request.bare) != FITS:
        return False
    cdef Top top = state.arena.top
    cdef const uint64_t* open = NULL
    cdef Availability vacant = all_available(state)
    if table.windows.count:
        avoid_endless_windows(&table.windows, state, job.team, table.now, table.now + job.estimate, &open)
    cdef bint could = open == NULL or fits_among(state, job.request, &vacant, open) == FITS
    state.arena.top = top
    return could


cdef const uint64_t* nodes_for(JobTable* table, const Job* job) except NULL nogil:
    """All that it could ever use."""
    cdef State* state = table.state
    cdef const uint64_t* nodes = usable(state, job.request.roles.filter)
    cdef uint64_t* several
    if job.request.role_count > 1:
        nodes = several = scratch_bits(state, NULL)
        add_usable(state, job.request, several)
    if table.windows.count:
        avoid_endless_windows(&table.windows, state, job.team, table.now, table.now + job.estimate, &nodes)
    return nodes


cdef int count_rivals(const Timeline* timeline, const uint64_t* nodes) noexcept nogil:
    cdef const JobTable* table = timeline.table
    cdef const Rivals* rivals = timeline.rivals
    cdef int count = 0
    if timeline.everywhere_count and table.depth in (1, CONSERVATIVE):
        return 1
    if not meet(table.state, timeline.reserved, nodes):
        return 0
    while rivals != NULL and count < table.depth:
        count += rivals.count if rivals.nodes == nodes or meet(table.state, rivals.nodes, nodes) else 0
        rivals = rivals.next
    return max(count, 1)


cdef int add_rival(Timeline* timeline, const uint64_t* nodes, bint everywhere) except -1 nogil:
    cdef JobTable* table = timeline.table
    cdef Rivals* rivals = timeline.rivals
    if not timeline.everywhere_count:
        if everywhere:
            timeline.reserved = table.state.marks[<int>READY]  # Nothing is added to it again.
        else:
            add_to(timeline, &timeline.reserved, nodes)
    timeline.everywhere_count += everywhere
    if table.depth in (1, CONSERVATIVE):
        return 0
    if rivals == NULL or rivals.nodes != nodes:
        rivals = <Rivals*>scratch(&table.memory, sizeof(Rivals))
        rivals[0] = Rivals(nodes, 0, timeline.rivals)
        timeline.rivals = rivals
    rivals.count += 1
    return 0


cdef int fence_off(Timeline* timeline, const Reservation* reservation) except -1 nogil:
    """Only where the job could start now. A window keeps it from the other nodes anyway."""
    cdef JobTable* table = timeline.table
    cdef const Job* job = &table.jobs[reservation.job]
    cdef const uint64_t* nodes = reservation.nodes
    avoid_windows(&table.windows, table.state, job.team, table.now, table.now + job.estimate, &nodes)
    if timeline.unfenced == NULL:
        timeline.unfenced = bits_in(&table.memory, table.state, table.state.marks[<int>READY])
    kernels.combine(ANDNOT, timeline.unfenced, timeline.unfenced, nodes, table.state.words)
    timeline.fenced_resources |= job.request.resources
    renew(timeline)
    return 0


cdef void lessen_what_is_left(const State* state, Reservation* bound, const Plan* plan) noexcept nogil:
    cdef int64_t* left = bound.left
    cdef const Piece* piece
    cdef const Piece* other
    cdef const Need* need
    cdef uint64_t bits
    cdef int at
    for piece in bound.plan.pieces[:bound.plan.count]:
        for other in plan.pieces[:plan.count]:
            bits = piece.bits & other.bits if other.word == piece.word else 0
            while bits:
                at = popcount(piece.bits & ((bits & -bits) - 1)) * state.resources
                for need in plan.needs[:plan.need_count]:
                    if need.role == other.role:
                        left[at + need.resource] -= need.amount * other.each if need.amount > 0 else 1
                bits &= bits - 1
        left += popcount(piece.bits) * state.resources


cdef int hold(Timeline* timeline, const Plan* plan, double start, double end) except -1 nogil:
    """Takes the plan's room from all the reservations so far."""
    cdef const State* state = timeline.table.state
    cdef Pool* pool = timeline.pools
    cdef Reservation* other = timeline.floating
    while pool != NULL:
        charge_pool(timeline, pool, plan, start, end, timeline.bound)
        pool = pool.next
    while other != NULL:
        if other.start < end and not other.borrows:
            occupy(state, &other.future, plan)
        other = other.next
    other = timeline.bound if plan.need_count else NULL
    while other != NULL:
        if other.left != NULL and start <= other.start < end:
            lessen_what_is_left(state, other, plan)
        other = other.next
    renew(timeline)
    return 0


cdef int awaits_the_host(const Timeline* timeline, const Reservation* reservation) except -1 nogil:
    """Whether it meets a claim, or is first in line for room that jobs have been told to give up."""
    cdef JobTable* table = timeline.table
    cdef const Job* job = &table.jobs[reservation.job]
    if meet(table.state, timeline.unsettled, reservation.nodes):
        return True
    if not (reservation.leads and table.preemption and has_leavers(table)):
        return False
    cdef Query query = query_for(table.state, job.request, timeline.soon, NULL)
    avoid_windows(&table.windows, table.state, job.team, table.now, table.now + job.estimate, &query.allowed)
    return fits_within(&query, reservation.allowance) == FITS


cdef int time_reservation(Timeline* timeline, Reservation* reservation) except -1 nogil:
    cdef JobTable* table = timeline.table
    timeline.timed, table.attempts = True, table.attempts + 1
    step_patiently(&table.patience)
    if awaits_the_host(timeline, reservation):
        reservation.start = INFINITY
        add_to(timeline, &timeline.unsettled, reservation.nodes)
    elif not earliest_by_count(timeline, reservation):
        earliest_by_plan(timeline, reservation)
        if reservation.start < INFINITY and table.depth == 1:
            reservation.next, timeline.floating = timeline.floating, reservation
        elif reservation.start < INFINITY:
            hold(timeline, &reservation.plan, reservation.start, reservation.end)
            add_change(timeline, Change(reservation.start, BEGINS, &reservation.plan))
            add_change(timeline, Change(reservation.end, LAPSES, &reservation.plan))
            reservation.next, timeline.bound = timeline.bound, reservation
    if reservation.start == INFINITY:
        return fence_off(timeline, reservation)
    timeline.earliest = min(timeline.earliest, reservation.start)
    timeline.latest = max(timeline.latest, reservation.start)
    renew(timeline)
    return 0


cdef int note_room(Timeline* timeline) except -1 nogil:
    cdef JobTable* table = timeline.table
    cdef const Availability* live = &table.state.availability
    if timeline.was.idle == NULL:
        timeline.was.idle = <uint64_t*>scratch(&table.memory, 2 * table.state.words * sizeof(uint64_t))
        timeline.was.shared = timeline.was.idle + table.state.words
    memcpy(timeline.was.idle, live.idle, table.state.words * sizeof(uint64_t))
    memcpy(timeline.was.shared, live.shared, table.state.words * sizeof(uint64_t))
    return 0


cdef int reserve_for(Timeline* timeline, int slot, const Allowance* allowance) except -1 nogil:
    cdef JobTable* table = timeline.table
    cdef State* state = table.state
    cdef const Job* job = &table.jobs[slot]
    cdef const NodeFilter* suits = job.request.roles.filter
    cdef const uint64_t* nodes = nodes_for(table, job)
    cdef int rivals = count_rivals(timeline, nodes)
    if rivals >= table.depth:
        return False
    cdef int size = suits.count if nodes == suits.usable else kernels.count(nodes, nodes, state.words)
    cdef bint everywhere = size == state.ready
    if everywhere:
        nodes = state.marks[<int>READY]
    elif nodes != suits.usable:
        nodes = bits_in(&table.memory, state, nodes)
    timeline.all_everywhere = everywhere and (timeline.newest == NULL or timeline.all_everywhere)
    if timeline.newest == NULL and table.depth > 1:
        note_room(timeline)
    add_rival(timeline, nodes, everywhere)
    cdef Reservation* reservation = <Reservation*>scratch(&table.memory, sizeof(Reservation))
    reservation.job, reservation.nodes, reservation.leads, reservation.start = slot, nodes, not rivals, NAN
    reservation.allowance, reservation.left, reservation.earlier = NULL, NULL, timeline.newest
    timeline.newest, reservation.borrows, reservation.opens = reservation, False, -INFINITY
    if allowance != NULL and not covers_any(allowance, job.request, True):
        reservation.allowance = <Allowance*>memcpy(
            scratch(&table.memory, allowance_size(allowance)), allowance, allowance_size(allowance)
        )
    if table.depth == 1 and table.shortcuts:
        reservation.next, timeline.untimed = timeline.untimed, reservation
    else:
        time_reservation(timeline, reservation)
    return True


cdef bint is_spoken_for(const Timeline* timeline, const Request* request) noexcept nogil:
    cdef const JobTable* table = timeline.table
    cdef const Role* role
    if timeline.everywhere_count >= table.depth:
        return True
    if table.depth > 1 or timeline.reserved == NULL:
        return False
    for role in request.roles[:request.role_count]:
        if kernels.count(usable(table.state, role.filter), timeline.reserved, table.state.words) != role.filter.count:
            return False
    return True


cdef int time_reservations(Timeline* timeline, const uint64_t* nodes) except -1 nogil:
    cdef Reservation** link = &timeline.untimed
    cdef Reservation* reservation
    while link[0] != NULL:
        reservation = link[0]
        if nodes == NULL or meet(timeline.table.state, reservation.nodes, nodes):
            link[0] = reservation.next
            time_reservation(timeline, reservation)
        else:
            link = &reservation.next
    return 0


cdef int expect_start(Timeline* timeline, const Plan* plan, double end) except -1 nogil:
    return hold(timeline, plan, timeline.table.now, end)


cdef int note_start(Timeline* timeline, const Plan* plan, double end) except -1 nogil:
    if timeline.vacated != NULL and end > timeline.vacated_time:
        remove_nodes_of(timeline.vacated, plan)
    return add_change(timeline, Change(end, ENDS, plan)) if timeline.listed else 0


cdef int note_claim(Timeline* timeline, const Plan* plan) except -1 nogil:
    cdef JobTable* table = timeline.table
    cdef const Reservation* reservation = timeline.newest
    if timeline.unsettled == NULL:
        timeline.unsettled = bits_in(&table.memory, table.state, NULL)
    add_nodes_of(timeline.unsettled, plan)
    renew(timeline)
    while reservation != NULL:
        if overlap(plan, reservation.nodes):
            add_to(timeline, &timeline.unsettled, reservation.nodes)
            fence_off(timeline, reservation)
        reservation = reservation.earlier
    return 0
