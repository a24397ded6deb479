# Planning one role. Its members are identical, so a refusal is exact.

from libc.stdint cimport int64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Plan, State
from gangsched._core.placement.query cimport Query

# An empty plan with room for any placement of the request.
cdef int blank_plan(State* state, const Request* request, Plan* out) except -1 nogil

# Adds as many members as fit, up to `most`, and returns their number: 0 if that would be under `least`.
cdef int64_t plan_role(Query* query, int index, int64_t least, int64_t most, Plan* out) except -1 nogil
