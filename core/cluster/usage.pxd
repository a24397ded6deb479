# What a plan is charged: its members' requests, and for a whole node all that the node has. GPUs are charged in
# parts of WHOLE_DEVICE, so that shares add up exactly.

from libc.stdint cimport int64_t

from gangsched._core.bitmap.simd.kernels cimport Piece, popcount
from gangsched._core.cluster.request cimport Request, Role
from gangsched._core.cluster.state cimport WHOLE_DEVICE, Plan, State

# A sum of capacities can pass 64 bits.
cdef extern from *:
    ctypedef long long Total "__int128"

cdef inline int64_t unit_of(const State* state, int resource) noexcept nogil:
    """The charge for one of the resource."""
    return WHOLE_DEVICE if state.divisible >> resource & 1 else 1

cdef Total charge_of(const State* state, const Plan* plan, int resource) noexcept nogil

# In the resource's own units, and without any shares.
cdef Total units_of(const State* state, const Plan* plan, int resource) noexcept nogil

# In a resource, or for -1 in nodes, of which a member that shares one takes its largest share of any resource.
cdef double weight_of(const State* state, const Plan* plan, int resource) noexcept nogil

cdef Total member_charge(const State* state, const Role* role, int resource, bint dearest) noexcept nogil

# What a request's minimum is charged on its cheapest nodes; and its minimum, or all of it, on its dearest.
cdef Total least_charge(const State* state, const Request* request, int resource) noexcept nogil
cdef Total most_charge(const State* state, const Request* request, int resource, bint minimum) noexcept nogil

cdef inline int64_t whole_nodes_of(const Plan* plan) noexcept nogil:
    cdef const Piece* piece
    cdef int64_t nodes = 0
    if not plan.need_count:
        return plan.members
    for piece in plan.pieces[:plan.count]:
        nodes += 0 if piece.each else popcount(piece.bits)
    return nodes

cdef inline double as_double(Total total) noexcept nogil:
    """Converting all 128 bits is a call."""
    return <double><int64_t>total if total == <int64_t>total else <double>total
