# What quotas count. A meter is a resource: first each of the cluster's on all nodes, then some on a pool of nodes.

from libc.stdint cimport int32_t, uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport MAX_RESOURCES, Plan, State
from gangsched._core.cluster.usage cimport Total, charge_of, least_charge, most_charge

ctypedef struct Amounts:
    Total of[MAX_RESOURCES]

ctypedef struct Meters:
    State* state
    int count
    int first_pool
    int32_t resource[MAX_RESOURCES]
    const uint64_t* nodes[MAX_RESOURCES]  # A pool's, which are all present. Python keeps them alive.
    double total[MAX_RESOURCES]  # On the nodes that are present, as a charge.

cdef inline bint has_pools(const Meters* meters) noexcept nogil:
    return meters.count > meters.first_pool

cdef Total charge_in_pool(const Meters* meters, const Plan* plan, int meter) noexcept nogil
cdef Total bound_in_pool(
    const Meters* meters, const Request* request, int meter, bint minimum, bint dearest
) noexcept nogil

# As `charge_of`, `least_charge` and `most_charge`.
cdef inline Total metered(const Meters* meters, const Plan* plan, int meter) noexcept nogil:
    return charge_of(meters.state, plan, meter) if meter < meters.first_pool else charge_in_pool(meters, plan, meter)

cdef inline Total least_metered(const Meters* meters, const Request* request, int meter) noexcept nogil:
    if meter < meters.first_pool:
        return least_charge(meters.state, request, meter)
    return bound_in_pool(meters, request, meter, True, False)

cdef inline Total most_metered(const Meters* meters, const Request* request, int meter, bint minimum) noexcept nogil:
    if meter < meters.first_pool:
        return most_charge(meters.state, request, meter, minimum)
    return bound_in_pool(meters, request, meter, minimum, True)

cdef inline bint may_stray(const Meters* meters, const Request* request, int meter) noexcept nogil:
    """Whether the meter is a pool's, and the request could take the resource elsewhere."""
    return meter >= meters.first_pool and (
        least_metered(meters, request, meter) < max(least_charge(meters.state, request, meters.resource[meter]), 1)
    )

cdef void add_charge(const Meters* meters, Amounts* amounts, const Plan* plan, int sign) noexcept nogil

# No placement of the request is charged less.
cdef void add_least_charge(const Meters* meters, Amounts* amounts, const Request* request) noexcept nogil

cdef inline void add_amounts(const Meters* meters, Amounts* amounts, const Amounts* more, int sign) noexcept nogil:
    cdef int i
    for i in range(meters.count):
        amounts.of[i] += sign * more.of[i]

cdef inline Amounts* clear_amounts(const Meters* meters, Amounts* amounts) noexcept nogil:
    cdef int i
    for i in range(meters.count):
        amounts.of[i] = 0
    return amounts
