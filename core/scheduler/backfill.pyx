"""The queue, in its order.

Most waiting jobs can neither start nor preempt, and most reservations hold nobody back. So once a job is blocked,
one cursor runs ahead to the jobs that have a chance, and a second follows to make reservations only when one has.
"""

from libc.math cimport INFINITY, nextafter
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.placement.query cimport FITS
from gangsched._core.scheduler.cycle_state cimport settle_order
from gangsched._core.scheduler.job_table cimport (
    CUSTOM, FAIR, GREEDY, STRICT, has_leavers, is_open, kind_of, list_scopes, queue_entry,
)
from gangsched._core.scheduler.preemption.claims cimport start_elsewhere
from gangsched._core.scheduler.preemption.preempt cimport Reach, find_reach, preempt
from gangsched._core.scheduler.preemption.victims cimport members_below
from gangsched._core.scheduler.queue.cursor cimport QueueCursor, move_cursor, next_entry, next_past, open_cursor
from gangsched._core.scheduler.queue.sorted_jobs cimport (
    PARKED, BackfillFilter, Chunk, Entry, all_ruled_out, filter_up_to, park_entry, place_of, ruled_out, sift, tighten,
)
from gangsched._core.scheduler.quota.allowance cimport Allowance, covers
from gangsched._core.scheduler.quota.limits cimport (
    Outlook, allowance_for, allowance_until, charge_within, is_capped, is_limited, outlook_of, outranks_teammate,
    promise, reserve_limit,
)
from gangsched._core.scheduler.quota.meters cimport Amounts
from gangsched._core.scheduler.quota.standing cimport BORROWING
from gangsched._core.scheduler.quota.teams cimport Scopes, Team
from gangsched._core.scheduler.starting cimport has_room, narrow_filter, try_to_start, was_hindered
from gangsched._core.scheduler.timeline.pools cimport gpus_for, shortage_before
from gangsched._core.scheduler.timeline.profile cimport first_below
from gangsched._core.scheduler.timeline.putting_off cimport first_urgent, may_put_off
from gangsched._core.scheduler.timeline.reserving cimport (
    could_ever_start, is_spoken_for, reserve_for, time_reservations,
)
from gangsched._core.scheduler.timeline.timeline cimport Pool, Reservation, Timeline, span_end
from gangsched._core.scheduler.timeline.windows cimport after

ctypedef struct Walk:
    Cycle* cycle
    QueueCursor trail
    const Entry* behind  # The first job that the trail has not dealt with, or NULL before it has set out.
    Reach reach  # At this priority and version of the timeline.
    int64_t reach_priority
    int64_t reach_version


cdef void park(JobTable* table, int slot) noexcept nogil:
    """A job that the ready nodes are too few for costs nothing until they change."""
    if table.shortcuts and table.jobs[slot].request.bare.possible != FITS:
        park_entry(&table.queue, queue_entry(table, slot))
        table.has_parked, table.parked_at = True, table.state.health


cdef void unpark_all(JobTable* table) noexcept nogil:
    cdef Chunk* chunk
    cdef Entry* entry
    for chunk in table.queue.chunks[:table.queue.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            if entry.whole_nodes == PARKED:
                entry[0] = queue_entry(table, entry.job)
        tighten(chunk)
    table.has_parked = False


cdef int leave_waiting(Cycle* cycle, int slot) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef Job* job = &table.jobs[slot]
    cdef Allowance space
    cdef Allowance* allowance
    cdef Amounts charge
    cdef Scopes reserved
    job.passed = table.cycles
    if table.caps and is_capped(table, job):
        return False
    if not could_ever_start(table, job):
        park(table, slot)
        return False
    allowance_for(table, job, table.now + job.estimate, &space, &allowance)
    if allowance != NULL and not charge_within(table, job, allowance, &charge):
        reserve_limit(table, job, NULL, &reserved)
        return False
    cycle.blocked = True
    if table.depth > 0 and reserve_for(&cycle.timeline, slot, allowance) and allowance != NULL:
        promise(table, job, &charge)
    table.state.arena.top = cycle.floor
    return True


cdef bint lacks_gpus(Cycle* cycle, const Job* job) noexcept nogil:
    """Whether the reservations so far leave a shared gang too few. If so, that holds for all of its kind."""
    cdef const Timeline* timeline = &cycle.timeline
    cdef Request* bare = job.request.bare
    cdef double now = cycle.table.now, time = INFINITY
    cdef int needed = gpus_for(timeline, bare)
    if needed:
        time = first_below(&timeline.everywhere.gpus, now, after(now, now + job.estimate), needed)
    if time == INFINITY:
        return False
    bare.hindered, bare.hindered_until = timeline.first_version, nextafter(time, INFINITY)
    if cycle.filter.shadow == INFINITY:
        cycle.filter.shadow, cycle.filter.hindered = time, 0
    if time <= cycle.filter.shadow:
        cycle.filter.hindered |= kind_of(job)
    return True


cdef inline bint is_crowded_out(Cycle* cycle, const Job* job) noexcept nogil:
    """Whether the counted reservations so far leave it too few nodes."""
    cdef Pool* pool = cycle.timeline.everywhere
    cdef double now = cycle.table.now
    cdef int needed = job.request.whole_nodes
    if pool == NULL or not cycle.table.shortcuts:
        return False
    if job.request.need_count and lacks_gpus(cycle, job):
        return True
    if not needed:
        return False
    cdef double time = shortage_before(pool, span_end(&cycle.timeline, now, now + job.estimate), needed)
    if time < INFINITY and needed <= cycle.filter.bound and cycle.table.depth > 1:
        # That also rules out jobs that are no smaller.
        cycle.filter.hindered &= -<uint64_t>(time >= cycle.filter.shadow)
        cycle.filter.bound, cycle.filter.shadow = needed - 1, time
    return time < INFINITY


cdef int catch_up(Walk* walk, int slot, bint to_start) except -1 nogil:
    """Deals with the jobs before this one. For a job that is `to_start`, it gives up once they leave it no room."""
    cdef Cycle* cycle = walk.cycle
    cdef JobTable* table = cycle.table
    cdef const Timeline* timeline = &cycle.timeline
    cdef const Job* job = &table.jobs[slot]
    cdef bint hasty = table.shortcuts and not is_limited(table, job)
    cdef double ends = table.now + job.estimate
    cdef const Reservation* newest
    if to_start and is_crowded_out(cycle, job):
        return False
    if table.depth == GREEDY or (hasty and is_spoken_for(timeline, job.request)):
        return True
    if walk.behind == NULL:
        open_cursor(&walk.trail, table, &table.memory, cycle.shares)
        if cycle.trailed:
            move_cursor(&walk.trail, table, place_of(&table.queue, &cycle.trail))
        walk.behind = next_entry(&walk.trail)
    cdef const Entry* urgent = NULL
    while walk.behind.job != slot:
        if to_start and hasty and urgent == NULL and may_put_off(timeline):
            urgent = first_urgent(timeline, walk.trail, walk.behind, slot, after(table.now, ends))
            if urgent == NULL:
                break
        if walk.behind == urgent:
            urgent = NULL
        newest = timeline.newest
        if walk.behind.whole_nodes != PARKED and is_open(table, &table.jobs[walk.behind.job]):
            leave_waiting(cycle, walk.behind.job)
        walk.behind = next_entry(&walk.trail)
        if timeline.newest != newest:
            if to_start and timeline.newest.start <= ends and is_crowded_out(cycle, job):
                return False
            if hasty and is_spoken_for(timeline, job.request):
                break
    return True


cdef inline int has_room_for_its_kind(Cycle* cycle, const Job* job, uint64_t kind) except -1 nogil:
    """Tells the filter what it learns."""
    cdef BackfillFilter* filter = &cycle.filter
    cdef const Request* bare = job.request.bare
    if was_hindered(cycle, job):
        if bare.hindered == cycle.timeline.first_version and bare.hindered_until <= nextafter(filter.shadow, INFINITY):
            filter.hindered |= kind
        return False
    if bare.whole_nodes > filter.bound and filter.shadow < INFINITY and cycle.table.shortcuts:
        filter.hindered |= kind
    if has_room(cycle, job.request):
        return True
    filter.refused |= kind if bare.role_count == 1 else 0
    return False


cdef int start_in_turn(Walk* walk, const Entry* entry) except -1 nogil:
    cdef Cycle* cycle = walk.cycle
    cdef JobTable* table = cycle.table
    cdef const Job* job = &table.jobs[entry.job]
    cdef Allowance space
    cdef Allowance* allowance = NULL
    if not has_room_for_its_kind(cycle, job, entry.kind):
        return False
    if is_limited(table, job) and table.shortcuts:  # The jobs before it can only lower its allowance.
        allowance_until(table, job, NULL, -INFINITY, &space)
        if is_capped(table, job) or not covers(&space, job.request):
            return False
    if (cycle.blocked and not catch_up(walk, entry.job, True)) or (table.caps and is_capped(table, job)):
        return False
    allowance_for(table, job, table.now + job.estimate, &space, &allowance)
    return try_to_start(cycle, entry.job, allowance)


cdef inline int update_reach(Walk* walk, int priority) except -1 nogil:
    if walk.reach_priority != priority or walk.reach_version != walk.cycle.timeline.version:
        find_reach(walk.cycle, priority, &walk.reach)
        walk.reach_priority, walk.reach_version = priority, walk.cycle.timeline.version
    return 0


cdef int is_hopeless(Walk* walk, const Job* job) except -1 nogil:
    """Whether it is plain without any planning that preemption cannot help the job."""
    cdef JobTable* table = walk.cycle.table
    cdef Allowance allowance
    update_reach(walk, job.priority)
    if job.request.whole_nodes > walk.reach.nodes or not (walk.reach.any or is_limited(table, job)):
        return True
    if table.crosscut and is_limited(table, job):  # A victim of any team may free one of its limits.
        return False
    if job.request.whole_nodes > walk.reach.borrowed or not walk.reach.any_borrowed:
        if table.quotas and not (job.team >= 0 and outranks_teammate(table, job)):
            return True
        if table.quotas and job.request.whole_nodes > walk.reach.borrowed + members_below(table, job):
            return True
    if not is_limited(table, job) or has_leavers(table):
        return False
    allowance_until(table, job, NULL, -INFINITY, &allowance)
    return not (covers(&allowance, job.request) or outranks_teammate(table, job))


cdef int preempt_in_turn(Walk* walk, int slot) except -1 nogil:
    cdef Cycle* cycle = walk.cycle
    cdef JobTable* table = cycle.table
    cdef const Job* job = &table.jobs[slot]
    if not may_preempt(table, job) or (table.shortcuts and (job.priority <= table.lowest or is_hopeless(walk, job))):
        return False
    if not could_ever_start(table, job):
        return False
    if cycle.blocked:
        catch_up(walk, slot, False)
        if table.shortcuts and cycle.timeline.everywhere_count:
            time_reservations(&cycle.timeline, NULL)
            narrow_filter(cycle)
            if is_hopeless(walk, job):
                return False
    return preempt(cycle, slot, BORROWING, NULL)


cdef int serve_first(Walk* walk, const Entry* entry) except -1 nogil:
    """For a job with nobody blocked before it. Returns whether it holds up a strict queue."""
    cdef Cycle* cycle = walk.cycle
    cdef const Job* job = &cycle.table.jobs[entry.job]
    if job.claim != NULL:
        start_elsewhere(cycle, entry.job)
    elif is_open(cycle.table, job) and not (start_in_turn(walk, entry) or preempt_in_turn(walk, entry.job)):
        return leave_waiting(cycle, entry.job)
    return job.claim != NULL


cdef inline int serve_later(Walk* walk, const Entry* entry) except -1 nogil:
    cdef Cycle* cycle = walk.cycle
    cdef JobTable* table = cycle.table
    if entry.whole_nodes == PARKED or not is_open(table, &table.jobs[entry.job]):
        return 0
    if not table.shortcuts:
        catch_up(walk, entry.job, False)
    if not (table.shortcuts and ruled_out(&cycle.filter, entry)) and start_in_turn(walk, entry):
        return 0
    return preempt_in_turn(walk, entry.job)


cdef bint is_idle_pass(const Cycle* cycle) noexcept nogil:
    """Whether no job could start, preempt or grow, in whatever order they came."""
    cdef JobTable* table = cycle.table
    cdef Chunk* chunk
    if not table.shortcuts or table.census.first >= 0 or not table.queue.count:
        return False
    if table.preemption and table.queue.chunks[0].entries[0].priority > table.lowest:
        return False
    for chunk in table.queue.chunks[:table.queue.chunk_count]:
        if not all_ruled_out(&cycle.filter, chunk):
            if sift(&cycle.filter, chunk.entries, chunk.entries + chunk.count) != chunk.entries + chunk.count:
                return False
    return True


cdef int ration_backfill(Cycle* cycle) except -1 nogil:
    """Passes over each job that has too many of its group's ahead of it."""
    cdef JobTable* table = cycle.table
    cdef QueueCursor cursor
    cdef Outlook* outlook
    cdef Scopes scopes
    cdef Team* scope
    cdef Job* job
    cdef Py_ssize_t _entry
    open_cursor(&cursor, table, &table.memory, cycle.shares)
    for _entry in range(table.queue.count):
        job = &table.jobs[next_entry(&cursor).job]
        if job.allocation == NULL and job.claim == NULL and could_ever_start(table, job):
            list_scopes(table, job, &scopes)
            for scope in scopes.of[:scopes.count]:
                if scope.max_backfill:
                    outlook = outlook_of(table, scope)
                    outlook.met += 1
                    if outlook.met > scope.max_backfill:
                        job.passed = table.cycles
    return 0


cdef inline int leave_trail(const Walk* walk) noexcept nogil:
    if walk.behind != NULL:
        walk.cycle.trailed, walk.cycle.trail = True, walk.behind[0]
    return 0


cdef int serve_queue(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef BackfillFilter wider = filter_up_to(PARKED - 1)
    cdef const Entry* entry = NULL
    cdef QueueCursor lead
    cdef Walk walk
    cdef int reach
    if table.has_parked and table.parked_at != table.state.health:
        unpark_all(table)
    walk.cycle, walk.behind, walk.reach_priority = cycle, NULL, INT64_MAX
    if table.order >= FAIR and table.order != CUSTOM:
        if is_idle_pass(cycle):
            return 0
        settle_order(cycle)
    open_cursor(&lead, table, &table.memory, cycle.shares)
    while not cycle.blocked:
        entry = next_past(&lead, &wider)
        if entry == NULL or (serve_first(&walk, entry) and table.depth == STRICT):
            return 0
    if table.depth == STRICT:
        return 0
    if table.rationed:
        ration_backfill(cycle)
    while True:
        if entry == NULL or not table.shortcuts:
            entry = next_entry(&lead)
        elif table.preemption and entry.priority > table.lowest:
            update_reach(&walk, entry.priority)
            reach, wider = walk.reach.nodes, cycle.filter
            wider.free, wider.bound = max(wider.free, reach), max(wider.bound, reach)
            if walk.reach.any or table.limits:
                wider.refused = wider.hindered = 0
            entry = next_past(&lead, &wider)
        else:
            entry = next_past(&lead, &cycle.filter)
        if entry == NULL:
            return leave_trail(&walk)
        serve_later(&walk, entry)


cdef int serve_appended(Cycle* cycle, Place first) except -1 nogil:
    cdef QueueCursor lead
    cdef Walk walk
    walk.cycle, walk.behind, walk.reach_priority = cycle, NULL, INT64_MAX
    move_cursor(&lead, cycle.table, first)
    if cycle.table.depth == STRICT:
        return 0
    cdef const Entry* entry = next_past(&lead, &cycle.filter)
    while entry != NULL:
        serve_later(&walk, entry)
        entry = next_past(&lead, &cycle.filter)
    return leave_trail(&walk)
