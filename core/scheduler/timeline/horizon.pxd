# The room at one future time, by the estimates of the running jobs. It lasts between passes: each start and finish
# updates it, and moving it costs only by the jobs that end in between. It knows nothing of direct placements.

from gangsched._core.cluster.state cimport Availability, Plan, State

# What plans take: only whole nodes, also parts of nodes, or also parts of devices.
ctypedef enum Sharing:
    NO_SHARING, NODE_SHARING, DEVICE_SHARING

ctypedef struct Horizon:
    bint kept
    Sharing columns  # The most that its room can tell.
    double time
    int words  # The cluster's, when it was set up.
    int resources
    int devices
    Availability room  # One block holds its arrays.

cdef inline bint is_beyond(const Horizon* horizon, double ends) noexcept nogil:
    return horizon.kept and ends > horizon.time

# For a plan that lasts beyond it, as that is charged (+1) or released (-1).
cdef void shift(Horizon* horizon, const State* state, const Plan* plan, int sign) noexcept nogil

# Sets it up after the end of all things.
cdef int open_horizon(Horizon* horizon, const State* state, Sharing columns) except -1 nogil
cdef void close_horizon(Horizon* horizon) noexcept nogil
