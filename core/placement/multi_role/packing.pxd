# Several roles that compete for the same room: a search node by node, which remembers what has failed.

from libc.stdint cimport int64_t

from gangsched._core.cluster.state cimport Plan
from gangsched._core.placement.query cimport Query

# FITS or NO, both exact, or UNKNOWN once the budget is spent. It only writes to `out` if the answer is FITS.
cdef int pack(Query* query, const int64_t* counts, int64_t* budget, Plan* out) except -1 nogil

# Whether the bounds alone show that it does not fit. False if they would cost more than the budget.
cdef int is_ruled_out(Query* query, const int64_t* counts, int64_t budget) except -1 nogil
