# Comparing and combining availabilities.

from libc.stdint cimport uint64_t

from gangsched._core.cluster.state cimport READY, Availability, Plan, State

# A node of the plan that lacks room for it or is not among `nodes`, or -1. The room is left as it was.
cdef int first_misfit(
    const State* state, Availability* availability, const Plan* plan, const uint64_t* nodes
) noexcept nogil

cdef inline bint admits(const State* state, Availability* availability, const Plan* plan) noexcept nogil:
    return first_misfit(state, availability, plan, state.marks[<int>READY]) < 0

# Leaves in `availability` only what `other` has too.
cdef void intersect(const State* state, Availability* availability, const Availability* other) noexcept nogil
