"""When a blocked job first fits."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport ANDNOT, Piece, kernels, lowest_bit
from gangsched._core.cluster.request cimport Request, Role
from gangsched._core.cluster.state cimport (
    READY, Availability, Plan, State, availability_in, bits_in, column, copy_plan, occupy, vacate,
)
from gangsched._core.placement.avoiding cimport Avoided, avoiding
from gangsched._core.placement.domain_counts cimport room_for
from gangsched._core.placement.query cimport FITS, NO, Policy, Query, query_for
from gangsched._core.scheduler.job_table cimport Job, JobTable
from gangsched._core.scheduler.quota.allowance cimport Allowance, fits_within, plan_within
from gangsched._core.scheduler.timeline.pools cimport count_in, gpus_for, pool_around, pool_of
from gangsched._core.scheduler.timeline.profile cimport earliest_span, step_at
from gangsched._core.scheduler.timeline.seeking cimport may_use_horizon, seek_room
from gangsched._core.scheduler.timeline.sparing cimport avoid_bound, own_allowed, share_with_bound, spare_counted
from gangsched._core.scheduler.timeline.timeline cimport (
    BEGINS, SHORTAGES, Change, Pool, Shortage, apply_change, list_changes, meet,
)
from gangsched._core.scheduler.timeline.windows cimport Window, after, avoid_windows, bars, next_window_end
from gangsched._core.support.arena cimport Top, scratch
from gangsched._core.support.interrupt cimport step_patiently

# The room at a time that moves on. `at` is the first change that it does not have.
ctypedef struct Sweep:
    Timeline* timeline
    Reservation* reservation
    const Job* job
    Availability* room
    int at
    int64_t lacking  # After a refusal: the members that must leave, at the least, before the job could fit.

# A further answer: it does not fit, nor would it with more reservations or a longer estimate.
cdef enum:
    CROWDED = 4


cdef bint is_split_by_window(const Timeline* timeline, const Reservation* reservation, const Job* job) noexcept nogil:
    cdef const JobTable* table = timeline.table
    cdef const Window* window
    cdef int common
    for window in table.windows.windows[:table.windows.count]:
        if bars(window, job.team, table.now, INFINITY):
            common = kernels.count(window.nodes, reservation.nodes, table.state.words)
            if 0 < common < kernels.count(reservation.nodes, reservation.nodes, table.state.words):
                return True
    return False


cdef double past_windows(const Timeline* timeline, const Pool* pool, const Job* job, double start) noexcept nogil:
    """The end of a window that would bar the job from the pool, or else `start`."""
    cdef const JobTable* table = timeline.table
    cdef const Window* window
    for window in table.windows.windows[:table.windows.count]:
        if bars(window, job.team, start, start + job.estimate) and meet(table.state, window.nodes, pool.nodes):
            return window.end
    return start


cdef int earliest_by_count(Timeline* timeline, Reservation* reservation) except -1 nogil:
    cdef JobTable* table = timeline.table
    cdef const Job* job = &table.jobs[reservation.job]
    cdef int needed = job.request.min_size
    cdef Pool* pool
    if not job.request.bare.plain or reservation.allowance != NULL or is_split_by_window(timeline, reservation, job):
        return False
    pool_of(timeline, reservation.nodes, NULL if table.windows.count else job.request.bare, &pool)
    if pool == NULL:
        return False
    cdef double start = -INFINITY, open = max(pool.spare.times[0], table.now)
    cdef Shortage* known = pool.shortages + needed % SHORTAGES if pool.shortages and not table.windows.count else NULL
    if known != NULL and known.asked == needed and known.seconds <= job.estimate:
        open = max(open, known.start)
    while start < open < INFINITY:
        start = earliest_span(&pool.spare, open, job.estimate, needed)
        open = past_windows(timeline, pool, job, start)
    if known != NULL and open < INFINITY:
        known.asked, known.seconds, known.start = needed, job.estimate, open
    reservation.start, reservation.end = open, after(open, open + job.estimate)
    if open < INFINITY:
        count_in(timeline, pool, open, reservation.end, needed)
    return True


cdef void sweep_to(Sweep* sweep, int at) noexcept nogil:
    cdef const State* state = sweep.timeline.table.state
    cdef const Change* changes = sweep.timeline.changes
    while sweep.at < at:
        apply_change(state, sweep.room, &changes[sweep.at], True)
        sweep.at += 1
    while sweep.at > at:
        sweep.at -= 1
        apply_change(state, sweep.room, &changes[sweep.at], False)


cdef inline void sweep_through(Sweep* sweep, double time) noexcept nogil:
    cdef const Change* changes = sweep.timeline.changes
    cdef int at = sweep.at
    while at < sweep.timeline.change_count and changes[at].time <= time:
        at += 1
    while at and changes[at - 1].time > time:
        at -= 1
    sweep_to(sweep, at)


cdef inline Query query_in(const Sweep* sweep) noexcept nogil:
    return query_for(sweep.timeline.table.state, sweep.job.request.bare, sweep.room, NULL)


cdef int fits_after(Sweep* sweep, int at) except -1 nogil:
    cdef Query query = query_in(sweep)
    sweep_to(sweep, at)
    step_patiently(&sweep.timeline.table.patience)
    return fits_within(&query, sweep.reservation.allowance) == FITS


cdef int skip_ahead(Sweep* sweep, double* start) except -1 nogil:
    """While only running jobs are listed, room only grows. So the search doubles, and then halves."""
    cdef const Timeline* timeline = sweep.timeline
    cdef int low = -1, high = 0
    while not fits_after(sweep, high):
        if high == timeline.change_count:
            start[0] = INFINITY
            return 0
        low, high = high, min(2 * high + 1, timeline.change_count)
    while high - low > 1:
        if fits_after(sweep, (low + high) // 2):
            high = sweep.at
        else:
            low = sweep.at
    sweep_to(sweep, high)
    if high:
        start[0] = timeline.changes[high - 1].time
    return 0


cdef double next_opening(const Sweep* sweep, double time) noexcept nogil:
    """The next time at which it might fit, if it does not now."""
    cdef const Timeline* timeline = sweep.timeline
    cdef const Pool* pool = timeline.pools if timeline.table.depth > 1 else NULL
    cdef double following = next_window_end(&timeline.table.windows, time)
    cdef int at
    if sweep.at < timeline.change_count:
        following = min(following, timeline.changes[sweep.at].time)
    while pool != NULL:
        at = step_at(&pool.spare, time) + 1
        if at < pool.spare.steps:
            following = min(following, pool.spare.times[at])
        pool = pool.next
    return following


cdef int choose_nodes(const Timeline* timeline, Query query, const Allowance* allowance, Plan* out) except -1 nogil:
    """It keeps off the nodes that were idle where it can, as later jobs could start there."""
    cdef State* state = query.state
    cdef Avoided avoided = Avoided(timeline.was.idle, timeline.was.shared)
    cdef Policy policy = avoiding(&avoided)
    cdef Query busy = query, sparing = query
    cdef uint64_t* allowed = own_allowed(&busy)
    kernels.combine(ANDNOT, allowed, allowed, timeline.was.idle, state.words)
    if plan_within(&busy, allowance, out) == FITS:
        return FITS
    sparing.policy = &policy
    return FITS if plan_within(&sparing, allowance, out) == FITS else plan_within(&query, allowance, out)


cdef int note_what_is_left(Sweep* sweep) except -1 nogil:
    cdef JobTable* table = sweep.timeline.table
    cdef const State* state = table.state
    cdef const Plan* plan = &sweep.reservation.plan
    cdef int64_t* left = <int64_t*>scratch(&table.memory, plan.members * state.resources * sizeof(int64_t))
    cdef const Piece* piece
    cdef uint64_t bits
    cdef int i
    sweep.reservation.left = left
    occupy(state, sweep.room, plan)
    for piece in plan.pieces[:plan.count]:
        bits = piece.bits
        while bits:
            for i in range(state.resources):
                left[i] = sweep.room.amounts[column(state, i) + piece.word * 64 + lowest_bit(bits)]
            left += state.resources
            bits &= bits - 1
    vacate(state, sweep.room, plan)
    return 0


cdef inline bint learns(const Sweep* sweep) noexcept nogil:
    """Whether one refusal says anything of other times and jobs. The search for several roles is a heuristic."""
    cdef const JobTable* table = sweep.timeline.table
    return table.shortcuts and table.depth > 1 and sweep.job.request.role_count == 1 and not table.windows.count


cdef double known_opening(const Sweep* sweep) noexcept nogil:
    """A job fits no sooner than an earlier one of the same gang that is no longer."""
    cdef const JobTable* table = sweep.timeline.table
    cdef const Reservation* other = sweep.timeline.bound
    cdef const Job* job
    cdef double start = table.now
    while other != NULL:
        if other.opens > start:
            job = &table.jobs[other.job]
            if job.request == sweep.job.request and job.estimate <= sweep.job.estimate:
                start = other.opens
        other = other.next
    return start


cdef double next_freeing(const Sweep* sweep) noexcept nogil:
    cdef const Change* change
    cdef int64_t lacking = sweep.lacking
    for change in sweep.timeline.changes[sweep.at:sweep.timeline.change_count]:
        lacking -= 0 if change.what == BEGINS else change.plan.members
        if lacking <= 0:
            return change.time
    return INFINITY


cdef int64_t shortfall(const Query* query) except -1 nogil:
    """0 if it may fit. A large domain is seldom one node short, so there it is worth counting."""
    cdef const Role* role = query.request.roles
    if query.request.role_count > 1 or role.need_count or role.segment_level or role.within >= query.state.depth:
        return fits_within(query, NULL) == NO
    return max(role.min_size - room_for(query.state, role, query.availability, query.allowed), 0)


cdef int fits_from(Sweep* sweep, double start) except -1 nogil:
    """FITS, NO or CROWDED."""
    cdef Timeline* timeline = sweep.timeline
    cdef JobTable* table = timeline.table
    cdef Reservation* reservation = sweep.reservation
    cdef Query query = query_in(sweep)
    cdef double end = after(start, start + sweep.job.estimate)
    cdef Plan found
    cdef bint shares
    sweep.lacking = query.request.whole_nodes - kernels.count(reservation.nodes, sweep.room.idle, table.state.words)
    if sweep.lacking > 0:
        return CROWDED
    avoid_windows(&table.windows, table.state, sweep.job.team, start, end, &query.allowed)
    if table.depth > 1:
        shares = avoid_bound(timeline, &query, sweep.at, end)
        sweep.lacking = shortfall(&query) if shares or query.request.roles.within else 0
        if sweep.lacking:
            return CROWDED
        if shares:
            share_with_bound(timeline, &query, sweep.at, end)
        spare_counted(timeline, &query, start, end, query.request.min_size)
    if fits_within(&query, reservation.allowance) != FITS:
        return NO
    if table.depth == 1:
        reservation.open = bits_in(&table.memory, table.state, query.allowed) if query.allowed else NULL
        return FITS
    if choose_nodes(timeline, query, reservation.allowance, &found) != FITS:
        return NO
    copy_plan(&table.memory, &reservation.plan, &found)
    if found.need_count:
        note_what_is_left(sweep)
    return FITS


cdef int earliest_by_plan(Timeline* timeline, Reservation* reservation) except -1 nogil:
    cdef JobTable* table = timeline.table
    cdef State* state = table.state
    cdef Sweep sweep = Sweep(timeline, reservation, &table.jobs[reservation.job], &reservation.future, 0, 0)
    cdef const Request* request = sweep.job.request
    cdef const Pool* pool = pool_around(timeline, request) if table.depth > 1 and request.whole_nodes else NULL
    cdef double start = table.now
    cdef int idle, gpus = gpus_for(timeline, request)
    if may_use_horizon(table) and request.role_count == 1 and not (table.windows.count or reservation.allowance):
        reservation.start, reservation.open = INFINITY, NULL
        if seek_room(table, request.bare, reservation.nodes, &idle):
            reservation.start = table.horizon.time
            reservation.borrows = reservation.nodes == state.marks[<int>READY]
            if reservation.borrows:
                sweep.room[0] = table.horizon.room
            else:
                availability_in(&table.memory, state, sweep.room, &table.horizon.room, table.horizon.columns)
            if not table.horizon.columns:
                sweep.room.shared = state.availability.shared
        return 0
    list_changes(timeline)
    if table.depth > 1:  # The next reservation is likely to be for about the same time.
        sweep.room, sweep.at = &timeline.swept, timeline.swept_to
    if table.depth == 1 or timeline.swept.idle == NULL or not table.shortcuts:
        sweep.at = 0
        availability_in(&table.memory, state, sweep.room, &state.availability, table.ever_shared or state.sharing)
    if timeline.bound == NULL and (request.role_count > 1 or reservation.allowance != NULL or not gpus):
        skip_ahead(&sweep, &start)
    elif learns(&sweep):
        start = known_opening(&sweep)
    cdef Top top = state.arena.top
    cdef double opens = INFINITY
    cdef int answer
    while start < INFINITY:
        if pool != NULL:
            start = earliest_span(&pool.spare, start, sweep.job.estimate, request.whole_nodes)
        if gpus and start < INFINITY:
            start = earliest_span(&timeline.everywhere.gpus, start, sweep.job.estimate, gpus)
        if start == INFINITY:
            break
        sweep_through(&sweep, start)
        step_patiently(&table.patience)
        answer = fits_from(&sweep, start)
        if answer != CROWDED:
            opens = min(opens, start)
        if answer == FITS:
            break
        state.arena.top = top
        start = next_freeing(&sweep) if answer == CROWDED and learns(&sweep) else next_opening(&sweep, start)
    if reservation.allowance == NULL:  # Or else it may have skipped times at which another team had room.
        reservation.opens = opens
    reservation.start, reservation.end, timeline.swept_to = start, after(start, start + sweep.job.estimate), sweep.at
    return 0
