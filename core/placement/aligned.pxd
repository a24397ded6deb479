# The policy "aligned": it keeps the domains of the lowest level whole. Call them racks.

from libc.stdint cimport int64_t

from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport Plan, State
from gangsched._core.placement.query cimport Query

cdef inline bint can_align(const State* state, const Role* role) noexcept nogil:
    return state.depth and not (role.need_count or role.spread or role.segment_level) and role.within <= state.depth

# As `plan_role`.
cdef int64_t plan_aligned(Query* query, int index, int64_t least, int64_t most, Plan* out) except -1 nogil
