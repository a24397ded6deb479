# What a pass changes. It records each change as a decision that holds the job as it was. The pass is then kept or
# undone as a whole, and neither can fail. Until it is kept, the jobs that it started are still in the queue.

from libc.stdint cimport uint64_t

from gangsched._core.cluster.state cimport Plan
from gangsched._core.scheduler.job_table cimport Cause, JobTable, Kind

cdef inline void begin_pass(JobTable* table, double now) noexcept nogil:
    table.log.now, table.log.random, table.log.commits = table.now, table.policy.random, table.state.commits
    table.now, table.again, table.passing = now, False, True

# `plan` is the new allocation, or the claim; it is NULL for a STOP, or to drop a claim.
cdef int decide(
    JobTable* table, int slot, Kind kind, Cause cause, const Plan* plan, const Plan* surplus
) except -1 nogil
cdef int set_spares(JobTable* table, const uint64_t* nodes) except -1 nogil

# `keep_pass` leaves the decisions where they are, but not their count or the allocations that they name.
# `undo_pass` does nothing between passes.
cdef void keep_pass(JobTable* table) noexcept nogil
cdef void undo_pass(JobTable* table) noexcept nogil
