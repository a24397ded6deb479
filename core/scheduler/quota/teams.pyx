"""What teams use."""

from gangsched._core.cluster.usage cimport charge_of, least_charge


cdef void add_charge(const State* state, Amounts* amounts, const Plan* plan, int sign) noexcept nogil:
    cdef int resource
    for resource in range(state.resources):
        amounts.of[resource] += sign * charge_of(state, plan, resource)


cdef void add_least_charge(const State* state, Amounts* amounts, const Request* request) noexcept nogil:
    cdef int resource
    for resource in range(state.resources):
        amounts.of[resource] += least_charge(state, request, resource)
