"""libgangsched's calls that run Python. Its package `_library` reads and writes their JSON."""

from gangsched_api cimport (
    GANGSCHED_FAILED, GANGSCHED_INVALID, GANGSCHED_OK, gangsched_fanout, gangsched_scheduler,
)
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from gangsched._core.capi.scheduler_handle cimport SchedulerHandle
from gangsched._core.capi.status cimport check_array, with_reason
from gangsched._core.library.handles cimport (
    CLUSTER, FANOUT, GANG, SCHEDULER, drop_handle, handles, native_of, new_handle, owner_at,
)

import os

cdef object python


cdef int refused(error) noexcept:
    cdef bint is_invalid = isinstance(error, (ValueError, TypeError))
    reason = (str(error) if is_invalid else f"{type(error).__name__}: {error}").encode(errors="replace")
    return with_reason(GANGSCHED_INVALID if is_invalid else GANGSCHED_FAILED, reason)


cdef bytes text_of(const char* text):
    return None if text == NULL else text


cdef int clear(uint64_t* out) except -1:
    if out == NULL:
        raise ValueError("out is NULL")
    out[0] = 0
    return 0


cdef list paths_of(const char* const* paths, int64_t count):
    if paths == NULL or count < 1 or any([paths[i] == NULL for i in range(count)]):
        raise ValueError("paths must be an array of `count` names, and at least one")
    return [os.fsdecode(<bytes>paths[i]) for i in range(count)]


cdef uint64_t cluster_handle(cluster) except 0:
    return new_handle(CLUSTER, handles.api.cluster_of(cluster), cluster)


cdef uint64_t scheduler_handle(scheduler) except 0:
    cdef gangsched_scheduler* native = handles.api.scheduler_of(scheduler)
    (<SchedulerHandle>native).textual = True
    return new_handle(SCHEDULER, native, scheduler)


cdef int cluster_open(const char* json, uint64_t* out) noexcept with gil:
    try:
        clear(out)
        out[0] = cluster_handle(python.open_cluster(text_of(json)))
    except BaseException as error:
        return refused(error)
    return GANGSCHED_OK


cdef int cluster_read(const char* const* paths, int64_t count, uint64_t* out) noexcept with gil:
    try:
        clear(out)
        out[0] = cluster_handle(python.read_cluster(paths_of(paths, count)))
    except BaseException as error:
        return refused(error)
    return GANGSCHED_OK


cdef int gang_open(uint64_t cluster, const char* json, uint64_t* out) noexcept with gil:
    try:
        clear(out)
        gang, policy = python.open_gang(text_of(json))
        owner = owner_at(cluster, CLUSTER)
        out[0] = new_handle(GANG, handles.api.gang_of(handles.api.cluster_of(owner), gang, policy), (owner, gang))
    except BaseException as error:
        return refused(error)
    return GANGSCHED_OK


cdef int scheduler_open(uint64_t cluster, const char* json, uint64_t* out) noexcept with gil:
    try:
        clear(out)
        out[0] = scheduler_handle(python.open_scheduler(owner_at(cluster, CLUSTER), text_of(json)))
    except BaseException as error:
        return refused(error)
    return GANGSCHED_OK


cdef int scheduler_read(const char* const* paths, int64_t count, uint64_t* cluster, uint64_t* out) noexcept with gil:
    try:
        clear(out)
        clear(cluster)
        scheduler = python.read_scheduler(paths_of(paths, count))
        cluster[0] = cluster_handle(scheduler.cluster)
        out[0] = scheduler_handle(scheduler)
    except BaseException as error:
        if out != NULL and cluster != NULL and cluster[0]:
            drop_handle(cluster[0])
            cluster[0] = 0
        return refused(error)
    return GANGSCHED_OK


cdef int fanout_open(const char* json, uint64_t* out) noexcept with gil:
    cdef gangsched_fanout* native = NULL
    try:
        clear(out)
        services, options = python.open_fanout(text_of(json))
        native = handles.api.fanout_open(services, options)
        out[0] = new_handle(FANOUT, native, None)
    except BaseException as error:
        handles.api.fanout_close(native)
        return refused(error)
    return GANGSCHED_OK


cdef int close(uint64_t handle) noexcept with gil:
    try:
        if native_of(handle, SCHEDULER):
            owner_at(handle, SCHEDULER).close()
        handles.api.fanout_close(<gangsched_fanout*>native_of(handle, FANOUT))
        drop_handle(handle)
    except BaseException as error:
        return refused(error)
    return GANGSCHED_OK


cdef int team(uint64_t scheduler, const char* name, int32_t* out) noexcept with gil:
    try:
        if name == NULL or out == NULL:
            raise ValueError("name or out is NULL")
        out[0] = handles.api.team_of(handles.api.scheduler_of(owner_at(scheduler, SCHEDULER)), name.decode())
    except BaseException as error:
        return refused(error)
    return GANGSCHED_OK


cdef int tell(uint64_t subject, const char* method, const char* json) noexcept with gil:
    try:
        python.tell(owner_at(subject, 0), text_of(method), text_of(json))
    except BaseException as error:
        return refused(error)
    return GANGSCHED_OK


cdef int ask(
    uint64_t subject, const char* method, const char* json, char* out, int64_t capacity, int64_t* count
) noexcept with gil:
    cdef bytes answer
    try:
        answer = python.ask(owner_at(subject, 0), text_of(method), text_of(json))
    except BaseException as error:
        return refused(error)
    cdef int status = check_array(out, capacity, count, len(answer) + 1)
    if status == GANGSCHED_OK:
        memcpy(out, <char*>answer, len(answer) + 1)
    return status


cdef void fill_json_calls(gsched_calls* calls, python_half) noexcept:
    global python
    python = python_half
    calls.cluster_open, calls.cluster_read, calls.gang_open = <void*>cluster_open, <void*>cluster_read, <void*>gang_open
    calls.scheduler_open, calls.scheduler_read = <void*>scheduler_open, <void*>scheduler_read
    calls.fanout_open, calls.close, calls.team = <void*>fanout_open, <void*>close, <void*>team
    calls.tell, calls.ask = <void*>tell, <void*>ask
