# The record of a replay: each stretch of time for which a job held one set of nodes.
#
# The record is given up in parts, which copies of the replay share and nothing changes. So when a run of an earlier
# part ends, the present part notes that.

from libc.stdint cimport int32_t, int64_t

from gangsched._core.bitmap.simd.kernels cimport Piece
from gangsched._core.cluster.state cimport Plan
from gangsched._core.support.event_heap cimport EventHeap, push

# A LEAVING run is of nodes that the job has been told to give up. An OPEN one has yet to end.
ctypedef enum Outcome:
    FINISHED, INTERRUPTED, LEAVING, OPEN, OUTCOMES

# Its pieces go from `first_piece` to that of the next run.
ctypedef struct Run:
    int64_t job
    double start
    double end
    int64_t first_piece
    double weight  # In GPUs, or else in nodes.
    int32_t outcome
    int32_t nodes_needed

ctypedef struct Runs:
    Run* runs
    Py_ssize_t count
    Py_ssize_t capacity
    Piece* pieces
    Py_ssize_t piece_count
    Py_ssize_t piece_capacity
    Py_ssize_t earlier  # The runs and the pieces of the earlier parts.
    Py_ssize_t earlier_pieces
    EventHeap late  # The ends of earlier runs, in order. A subject is the outcome, plus OUTCOMES times the run.

cdef extern from *:
    const double MAX_SECONDS "1e18"

# Python has checked what a replay is given, but a subclass or a writable array can undo that. A NaN would break
# the order of the queue and of the event heap.
cdef int check_times(str name, const double* times, Py_ssize_t count, double low, double high) except -1
cdef int check_jobs(
    Py_ssize_t count, const int64_t* order, const double* submit, const double* runtime, const int64_t* size
) except -1

# Makes room ahead in a part that is empty, in memory that costs nothing until it is written.
cdef int expect_runs(Runs* runs, Py_ssize_t count) except -1 nogil

# Returns the index of an open run, among those of all parts.
cdef Py_ssize_t add_run(
    Runs* runs, int64_t job, double start, const Plan* plan, double weight, int64_t nodes_needed
) except -1 nogil

cdef inline int end_run(Runs* runs, Py_ssize_t index, double end, Outcome outcome) except -1 nogil:
    if index < runs.earlier:
        return push(&runs.late, end, outcome + <int64_t>OUTCOMES * index)
    runs.runs[index - runs.earlier].end, runs.runs[index - runs.earlier].outcome = end, outcome
    return 0

# These two give what they have up as arrays, and begin anew. The first gives runs, pieces and late ends.
cdef tuple export_runs(Runs* runs)
cdef export_events(EventHeap* events)
cdef void free_runs(Runs* runs) noexcept nogil
