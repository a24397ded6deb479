"""What a job in the queue waits for."""

from libc.stdint cimport uint64_t

from gangsched._core.cluster.request cimport Request, Role, add_usable, usable
from gangsched._core.cluster.state cimport Availability, State, all_available, scratch_bits
from gangsched._core.placement.placing cimport fits, fits_among
from gangsched._core.placement.query cimport FITS
from gangsched._core.scheduler.job_table cimport FAIR, GREEDY, STRICT, Job, team_of
from gangsched._core.scheduler.queue.cursor cimport QueueCursor, next_entry, open_cursor, team_shares
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.quota.limits cimport charge_within, is_limited, whole_limit
from gangsched._core.scheduler.quota.teams cimport Amounts
from gangsched._core.scheduler.timeline.reserving cimport could_ever_start
from gangsched._core.scheduler.timeline.timeline cimport meet
from gangsched._core.scheduler.timeline.windows cimport Window, avoid_windows, bars
from gangsched._core.support.interrupt cimport step_patiently


cdef int is_over_limit(JobTable* table, const Job* job) except -1 nogil:
    cdef Allowance allowance
    cdef Amounts charge
    cdef int i
    if not is_limited(table, job):
        return False
    whole_limit(table.state, team_of(table, job), &allowance)
    for i in range(table.state.resources):
        allowance.left.of[i] -= team_of(table, job).usage.of[i]
    return not charge_within(table, job, &allowance, &charge)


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
    """The first in the queue that competes with it for nodes or for its team's limit, or -1."""
    cdef State* state = table.state
    cdef const Job* job = &table.jobs[slot]
    cdef const Job* other
    cdef uint64_t* wanted = scratch_bits(state, NULL)
    cdef QueueCursor cursor
    add_usable(state, job.request, wanted)
    open_cursor(&cursor, table, &state.arena, team_shares(table, &state.arena) if table.order == FAIR else NULL)
    cdef const Entry* entry = next_entry(&cursor)
    while entry.job != slot:
        other = &table.jobs[entry.job]
        step_patiently(&table.patience)
        if table.depth == STRICT or could_share(state, other.request, wanted) or other.team == job.team >= 0:
            if could_ever_start(table, other):
                if not is_over_limit(table, other):
                    if table.depth == STRICT or could_share(state, other.request, wanted) or is_limited(table, job):
                        return entry.job
                elif other.team == job.team and could_be_within_limit(table, other):
                    return entry.job
        entry = next_entry(&cursor)
    return -1


cdef int could_be_within_limit(JobTable* table, const Job* job) except -1 nogil:
    cdef Allowance limit
    cdef Amounts charge
    whole_limit(table.state, team_of(table, job), &limit)
    return charge_within(table, job, &limit, &charge)


cdef int find_obstacle(JobTable* table, int slot, Obstacle* out) except -1 nogil:
    cdef State* state = table.state
    cdef const Job* job = &table.jobs[slot]
    cdef Availability vacant = all_available(state)
    cdef bint room = fits(state, job.request, &state.availability) == FITS
    out[0] = Obstacle(TEAM_LIMIT, -1)
    if is_over_limit(table, job):
        return 0
    out[0] = Obstacle(WINDOW, barring_window(table, job, &state.availability if room else &vacant))
    if out.which < 0:
        out[0] = Obstacle(JOB_AHEAD, -1 if table.depth == GREEDY else job_ahead(table, slot))
    if out.which < 0:
        out.kind = NEXT_STEP if room else RUNNING_WORK
    return 0
