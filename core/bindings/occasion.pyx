"""What a policy may ask about its query."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from gangsched._core.bindings.queue_columns cimport score_with
from gangsched._core.bitmap.simd.kernels cimport has_bit
from gangsched._core.cluster.devices cimport Devices, free_on_devices, read_devices
from gangsched._core.cluster.state cimport MAX_DEVICES, WHOLE_DEVICE, State, column
from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.placing_job cimport find_free_times, list_waiting
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.memory cimport data_of

import numpy as np


cdef double* free_times(const Query* query) except NULL nogil:
    cdef State* state = query.state
    cdef double* times = <double*>scratch(&state.arena, state.nodes * sizeof(double))
    cdef int node
    if query.placing != NULL:
        find_free_times(<JobTable*>query.placing.table, times)
        return times
    for node in range(state.nodes):
        times[node] = 0 if has_bit(state.availability.idle, node) else INFINITY
    return times


cdef void read_free_devices(
    const Query* query, int resource, const long long* nodes, Py_ssize_t count, int width, double* out
) noexcept nogil:
    cdef uint32_t free[MAX_DEVICES]
    cdef Devices devices
    cdef Py_ssize_t i
    cdef int device
    for i in range(count):
        read_devices(query.state, query.availability, resource, nodes[i], &devices)
        free_on_devices(&devices, free)
        for device in range(width):
            out[i * width + device] = <double>free[device] / WHOLE_DEVICE if device < devices.count else 0


cdef const Query* query_of(Occasion occasion) except NULL:
    if occasion.query == NULL:
        raise RuntimeError("the call of this view's policy failed before the view was read")
    return occasion.query


cdef JobTable* table_of(Occasion occasion) except? NULL:
    return NULL if query_of(occasion).placing == NULL else <JobTable*>occasion.query.placing.table


@cython.final
cdef class Occasion:
    """The `nodes` are an array of those that the policy was given."""

    def terms(self):
        """The job's name, the time and the job's estimate; or three times None."""
        cdef JobTable* table = table_of(self)
        if table == NULL:
            return None, None, None
        cdef int slot = self.query.placing.job
        return (<object>table.order_context)._job_name(table.jobs[slot].tag), table.now, table.jobs[slot].estimate

    def queue(self):
        cdef JobTable* table = table_of(self)
        cdef Entry* entries
        if table == NULL:
            return None
        cdef int count = list_waiting(table, self.query.placing.job, &entries)
        return score_with((<object>table.order_context)._show_queue, table, entries, count, NULL)

    def free_times(self):
        cdef const Query* query = query_of(self)
        times = np.empty(query.state.nodes)
        memcpy(data_of(times, 8, query.state.nodes), free_times(query), query.state.nodes * sizeof(double))
        return times

    def available(self, int resource, nodes):
        cdef const Query* query = query_of(self)
        cdef const int64_t* amounts = query.availability.amounts + column(query.state, resource)
        cdef Py_ssize_t i, count = len(nodes)
        units = np.empty(count, np.int64)
        cdef const int64_t* listed = <int64_t*>data_of(nodes, 8, count)
        cdef int64_t* out = <int64_t*>data_of(units, 8, count)
        for i in range(count):
            out[i] = amounts[listed[i]]
        return units

    def devices(self, int resource, nodes, int width):
        free = np.empty((len(nodes), width))
        read_free_devices(
            query_of(self), resource, <long long*>data_of(nodes, 8, 0), len(nodes), width, <double*>data_of(free, 8, 0)
        )
        return free
