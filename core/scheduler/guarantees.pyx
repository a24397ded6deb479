"""The jobs that are entitled to a guarantee."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from gangsched._core.scheduler.backfill cimport leave_waiting, may_preempt
from gangsched._core.scheduler.job_table cimport (
    FAIR, GREEDY, STRICT, Job, above, is_open, is_overdue, parent_of, queue_entry, team_of, top_of,
)
from gangsched._core.scheduler.preemption.preempt cimport preempt
from gangsched._core.scheduler.queue.cursor cimport QueueCursor, next_entry, open_cursor
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry, sort_entries
from gangsched._core.scheduler.quota.allowance cimport Allowance, allowance_size, narrow_allowance
from gangsched._core.scheduler.quota.limits cimport (
    Outlook, allowance_until, charge_within, is_capped, is_limited, limited_scopes, outlook_of, reserve_limit,
    time_limit,
)
from gangsched._core.scheduler.quota.meters cimport Amounts
from gangsched._core.scheduler.quota.standing cimport (
    BORROWING, Tier, entitlement, fits_a_guarantee, fits_guarantee, has_guarantee_left,
)
from gangsched._core.scheduler.quota.teams cimport QUEUED, Scopes, Team
from gangsched._core.scheduler.starting cimport has_room, try_to_start
from gangsched._core.scheduler.timeline.reserving cimport could_ever_start
from gangsched._core.support.arena cimport extend_to

ctypedef struct Gathered:
    Entry* entries
    int count
    int capacity


cdef inline bint guards_guarantee(const JobTable* table, const Job* job, const Team* team) noexcept nogil:
    return is_overdue(table, job) and table.depth != GREEDY and fits_guarantee(table, job, team, NULL)


cdef inline int first_hopeful(const JobTable* table, const Team* top) noexcept nogil:
    """The first of a tree's waiting jobs, or -1 if it is plain that none is entitled."""
    return top.first[<int>QUEUED] if top.levels > 1 or has_guarantee_left(table, top) else -1


cdef bint may_hold_back(const JobTable* table, const Job* job) noexcept nogil:
    cdef const Team* team = team_of(table, job)
    while team != NULL and not guards_guarantee(table, job, team):
        team = parent_of(table, team)
    return team != NULL or is_limited(table, job)


cdef int gather_tree(JobTable* table, const Team* top, Gathered* gathered) except -1 nogil:
    """Returns whether it may have an entitled job. If so, it adds those and the others that could hold them back."""
    cdef int first = gathered.count, slot = first_hopeful(table, top)
    cdef bint entitled, found = False
    cdef const Job* job
    while slot >= 0:
        job = &table.jobs[slot]
        entitled = fits_a_guarantee(table, job)
        if entitled or may_hold_back(table, job):
            extend_to(&table.memory, &gathered.entries, &gathered.capacity, gathered.count + 1, sizeof(Entry))
            gathered.entries[gathered.count] = queue_entry(table, slot)
            gathered.count += 1
        found, slot = found or entitled, job.in_team.next
    if not found:
        gathered.count = first
    return found


cdef int gather(Cycle* cycle, Gathered* gathered) except -1 nogil:
    """In the queue's order."""
    cdef JobTable* table = cycle.table
    cdef int32_t* link = &table.owed
    cdef const Entry* entry
    cdef QueueCursor cursor
    cdef Team* top
    while link[0] >= 0 and table.shortcuts:
        top = &table.teams[link[0]]
        if gather_tree(table, top, gathered):
            link = &top.next_owed
        else:
            link[0], top.listed = top.next_owed, False
    if table.shortcuts and not (gathered.count and (table.crosscut or (table.order == FAIR and gathered.count > 1))):
        if gathered.count > 1:
            gathered.entries = sort_entries(&table.memory, gathered.entries, gathered.count)
        return 0
    cdef bint listed_only = table.shortcuts and not table.crosscut  # Or else a job can hold back those of other trees.
    gathered.count = 0
    extend_to(&table.memory, &gathered.entries, &gathered.capacity, table.queue.count, sizeof(Entry))
    open_cursor(&cursor, table, &table.memory, cycle.shares)
    entry = next_entry(&cursor)
    while entry != NULL:
        if entry.team >= 0 and table.teams[entry.team].covered:
            if not listed_only or top_of(table, &table.jobs[entry.job]).listed:
                gathered.entries[gathered.count] = entry[0]
                gathered.count += 1
        entry = next_entry(&cursor)
    return 0


cdef int wait_for_limit(JobTable* table, const Job* job, const Team* widest) except -1 nogil:
    """Its reservation binds entitled jobs only if it can be timed, or the job is overdue."""
    cdef Scopes reserved
    cdef Team* scope
    if not reserve_limit(table, job, widest, &reserved):
        return 0
    scope = reserved.of[reserved.count - 1]
    time_limit(table, scope)
    if outlook_of(table, scope).shadow == -INFINITY and not is_overdue(table, job):
        release_limits(table, &reserved)
    return 0


cdef int release_limits(JobTable* table, const Scopes* scopes) except -1 nogil:
    cdef Outlook* outlook
    cdef int i
    for i in range(scopes.count):
        outlook = outlook_of(table, scopes.of[i])
        if outlook.extra != NULL:
            outlook.reserved, outlook.extra = False, NULL
    return 0


cdef int may_start_in_turn(Cycle* cycle, int slot) except -1 nogil:
    """Whether it has room, and is first in the queue or is overdue and could be backfilled."""
    cdef JobTable* table = cycle.table
    cdef QueueCursor cursor
    if not has_room(cycle, table.jobs[slot].request):
        return False
    if is_overdue(table, &table.jobs[slot]) and table.depth != STRICT:
        return True
    open_cursor(&cursor, table, &table.memory, cycle.shares)
    return next_entry(&cursor).job == slot


cdef int serve(Cycle* cycle, int slot, Team* team) except -1 nogil:
    """From the guarantee of its own team or of one above. Returns whether the job is blocked.

    It must be within the limits up to that team's. It may reclaim its part of the wider ones, as it does nodes.
    """
    cdef JobTable* table = cycle.table
    cdef const Job* job = &table.jobs[slot]
    cdef bint limited = is_limited(table, job)
    cdef Allowance limit, entitled, allowance
    cdef Amounts charge
    cdef Scopes reserved
    cdef Tier tier = BORROWING
    if not is_open(table, job) or not could_ever_start(table, job) or (limited and is_capped(table, job)):
        return False
    allowance_until(table, job, team, table.now + job.estimate, &entitled)
    if limited and not charge_within(table, job, &entitled, &charge):
        wait_for_limit(table, job, team)
    else:
        tier = entitlement(table, job, team, &entitled)
        if tier == BORROWING and limited and may_start_in_turn(cycle, slot):
            reserve_limit(table, job, team, &reserved)
    if tier == BORROWING:
        if guards_guarantee(table, job, team):
            outlook_of(table, team).closed = True
        return False
    allowance_until(table, job, NULL, table.now + job.estimate, &limit)
    memcpy(&allowance, &limit, allowance_size(&limit))
    if table.queue.count > 1:  # An elastic gang borrows here only if nobody else is waiting.
        narrow_allowance(&allowance, &entitled)
    cdef bint room = has_room(cycle, job.request)
    if room and try_to_start(cycle, slot, &allowance):
        return False
    if may_preempt(table, job) and preempt(cycle, slot, tier, &entitled):
        return False
    if limited and not charge_within(table, job, &limit, &charge):
        # On nodes of mixed sizes, its least charge may fit the guarantee although no placement does.
        return charge_within(table, job, &entitled, &charge) and wait_for_limit(table, job, NULL)
    return not room and guards_guarantee(table, job, team) and leave_waiting(cycle, slot)


cdef int serve_by_depth(Cycle* cycle, const Gathered* gathered) except -1 nogil:
    """The deepest guarantees go first, so that a job is not given what a team below would at once reclaim."""
    cdef JobTable* table = cycle.table
    cdef const Entry* entry
    cdef Team* team
    cdef int depth, deepest = 0
    for entry in gathered.entries[:gathered.count]:
        deepest = max(deepest, table.teams[entry.team].depth)
    for depth in range(deepest, 0, -1):
        for entry in gathered.entries[:gathered.count]:
            team = above(table, entry.team, depth)
            if team != NULL and team.guaranteed and serve(cycle, entry.job, team) and table.depth == STRICT:
                return 0
    return 0


cdef int serve_guarantees(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef Gathered gathered = Gathered(NULL, 0, 0)
    cdef const Entry* entry
    cdef Scopes scopes
    gather(cycle, &gathered)
    serve_by_depth(cycle, &gathered)
    # A reserved limit does not bind the jobs before the one that reserved it, so the queue makes it again in its turn.
    for entry in gathered.entries[:gathered.count if table.limits else 0]:
        limited_scopes(table, &table.jobs[entry.job], NULL, &scopes)
        release_limits(table, &scopes)
    return 0


cdef bint has_entitled_job(const JobTable* table) noexcept nogil:
    cdef int slot, index = table.owed
    while index >= 0:
        slot = first_hopeful(table, &table.teams[index])
        while slot >= 0:
            if fits_a_guarantee(table, &table.jobs[slot]):
                return True
            slot = table.jobs[slot].in_team.next
        index = table.teams[index].next_owed
    return False
