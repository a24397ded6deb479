# Several roles that compete for the same room: a depth-first search, complete until its budget runs out.

from libc.stdint cimport int64_t

from gangsched._core.cluster.state cimport Plan
from gangsched._core.placement.query cimport Query

# The steps that one placement may take: some tens of milliseconds.
cdef enum:
    BUDGET = 4000000

# Whether `counts` members of each role pass the quick tests that any placement would.
cdef int might_fit(Query* query, const int64_t* counts) except -1 nogil

# FITS, NO or UNKNOWN. The query has no policy, and a room of its own, which is put back as it was.
cdef int search(Query* query, const int64_t* counts, int64_t* budget, Plan* out) except -1 nogil
