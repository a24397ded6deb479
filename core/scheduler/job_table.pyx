"""A scheduler's jobs, and the lists and totals that follow from them."""

from libc.stdint cimport INT64_MAX
from libc.stdlib cimport free
from libc.string cimport memset

from gangsched._core.cluster.state cimport drop
from gangsched._core.cluster.usage cimport whole_nodes_of
from gangsched._core.scheduler.queue.sorted_jobs cimport free_sorted_jobs, sort_entries
from gangsched._core.scheduler.quota.teams cimport HOLDING, QUEUED, Amounts, add_charge
from gangsched._core.scheduler.timeline.horizon cimport close_horizon
from gangsched._core.scheduler.timeline.windows cimport free_windows
from gangsched._core.support.arena cimport free_arena, scratch
from gangsched._core.support.memory cimport reserve


cdef void open_table(JobTable* table, State* state, int depth) noexcept nogil:
    memset(table, 0, sizeof(JobTable))
    table.state, table.depth, table.growth, table.shortcuts, table.queue.filtered = state, depth, True, True, True
    table.vacant = table.owed = table.census.first = table.gpu = -1
    table.seen = table.settled = table.counted = table.spares_full = table.newest_finished = -1
    table.now, table.all_plain = -INFINITY, True
    table.default_estimate, table.lowest, table.compiled = INFINITY, INT64_MAX, 1


cdef void close_table(JobTable* table) noexcept nogil:
    cdef Job* job
    for job in table.jobs[:table.slots]:
        if job.allocation != NULL:
            job.allocation.scheduled = False
        if job.surplus != NULL:
            job.surplus.scheduled = False
        drop(job.claim)
        free(job.lost)
    free(table.jobs)
    free(table.undated)
    free(table.teams)
    free(table.log.decisions)
    free(table.log.spares)
    free_sorted_jobs(&table.queue)
    free_sorted_jobs(&table.running)
    free_sorted_jobs(&table.preemptible)
    free_windows(&table.windows)
    close_horizon(&table.horizon)
    free_arena(&table.memory)
    memset(table, 0, sizeof(JobTable))


cdef int add_team(JobTable* table) except -1 nogil:
    reserve(&table.teams, &table.team_capacity, table.team_count + 1, sizeof(Team))
    cdef Team* team = &table.teams[table.team_count]
    memset(team.guarantee, -1, sizeof(team.guarantee))
    memset(team.limit, -1, sizeof(team.limit))
    team.first[<int>QUEUED] = team.first[<int>HOLDING] = -1
    table.team_count += 1
    return table.team_count - 1


cdef inline void bill(JobTable* table, Team* team, const Allocation* allocation, int sign) noexcept nogil:
    if allocation != NULL:
        add_charge(table.state, &team.usage, &allocation.plan, sign)
        team.whole_nodes += sign * whole_nodes_of(&allocation.plan)


cdef inline void note_change(JobTable* table, Team* team) noexcept nogil:
    team.ranked = False
    if team.guaranteed and not team.listed and team.first[<int>QUEUED] >= 0:
        team.listed, team.next_owed, table.owed = True, table.owed, team - table.teams


cdef inline Links* links_of(JobTable* table, int slot, bint in_team) noexcept nogil:
    return &table.jobs[slot].in_team if in_team else &table.jobs[slot].in_census


cdef inline void link(JobTable* table, int32_t* first, int slot, bint in_team, int sign) noexcept nogil:
    """Adds the job to a list, or with a sign of -1 takes it out."""
    cdef Links* links = links_of(table, slot, in_team)
    if sign > 0:
        links.previous, links.next = -1, first[0]
        first[0] = slot
    elif links.previous < 0:
        first[0] = links.next
    else:
        links_of(table, links.previous, in_team).next = links.next
    if links.next >= 0:
        links_of(table, links.next, in_team).previous = slot if sign > 0 else links.previous


cdef void tally_in_census(JobTable* table, Job* job, int sign) noexcept nogil:
    cdef Census* census = &table.census
    link(table, &census.first, job - table.jobs, False, sign)
    if job.claim != NULL:
        census.claiming += sign
        return
    census.stopping += sign * (job.status == STOPPING)
    census.shrinking += sign * (job.surplus != NULL)
    census.damaged += sign * (job.lost != NULL)
    census.undersized += sign * (job.allocation.plan.members < job.request.size)
    census.oversized += sign * (job.allocation.plan.members > job.request.min_size)


cdef void tally_in_team(JobTable* table, Job* job, int sign) noexcept nogil:
    cdef Team* team = team_of(table, job)
    if job.held and job.status == WAITING:
        return
    team.waiting += sign * (job.status == WAITING)
    bill(table, team, job.allocation, sign)
    bill(table, team, job.surplus, sign)
    link(table, &team.first[<int>HOLDING if job.allocation or job.claim else <int>QUEUED], job - table.jobs, True, sign)
    note_change(table, team)


cdef void recount(JobTable* table) noexcept nogil:
    cdef Team* team
    cdef Job* job
    table.limits = table.horizon.kept = False
    note_news(table)
    for team in table.teams[:table.team_count]:
        memset(&team.usage, 0, sizeof(Amounts))
        team.whole_nodes = 0
        table.limits |= team.limited
        note_change(table, team)
    for job in table.jobs[:table.slots]:
        if job.team >= 0:
            bill(table, team_of(table, job), job.allocation, 1)
            bill(table, team_of(table, job), job.surplus, 1)


cdef int list_jobs(JobTable* table, Test test, int most, int32_t** out) except -1 nogil:
    cdef Entry* entries = <Entry*>scratch(&table.memory, most * sizeof(Entry))
    cdef int slot = table.census.first, found = 0
    while slot >= 0:
        if test(&table.jobs[slot]):
            entries[found] = standing_entry(table, slot)
            found += 1
        slot = table.jobs[slot].in_census.next
    entries = sort_entries(&table.memory, entries, found)
    out[0] = <int32_t*>scratch(&table.memory, found * sizeof(int32_t))
    for slot in range(found):
        out[0][slot] = entries[slot].job
    return found
