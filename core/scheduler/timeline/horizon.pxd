# The room at one future time, by the estimates of the running jobs. It lasts between passes: each start and finish
# updates it, and moving it costs only by the jobs that end in between. It knows nothing of direct placements.

from gangsched._core.cluster.state cimport Availability, Plan, State

ctypedef struct Horizon:
    bint kept
    bint columns
    double time
    int words  # The cluster's, when it was set up.
    int resources
    Availability room  # One block holds its arrays.

cdef inline bint is_beyond(const Horizon* horizon, double ends) noexcept nogil:
    return horizon.kept and ends > horizon.time

# For a plan that lasts beyond it, as that is charged (+1) or released (-1).
cdef void shift(Horizon* horizon, const State* state, const Plan* plan, int sign) noexcept nogil

# Sets it up after the end of all things.
cdef int open_horizon(Horizon* horizon, const State* state, bint columns) except -1 nogil
cdef void close_horizon(Horizon* horizon) noexcept nogil
