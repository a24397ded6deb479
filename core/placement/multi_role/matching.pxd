# Whole-node roles with overlapping selectors: a maximum matching, moving many nodes along each augmenting path.

from libc.stdint cimport int32_t, int64_t

from gangsched._core.cluster.state cimport Plan
from gangsched._core.placement.query cimport Query

# Gives the listed roles as many of `counts` (by role index) as can be, ignoring their topology, and returns the
# total. It adds them to `out`, unless that is NULL.
cdef int64_t match(Query* query, const int32_t* roles, int role_count, const int64_t* counts, Plan* out) except -1 nogil
