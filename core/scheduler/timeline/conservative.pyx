"""Conservative backfill."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport INT32_MAX, uint64_t
from libc.string cimport memmove

from gangsched._core.bitmap.simd.kernels cimport Piece, has_bit, kernels, popcount
from gangsched._core.cluster.availability cimport intersect_at
from gangsched._core.cluster.request cimport NodeFilter, Request, usable
from gangsched._core.cluster.state cimport READY, Availability, State, copy_availability, occupy, overlap, vacate
from gangsched._core.placement.placing cimport fits, plan as find_plan, possible
from gangsched._core.placement.query cimport FITS, SCORED, Policy, query_for
from gangsched._core.scheduler.cycle_state cimport REFUSALS, fence_off, promise, within_limit
from gangsched._core.scheduler.job_table cimport WAITING, Job, JobTable
from gangsched._core.scheduler.queue.fair_order cimport QueueCursor, next_entry, open_cursor, sum_up
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry
from gangsched._core.support.arena cimport Top, keep_only, scratch

# At one time, ends come before beginnings.
ctypedef struct Change:
    double time
    int nodes  # The change in the idle ones.
    bint begins
    const Plan* plan

# A time at which fewer nodes are idle. That stays so, as a timeline only fills up.
ctypedef struct Shortage:
    int nodes
    double time

cdef enum:
    SHORTAGES = 37  # Modulo this prime, all powers of two differ.

ctypedef struct Refusal:
    const Request* request
    double ends

ctypedef struct Timeline:
    Shortage shortages[SHORTAGES]
    Refusal refusals[REFUSALS]
    int refusal_count
    Change* changes
    int count
    bint by_count
    bint countable  # No node is shared, so a count at least rules times out.
    bint columns
    const uint64_t* counted
    int idle  # These two are from before any change.
    Availability availability
    double* scores
    int reserved
    double newest  # When the last reservation begins. It cannot hinder a job that has ended by then.
    QueueCursor cursor
    const Entry* next  # The next job in the queue to consider.


cdef void add_change(Timeline* timeline, Change change) noexcept nogil:
    """Where only counts matter, the changes at one time become one."""
    cdef Change* end = timeline.changes + timeline.count
    cdef Change* place = end
    cdef Change* low = timeline.changes
    cdef Change* middle
    if timeline.count and end[-1].time <= change.time:
        low = end
    while low != place:
        middle = low + (place - low) // 2
        low, place = (low, middle) if middle.time > change.time else (middle + 1, place)
    if timeline.by_count and place != timeline.changes and place[-1].time == change.time:
        place[-1].nodes += change.nodes
        place[-1].begins |= change.begins
        return
    while place != timeline.changes and place[-1].time == change.time and place[-1].begins > change.begins:
        place -= 1
    memmove(place + 1, place, (end - place) * sizeof(Change))
    place[0] = change
    timeline.count += 1


cdef inline double after(double start, double end) noexcept nogil:
    """Even a job that takes no time needs its room at the instant when it starts."""
    return end if end > start else nextafter(start, INFINITY)


cdef void add_reservation(Timeline* timeline, double start, double end, int nodes, const Plan* plan) noexcept nogil:
    add_change(timeline, Change(start, -nodes, True, plan))
    add_change(timeline, Change(after(start, end), nodes, False, plan))
    timeline.countable &= plan == NULL or not plan.need_count


cdef NodeFilter* common_filter(const JobTable* table) noexcept nogil:
    cdef NodeFilter* common = table.jobs[table.queue.chunks[0].entries[0].job].request.roles.filter
    cdef Chunk* chunk
    for chunk in table.queue.chunks[:table.queue.chunk_count]:
        sum_up(table, chunk)
        if not chunk.alike or table.jobs[chunk.entries[0].job].request.roles.filter != common:
            return NULL
    return common


cdef Timeline* open_timeline(Cycle* cycle) except NULL nogil:
    cdef JobTable* table = cycle.table
    cdef State* state = table.state
    cdef Timeline* timeline = <Timeline*>scratch(&state.arena, sizeof(Timeline))
    cdef NodeFilter* common = NULL if state.sharing else common_filter(table)
    cdef const Plan* held
    cdef Chunk* chunk
    cdef Entry* entry
    cdef int i
    timeline.changes = <Change*>scratch(
        &state.arena, (2 * table.running.count + 2 * table.queue.count) * sizeof(Change)
    )
    for i in range(SHORTAGES):
        timeline.shortages[i].nodes = -1
    timeline.count = timeline.reserved = timeline.refusal_count = 0
    open_cursor(&timeline.cursor, table, cycle.shares)
    timeline.next = next_entry(&timeline.cursor)
    timeline.by_count, timeline.countable, timeline.columns = common != NULL, not state.sharing, table.ever_shared
    timeline.counted = usable(state, common) if timeline.by_count else state.marks[<int>READY]
    timeline.idle = kernels.count(timeline.counted, cycle.availability.idle, state.words)
    for chunk in table.running.chunks[:table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            for i in range(1 + (table.jobs[entry.job].surplus != NULL)):
                held = &table.jobs[entry.job].surplus.plan if i else &table.jobs[entry.job].allocation.plan
                add_change(timeline, Change(max(entry.key, table.now), overlap(held, timeline.counted), False, held))
    if not timeline.by_count:
        copy_availability(state, &timeline.availability, cycle.availability, timeline.columns)
        timeline.scores = <double*>scratch(&state.arena, state.nodes * sizeof(double))
        for i in range(state.nodes):
            timeline.scores[i] = -2 * has_bit(cycle.availability.idle, i) - has_bit(cycle.availability.shared, i)
    cycle.floor, cycle.timed = state.arena.top, True
    return timeline


cdef bint binds_nodes(const Cycle* cycle) noexcept nogil:
    return cycle.timeline != NULL and not (<Timeline*>cycle.timeline).by_count


cdef int least_idle(const Timeline* timeline, double now, double end) noexcept nogil:
    """The fewest idle nodes that any beginning before `end` leaves."""
    cdef const Change* change
    cdef int idle = timeline.idle, least = INT32_MAX
    end = after(now, end)
    for change in timeline.changes[:timeline.count if timeline.countable else 0]:
        if change.time >= end:
            break
        idle += change.nodes
        least = min(least, idle if change.begins else INT32_MAX)
    return least


cdef bint stays_idle(Timeline* timeline, double end, int needed) noexcept nogil:
    """Whether every beginning before `end` leaves so many idle nodes."""
    cdef Shortage* known = &timeline.shortages[needed % SHORTAGES]
    cdef const Change* change
    cdef int idle = timeline.idle
    if timeline.countable and known.nodes == needed and known.time < end:
        return False
    for change in timeline.changes[:timeline.count if timeline.countable else 0]:
        if change.time >= end:
            break
        idle += change.nodes
        if idle < needed and change.begins:
            known[0] = Shortage(needed, change.time)
            return False
    return True


cdef double earliest_by_count(const Timeline* timeline, double start, double duration, int nodes) noexcept nogil:
    """From `start` on."""
    cdef const Change* change
    cdef int idle = timeline.idle
    cdef double end = after(start, start + duration)
    if not timeline.countable:
        return start
    for change in timeline.changes[:timeline.count]:
        if change.time > start and idle < nodes:
            start, end = change.time, after(change.time, change.time + duration)
        if change.time >= end:
            break
        idle += change.nodes
    return start if idle >= nodes else INFINITY


cdef inline void apply(const State* state, Availability* availability, const Change* change) noexcept nogil:
    if change.begins:
        occupy(state, availability, change.plan)
    else:
        vacate(state, availability, change.plan)


cdef int narrow(
    State* state, const Timeline* timeline, Availability* lasting, const Availability* availability, int at, double end
) except -1 nogil:
    """Leaves in `lasting` what stays free until `end`. `availability` is from before the change at `at`."""
    cdef Availability later
    copy_availability(state, &later, availability, timeline.columns)
    while at < timeline.count and timeline.changes[at].time < end:
        apply(state, &later, &timeline.changes[at])
        if timeline.changes[at].begins:
            intersect_at(state, lasting, &later, timeline.changes[at].plan)
        at += 1
    return 0


cdef int narrow_idle(
    State* state, const Timeline* timeline, Availability* lasting, const Availability* availability, int at, double end,
    int needed,
) except -1 nogil:
    """Like `narrow`, for a gang of whole nodes, which reads no columns. It gives up once too few are left."""
    cdef const Change* change
    cdef const Piece* piece
    copy_availability(state, lasting, availability, False)
    cdef int idle = kernels.count(state.marks[<int>READY], lasting.idle, state.words)
    for change in timeline.changes[at:timeline.count]:
        if change.time >= end or idle < needed:
            break
        if change.begins:
            for piece in change.plan.pieces[:change.plan.count]:
                idle -= popcount(lasting.idle[piece.word] & piece.bits & state.marks[<int>READY][piece.word])
                lasting.idle[piece.word] &= ~piece.bits
    return 0


cdef double earliest_by_plan(Cycle* cycle, Timeline* timeline, const Job* job, Plan* out) except? -1 nogil:
    cdef State* state = cycle.table.state
    cdef Policy by_score = Policy(SCORED, 0, NULL, NULL)
    cdef double start = cycle.table.now
    cdef Availability availability, lasting
    cdef Query query = query_for(state, job.request, &lasting, &by_score)
    cdef int at = 0
    copy_availability(state, &availability, &timeline.availability, timeline.columns)
    cdef Top top = state.arena.top
    query.most, query.scores = job.request.min_size, timeline.scores
    while True:
        start = earliest_by_count(timeline, start, job.estimate, job.request.whole_nodes)
        if start == INFINITY:
            return start
        while at < timeline.count and timeline.changes[at].time <= start:
            apply(state, &availability, &timeline.changes[at])
            at += 1
        if fits(state, job.request, &availability) == FITS:
            if job.request.need_count:
                copy_availability(state, &lasting, &availability, timeline.columns)
                narrow(state, timeline, &lasting, &availability, at, start + job.estimate)
            else:
                narrow_idle(state, timeline, &lasting, &availability, at, start + job.estimate, job.request.whole_nodes)
            if fits(state, job.request, &lasting) == FITS and find_plan(&query, out) == FITS:
                return start
        state.arena.top = top
        start = timeline.changes[at].time if at < timeline.count else INFINITY


cdef int check_signals() except -1 with gil:
    return PyErr_CheckSignals()


cdef int reserve(Cycle* cycle, Timeline* timeline, const Job* job) except -1 nogil:
    cdef State* state = cycle.table.state
    cdef Plan* kept = NULL
    cdef Plan found
    cdef double start
    if cycle.untimed or cycle.table.census.claiming:  # When they start, and so end, is up to the host.
        start = INFINITY
    elif timeline.by_count:
        start = earliest_by_count(timeline, cycle.table.now, job.estimate, job.request.min_size)
    else:
        start = earliest_by_plan(cycle, timeline, job, &found)
        if start == INFINITY:
            state.arena.top = cycle.floor
    if start == INFINITY:
        fence_off(cycle, job.request)
    else:
        if not timeline.by_count:  # The plan moves down the arena, over the memory that found it.
            found.pieces = <Piece*>keep_only(&state.arena, cycle.floor, found.pieces, found.count * sizeof(Piece))
            kept = <Plan*>scratch(&state.arena, sizeof(Plan))
            kept[0], cycle.floor = found, state.arena.top
        add_reservation(timeline, start, start + job.estimate, job.request.whole_nodes, kept)
    timeline.reserved, timeline.newest = timeline.reserved + 1, start
    cycle.table.attempts += 1
    if timeline.reserved % (4096 if timeline.by_count else 64) == 0:  # A long queue makes for a long pass.
        check_signals()
    return 0


cdef int reserve_before(Cycle* cycle, int slot) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef const Job* candidate = &table.jobs[slot]
    cdef const Job* job
    if cycle.timeline == NULL:
        cycle.timeline = open_timeline(cycle)
    cdef Timeline* timeline = <Timeline*>cycle.timeline
    cdef double ends = after(table.now, table.now + candidate.estimate)
    cdef int needed = candidate.request.whole_nodes
    timeline.newest = table.now
    while timeline.newest >= ends or stays_idle(timeline, ends, needed):
        timeline.newest = INFINITY
        job = &table.jobs[timeline.next.job]
        if job == candidate or timeline.reserved == table.depth:
            return True
        if job == cycle.first:
            reserve(cycle, timeline, job)
        elif timeline.reserved and job.status == WAITING and job.claim == NULL and within_limit(cycle, job):
            if possible(table.state, job.request) == FITS:
                promise(cycle, job)
                reserve(cycle, timeline, job)
        timeline.next = next_entry(&timeline.cursor)
    if needed - 1 <= cycle.filter.bound:  # The shortage also rules out later jobs that are no smaller.
        cycle.filter.bound, cycle.filter.shadow = needed - 1, timeline.shortages[needed % SHORTAGES].time
    return False


cdef int avoid_reservations(Cycle* cycle, Query* query, double ends) except -1 nogil:
    cdef const Timeline* timeline = <Timeline*>cycle.timeline
    cdef Availability* lasting
    if timeline.by_count:
        query.most = min(query.most, least_idle(timeline, cycle.table.now, ends))
        return 0
    lasting = <Availability*>scratch(&query.state.arena, sizeof(Availability))
    copy_availability(query.state, lasting, query.availability, timeline.columns)
    query.availability = lasting
    return narrow(query.state, timeline, lasting, &timeline.availability, 0, after(cycle.table.now, ends))


cdef inline int refusal_of(const Timeline* timeline, const Request* request) noexcept nogil:
    cdef int at = 0
    while at < timeline.refusal_count and timeline.refusals[at].request != request:
        at += 1
    return at


cdef void note_refusal(Cycle* cycle, const Request* request, double ends) noexcept nogil:
    cdef Timeline* timeline = <Timeline*>cycle.timeline
    cdef int at = refusal_of(timeline, request)
    if at < REFUSALS:
        timeline.refusals[at], timeline.refusal_count = Refusal(request, ends), max(timeline.refusal_count, at + 1)


cdef bint was_refused(const Cycle* cycle, const Request* request, double ends) noexcept nogil:
    cdef const Timeline* timeline = <Timeline*>cycle.timeline
    cdef int at = refusal_of(timeline, request)
    return at < timeline.refusal_count and timeline.refusals[at].ends <= ends


cdef int note_start(Cycle* cycle, const Plan* plan, double ends) except -1 nogil:
    add_reservation(<Timeline*>cycle.timeline, cycle.table.now, ends, plan.members, plan)
    return 0
