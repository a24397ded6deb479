# Lending limits. What a team keeps of its guarantee counts as used in every scope above it, even while it is idle.

from gangsched._core.cluster.usage cimport Total
from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.quota.teams cimport Team

# How much of a meter a team is taken to use.
ctypedef Total (*Use)(const JobTable* table, const Team* team, int meter) noexcept nogil

cdef Total kept_below(const JobTable* table, const Team* scope, int own, int meter, Use use) noexcept nogil

cdef inline Total taken_in(const JobTable* table, const Team* scope, int own, int meter, Use use) noexcept nogil:
    """What the scope uses, and what the teams below it keep idle from a job of the team `own`."""
    return use(table, scope, meter) + (kept_below(table, scope, own, meter, use) if scope.first_keeper >= 0 else 0)
