# Checkpoints and restarts within one run: the time for which a simulated job keeps one set of nodes.
#
# It restarts, unless this is its first, and then computes for `interval` and checkpoints for `cost` in turn. The
# end needs no checkpoint. An interruption loses all since the last complete one.

from libc.math cimport INFINITY, ceil, floor

ctypedef struct Costs:
    double interval  # Infinite if there are no checkpoints.
    double cost
    double restart

# Seconds, or in a total, seconds times GPUs.
ctypedef struct Spent:
    double useful
    double lost
    double checkpointing
    double restarting

cdef inline double checkpoint_time(const Costs* costs, double compute) noexcept nogil:
    return 0 if compute <= costs.interval else (ceil(compute / costs.interval) - 1) * costs.cost

cdef inline double length_of(const Costs* costs, double compute, double restart) noexcept nogil:
    return restart + compute + checkpoint_time(costs, compute)

cdef inline Spent interrupted(const Costs* costs, double elapsed) noexcept nogil:
    cdef double restart = min(costs.restart, elapsed)
    elapsed -= restart
    if costs.interval == INFINITY:
        return Spent(0, elapsed, 0, restart)
    cdef double cycles = floor(elapsed / (costs.interval + costs.cost))
    cdef double lost = elapsed - cycles * (costs.interval + costs.cost)
    return Spent(cycles * costs.interval, lost, cycles * costs.cost, restart)

cdef inline Spent under_way(const Costs* costs, double elapsed) noexcept nogil:
    """For a run that goes on, and so has lost nothing."""
    cdef Spent spent = interrupted(costs, elapsed)
    cdef double computed = min(spent.lost, costs.interval)
    return Spent(spent.useful + computed, 0, spent.checkpointing + spent.lost - computed, spent.restarting)
