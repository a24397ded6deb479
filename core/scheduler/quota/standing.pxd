# Standing is one order on the jobs that run or have a claim: by tier, then priority, then age.
#
# A team's jobs are taken by priority and age. Each that fits what is left of the guarantee, and takes some of it,
# is GUARANTEED. Of the rest, each that fits in its dominant resource alone is PARTLY so. The others are BORROWING.
# An elastic job counts as its minimum on its dearest nodes, so that no resize can change a tier.
#
# In a tree, the deepest teams' guarantees are given out first. The jobs that are left then try those of the teams
# above. A guarantee at depth d gives the tier 2d, or 2d - 1 in part, so the tiers are given out from the highest down.
#
# Why the decisions come to an end: list those jobs by falling standing. A job may stop only jobs that stand below
# where it will stand itself, and it can lower the tier only of jobs below it. So each start and each claim leaves
# the list the same down to some place, and higher there. There are only so many lists. While the list stays the
# same, a decision either meets a claim or adds members. docs/concepts/scheduling.md has more.

from gangsched._core.cluster.state cimport Plan
from gangsched._core.scheduler.job_table cimport Job, JobTable, top_of
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.quota.meters cimport Amounts
from gangsched._core.scheduler.quota.teams cimport Team

ctypedef int Tier

# The tiers at the top of a tree.
cdef enum:
    BORROWING, PARTLY, GUARANTEED

cdef inline Tier tier_beyond(Tier tier, int depth) noexcept nogil:
    """As the other jobs under a team of that depth see it. To them, that team's guarantee is a common one."""
    return BORROWING if tier <= 2 * depth else GUARANTEED - tier % 2

cdef inline bint has_guarantee_left(const JobTable* table, const Team* team) noexcept nogil:
    cdef int i
    for i in range(table.meters.count):
        if team.guarantee[i] > team.usage.of[i]:
            return True
    return False

cdef int rank_tree(JobTable* table, Team* top) except -1 nogil

cdef inline int tier_of(JobTable* table, const Job* job) except -1 nogil:
    """For a job that runs or has a claim. Unless it is BORROWING, this also brings `job.protected` up to date."""
    if job.team < 0 or not table.teams[job.team].covered:
        return BORROWING
    cdef Team* top = top_of(table, job)
    if not (top.ranked and table.shortcuts):
        rank_tree(table, top)
    return job.tier

# The tier of a waiting job if it had this plan, or for NULL the best that it could hope for.
cdef int tier_with(JobTable* table, int slot, const Plan* plan) except -1 nogil

# Whether the job has the same tier wherever it runs.
cdef bint has_fixed_tier(const JobTable* table, const Job* job) noexcept nogil

# Whether its dominant resource fits a team's guarantee beside so much usage, which may be NULL.
cdef bint fits_guarantee(const JobTable* table, const Job* job, const Team* team, const Amounts* usage) noexcept nogil

# Whether that holds for its own team or one above, beside what that team uses.
cdef bint fits_a_guarantee(const JobTable* table, const Job* job) noexcept nogil

# The tier that a team's guarantee gives a waiting job beside all that the team uses and is promised, if its nodes are
# within `allowance`. That starts as the limits', and is narrowed. A job that is entitled to more than BORROWING goes
# ahead of the queue and may reclaim. It may pass the guarantee in a resource that is not dominant, unless that one is
# short.
cdef int entitlement(JobTable* table, const Job* job, Team* team, Allowance* allowance) except -1 nogil
