# The record of a replay: each stretch of time for which a job held one set of nodes.

from libc.stdint cimport int64_t

from gangsched._core.bitmap.simd.kernels cimport Piece
from gangsched._core.cluster.state cimport Plan

# A LEAVING run is of nodes that the job has been told to give up.
ctypedef enum Outcome:
    FINISHED, INTERRUPTED, LEAVING

# Its pieces go from `first_piece` to that of the next run.
ctypedef struct Run:
    int64_t job
    double start
    double end
    int64_t first_piece
    double weight  # In GPUs, or else in nodes.
    int64_t outcome

ctypedef struct Runs:
    Run* runs
    Py_ssize_t count
    Py_ssize_t capacity
    Piece* pieces
    Py_ssize_t piece_count
    Py_ssize_t piece_capacity

cdef extern from *:
    const double MAX_SECONDS "1e18"

# Python has checked what a replay is given, but a subclass or a writable array can undo that. A NaN would break
# the order of the queue and of the event heap.
cdef int check_times(str name, const double* times, Py_ssize_t count, double low, double high) except -1
cdef int check_jobs(
    Py_ssize_t count, const int64_t* order, const double* submit, const double* runtime, const int64_t* size
) except -1

# Makes room ahead, in memory that costs nothing until it is written.
cdef int expect_runs(Runs* runs, Py_ssize_t count) except -1 nogil

# Returns the run's index.
cdef Py_ssize_t add_run(
    Runs* runs, int64_t job, double start, double end, const Plan* plan, double weight
) except -1 nogil

# Gives the record up as two arrays, of runs and of pieces.
cdef tuple export_runs(Runs* runs)
cdef void free_runs(Runs* runs) noexcept nogil
