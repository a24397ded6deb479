# How many nodes of a pool are idle over time. A shared node turns idle when the last of its sharers ends.

from libc.stdint cimport INT32_MAX, uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Plan
from gangsched._core.scheduler.timeline.profile cimport least_between
from gangsched._core.scheduler.timeline.timeline cimport Pool, Reservation, Timeline

# The pool of exactly these nodes, which must last as long as the pass, or NULL if some of them are in another.
# With `needed` above 0, a new pool need only know the first time at which it has so many idle.
cdef int pool_of(Timeline* timeline, const uint64_t* nodes, int needed, Pool** out) except -1 nogil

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
    start, end = max(start, pool.first), min(end, pool.last)
    return least_between(&pool.spare, start, end) if start < end else INT32_MAX

# A time before `end` at which they leave fewer than so many nodes, or infinity.
cdef double shortage_before(Pool* pool, double end, int needed) noexcept nogil
