"""Some jobs, as arrays that are made when they are asked for."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from gangsched._core.scheduler.preemption.choosing cimport work_at_stake
from gangsched._core.scheduler.queue.cursor cimport share_used
from gangsched._core.support.memory cimport data_of

import numpy as np

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*)

cdef enum:
    AHEAD = 24  # The jobs of a long queue are not in the cache.


@cython.final
cdef class QueueColumns:
    cdef const JobTable* table  # Or NULL, once the entries are gone.
    cdef const Entry* entries
    cdef Py_ssize_t count

    def __len__(self):
        return self.count

    def read(self, str name not None):
        """A field of QueueView or VictimView, with tags for jobs and indices for teams."""
        cdef bint whole = name in ("job", "size", "priority", "team")
        column = np.empty(self.count, np.int64 if whole else np.float64)
        cdef void* cells = data_of(column, 8, self.count)
        if self.table == NULL:
            raise RuntimeError(f"the step of this view failed before its {name} was read")
        if whole:
            read_integers(self, name, <int64_t*>cells)
        else:
            read_reals(self, name, <double*>cells)
        return column


cdef int read_integers(QueueColumns queue, str name, int64_t* out) except -1:
    cdef const Entry* entries = queue.entries
    cdef Py_ssize_t i
    if name == "job":
        for i in range(queue.count):
            out[i] = queue.table.jobs[entries[i].job].tag
    elif name == "size":
        for i in range(queue.count):
            prefetch(&queue.table.jobs[entries[min(i + AHEAD, queue.count - 1)].job].request)
            out[i] = queue.table.jobs[entries[i].job].request.size
    elif name == "priority":
        for i in range(queue.count):
            out[i] = entries[i].priority
    else:
        for i in range(queue.count):
            out[i] = entries[i].team
    return 0


cdef int read_reals(QueueColumns queue, str name, double* out) except -1:
    cdef const Entry* entries = queue.entries
    cdef Py_ssize_t i
    if name == "estimate":
        for i in range(queue.count):
            out[i] = entries[i].estimate
    elif name == "waited":
        for i in range(queue.count):
            out[i] = queue.table.now - entries[i].submitted
    elif name == "started":
        for i in range(queue.count):
            out[i] = queue.table.jobs[entries[i].job].started
    elif name == "lost":
        for i in range(queue.count):
            out[i] = work_at_stake(queue.table, entries[i].job)
    else:
        for i in range(queue.count):
            out[i] = share_used(queue.table, entries[i].team)
    return 0


cdef score_with(score, const JobTable* table, const Entry* entries, Py_ssize_t count, double* out):
    cdef QueueColumns columns = QueueColumns.__new__(QueueColumns)
    columns.table, columns.entries, columns.count = table, entries, count
    try:
        scores = score(table.now, columns)
    finally:
        columns.table = NULL
    if out != NULL:
        memcpy(out, data_of(scores, sizeof(double), count), count * sizeof(double))
    return scores
