"""EASY backfill."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, uint64_t

from gangsched._core.bitmap.simd.kernels cimport AND, ANDNOT, OR, Piece, has_bit, kernels
from gangsched._core.cluster.request cimport NodeFilter, add_usable, usable
from gangsched._core.cluster.state cimport (
    READY, Availability, State, add_nodes_of, copy_availability, occupy, overlap, scratch_bits, vacate,
)
from gangsched._core.placement.domain_counts cimport Candidates, list_candidates, open_nodes
from gangsched._core.placement.placing cimport fits, plan
from gangsched._core.placement.query cimport FITS, NO, SCORED, Policy, query_for
from gangsched._core.scheduler.cycle_state cimport fence_off
from gangsched._core.scheduler.job_table cimport Job, JobTable, idle_nodes
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry, read_all
from gangsched._core.scheduler.quota.teams cimport plan_within
from gangsched._core.support.arena cimport scratch


cdef double time_by_counting(Cycle* cycle) noexcept nogil:
    """For a plain head, when no node is shared or claimed."""
    cdef JobTable* table = cycle.table
    cdef NodeFilter* suits = cycle.head.roles.filter
    cdef const uint64_t* nodes = usable(table.state, suits)
    cdef bint everywhere = suits.count == table.state.nodes
    cdef int idle = (
        idle_nodes(table) if everywhere else kernels.count(nodes, cycle.availability.idle, table.state.words)
    )
    cdef int extra = idle - cycle.head.min_size
    cdef double shadow = table.now
    cdef const Job* job
    cdef Chunk* chunk
    cdef Entry* entry
    for chunk in table.running.chunks[:table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            if extra >= 0 and entry.key > shadow:
                cycle.extra = extra
                return shadow
            job = &table.jobs[entry.job]
            extra += job.allocation.plan.members if everywhere else overlap(&job.allocation.plan, nodes)
            if job.surplus != NULL:
                extra += overlap(&job.surplus.plan, nodes)
            shadow = max(shadow, entry.key)
    cycle.extra = extra
    return shadow if extra >= 0 else INFINITY


cdef void move_future(Cycle* cycle, const Entry* ends, Py_ssize_t* gone, Py_ssize_t wanted) noexcept nogil:
    """Makes it the room once the first `wanted` jobs have ended."""
    cdef JobTable* table = cycle.table
    cdef const Job* job
    while gone[0] < wanted:
        job = &table.jobs[ends[gone[0]].job]
        vacate(table.state, &cycle.future, &job.allocation.plan)
        if job.surplus != NULL:
            vacate(table.state, &cycle.future, &job.surplus.plan)
        gone[0] += 1
    while gone[0] > wanted:
        gone[0] -= 1
        job = &table.jobs[ends[gone[0]].job]
        occupy(table.state, &cycle.future, &job.allocation.plan)
        if job.surplus != NULL:
            occupy(table.state, &cycle.future, &job.surplus.plan)


cdef double time_by_planning(Cycle* cycle, bint columns) except? -1 nogil:
    """Builds the future. Room only grows as jobs end, so the search doubles and then halves."""
    cdef JobTable* table = cycle.table
    cdef State* state = table.state
    cdef Py_ssize_t count = table.running.count, gone = 0, low = 0, high = 0
    cdef Entry* ends = <Entry*>scratch(&state.arena, count * sizeof(Entry))
    read_all(&table.running, ends)
    # Without its own, it would read the live columns, which change as shorter jobs start.
    cycle.future_columns = columns or state.sharing or cycle.head.need_count
    copy_availability(state, &cycle.future, cycle.availability, cycle.future_columns)
    cycle.floor = state.arena.top
    while True:
        if high == count:
            return INFINITY
        low, high = high, min(2 * high + 1, count)
        move_future(cycle, ends, &gone, high)
        if fits(state, cycle.head, &cycle.future) == FITS:
            break
    while high - low > 1:
        move_future(cycle, ends, &gone, (low + high) // 2)
        if fits(state, cycle.head, &cycle.future) == FITS:
            high = gone
        else:
            low = gone
    cdef double shadow = max(table.now, ends[high - 1].key)
    while high < count and ends[high].key <= shadow:
        high += 1
    move_future(cycle, ends, &gone, high)
    return shadow


cdef inline void count_extra(Cycle* cycle) noexcept nogil:
    cdef State* state = cycle.table.state
    cdef const uint64_t* nodes
    if not cycle.head.plain:
        return
    nodes = usable(state, cycle.head.roles.filter)
    if cycle.future.idle != NULL:
        cycle.extra = kernels.count(nodes, cycle.future.idle, state.words) - cycle.head.min_size
    if cycle.head.roles.filter.count == state.ready:
        cycle.filter.bound = cycle.extra


cdef int time_head(Cycle* cycle) except -1 nogil:
    cycle.timed = True
    if cycle.table.census.claiming:  # When the claimants start, and so end, is up to the host.
        cycle.filter.shadow = INFINITY
    elif cycle.head.plain and not cycle.table.state.sharing:
        cycle.filter.shadow = time_by_counting(cycle)
    else:
        cycle.filter.shadow = time_by_planning(cycle, False)
    if cycle.filter.shadow == INFINITY:
        return fence_off(cycle, cycle.head)
    count_extra(cycle)
    return 0


cdef int leaves_room(Cycle* cycle, const Plan* candidate) except -1 nogil:
    """If the head can still start, this charges the candidate to its reservation."""
    cdef State* state = cycle.table.state
    cdef int taken
    if cycle.future.idle == NULL:
        taken = overlap(candidate, cycle.head.roles.filter.usable)
        if taken > cycle.extra:
            return False
        cycle.extra -= taken
    else:
        occupy(state, &cycle.future, candidate)
        if fits(state, cycle.head, &cycle.future) != FITS:
            vacate(state, &cycle.future, candidate)
            return False
    count_extra(cycle)
    return True


cdef double* dislike(State* state, const Query* query) except NULL nogil:
    """Scores that put last the nodes where the query's gang has room."""
    cdef double* scores = <double*>scratch(&state.arena, state.nodes * sizeof(double))
    cdef uint64_t* bits = scratch_bits(state, NULL)
    cdef int i
    for i in range(query.request.role_count):
        kernels.combine(
            OR, bits, bits, open_nodes(state, &query.request.roles[i], query.availability, NULL), state.words
        )
    for i in range(state.nodes):
        scores[i] = not has_bit(bits, i)
    return scores


cdef uint64_t* spared_nodes(Cycle* cycle, Query* query) except NULL nogil:
    """Nodes that the head can do without, chosen so that as many as possible suit the candidate."""
    cdef State* state = query.state
    cdef uint64_t* spared = scratch_bits(state, state.marks[<int>READY])
    cdef uint64_t* wanted = scratch_bits(state, NULL)
    cdef uint64_t* contested
    cdef Plan some = Plan(<Piece*>scratch(&state.arena, state.words * sizeof(Piece)), NULL, 0, 0, 0)
    cdef Query witness
    add_usable(state, query.request, wanted)
    if cycle.head.plain:
        contested = scratch_bits(state, cycle.head.roles.filter.usable)
        if cycle.future.idle != NULL:
            kernels.combine(AND, contested, contested, cycle.future.idle, state.words)
        kernels.combine(ANDNOT, spared, spared, contested, state.words)
        kernels.combine(AND, contested, contested, wanted, state.words)
        if cycle.extra > 0:
            kernels.take(contested, query.availability.idle, state.words, cycle.extra, some.pieces, &some.count)
        add_nodes_of(spared, &some)
        return spared
    cdef Policy by_score = Policy(SCORED, 0, NULL, NULL)
    witness = query_for(state, cycle.head, &cycle.future, &by_score)
    witness.most, witness.scores = cycle.head.min_size, dislike(state, query)
    contested = scratch_bits(state, NULL)
    if plan(&witness, &some) == FITS:
        add_nodes_of(contested, &some)
    kernels.combine(ANDNOT, spared, spared, contested, state.words)
    return spared


cdef double* frugal_scores(Cycle* cycle, const Query* query) except NULL nogil:
    """Scores that put first the nodes that are of no use to the head, and then the roomiest."""
    cdef State* state = query.state
    cdef double* scores = <double*>scratch(&state.arena, state.nodes * sizeof(double))
    cdef uint64_t* useful = scratch_bits(state, NULL)
    cdef const Availability* then = &cycle.future if cycle.future.idle else cycle.availability
    cdef Candidates found
    cdef int i, role
    for role in range(cycle.head.role_count):
        kernels.combine(OR, useful, useful, open_nodes(state, &cycle.head.roles[role], then, NULL), state.words)
    for role in range(query.request.role_count):
        list_candidates(state, &query.request.roles[role], query.availability, NULL, INT32_MAX, &found)
        for i in range(found.count):
            scores[found.nodes[i]] = found.each[i] + (0 if has_bit(useful, found.nodes[i]) else <double>INT32_MAX)
    return scores


cdef int plan_past_shadow(Cycle* cycle, Query* query, const Amounts* allowed, Plan* out) except -1 nogil:
    if query.request.need_count and not cycle.future_columns:
        time_by_planning(cycle, True)
    if plan_within(query, allowed, out) != FITS:
        return NO
    if leaves_room(cycle, out):
        return FITS
    cdef Query frugal = query[0]
    query.allowed = spared_nodes(cycle, query)
    if plan_within(query, allowed, out) == FITS and leaves_room(cycle, out):
        return FITS
    if query.request.plain and cycle.head.plain:
        return NO
    cdef Policy by_score = Policy(SCORED, 0, NULL, NULL)
    frugal.policy, frugal.scores, frugal.most = &by_score, frugal_scores(cycle, &frugal), query.request.min_size
    if plan_within(&frugal, allowed, out) == FITS and leaves_room(cycle, out):
        return FITS
    cycle.doubted_at = min(cycle.doubted_at, cycle.table.decision_count)
    return NO
