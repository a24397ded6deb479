# Starts a job, if it has room that no reservation needs. Whether it has is found without the policy and without
# `near`, so that a preference never makes a job wait. The policy is then asked once.

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Plan, State
from gangsched._core.placement.query cimport Query
from gangsched._core.scheduler.cycle_state cimport Cycle
from gangsched._core.scheduler.job_table cimport Job
from gangsched._core.scheduler.quota.allowance cimport Allowance

cdef int has_room_by_planning(Cycle* cycle, Request* bare) except -1 nogil

cdef inline int has_room(Cycle* cycle, Request* request) except -1 nogil:
    """Now, whatever the reservations and quotas."""
    cdef const State* state = cycle.table.state
    cdef Request* bare = request.bare
    if cycle.table.shortcuts:
        # Taking room never makes a gang fit, so a refusal stands until some is freed.
        if bare.whole_nodes > cycle.filter.free or bare.refused == state.openings:
            return False
        if bare.plain and bare.roles.filter.health == state.health and bare.roles.filter.count == state.ready:
            cycle.table.attempts += 1
            return True
    return has_room_by_planning(cycle, bare)

cdef inline bint was_hindered(const Cycle* cycle, const Job* job) noexcept nogil:
    """Whether reservations have already held back the same gang, in a way that must hold this job back too."""
    cdef const Request* bare = job.request.bare
    if bare.hindered != cycle.timeline.first_version and bare.hindered != cycle.timeline.version:
        return False
    return cycle.table.now + job.estimate >= bare.hindered_until

# Returns whether it did. The job must have room, and the blocked jobs before it their reservations.
cdef int try_to_start(Cycle* cycle, int slot, const Allowance* allowance) except -1 nogil

# Narrows the cycle's filter to what the reservations so far rule out.
cdef void narrow_filter(Cycle* cycle) noexcept nogil

# The policy's plan for a gang that is known to fit the query, or else any plan.
cdef int plan_known(const Query* query, const Allowance* allowance, Plan* out) except -1 nogil
