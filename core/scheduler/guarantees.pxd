# The waiting jobs that are entitled to a guarantee go ahead of the queue, in its order, and may reclaim.
#
# They pass the earlier jobs of their team, too, until one of those is overdue: a job that was submitted after it has
# run and finished. An overdue job that would fit the guarantee alone then keeps its team's later jobs in the queue,
# and one that is entitled but finds no room gets its reservation here, so that it binds other entitled jobs.

from gangsched._core.scheduler.cycle_state cimport Cycle
from gangsched._core.scheduler.job_table cimport JobTable

cdef int serve_guarantees(Cycle* cycle) except -1 nogil

# Whether a job that waits fits a guarantee beside what that team uses.
cdef bint has_entitled_job(const JobTable* table) noexcept nogil
