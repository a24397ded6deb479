"""A scheduler's jobs, and every way in which one changes."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport INT64_MAX, INT64_MIN
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy, memset

from gangsched._core.bitmap.simd.kernels cimport AND, OR, kernels
from gangsched._core.cluster.state cimport (
    FAILED, PREFLIGHT, SPARE, charge, drop, keep, mark_nodes, new_allocation, overlap, release, scratch_bits,
)
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, free_sorted_jobs, insert, remove, ruled_out
from gangsched._core.scheduler.quota.teams cimport Amounts, add_charge
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.memory cimport reserve, zeroed
from gangsched._core.support.sorting cimport by_key


cdef void open_table(JobTable* table, State* state, int depth) noexcept nogil:
    memset(table, 0, sizeof(JobTable))
    table.state, table.depth, table.vacant, table.seen, table.now = state, depth, -1, -1, -INFINITY
    table.lowest, table.filter_priority, table.counted, table.compiled = INT64_MAX, INT64_MIN, -1, 1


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
    free(table.teams)
    free(table.decisions)
    free(table.spares_before)
    free_sorted_jobs(&table.queue)
    free_sorted_jobs(&table.running)
    memset(table, 0, sizeof(JobTable))


cdef int add_team(JobTable* table) except -1 nogil:
    reserve(&table.teams, &table.team_capacity, table.team_count + 1, sizeof(Team))
    cdef Team* team = &table.teams[table.team_count]
    memset(team.guarantee, -1, sizeof(team.guarantee))
    memset(team.limit, -1, sizeof(team.limit))
    table.team_count += 1
    return table.team_count - 1


cdef void bill(JobTable* table, Team* team, const Allocation* allocation, int sign) noexcept nogil:
    if allocation != NULL:
        add_charge(table.state, &team.usage, &allocation.plan, sign)
        team.whole_nodes += 0 if allocation.plan.need_count else sign * allocation.plan.members


cdef void count_trouble(Census* census, const Job* job, int sign) noexcept nogil:
    census.stopping += sign * (job.status == STOPPING)
    census.shrinking += sign * (job.surplus != NULL)
    census.damaged += sign * (job.lost != NULL)
    census.undersized += sign * (job.allocation.plan.members < job.request.size)


cdef void count_in_team(JobTable* table, const Job* job, int sign) noexcept nogil:
    cdef Team* team = team_of(table, job)
    team.waiting += sign * (job.status == WAITING)
    bill(table, team, job.allocation, sign)
    bill(table, team, job.surplus, sign)


cdef inline void count(JobTable* table, const Job* job, int sign) noexcept nogil:
    """Every change to a job takes it out of the totals first, and puts it back afterwards."""
    if job.claim != NULL:
        table.census.claiming += sign
    if job.allocation != NULL:
        if (
            job.status == STOPPING
            or job.surplus != NULL
            or job.lost != NULL
            or job.allocation.plan.members < job.request.size
        ):
            count_trouble(&table.census, job, sign)
        if sign > 0 and job.priority < table.lowest and job.preemptible:
            table.lowest = job.priority
    if job.team >= 0:
        count_in_team(table, job, sign)


cdef void recount(JobTable* table) noexcept nogil:
    cdef Team* team
    cdef Job* job
    for team in table.teams[:table.team_count]:
        memset(&team.usage, 0, sizeof(Amounts))
        team.whole_nodes = 0
    for job in table.jobs[:table.slots]:
        if job.team >= 0:
            bill(table, team_of(table, job), job.allocation, 1)
            bill(table, team_of(table, job), job.surplus, 1)


cdef inline int next_slot(JobTable* table) except -1 nogil:
    reserve(&table.jobs, &table.job_capacity, table.slots + 1, sizeof(Job))
    return table.vacant if table.vacant >= 0 else table.slots


cdef inline Job* take_slot(JobTable* table, int slot, const Request* request) noexcept nogil:
    if slot == table.slots:
        table.slots += 1
    else:
        table.vacant = table.jobs[slot].tag
    table.serial += 1
    table.ever_shared |= request.need_count != 0
    return &table.jobs[slot]


cdef int submit(
    JobTable* table, Request* request, double estimate, int priority, int team, bint preemptible, int64_t tag
) except -1 nogil:
    cdef double rank = first_rank(table, estimate, team)
    cdef int64_t serial = table.serial
    cdef int slot = next_slot(table)
    insert(&table.queue, Entry(rank, serial, estimate, priority, slot, request.whole_nodes, team))
    cdef Job* job = take_slot(table, slot, request)
    # Field by field: a whole Job would be built on the stack, and copying it from there stalls.
    job.request, job.allocation, job.surplus, job.claim, job.lost = request, NULL, NULL, NULL, NULL
    job.estimate, job.ends, job.rank, job.since = estimate, INFINITY, rank, NAN
    job.serial, job.tag, job.touched, job.priority, job.team = serial, tag, -1, priority, team
    job.status, job.preemptible = WAITING, preemptible
    count(table, job, 1)
    cdef bint settled = (table.seen == table.state.changes) | (table.seen == sifted(table))
    settled &= (priority <= table.filter_priority) & ruled_out(&table.filter, request.whole_nodes, estimate)
    table.seen = sifted(table) if settled else -1
    return slot


cdef int reinstate(JobTable* table, Job job) except -1 nogil:
    cdef int slot = next_slot(table)
    job.serial, job.touched = table.serial, -1
    if job.allocation == NULL:
        insert(
            &table.queue, Entry(
                job.rank, job.serial, job.estimate, job.priority, slot, job.request.whole_nodes, job.team
            )
        )
    else:
        insert(&table.running, Entry(job.ends, job.serial, 0, 0, slot, 0, 0))
    take_slot(table, slot, job.request)[0] = job
    count(table, &job, 1)
    table.seen = -1
    return slot


cdef inline void count_ahead(JobTable* table, const Plan* plan, int sign) noexcept nogil:
    """Before the plan is charged or released, which is one change. It saves counting the idle nodes again."""
    if table.counted == table.state.changes and table.state.ready == table.state.nodes and not plan.need_count:
        table.idle, table.counted = table.idle - sign * plan.members, table.counted + 1


cdef inline void let_go(JobTable* table, Allocation** allocation) noexcept nogil:
    if allocation[0] != NULL:
        count_ahead(table, &allocation[0].plan, -1)
        release(table.state, allocation[0])
        allocation[0] = NULL


cdef inline void unplace(JobTable* table, int slot) noexcept nogil:
    cdef Job* job = &table.jobs[slot]
    remove(&table.running, running_entry(table, slot))
    let_go(table, &job.allocation)
    let_go(table, &job.surplus)
    if job.lost != NULL:
        free(job.lost)
        job.lost = NULL


cdef void finish(JobTable* table, int slot) noexcept nogil:
    cdef Job* job = &table.jobs[slot]
    count(table, job, -1)
    if job.status == WAITING:
        remove(&table.queue, queue_entry(table, slot))
        drop(job.claim)
    else:
        unplace(table, slot)
    job.status, job.claim, job.tag = VACANT, NULL, table.vacant
    table.vacant = slot
    table.seen = -1


cdef int confirm(JobTable* table, int slot) except -1 nogil:
    cdef Job* job = &table.jobs[slot]
    cdef Entry entry = queue_entry(table, slot)
    if job.status == STOPPING:
        insert(&table.queue, entry)
    count(table, job, -1)
    if job.status == STOPPING:
        unplace(table, slot)
        job.status = WAITING
    let_go(table, &job.surplus)
    count(table, job, 1)
    return 0


cdef int retime(JobTable* table, int slot, double ends) except -1 nogil:
    cdef Entry entry = running_entry(table, slot)
    if ends != entry.key:
        entry.key = ends
        insert(&table.running, entry)
        remove(&table.running, running_entry(table, slot))
        table.jobs[slot].ends, table.seen = ends, -1
    return 0


cdef inline bint is_hit(const Job* job, const uint64_t* nodes) noexcept nogil:
    return job.status == RUNNING and overlap(&job.allocation.plan, nodes)


cdef int fail_nodes(JobTable* table, const uint64_t* nodes) except -1 nogil:
    """The jobs remember what they lost, since a node may be back before the next pass."""
    cdef State* state = table.state
    cdef Lost* wider
    cdef Job* job
    for job in table.jobs[:table.slots]:  # After an error here, some have a record of no loss, which is harmless.
        if is_hit(job, nodes) and (job.lost == NULL or job.lost.words < state.words):
            wider = <Lost*>zeroed(sizeof(Lost) + state.words * sizeof(uint64_t))
            wider.words = state.words
            if job.lost != NULL:
                memcpy(wider.bits, job.lost.bits, job.lost.words * sizeof(uint64_t))
            table.census.damaged += job.lost == NULL
            free(job.lost)
            job.lost = wider
    for job in table.jobs[:table.slots]:
        if job.lost != NULL and is_hit(job, nodes):
            kernels.combine(OR, job.lost.bits, job.lost.bits, nodes, state.words)
    mark_nodes(state, FAILED, nodes, True)
    return 0


cdef int recover_nodes(JobTable* table, const uint64_t* nodes) except -1 nogil:
    cdef uint64_t* failed = scratch_bits(table.state, nodes)
    kernels.combine(AND, failed, failed, table.state.marks[<int>FAILED], table.state.words)
    mark_nodes(table.state, PREFLIGHT, failed, table.preflight)
    mark_nodes(table.state, FAILED, failed, False)
    return 0


cdef inline int allocation_for(JobTable* table, const Job* job, const Plan* plan, Allocation** out) except -1 nogil:
    if plan != NULL:
        out[0] = new_allocation(table.state, plan, job.request.names, 2)
        out[0].scheduled = True
    return 0


cdef int decide(
    JobTable* table, int slot, Kind kind, Cause cause, const Plan* plan, const Plan* surplus
) except -1 nogil:
    cdef Job* job = &table.jobs[slot]
    cdef Entry entry = Entry(table.now + job.estimate, job.serial, 0, 0, slot, 0, 0)
    reserve(&table.decisions, &table.decision_capacity, table.decision_count + 1, sizeof(Decision))
    # Until they are the job's, the new allocations wait in the job table, where `undo_pass` finds them after an error.
    allocation_for(table, job, plan, &table.unused[0])
    allocation_for(table, job, surplus, &table.unused[1])
    if kind == START:
        insert(&table.running, entry)
    cdef Decision* decision = &table.decisions[table.decision_count]
    decision.kind, decision.cause, decision.job, decision.before = kind, cause, slot, job[0]
    decision.members_before = keep(job.allocation).plan.members if job.allocation else 0
    table.decision_count += 1
    count(table, job, -1)
    job.claim, job.touched = table.unused[0] if kind == CLAIM else NULL, table.passes
    if kind == STOP:
        job.status = STOPPING
    elif kind != CLAIM:
        let_go(table, &job.allocation)
        job.allocation, job.status = table.unused[0], RUNNING
        count_ahead(table, plan, 1)
        charge(table.state, job.allocation)
    if surplus != NULL:
        job.surplus = table.unused[1]
        charge(table.state, job.surplus)
    if kind == START:
        job.ends = entry.key
    if cause == FAILURE:
        job.lost = NULL
    count(table, job, 1)
    table.unused[0] = table.unused[1] = NULL
    return 0


cdef void replace_spares(State* state, const uint64_t* nodes) noexcept nogil:
    memcpy(state.marks[<int>SPARE], nodes, state.words * sizeof(uint64_t))
    mark_nodes(state, SPARE, nodes, True)


cdef int set_spares(JobTable* table, const uint64_t* nodes) except -1 nogil:
    cdef State* state = table.state
    if memcmp(nodes, state.marks[<int>SPARE], state.words * sizeof(uint64_t)) == 0:
        return 0
    if not table.spares_changed:
        reserve(&table.spares_before, &table.spares_capacity, state.words, sizeof(uint64_t))
        memcpy(table.spares_before, state.marks[<int>SPARE], state.words * sizeof(uint64_t))
        table.spares_changed = True
    replace_spares(state, nodes)
    return 0


cdef void keep_pass(JobTable* table) noexcept nogil:
    cdef Decision* decision
    cdef Job* job
    for decision in table.decisions[:table.decision_count]:
        job = &table.jobs[decision.job]
        if decision.kind == START:
            remove(&table.queue, queue_entry(table, decision.job))
            if table.order == FAIR and job.team >= 0:
                table.teams[job.team].served += job.request.share
                table.served += job.request.share
        if decision.cause == FAILURE:
            free(decision.before.lost)
        drop(decision.before.allocation)
        drop(decision.before.claim)
    table.decision_count, table.spares_changed = 0, False


cdef void undo(JobTable* table, const Decision* decision) noexcept nogil:
    cdef Job* job = &table.jobs[decision.job]
    count(table, job, -1)
    if decision.kind == START:
        remove(&table.running, running_entry(table, decision.job))
    if job.surplus != decision.before.surplus:
        let_go(table, &job.surplus)
    if job.allocation == decision.before.allocation:
        drop(job.allocation)
    else:
        let_go(table, &job.allocation)
        if decision.before.allocation != NULL:
            charge(table.state, decision.before.allocation)
    drop(job.claim)
    job[0] = decision.before
    count(table, job, 1)


cdef void undo_pass(JobTable* table) noexcept nogil:
    drop(table.unused[0])
    drop(table.unused[1])
    table.unused[0] = table.unused[1] = NULL
    while table.decision_count:
        table.decision_count -= 1
        undo(table, &table.decisions[table.decision_count])
    if table.spares_changed:
        replace_spares(table.state, table.spares_before)
    table.policy.random, table.spares_changed, table.seen = table.random_before, False, -1
    table.state.commits = table.commits_before


cdef int list_jobs(JobTable* table, const SortedJobs* jobs, Test test, int32_t** out) except -1 nogil:
    cdef int32_t* slots = <int32_t*>scratch(&table.state.arena, jobs.count * sizeof(int32_t))
    cdef int64_t* keys = <int64_t*>scratch(&table.state.arena, table.slots * sizeof(int64_t))
    cdef Chunk* chunk
    cdef Entry* entry
    cdef int i, found = 0
    for chunk in jobs.chunks[:jobs.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            if test(&table.jobs[entry.job]):
                slots[found], keys[entry.job] = entry.job, entry.serial
                found += 1
    by_key(&table.state.arena, slots, found, keys)
    for i in range(found):
        keys[slots[i]] = -<int64_t>table.jobs[slots[i]].priority
    by_key(&table.state.arena, slots, found, keys)
    out[0] = slots
    return found
