"""A scheduler's handle, and how a call of the C API gets at the scheduler."""

cimport cython
from gangsched_api cimport GANGSCHED_INVALID, GANGSCHED_OK
from libc.stdint cimport int32_t
from libc.stdio cimport snprintf

from gangsched._core.bindings.scheduler cimport SchedulerBase
from gangsched._core.capi.cluster_calls cimport GangHandle, handle_of, is_outdated, is_python
from gangsched._core.capi.job_ids cimport add_id, free_job_ids, id_of, make_room, own_copy, slot_named
from gangsched._core.capi.status cimport attempt, attempt_with_python, blame_journal, take, with_reason
from gangsched._core.cluster.state cimport State
from gangsched._core.journal.appending cimport needs_keeper
from gangsched._core.scheduler.job_table cimport CHOSEN, CUSTOM
from gangsched._core.scheduler.undo_log cimport undo_pass
from gangsched._core.support.arena cimport Top
from gangsched._core.support.lock cimport leave

from numbers import Integral


@cython.final
cdef class SchedulerHandle:
    def __dealloc__(self):
        free_job_ids(&self.ids)

    def new_jobs(self):
        """The name and the gang of each slot's job, of those that C has submitted or moved to another team."""
        cdef SchedulerBase owner = <SchedulerBase>self.owner
        cdef Py_ssize_t slot
        teams = [*owner._teams, None]
        jobs = {
            slot: (job.name, job.gang) for slot, job in owner.jobs.items()
            if job.team != teams[owner.table.jobs[slot].team]
        }
        for slot in range(self.ids.capacity):
            if self.ids.names[slot].gang != NULL:
                name = self.ids.names[slot].text.decode() if self.textual else self.ids.names[slot].id
                jobs[slot] = name, (<GangHandle>self.ids.names[slot].gang).gang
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


cdef int32_t team_of(gangsched_scheduler* scheduler, name) except -1:
    if scheduler == NULL or <void*>name == NULL or name is None:
        raise ValueError("team_of needs a scheduler and a team's name")
    cdef SchedulerBase owner = <SchedulerBase>owner_of(scheduler)
    with owner._cluster._writing():
        return owner._team(name) + 1


cdef bint refuse_job(Call* call, const char* format) noexcept nogil:
    cdef char name[420]
    cdef char reason[600]
    if call.text == NULL:
        snprintf(name, sizeof(name), "%lld", <long long>call.job)
    else:
        snprintf(name, sizeof(name), "'%s'", call.text)
    snprintf(reason, sizeof(reason), format, name)
    call.status = with_reason(GANGSCHED_INVALID, reason)
    return True


cdef int catch_up(Call* call) except -1 with gil:
    cdef SchedulerBase owner = <SchedulerBase>owner_of(call.scheduler)
    owner._catch_up()
    if owner.ids_stale:
        slots = owner._slots
        free_job_ids(call.ids)
        make_room(call.ids, call.table.slots)
        for name, slot in slots.items():
            if (<SchedulerHandle>call.scheduler).textual:  # Its jobs' names were checked when it was opened.
                text = str(name).encode()
                add_id(call.ids, slot, id_of(text), own_copy(text), NULL)
                continue
            if not (isinstance(name, (int, Integral)) and -2**63 <= int(name) < 2**63):
                reason = f"the C API needs every job's name to be a 64-bit integer, not {name!a}".encode()
                call.status = with_reason(GANGSCHED_INVALID, reason)
                return 0
            add_id(call.ids, slot, int(name), NULL, NULL)
        owner.ids_stale = False
    return 0


cdef inline bint is_behind(SchedulerBase owner) noexcept nogil:
    return owner.ids_stale or <void*>owner._layout != <void*>owner._cluster._layout


cdef inline bint needs_python(SchedulerBase owner, const Call* call, Access access) noexcept nogil:
    if access == PASSING and (owner.table.order == CUSTOM or owner.table.victims == CHOSEN or is_python(owner.ranker)):
        return True
    if access != READING and needs_keeper(owner.table.state):
        return True
    return is_behind(owner) or (call.gang != NULL and is_outdated(call.gang))


cdef int act(void* pointer) except -1 nogil:
    cdef Call* call = <Call*>pointer
    if is_behind(<SchedulerBase>owner_of(call.scheduler)):
        catch_up(call)
        if call.status:
            return 0
    call.slot = slot_named(call.ids, call.job, call.text)
    return call.action(call)


cdef int perform(gangsched_scheduler* scheduler, Call* call, Action action, Access access) noexcept nogil:
    if scheduler == NULL:
        return invalid("scheduler is NULL", 0)
    call.scheduler, call.action, call.status = scheduler, action, GANGSCHED_OK
    call.table, call.ids = &(<SchedulerBase>owner_of(scheduler)).table, &(<SchedulerHandle>scheduler).ids
    cdef State* state = call.table.state
    if call.gang != NULL and &(<GangHandle>call.gang).cluster.state != state:
        return invalid("this gang's handle is for another cluster", 0)
    cdef int status = take(&state.lock, access != READING)
    if status:
        return status
    cdef Top top = state.arena.top
    state.patience.since = 0
    if needs_python(<SchedulerBase>owner_of(scheduler), call, access):
        status = attempt_with_python(act, call)
    else:
        status = attempt(act, call)
    if access == PASSING:
        undo_pass(call.table)
    state.arena.top, status = top, blame_journal(state, status)
    leave(&state.lock)
    return status or call.status


cdef void fill_scheduler_handles(gangsched_api* api) noexcept:
    api.scheduler_of, api.team_of = scheduler_of, team_of
