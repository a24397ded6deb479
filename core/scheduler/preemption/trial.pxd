# Finds the victims that a job needs. They are taken off a copy of the room, lowest standing first, until the job
# fits. Then they are put back, highest first, for as long as it still does: first each one's minimum, and then each
# segment of surplus. Room only shrinks on the way, so none of those left out could have been spared.

from libc.stdint cimport uint64_t

from gangsched._core.cluster.state cimport Availability, Plan
from gangsched._core.placement.query cimport Query
from gangsched._core.scheduler.job_table cimport Job, JobTable
from gangsched._core.scheduler.preemption.victims cimport Victim, VictimCursor
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.quota.standing cimport Tier
from gangsched._core.scheduler.quota.teams cimport Scopes, Team

ctypedef struct Trial:
    JobTable* table
    const Job* job
    Query query  # For the job's minimum, on `availability`.
    Availability availability
    const uint64_t* unfenced  # Or NULL. Outside these nodes, the job may use only those of its victims.
    Allowance* allowance  # Or NULL.
    # For a job that is entitled: the team whose guarantee that is, and what keeps it so. Otherwise both are NULL.
    const Team* guarantor
    const Allowance* entitled
    Scopes freeable  # The scopes wider than that, whose limits victims can free,
    double credit_after  # if they would have ended after this time.
    Plan witness  # A plan in `availability`, and its nodes.
    uint64_t* witness_nodes
    Victim* victims  # Lowest first.
    int count
    int taken  # How many of them have been taken off. The room is copied only once some have to be.

# Sets the allowance as it is with no victims, which must come before `find_victims`.
cdef int open_credit(Trial* trial) except -1 nogil

# Returns whether the job can be made to fit. If so, the victims say what each must give up.
cdef int find_victims(Trial* trial, VictimCursor* cursor) except -1 nogil

# Whether, on these nodes, the job would stand above all that it stops.
cdef int stands_above(Trial* trial, Tier entitled, const Plan* plan) except -1 nogil
