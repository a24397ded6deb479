# The faults of a replay: at random from a rate, and from a record.

from libc.stdint cimport int32_t, int64_t, uint64_t

from gangsched._core.simulator.host cimport Host
from gangsched._core.support.event_heap cimport Event, EventHeap

ctypedef struct Faults:
    # Each node fails at the same rate, whatever it is doing. The draws do not depend on the schedule, so replays
    # under different policies meet the same faults.
    double rate  # A second, over all of `nodes`.
    double downtime
    uint64_t random
    double next_random
    const int64_t* nodes
    int64_t node_count
    # By rising start.
    Py_ssize_t count
    Py_ssize_t seen
    const int64_t* node
    const double* start
    const double* end
    const char* evicts  # Or else it only cordons.
    # By node.
    int32_t* failures  # The faults that it has now, of each kind.
    int32_t* cordons
    const double* weight
    double down  # The weight of the failed nodes.
    int64_t open  # Faults that have yet to end.
    int64_t struck
    int64_t drawn  # At random, counting those that met a node that was down already.
    EventHeap log  # Twice the node as it fails, and one more as it is back. Pushed in order of time, it stays so.

cdef inline double next_fault(const Faults* faults) noexcept nogil:
    return min(faults.next_random, faults.start[faults.seen]) if faults.seen < faults.count else faults.next_random

cdef void begin_faults(Faults* faults, double now) noexcept nogil

# All that are due, as one failure.
cdef int strike(Faults* faults, Host* host, double now) except -1 nogil

# A RECOVER or an UNCORDON.
cdef int heal(Faults* faults, Host* host, Event event) except -1 nogil
