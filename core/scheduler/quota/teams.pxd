# What teams use, are guaranteed, and are limited to.

from libc.stdint cimport int32_t, int64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport MAX_RESOURCES, Plan, State
from gangsched._core.cluster.usage cimport Total

ctypedef struct Amounts:
    Total of[MAX_RESOURCES]

# The jobs of a team are in two lists, which run through the jobs' slots and end with -1. Neither is in any order.
cdef enum:
    QUEUED, HOLDING, LISTS

ctypedef struct Team:
    bint guaranteed
    bint limited
    int32_t first[<int>LISTS]  # Its jobs in the queue that have no claim; and those that have room or a claim.
    bint ranked  # Whether the tiers of its jobs are up to date.
    bint listed  # Whether it is in JobTable.owed, where `next_owed` follows it.
    int32_t next_owed
    int64_t whole_nodes
    int64_t waiting
    double served  # The sum of the shares of the jobs that it has started.
    int64_t cycle  # The pass to which `outlook` belongs.
    void* outlook
    Total guarantee[MAX_RESOURCES]  # As charges, or below 0 for none.
    Total limit[MAX_RESOURCES]
    Amounts usage  # Always the sum of its jobs' allocations.

cdef void add_charge(const State* state, Amounts* amounts, const Plan* plan, int sign) noexcept nogil

# No placement of the request is charged less.
cdef void add_least_charge(const State* state, Amounts* amounts, const Request* request) noexcept nogil

cdef inline Amounts* clear_amounts(const State* state, Amounts* amounts) noexcept nogil:
    cdef int i
    for i in range(state.resources):
        amounts.of[i] = 0
    return amounts
