"""Starts a job, if it has room that no reservation needs."""

from libc.math cimport INFINITY, nextafter
from libc.stdint cimport INT32_MAX, uint64_t

from gangsched._core.bitmap.simd.kernels cimport AND, has_bit, kernels
from gangsched._core.cluster.request cimport Role
from gangsched._core.placement.domain_counts cimport Candidates, list_candidates
from gangsched._core.placement.placing cimport fits
from gangsched._core.placement.query cimport BEST_FIT, FITS, NO, SCORED, Policy
from gangsched._core.scheduler.cycle_state cimport grant
from gangsched._core.scheduler.job_table cimport ROOM, START, JobTable, end_on
from gangsched._core.scheduler.placing_job cimport query_of_job
from gangsched._core.scheduler.quota.allowance cimport covers_any, fits_within, plan_within
from gangsched._core.scheduler.timeline.pools cimport pool_around, spare_between
from gangsched._core.scheduler.timeline.reserving cimport expect_start, note_start, time_reservations
from gangsched._core.scheduler.timeline.sparing cimport (
    avoid_bound, contested_nodes, is_fenced, is_harmless, meets_floating, own_allowed, share_with_bound, spare_counted,
    spare_floating, with_room_in,
)
from gangsched._core.scheduler.timeline.timeline cimport Pool, Timeline, renew, span_end
from gangsched._core.scheduler.timeline.windows cimport avoid_windows
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.interrupt cimport step_patiently

# A refusal that another choice of nodes might have avoided.
cdef enum:
    DOUBTED = 4


cdef int has_room_by_planning(Cycle* cycle, Request* bare) except -1 nogil:
    cdef State* state = cycle.table.state
    cycle.table.attempts += 1
    step_patiently(&cycle.table.patience)
    cdef int answer = fits(state, bare, cycle.availability)
    if answer == NO and cycle.availability == &state.availability:
        bare.refused = state.openings
    return answer == FITS


cdef void narrow_filter(Cycle* cycle) noexcept nogil:
    cdef const Timeline* timeline = &cycle.timeline
    cdef const Pool* pool = timeline.everywhere
    if timeline.unfenced != NULL:
        cycle.filter.free = kernels.count(timeline.unfenced, cycle.availability.idle, cycle.table.state.words)
    if pool != NULL and cycle.table.depth == 1 and pool.first < INFINITY:
        cycle.filter.bound, cycle.filter.shadow = pool.spare.counts[0], pool.first


cdef inline Query bare_query(const Query* query) noexcept nogil:
    cdef Query bare = query[0]
    bare.request, bare.policy, bare.scores = query.request.bare, NULL, NULL
    return bare


cdef int plan_known(const Query* query, const Allowance* allowance, Plan* out) except -1 nogil:
    cdef Query asked = query[0]
    if plan_within(&asked, allowance, out) == FITS:
        return FITS
    asked = bare_query(query)
    if plan_within(&asked, allowance, out) == FITS:
        return FITS
    asked = bare_query(query)
    asked.most = asked.request.min_size
    return plan_within(&asked, allowance, out)


cdef inline int plan_freely(
    const Cycle* cycle, const Query* query, const Allowance* allowance, Plan* out
) except -1 nogil:
    if query.allowed != NULL or query.availability != cycle.availability or allowance != NULL:
        if fits_within(query, allowance) != FITS:
            return NO
    return plan_known(query, allowance, out)


cdef inline int plan_harmless(
    Timeline* timeline, Query* query, const Allowance* allowance, double end, Plan* out
) except -1 nogil:
    """It keeps the policy's scores in the query, but nothing else that planning changes."""
    cdef Query asked = query[0]
    cdef bint found = plan_within(&asked, allowance, out) == FITS and is_harmless(timeline, out, end)
    query.scores = asked.scores
    return found


cdef double* frugal_scores(Timeline* timeline, const Query* query, double end) except NULL nogil:
    """Scores that put first the nodes that are of no use to the reservations, and then the roomiest."""
    cdef State* state = query.state
    cdef double* scores = <double*>scratch(&state.arena, state.nodes * sizeof(double))
    cdef const uint64_t* contested = contested_nodes(timeline, end)
    cdef const Role* role
    cdef Candidates found
    cdef int i
    for role in query.request.roles[:query.request.role_count]:
        list_candidates(state, role, query.availability, NULL, INT32_MAX, &found)
        for i in range(found.count):
            scores[found.nodes[i]] = found.each[i] + (0 if has_bit(contested, found.nodes[i]) else <double>INT32_MAX)
    return scores


cdef int find_witness(
    Timeline* timeline, const Query* query, const Allowance* allowance, double end, Plan* out
) except -1 nogil:
    """Any harmless plan: on the usual nodes, on those that the reservations can spare, or on the fewest others."""
    cdef Query usual = bare_query(query)
    usual.most = usual.request.min_size
    cdef Query spared = usual, frugal = usual
    cdef Policy scored = Policy(SCORED, 0, NULL, NULL, NULL)
    if plan_within(&usual, allowance, out) != FITS:
        return NO if allowance == NULL else DOUBTED
    if is_harmless(timeline, out, end):
        return FITS
    cdef bint chose = spare_counted(timeline, &spared, timeline.table.now, end, usual.request.min_size)
    spare_floating(timeline, &spared, end)
    if plan_harmless(timeline, &spared, allowance, end, out):
        return FITS
    if not (chose or timeline.bound != NULL or allowance != NULL or meets_floating(timeline, query.request, end)):
        return NO if timeline.table.depth == 1 else DOUBTED
    frugal.policy, frugal.scores = &scored, frugal_scores(timeline, &frugal, end)
    return FITS if plan_harmless(timeline, &frugal, allowance, end, out) else DOUBTED


cdef int plan_beside(Cycle* cycle, Query* query, const Allowance* allowance, double end, Plan* out) except -1 nogil:
    """For a job that would still run when a reservation begins."""
    cdef Timeline* timeline = &cycle.timeline
    cdef const Request* request = query.request
    cdef const Pool* pool = NULL if request.need_count else pool_around(timeline, request)
    if pool != NULL or (timeline.pools == NULL and timeline.floating == NULL):  # No pool has a floating reservation.
        if pool != NULL:
            query.most = min(query.most, spare_between(pool, cycle.table.now, end))
        return NO if query.most < request.min_size else plan_freely(cycle, query, allowance, out)
    cdef int answer = find_witness(timeline, query, allowance, end, out)
    if answer != FITS:
        return answer
    if query.policy.rule == BEST_FIT and request == request.bare and request.role_count == 1:
        if request.min_size == request.size:  # The policy would choose the same.
            return FITS
    cdef Plan chosen
    if not plan_harmless(timeline, query, allowance, end, &chosen):
        spare_counted(timeline, query, cycle.table.now, end, request.size)
        spare_floating(timeline, query, end)
        if not plan_harmless(timeline, query, allowance, end, &chosen):
            return FITS
    out[0] = chosen
    return FITS


cdef int avoid_reservations(Cycle* cycle, Query* query, double end) except -1 nogil:
    """Times those that matter, and keeps the query off fences and bound reservations."""
    cdef Timeline* timeline = &cycle.timeline
    cdef uint64_t* allowed
    if timeline.untimed != NULL:
        time_reservations(
            timeline, NULL if timeline.everywhere_count else with_room_in(query, query.availability, NULL)
        )
    if is_fenced(timeline, query.request):
        allowed = own_allowed(query)
        kernels.combine(AND, allowed, allowed, timeline.unfenced, query.state.words)
    if timeline.bound != NULL and avoid_bound(timeline, query, 0, end):
        share_with_bound(timeline, query, 0, end)
    return 0


cdef void note_refusal(Cycle* cycle, const Job* job, int answer, double end, bint general) noexcept nogil:
    """A timeline only fills up, so a sure refusal lasts for the pass. A doubted one lasts until something changes."""
    cdef const Timeline* timeline = &cycle.timeline
    cdef Request* bare = job.request.bare
    if answer == DOUBTED:
        cycle.doubted_at = min(cycle.doubted_at, cycle.table.log.count)
    if not (general and cycle.table.shortcuts) or cycle.table.windows.count:
        return
    if answer != DOUBTED and bare.role_count == 1:
        bare.hindered, bare.hindered_until = timeline.first_version, cycle.table.now + job.estimate
        if cycle.table.depth == 1 and end > timeline.latest and timeline.untimed == NULL:  # So is any that ends later.
            bare.hindered_until = nextafter(timeline.latest, INFINITY)
    elif cycle.table.depth == 1 and end > timeline.latest and timeline.untimed == NULL:
        bare.hindered, bare.hindered_until = timeline.version, nextafter(timeline.latest, INFINITY)


cdef int try_to_start(Cycle* cycle, int slot, const Allowance* allowance) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef Timeline* timeline = &cycle.timeline
    cdef const Job* job = &table.jobs[slot]
    cdef Query query = query_of_job(table, slot, cycle.availability)
    cdef double ends = table.now + job.estimate, end = span_end(timeline, table.now, ends)
    cdef Plan found
    cdef int answer
    step_patiently(&table.patience)
    if allowance != NULL and covers_any(allowance, job.request, False):
        allowance = NULL
    if table.windows.count:
        avoid_windows(&table.windows, table.state, job.team, table.now, ends, &query.allowed)
    if timeline.newest != NULL:
        avoid_reservations(cycle, &query, end)
    if end > timeline.earliest:
        answer = plan_beside(cycle, &query, allowance, end, &found)
    else:
        answer = plan_freely(cycle, &query, allowance, &found)
    if answer == FITS:
        if timeline.timed:
            end = span_end(timeline, table.now, end_on(table, slot, &found))
            expect_start(timeline, &found, end)
        grant(cycle, slot, START, ROOM, &found, &found)
        if timeline.timed:
            note_start(timeline, &job.allocation.plan, end)
    elif timeline.timed:
        note_refusal(cycle, job, answer, end, allowance == NULL)
    if timeline.timed:
        narrow_filter(cycle)
    elif answer == FITS and table.quotas:  # A start may make borrowers of others.
        renew(timeline)
    table.state.arena.top = cycle.floor
    return answer == FITS
