"""Finds the victims that a job needs."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from gangsched._core.bitmap.simd.kernels cimport AND, Piece, kernels
from gangsched._core.cluster.request cimport Request, add_usable
from gangsched._core.cluster.state cimport (
    State, add_nodes_of, copy_availability, occupy, overlap, remove_nodes_of, scratch_bits, vacate,
)
from gangsched._core.placement.query cimport FITS
from gangsched._core.placement.single_role cimport blank_plan
from gangsched._core.scheduler.job_table cimport is_in_scope
from gangsched._core.scheduler.preemption.victims cimport may_stop, next_victim
from gangsched._core.scheduler.quota.allowance cimport covers_plan, narrow_allowance, plan_within
from gangsched._core.scheduler.quota.limits cimport CREDIT, allowance_soon, enter_plan
from gangsched._core.scheduler.quota.standing cimport BORROWING, tier_with
from gangsched._core.scheduler.repair.segments cimport FIXED, KEPT, WHOLE, Segment, join, split
from gangsched._core.scheduler.timeline.sparing cimport own_allowed
from gangsched._core.support.arena cimport Top, extend_to
from gangsched._core.support.interrupt cimport step_patiently


cdef int still_fits(Trial* trial) except -1 nogil:
    cdef State* state = trial.table.state
    cdef Top top = state.arena.top
    cdef Query query = trial.query
    cdef Plan found
    trial.table.attempts += 1
    step_patiently(&trial.table.patience)
    cdef bint fitted = plan_within(&query, trial.allowance, &found) == FITS
    if fitted:
        remove_nodes_of(trial.witness_nodes, &trial.witness)
        add_nodes_of(trial.witness_nodes, &found)
        memcpy(trial.witness.pieces, found.pieces, found.count * sizeof(Piece))
        trial.witness.count, trial.witness.members = found.count, found.members
    state.arena.top = top
    return fitted


cdef inline bint gives_credit(const Trial* trial, const Victim* victim) noexcept nogil:
    cdef const Job* job = &trial.table.jobs[victim.slot]
    cdef int i
    for i in range(trial.freeable.count):
        if is_in_scope(trial.table, job, trial.freeable.of[i]):
            return job.ends > trial.credit_after
    return False


cdef int find_allowance(Trial* trial) except -1 nogil:
    allowance_soon(trial.table, trial.job, trial.guarantor, True, trial.allowance)
    if trial.entitled != NULL:
        narrow_allowance(trial.allowance, trial.entitled)
    return 0


cdef int open_credit(Trial* trial) except -1 nogil:
    trial.table.trials += 1
    return find_allowance(trial) if trial.allowance != NULL else 0


cdef int move(Trial* trial, const Victim* victim, const Plan* plan, bint off) except -1 nogil:
    cdef const State* state = trial.table.state
    if off:
        vacate(state, &trial.availability, plan)
    else:
        occupy(state, &trial.availability, plan)
    if gives_credit(trial, victim):
        enter_plan(trial.table, &trial.table.jobs[victim.slot], plan, CREDIT, 1 if off else -1)
        find_allowance(trial)
    return 0


cdef int put_back(Trial* trial, const Victim* victim, const Plan* plan) except -1 nogil:
    move(trial, victim, plan, False)
    if not overlap(plan, trial.witness_nodes):
        if not gives_credit(trial, victim) or covers_plan(trial.allowance, &trial.witness):
            return True
    if still_fits(trial):
        return True
    move(trial, victim, plan, True)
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
    move(trial, victim, &job.allocation.plan, True)  # A room counts sharers by piece, so a plan leaves it only whole.
    if job.allocation.plan.members > job.request.min_size:
        split(state, job.request, &job.allocation.plan, NULL, &victim.segments)
        if victim.protected:
            fix_protected(job.request, victim)
            join(state, job.request, &victim.segments, FIXED, NULL, &fixed)
            move(trial, victim, &fixed, False)
    return 0


cdef int put_back_segments(Trial* trial, Victim* victim, int role, int64_t wanted) except -1 nogil:
    """Those clear of the witness go first, as they cost nothing. Returns whether there were enough."""
    cdef Segment* segment
    cdef int attempt
    for attempt in range(2):
        for segment in victim.segments.segments[:victim.segments.count]:
            if wanted > 0 and segment.fate == WHOLE and segment.role == role:
                if (
                    attempt or not overlap(&segment.plan, trial.witness_nodes)
                ) and put_back(trial, victim, &segment.plan):
                    segment.fate = KEPT
                    wanted -= segment.plan.members
    return wanted <= 0


cdef int spare_minimum(Trial* trial, Victim* victim) except -1 nogil:
    cdef const Job* job = &trial.table.jobs[victim.slot]
    cdef Segment* segment
    cdef int role
    if victim.protected:
        return 0
    if not victim.segments.count:
        victim.stopped = not put_back(trial, victim, &job.allocation.plan)
        return 0
    for role in range(job.request.role_count):
        if not put_back_segments(trial, victim, role, job.request.roles[role].min_size):
            for segment in victim.segments.segments[:victim.segments.count]:
                if segment.fate == KEPT:
                    move(trial, victim, &segment.plan, True)
            victim.stopped = True
            break
    return 0


cdef int trim(Trial* trial) except -1 nogil:
    cdef Victim* victim
    cdef const Request* request
    cdef int i, role
    for i in range(trial.count - 1, -1, -1):
        spare_minimum(trial, &trial.victims[i])
    for i in range(trial.count - 1, -1, -1):
        victim = &trial.victims[i]
        request = trial.table.jobs[victim.slot].request
        if victim.segments.count and not victim.stopped:
            for role in range(request.role_count):
                put_back_segments(trial, victim, role, request.size)
    return 0


cdef int fits_without_them(Trial* trial) except -1 nogil:
    cdef State* state = trial.table.state
    if trial.witness_nodes == NULL:
        copy_availability(state, &trial.availability, trial.query.availability, trial.table.ever_shared)
        trial.query.availability, trial.witness_nodes = &trial.availability, scratch_bits(state, NULL)
        blank_plan(state, trial.job.request, &trial.witness)
    while trial.taken < trial.count:
        take_off(trial, &trial.victims[trial.taken])
        trial.taken += 1
    return still_fits(trial)


cdef int take_enough(Trial* trial, VictimCursor* cursor) except -1 nogil:
    """Any job's surplus goes before any job's minimum, so while there is surplus, it takes all the victims."""
    cdef JobTable* table = trial.table
    cdef State* state = table.state
    cdef const Request* request = trial.query.request
    cdef uint64_t* wanted = scratch_bits(state, NULL)
    cdef uint64_t* allowed = NULL
    cdef const Plan* plan
    cdef const Piece* piece
    cdef Victim* victim
    cdef int useful, tried = 0, capacity = 0
    add_usable(state, request, wanted)
    if trial.query.allowed != NULL:
        kernels.combine(AND, wanted, wanted, trial.query.allowed, state.words)
    if trial.unfenced != NULL:
        allowed = own_allowed(&trial.query)
        kernels.combine(AND, allowed, allowed, trial.unfenced, state.words)
    cdef int64_t nodes = kernels.count(allowed if allowed else wanted, trial.query.availability.idle, state.words)
    while True:
        extend_to(&state.arena, &trial.victims, &capacity, trial.count + 1, sizeof(Victim))
        victim = &trial.victims[trial.count]
        if not next_victim(cursor, victim):
            return trial.count > tried and nodes >= request.whole_nodes and fits_without_them(trial)
        plan = &table.jobs[victim.slot].allocation.plan
        useful = overlap(plan, wanted)
        if not (useful or gives_credit(trial, victim)):
            continue
        trial.count, nodes = trial.count + 1, nodes + useful
        for piece in plan.pieces[:plan.count if allowed else 0]:
            allowed[piece.word] |= piece.bits & wanted[piece.word]
        if nodes >= request.whole_nodes and trial.count >= 2 * tried and not table.census.oversized:
            tried = trial.count
            if fits_without_them(trial):
                return True


cdef int find_victims(Trial* trial, VictimCursor* cursor) except -1 nogil:
    return take_enough(trial, cursor) and trim(trial) == 0


cdef int stands_above(Trial* trial, Tier entitled, const Plan* plan) except -1 nogil:
    cdef JobTable* table = trial.table
    cdef Tier tier = <Tier>tier_with(table, trial.job - table.jobs, plan)
    cdef const Victim* victim
    for victim in trial.victims[:trial.count]:
        if victim.stopped and not may_stop(
            table, trial.job, tier, entitled != BORROWING, &table.jobs[victim.slot], victim.tier
        ):
            return False
    return True
