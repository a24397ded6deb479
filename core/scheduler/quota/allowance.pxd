# Planning for no more than a team may be charged. A whole node is charged all that it has, so on mixed hardware
# or with pools the charge depends on the nodes, and the search is a heuristic.

from libc.stdint cimport uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport MAX_RESOURCES, Plan
from gangsched._core.cluster.usage cimport Total
from gangsched._core.placement.query cimport Query
from gangsched._core.scheduler.quota.meters cimport Amounts, Meters

# A fourth answer, beside FITS, NO and UNKNOWN: there is room, but not within the allowance.
cdef enum:
    OVER = 3

cdef extern from *:
    const Total UNBOUNDED "((__int128)1 << 120)"

ctypedef struct Allowance:
    const Meters* meters
    uint64_t wanted  # A bit for each meter, of which the plan must draw on at least one; or 0.
    Amounts left  # Below 0 it counts as 0: a job may always take none of a resource.

cdef inline void open_allowance(Allowance* out, const Meters* meters) noexcept nogil:
    cdef int i
    out.meters, out.wanted = meters, 0
    for i in range(meters.count):
        out.left.of[i] = UNBOUNDED

cdef inline size_t allowance_size(const Allowance* allowance) noexcept nogil:
    """Only the start of one is ever read."""
    return sizeof(Allowance) - (MAX_RESOURCES - allowance.meters.count) * sizeof(Total)

cdef inline void narrow_allowance(Allowance* allowance, const Allowance* other) noexcept nogil:
    cdef int i
    allowance.wanted |= other.wanted
    for i in range(allowance.meters.count):
        allowance.left.of[i] = min(allowance.left.of[i], other.left.of[i])

# Whether it allows the request's minimum on its cheapest nodes; this plan; and any plan of the request at all.
cdef bint covers(const Allowance* allowance, const Request* request) noexcept nogil
cdef bint covers_plan(const Allowance* allowance, const Plan* plan) noexcept nogil
cdef bint covers_any(const Allowance* allowance, const Request* request, bint minimum) noexcept nogil

# As `plan` and `fits_among`, within the allowance unless that is NULL. The first may lower `query.most` and narrow
# `query.allowed`.
cdef int plan_within(Query* query, const Allowance* allowance, Plan* out) except -1 nogil
cdef int fits_within(const Query* query, const Allowance* allowance) except -1 nogil
