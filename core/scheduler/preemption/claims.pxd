# A claim is the room promised to a job for which others were stopped. No other job is offered it.

from gangsched._core.scheduler.cycle_state cimport Cycle
from gangsched._core.scheduler.job_table cimport Job

# Drops the claims that can no longer be met, and starts the jobs whose room has come free.
cdef int honour_claims(Cycle* cycle) except -1 nogil

# Counts a job's claim in `soon` and against its team (+1), or takes it out again (-1).
cdef void count_claim(Cycle* cycle, const Job* job, int sign) noexcept nogil

# Whether a claim that is not counted fits what is left of its team's limit, or of its guarantee.
cdef bint is_covered(const Cycle* cycle, const Job* job, bint guaranteed) noexcept nogil
