"""What the host tells a scheduler."""

from libc.math cimport INFINITY, isnan
from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.bitmap.simd.kernels cimport AND, OR, kernels, lowest_bit
from gangsched._core.cluster.state cimport FAILED, PREFLIGHT, State, drop, mark_nodes, overlap, scratch_bits
from gangsched._core.scheduler.eligibility cimport meet_dependencies
from gangsched._core.scheduler.job_table cimport (
    CUSTOM, FAIR, INELIGIBLE, KINDS, RUNNING, STOPPING, VACANT, WAITING, Kinds, Lost, deferred_entry, first_rank,
    kind_of, let_go, list_running, make_room_to_run, note_news, queue_entry, running_entry, tally, unlist_running,
)
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry, insert, make_room, remove
from gangsched._core.scheduler.timeline.horizon cimport DEVICE_SHARING, NODE_SHARING
from gangsched._core.support.memory cimport reserve, zeroed


cdef inline double estimate_for(const JobTable* table, const Terms* terms) noexcept nogil:
    return terms.estimate if terms.estimate < INFINITY else table.default_estimate


cdef int join_kind(Kinds* kinds, const Request* bare) noexcept nogil:
    cdef uint64_t used = kinds.used
    while used and kinds.requests[lowest_bit(used)] != bare:
        used &= used - 1
    if not (used or ~kinds.used):
        return KINDS
    cdef int kind = lowest_bit(used if used else ~kinds.used)
    kinds.requests[kind], kinds.used = bare, kinds.used | <uint64_t>1 << kind
    kinds.jobs[kind] += 1
    return kind


cdef inline void leave_kind(Kinds* kinds, const Job* job) noexcept nogil:
    kinds.jobs[job.kind] -= 1
    if not kinds.jobs[job.kind]:
        kinds.used &= ~kind_of(job)


cdef inline void note_request(JobTable* table, Job* job) noexcept nogil:
    cdef const Request* bare = job.request.bare
    job.kind = KINDS if bare.plain or not table.shortcuts else join_kind(&table.kinds, bare)
    table.all_plain &= bare.plain
    if bare.need_count and table.ever_shared != DEVICE_SHARING:
        table.ever_shared = DEVICE_SHARING if bare.divides else NODE_SHARING


cdef inline int new_job(JobTable* table, Request* request, const Terms* terms, int64_t tag) except -1 nogil:
    """It waits, but is in no list or total yet."""
    cdef int slot = table.vacant
    cdef bint ineligible = terms.awaited or terms.eligible > table.now
    if ineligible:
        make_room(&table.deferred)
    reserve(&table.jobs, &table.job_capacity, table.slots + 1, sizeof(Job))
    if isnan(terms.submitted):
        reserve(&table.undated, &table.undated_capacity, table.undated_count + 1, sizeof(int32_t))
    if slot < 0:
        slot, table.slots = table.slots, table.slots + 1
    else:
        table.vacant = table.jobs[slot].tag
    # Field by field: a whole Job would be built on the stack, and copying it from there stalls.
    cdef Job* job = &table.jobs[slot]
    job.request, job.allocation, job.surplus, job.claim, job.lost = request, NULL, NULL, NULL, NULL
    job.estimate, job.started, job.ends, job.checkpointed = estimate_for(table, terms), NAN, INFINITY, -INFINITY
    job.rank, job.serial, job.tag = first_rank(table, job.estimate, terms.team), table.serial, tag
    job.touched, job.passed, job.priority, job.team = 0, 0, terms.priority, terms.team
    job.status, job.preemptible, job.preempts = WAITING, terms.preemptible, terms.preempts
    job.aside, job.dependent = HELD * terms.held | INELIGIBLE * ineligible, terms.awaited != 0
    job.eligible, job.bonus, job.category = terms.eligible, NAN, terms.category
    job.awaited, job.dependents = max(terms.awaited, 0), -1
    if isnan(terms.submitted):
        job.submitted, job.undated, table.undated[table.undated_count] = INFINITY, table.undated_count, slot
        table.undated_count += 1
    else:
        job.submitted, job.undated = terms.submitted, -1
    note_request(table, job)
    table.serial += 1
    return slot


cdef inline void list_job(JobTable* table, int slot) noexcept nogil:
    cdef Job* job = &table.jobs[slot]
    if job.status != WAITING:
        list_running(table, slot)
    elif not job.aside:
        insert(&table.queue, queue_entry(table, slot))
    elif job.aside & INELIGIBLE and not job.awaited:
        insert(&table.deferred, deferred_entry(table, slot))
    tally(table, job, 1)


cdef inline void unlist_job(JobTable* table, int slot) noexcept nogil:
    cdef Job* job = &table.jobs[slot]
    tally(table, job, -1)
    if job.status != WAITING:
        unlist_running(table, slot)
    elif not job.aside:
        remove(&table.queue, queue_entry(table, slot))
    elif job.aside & INELIGIBLE and not job.awaited:
        remove(&table.deferred, deferred_entry(table, slot))
    note_news(table)


cdef inline int make_room_anywhere(JobTable* table) except -1 nogil:
    make_room(&table.queue)
    make_room(&table.deferred)
    return make_room_to_run(table)


cdef int submit(JobTable* table, Request* request, const Terms* terms, int64_t tag) except -1 nogil:
    make_room(&table.queue)
    cdef int slot = new_job(table, request, terms, tag)
    list_job(table, slot)
    table.seen, table.news, table.appended = -1, table.news + 1, table.appended + 1
    return slot


cdef int reinstate(JobTable* table, const Job* given, const Terms* terms) except -1 nogil:
    make_room_anywhere(table)
    cdef int slot = new_job(table, given.request, terms, 0)
    cdef Job* job = &table.jobs[slot]
    job.allocation, job.surplus, job.claim, job.lost = given.allocation, given.surplus, given.claim, given.lost
    job.status, job.started, job.ends = given.status, given.started, given.ends
    if job.status != WAITING:
        job.aside &= HELD
    if table.order == CUSTOM:
        job.rank = given.rank
    list_job(table, slot)
    note_news(table)
    return slot


cdef int relist(JobTable* table, int slot, bint new_rank) except -1 nogil:
    cdef Job* job = &table.jobs[slot]
    make_room_anywhere(table)
    if table.order == FAIR or (new_rank and table.order < CUSTOM):  # Teams may have other numbers here.
        job.rank = first_rank(table, job.estimate, job.team)
    job.bonus = NAN
    note_request(table, job)
    list_job(table, slot)
    note_news(table)
    return 0


cdef int update(JobTable* table, int slot, const Terms* terms) except -1 nogil:
    cdef Job* job = &table.jobs[slot]
    cdef double estimate = estimate_for(table, terms)
    make_room_anywhere(table)
    unlist_job(table, slot)
    if job.status != WAITING and estimate != job.estimate:
        job.ends = job.started + estimate
    job.estimate, job.priority, job.team = estimate, terms.priority, terms.team
    job.aside = HELD * terms.held | job.aside & INELIGIBLE
    if table.order < CUSTOM:
        job.rank = first_rank(table, estimate, job.team)
    if terms.held:
        drop(job.claim)
        job.claim = NULL
    list_job(table, slot)
    return 0


cdef int retime(JobTable* table, int slot, double ends) except -1 nogil:
    make_room(&table.running)
    cdef Job* job = &table.jobs[slot]
    remove(&table.running, running_entry(table, slot))
    tally(table, job, -1)
    job.ends = ends
    tally(table, job, 1)
    insert(&table.running, running_entry(table, slot))
    note_news(table)
    return 0


cdef void drop_claim(JobTable* table, int slot) noexcept nogil:
    cdef Job* job = &table.jobs[slot]
    tally(table, job, -1)
    drop(job.claim)
    job.claim = NULL
    note_news(table)
    tally(table, job, 1)


cdef inline void unplace(JobTable* table, Job* job) noexcept nogil:
    let_go(table, &job.allocation)
    let_go(table, &job.surplus)
    if job.lost != NULL:
        free(job.lost)
        job.lost = NULL


cdef int confirm(JobTable* table, int slot) except -1 nogil:
    cdef Job* job = &table.jobs[slot]
    if job.status != STOPPING:
        tally(table, job, -1)
        let_go(table, &job.surplus)
        tally(table, job, 1)
        return 0
    make_room(&table.queue)
    unlist_job(table, slot)
    unplace(table, job)
    job.status, job.started = WAITING, NAN
    list_job(table, slot)
    return 0


cdef void finish(JobTable* table, int slot) noexcept nogil:
    cdef Job* job = &table.jobs[slot]
    unlist_job(table, slot)
    if job.status == WAITING:
        drop(job.claim)
    else:
        unplace(table, job)
        table.newest_finished = max(table.newest_finished, job.serial)
    if job.kind < KINDS:
        leave_kind(&table.kinds, job)
    if job.dependents >= 0:
        meet_dependencies(table, job)
    if job.undated >= 0:
        table.undated_count -= 1
        table.undated[job.undated] = table.undated[table.undated_count]
        table.jobs[table.undated[job.undated]].undated = job.undated
    job.status, job.claim, job.tag = VACANT, NULL, table.vacant
    table.vacant = slot


cdef inline bint is_hit(const Job* job, const uint64_t* nodes) noexcept nogil:
    return job.status == RUNNING and overlap(&job.allocation.plan, nodes)


cdef int fail_nodes(JobTable* table, const uint64_t* nodes) except -1 nogil:
    """The jobs remember what they lost, since a node may be back before the next pass."""
    cdef State* state = table.state
    cdef Lost* wider
    cdef Job* job
    cdef Chunk* chunk
    cdef Entry* entry
    cdef int slot
    for chunk in table.running.chunks[:table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            job = &table.jobs[entry.job]
            if not is_hit(job, nodes) or (job.lost != NULL and job.lost.words == state.words):
                continue
            # After an error here, some have a record of no loss, which is harmless.
            wider = <Lost*>zeroed(sizeof(Lost) + state.words * sizeof(uint64_t))
            wider.words = state.words
            if job.lost != NULL:
                memcpy(wider.bits, job.lost.bits, job.lost.words * sizeof(uint64_t))
            tally(table, job, -1)
            free(job.lost)
            job.lost = wider
            tally(table, job, 1)
    slot = table.census.first
    while slot >= 0:
        job = &table.jobs[slot]
        if job.lost != NULL and is_hit(job, nodes):
            kernels.combine(OR, job.lost.bits, job.lost.bits, nodes, state.words)
        slot = job.in_census.next
    mark_nodes(state, FAILED, nodes, True)
    return 0


cdef int recover_nodes(JobTable* table, const uint64_t* nodes) except -1 nogil:
    cdef uint64_t* failed = scratch_bits(table.state, nodes)
    kernels.combine(AND, failed, failed, table.state.marks[<int>FAILED], table.state.words)
    mark_nodes(table.state, PREFLIGHT, failed, table.preflight)
    mark_nodes(table.state, FAILED, failed, False)
    return 0


cdef int date_jobs(JobTable* table) except -1 nogil:
    cdef int32_t slot
    cdef Job* job
    for slot in table.undated[:table.undated_count]:
        job = &table.jobs[slot]
        if job.status == WAITING and not job.aside:
            make_room(&table.queue)
            remove(&table.queue, queue_entry(table, slot))
            job.submitted = table.now
            insert(&table.queue, queue_entry(table, slot))
        elif job.status == WAITING:
            job.submitted = table.now
    return 0
