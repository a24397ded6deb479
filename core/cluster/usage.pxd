# What a plan is charged: its members' requests, and for a whole node all that the node has.

from gangsched._core.cluster.state cimport Plan, State

# A sum of capacities can pass 64 bits.
cdef extern from *:
    ctypedef long long Total "__int128"

cdef Total charge_of(const State* state, const Plan* plan, int resource) noexcept nogil

# In a resource, or for -1 in nodes, of which a member that shares one takes its largest share of any resource.
cdef double weight_of(const State* state, const Plan* plan, int resource) noexcept nogil
