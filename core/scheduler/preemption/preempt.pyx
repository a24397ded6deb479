"""Preemption.

All possible victims are taken off a copy of the room. If the job then fits, they are put back, most precious
first, for as long as it still does: first each one's minimum, then each segment of surplus. Room only shrinks on
the way, so none of those left out could have been spared.
"""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from gangsched._core.cluster.availability cimport admits
from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport (
    Availability, Plan, State, add_nodes_of, copy_availability, occupy, overlap, scratch_bits, vacate,
)
from gangsched._core.placement.query cimport FITS, Query, query_for
from gangsched._core.scheduler.cycle_state cimport foresee, grant, refresh_offer
from gangsched._core.scheduler.job_table cimport CLAIM, PREEMPTION, RESIZE, ROOM, START, STOP, Job, JobTable, decide
from gangsched._core.scheduler.preemption.claims cimport count_claim
from gangsched._core.scheduler.preemption.victims cimport Victim, list_victims
from gangsched._core.scheduler.quota.teams cimport plan_within
from gangsched._core.scheduler.repair.segments cimport FIXED, KEPT, WHOLE, Segment, join, split
from gangsched._core.support.arena cimport Top

ctypedef struct Trial:
    JobTable* table
    Request* request
    const Amounts* allowed
    Availability availability
    uint64_t* witness  # The nodes of some placement in `availability`.


cdef int still_fits(Trial* trial) except -1 nogil:
    cdef State* state = trial.table.state
    cdef Top top = state.arena.top
    cdef Query query = query_for(state, trial.request, &trial.availability, NULL)
    cdef Plan found
    cdef bint fits = plan_within(&query, trial.allowed, &found) == FITS
    if fits:
        memset(trial.witness, 0, state.words * sizeof(uint64_t))
        add_nodes_of(trial.witness, &found)
    state.arena.top = top
    trial.table.attempts += 1
    return fits


cdef int put_back(Trial* trial, const Plan* plan) except -1 nogil:
    occupy(trial.table.state, &trial.availability, plan)
    if not overlap(plan, trial.witness) or still_fits(trial):
        return True
    vacate(trial.table.state, &trial.availability, plan)
    return False


cdef void fix_protected(const Request* request, Victim* victim) noexcept nogil:
    cdef Segment* segment
    cdef int role = -1
    cdef int64_t fixed = 0, of_role = 0
    for segment in victim.segments.segments[:victim.segments.count]:
        role, of_role = segment.role, of_role if segment.role == role else 0
        if of_role < request.roles[role].min_size:
            segment.fate = FIXED
            of_role += segment.plan.members
            fixed += segment.plan.members
    for segment in victim.segments.segments[:victim.segments.count]:
        if segment.fate == WHOLE and fixed + segment.plan.members <= victim.protected:
            segment.fate = FIXED
            fixed += segment.plan.members


cdef int take_off(Trial* trial, Victim* victim) except -1 nogil:
    cdef State* state = trial.table.state
    cdef const Job* job = &trial.table.jobs[victim.slot]
    cdef Plan fixed
    # A room counts sharers by piece, so a plan leaves it only whole.
    vacate(state, &trial.availability, &job.allocation.plan)
    if job.allocation.plan.members > job.request.min_size:
        split(state, job.request, &job.allocation.plan, NULL, &victim.segments)
        if victim.protected:
            fix_protected(job.request, victim)
            join(state, job.request, &victim.segments, FIXED, NULL, &fixed)
            occupy(state, &trial.availability, &fixed)
    return 0


cdef int put_back_segments(Trial* trial, Victim* victim, int role, int64_t wanted) except -1 nogil:
    """Those clear of the witness go first, as they cost nothing. Returns whether there were enough."""
    cdef Segment* segment
    cdef int round
    for round in range(2):
        for segment in victim.segments.segments[:victim.segments.count]:
            if wanted > 0 and segment.fate == WHOLE and segment.role == role:
                if (round or not overlap(&segment.plan, trial.witness)) and put_back(trial, &segment.plan):
                    segment.fate = KEPT
                    wanted -= segment.plan.members
    return wanted <= 0


cdef int spare_minimum(Trial* trial, Victim* victim) except -1 nogil:
    cdef const Job* job = &trial.table.jobs[victim.slot]
    cdef Segment* segment
    cdef int role
    if not victim.segments.count:
        victim.stopped = not put_back(trial, &job.allocation.plan)
        return 0
    for role in range(0 if victim.protected else job.request.role_count):
        if not put_back_segments(trial, victim, role, job.request.roles[role].min_size):
            for segment in victim.segments.segments[:victim.segments.count]:
                if segment.fate == KEPT:
                    vacate(trial.table.state, &trial.availability, &segment.plan)
            victim.stopped = True
            break
    return 0


cdef int evict(Cycle* cycle, const Victim* victim) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef const Job* job = &table.jobs[victim.slot]
    cdef Plan kept, surplus
    if victim.stopped:
        decide(table, victim.slot, STOP, PREEMPTION, NULL, NULL)
        vacate(table.state, &cycle.soon, &job.allocation.plan)
    elif victim.segments.count:
        join(table.state, job.request, &victim.segments, WHOLE, NULL, &surplus)
        if surplus.members:
            join(table.state, job.request, &victim.segments, FIXED | KEPT, NULL, &kept)
            vacate(table.state, &cycle.soon, &job.allocation.plan)
            occupy(table.state, &cycle.soon, &kept)
            decide(table, victim.slot, RESIZE, PREEMPTION, &kept, &surplus)
    return 0


cdef int trim(Trial* trial, Victim* victims, int count) except -1 nogil:
    cdef int i, role
    for i in range(count):
        spare_minimum(trial, &victims[i])
    for i in range(count):
        for role in range(0 if victims[i].stopped else trial.table.jobs[victims[i].slot].request.role_count):
            put_back_segments(trial, &victims[i], role, trial.table.jobs[victims[i].slot].request.size)
    return 0


cdef int preempt(Cycle* cycle, int slot, bint reclaim, const Amounts* allowed) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef State* state = table.state
    cdef Job* job = &table.jobs[slot]
    cdef bint leaving = table.census.stopping or table.census.shrinking
    cdef Victim* victims
    cdef Trial trial
    cdef Plan claim
    cdef int i, count
    foresee(cycle)
    trial.table, trial.request, trial.allowed, trial.witness = table, job.request, allowed, scratch_bits(state, NULL)
    copy_availability(state, &trial.availability, &cycle.soon, cycle.columns)
    if leaving and still_fits(&trial):
        return COMING
    count = list_victims(cycle, slot, reclaim, &victims) if reclaim or job.priority > table.lowest else 0
    for i in range(count):
        take_off(&trial, &victims[i])
    if not count or not still_fits(&trial):
        return HOPELESS
    trim(&trial, victims, count)
    cdef Query query = query_for(state, job.request, &trial.availability, &table.policy)
    if plan_within(&query, allowed, &claim) != FITS:
        query = query_for(state, job.request, &trial.availability, NULL)
        if plan_within(&query, allowed, &claim) != FITS:
            return HOPELESS
    cdef Py_ssize_t decided = table.decision_count
    for i in range(count - 1, -1, -1):
        evict(cycle, &victims[i])
    # Keeping within a quota on mixed hardware is a heuristic, which may have missed nodes that were free.
    if table.decision_count == decided and admits(state, cycle.availability, &claim):
        grant(cycle, slot, START, ROOM, &claim, &claim)
        return STARTED
    decide(table, slot, CLAIM, PREEMPTION, &claim, NULL)
    count_claim(cycle, job, 1)
    refresh_offer(cycle)
    return CLAIMED
