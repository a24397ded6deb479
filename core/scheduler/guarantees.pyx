"""The jobs that are entitled to their team's guarantee."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from gangsched._core.cluster.state cimport State
from gangsched._core.scheduler.backfill cimport leave_waiting, may_preempt
from gangsched._core.scheduler.job_table cimport FAIR, GREEDY, STRICT, WAITING, Job, is_overdue, queue_entry, team_of
from gangsched._core.scheduler.preemption.preempt cimport preempt
from gangsched._core.scheduler.queue.cursor cimport QueueCursor, next_entry, open_cursor
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry, sort_entries
from gangsched._core.scheduler.quota.allowance cimport Allowance, allowance_size
from gangsched._core.scheduler.quota.limits cimport (
    Outlook, allowance_until, charge_within, outlook_of, reserve_limit, time_limit,
)
from gangsched._core.scheduler.quota.standing cimport BORROWING, Tier, entitlement, fits_guarantee
from gangsched._core.scheduler.quota.teams cimport QUEUED, Amounts, Team
from gangsched._core.scheduler.starting cimport has_room, try_to_start
from gangsched._core.scheduler.timeline.reserving cimport could_ever_start
from gangsched._core.support.arena cimport extend_to

ctypedef struct Gathered:
    Entry* entries
    int count
    int capacity


cdef inline bint guards_guarantee(const JobTable* table, const Job* job) noexcept nogil:
    return is_overdue(table, job) and table.depth != GREEDY and fits_guarantee(table, job, NULL)


cdef bint has_guarantee_left(const State* state, const Team* team) noexcept nogil:
    cdef int i
    for i in range(state.resources):
        if team.guarantee[i] > team.usage.of[i]:
            return True
    return False


cdef int gather_team(JobTable* table, const Team* team, Gathered* gathered) except -1 nogil:
    """Returns whether it may have an entitled job. If so, it adds those and the others that could hold them back."""
    cdef int first = gathered.count, slot = team.first[<int>QUEUED]
    cdef bint entitled, found = False
    cdef const Job* job
    if not has_guarantee_left(table.state, team):
        return False
    while slot >= 0:
        job = &table.jobs[slot]
        entitled = fits_guarantee(table, job, &team.usage)
        if entitled or team.limited or guards_guarantee(table, job):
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
    cdef Team* team
    while link[0] >= 0 and table.shortcuts:
        team = &table.teams[link[0]]
        if gather_team(table, team, gathered):
            link = &team.next_owed
        else:
            link[0], team.listed = team.next_owed, False
    if table.shortcuts and (table.order != FAIR or gathered.count <= 1):
        if gathered.count > 1:
            gathered.entries = sort_entries(&table.memory, gathered.entries, gathered.count)
        return 0
    gathered.count = 0
    extend_to(&table.memory, &gathered.entries, &gathered.capacity, table.queue.count, sizeof(Entry))
    open_cursor(&cursor, table, &table.memory, cycle.shares)
    entry = next_entry(&cursor)
    while entry != NULL:
        if entry.team >= 0 and (
            table.teams[entry.team].listed if table.shortcuts else table.teams[entry.team].guaranteed
        ):
            gathered.entries[gathered.count] = entry[0]
            gathered.count += 1
        entry = next_entry(&cursor)
    return 0


cdef int wait_for_limit(JobTable* table, const Job* job) except -1 nogil:
    """Its reservation binds entitled jobs only if it can be timed, or the job is overdue."""
    cdef Team* team = team_of(table, job)
    cdef Outlook* outlook = outlook_of(table, team)
    if outlook.reserved:
        return 0
    reserve_limit(table, job)
    if outlook.reserved:
        time_limit(table, team)
        if outlook.shadow == -INFINITY and not is_overdue(table, job):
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


cdef int serve(Cycle* cycle, int slot) except -1 nogil:
    """Returns whether the job is blocked."""
    cdef JobTable* table = cycle.table
    cdef const Job* job = &table.jobs[slot]
    cdef Team* team = team_of(table, job)
    cdef Allowance limit, allowance
    cdef Amounts charge
    cdef Tier tier = BORROWING
    if job.status != WAITING or job.claim != NULL or not could_ever_start(table, job):
        return False
    allowance_until(table, team, table.now + job.estimate, &limit)
    memcpy(&allowance, &limit, allowance_size(table.state))
    if team.limited and not charge_within(table, job, &limit, &charge):
        wait_for_limit(table, job)
    else:
        tier = <Tier>entitlement(table, job, &allowance)
        if tier == BORROWING and team.limited and may_start_in_turn(cycle, slot):
            reserve_limit(table, job)
    if tier == BORROWING:
        if guards_guarantee(table, job):
            outlook_of(table, team).closed = True
        return False
    cdef bint room = has_room(cycle, job.request)
    # An elastic gang borrows here only if nobody else is waiting.
    if room and try_to_start(cycle, slot, &allowance if table.queue.count > 1 else &limit):
        return False
    if may_preempt(table, job) and preempt(cycle, slot, tier, &allowance):
        return False
    return not room and guards_guarantee(table, job) and leave_waiting(cycle, slot)


cdef int serve_guarantees(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef Gathered gathered = Gathered(NULL, 0, 0)
    cdef const Entry* entry
    cdef Outlook* outlook
    gather(cycle, &gathered)
    for entry in gathered.entries[:gathered.count]:
        if serve(cycle, entry.job) and table.depth == STRICT:
            break
    for entry in gathered.entries[:gathered.count if table.limits else 0]:
        outlook = outlook_of(table, &table.teams[entry.team])
        if outlook.extra != NULL:  # It does not bind the jobs before it, so the queue makes it again in its turn.
            outlook.reserved, outlook.extra = False, NULL
    return 0


cdef bint has_entitled_job(const JobTable* table) noexcept nogil:
    cdef const Team* team
    cdef int slot, index = table.owed
    while index >= 0:
        team = &table.teams[index]
        slot = team.first[<int>QUEUED] if has_guarantee_left(table.state, team) else -1
        while slot >= 0:
            if fits_guarantee(table, &table.jobs[slot], &team.usage):
                return True
            slot = table.jobs[slot].in_team.next
        index = team.next_owed
    return False
