"""What a job may still take in this pass."""

from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy

from gangsched._core.cluster.state cimport Availability, State, all_available
from gangsched._core.placement.query cimport FITS, Query, query_for
from gangsched._core.scheduler.job_table cimport (
    GREEDY, RUNNING, STRICT, is_in_scope, list_scopes, running_entry, top_of,
)
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry, sort_entries
from gangsched._core.scheduler.quota.allowance cimport covers, covers_any, open_allowance, plan_within
from gangsched._core.scheduler.quota.keeping cimport Use, taken_in
from gangsched._core.scheduler.quota.meters cimport add_amounts, add_charge, add_least_charge, clear_amounts
from gangsched._core.scheduler.quota.teams cimport HOLDING
from gangsched._core.scheduler.timeline.windows cimport avoid_endless_windows
from gangsched._core.support.arena cimport Top, extend_to, scratch


cdef inline Amounts* new_amounts(JobTable* table) except NULL nogil:
    return clear_amounts(&table.meters, <Amounts*>scratch(&table.memory, table.meters.count * sizeof(Total)))


cdef Outlook* outlook_of(JobTable* table, Team* team) except NULL nogil:
    cdef Outlook* outlook
    if team.cycle != table.cycles:
        outlook = <Outlook*>scratch(&table.memory, sizeof(Outlook))
        outlook[0] = Outlook(
            new_amounts(table), 0, 0, new_amounts(table), NULL, -1, False, False, NULL, NAN, INT64_MAX, False
        )
        team.outlook, team.cycle = outlook, table.cycles
    return <Outlook*>team.outlook


cdef inline Outlook* outlook_if_any(const JobTable* table, const Team* team) noexcept nogil:
    return <Outlook*>team.outlook if team.cycle == table.cycles else NULL


cdef Total nothing(const JobTable* table, const Team* team, int meter) noexcept nogil:
    return 0


cdef Total used(const JobTable* table, const Team* team, int meter) noexcept nogil:
    return team.usage.of[meter]


cdef Total committed(const JobTable* table, const Team* team, int meter) noexcept nogil:
    cdef const Outlook* outlook = outlook_if_any(table, team)
    return team.usage.of[meter] + (outlook.promised.of[meter] if outlook else 0)


cdef Total staying(const JobTable* table, const Team* team, int meter) noexcept nogil:
    cdef const Outlook* outlook = outlook_if_any(table, team)
    return committed(table, team, meter) - (outlook.leaving.of[meter] if outlook else 0)


cdef inline Total credit_of(const JobTable* table, const Team* team, int meter) noexcept nogil:
    cdef const Outlook* outlook = outlook_if_any(table, team)
    return outlook.credit.of[meter] if outlook and outlook.trial == table.trials else 0


cdef Total staying_after_trial(const JobTable* table, const Team* team, int meter) noexcept nogil:
    return staying(table, team, meter) - credit_of(table, team, meter)


cdef int limited_scopes(JobTable* table, const Job* job, const Team* widest, Scopes* out) noexcept nogil:
    cdef int i, narrow = -1, count = 0
    list_scopes(table, job, out)
    for i in range(out.count):
        if out.of[i].limited:
            out.of[count], count = out.of[i], count + 1
        if out.of[i] == widest:
            narrow = count
    out.count = count
    return count if narrow < 0 else narrow


cdef bint is_capped(JobTable* table, const Job* job) noexcept nogil:
    cdef const Outlook* outlook
    cdef Scopes scopes
    cdef Team* scope
    if not table.caps:
        return False
    list_scopes(table, job, &scopes)
    for scope in scopes.of[:scopes.count]:
        outlook = outlook_if_any(table, scope) if table.passing else NULL
        if 0 <= scope.max_jobs <= scope.jobs + (outlook.promised_jobs if outlook else 0):
            return True
    return False


cdef inline void narrow_to(
    const JobTable* table, const Job* job, const Team* scope, Use use, Allowance* out
) noexcept nogil:
    cdef int i
    for i in range(table.meters.count):
        if scope.limit[i] >= 0:
            out.left.of[i] = min(out.left.of[i], scope.limit[i] - taken_in(table, scope, job.team, i, use))


cdef int leave_extra(JobTable* table, Team* scope, double ends, bint credited, Allowance* out) except -1 nogil:
    cdef const Outlook* outlook = outlook_if_any(table, scope)
    cdef Total credit
    cdef int i
    if outlook != NULL and outlook.extra != NULL:
        time_limit(table, scope)
        for i in range(table.meters.count if ends > outlook.shadow else 0):
            if scope.limit[i] >= 0:
                credit = credit_of(table, scope, i) if credited else 0
                out.left.of[i] = min(out.left.of[i], max(outlook.extra.of[i], 0) + credit)
    return 0


cdef int allowance_until(
    JobTable* table, const Job* job, const Team* widest, double ends, Allowance* out
) except -1 nogil:
    cdef Scopes scopes
    cdef int i
    open_allowance(out, &table.meters)
    for i in range(limited_scopes(table, job, widest, &scopes)):
        narrow_to(table, job, scopes.of[i], committed, out)
        leave_extra(table, scopes.of[i], ends, False, out)
    return 0


cdef int allowance_soon(
    JobTable* table, const Job* job, const Team* narrower, bint credited, Allowance* out
) except -1 nogil:
    cdef Scopes scopes
    cdef int i, first = limited_scopes(table, job, narrower, &scopes)
    open_allowance(out, &table.meters)
    for i in range(first if narrower != NULL else 0, scopes.count):
        narrow_to(table, job, scopes.of[i], <Use>staying_after_trial if credited else <Use>staying, out)
        leave_extra(table, scopes.of[i], INFINITY, credited, out)
    return 0


cdef void allowance_at_rest(
    JobTable* table, const Job* job, const Scopes* scopes, bint empty, Allowance* out
) noexcept nogil:
    cdef int i
    open_allowance(out, &table.meters)
    for i in range(scopes.count):
        narrow_to(table, job, scopes.of[i], <Use>nothing if empty else <Use>used, out)


cdef int charge_within(JobTable* table, const Job* job, const Allowance* allowance, Amounts* out) except -1 nogil:
    cdef State* state = table.state
    if not covers(allowance, job.request):
        return False
    clear_amounts(&table.meters, out)
    if covers_any(allowance, job.request, True):
        add_least_charge(&table.meters, out, job.request)
        return True
    cdef Top top = state.arena.top
    cdef Availability vacant = all_available(state)
    cdef Query query = query_for(state, job.request.bare, &vacant, NULL)
    cdef Plan found
    avoid_endless_windows(&table.windows, state, job.team, table.now, table.now + job.estimate, &query.allowed)
    cdef bint within = plan_within(&query, allowance, &found) == FITS
    if within:
        add_charge(&table.meters, out, &found, 1)
    state.arena.top = top
    return within


cdef int enter_plan(JobTable* table, const Job* job, const Plan* plan, Column column, int sign) except -1 nogil:
    cdef Outlook* outlook
    cdef Amounts* amounts
    cdef Amounts charge
    cdef Scopes scopes
    cdef Team* scope
    list_scopes(table, job, &scopes)
    add_charge(&table.meters, clear_amounts(&table.meters, &charge), plan, 1)
    for scope in scopes.of[:scopes.count]:
        outlook = outlook_of(table, scope)
        if column == CREDIT and outlook.trial != table.trials:
            outlook.credit = clear_amounts(&table.meters, outlook.credit) if outlook.credit else new_amounts(table)
            outlook.trial = table.trials
        amounts = outlook.credit if column == CREDIT else outlook.leaving if column == LEAVING else outlook.promised
        add_amounts(&table.meters, amounts, &charge, sign)
    return 0


cdef int promise(JobTable* table, const Job* job, const Amounts* charge) except -1 nogil:
    cdef Outlook* outlook
    cdef Scopes scopes
    cdef Team* scope
    list_scopes(table, job, &scopes)
    for scope in scopes.of[:scopes.count]:
        outlook = outlook_of(table, scope)
        if outlook.extra != NULL:
            time_limit(table, scope)
        outlook.reserved, outlook.promised_jobs = True, outlook.promised_jobs + 1
        add_amounts(&table.meters, outlook.promised, charge, 1)
    return 0


cdef int reserve_in(JobTable* table, const Job* job, Team* scope, const Amounts* needed) except -1 nogil:
    cdef Outlook* outlook = outlook_of(table, scope)
    cdef Total left
    cdef int i
    outlook.reserved, outlook.extra, outlook.shadow = True, new_amounts(table), NAN
    for i in range(table.meters.count):
        if scope.limit[i] >= 0 and table.depth == STRICT:
            outlook.shadow = -INFINITY
        elif scope.limit[i] >= 0:
            left = scope.limit[i] - taken_in(table, scope, job.team, i, committed) - needed.of[i]
            outlook.extra.of[i] = left if needed.of[i] else max(left, 0)
    return 0 if table.shortcuts else time_limit(table, scope)


cdef int count_to_first_passed(JobTable* table, const Job* job, const Scopes* scopes) except -1 nogil:
    """The scopes up to the first whose limit the job is over, or all."""
    cdef Allowance left
    cdef Amounts charge
    cdef int i
    for i in range(scopes.count - 1):
        open_allowance(&left, &table.meters)
        narrow_to(table, job, scopes.of[i], committed, &left)
        leave_extra(table, scopes.of[i], table.now + job.estimate, False, &left)
        if not charge_within(table, job, &left, &charge):
            return i + 1
    return scopes.count


cdef int reserve_limit(JobTable* table, const Job* job, const Team* widest, Scopes* reserved) except -1 nogil:
    cdef Allowance limit
    cdef Amounts needed
    cdef Scopes scopes
    cdef Team* scope
    cdef int narrow = limited_scopes(table, job, widest, &scopes)
    reserved.count = 0
    if table.depth == GREEDY or not narrow or (narrow == 1 and outlook_of(table, scopes.of[0]).reserved):
        return False
    allowance_at_rest(table, job, &scopes, True, &limit)
    if not charge_within(table, job, &limit, &needed):
        return False
    scopes.count = narrow
    scopes.count = count_to_first_passed(table, job, &scopes)
    if outlook_of(table, scopes.of[scopes.count - 1]).reserved:
        return False
    for scope in scopes.of[:scopes.count]:
        if not outlook_of(table, scope).reserved:
            reserve_in(table, job, scope, &needed)
            reserved.of[reserved.count], reserved.count = scope, reserved.count + 1
    return True


cdef bint lacks_any(const JobTable* table, const Amounts* amounts) noexcept nogil:
    cdef int i
    for i in range(table.meters.count):
        if amounts.of[i] < 0:
            return True
    return False


cdef inline int list_end(
    JobTable* table, const Team* scope, int slot, Entry** ends, int* capacity, int count
) except -1 nogil:
    """Returns the new count."""
    cdef const Job* job = &table.jobs[slot]
    if job.allocation == NULL or job.ends == INFINITY or not is_in_scope(table, job, scope):
        return count
    extend_to(&table.state.arena, ends, capacity, count + 1, sizeof(Entry))
    ends[0][count] = running_entry(table, slot)
    return count + 1


cdef int list_ends(JobTable* table, const Team* scope, Entry** out) except -1 nogil:
    """The scope's jobs that are expected to end, in that order."""
    cdef int count = 0, capacity = 0, slot = table.teams[scope.top].first[<int>HOLDING] if scope.depth else -1
    cdef const Entry* entry
    cdef Chunk* chunk
    out[0] = NULL
    while slot >= 0:
        count, slot = list_end(table, scope, slot, out, &capacity, count), table.jobs[slot].in_team.next
    for chunk in table.running.chunks[:0 if scope.depth else table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            count = list_end(table, scope, entry.job, out, &capacity, count)
    if count:
        out[0] = sort_entries(&table.state.arena, out[0], count)
    return count


cdef int time_limit(JobTable* table, Team* team) except -1 nogil:
    cdef Outlook* outlook = outlook_of(table, team)
    if not isnan(outlook.shadow):
        return 0
    cdef Top top = table.state.arena.top
    cdef Entry* ends
    cdef const Entry* entry
    cdef const Job* job
    cdef Amounts extra
    cdef double shadow = table.now
    cdef int count = list_ends(table, team, &ends)
    memcpy(&extra, outlook.extra, table.meters.count * sizeof(Total))
    for entry in ends[:count]:
        if entry.key > shadow and not lacks_any(table, &extra):
            break
        job, shadow = &table.jobs[entry.job], max(shadow, entry.key)
        add_charge(&table.meters, &extra, &job.allocation.plan, 1)
        if job.surplus != NULL:
            add_charge(&table.meters, &extra, &job.surplus.plan, 1)
    outlook.shadow, table.state.arena.top = -INFINITY, top
    if not lacks_any(table, &extra):
        outlook.shadow = shadow
        memcpy(outlook.extra, &extra, table.meters.count * sizeof(Total))
    return 0


cdef void note_charge(JobTable* table, const Job* job, const Plan* plan) noexcept nogil:
    cdef Outlook* outlook
    cdef Scopes scopes
    cdef Team* scope
    list_scopes(table, job, &scopes)
    for scope in scopes.of[:scopes.count]:
        outlook = outlook_if_any(table, scope)
        if outlook != NULL and outlook.extra != NULL and (job.claim != NULL or job.ends > outlook.shadow):
            add_charge(&table.meters, outlook.extra, plan, -1)


cdef int outranks_teammate(JobTable* table, const Job* job) except -1 nogil:
    cdef Team* top = top_of(table, job)
    cdef Outlook* outlook = outlook_of(table, top)
    cdef int slot = -1 if outlook.has_lowest else top.first[<int>HOLDING]
    while slot >= 0:
        if table.jobs[slot].status == RUNNING and table.jobs[slot].preemptible:
            outlook.lowest = min(outlook.lowest, table.jobs[slot].priority)
        slot = table.jobs[slot].in_team.next
    outlook.has_lowest = True
    return job.priority > outlook.lowest
