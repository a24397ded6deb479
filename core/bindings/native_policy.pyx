"""Policies that are native functions. They get copies, so that they cannot damage the cluster."""

from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from gangsched_api cimport GANGSCHED_FAILED, GANGSCHED_INVALID, GANGSCHED_OK, gangsched_view, gangsched_waiting
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from gangsched._core.bindings.occasion cimport free_times, read_free_devices
from gangsched._core.cluster.state cimport State, column, domain_of
from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.placing_job cimport waits_beside
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.memory cimport data_of

import operator
import re

import numpy as np

OF_ARRAYS = "int (int64_t, int64_t *, int64_t, int64_t *, int64_t, int64_t *, double *, void *)"
OF_VIEW = "int (gangsched_view *, double *, void *)"

ctypedef int (*OfArrays)(int64_t, int64_t*, int64_t, int64_t*, int64_t, int64_t*, double*, void*) noexcept nogil
ctypedef int (*OfView)(const gangsched_view*, double*, void*) noexcept nogil

ctypedef struct Call:
    gangsched_view view  # It comes first, so that the view's functions can find the rest.
    const Query* query
    void* cluster


cdef str plain_signature(str signature):
    """ctypes, cffi and Cython each spell the same types in their own way."""
    signature = re.sub(r"\b(long ?long|long|PY_LONG_LONG|npy_int64|__pyx_t_5numpy_int64_t)\b", "int64_t", signature)
    return re.sub(r"\b(const|struct)\b|\s", "", signature).replace("int32_t(", "int(").replace("gangsched_view", "void")


cdef Native native_of(policy) except *:
    capsule = tuple.__getitem__(policy, 0)
    cdef const char* signature = PyCapsule_GetName(capsule)
    given = "" if signature == NULL else signature.decode()
    if plain_signature(given) not in (plain_signature(OF_ARRAYS), plain_signature(OF_VIEW)):
        raise ValueError(f"a native policy must have the signature {OF_ARRAYS!r} or {OF_VIEW!r}, not {given!r}")
    cdef bint takes_view = plain_signature(given) == plain_signature(OF_VIEW)
    return Native(PyCapsule_GetPointer(capsule, signature), PyCapsule_GetContext(capsule), takes_view)


cdef int refuse_status(int status) except -1 with gil:
    raise RuntimeError(f"the native policy failed with status {status}")


cdef inline JobTable* table_of(const gangsched_view* view) noexcept nogil:
    return NULL if (<Call*>view).query.placing == NULL else <JobTable*>(<Call*>view).query.placing.table


cdef int give_job(const gangsched_view* view, int64_t* out) noexcept with gil:
    cdef JobTable* table = table_of(view)
    if table == NULL:
        return GANGSCHED_INVALID
    try:
        out[0] = operator.index(
            (<object>table.order_context)._job_name(table.jobs[(<Call*>view).query.placing.job].tag)
        )
    except Exception:
        return GANGSCHED_INVALID
    return GANGSCHED_OK


cdef int64_t give_queue(const gangsched_view* view, gangsched_waiting* out, int64_t capacity) noexcept nogil:
    cdef const JobTable* table = table_of(view)
    cdef const Entry* entry
    cdef Chunk* chunk
    cdef int64_t count = 0
    if table == NULL:
        return 0
    for chunk in table.queue.chunks[:table.queue.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            if waits_beside(table, entry, (<Call*>view).query.placing.job):
                if count < capacity:
                    out[count] = gangsched_waiting(
                        table.jobs[entry.job].request.size, entry.estimate, table.now - entry.submitted, entry.priority,
                        entry.team + 1,
                    )
                count += 1
    return count


cdef int give_devices(const gangsched_view* view, int64_t resource, int64_t width, double* out) noexcept nogil:
    cdef const Query* query = (<Call*>view).query
    if not (0 <= resource < view.resources and query.state.divisible >> resource & 1 and 0 <= width < 2**20):
        return GANGSCHED_INVALID
    read_free_devices(query, resource, <const long long*>view.nodes, view.count, width, out)
    return GANGSCHED_OK


cdef int give_label(const gangsched_view* view, const char* key, const char* value, uint8_t* out) noexcept with gil:
    if key == NULL or value == NULL:
        return GANGSCHED_INVALID
    try:
        nodes = np.frombuffer((<const char*>view.nodes)[:view.count * 8], np.int64)
        values = (<object>(<Call*>view).cluster)._catalog.label_values(key.decode(), nodes)
        matches = np.ascontiguousarray(values == value.decode())
        memcpy(out, data_of(matches, 1, view.count), view.count)
    except Exception:
        return GANGSCHED_FAILED
    return GANGSCHED_OK


cdef int64_t* gather(State* state, const int64_t* columns, const int32_t* nodes, int count) except NULL nogil:
    cdef int64_t* rows = <int64_t*>scratch(&state.arena, <size_t>state.resources * count * sizeof(int64_t))
    cdef Py_ssize_t i, row
    for row in range(state.resources):
        for i in range(count):
            rows[row * count + i] = columns[column(state, row) + nodes[i]]
    return rows


cdef int complete(Call* call, const int32_t* nodes) except -1 nogil:
    cdef gangsched_view* view = &call.view
    cdef State* state = call.query.state
    cdef const JobTable* table = table_of(view)
    cdef const double* by_node = free_times(call.query)
    cdef double* times = <double*>scratch(&state.arena, view.count * sizeof(double))
    cdef double* racks = <double*>scratch(&state.arena, state.depth * view.count * sizeof(double))
    cdef double* latest = <double*>scratch(&state.arena, state.nodes * sizeof(double))
    cdef Py_ssize_t i, level
    for i in range(view.count):
        times[i] = by_node[nodes[i]]
    for level in range(state.depth):
        for i in range(state.nodes):
            latest[domain_of(state, level + 1, i)] = by_node[i]
        for i in range(state.nodes):
            latest[domain_of(state, level + 1, i)] = max(latest[domain_of(state, level + 1, i)], by_node[i])
        for i in range(view.count):
            racks[level * view.count + i] = latest[domain_of(state, level + 1, nodes[i])]
    view.size, view.members = sizeof(gangsched_view), call.query.request.size
    view.capacity, view.free_at, view.domain_free_at = gather(state, state.capacity, nodes, view.count), times, racks
    view.now = NAN if table == NULL else table.now
    view.estimate = NAN if table == NULL else table.jobs[call.query.placing.job].estimate
    view.job, view.queue, view.devices, view.label = give_job, give_queue, give_devices, give_label
    return 0


cdef int ask_native(
    const Native* native, void* cluster, const Query* query, const int32_t* nodes, int count, double* out
) except -1 nogil:
    cdef State* state = query.state
    cdef int64_t* listed = <int64_t*>scratch(&state.arena, (1 + state.depth) * <size_t>count * sizeof(int64_t))
    cdef int64_t* domains = listed + count
    cdef int64_t* available = gather(state, query.availability.amounts, nodes, count)
    cdef Py_ssize_t i, row
    cdef Call call
    cdef int status
    for i in range(count):
        listed[i], out[i] = nodes[i], 0
    for row in range(state.depth):
        for i in range(count):
            domains[row * count + i] = domain_of(state, row + 1, nodes[i])
    if native.takes_view:
        call.query, call.cluster, call.view.count, call.view.nodes = query, cluster, count, listed
        call.view.resources, call.view.available = state.resources, available
        call.view.levels, call.view.domains = state.depth, domains
        complete(&call, nodes)
        status = (<OfView>native.function)(&call.view, out, native.user_data)
    else:
        status = (<OfArrays>native.function)(
            count, listed, state.resources, available, state.depth, domains, out, native.user_data
        )
    return refuse_status(status) if status else 0
