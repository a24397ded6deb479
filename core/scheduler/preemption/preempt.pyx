"""Stops jobs for another, and gives that one a claim on their room."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, uint64_t

from gangsched._core.bitmap.simd.kernels cimport AND, ANDNOT, Piece, kernels
from gangsched._core.cluster.availability cimport admits
from gangsched._core.cluster.request cimport add_usable
from gangsched._core.cluster.state cimport (
    READY, Plan, State, add_nodes_of, occupy, remove_nodes_of, scratch_bits, vacate,
)
from gangsched._core.placement.query cimport FITS, Query, query_for
from gangsched._core.scheduler.cycle_state cimport foresee, grant, note_leaving, refresh_offer
from gangsched._core.scheduler.job_table cimport (
    CLAIM, LOWEST, PREEMPTION, RESIZE, ROOM, START, STOP, Job, JobTable, above, has_leavers, idle_nodes,
)
from gangsched._core.scheduler.placing_job cimport query_of_job
from gangsched._core.scheduler.preemption.choosing cimport choose_victims
from gangsched._core.scheduler.preemption.claims cimport count_claim
from gangsched._core.scheduler.preemption.trial cimport Trial, find_victims, open_credit, stands_above
from gangsched._core.scheduler.preemption.victims cimport Exposure, Victim, VictimCursor, measure_exposure, open_victims
from gangsched._core.scheduler.quota.allowance cimport covers_any, fits_within, plan_within
from gangsched._core.scheduler.quota.limits cimport (
    Outlook, is_capped, is_limited, limited_scopes, note_charge, outlook_of,
)
from gangsched._core.scheduler.quota.standing cimport has_fixed_tier
from gangsched._core.scheduler.quota.teams cimport Scopes
from gangsched._core.scheduler.repair.segments cimport FIXED, KEPT, WHOLE, join
from gangsched._core.scheduler.starting cimport narrow_filter
from gangsched._core.scheduler.timeline.pools cimport spare_between
from gangsched._core.scheduler.timeline.profile cimport first_below
from gangsched._core.scheduler.timeline.reserving cimport note_claim, time_reservations
from gangsched._core.scheduler.timeline.sparing cimport (
    is_fenced, own_allowed, spare_counted, spare_floating, with_room_in,
)
from gangsched._core.scheduler.timeline.timeline cimport Pool, Reservation, Timeline, meet, note_shrink
from gangsched._core.scheduler.timeline.windows cimport avoid_windows
from gangsched._core.scheduler.undo_log cimport decide
from gangsched._core.support.arena cimport scratch


cdef int find_reach(Cycle* cycle, int priority, Reach* out) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef const State* state = table.state
    cdef const uint64_t* unsettled = cycle.timeline.unsettled
    cdef const Pool* pool = cycle.timeline.everywhere
    cdef int64_t spare = INT32_MAX
    cdef double tight = INFINITY
    cdef Exposure all, borrowing
    if unsettled != NULL and kernels.count(unsettled, state.marks[<int>READY], state.words) == state.ready:
        if cycle.timeline.everywhere_count:
            out[0] = Reach(0, False, 0, False)
            return 0
    if has_leavers(table):
        out[0] = Reach(state.ready, True, state.ready, True)
        return 0
    if pool != NULL and pool.first < INFINITY:
        spare = spare_between(pool, table.now, INFINITY)
        tight = first_below(&pool.spare, pool.first, INFINITY, spare + 1)
    measure_exposure(table, priority, tight, &all, &borrowing)
    out.nodes = min(idle_nodes(table) + all.nodes, spare + all.lasting, state.ready)
    out.borrowed = min(idle_nodes(table) + borrowing.nodes, spare + borrowing.lasting)
    # With no node to spare, a victim that ends in time is of use only if it shares a node with a job that does not.
    cdef bint only_lasting = not (spare or state.sharing or cycle.timeline.bound)
    out.any = (all.lasting if only_lasting else all.nodes) > 0
    out.any_borrowed = (borrowing.lasting if only_lasting else borrowing.nodes) > 0
    return 0


cdef int keep_off_reservations(Cycle* cycle, Trial* trial) except -1 nogil:
    """Returns whether any node is left."""
    cdef Timeline* timeline = &cycle.timeline
    cdef Query* query = &trial.query
    cdef const Reservation* bound = timeline.bound
    cdef uint64_t* wanted = scratch_bits(query.state, NULL)
    add_usable(query.state, query.request, wanted)
    if not meet(query.state, timeline.reserved, wanted):
        return True
    time_reservations(timeline, wanted)
    cdef uint64_t* allowed = own_allowed(query)
    if timeline.unsettled != NULL:
        kernels.combine(ANDNOT, allowed, allowed, timeline.unsettled, query.state.words)
    while bound != NULL:
        remove_nodes_of(allowed, &bound.plan)
        bound = bound.next
    spare_counted(timeline, query, cycle.table.now, INFINITY, query.request.size)
    spare_floating(timeline, query, INFINITY)
    if is_fenced(timeline, query.request):
        trial.unfenced = timeline.unfenced
    return meet(query.state, query.allowed, wanted)


cdef int find_freeable(Trial* trial) except -1 nogil:
    """A job that has reserved a limit counts on the ends of some jobs, so to stop those frees nothing."""
    cdef const Outlook* outlook
    cdef Scopes scopes
    cdef int i, first = limited_scopes(trial.table, trial.job, trial.guarantor, &scopes)
    for i in range(first if trial.guarantor != NULL else 0, scopes.count):
        outlook = outlook_of(trial.table, scopes.of[i])
        trial.freeable.of[trial.freeable.count], trial.freeable.count = scopes.of[i], trial.freeable.count + 1
        if outlook.extra != NULL:
            trial.credit_after = max(trial.credit_after, outlook.shadow)
    return 0


cdef int open_trial(Cycle* cycle, Trial* trial, int slot, Allowance* allowance) except -1 nogil:
    """Returns whether the job needs victims, and might have use for them."""
    cdef JobTable* table = cycle.table
    cdef State* state = table.state
    cdef const Job* job = &table.jobs[slot]
    trial.table, trial.job, trial.allowance, trial.unfenced = table, job, allowance, NULL
    trial.victims, trial.count, trial.freeable.count, trial.credit_after = NULL, 0, 0, -INFINITY
    open_credit(trial)
    if is_limited(table, job):
        find_freeable(trial)
    trial.query = query_for(state, job.request.bare, &cycle.soon if cycle.soon.idle else &state.availability, NULL)
    trial.taken, trial.witness_nodes = 0, NULL
    avoid_windows(&table.windows, state, job.team, table.now, table.now + job.estimate, &trial.query.allowed)
    if cycle.timeline.newest != NULL and not keep_off_reservations(cycle, trial):
        return False
    cdef Query unaided = trial.query
    cdef uint64_t* allowed
    if trial.unfenced != NULL:
        allowed = own_allowed(&unaided)
        kernels.combine(AND, allowed, allowed, trial.unfenced, state.words)
    return fits_within(&unaided, allowance) != FITS


cdef int leaving_part(Trial* trial, const Victim* victim, Plan* out) except -1 nogil:
    cdef const Job* job = &trial.table.jobs[victim.slot]
    if victim.stopped:
        out[0] = job.allocation.plan
    elif victim.segments.count:
        join(trial.table.state, job.request, &victim.segments, WHOLE, NULL, out)
    else:
        out[0] = Plan(NULL, NULL, 0, 0, 0)
    return out.members > 0


cdef int prefer_freed_nodes(Trial* trial, Query* query) except -1 nogil:
    """A plain gang takes its victims' nodes, then others that are being given up, and then idle ones.

    So what it leaves for other jobs meanwhile does not depend on where anything has been placed.
    """
    cdef State* state = query.state
    cdef uint64_t* open = with_room_in(query, query.availability, query.allowed)
    cdef uint64_t* chosen = scratch_bits(state, NULL)
    cdef uint64_t* others = scratch_bits(state, NULL)
    cdef const Victim* victim
    cdef Plan part
    cdef int idle
    for victim in trial.victims[:trial.count]:
        leaving_part(trial, victim, &part)
        add_nodes_of(chosen, &part)
    part.pieces = <Piece*>scratch(&state.arena, state.words * sizeof(Piece))
    cdef int lacking = query.most - kernels.count(chosen, open, state.words)
    for idle in range(2):
        if lacking > 0:
            kernels.combine(AND if idle else ANDNOT, others, open, state.availability.idle, state.words)
            kernels.combine(ANDNOT, others, others, chosen, state.words)
            lacking -= kernels.take(others, others, state.words, lacking, part.pieces, &part.count)
            add_nodes_of(chosen, &part)
    kernels.combine(AND, chosen, chosen, open, state.words)
    query.allowed = chosen
    return 0


cdef int plan_claim(Trial* trial, Tier entitled, Plan* out) except -1 nogil:
    cdef JobTable* table = trial.table
    cdef const Job* job = trial.job
    cdef Query query = query_of_job(table, job - table.jobs, &trial.availability)
    cdef Query anyhow = trial.query
    query.allowed, anyhow.most = trial.query.allowed, job.request.size
    if not stands_above(trial, entitled, &trial.witness):
        return False
    if job.request.bare.plain and (
        trial.allowance == NULL or covers_any(trial.allowance, job.request, True)
    ):
        if plan_within(&anyhow, trial.allowance, out) == FITS:  # The allowance may leave an elastic gang fewer members.
            query.most = out.members
        prefer_freed_nodes(trial, &query)
    if plan_within(&query, trial.allowance, out) != FITS:
        out[0] = trial.witness
    elif not (has_fixed_tier(table, job) or stands_above(trial, entitled, out)):
        out[0] = trial.witness
    return True


cdef int evict(Cycle* cycle, Trial* trial, const Victim* victim) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef const Job* job = &table.jobs[victim.slot]
    cdef Plan kept, leaving
    if not leaving_part(trial, victim, &leaving):
        return 0
    vacate(table.state, &cycle.soon, &job.allocation.plan)
    note_leaving(cycle, job, &leaving)
    if victim.stopped:
        return decide(table, victim.slot, STOP, PREEMPTION, NULL, NULL)
    join(table.state, job.request, &victim.segments, FIXED | KEPT, NULL, &kept)
    occupy(table.state, &cycle.soon, &kept)
    decide(table, victim.slot, RESIZE, PREEMPTION, &kept, &leaving)
    return note_shrink(&cycle.timeline, &table.log.decisions[table.log.count - 1].before.allocation.plan, job)


cdef int claim_room(Cycle* cycle, Trial* trial, int slot, const Plan* claim) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef const Job* job = &table.jobs[slot]
    cdef Py_ssize_t decided = table.log.count
    cdef const Victim* victim
    time_reservations(&cycle.timeline, NULL)
    foresee(cycle)
    for victim in trial.victims[:trial.count]:
        evict(cycle, trial, victim)
    if table.log.count == decided:  # The search within a quota is a heuristic, and had missed nodes that were free.
        if cycle.blocked or has_leavers(table) or not admits(table.state, cycle.availability, claim):
            return False
        grant(cycle, slot, START, ROOM, claim, claim)
        return True
    decide(table, slot, CLAIM, PREEMPTION, claim, NULL)
    if is_limited(table, job):
        note_charge(table, job, claim)
    count_claim(cycle, job, 1)
    note_claim(&cycle.timeline, claim)
    refresh_offer(cycle)
    narrow_filter(cycle)
    return True


cdef int settle_victims(Trial* trial, Tier entitled) except -1 nogil:
    """Whether a job can preempt never depends on the rule for victims, which is asked only once it can."""
    cdef JobTable* table = trial.table
    cdef VictimCursor victims
    open_victims(&victims, table, trial.job - table.jobs, entitled)
    if table.victims == LOWEST:
        return find_victims(trial, &victims)
    cdef Trial fresh = trial[0]
    if not (find_victims(trial, &victims) and stands_above(trial, entitled, &trial.witness)):
        return False
    choose_victims(trial, &fresh, entitled)
    return True


cdef int preempt(Cycle* cycle, int slot, Tier entitled, const Allowance* within) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef const Job* job = &table.jobs[slot]
    cdef Allowance space
    cdef Allowance* allowance = &space if within != NULL or is_limited(table, job) else NULL
    cdef Trial trial
    cdef Plan claim
    if table.caps and is_capped(table, job):
        return False
    trial.entitled, trial.guarantor = within, above(table, job.team, (entitled + 1) // 2) if within != NULL else NULL
    cdef bint done = (
        open_trial(cycle, &trial, slot, allowance) and settle_victims(&trial, entitled)
        and plan_claim(&trial, entitled, &claim) and claim_room(cycle, &trial, slot, &claim)
    )
    table.state.arena.top = cycle.floor
    return done
