# A policy for the scheduler's own plans: it puts last the nodes of `most`, and before them those of `next`. The common
# plans come straight from the bitmaps, with no score for any node.

from libc.stdint cimport int64_t, uint64_t

from gangsched._core.cluster.state cimport Plan
from gangsched._core.placement.query cimport Policy, Query

# No node is in both, and `next` may be NULL.
ctypedef struct Avoided:
    const uint64_t* most
    const uint64_t* next

# It refers to `avoided`.
cdef Policy avoiding(Avoided* avoided) noexcept nogil

# Whether the query has that policy, and `plan_avoiding` can stand in for `plan_role`.
cdef bint avoids_simply(const Query* query, int index) noexcept nogil
cdef int64_t plan_avoiding(Query* query, int index, int64_t least, int64_t most, Plan* out) except -1 nogil
