"""How many nodes of a pool are idle over time."""

from libc.math cimport INFINITY

from gangsched._core.bitmap.simd.kernels cimport AND, Piece, kernels, lowest_bit, popcount
from gangsched._core.cluster.request cimport Role, usable
from gangsched._core.cluster.state cimport State, add_nodes_of, overlap, scratch_bits
from gangsched._core.scheduler.job_table cimport JobTable, idle_nodes
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry
from gangsched._core.scheduler.timeline.profile cimport Profile, Step, add_between, first_below, step_at
from gangsched._core.scheduler.timeline.timeline cimport (
    ENDS, SHORTAGES, Change, Shortage, has_direct_placements, list_changes,
)
from gangsched._core.support.arena cimport scratch


cdef inline int take_nodes_of(const Plan* plan, uint64_t* nodes) noexcept nogil:
    """Clears them, and returns how many there were."""
    cdef const Piece* piece
    cdef int count = 0
    for piece in plan.pieces[:plan.count]:
        count += popcount(nodes[piece.word] & piece.bits)
        nodes[piece.word] &= ~piece.bits
    return count


cdef int count_back(Timeline* timeline, Pool* pool, int needed) except -1 nogil:
    """From the last end to the first, so that the first job to be met on a node is the last to leave it."""
    cdef JobTable* table = timeline.table
    cdef uint64_t* idle = scratch_bits(table.state, pool.nodes)
    list_changes(timeline)
    cdef int capacity = timeline.change_count + 1
    cdef Step* first = <Step*>scratch(&table.memory, (capacity + 32) * sizeof(Step)) + capacity
    cdef Step* last = first
    cdef const Change* change = timeline.changes + timeline.change_count
    cdef int freed, count = pool.size
    cdef double time = INFINITY
    while change != timeline.changes and (count >= needed or change[-1].time == time):
        change -= 1
        freed = take_nodes_of(change.plan, idle) if change.what == ENDS else 0
        if freed and change.time < time:
            first, time = first - 1, change.time
            first[0] = Step(time, count)
        count -= freed
    if time > table.now:
        first -= 1
        first[0] = Step(table.now, count)
    pool.spare = Profile(first, last - first, last - first + 32)
    return 0


cdef int count_forward(Timeline* timeline, Pool* pool, int needed) except -1 nogil:
    """If no node is shared and all that is placed is this scheduler's."""
    cdef JobTable* table = timeline.table
    cdef State* state = table.state
    cdef bint everywhere = pool.size == state.nodes
    cdef int count = idle_nodes(table) if everywhere else kernels.count(pool.nodes, state.availability.idle, state.words)
    cdef double time = table.now
    cdef const Plan* plan
    cdef Chunk* chunk
    cdef const Entry* entry
    for chunk in table.running.chunks[:table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            if entry.key > time:
                if count >= needed or entry.key == INFINITY:
                    break
                time = entry.key
            plan = &table.jobs[entry.job].allocation.plan
            count += plan.members if everywhere else overlap(plan, pool.nodes)
        else:
            continue
        break
    pool.spare = Profile(<Step*>scratch(&table.memory, 4 * sizeof(Step)), 1, 4)
    pool.spare.steps[0] = Step(time, count)
    return 0


cdef int open_pool(Timeline* timeline, Pool* pool, int needed) except -1 nogil:
    cdef JobTable* table = timeline.table
    cdef const Reservation* bound = timeline.bound
    cdef int i
    if needed and not (table.state.sharing or table.census.shrinking or has_direct_placements(table)):
        return count_forward(timeline, pool, needed)
    count_back(timeline, pool, needed)
    while bound != NULL:
        charge_pool(timeline, pool, &bound.plan, bound.start, bound.end, bound.next)
        bound = bound.next
    if table.depth > 1 and table.shortcuts:
        pool.shortages = <Shortage*>scratch(&table.memory, SHORTAGES * sizeof(Shortage))
        for i in range(SHORTAGES):
            pool.shortages[i].nodes = -1
    return 0


cdef int pool_of(Timeline* timeline, const uint64_t* nodes, int needed, Pool** out) except -1 nogil:
    cdef JobTable* table = timeline.table
    cdef Pool* pool = timeline.pools if table.depth > 1 else NULL
    if pool != NULL and pool.nodes == nodes:
        out[0] = pool
        return 0
    cdef int common, size = kernels.count(nodes, nodes, table.state.words)
    while pool != NULL:
        common = kernels.count(pool.nodes, nodes, table.state.words)
        if common:
            out[0] = pool if common == size == pool.size else NULL
            return 0
        pool = pool.next
    pool = out[0] = <Pool*>scratch(&table.memory, sizeof(Pool))
    pool[0] = Pool(nodes, size, Profile(NULL, 0, 0), INFINITY, -INFINITY, NULL, timeline.pools)
    open_pool(timeline, pool, needed)
    timeline.pools = pool
    if size == table.state.ready:
        timeline.everywhere = pool
    return 0


cdef Pool* pool_around(const Timeline* timeline, const Request* request) noexcept nogil:
    cdef const State* state = timeline.table.state
    cdef Pool* pool = timeline.pools
    cdef const Role* role
    while pool != NULL and pool != timeline.everywhere:
        for role in request.roles[:request.role_count]:
            if kernels.count(usable(state, role.filter), pool.nodes, state.words) != role.filter.count:
                break
        else:
            break
        pool = pool.next
    return pool


cdef int count_in(Timeline* timeline, Pool* pool, double start, double end, int nodes) except -1 nogil:
    if timeline.table.depth == 1:  # Only that one instant matters.
        pool.spare.steps[0] = Step(start, pool.spare.steps[step_at(&pool.spare, start)].count - nodes)
        pool.spare.count, pool.first, pool.last = 1, start, INFINITY
        return 0
    pool.first, pool.last = min(pool.first, start), max(pool.last, end)
    return add_between(&timeline.table.memory, &pool.spare, start, end, -nodes)


cdef inline int take_between(Timeline* timeline, Pool* pool, double start, double end, int nodes) except -1 nogil:
    if not nodes or start >= end:
        return 0
    if timeline.table.depth > 1:
        return add_between(&timeline.table.memory, &pool.spare, start, end, -nodes)
    if start <= pool.first < end:
        pool.spare.steps.count -= nodes
    return 0


cdef bint has_node(const Plan* plan, int node) noexcept nogil:
    cdef const Piece* piece
    for piece in plan.pieces[:plan.count]:
        if piece.word == node >> 6 and piece.bits >> (node & 63) & 1:
            return True
    return False


cdef int take_node(
    Timeline* timeline, Pool* pool, int node, double start, double end, const Reservation* bound
) except -1 nogil:
    """For those parts of the span in which no bound reservation has it."""
    while bound != NULL and start < end:
        if bound.start < end and start < bound.end and has_node(&bound.plan, node):
            take_node(timeline, pool, node, start, bound.start, bound.next)
            start = bound.end
        bound = bound.next
    return take_between(timeline, pool, start, end, 1)


cdef int take_shared(
    Timeline* timeline, Pool* pool, const Plan* plan, uint64_t* nodes, const uint64_t* promised, double start,
    double end, const Reservation* bound,
) except -1 nogil:
    """Those of `nodes` that are the plan's, from `start` on. Clears them, and returns how many there were."""
    cdef const Piece* piece
    cdef uint64_t bits
    cdef int count = 0, alone = 0
    for piece in plan.pieces[:plan.count]:
        bits = piece.bits & nodes[piece.word]
        nodes[piece.word] &= ~bits
        count += popcount(bits)
        alone += popcount(bits & ~promised[piece.word])
        bits &= promised[piece.word]
        while bits:
            take_node(timeline, pool, piece.word * 64 + lowest_bit(bits), start, end, bound)
            bits &= bits - 1
    take_between(timeline, pool, start, end, alone)
    return count


cdef int charge_pool(
    Timeline* timeline, Pool* pool, const Plan* plan, double start, double end, const Reservation* bound
) except -1 nogil:
    cdef State* state = timeline.table.state
    if not plan.need_count:
        return take_between(
            timeline, pool, start, end, plan.members if pool == timeline.everywhere else overlap(plan, pool.nodes)
        )
    cdef uint64_t* nodes = scratch_bits(state, NULL)
    cdef uint64_t* promised = scratch_bits(state, NULL)
    cdef const Reservation* other = bound
    while other != NULL:
        if other.start < end and start < other.end:
            add_nodes_of(promised, &other.plan)
        other = other.next
    add_nodes_of(nodes, plan)
    kernels.combine(AND, nodes, nodes, pool.nodes, state.words)
    list_changes(timeline)
    cdef int busy = kernels.count(nodes, nodes, state.words) - kernels.count(nodes, state.availability.idle, state.words)
    cdef const Change* change = timeline.changes + timeline.change_count
    cdef double since = max(start, pool.spare.steps.time)
    while busy and change != timeline.changes and change[-1].time > since:
        change -= 1
        if change.what == ENDS and overlap(change.plan, nodes):
            busy -= take_shared(timeline, pool, change.plan, nodes, promised, change.time, end, bound)
    take_shared(timeline, pool, plan, nodes, promised, start, end, bound)
    return 0


cdef double shortage_before(Pool* pool, double end, int needed) noexcept nogil:
    cdef Shortage* known = pool.shortages + needed % SHORTAGES if pool.shortages != NULL else NULL
    if known != NULL and known.nodes == needed and known.time < end:
        return known.time
    end = min(end, pool.last)
    cdef double time = first_below(&pool.spare, pool.first, end, needed) if pool.first < end else INFINITY
    if known != NULL and time < INFINITY:
        known[0] = Shortage(needed, time)
    return time
