"""What the reservations leave for another job."""

from libc.stdint cimport INT32_MAX

from gangsched._core.bitmap.simd.kernels cimport AND, ANDNOT, OR, Piece, kernels, lowest_bit
from gangsched._core.cluster.request cimport Role, usable
from gangsched._core.cluster.state cimport (
    READY, Need, State, column, copy_availability, occupy, overlap, remove_nodes_of, scratch_bits, vacate,
)
from gangsched._core.placement.avoiding cimport Avoided, avoiding
from gangsched._core.placement.domain_counts cimport open_nodes
from gangsched._core.placement.query cimport FITS, Policy, query_for
from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.quota.allowance cimport fits_within, plan_within
from gangsched._core.scheduler.timeline.pools cimport nodes_among, spare_between
from gangsched._core.scheduler.timeline.profile cimport last_below
from gangsched._core.scheduler.timeline.timeline cimport BEGINS, Change, Pool, Reservation, bound_of, meet, vacated_by
from gangsched._core.support.arena cimport scratch


cdef uint64_t* own_allowed(Query* query) except NULL nogil:
    cdef uint64_t* allowed = scratch_bits(
        query.state, query.allowed if query.allowed else query.state.marks[<int>READY]
    )
    query.allowed = allowed
    return allowed


cdef inline const Reservation* next_to_begin(const Timeline* timeline, int* at, double end) noexcept nogil:
    """The first bound reservation whose beginning is listed from `at` on and is before `end`, or NULL."""
    cdef const Change* change
    while at[0] < timeline.change_count and timeline.changes[at[0]].time < end:
        change = timeline.changes + at[0]
        at[0] += 1
        if change.what == BEGINS:
            return bound_of(change)
    return NULL


cdef bint leaves_a_member(const Request* request, const int64_t* left) noexcept nogil:
    cdef const Role* role
    cdef const Need* need
    for role in request.roles[:request.role_count]:
        for need in role.needs[:role.need_count]:
            if left[need.resource] < need.amount:
                break
        else:
            if role.need_count:
                return True
    return False


cdef bint keep_what_is_left(const Query* query, const Reservation* bound, uint64_t* allowed) noexcept nogil:
    """Clears the reservation's nodes on which no member fits beside it. Returns whether it kept any."""
    cdef const int64_t* left = bound.left
    cdef const Piece* piece
    cdef uint64_t bits
    cdef bint kept = False
    for piece in bound.plan.pieces[:bound.plan.count]:
        bits = piece.bits
        while bits:
            if piece.each and leaves_a_member(query.request, left):
                kept = True
            else:
                allowed[piece.word] &= ~(bits & -bits)
            left, bits = left + query.state.resources, bits & (bits - 1)
    return kept


cdef int avoid_bound(const Timeline* timeline, Query* query, int first, double end) except -1 nogil:
    cdef const Reservation* bound = next_to_begin(timeline, &first, end)
    cdef uint64_t* allowed = own_allowed(query) if bound != NULL else NULL
    cdef bint shares = False
    while bound != NULL:
        if query.request.need_count and not query.request.divides and bound.left != NULL:
            shares |= keep_what_is_left(query, bound, allowed)
        else:
            remove_nodes_of(allowed, &bound.plan)
        bound = next_to_begin(timeline, &first, end)
    return shares


cdef void leave_only(const State* state, Availability* lasting, const Reservation* bound) noexcept nogil:
    cdef const int64_t* left = bound.left
    cdef const Piece* piece
    cdef uint64_t bits
    cdef int node, i
    for piece in bound.plan.pieces[:bound.plan.count]:
        bits = piece.bits
        while bits:
            node = piece.word * 64 + lowest_bit(bits)
            lasting.sharers[node] += 1  # Or it would turn idle again when a search tried it and took that back.
            for i in range(state.resources):
                lasting.amounts[column(state, i) + node] = min(lasting.amounts[column(state, i) + node], left[i])
            left += state.resources
            bits &= bits - 1
        lasting.shared[piece.word] |= lasting.idle[piece.word] & piece.bits
        lasting.idle[piece.word] &= ~piece.bits


cdef int share_with_bound(const Timeline* timeline, Query* query, int first, double end) except -1 nogil:
    cdef Availability* lasting = <Availability*>scratch(&query.state.arena, sizeof(Availability))
    cdef const Reservation* bound = next_to_begin(timeline, &first, end)
    copy_availability(query.state, lasting, query.availability, True)
    query.availability = lasting
    while bound != NULL:
        if bound.left != NULL:
            leave_only(query.state, lasting, bound)
        bound = next_to_begin(timeline, &first, end)
    return 0


cdef uint64_t* costly_nodes(
    Timeline* timeline, const Pool* pool, double start, double end, int64_t members
) except NULL nogil:
    """Those of the pool that could be idle at some time when it has fewer than `members` to spare."""
    cdef State* state = timeline.table.state
    start = max(start, pool.first)
    cdef double tight = last_below(&pool.spare, start, end, members)
    cdef uint64_t* costly = <uint64_t*>scratch(&state.arena, state.words * sizeof(uint64_t))
    cdef const Reservation* bound = timeline.bound
    kernels.combine(AND, costly, pool.nodes, vacated_by(timeline, tight), state.words)
    while bound != NULL:
        if bound.start <= start and bound.end > tight:
            remove_nodes_of(costly, &bound.plan)
        bound = bound.next
    return costly


cdef int concede(
    State* state, uint64_t* costly, const uint64_t* wanted, const uint64_t* among, int most
) except -1 nogil:
    """Clears the lowest costly nodes that are in both other sets, up to `most`. Returns how many."""
    if most <= 0:
        return 0
    cdef uint64_t* both = <uint64_t*>scratch(&state.arena, state.words * sizeof(uint64_t))
    cdef Plan some = Plan(<Piece*>scratch(&state.arena, state.words * sizeof(Piece)), NULL, 0, 0, 0)
    kernels.combine(AND, both, costly, wanted, state.words)
    most = kernels.take(both, among, state.words, most, some.pieces, &some.count)
    remove_nodes_of(costly, &some)
    return most


cdef uint64_t* with_room_in(const Query* query, const Availability* room, const uint64_t* allowed) except NULL nogil:
    cdef const Role* role
    cdef uint64_t* nodes = open_nodes(query.state, query.request.roles, room, allowed)
    for role in query.request.roles[1:query.request.role_count]:
        kernels.combine(OR, nodes, nodes, open_nodes(query.state, role, room, allowed), query.state.words)
    return nodes


cdef int spare_pool(
    Timeline* timeline, const Pool* pool, Query* query, double start, double end, int64_t members
) except -1 nogil:
    cdef State* state = query.state
    cdef int spare = spare_between(pool, start, end)
    if spare >= members:
        return False
    cdef uint64_t* costly = costly_nodes(timeline, pool, start, end, members)
    cdef uint64_t* allowed = own_allowed(query)
    cdef uint64_t* wanted = NULL
    cdef uint64_t* later
    cdef bint chose = False
    if spare:
        wanted = with_room_in(query, query.availability, allowed)
        if start > timeline.table.now:  # A reservation keeps off the nodes that are idle now, where it can.
            later = scratch_bits(state, NULL)
            kernels.combine(ANDNOT, later, query.availability.idle, timeline.was.idle, state.words)
            spare -= concede(state, costly, wanted, later, spare)
        spare -= concede(state, costly, wanted, query.availability.idle, spare)
        chose = concede(state, costly, wanted, wanted, spare) or not is_uniform(state, query.request)
        chose = chose and meet(state, costly, wanted)
    kernels.combine(ANDNOT, allowed, allowed, costly, state.words)
    return chose


cdef bint is_uniform(const State* state, const Request* request) noexcept nogil:
    """Whether it has one role, to which any idle node is as good as any other."""
    cdef const Role* role = request.roles
    cdef const Need* need
    for need in request.needs[:request.need_count]:
        if state.same_capacity[need.resource] < 0:
            return False
    return request.role_count == 1 and not (role.within or role.spread or role.segment_level)


cdef int spare_counted(Timeline* timeline, Query* query, double start, double end, int64_t members) except -1 nogil:
    cdef const Pool* pool = timeline.pools
    cdef bint chose = False
    while pool != NULL:
        chose |= spare_pool(timeline, pool, query, start, end, members)
        pool = pool.next
    return chose


cdef inline Query query_of(const Timeline* timeline, const Reservation* floating) noexcept nogil:
    cdef JobTable* table = timeline.table
    cdef Query query = query_for(table.state, table.jobs[floating.job].request.bare, &floating.future, NULL)
    query.allowed = floating.open
    return query


cdef inline bint is_rival(
    const State* state, const Reservation* floating, const Request* request, double end
) noexcept nogil:
    cdef const Role* role
    for role in request.roles[:request.role_count if floating.start < end else 0]:
        if meet(state, floating.nodes, usable(state, role.filter)):
            return True
    return False


cdef bint meets_floating(const Timeline* timeline, const Request* request, double end) noexcept nogil:
    cdef const Reservation* floating = timeline.floating
    while floating != NULL and not is_rival(timeline.table.state, floating, request, end):
        floating = floating.next
    return floating != NULL


cdef int spare_floating(const Timeline* timeline, Query* query, double end) except -1 nogil:
    """Each is given nodes, as far as it can be where the query's gang has no room."""
    cdef State* state = query.state
    cdef const Reservation* floating = timeline.floating
    cdef Avoided avoided
    cdef Policy policy = avoiding(&avoided)
    cdef Query witness
    cdef Plan found
    cdef uint64_t* allowed
    while floating != NULL:
        if is_rival(state, floating, query.request, end):
            witness, allowed = query_of(timeline, floating), own_allowed(query)
            witness.policy, avoided = &policy, Avoided(with_room_in(query, query.availability, NULL), NULL)
            if plan_within(&witness, floating.allowance, &found) == FITS:
                remove_nodes_of(allowed, &found)
            else:
                kernels.combine(ANDNOT, allowed, allowed, floating.nodes, state.words)
        floating = floating.next
    return 0


cdef int is_harmless(Timeline* timeline, const Plan* plan, double end) except -1 nogil:
    cdef State* state = timeline.table.state
    cdef double now = timeline.table.now
    cdef const Pool* pool = timeline.pools
    cdef Reservation* floating = timeline.floating
    cdef Query query
    cdef int spare, taken, answer
    while pool != NULL:
        spare, taken = spare_between(pool, now, end), overlap(plan, pool.nodes)
        if taken > spare and nodes_among(
            state, plan, costly_nodes(timeline, pool, now, end, taken), pool.nodes
        ) > spare:
            return False
        pool = pool.next
    while floating != NULL:
        if floating.start < end and overlap(plan, floating.nodes):
            occupy(state, &floating.future, plan)
            query = query_of(timeline, floating)
            answer = fits_within(&query, floating.allowance)
            vacate(state, &floating.future, plan)
            if answer != FITS:
                return False
        floating = floating.next
    return True


cdef uint64_t* contested_nodes(Timeline* timeline, double end) except NULL nogil:
    cdef State* state = timeline.table.state
    cdef uint64_t* contested = scratch_bits(state, NULL)
    cdef const Pool* pool = timeline.pools
    cdef const Reservation* floating = timeline.floating
    cdef Query query
    while pool != NULL:
        if pool.first < end:
            kernels.combine(
                OR, contested, contested, costly_nodes(timeline, pool, timeline.table.now, end, INT32_MAX), state.words
            )
        pool = pool.next
    while floating != NULL:
        if floating.start < end:
            query = query_of(timeline, floating)
            kernels.combine(
                OR, contested, contested, with_room_in(&query, query.availability, query.allowed), state.words
            )
        floating = floating.next
    return contested
