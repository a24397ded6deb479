"""libgangsched's calls that need no Python. They are the C API's, with checked handles and with text for names."""

from gangsched_api cimport (
    gangsched_cluster, gangsched_decision, gangsched_fanout, gangsched_gang, gangsched_scheduler, gangsched_terms,
    gangsched_traffic,
)
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t
from libc.string cimport strlen

from gangsched._core.capi.job_ids cimport id_of
from gangsched._core.capi.scheduler_calls cimport do_finish, do_stopped, do_submit, do_update
from gangsched._core.capi.scheduler_handle cimport READING, WRITING, Access, Action, Call, call_for, perform
from gangsched._core.capi.scheduler_queries cimport do_devices, do_members, do_status, do_unconfirmed_members
from gangsched._core.capi.status cimport invalid
from gangsched._core.library.handles cimport CLUSTER, FANOUT, GANG, SCHEDULER, handles, native_of, unknown

cdef extern from "libgangsched.h" nogil:
    enum: GSCHED_NAME_SIZE


cdef int place(uint64_t cluster, uint64_t gang, uint64_t* out) noexcept nogil:
    cdef void* where = native_of(cluster, CLUSTER)
    cdef void* what = native_of(gang, GANG)
    if where != NULL and what != NULL:
        return handles.api.place(<gangsched_cluster*>where, <gangsched_gang*>what, out)
    if out != NULL:
        out[0] = 0
    return unknown(GANG if where else CLUSTER)


cdef int release(uint64_t cluster, uint64_t placement) noexcept nogil:
    cdef gangsched_cluster* native = <gangsched_cluster*>native_of(cluster, CLUSTER)
    return handles.api.release(native, placement) if native else unknown(CLUSTER)


cdef int members(uint64_t cluster, uint64_t placement, int32_t* out, int64_t capacity, int64_t* count) noexcept nogil:
    cdef gangsched_cluster* native = <gangsched_cluster*>native_of(cluster, CLUSTER)
    return handles.api.members(native, placement, out, capacity, count) if native else unknown(CLUSTER)


cdef int devices(uint64_t cluster, uint64_t placement, int32_t* out, int64_t capacity, int64_t* count) noexcept nogil:
    cdef gangsched_cluster* native = <gangsched_cluster*>native_of(cluster, CLUSTER)
    return handles.api.devices(native, placement, out, capacity, count) if native else unknown(CLUSTER)


cdef inline gangsched_scheduler* scheduler_at(uint64_t handle) noexcept nogil:
    return <gangsched_scheduler*>native_of(handle, SCHEDULER)


cdef bint is_utf8(const uint8_t* text) noexcept nogil:
    """Python would say, but only with the GIL."""
    cdef uint32_t code, least
    cdef int more
    while text[0]:
        more = (text[0] >= 0xc0) + (text[0] >= 0xe0) + (text[0] >= 0xf0)
        code, least = text[0] & (0xff >> more + 1 if more else 0xff), 0x80 if more == 1 else 1 << 5 * more + 1
        if code >= (0x80 if not more else 0x40 >> more):
            return False
        for _byte in range(more):
            text += 1
            if text[0] & 0xc0 != 0x80:
                return False
            code = code << 6 | text[0] & 0x3f
        if more and (code < least or code > 0x10ffff or 0xd800 <= code < 0xe000):
            return False
        text += 1
    return True


cdef int act_on(uint64_t scheduler, const char* job, Call* call, Action action, Access access) noexcept nogil:
    if scheduler_at(scheduler) == NULL:
        return unknown(SCHEDULER)
    if job == NULL or strlen(job) >= GSCHED_NAME_SIZE or not is_utf8(<const uint8_t*>job):
        return invalid("a job's name must be UTF-8 of at most %lld bytes", GSCHED_NAME_SIZE - 1)
    call.job, call.text = id_of(job), job
    return perform(scheduler_at(scheduler), call, action, access)


cdef int submit(uint64_t scheduler, const char* job, uint64_t gang, const gangsched_terms* terms) noexcept nogil:
    cdef gangsched_terms defaults = gangsched_terms(INFINITY, NAN, 0, 0, True, True, False)
    cdef Call call = call_for(0)
    call.gang, call.terms = <gangsched_gang*>native_of(gang, GANG), terms if terms else &defaults
    return act_on(scheduler, job, &call, do_submit, WRITING) if call.gang else unknown(GANG)


cdef int update(uint64_t scheduler, const char* job, int which, const gangsched_terms* terms) noexcept nogil:
    cdef Call call = call_for(0)
    call.flags, call.terms = which, terms
    return act_on(scheduler, job, &call, do_update, WRITING)


cdef int stopped(uint64_t scheduler, const char* job) noexcept nogil:
    cdef Call call = call_for(0)
    return act_on(scheduler, job, &call, do_stopped, WRITING)


cdef int finish(uint64_t scheduler, const char* job) noexcept nogil:
    cdef Call call = call_for(0)
    return act_on(scheduler, job, &call, do_finish, WRITING)


cdef int read_job(
    uint64_t scheduler, const char* job, void* out, int64_t capacity, int64_t* count, Action action
) noexcept nogil:
    cdef Call call = call_for(0)
    call.array, call.capacity, call.count = out, capacity, count
    return act_on(scheduler, job, &call, action, READING)


cdef int job_status(uint64_t scheduler, const char* job, void* out) noexcept nogil:
    return read_job(scheduler, job, out, 0, NULL, do_status) if out else invalid("out is NULL", 0)


cdef int job_members(uint64_t scheduler, const char* job, void* out, int64_t capacity, int64_t* count) noexcept nogil:
    return read_job(scheduler, job, out, capacity, count, do_members)


cdef int job_devices(uint64_t scheduler, const char* job, void* out, int64_t capacity, int64_t* count) noexcept nogil:
    return read_job(scheduler, job, out, capacity, count, do_devices)


cdef int job_leaving(uint64_t scheduler, const char* job, void* out, int64_t capacity, int64_t* count) noexcept nogil:
    return read_job(scheduler, job, out, capacity, count, do_unconfirmed_members)


cdef int step(uint64_t scheduler, double now, gangsched_decision* out, int64_t capacity, int64_t* count) noexcept nogil:
    """A scheduler whose names are text writes the library's decisions."""
    cdef gangsched_scheduler* native = scheduler_at(scheduler)
    return handles.api.step(native, now, out, capacity, count) if native else unknown(SCHEDULER)


cdef int fail(uint64_t scheduler, const int32_t* nodes, int64_t count) noexcept nogil:
    cdef gangsched_scheduler* native = scheduler_at(scheduler)
    return handles.api.fail(native, nodes, count) if native else unknown(SCHEDULER)


cdef int recover(uint64_t scheduler, const int32_t* nodes, int64_t count) noexcept nogil:
    cdef gangsched_scheduler* native = scheduler_at(scheduler)
    return handles.api.recover(native, nodes, count) if native else unknown(SCHEDULER)


cdef int wake_at(uint64_t scheduler, double* out) noexcept nogil:
    cdef gangsched_scheduler* native = scheduler_at(scheduler)
    return handles.api.wake_at(native, out) if native else unknown(SCHEDULER)


cdef int fanout_change(uint64_t fanout, double time, int kind, int32_t node, int32_t service) noexcept nogil:
    cdef gangsched_fanout* native = <gangsched_fanout*>native_of(fanout, FANOUT)
    return handles.api.fanout_change(native, time, kind, node, service) if native else unknown(FANOUT)


cdef int fanout_finish(uint64_t fanout) noexcept nogil:
    cdef gangsched_fanout* native = <gangsched_fanout*>native_of(fanout, FANOUT)
    return handles.api.fanout_finish(native) if native else unknown(FANOUT)


cdef int fanout_read(
    uint64_t fanout, int ledger, int part, gangsched_traffic* out, int64_t capacity, int64_t* count
) noexcept nogil:
    cdef gangsched_fanout* native = <gangsched_fanout*>native_of(fanout, FANOUT)
    return handles.api.fanout_read(native, ledger, part, out, capacity, count) if native else unknown(FANOUT)


cdef void fill_native_calls(gsched_calls* calls) noexcept:
    calls.place, calls.release, calls.members = <void*>place, <void*>release, <void*>members
    calls.devices, calls.submit, calls.update = <void*>devices, <void*>submit, <void*>update
    calls.step, calls.stopped, calls.finish = <void*>step, <void*>stopped, <void*>finish
    calls.fail, calls.recover, calls.wake_at = <void*>fail, <void*>recover, <void*>wake_at
    calls.job_status, calls.job_members = <void*>job_status, <void*>job_members
    calls.job_devices, calls.job_leaving = <void*>job_devices, <void*>job_leaving
    calls.fanout_change, calls.fanout_finish = <void*>fanout_change, <void*>fanout_finish
    calls.fanout_read = <void*>fanout_read
