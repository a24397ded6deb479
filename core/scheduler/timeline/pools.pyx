"""How many nodes of a pool are idle over time."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from gangsched._core.bitmap.simd.kernels cimport AND, Piece, kernels, lowest_bit, popcount
from gangsched._core.cluster.request cimport Role, usable
from gangsched._core.cluster.state cimport PRESENT, READY, Need, add_nodes_of, overlap, scratch_bits
from gangsched._core.cluster.usage cimport units_of
from gangsched._core.scheduler.job_table cimport Job, JobTable, has_direct_placements
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry
from gangsched._core.scheduler.timeline.profile cimport (
    Profile, add_between, append_step, first_below, open_profile, step_at,
)
from gangsched._core.scheduler.timeline.seeking cimport may_use_horizon, seek_room
from gangsched._core.scheduler.timeline.timeline cimport ENDS, SHORTAGES, Change, Shortage, list_changes, vacated_by
from gangsched._core.support.arena cimport scratch

# A new profile has room for so many more steps.
cdef enum:
    SLACK = 64


cdef inline int take_nodes_of(const Plan* plan, uint64_t* nodes) noexcept nogil:
    """Clears them, and returns how many there were."""
    cdef const Piece* piece
    cdef int count = 0
    for piece in plan.pieces[:plan.count]:
        count += popcount(nodes[piece.word] & piece.bits)
        nodes[piece.word] &= ~piece.bits
    return count


cdef int count_back(Timeline* timeline, Pool* pool) except -1 nogil:
    """From the last end to the first, so that the first job to be met on a node is the last to leave it."""
    cdef JobTable* table = timeline.table
    cdef uint64_t* idle = scratch_bits(table.state, pool.nodes)
    list_changes(timeline)
    cdef int32_t* freed = <int32_t*>scratch(&table.state.arena, timeline.change_count * sizeof(int32_t))
    cdef const Change* changes = timeline.changes
    cdef int i, count = pool.size
    for i in range(timeline.change_count - 1, -1, -1):
        freed[i] = take_nodes_of(changes[i].plan, idle) if changes[i].what == ENDS else 0
        count -= freed[i]
    open_profile(&table.memory, &pool.spare, timeline.change_count + SLACK)
    append_step(&pool.spare, table.now, count)
    for i in range(timeline.change_count):
        if freed[i] and changes[i].time < INFINITY:
            count += freed[i]
            append_step(&pool.spare, changes[i].time, count)
    return 0


cdef inline bint counts_by_size(const Timeline* timeline, const Pool* pool) noexcept nogil:
    """Whether each running job frees as many of the pool's nodes as its gang has members."""
    cdef const JobTable* table = timeline.table
    cdef const State* state = table.state
    if timeline.listed or state.sharing or table.census.undersized or table.census.shrinking:
        return False
    return table.shortcuts and not has_direct_placements(table) and has_all_busy_nodes(state, pool)


cdef inline bint has_all_busy_nodes(const State* state, const Pool* pool) noexcept nogil:
    if pool.size == state.nodes:
        return True
    cdef const uint64_t* present = state.marks[<int>PRESENT]
    cdef const uint64_t* idle = state.availability.idle
    cdef int busy = kernels.count(present, present, state.words) - kernels.count(present, idle, state.words)
    return pool.size - kernels.count(pool.nodes, idle, state.words) == busy


cdef inline int64_t gpus_of(const JobTable* table, const Job* job, int64_t each) noexcept nogil:
    cdef const Plan* plan = &job.allocation.plan
    cdef const Need* need
    if job.surplus != NULL:
        return units_of(table.state, plan, table.gpu) + units_of(table.state, &job.surplus.plan, table.gpu)
    if not plan.need_count:
        return plan.members * each
    if job.request.role_count > 1:
        return units_of(table.state, plan, table.gpu)
    for need in plan.needs[:plan.need_count]:
        if need.resource == table.gpu:
            return plan.members * max(need.amount, 0)
    return 0


cdef inline int count_ends(JobTable* table, Profile* out, int count, int64_t gpus_each) except -1 nogil:
    """From `count` now, up by each running job's size or, if nodes have `gpus_each`, by its GPUs. Returns the sum."""
    open_profile(&table.memory, out, table.running.count + SLACK)
    cdef double* times = out.times
    cdef int32_t* counts = out.counts
    cdef double time = table.now
    cdef size_t last = 0
    cdef Chunk* chunk
    cdef const Entry* entry
    times[0], counts[0] = time, count
    for chunk in table.running.chunks[:table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            last += entry.key > time
            count += gpus_of(table, &table.jobs[entry.job], gpus_each) if gpus_each else entry.whole_nodes
            time = max(time, entry.key)
            times[last], counts[last] = time, count
    out.steps = last + (time < INFINITY)
    return count


cdef int count_gpus(JobTable* table, Pool* pool) except -1 nogil:
    """For the pool of all ready nodes, if all nodes have as many."""
    cdef const State* state = table.state
    cdef int64_t each = state.same_capacity[table.gpu] if table.gpu >= 0 else 0
    if not 0 < each <= INT32_MAX // state.nodes or has_direct_placements(table) or not has_all_busy_nodes(state, pool):
        return 0
    cdef int free = pool.size * each - count_ends(table, &pool.gpus, 0, each)
    return add_between(&table.memory, &pool.gpus, table.now, INFINITY, free)


cdef int open_pool(Timeline* timeline, Pool* pool, Request* request) except -1 nogil:
    cdef JobTable* table = timeline.table
    cdef const Reservation* bound = timeline.bound
    cdef int i
    if request != NULL and may_use_horizon(table):
        open_profile(&table.memory, &pool.spare, 1)
        if seek_room(table, request, pool.nodes, &i):
            append_step(&pool.spare, table.horizon.time, i)
        else:
            append_step(&pool.spare, table.now, 0)
        return 0
    if counts_by_size(timeline, pool):
        count_ends(table, &pool.spare, kernels.count(pool.nodes, table.state.availability.idle, table.state.words), 0)
    else:
        count_back(timeline, pool)
    if table.depth > 1 and table.ever_shared and pool.size == table.state.ready and table.shortcuts:
        count_gpus(table, pool)
    while bound != NULL:
        charge_pool(timeline, pool, &bound.plan, bound.start, bound.end, bound.next)
        bound = bound.next
    if table.depth > 1 and table.shortcuts:
        pool.shortages = <Shortage*>scratch(&table.memory, SHORTAGES * sizeof(Shortage))
        for i in range(SHORTAGES):
            pool.shortages[i].nodes = pool.shortages[i].asked = -1
    return 0


cdef int pool_of(Timeline* timeline, const uint64_t* nodes, Request* request, Pool** out) except -1 nogil:
    cdef JobTable* table = timeline.table
    cdef Pool* pool = timeline.pools if table.depth > 1 else NULL
    if pool != NULL and pool.nodes == nodes:
        out[0] = pool
        return 0
    cdef int common, size = table.state.ready
    if nodes != table.state.marks[<int>READY]:
        size = kernels.count(nodes, nodes, table.state.words)
    while pool != NULL:
        common = kernels.count(pool.nodes, nodes, table.state.words)
        if common:
            out[0] = pool if common == size == pool.size else NULL
            return 0
        pool = pool.next
    pool = out[0] = <Pool*>scratch(&table.memory, sizeof(Pool))
    pool[0] = Pool(nodes, size, Profile(NULL, NULL, 0, 0), INFINITY, NULL, Profile(NULL, NULL, 0, 0), timeline.pools)
    open_pool(timeline, pool, request)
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
        pool.spare.counts[0] = pool.spare.counts[step_at(&pool.spare, start)] - nodes
        pool.spare.times[0], pool.spare.steps, pool.first = start, 1, start
        return 0
    cdef JobTable* table = timeline.table
    pool.first = min(pool.first, start)
    if pool.gpus.steps:
        add_between(&table.memory, &pool.gpus, start, end, -nodes * table.state.same_capacity[table.gpu])
    return add_between(&timeline.table.memory, &pool.spare, start, end, -nodes)


cdef inline int take_between(Timeline* timeline, Pool* pool, double start, double end, int nodes) except -1 nogil:
    if not nodes or start >= end:
        return 0
    if timeline.table.depth > 1:
        return add_between(&timeline.table.memory, &pool.spare, start, end, -nodes)
    if start <= pool.first < end:
        pool.spare.counts[0] -= nodes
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
    if pool.gpus.steps:
        add_between(&timeline.table.memory, &pool.gpus, start, end, -<int>units_of(state, plan, timeline.table.gpu))
    if plan.need_count and timeline.table.depth == 1:
        if pool.first < end:
            pool.spare.counts[0] -= nodes_among(state, plan, pool.nodes, vacated_by(timeline, pool.first))
        return 0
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
    cdef int busy = kernels.count(nodes, nodes, state.words)
    busy -= kernels.count(nodes, state.availability.idle, state.words)
    cdef const Change* change = timeline.changes + timeline.change_count
    cdef double since = max(start, pool.spare.times[0])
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
    cdef double time = first_below(&pool.spare, pool.first, end, needed) if pool.first < end else INFINITY
    if known != NULL and time < INFINITY:
        known.nodes, known.time = needed, time
    return time


cdef int nodes_among(State* state, const Plan* plan, const uint64_t* a, const uint64_t* b) except -1 nogil:
    cdef const Piece* piece
    cdef uint64_t* nodes
    cdef int count = 0, roles = 0
    for piece in plan.pieces[:plan.count]:
        count, roles = count + popcount(piece.bits & a[piece.word] & b[piece.word]), roles | piece.role | piece.device
    if not roles:  # Only the pieces of different roles or devices can have a node in common.
        return count
    nodes = scratch_bits(state, NULL)
    add_nodes_of(nodes, plan)
    kernels.combine(AND, nodes, nodes, a, state.words)
    return kernels.count(nodes, b, state.words)
