# A claim is the room promised to a job for which others were stopped. No other job is offered it.

from gangsched._core.scheduler.cycle_state cimport Cycle
from gangsched._core.scheduler.job_table cimport Job

# Drops the claims that can no longer be met, and starts the jobs whose room has come free.
cdef int honour_claims(Cycle* cycle) except -1 nogil

# Counts a job's claim in `soon` and against its team (+1), or takes it out again (-1).
cdef int count_claim(Cycle* cycle, const Job* job, int sign) except -1 nogil

# A job need not wait for its claim if other room has come free, unless that could change its standing.
cdef int start_elsewhere(Cycle* cycle, int slot) except -1 nogil
