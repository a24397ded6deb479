"""What a journal records of each change."""

from libc.math cimport INFINITY

from gangsched._core.bitmap.simd.kernels cimport Piece
from gangsched._core.cluster.state cimport SPARE, Need, release
from gangsched._core.journal.appending cimport Journal, append, applied, begin, put
from gangsched._core.scheduler.job_table cimport Decision

# To call a function that raises, and clean up without the GIL before its exception goes on.
ctypedef int (*Quiet)(State*, Allocation**, Py_ssize_t) noexcept nogil


cdef inline int put_list(Journal* journal, const void* items, uint32_t count, size_t size) except -1 nogil:
    put(journal, &count, 4)
    return put(journal, items, count * size)


cdef int put_terms(Journal* journal, int64_t serial, const Terms* terms) except -1 nogil:
    cdef RecordedTerms recorded = RecordedTerms(
        terms.estimate, terms.submitted, terms.eligible, terms.priority, terms.team, terms.preemptible, terms.preempts,
        terms.held,
    )
    put(journal, &serial, 8)
    return put(journal, &recorded, sizeof(RecordedTerms))


cdef int put_allocation(Journal* journal, const Allocation* allocation) except -1 nogil:
    cdef int64_t serial = -1 if allocation == NULL else allocation.serial
    put(journal, &serial, 8)
    if allocation != NULL:
        put_list(journal, allocation.plan.pieces, allocation.plan.count, sizeof(Piece))
        put_list(journal, allocation.plan.needs, allocation.plan.need_count, sizeof(Need))
    return 0


cdef int put_nodes(Journal* journal, const uint64_t* nodes, uint32_t words) except -1 nogil:
    """The words that have any, each after its index."""
    cdef uint32_t word, count = 0
    for word in range(words):
        count += nodes[word] != 0
    put(journal, &count, 4)
    for word in range(words):
        if nodes[word]:
            put(journal, &word, 4)
            put(journal, &nodes[word], 8)
    return 0


cdef int record_submit(JobTable* table, const Terms* terms, const Submission* job) except -1 nogil:
    cdef Journal* journal = <Journal*>table.state.journal
    cdef int32_t slot
    begin(journal, SUBMITTED)
    put_terms(journal, table.serial, terms)
    put(journal, &job.form, 1)
    put_list(journal, job.name.data, job.name.length, 1)
    put_list(journal, job.gang.data, job.gang.length, 1)
    put_list(journal, job.category.data, job.category.length, 1)
    for slot in job.awaited[:terms.awaited]:
        put(journal, &table.jobs[slot].serial, 8)
    return append(journal)


cdef int record_update(JobTable* table, int slot, const Terms* terms, double checkpointed) except -1 nogil:
    cdef Journal* journal = <Journal*>table.state.journal
    begin(journal, UPDATED)
    put_terms(journal, table.jobs[slot].serial, terms)
    put(journal, &checkpointed, 8)
    return append(journal)


cdef int record_job(JobTable* table, uint8_t kind, int slot) except -1 nogil:
    cdef Journal* journal = <Journal*>table.state.journal
    begin(journal, kind)
    put(journal, &table.jobs[slot].serial, 8)
    return append(journal)


cdef int record_nodes(JobTable* table, uint8_t kind, const uint64_t* nodes) except -1 nogil:
    cdef Journal* journal = <Journal*>table.state.journal
    begin(journal, kind)
    put_nodes(journal, nodes, table.state.words)
    return append(journal)


cdef int record_pass(JobTable* table) except -1 nogil:
    cdef State* state = table.state
    cdef Journal* journal = <Journal*>state.journal
    cdef const Decision* decision
    cdef uint8_t codes[2]
    cdef RecordedPass recorded = RecordedPass(
        table.now, table.review if table.seen == state.changes else -INFINITY, table.policy.random, state.commits,
        table.passes, table.attempts, table.decided, table.log.spares_changed, table.log.count,
    )
    begin(journal, PASSED)
    put(journal, &recorded, sizeof(RecordedPass))
    for decision in table.log.decisions[:table.log.count]:
        codes[0], codes[1] = decision.kind, decision.cause
        put(journal, &decision.before.serial, 8)
        put(journal, codes, 2)
        put_allocation(journal, decision.made[0])
        put_allocation(journal, decision.made[1])
    if recorded.has_spares:
        put_nodes(journal, state.marks[<int>SPARE], state.words)
    return append(journal)


cdef int put_role_names(Journal* journal, int names) except -1 with gil:
    cdef bytes text = (<object>journal.keeper).role_names(names)
    return put_list(journal, <char*>text, len(text), 1)


cdef int record_placed(State* state, Allocation** allocations, Py_ssize_t count) except -1 nogil:
    cdef Journal* journal = <Journal*>state.journal
    cdef Allocation* allocation
    cdef bint any_placed = False
    begin(journal, PLACED)
    for allocation in allocations[:count]:
        if allocation != NULL:
            put_allocation(journal, allocation)
            put_role_names(journal, allocation.names) if allocation.names else put_list(journal, NULL, 0, 1)
            any_placed = True
    return append(journal) if any_placed else 0


cdef int record_released(State* state, Allocation** allocations, Py_ssize_t count) except -1 nogil:
    cdef Journal* journal = <Journal*>state.journal
    cdef Allocation* allocation
    begin(journal, RELEASED)
    for allocation in allocations[:count]:
        if allocation != NULL:
            put(journal, &allocation.serial, 8)
    return append(journal)


cdef int journal_placed(State* state, Allocation* allocation) except -1 nogil:
    if (<Quiet>record_placed)(state, &allocation, 1) == -1:
        release(state, allocation)
        state.commits -= 1
        return -1
    applied(state)
    return 0
