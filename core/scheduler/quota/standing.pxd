# Standing is one order on the jobs that run or have a claim: by tier, then priority, then age.
#
# A team's jobs are taken by priority and age. Each that fits what is left of the guarantee, and takes some of it,
# is GUARANTEED. Of the rest, each that fits in its dominant resource alone is PARTLY so. The others are BORROWING.
# An elastic job counts as its minimum on its dearest nodes, so that no resize can change a tier.
#
# Why the decisions come to an end: list those jobs by falling standing. A job may stop only jobs that stand below
# where it will stand itself, and it can lower the tier only of jobs below it. So each start and each claim leaves
# the list the same down to some place, and higher there. There are only so many lists. While the list stays the
# same, a decision either meets a claim or adds members. docs/concepts/scheduling.md has more.

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Plan
from gangsched._core.scheduler.job_table cimport Job, JobTable, team_of
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.quota.teams cimport Amounts, Team

ctypedef enum Tier:
    BORROWING, PARTLY, GUARANTEED

# Of the resources that the request takes and the team is guaranteed, the one that it takes the largest share of;
# or -1. For whole nodes, that is the GPUs if they are among them.
cdef int dominant_resource(const JobTable* table, const Team* team, const Request* request) noexcept nogil

cdef int rank_team(JobTable* table, Team* team) except -1 nogil

cdef inline int tier_of(JobTable* table, const Job* job) except -1 nogil:
    """For a job that runs or has a claim. Unless it is BORROWING, this also brings `job.protected` up to date."""
    cdef Team* team = team_of(table, job)
    if team == NULL or not team.guaranteed:
        return BORROWING
    if not (team.ranked and table.shortcuts):
        rank_team(table, team)
    return job.tier

# The tier of a waiting job if it had this plan, or for NULL the best that it could hope for.
cdef int tier_with(JobTable* table, int slot, const Plan* plan) except -1 nogil

# Whether the job has the same tier wherever it runs.
cdef bint has_fixed_tier(const JobTable* table, const Job* job) noexcept nogil

# Whether its dominant resource fits the guarantee beside so much usage, which may be NULL.
cdef bint fits_guarantee(const JobTable* table, const Job* job, const Amounts* usage) noexcept nogil

# The tier that a waiting job would have beside all that its team uses and is promised, if its nodes are within
# `allowance`. That starts as the limit's, and is narrowed. A job that is entitled to more than BORROWING goes ahead of
# the queue and may reclaim. It may pass the guarantee in a resource that is not dominant, unless that one is short.
cdef int entitlement(JobTable* table, const Job* job, Allowance* allowance) except -1 nogil
