"""A scheduler's jobs, and the lists and totals that follow from them."""

from libc.stdint cimport INT64_MAX
from libc.stdlib cimport free
from libc.string cimport memset

from gangsched._core.cluster.state cimport drop
from gangsched._core.cluster.usage cimport Total, whole_nodes_of
from gangsched._core.scheduler.queue.fair_tree cimport bill_account, clear_charges
from gangsched._core.scheduler.queue.sorted_jobs cimport free_sorted_jobs, sort_entries
from gangsched._core.scheduler.quota.meters cimport Amounts, add_amounts, add_charge, clear_amounts
from gangsched._core.scheduler.quota.teams cimport HOLDING, QUEUED
from gangsched._core.scheduler.timeline.horizon cimport close_horizon
from gangsched._core.scheduler.timeline.windows cimport free_windows
from gangsched._core.support.arena cimport free_arena, scratch
from gangsched._core.support.memory cimport reserve


cdef void open_scope(Team* scope) noexcept nogil:
    memset(scope.guarantee, -1, sizeof(scope.guarantee))
    memset(scope.limit, -1, sizeof(scope.limit))
    scope.first[<int>QUEUED] = scope.first[<int>HOLDING] = scope.first_keeper = -1
    scope.parent = scope.account = scope.max_jobs = scope.ranking = -1
    scope.weight = 1


cdef void open_table(JobTable* table, State* state, int depth) noexcept nogil:
    memset(table, 0, sizeof(JobTable))
    table.state, table.depth, table.growth, table.shortcuts, table.queue.filtered = state, depth, True, True, True
    table.vacant = table.owed = table.census.first = table.gpu = -1
    table.seen = table.settled = table.counted = table.spares_full = table.newest_finished = -1
    table.vacant_dependency = table.met = table.tree.changed = -1
    table.meters.state, table.tree.epoch = state, NAN
    open_scope(&table.whole)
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
    free(table.groups)
    free(table.categories)
    free(table.dependencies)
    free(table.tree.accounts)
    free(table.log.decisions)
    free(table.log.spares)
    free_sorted_jobs(&table.queue)
    free_sorted_jobs(&table.running)
    free_sorted_jobs(&table.preemptible)
    free_sorted_jobs(&table.young)
    free_sorted_jobs(&table.deferred)
    free_windows(&table.windows)
    close_horizon(&table.horizon)
    free_arena(&table.memory)
    memset(table, 0, sizeof(JobTable))


cdef int add_team(JobTable* table) except -1 nogil:
    reserve(&table.teams, &table.team_capacity, table.team_count + 1, sizeof(Team))
    cdef Team* team = &table.teams[table.team_count]
    open_scope(team)
    team.top, team.depth = table.team_count, 1
    table.team_count += 1
    return team.top


cdef int add_group(JobTable* table) except -1 nogil:
    reserve(&table.groups, &table.group_capacity, table.group_count + 1, sizeof(Team))
    open_scope(&table.groups[table.group_count])
    table.group_count += 1
    return table.group_count - 1


cdef void list_scopes(JobTable* table, const Job* job, Scopes* out) noexcept nogil:
    cdef Team* team = team_of(table, job)
    cdef int i, count = table.categories[job.category].count if job.category >= 0 else 0
    for i in range(count):
        out.of[i] = &table.groups[table.categories[job.category].groups[i]]
    while team != NULL:
        out.of[count], count, team = team, count + 1, parent_of(table, team)
    out.of[count], out.count = &table.whole, count + table.whole.limited


cdef bint is_in_scope(const JobTable* table, const Job* job, const Team* scope) noexcept nogil:
    cdef int i
    if scope.depth:
        return above(table, job.team, scope.depth) == scope
    for i in range(table.categories[job.category].count if job.category >= 0 else 0):
        if &table.groups[table.categories[job.category].groups[i]] == scope:
            return True
    return scope == &table.whole


cdef inline void bill(JobTable* table, const Job* job, const Scopes* scopes, const Plan* plan, int sign) noexcept nogil:
    cdef int64_t nodes = whole_nodes_of(plan)
    cdef Amounts charge
    cdef int i
    add_charge(&table.meters, clear_amounts(&table.meters, &charge), plan, 1)
    for i in range(scopes.count):
        add_amounts(&table.meters, &scopes.of[i].usage, &charge, sign)
        scopes.of[i].whole_nodes += sign * nodes
    if job.team >= 0 and table.teams[job.team].account >= 0:
        bill_account(&table.tree, table.teams[job.team].account, table.state, plan, sign)


cdef inline void note_change(JobTable* table, Team* top) noexcept nogil:
    top.ranked = False
    if top.levels and not top.listed and top.first[<int>QUEUED] >= 0:
        top.listed, top.next_owed, table.owed = True, table.owed, top - table.teams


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


cdef void tally_in_scopes(JobTable* table, Job* job, int sign) noexcept nogil:
    cdef bint holds = job.allocation != NULL or job.claim != NULL
    cdef Scopes scopes
    cdef Team* scope
    if job.aside and job.status == WAITING:
        return
    list_scopes(table, job, &scopes)
    for scope in scopes.of[:scopes.count]:
        scope.waiting += sign * (job.status == WAITING)
        scope.jobs += sign * holds
    if job.allocation != NULL:
        bill(table, job, &scopes, &job.allocation.plan, sign)
    if job.surplus != NULL:
        bill(table, job, &scopes, &job.surplus.plan, sign)
    if job.team >= 0:
        scope = top_of(table, job)
        link(table, &scope.first[<int>HOLDING if holds else <int>QUEUED], job - table.jobs, True, sign)
        note_change(table, scope)


cdef void clear_scope(JobTable* table, Team* scope) noexcept nogil:
    clear_amounts(&table.meters, &scope.usage)
    scope.whole_nodes = scope.waiting = scope.jobs = scope.levels = 0
    scope.first[<int>QUEUED] = scope.first[<int>HOLDING] = scope.first_keeper = -1
    scope.next_keeper, scope.listed = -2, False
    table.limits |= scope.limited
    table.caps |= scope.max_jobs >= 0


cdef void place_in_tree(JobTable* table, Team* team) noexcept nogil:
    cdef Team* each = team
    cdef Team* parent
    cdef int i
    team.depth, team.covered, team.bounded = 0, False, False
    while each != NULL:
        team.top, team.depth, parent = each - table.teams, team.depth + 1, parent_of(table, each)
        team.covered |= each.guaranteed
        team.bounded |= each.limited
        if team.keeps and each.next_keeper == -2:
            each.next_keeper = (parent if parent else &table.whole).first_keeper
            (parent if parent else &table.whole).first_keeper = team.top
        each = parent
    if team.guaranteed:
        table.teams[team.top].levels = max(table.teams[team.top].levels, team.depth)
    for i in range(table.meters.count if team.keeps else 0):
        if team.kept[i] > 0:
            table.whole.limit[i], table.whole.limited = <Total>table.meters.total[i], True
    table.weighted |= team.parent >= 0 or team.weight != 1


cdef void recount(JobTable* table) noexcept nogil:
    cdef Team* scope
    cdef Job* job
    table.limits = table.caps = table.weighted = table.whole.limited = table.horizon.kept = False
    table.owed = -1
    note_news(table)
    memset(table.whole.limit, -1, sizeof(table.whole.limit))
    clear_scope(table, &table.whole)
    for scope in table.groups[:table.group_count]:
        clear_scope(table, scope)
    for scope in table.teams[:table.team_count]:
        clear_scope(table, scope)
    for scope in table.teams[:table.team_count]:
        place_in_tree(table, scope)
    table.limits |= table.whole.limited
    table.crosscut = table.whole.limited or table.group_count
    table.quotas |= table.limits
    clear_charges(&table.tree)
    for job in table.jobs[:table.slots]:
        job.bonus = NAN
        if job.status != VACANT:
            tally_in_scopes(table, job, 1)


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
