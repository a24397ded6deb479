"""The C API's calls that change a scheduler without Python."""

from gangsched_api cimport (
    GANGSCHED_OK, GANGSCHED_SET_ESTIMATE, GANGSCHED_SET_HELD, GANGSCHED_SET_PRIORITY, GANGSCHED_SET_TEAM,
    gangsched_decision, gangsched_gang, gangsched_scheduler, gangsched_terms,
)
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport strcpy, strlen

from gangsched._core.bindings.scheduler cimport SchedulerBase
from gangsched._core.bitmap.simd.kernels cimport has_bit, set_bit
from gangsched._core.capi.cluster_calls cimport GangHandle, request_of
from gangsched._core.capi.job_ids cimport Name, add_id, make_room, own_copy, remove_id
from gangsched._core.capi.scheduler_handle cimport (
    PASSING, WRITING, Call, call_for, is_unknown, owner_of, perform, refuse, refuse_job,
)
from gangsched._core.capi.status cimport check_array
from gangsched._core.cluster.state cimport PRESENT, State, scratch_bits
from gangsched._core.journal.appending cimport applied, is_journaled
from gangsched._core.journal.records cimport (
    AS_INTEGER, AS_TEXT, FINISHED, NODES_FAILED, NODES_RECOVERED, STOPPED, Bytes, Submission, record_job, record_nodes,
    record_pass, record_submit, record_update,
)
from gangsched._core.scheduler.cycle cimport run_pass
from gangsched._core.scheduler.job_table cimport CLAIM, STOPPING, Decision, JobTable
from gangsched._core.scheduler.news cimport Terms, confirm, fail_nodes, finish, recover_nodes, submit, terms_of, update
from gangsched._core.scheduler.undo_log cimport keep_pass

cdef extern from "libgangsched.h" nogil:
    ctypedef struct gsched_decision:
        int32_t kind, reason
        int64_t members, members_before
        char job[512]

cdef extern from "Python.h" nogil:
    const char* bytes_of "PyBytes_AS_STRING"(void*)

cdef const char* NO_NODES = "nodes must be an array of `count` entries, and count is %lld"


cdef inline bint is_bad_estimate(Call* call) noexcept nogil:
    cdef double estimate = call.terms.estimate
    return refuse(call, not (0 <= estimate < 1e300 or estimate == INFINITY), "estimate must be 0 or more", 0)


cdef inline bint is_bad_team(Call* call) noexcept nogil:
    return refuse(call, not 0 <= call.terms.team <= call.table.team_count, "unknown team %lld", call.terms.team)


cdef inline int journals(Call* call) except -1 nogil:
    return is_journaled(call.table.state, call.table)


cdef int word_gang(gangsched_gang* gang) except -1 with gil:
    cdef GangHandle handle = <GangHandle>gang
    handle.text = handle.cluster.keeper.gang(handle.gang, handle.compiled)
    return 0


cdef int journal_submit(Call* call, const Terms* terms) except -1 nogil:
    if (<GangHandle>call.gang).text is None:
        word_gang(call.gang)
    cdef const char* gang = bytes_of(<void*>(<GangHandle>call.gang).text)
    cdef Submission job = Submission(
        AS_INTEGER, Bytes(<char*>&call.job, 8), Bytes(gang, strlen(gang)), Bytes(NULL, 0), NULL
    )
    if call.text != NULL:
        job.form, job.name = AS_TEXT, Bytes(call.text, strlen(call.text))
    return record_submit(call.table, terms, &job)


cdef int do_submit(Call* call) except -1 nogil:
    cdef const gangsched_terms* given = call.terms
    if (
        (call.slot >= 0 and refuse_job(call, "job %s has already been submitted"))
        or refuse(call, call.gang == NULL, "gang is NULL", 0)
        or refuse(call, given == NULL, "terms is NULL", 0)
        or refuse(call, fabs(given.submitted) >= 1e300, "submitted must be finite, or NAN for the next step", 0)
        or is_bad_estimate(call)
        or is_bad_team(call)
    ):
        return 0
    make_room(call.ids, call.table.slots + 1)
    cdef Terms terms = Terms(
        given.estimate, given.submitted, given.priority, given.team - 1, given.preemptible != 0, given.preempts != 0,
        given.held != 0, -INFINITY, -1, 0,
    )
    # A vacant slot keeps the text until it is used, so that nothing leaks if the rest fails.
    cdef Name* name = &call.ids.names[call.table.slots if call.table.vacant < 0 else call.table.vacant]
    if call.text != NULL:
        free(name.text)
        name.text = NULL
        name.text = own_copy(call.text)
    if journals(call):
        journal_submit(call, &terms)
    cdef int slot = submit(call.table, request_of(call.gang), &terms, 0)
    applied(call.table.state)
    call.table.jobs[slot].tag = slot
    add_id(call.ids, slot, call.job, name.text, call.gang)
    (<SchedulerBase>owner_of(call.scheduler)).names_stale = True
    return 0


cdef int submit_with(
    gangsched_scheduler* scheduler, int64_t job, gangsched_gang* gang, const gangsched_terms* terms
) noexcept nogil:
    cdef Call call = call_for(job)
    call.gang, call.terms = gang, terms
    return perform(scheduler, &call, do_submit, WRITING)


cdef int submit_job(
    gangsched_scheduler* scheduler, int64_t job, gangsched_gang* gang, double estimate, int32_t priority, int32_t team,
    int preemptible,
) noexcept nogil:
    cdef gangsched_terms terms = gangsched_terms(estimate, NAN, priority, team, preemptible, True, False)
    return submit_with(scheduler, job, gang, &terms)


cdef int do_update(Call* call) except -1 nogil:
    cdef int which = call.flags
    cdef int known = GANGSCHED_SET_ESTIMATE | GANGSCHED_SET_PRIORITY | GANGSCHED_SET_TEAM | GANGSCHED_SET_HELD
    if (
        is_unknown(call)
        or refuse(call, call.terms == NULL, "terms is NULL", 0)
        or refuse(call, which & ~known != 0, "which must be made of the GANGSCHED_SET_ flags, not %lld", which)
        or (which & GANGSCHED_SET_ESTIMATE and is_bad_estimate(call))
        or (which & GANGSCHED_SET_TEAM and is_bad_team(call))
    ):
        return 0
    cdef Terms terms = terms_of(&call.table.jobs[call.slot])
    if which & GANGSCHED_SET_ESTIMATE:
        terms.estimate = call.terms.estimate
    if which & GANGSCHED_SET_PRIORITY:
        terms.priority = call.terms.priority
    if which & GANGSCHED_SET_HELD:
        terms.held = call.terms.held != 0
    if which & GANGSCHED_SET_TEAM:
        terms.team = call.terms.team - 1
    if journals(call):
        record_update(call.table, call.slot, &terms, NAN)
    update(call.table, call.slot, &terms)
    applied(call.table.state)
    if which & GANGSCHED_SET_TEAM:
        (<SchedulerBase>owner_of(call.scheduler)).names_stale = True
    return 0


cdef int update_job(
    gangsched_scheduler* scheduler, int64_t job, int which, const gangsched_terms* terms
) noexcept nogil:
    cdef Call call = call_for(job)
    call.flags, call.terms = which, terms
    return perform(scheduler, &call, do_update, WRITING)


cdef inline void write_decision(Call* call, int64_t index, const Decision* decision) noexcept nogil:
    cdef const Name* name = &call.ids.names[decision.job]
    cdef int64_t members = call.table.jobs[decision.job].allocation.plan.members
    cdef gsched_decision* named
    if name.text == NULL:
        (<gangsched_decision*>call.array)[index] = gangsched_decision(
            name.id, decision.kind, decision.cause, members, decision.members_before
        )
        return
    named = <gsched_decision*>call.array + index
    named.kind, named.reason = decision.kind, decision.cause
    named.members, named.members_before = members, decision.members_before
    strcpy(named.job, name.text)


cdef int do_step(Call* call) except -1 nogil:
    cdef JobTable* table = call.table
    cdef const Decision* decision
    cdef int64_t count = 0
    if (
        refuse(call, call.count == NULL, "count is NULL", 0)
        or refuse(call, not fabs(call.time) < 1e300, "now must be finite", 0)
        or refuse(call, call.time < table.now, "time cannot go backwards", 0)
    ):
        return 0
    cdef bint journaled = journals(call)
    run_pass(table, call.time)
    for decision in table.log.decisions[:table.log.count]:
        if decision.kind != CLAIM:
            if count < call.capacity:
                write_decision(call, count, decision)
            count += 1
    call.status = check_array(call.array, call.capacity, call.count, count)
    if call.status == GANGSCHED_OK:
        if journaled:
            record_pass(table)
        keep_pass(table)
        applied(table.state)
    return 0


cdef int step(
    gangsched_scheduler* scheduler, double now, gangsched_decision* out, int64_t capacity, int64_t* count
) noexcept nogil:
    cdef Call call = call_for(0)
    call.time, call.array, call.capacity, call.count = now, out, max(capacity, 0) if out != NULL else 0, count
    return perform(scheduler, &call, do_step, PASSING)


cdef int do_stopped(Call* call) except -1 nogil:
    if is_unknown(call):
        return 0
    cdef bint owes = call.table.jobs[call.slot].status == STOPPING or call.table.jobs[call.slot].surplus != NULL
    if owes or not refuse_job(call, "job %s has no stop or shrink to confirm"):
        if journals(call):
            record_job(call.table, STOPPED, call.slot)
        confirm(call.table, call.slot)
        applied(call.table.state)
    return 0


cdef int stopped(gangsched_scheduler* scheduler, int64_t job) noexcept nogil:
    cdef Call call = call_for(job)
    return perform(scheduler, &call, do_stopped, WRITING)


cdef int do_finish(Call* call) except -1 nogil:
    if not is_unknown(call):
        if journals(call):
            record_job(call.table, FINISHED, call.slot)
        finish(call.table, call.slot)
        applied(call.table.state)
        remove_id(call.ids, call.slot)
        (<SchedulerBase>owner_of(call.scheduler)).names_stale = True
    return 0


cdef int finish_job(gangsched_scheduler* scheduler, int64_t job) noexcept nogil:
    cdef Call call = call_for(job)
    return perform(scheduler, &call, do_finish, WRITING)


cdef int do_health(Call* call) except -1 nogil:
    cdef State* state = call.table.state
    cdef uint64_t* bits = scratch_bits(state, NULL)
    cdef int32_t node
    cdef bint known
    if refuse(call, call.capacity < 0 or (call.capacity and not call.array), NO_NODES, call.capacity):
        return 0
    for node in (<int32_t*>call.array)[:call.capacity]:
        known = 0 <= node < state.nodes and has_bit(state.marks[<int>PRESENT], node)
        if refuse(call, not known, "unknown node %lld", node):
            return 0
        set_bit(bits, node)
    if journals(call):
        record_nodes(call.table, NODES_FAILED if call.flags else NODES_RECOVERED, bits)
    fail_nodes(call.table, bits) if call.flags else recover_nodes(call.table, bits)
    applied(state)
    return 0


cdef int change_health(gangsched_scheduler* scheduler, const int32_t* nodes, int64_t count, bint fails) noexcept nogil:
    cdef Call call = call_for(0)
    call.array, call.capacity, call.flags = <void*>nodes, count, fails
    return perform(scheduler, &call, do_health, WRITING)


cdef int fail(gangsched_scheduler* scheduler, const int32_t* nodes, int64_t count) noexcept nogil:
    return change_health(scheduler, nodes, count, True)


cdef int recover(gangsched_scheduler* scheduler, const int32_t* nodes, int64_t count) noexcept nogil:
    return change_health(scheduler, nodes, count, False)


cdef void fill_scheduler_calls(gangsched_api* api) noexcept:
    api.submit, api.submit_with, api.update, api.step = submit_job, submit_with, update_job, step
    api.stopped, api.finish, api.fail, api.recover = stopped, finish_job, fail, recover
