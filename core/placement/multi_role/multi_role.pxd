# Planning a gang of several roles.

from libc.stdint cimport int64_t

from gangsched._core.cluster.state cimport Plan
from gangsched._core.placement.query cimport Query

# FITS, NO or UNKNOWN.
cdef int plan_roles(Query* query, Plan* out) except -1 nogil

# How many members can be placed if no role needs its minimum. It is exact for plain whole-node roles.
cdef int64_t some_of_each(Query* query) except -1 nogil
