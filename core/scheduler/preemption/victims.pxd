# Whom a job may stop or shrink. It may stop only a job that stands below where it will stand itself:
#
# - a job of lower priority that is borrowing, or that is of its own team and of no higher tier;
# - if it is entitled to its guarantee, also any job of another team that is of a lower tier.
#
# In a tree, two jobs count as borrowing from each other whatever the teams above both of them guarantee.
#
# A job that it may not stop can still lose the members beyond its minimum that no guarantee covers. To a job of its
# own team and of higher priority, it can lose all those beyond its minimum.

from libc.stdint cimport int32_t, int64_t

from gangsched._core.scheduler.job_table cimport Job, JobTable, above, are_related
from gangsched._core.scheduler.queue.sorted_jobs cimport Place
from gangsched._core.scheduler.quota.standing cimport BORROWING, Tier, tier_beyond
from gangsched._core.scheduler.repair.segments cimport Segments

ctypedef struct Victim:
    int slot
    Tier tier
    int64_t protected  # The members that it keeps whatever happens.
    bint stopped
    Segments segments  # Only if it could shrink.

# Reads the victims from the lowest standing up.
ctypedef struct VictimCursor:
    JobTable* table
    int claimant
    Tier entitled
    int hoped  # The claimant's tier at best, or -1 until that is needed.
    Tier tier
    bint higher  # Whether it has passed over a victim of a higher tier.
    Place place
    const Victim* listed  # Unless this is NULL, it reads these instead: so many more, in this order.
    const int32_t* order
    int left

# Begins to keep JobTable.preemptible, so that a scheduler that never needs it does not pay for it. It also makes
# JobTable.lowest exact.
cdef int list_preemptible(JobTable* table) except -1 nogil

cdef int open_victims(VictimCursor* cursor, JobTable* table, int claimant, Tier entitled) except -1 nogil

# Returns whether there was another.
cdef int next_victim(VictimCursor* cursor, Victim* out) except -1 nogil

cdef inline bint may_stop(
    const JobTable* table, const Job* claimant, Tier tier, bint reclaims, const Job* job, Tier its_tier
) noexcept nogil:
    cdef bint outranks = job.priority < claimant.priority and its_tier <= tier
    cdef int common = 0
    if job.team == claimant.team:
        return outranks
    if are_related(table, job.team, claimant.team):
        while above(table, job.team, common + 1) == above(table, claimant.team, common + 1):
            common += 1
    if outranks and tier_beyond(its_tier, common) == BORROWING:
        return True
    return reclaims and its_tier < tier and tier_beyond(its_tier, common) < tier_beyond(tier, common)

# No fewer than the nodes of some jobs: of all of them, and of those that end after a time.
ctypedef struct Exposure:
    int64_t nodes
    int64_t lasting

# Of the preemptible jobs below a priority, and of those among them that another tree of teams could stop or shrink.
cdef int measure_exposure(
    JobTable* table, int priority, double time, Exposure* all, Exposure* borrowing
) except -1 nogil

# The members of the preemptible jobs of its own tree of teams that have a lower priority.
cdef int64_t members_below(const JobTable* table, const Job* claimant) noexcept nogil
