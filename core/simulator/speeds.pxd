# How fast a job runs on the nodes that it gets.

from libc.stdint cimport int64_t

from gangsched._core.cluster.state cimport MAX_DEPTH, Allocation, Plan
from gangsched._core.simulator.spanning cimport Domains

ctypedef double (*AskSpeed)(void* context, int64_t row, Allocation* allocation) except -1 nogil

# There are levels, or a function, or neither.
ctypedef struct Speeds:
    int levels
    Domains domains[MAX_DEPTH + 1]  # The slowest level first.
    double speed[MAX_DEPTH + 1]  # Of a job that spans more of its domains than it needs.
    const double* slowest  # By row, if there are levels: the least speed that the job could have.
    AskSpeed ask
    void* context
    const int64_t* largest  # By resource: the most that a node has.

cdef int64_t nodes_to_share(const Speeds* speeds, const Plan* plan) noexcept nogil

cdef inline int64_t nodes_needed(const Speeds* speeds, const Plan* plan) noexcept nogil:
    """The fewest that would hold the plan's members, if they were empty and as large as any."""
    return nodes_to_share(speeds, plan) if plan.need_count else plan.members

cdef double speed_on(Speeds* speeds, const Plan* plan) noexcept nogil
