"""The C API's calls that read a scheduler without Python."""

from gangsched_api cimport (
    GANGSCHED_HELD, GANGSCHED_OK, GANGSCHED_RUNNING, GANGSCHED_STOPPING, GANGSCHED_WAITING, gangsched_job_status,
    gangsched_scheduler, gangsched_terms,
)
from libc.stdint cimport int32_t, int64_t

from gangsched._core.capi.cluster_calls cimport write_members
from gangsched._core.capi.scheduler_handle cimport READING, Action, Call, call_for, is_unknown, perform, refuse_job
from gangsched._core.capi.status cimport check_array, invalid
from gangsched._core.cluster.state cimport Allocation
from gangsched._core.scheduler.job_table cimport HELD, STOPPING, WAITING, Job, JobTable
from gangsched._core.scheduler.news cimport Terms, terms_of
from gangsched._core.scheduler.waking cimport find_wake
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.sorting cimport by_key


cdef int read_one(gangsched_scheduler* scheduler, int64_t job, void* out, Action action) noexcept nogil:
    cdef Call call = call_for(job)
    call.array = out
    return invalid("out is NULL", 0) if out == NULL else perform(scheduler, &call, action, READING)


cdef int read_array(
    gangsched_scheduler* scheduler, int64_t job, void* out, int64_t capacity, int64_t* count, Action action
) noexcept nogil:
    cdef Call call = call_for(job)
    call.array, call.capacity, call.count = out, capacity, count
    return perform(scheduler, &call, action, READING)


cdef inline const Allocation* to_give_up(const Job* job) noexcept nogil:
    return job.allocation if job.status == STOPPING else job.surplus


cdef inline int64_t members_of(const Allocation* allocation) noexcept nogil:
    return 0 if allocation == NULL else allocation.plan.members


cdef void give_members(Call* call, const Allocation* allocation, bint devices, const char* if_none) noexcept nogil:
    if not (allocation == NULL and refuse_job(call, if_none)):
        call.status = write_members(
            call.table.state, &allocation.plan, devices, <int32_t*>call.array, call.capacity, call.count
        )


cdef int do_members(Call* call) except -1 nogil:
    if not is_unknown(call):
        give_members(call, call.table.jobs[call.slot].allocation, False, "job %s is waiting")
    return 0


cdef int job_members(
    gangsched_scheduler* scheduler, int64_t job, int32_t* out, int64_t capacity, int64_t* count
) noexcept nogil:
    return read_array(scheduler, job, out, capacity, count, do_members)


cdef int do_devices(Call* call) except -1 nogil:
    if not is_unknown(call):
        give_members(call, call.table.jobs[call.slot].allocation, True, "job %s is waiting")
    return 0


cdef int job_devices(
    gangsched_scheduler* scheduler, int64_t job, int32_t* out, int64_t capacity, int64_t* count
) noexcept nogil:
    return read_array(scheduler, job, out, capacity, count, do_devices)


cdef int do_unconfirmed_members(Call* call) except -1 nogil:
    if not is_unknown(call):
        give_members(call, to_give_up(&call.table.jobs[call.slot]), False, "job %s has no stop or shrink to confirm")
    return 0


cdef int unconfirmed_members(
    gangsched_scheduler* scheduler, int64_t job, int32_t* out, int64_t capacity, int64_t* count
) noexcept nogil:
    return read_array(scheduler, job, out, capacity, count, do_unconfirmed_members)


cdef int do_unconfirmed(Call* call) except -1 nogil:
    """Oldest submission first."""
    cdef JobTable* table = call.table
    cdef int i, count = 0, most = table.census.stopping + table.census.shrinking, slot = table.census.first
    cdef int64_t* serials = <int64_t*>scratch(&table.state.arena, 2 * most * sizeof(int64_t))
    cdef int64_t* ids = serials + most
    cdef int32_t* order = <int32_t*>scratch(&table.state.arena, most * sizeof(int32_t))
    while slot >= 0:
        if to_give_up(&table.jobs[slot]) != NULL:
            order[count], serials[count], ids[count] = count, table.jobs[slot].serial, call.ids.names[slot].id
            count += 1
        slot = table.jobs[slot].in_census.next
    call.status = check_array(call.array, call.capacity, call.count, count)
    if call.status == GANGSCHED_OK and count:
        by_key(&table.state.arena, order, count, serials)
        for i in range(count):
            (<int64_t*>call.array)[i] = ids[order[i]]
    return 0


cdef int unconfirmed(gangsched_scheduler* scheduler, int64_t* out, int64_t capacity, int64_t* count) noexcept nogil:
    return read_array(scheduler, 0, out, capacity, count, do_unconfirmed)


cdef int do_status(Call* call) except -1 nogil:
    if is_unknown(call):
        return 0
    cdef const Job* job = &call.table.jobs[call.slot]
    cdef gangsched_job_status* out = <gangsched_job_status*>call.array
    cdef Terms terms = terms_of(job)
    out.terms = gangsched_terms(
        terms.estimate, terms.submitted, terms.priority, terms.team + 1, terms.preemptible, terms.preempts, terms.held
    )
    if job.status == WAITING:
        out.state = GANGSCHED_HELD if job.aside & HELD else GANGSCHED_WAITING
    else:
        out.state = GANGSCHED_STOPPING if job.status == STOPPING else GANGSCHED_RUNNING
    out.started, out.members, out.unconfirmed = job.started, members_of(job.allocation), members_of(to_give_up(job))
    return 0


cdef int job_status(gangsched_scheduler* scheduler, int64_t job, gangsched_job_status* out) noexcept nogil:
    return read_one(scheduler, job, out, do_status)


cdef int do_now(Call* call) except -1 nogil:
    (<double*>call.array)[0] = call.table.now
    return 0


cdef int now(gangsched_scheduler* scheduler, double* out) noexcept nogil:
    return read_one(scheduler, 0, out, do_now)


cdef int do_wake_at(Call* call) except -1 nogil:
    call.table.patience.since = 0
    return find_wake(call.table, <double*>call.array)


cdef int wake_at(gangsched_scheduler* scheduler, double* out) noexcept nogil:
    return read_one(scheduler, 0, out, do_wake_at)


cdef void fill_scheduler_queries(gangsched_api* api) noexcept:
    api.job_members, api.job_status, api.now, api.wake_at = job_members, job_status, now, wake_at
    api.unconfirmed, api.unconfirmed_members, api.job_devices = unconfirmed, unconfirmed_members, job_devices
