"""The record of a replay."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.support.memory cimport allocate, reserve

import numpy as np

from gangsched._core.cluster.pieces import PIECE

RUN = np.dtype(
    [("job", "i8"), ("start", "f8"), ("end", "f8"), ("first_piece", "i8"), ("weight", "f8"), ("outcome", "i8")]
)


cdef int expect_runs(Runs* runs, Py_ssize_t count) except -1 nogil:
    runs.runs = <Run*>allocate(count * sizeof(Run))
    runs.pieces = <Piece*>allocate(8 * count * sizeof(Piece))
    runs.capacity, runs.piece_capacity = count, 8 * count
    return 0


cdef Py_ssize_t add_run(
    Runs* runs, int64_t job, double start, double end, const Plan* plan, double weight
) except -1 nogil:
    reserve(&runs.runs, &runs.capacity, runs.count + 1, sizeof(Run))
    reserve(&runs.pieces, &runs.piece_capacity, runs.piece_count + plan.count, sizeof(Piece))
    runs.runs[runs.count] = Run(job, start, end, runs.piece_count, weight, FINISHED)
    memcpy(runs.pieces + runs.piece_count, plan.pieces, plan.count * sizeof(Piece))
    runs.piece_count += plan.count
    runs.count += 1
    return runs.count - 1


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


cdef array_from(void** block, Py_ssize_t count, dtype):
    if count == 0:
        return np.empty(0, dtype)
    cdef Memory memory = Memory()
    memory.block, memory.size, block[0] = block[0], count * dtype.itemsize, NULL
    return np.frombuffer(memory, dtype)


cdef tuple export_runs(Runs* runs):
    return array_from(<void**>&runs.runs, runs.count, RUN), array_from(<void**>&runs.pieces, runs.piece_count, PIECE)


cdef void free_runs(Runs* runs) noexcept nogil:
    free(runs.runs)
    free(runs.pieces)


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
