# How many nodes of a pool are idle over time. A shared node turns idle when the last of its sharers ends.

from libc.stdint cimport INT32_MAX, int64_t, uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport WHOLE_DEVICE, Plan, State
from gangsched._core.cluster.usage cimport Total, least_charge
from gangsched._core.scheduler.timeline.profile cimport least_between
from gangsched._core.scheduler.timeline.timeline cimport Pool, Reservation, Timeline

# The pool of exactly these nodes, which must last as long as the pass, or NULL if some of them are in another.
# Given a request, a new pool need only know the first time at which that fits.
cdef int pool_of(Timeline* timeline, const uint64_t* nodes, Request* request, Pool** out) except -1 nogil

# The pool that has all the nodes which the request could use, or NULL.
cdef Pool* pool_around(const Timeline* timeline, const Request* request) noexcept nogil

cdef int count_in(Timeline* timeline, Pool* pool, double start, double end, int nodes) except -1 nogil

# Takes from the pool the plan's nodes, for as long as they would have been idle. `bound` lists the reservations that
# it has been charged for.
cdef int charge_pool(
    Timeline* timeline, Pool* pool, const Plan* plan, double start, double end, const Reservation* bound
) except -1 nogil

cdef inline int spare_between(const Pool* pool, double start, double end) noexcept nogil:
    """What its counted reservations leave."""
    start = max(start, pool.first)
    return least_between(&pool.spare, start, end) if start < end else INT32_MAX

# A time before `end` at which they leave fewer than so many nodes, or infinity.
cdef double shortage_before(Pool* pool, double end, int needed) noexcept nogil

# How many of the plan's nodes are in both sets.
cdef int nodes_among(State* state, const Plan* plan, const uint64_t* a, const uint64_t* b) except -1 nogil

cdef inline int gpus_for(const Timeline* timeline, const Request* request) noexcept nogil:
    """What a shared gang needs of the GPUs that the pool of all nodes counts, or 0."""
    if timeline.everywhere == NULL or not (timeline.everywhere.gpus.steps and request.need_count) or request.divides:
        return 0
    cdef Total charge = least_charge(timeline.table.state, request, timeline.table.gpu)
    return INT32_MAX if charge >> 55 else min(<int64_t>charge // WHOLE_DEVICE, INT32_MAX)
