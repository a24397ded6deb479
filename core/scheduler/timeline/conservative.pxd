# Conservative backfill: each blocked job, up to the job table's depth, gets the earliest start that the estimates and
# the earlier reservations allow. The timeline is built anew in each pass, and only as far as a later job needs.
#
# If all waiting jobs take plain whole nodes of one kind, a reservation is a count. Otherwise it is a plan, which
# binds for this pass alone and keeps off the nodes that are free now where it can.

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Plan
from gangsched._core.placement.query cimport Query
from gangsched._core.scheduler.cycle_state cimport Cycle

# Makes the reservations of the jobs before this one. Returns False as soon as they rule it out.
cdef int reserve_before(Cycle* cycle, int slot) except -1 nogil

# Narrows the query to what no reservation needs before `ends`.
cdef int avoid_reservations(Cycle* cycle, Query* query, double ends) except -1 nogil

# A timeline only fills up, so a request that finds no room until one time finds none until a later one.
cdef void note_refusal(Cycle* cycle, const Request* request, double ends) noexcept nogil
cdef bint was_refused(const Cycle* cycle, const Request* request, double ends) noexcept nogil

cdef int note_start(Cycle* cycle, const Plan* plan, double ends) except -1 nogil

# Whether this pass has reserved particular nodes.
cdef bint binds_nodes(const Cycle* cycle) noexcept nogil
