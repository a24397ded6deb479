"""One pass of the scheduler: claims, repairs, jobs within their team's guarantee, the queue, and growth."""

from libc.math cimport INFINITY, nextafter
from libc.stdint cimport INT64_MIN
from libc.string cimport memset

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Plan, State
from gangsched._core.placement.placing cimport fits, plan, possible
from gangsched._core.placement.query cimport FITS, NO, RANDOM, Query, query_for
from gangsched._core.scheduler.cycle_state cimport (
    REFUSALS, Cycle, allowance_of, fence_off, forget_promises, grant, open_cycle, promise, refresh_offer, within_limit,
)
from gangsched._core.scheduler.job_table cimport (
    CUSTOM, FAIR, FIFO, GREEDY, ROOM, START, STRICT, WAITING, Decision, Job, sifted,
)
from gangsched._core.scheduler.preemption.claims cimport count_claim, honour_claims, is_covered
from gangsched._core.scheduler.preemption.preempt cimport CLAIMED, COMING, HOPELESS, STARTED, preempt
from gangsched._core.scheduler.queue.custom_order cimport rank_queue
from gangsched._core.scheduler.queue.fair_order cimport (
    QueueCursor, is_refused, next_entry, next_fairly, open_cursor, share_wanted, team_shares,
)
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry, ruled_out, sift
from gangsched._core.scheduler.quota.teams cimport OVER, Amounts, covers, draws_on_guarantee, plan_within
from gangsched._core.scheduler.repair.repair cimport grow_all, refill_spares, repair_all
from gangsched._core.scheduler.timeline.conservative cimport (
    avoid_reservations, binds_nodes, note_refusal, note_start, reserve_before, was_refused,
)
from gangsched._core.scheduler.timeline.easy cimport plan_past_shadow, time_head
from gangsched._core.support.arena cimport Top, scratch


cdef inline Py_ssize_t moment_of(const Cycle* cycle) noexcept nogil:
    return 2 * cycle.table.decision_count + cycle.future_columns


cdef inline bint cannot_outlast(const Cycle* cycle, const Request* request) noexcept nogil:
    """Whether, since the last decision, it has had room but none that it could keep past `shadow`."""
    cdef int i
    for i in range(cycle.refusals if cycle.refused_at == moment_of(cycle) else 0):
        if cycle.refused[i] == request:
            return True
    return False


cdef inline int has_room(Cycle* cycle, Request* request) except -1 nogil:
    cdef State* state = cycle.table.state
    if request.whole_nodes > cycle.filter.free or request.refused == state.openings:
        return False
    cycle.table.attempts += 1
    if request.plain and request.roles.filter.health == state.health and request.roles.filter.count == state.ready:
        return True
    if cannot_outlast(cycle, request):
        return True
    cdef int answer = fits(state, request, cycle.availability)
    if answer == NO and cycle.availability == &state.availability:
        request.refused = state.openings
    return answer == FITS


cdef inline int make_reservations(Cycle* cycle, int slot) except -1 nogil:
    """For the blocked jobs before this one. Returns whether it may still be able to start."""
    cdef const Job* job = &cycle.table.jobs[slot]
    if cycle.table.depth > 1 and not reserve_before(cycle, slot):
        return False
    if cycle.table.depth == 1 and not cycle.timed:
        time_head(cycle)
    return not ruled_out(&cycle.filter, job.request.whole_nodes, job.estimate)


cdef int outlast_shadow(Cycle* cycle, Query* query, const Amounts* allowed, Plan* out) except -1 nogil:
    """Asks only once for each request between decisions, unless the policy could answer differently."""
    cdef JobTable* table = cycle.table
    if cycle.refused_at != moment_of(cycle):
        cycle.refused_at, cycle.refusals = moment_of(cycle), 0
    if allowed == NULL and cannot_outlast(cycle, query.request):
        return NO
    cdef int answer = plan_past_shadow(cycle, query, allowed, out)
    if answer == NO and allowed == NULL and table.policy.rule < RANDOM and cycle.refusals < REFUSALS:
        cycle.refused[cycle.refusals] = query.request
        cycle.refusals += 1
    return answer


cdef int try_to_start(Cycle* cycle, int slot, bint guaranteed) except -1 nogil:
    """Returns FITS if it started the job."""
    cdef JobTable* table = cycle.table
    cdef Job* job = &table.jobs[slot]
    cdef double ends = table.now + job.estimate
    cdef Amounts space
    cdef Plan found
    cdef int answer
    if cycle.timeline != NULL and was_refused(cycle, job.request, ends):
        return NO
    if not has_room(cycle, job.request) or (cycle.blocked and not make_reservations(cycle, slot)):
        return NO
    cdef Amounts* allowed = allowance_of(cycle, job, guaranteed, &space) if table.quotas else NULL
    cdef Query query = query_for(table.state, job.request, cycle.availability, &table.policy)
    if job.request.resources & cycle.fenced_resources:
        query.allowed = cycle.allowed
    if cycle.timeline != NULL:
        avoid_reservations(cycle, &query, ends)
    if ends > cycle.filter.shadow and cycle.timeline == NULL:
        answer = NO if job.request == cycle.held_back else outlast_shadow(cycle, &query, allowed, &found)
        cycle.held_back = job.request if answer == NO and allowed == NULL else NULL
    else:
        answer = plan(&query, &found) if allowed == NULL else plan_within(&query, allowed, &found)
    if answer == FITS:
        grant(cycle, slot, START, ROOM, &found, &found)
        if cycle.timeline != NULL:
            note_start(cycle, &job.allocation.plan, ends)
    elif answer == NO and cycle.timeline != NULL and allowed == NULL and table.policy.rule < RANDOM:
        note_refusal(cycle, job.request, ends)
    table.state.arena.top = cycle.floor
    return answer


cdef inline int try_to_preempt(Cycle* cycle, int slot, bint reclaim) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef Amounts space
    cdef bint leaving = table.census.stopping or table.census.shrinking
    if not (table.preemption and (leaving or reclaim or table.jobs[slot].priority > table.lowest)):
        return HOPELESS
    cdef int outcome = preempt(cycle, slot, reclaim, allowance_of(cycle, &table.jobs[slot], reclaim, &space))
    table.state.arena.top = cycle.floor
    return outcome


cdef int start_elsewhere(Cycle* cycle, int slot) except -1 nogil:
    """A job need not wait for its claim, if other room has come free.

    One whose claim is within its guarantee may not borrow instead, or its victims could stop it in their turn.
    """
    cdef Job* job = &cycle.table.jobs[slot]
    count_claim(cycle, job, -1)
    refresh_offer(cycle)
    if try_to_start(cycle, slot, cycle.table.quotas and is_covered(cycle, job, True)) != FITS:
        count_claim(cycle, job, 1)
    return refresh_offer(cycle)


cdef int serve_guarantee(Cycle* cycle, int slot) except -1 nogil:
    """Returns whether the team's next job may be served too."""
    cdef JobTable* table = cycle.table
    cdef Job* job = &table.jobs[slot]
    cdef Amounts space
    if job.claim != NULL or not within_limit(cycle, job) or possible(table.state, job.request) != FITS:
        return True
    if not draws_on_guarantee(table.state, &table.teams[job.team], job.request):
        return False
    if not covers(table.state, allowance_of(cycle, job, True, &space), job.request):
        return False
    # An elastic gang borrows here only if nobody else is waiting.
    if try_to_start(cycle, slot, table.queue.count > 1) == FITS:
        return True
    return try_to_preempt(cycle, slot, True) in (CLAIMED, STARTED)


cdef int serve_guarantees(Cycle* cycle) except -1 nogil:
    """Each team's first jobs go ahead of the queue, for as long as they are within its guarantee."""
    cdef JobTable* table = cycle.table
    cdef char* open = <char*>memset(scratch(&table.state.arena, table.team_count), 0, table.team_count)
    cdef int i, teams = 0
    cdef const Entry* entry
    cdef QueueCursor cursor
    open_cursor(&cursor, table, cycle.shares)
    cycle.floor = table.state.arena.top
    for i in range(table.team_count):
        open[i] = table.teams[i].guaranteed and table.teams[i].waiting
        teams += open[i]
    while teams:
        entry = next_entry(&cursor)
        if entry == NULL:
            break
        if entry.team >= 0 and open[entry.team] and table.jobs[entry.job].status == WAITING:
            open[entry.team] = serve_guarantee(cycle, entry.job) and table.teams[entry.team].waiting
            teams -= not open[entry.team]
    return 0


cdef inline int consider_first(Cycle* cycle, int slot) except -1 nogil:
    """For a job with nobody blocked before it. Returns whether it holds up a strict queue."""
    cdef JobTable* table = cycle.table
    cdef Job* job = &table.jobs[slot]
    if job.claim != NULL:
        if job.touched != table.passes:
            start_elsewhere(cycle, slot)
        return job.status == WAITING
    if job.status != WAITING or (table.quotas and not within_limit(cycle, job)):
        return False
    if job.request.whole_nodes <= cycle.filter.free and try_to_start(cycle, slot, False) in (FITS, OVER):
        return False
    if (
        (
            job.request.possible if job.request.judged == table.state.health else possible(table.state, job.request)
        ) != FITS
    ):
        return False
    cdef int outcome = try_to_preempt(cycle, slot, False)
    if outcome in (CLAIMED, STARTED):
        return outcome == CLAIMED
    cycle.blocked, cycle.first, cycle.head = True, job, job.request
    if table.quotas and table.depth != GREEDY:
        promise(cycle, job)
    if outcome == COMING and table.depth != GREEDY:  # It starts when the host says, so nothing can be timed.
        cycle.timed = cycle.untimed = True
        fence_off(cycle, job.request)
    return True


cdef int consider_later(Cycle* cycle, int slot) except -1 nogil:
    cdef Job* job = &cycle.table.jobs[slot]
    if job.status == WAITING and job.claim == NULL and (not cycle.table.quotas or within_limit(cycle, job)):
        if try_to_start(cycle, slot, False) == NO and outranks(cycle.table, job.priority):
            try_to_preempt(cycle, slot, False)
    return 0


cdef inline bint outranks(const JobTable* table, int priority) noexcept nogil:
    """With no reservations to respect, any job may preempt."""
    return table.depth == GREEDY and table.preemption and priority > table.lowest


cdef inline int backfill(Cycle* cycle, const Chunk* chunk, const Entry* entry) except -1 nogil:
    """From that entry to the end of its chunk."""
    cdef const Entry* end = chunk.entries + chunk.count
    while entry != end and outranks(cycle.table, entry.priority):
        consider_later(cycle, entry.job)
        entry += 1
    entry = sift(&cycle.filter, entry, end)
    while entry != end:
        if not is_refused(cycle.table, entry):
            consider_later(cycle, entry.job)
        entry = sift(&cycle.filter, entry + 1, end)
    return 0


cdef inline int serve_queue(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef Chunk* chunk
    cdef const Entry* entry
    for chunk in table.queue.chunks[:table.queue.chunk_count]:
        if ruled_out(&cycle.filter, chunk.least_nodes, chunk.least_estimate) and cycle.blocked:
            if not (chunk.count and outranks(table, chunk.entries[0].priority)):
                continue
        entry = chunk.entries
        while not cycle.blocked and entry != chunk.entries + chunk.count:
            if consider_first(cycle, entry.job) and table.depth == STRICT:
                return 0
            entry += 1
        backfill(cycle, chunk, entry)
    return 0


cdef int serve_fairly(Cycle* cycle) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef const Decision* decision
    cdef bint all
    cdef QueueCursor cursor
    open_cursor(&cursor, table, cycle.shares)
    cycle.floor = table.state.arena.top
    cdef const Entry* entry = next_fairly(&cursor, NULL)
    while entry != NULL:
        all = not cycle.blocked or outranks(table, entry.priority)
        if not cycle.blocked:
            if consider_first(cycle, entry.job) and table.depth == STRICT:
                break
        elif all or not ruled_out(&cycle.filter, entry.whole_nodes, entry.estimate):
            consider_later(cycle, entry.job)
        entry = next_fairly(&cursor, NULL if all else &cycle.filter)
    for decision in table.decisions[:table.decision_count]:  # `keep_pass` adds these to what teams were served.
        share_wanted(table.state, decision.before.request)
    return 0


cdef inline bint in_flux(const JobTable* table) noexcept nogil:
    return table.census.claiming | table.census.stopping | table.census.shrinking | table.census.damaged != 0


cdef inline bint may_allow_more(const Cycle* cycle, bint was_in_flux) noexcept nogil:
    """Whether the decisions so far may help a job that this pass has been past.

    A plain start only takes room. But it can also make a team a borrower, bring to a team's front a job that is
    within its guarantee, end a claim, move reserved nodes, or steer a heuristic to nodes that it had passed over.
    What it does to the order is left to `next_review`.
    """
    cdef const JobTable* table = cycle.table
    if not table.decision_count:
        return False
    if was_in_flux or in_flux(table) or cycle.doubted_at < table.decision_count:
        return True
    return table.queue.count > table.decision_count and (table.quotas or binds_nodes(cycle))


cdef inline double next_review(const Cycle* cycle) noexcept nogil:
    """A reservation changes when a job outruns its estimate, a fair order with each start, a custom one at will."""
    cdef const JobTable* table = cycle.table
    cdef Chunk* chunk
    cdef Entry* entry
    if table.queue.count and (table.order == CUSTOM or (table.order == FAIR and table.decision_count)):
        return nextafter(table.now, INFINITY)
    for chunk in table.running.chunks[:table.running.chunk_count if cycle.timed else 0]:
        for entry in chunk.entries[:chunk.count]:
            if entry.key <= table.now and table.depth > 1:  # Reservations that wait for it slide, past later ones.
                return nextafter(table.now, INFINITY)
            if entry.key > table.now:
                return entry.key
    return INFINITY


cdef inline bint filter_lasts(const Cycle* cycle) noexcept nogil:
    """Whether another pass would come to the same filter, and do nothing else on the way."""
    cdef const JobTable* table = cycle.table
    if not cycle.blocked or table.order != FIFO or table.depth not in (STRICT, 1) or table.policy.rule >= RANDOM:
        return False
    if table.quotas or table.spares or table.ever_shared or not cycle.head.plain or cycle.allowed != NULL:
        return False
    return not in_flux(table)


cdef int run_pass(JobTable* table, double now) except -1 nogil:
    cdef State* state = table.state
    cdef Top top = state.arena.top
    cdef Cycle cycle
    table.now, table.random_before, table.commits_before, table.again = now, table.policy.random, state.commits, False
    if table.seen == state.changes and now < table.review:
        return 0
    table.passes += 1
    if table.seen == sifted(table) and now < table.review:
        table.seen = state.changes
        return 0
    if table.order == CUSTOM:
        rank_queue(table)
    cycle.shares = team_shares(table) if table.order == FAIR else NULL
    open_cycle(&cycle, table)
    cdef bint was_in_flux = in_flux(table)
    if table.quotas:
        forget_promises(table)
    if table.census.claiming:
        honour_claims(&cycle)
    if table.census.damaged:
        repair_all(&cycle)
    if table.spares:
        refill_spares(&cycle)
    if table.quotas:
        serve_guarantees(&cycle)
    if table.order == FAIR:
        serve_fairly(&cycle)
    else:
        serve_queue(&cycle)
    if may_allow_more(&cycle, was_in_flux):
        table.again = True
    if table.census.undersized and not (cycle.blocked or table.census.claiming or table.census.stopping):
        grow_all(&cycle)
    state.arena.top = top
    table.seen, table.review = -1 if table.again else state.changes, next_review(&cycle)
    table.filter, table.filter_priority = cycle.filter, cycle.first.priority if filter_lasts(&cycle) else INT64_MIN
    return 0
