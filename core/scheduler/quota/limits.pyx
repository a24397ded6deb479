"""What a team may still take in this pass."""

from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy

from gangsched._core.cluster.state cimport Availability, all_available
from gangsched._core.cluster.usage cimport Total
from gangsched._core.placement.query cimport FITS, Query, query_for
from gangsched._core.scheduler.job_table cimport GREEDY, RUNNING, STRICT, running_entry
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry, sort_entries
from gangsched._core.scheduler.quota.allowance cimport UNBOUNDED, covers, covers_any, plan_within
from gangsched._core.scheduler.quota.teams cimport HOLDING, add_charge, add_least_charge, clear_amounts
from gangsched._core.support.arena cimport Top, extend_to, scratch


cdef inline Amounts* new_amounts(JobTable* table) except NULL nogil:
    return clear_amounts(table.state, <Amounts*>scratch(&table.memory, table.state.resources * sizeof(Total)))


cdef Outlook* outlook_of(JobTable* table, Team* team) except NULL nogil:
    cdef Outlook* outlook
    if team.cycle != table.cycles:
        outlook = <Outlook*>scratch(&table.memory, sizeof(Outlook))
        outlook[0] = Outlook(new_amounts(table), new_amounts(table), False, False, NULL, NAN, INT64_MAX, False)
        team.outlook, team.cycle = outlook, table.cycles
    return <Outlook*>team.outlook


cdef void whole_limit(const State* state, const Team* team, Allowance* out) noexcept nogil:
    cdef int i
    out.wanted = 0
    for i in range(state.resources):
        out.left.of[i] = UNBOUNDED if team.limit[i] < 0 else team.limit[i]


cdef int leave_extra(JobTable* table, Team* team, double ends, Allowance* out) except -1 nogil:
    cdef const Outlook* outlook = outlook_of(table, team)
    cdef int i
    if outlook.extra != NULL:
        time_limit(table, team)
        for i in range(table.state.resources if ends > outlook.shadow else 0):
            out.left.of[i] = min(out.left.of[i], max(outlook.extra.of[i], 0))
    return 0


cdef int allowance_until(JobTable* table, Team* team, double ends, Allowance* out) except -1 nogil:
    cdef const Outlook* outlook = outlook_of(table, team)
    cdef int i
    whole_limit(table.state, team, out)
    for i in range(table.state.resources):
        out.left.of[i] -= team.usage.of[i] + outlook.promised.of[i]
    return leave_extra(table, team, ends, out)


cdef int allowance_soon(JobTable* table, Team* team, Allowance* out) except -1 nogil:
    cdef const Outlook* outlook = outlook_of(table, team)
    cdef int i
    whole_limit(table.state, team, out)
    for i in range(table.state.resources):
        out.left.of[i] -= team.usage.of[i] + outlook.promised.of[i] - outlook.leaving.of[i]
    return leave_extra(table, team, INFINITY, out)


cdef int charge_within(JobTable* table, const Job* job, const Allowance* allowance, Amounts* out) except -1 nogil:
    cdef State* state = table.state
    if not covers(state, allowance, job.request):
        return False
    clear_amounts(state, out)
    if covers_any(state, allowance, job.request, True):
        add_least_charge(state, out, job.request)
        return True
    cdef Top top = state.arena.top
    cdef Availability vacant = all_available(state)
    cdef Query query = query_for(state, job.request.bare, &vacant, NULL)
    cdef Plan found
    cdef bint within = plan_within(&query, allowance, &found) == FITS
    if within:
        add_charge(state, out, &found, 1)
    state.arena.top = top
    return within


cdef int promise(JobTable* table, Team* team, const Amounts* charge) except -1 nogil:
    cdef Outlook* outlook = outlook_of(table, team)
    cdef int i
    if outlook.extra != NULL:
        time_limit(table, team)
    outlook.reserved = True
    for i in range(table.state.resources):
        outlook.promised.of[i] += charge.of[i]
    return 0


cdef int reserve_limit(JobTable* table, const Job* job) except -1 nogil:
    cdef Team* team = team_of(table, job)
    cdef Outlook* outlook = outlook_of(table, team)
    cdef Allowance limit
    cdef Amounts needed
    cdef int i
    if outlook.reserved or table.depth == GREEDY:
        return 0
    whole_limit(table.state, team, &limit)
    if not charge_within(table, job, &limit, &needed):
        return 0
    outlook.reserved, outlook.extra, outlook.shadow = True, new_amounts(table), NAN
    for i in range(table.state.resources):
        outlook.extra.of[i] = limit.left.of[i] - team.usage.of[i] - outlook.promised.of[i] - needed.of[i]
        if not needed.of[i]:
            outlook.extra.of[i] = max(outlook.extra.of[i], 0)
        if table.depth == STRICT and team.limit[i] >= 0:
            outlook.extra.of[i], outlook.shadow = 0, -INFINITY
    return 0 if table.shortcuts else time_limit(table, team)


cdef bint lacks_any(const State* state, const Amounts* amounts) noexcept nogil:
    cdef int i
    for i in range(state.resources):
        if amounts.of[i] < 0:
            return True
    return False


cdef int time_limit(JobTable* table, Team* team) except -1 nogil:
    cdef State* state = table.state
    cdef Outlook* outlook = outlook_of(table, team)
    if not isnan(outlook.shadow):
        return 0
    cdef Top top = state.arena.top
    cdef Entry* ends = NULL
    cdef const Entry* entry
    cdef const Job* job
    cdef int count = 0, capacity = 0, slot = team.first[<int>HOLDING]
    while slot >= 0:
        if table.jobs[slot].allocation != NULL and table.jobs[slot].ends < INFINITY:
            extend_to(&state.arena, &ends, &capacity, count + 1, sizeof(Entry))
            ends[count] = running_entry(table, slot)
            count += 1
        slot = table.jobs[slot].in_team.next
    cdef Amounts extra
    cdef double shadow = table.now
    memcpy(&extra, outlook.extra, state.resources * sizeof(Total))
    for entry in (sort_entries(&state.arena, ends, count) if count else ends)[:count]:
        if entry.key > shadow and not lacks_any(state, &extra):
            break
        job, shadow = &table.jobs[entry.job], max(shadow, entry.key)
        add_charge(state, &extra, &job.allocation.plan, 1)
        if job.surplus != NULL:
            add_charge(state, &extra, &job.surplus.plan, 1)
    outlook.shadow, state.arena.top = -INFINITY, top
    if not lacks_any(state, &extra):
        outlook.shadow = shadow
        memcpy(outlook.extra, &extra, state.resources * sizeof(Total))
    return 0


cdef void note_charge(JobTable* table, const Job* job, const Plan* plan) noexcept nogil:
    cdef const Team* team = team_of(table, job)
    cdef Outlook* outlook = <Outlook*>team.outlook
    if team.cycle == table.cycles and outlook.extra != NULL and (job.claim != NULL or job.ends > outlook.shadow):
        add_charge(table.state, outlook.extra, plan, -1)


cdef int outranks_teammate(JobTable* table, const Job* job) except -1 nogil:
    cdef Team* team = team_of(table, job)
    cdef Outlook* outlook = outlook_of(table, team)
    cdef int slot = -1 if outlook.has_lowest else team.first[<int>HOLDING]
    while slot >= 0:
        if table.jobs[slot].status == RUNNING and table.jobs[slot].preemptible:
            outlook.lowest = min(outlook.lowest, table.jobs[slot].priority)
        slot = table.jobs[slot].in_team.next
    outlook.has_lowest = True
    return job.priority > outlook.lowest
