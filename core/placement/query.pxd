# A placement query: where can this request go, given this availability? Planning changes nothing, and takes its
# memory from the cluster's arena.

from libc.stdint cimport int32_t, int64_t, uint64_t

from gangsched._core.cluster.devices cimport Devices
from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Availability, Plan, State

# A search that gives up answers UNKNOWN.
cdef enum:
    NO = 0
    FITS = 1
    UNKNOWN = 2

# Those from RANDOM on give each node a score.
ctypedef enum Rule:
    BEST_FIT, FIRST_FIT, TIGHT, SPREAD, ALIGNED, RANDOM, SCORED

# Writes a score for each of `nodes`.
ctypedef int (*Score)(void* context, const void* query, const int32_t* nodes, int n, double* out) except -1 nogil

# The device for a role's next members on a node that has been scored, or -1 for the fullest that has room.
ctypedef int (*Pick)(void* context, const void* query, int role, int node, const Devices* devices) noexcept nogil

ctypedef struct Policy:
    Rule rule
    uint64_t random
    Score score
    void* context
    Pick pick  # Or NULL.

# A running job's nodes, and for how long it is expected to keep them. The last two say where a walk has come to.
ctypedef struct Holding:
    const Plan* plan
    double seconds
    Py_ssize_t chunk  # It begins at -1.
    int at

# The scheduler and the job that a query is for. `next_holding` walks the running jobs, the last to end first.
ctypedef struct Placing:
    void* table
    int job
    bint (*next_holding)(const Placing*, Holding*) noexcept nogil

ctypedef struct Query:
    State* state
    Request* request
    const Availability* availability
    const uint64_t* allowed  # Or NULL, for all nodes.
    Policy* policy  # Or NULL, if any nodes will do.
    int64_t most  # An elastic gang gets no more members than this.
    double* scores  # By node, once the policy has been asked. It is asked once, however often this is planned.
    const Placing* placing  # Or NULL.

cdef inline Query query_for(
    State* state, Request* request, const Availability* availability, Policy* policy
) noexcept nogil:
    """Without a policy, this only asks whether the gang's minimum fits."""
    cdef int64_t most = request.size if policy != NULL else request.min_size
    return Query(state, request, availability, NULL, policy, most, NULL, NULL)
