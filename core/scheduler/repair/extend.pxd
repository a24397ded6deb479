# More members for a gang that runs, such that it still meets its constraints.

from libc.stdint cimport int64_t

from gangsched._core.cluster.state cimport Plan
from gangsched._core.placement.query cimport Query
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.repair.segments cimport Segments

# Plans `wanted` members of each role, beside the WHOLE and PART segments, and completes every PART. With `partly`,
# only one role may be wanted, and it gets as many as fit. `out` has only the new members.
cdef int extend(
    Query* query, const Segments* segments, const int64_t* wanted, bint partly, const Allowance* allowed, Plan* out
) except -1 nogil
