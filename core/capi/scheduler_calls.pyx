"""The C API's calls on a scheduler."""

cimport cython
from gangsched_api cimport GANGSCHED_INVALID, GANGSCHED_OK, gangsched_decision, gangsched_gang, gangsched_scheduler
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from gangsched._core.bindings.scheduler cimport SchedulerBase
from gangsched._core.bitmap.simd.kernels cimport has_bit, set_bit
from gangsched._core.capi.cluster_calls cimport GangHandle, handle_of, is_outdated, is_python, request_of, write_members
from gangsched._core.capi.job_ids cimport JobIds, add_id, free_job_ids, make_room, remove_id, slot_named
from gangsched._core.capi.status cimport attempt, attempt_with_python, check_array, invalid, take, with_reason
from gangsched._core.cluster.state cimport PRESENT, State, scratch_bits
from gangsched._core.scheduler.cycle cimport run_pass
from gangsched._core.scheduler.job_table cimport CLAIM, CUSTOM, STOPPING, Decision, JobTable
from gangsched._core.scheduler.news cimport Terms, confirm, fail_nodes, finish, recover_nodes, submit
from gangsched._core.scheduler.undo_log cimport keep_pass, undo_pass
from gangsched._core.support.arena cimport Top
from gangsched._core.support.lock cimport leave

from numbers import Integral

cdef const char* NO_NODES = "nodes must be an array of `count` entries, and count is %lld"

ctypedef struct Call:
    gangsched_scheduler* scheduler
    JobTable* table
    JobIds* ids
    int (*action)(Call*) except -1 nogil  # It leaves any other status in `status`.
    int status
    int64_t job
    int slot
    gangsched_gang* gang
    double time
    int32_t priority
    int32_t team
    bint flag
    void* array
    int64_t capacity
    int64_t* count

ctypedef int (*Action)(Call*) except -1 nogil


@cython.final
@cython.internal
cdef class SchedulerHandle:
    # The SchedulerBase. A reference would put off its end, which frees its spares, until a collection.
    cdef void* owner
    cdef JobIds ids

    def __dealloc__(self):
        free_job_ids(&self.ids)

    def new_jobs(self):
        """The name and the gang of each slot's job, of those submitted since this was last called."""
        cdef Py_ssize_t slot
        jobs = {}
        for slot in range(self.ids.capacity):
            if self.ids.names[slot].gang != NULL:
                jobs[slot] = self.ids.names[slot].id, (<GangHandle>self.ids.names[slot].gang).gang
        return jobs

    def forget_new_jobs(self):
        cdef Py_ssize_t slot
        for slot in range(self.ids.capacity):
            self.ids.names[slot].gang = NULL


cdef gangsched_scheduler* scheduler_of(scheduler) except NULL:
    if <void*>scheduler == NULL:
        raise ValueError("scheduler is NULL")
    if not isinstance(scheduler, SchedulerBase) or (<SchedulerBase>scheduler)._layout is None:
        raise TypeError(f"scheduler must be a Scheduler, not {type(scheduler).__name__}")
    cdef SchedulerBase owner = scheduler
    cdef SchedulerHandle handle = SchedulerHandle.__new__(SchedulerHandle)
    handle.owner = <void*>owner
    with owner._cluster._reading():
        if owner.handle is None:
            handle_of(owner._cluster).schedulers[id(owner)] = owner
            owner.handle = handle
    return <gangsched_scheduler*><void*>owner.handle


cdef inline void* owner_of(gangsched_scheduler* scheduler) noexcept nogil:
    return (<SchedulerHandle>scheduler).owner


cdef int32_t team_of(gangsched_scheduler* scheduler, name) except -1:
    if scheduler == NULL or <void*>name == NULL or name is None:
        raise ValueError("team_of needs a scheduler and a team's name")
    cdef SchedulerBase owner = <SchedulerBase>owner_of(scheduler)
    with owner._cluster._writing():
        return owner._team(name) + 1


cdef int catch_up(Call* call) except -1 with gil:
    cdef SchedulerBase owner = <SchedulerBase>owner_of(call.scheduler)
    owner._catch_up()
    if owner.ids_stale:
        slots = owner._slots
        free_job_ids(call.ids)
        make_room(call.ids, call.table.slots)
        for name, slot in slots.items():
            if not (isinstance(name, (int, Integral)) and -2**63 <= int(name) < 2**63):
                reason = f"the C API needs every job's name to be a 64-bit integer, not {name!a}".encode()
                call.status = with_reason(GANGSCHED_INVALID, reason)
                return 0
            add_id(call.ids, slot, int(name), NULL)
        owner.ids_stale = False
    return 0


cdef inline bint is_behind(SchedulerBase owner) noexcept nogil:
    return owner.ids_stale or <void*>owner._layout != <void*>owner._cluster._layout


cdef inline bint needs_python(SchedulerBase owner, const Call* call) noexcept nogil:
    if call.action == do_step and (owner.table.order == CUSTOM or is_python(owner.ranker)):
        return True
    return is_behind(owner) or (call.gang != NULL and is_outdated(call.gang))


cdef int act(void* pointer) except -1 nogil:
    cdef Call* call = <Call*>pointer
    if is_behind(<SchedulerBase>owner_of(call.scheduler)):
        catch_up(call)
        if call.status:
            return 0
    call.slot = slot_named(call.ids, call.job)
    return call.action(call)


cdef int perform(gangsched_scheduler* scheduler, Call* call, Action action) noexcept nogil:
    if scheduler == NULL:
        return invalid("scheduler is NULL", 0)
    call.scheduler, call.action, call.status = scheduler, action, GANGSCHED_OK
    call.table, call.ids = &(<SchedulerBase>owner_of(scheduler)).table, &(<SchedulerHandle>scheduler).ids
    cdef State* state = call.table.state
    if call.gang != NULL and &(<GangHandle>call.gang).cluster.state != state:
        return invalid("this gang's handle is for another cluster", 0)
    cdef int status = take(&state.lock, action != do_members)
    if status:
        return status
    cdef Top top = state.arena.top
    if needs_python(<SchedulerBase>owner_of(scheduler), call):
        status = attempt_with_python(act, call)
    else:
        status = attempt(act, call)
    if action == do_step:
        undo_pass(call.table)
    state.arena.top = top
    leave(&state.lock)
    return status or call.status


cdef inline Call call_for(int64_t job) noexcept nogil:
    cdef Call call
    memset(&call, 0, sizeof(Call))
    call.job = job
    return call


cdef bint refuse(Call* call, bint wrong, const char* format, long long value) noexcept nogil:
    if wrong:
        call.status = invalid(format, value)
    return wrong


cdef inline bint is_unknown(Call* call) noexcept nogil:
    return refuse(call, call.slot < 0, "unknown job %lld", call.job)


cdef int do_submit(Call* call) except -1 nogil:
    if (
        refuse(call, call.slot >= 0, "job %lld has already been submitted", call.job)
        or refuse(call, call.gang == NULL, "gang is NULL", 0)
        or refuse(call, not (0 <= call.time < 1e300 or call.time == INFINITY), "estimate must be 0 or more", 0)
        or refuse(call, not 0 <= call.team <= call.table.team_count, "unknown team %lld", call.team)
    ):
        return 0
    make_room(call.ids, call.table.slots + 1)
    cdef Terms terms = Terms(call.time, NAN, call.priority, call.team - 1, call.flag, True, False)
    cdef int slot = submit(call.table, request_of(call.gang), &terms, 0)
    call.table.jobs[slot].tag = slot
    add_id(call.ids, slot, call.job, call.gang)
    (<SchedulerBase>owner_of(call.scheduler)).names_stale = True
    return 0


cdef int submit_job(
    gangsched_scheduler* scheduler, int64_t job, gangsched_gang* gang, double estimate, int32_t priority, int32_t team,
    int preemptible,
) noexcept nogil:
    cdef Call call = call_for(job)
    call.gang, call.time, call.priority, call.team, call.flag = gang, estimate, priority, team, preemptible != 0
    return perform(scheduler, &call, do_submit)


cdef int do_step(Call* call) except -1 nogil:
    cdef JobTable* table = call.table
    cdef gangsched_decision* out = <gangsched_decision*>call.array
    cdef const Decision* decision
    cdef int64_t count = 0
    if (
        refuse(call, call.count == NULL, "count is NULL", 0)
        or refuse(call, not fabs(call.time) < 1e300, "now must be finite", 0)
        or refuse(call, call.time < table.now, "time cannot go backwards", 0)
    ):
        return 0
    run_pass(table, call.time)
    for decision in table.log.decisions[:table.log.count]:
        if decision.kind != CLAIM:
            if count < call.capacity:
                out[count] = gangsched_decision(
                    call.ids.names[decision.job].id, decision.kind, decision.cause,
                    table.jobs[decision.job].allocation.plan.members, decision.members_before,
                )
            count += 1
    call.status = check_array(out, call.capacity, call.count, count)
    if call.status == GANGSCHED_OK:
        keep_pass(table)
    return 0


cdef int step(
    gangsched_scheduler* scheduler, double now, gangsched_decision* out, int64_t capacity, int64_t* count
) noexcept nogil:
    cdef Call call = call_for(0)
    call.time, call.array, call.capacity, call.count = now, out, max(capacity, 0) if out != NULL else 0, count
    return perform(scheduler, &call, do_step)


cdef int do_members(Call* call) except -1 nogil:
    if (
        not (
            is_unknown(call) or refuse(call, not call.table.jobs[call.slot].allocation, "job %lld is waiting", call.job)
        )
    ):
        call.status = write_members(
            call.table.state, &call.table.jobs[call.slot].allocation.plan, <int32_t*>call.array, call.capacity,
            call.count,
        )
    return 0


cdef int job_members(
    gangsched_scheduler* scheduler, int64_t job, int32_t* out, int64_t capacity, int64_t* count
) noexcept nogil:
    cdef Call call = call_for(job)
    call.array, call.capacity, call.count = out, capacity, count
    return perform(scheduler, &call, do_members)


cdef int do_stopped(Call* call) except -1 nogil:
    if is_unknown(call):
        return 0
    cdef bint owes = call.table.jobs[call.slot].status == STOPPING or call.table.jobs[call.slot].surplus != NULL
    if not refuse(call, not owes, "job %lld has no stop or shrink to confirm", call.job):
        confirm(call.table, call.slot)
    return 0


cdef int stopped(gangsched_scheduler* scheduler, int64_t job) noexcept nogil:
    cdef Call call = call_for(job)
    return perform(scheduler, &call, do_stopped)


cdef int do_finish(Call* call) except -1 nogil:
    if not is_unknown(call):
        finish(call.table, call.slot)
        remove_id(call.ids, call.slot)
        (<SchedulerBase>owner_of(call.scheduler)).names_stale = True
    return 0


cdef int finish_job(gangsched_scheduler* scheduler, int64_t job) noexcept nogil:
    cdef Call call = call_for(job)
    return perform(scheduler, &call, do_finish)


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
    return fail_nodes(call.table, bits) if call.flag else recover_nodes(call.table, bits)


cdef int change_health(gangsched_scheduler* scheduler, const int32_t* nodes, int64_t count, bint fails) noexcept nogil:
    cdef Call call = call_for(0)
    call.array, call.capacity, call.flag = <void*>nodes, count, fails
    return perform(scheduler, &call, do_health)


cdef int fail(gangsched_scheduler* scheduler, const int32_t* nodes, int64_t count) noexcept nogil:
    return change_health(scheduler, nodes, count, True)


cdef int recover(gangsched_scheduler* scheduler, const int32_t* nodes, int64_t count) noexcept nogil:
    return change_health(scheduler, nodes, count, False)


cdef void fill_scheduler_calls(gangsched_api* api) noexcept:
    api.scheduler_of, api.team_of, api.submit, api.step = scheduler_of, team_of, submit_job, step
    api.job_members, api.stopped, api.finish, api.fail, api.recover = job_members, stopped, finish_job, fail, recover
