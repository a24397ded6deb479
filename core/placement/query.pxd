# A placement query: where can this request go, given this availability? Planning changes nothing, and takes its
# memory from the cluster's arena.

from libc.stdint cimport int32_t, int64_t, uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Availability, State

# A search that gives up answers UNKNOWN.
cdef enum:
    NO = 0
    FITS = 1
    UNKNOWN = 2

# Those from RANDOM on give each node a score.
ctypedef enum Rule:
    BEST_FIT, FIRST_FIT, TIGHT, SPREAD, RANDOM, SCORED

# Writes a score for each of `nodes`.
ctypedef int (*Score)(void* context, const void* query, const int32_t* nodes, int n, double* out) except -1 nogil

ctypedef struct Policy:
    Rule rule
    uint64_t random
    Score score
    void* context

ctypedef struct Query:
    State* state
    Request* request
    const Availability* availability
    const uint64_t* allowed  # Or NULL, for all nodes.
    Policy* policy  # Or NULL, if any nodes will do.
    int64_t most  # An elastic gang gets no more members than this.
    double* scores  # By node, once the policy has been asked. It is asked once, however often this is planned.

cdef inline Query query_for(
    State* state, Request* request, const Availability* availability, Policy* policy
) noexcept nogil:
    """Without a policy, this only asks whether the gang's minimum fits."""
    return Query(state, request, availability, NULL, policy, request.size if policy != NULL else request.min_size, NULL)
