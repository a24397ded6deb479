"""What a job in the queue waits for."""

from libc.stdint cimport uint64_t

from gangsched._core.cluster.request cimport Request, Role, add_usable, usable
from gangsched._core.cluster.state cimport Availability, State, all_available, scratch_bits
from gangsched._core.placement.placing cimport fits, fits_among
from gangsched._core.placement.query cimport FITS
from gangsched._core.scheduler.job_table cimport FAIR, GREEDY, STRICT, Job, is_in_scope
from gangsched._core.scheduler.queue.cursor cimport QueueCursor, next_entry, open_cursor, team_shares
from gangsched._core.scheduler.queue.multifactor cimport rank_between_passes
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.quota.limits cimport allowance_at_rest, charge_within, is_capped, limited_scopes
from gangsched._core.scheduler.quota.meters cimport Amounts
from gangsched._core.scheduler.quota.teams cimport Scopes, Team
from gangsched._core.scheduler.timeline.reserving cimport could_ever_start
from gangsched._core.scheduler.timeline.timeline cimport meet
from gangsched._core.scheduler.timeline.windows cimport Window, avoid_windows, bars
from gangsched._core.support.interrupt cimport step_patiently


cdef int is_within(JobTable* table, const Job* job, const Scopes* scopes, bint empty) except -1 nogil:
    cdef Allowance allowance
    cdef Amounts charge
    allowance_at_rest(table, job, scopes, empty, &allowance)
    return not scopes.count or charge_within(table, job, &allowance, &charge)


cdef int find_limit(JobTable* table, const Job* job, Obstacle* out) except -1 nogil:
    """Returns whether one keeps the job waiting. It names the narrowest."""
    cdef const Team* scope
    cdef Scopes scopes
    cdef int i
    for i in range(limited_scopes(table, job, NULL, &scopes)):
        scope, scopes.count = scopes.of[i], i + 1
        out.which = scope - table.teams if scope.depth else -1 if scope == &table.whole else -2 - (scope - table.groups)
        out.kind = JOB_LIMIT if 0 <= scope.max_jobs <= scope.jobs else LIMIT
        if out.kind == JOB_LIMIT or not is_within(table, job, &scopes, False):
            return True
    return False


cdef bint share_a_limit(JobTable* table, const Job* job, const Job* other) noexcept nogil:
    cdef Scopes scopes
    cdef int i
    for i in range(limited_scopes(table, job, NULL, &scopes)):
        if is_in_scope(table, other, scopes.of[i]):
            return True
    return False


cdef int barring_window(JobTable* table, const Job* job, const Availability* room) except -2 nogil:
    """If the windows leave the job too little of the room, the first to end of those in its way. Or else -1."""
    cdef State* state = table.state
    cdef double ends = table.now + job.estimate
    cdef const uint64_t* open = NULL
    cdef const Window* windows = table.windows.windows
    cdef int i, first = -1
    avoid_windows(&table.windows, state, job.team, table.now, ends, &open)
    if open == NULL or fits_among(state, job.request, room, open) == FITS or fits(state, job.request, room) != FITS:
        return -1
    cdef uint64_t* wanted = scratch_bits(state, NULL)
    add_usable(state, job.request, wanted)
    for i in range(table.windows.count):
        if bars(&windows[i], job.team, table.now, ends) and meet(state, windows[i].nodes, wanted):
            if first < 0 or windows[i].end < windows[first].end:
                first = i
    return first


cdef bint could_share(const State* state, const Request* request, const uint64_t* nodes) noexcept nogil:
    cdef const Role* role
    for role in request.roles[:request.role_count]:
        if meet(state, usable(state, role.filter), nodes):
            return True
    return False


cdef int job_ahead(JobTable* table, int slot) except -2 nogil:
    """The first in the queue that competes with it for nodes or for a limit, or -1."""
    cdef State* state = table.state
    cdef const Job* job = &table.jobs[slot]
    cdef const Job* other
    cdef uint64_t* wanted = scratch_bits(state, NULL)
    cdef QueueCursor cursor
    cdef Scopes scopes
    cdef bint kindred
    add_usable(state, job.request, wanted)
    rank_between_passes(table)
    open_cursor(&cursor, table, &state.arena, team_shares(table, &state.arena) if table.order == FAIR else NULL)
    cdef const Entry* entry = next_entry(&cursor)
    while entry.job != slot:
        other = &table.jobs[entry.job]
        step_patiently(&table.patience)
        kindred = share_a_limit(table, job, other)
        if table.depth == STRICT or kindred or could_share(state, other.request, wanted):
            limited_scopes(table, other, NULL, &scopes)
            if could_ever_start(table, other) and not is_capped(table, other):
                if is_within(table, other, &scopes, False) or (kindred and is_within(table, other, &scopes, True)):
                    return entry.job
        entry = next_entry(&cursor)
    return -1


cdef int find_obstacle(JobTable* table, int slot, Obstacle* out) except -1 nogil:
    cdef State* state = table.state
    cdef const Job* job = &table.jobs[slot]
    cdef Availability vacant = all_available(state)
    cdef bint room = fits(state, job.request, &state.availability) == FITS
    if find_limit(table, job, out):
        return 0
    out[0] = Obstacle(WINDOW, barring_window(table, job, &state.availability if room else &vacant))
    if out.which < 0:
        out[0] = Obstacle(JOB_AHEAD, -1 if table.depth == GREEDY else job_ahead(table, slot))
    if out.which < 0:
        out.kind = NEXT_STEP if room else RUNNING_WORK
    return 0
