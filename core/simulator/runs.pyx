"""The record of a replay."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.support.memory cimport allocate, reserve

import numpy as np

from gangsched._core.cluster.pieces import PIECE

RUN = np.dtype([
    ("job", "i8"), ("start", "f8"), ("end", "f8"), ("first_piece", "i8"), ("weight", "f8"), ("outcome", "i4"),
    ("nodes_needed", "i4"),
])
EVENT = np.dtype([("time", "f8"), ("serial", "i8"), ("subject", "i8")])


cdef int expect_runs(Runs* runs, Py_ssize_t count) except -1 nogil:
    if runs.runs == NULL and runs.pieces == NULL:
        runs.runs, runs.capacity = <Run*>allocate(count * sizeof(Run)), count
        runs.pieces, runs.piece_capacity = <Piece*>allocate(8 * count * sizeof(Piece)), 8 * count
    return 0


cdef Py_ssize_t add_run(
    Runs* runs, int64_t job, double start, const Plan* plan, double weight, int64_t nodes_needed
) except -1 nogil:
    reserve(&runs.runs, &runs.capacity, runs.count + 1, sizeof(Run))
    reserve(&runs.pieces, &runs.piece_capacity, runs.piece_count + plan.count, sizeof(Piece))
    runs.runs[runs.count] = Run(job, start, start, runs.earlier_pieces + runs.piece_count, weight, OPEN, nodes_needed)
    memcpy(runs.pieces + runs.piece_count, plan.pieces, plan.count * sizeof(Piece))
    runs.piece_count += plan.count
    runs.count += 1
    return runs.earlier + runs.count - 1


@cython.final
@cython.internal
cdef class Memory:
    """Owns a block for an array, which saves copying it."""

    cdef void* block
    cdef Py_ssize_t size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.block, self.size, True, flags)

    def __dealloc__(self):
        free(self.block)


cdef array_from(void** block, Py_ssize_t* count, Py_ssize_t* capacity, dtype):
    cdef Memory memory = Memory()
    memory.block, memory.size, block[0], count[0], capacity[0] = block[0], count[0] * dtype.itemsize, NULL, 0, 0
    return np.frombuffer(memory, dtype) if memory.size else np.empty(0, dtype)


cdef export_events(EventHeap* events):
    return array_from(<void**>&events.events, &events.count, &events.capacity, EVENT)


cdef tuple export_runs(Runs* runs):
    runs.earlier, runs.earlier_pieces = runs.earlier + runs.count, runs.earlier_pieces + runs.piece_count
    return (
        array_from(<void**>&runs.runs, &runs.count, &runs.capacity, RUN),
        array_from(<void**>&runs.pieces, &runs.piece_count, &runs.piece_capacity, PIECE),
        export_events(&runs.late),
    )


cdef void free_runs(Runs* runs) noexcept nogil:
    free(runs.runs)
    free(runs.pieces)
    free(runs.late.events)


cdef int check_times(str name, const double* times, Py_ssize_t count, double low, double high) except -1:
    cdef Py_ssize_t i
    for i in range(count):
        if not low <= times[i] <= high:
            raise ValueError(f"{name} must be from {low:g} to {high:g}, not {times[i]}")
    return 0


cdef int check_jobs(
    Py_ssize_t count, const int64_t* order, const double* submit, const double* runtime, const int64_t* size
) except -1:
    cdef Py_ssize_t i
    for i in range(count):
        if size[i] < 1 or not 0 <= order[i] < count:
            raise ValueError(f"job {i} must have one submit time and a size of at least 1, not {size[i]}")
    check_times("submit", submit, count, -MAX_SECONDS, MAX_SECONDS)
    return check_times("runtime", runtime, count, 0, MAX_SECONDS)
