# What teams use, are guaranteed, and are limited to.

from libc.stdint cimport int64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport MAX_RESOURCES, Plan, State
from gangsched._core.cluster.usage cimport Total
from gangsched._core.placement.query cimport Query

# A fourth answer, beside FITS, NO and UNKNOWN: there is room, but not within the team's allowance.
cdef enum:
    OVER = 3

ctypedef struct Amounts:
    Total of[MAX_RESOURCES]

ctypedef struct Team:
    Amounts usage  # Always the sum of its jobs' allocations.
    Amounts promised  # In a pass: to its jobs that have a claim or a reservation.
    int64_t guarantee[MAX_RESOURCES]  # Or -1 for none.
    int64_t limit[MAX_RESOURCES]
    bint guaranteed
    bint limited
    int64_t whole_nodes
    int64_t waiting
    double served  # The sum of the shares of the jobs that it has started.

cdef void add_charge(const State* state, Amounts* amounts, const Plan* plan, int sign) noexcept nogil

# No placement of the request is charged less.
cdef void add_least_charge(const State* state, Amounts* amounts, const Request* request) noexcept nogil

# What the team may still take: within its limit, and if `guaranteed` also within its guarantee.
cdef void allowance(const State* state, const Team* team, bint guaranteed, Amounts* out) noexcept nogil
cdef bint covers(const State* state, const Amounts* allowed, const Request* request) noexcept nogil

# Whether the request takes anything that the team is guaranteed.
cdef bint draws_on_guarantee(const State* state, const Team* team, const Request* request) noexcept nogil

# `plan`, for no more than `allowed`, unless that is NULL. It may lower `query.most` and narrow `query.allowed`.
cdef int plan_within(Query* query, const Amounts* allowed, Plan* out) except -1 nogil
