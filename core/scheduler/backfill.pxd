# The queue, in its order. Each job starts if it can, or else preempts if it can, or else is blocked and may get a
# reservation that binds the jobs after it. "none", "easy" and "conservative" are depths of 0, 1 and any number.

from gangsched._core.scheduler.cycle_state cimport Cycle
from gangsched._core.scheduler.job_table cimport Job, JobTable
from gangsched._core.scheduler.queue.sorted_jobs cimport Place

cdef int serve_queue(Cycle* cycle) except -1 nogil

# Carries a pass that has been blocked on, to the jobs from that place.
cdef int serve_appended(Cycle* cycle, Place first) except -1 nogil

# For a job that is left waiting. Returns whether it is blocked, and does not wait aside.
cdef int leave_waiting(Cycle* cycle, int slot) except -1 nogil

cdef inline bint may_preempt(const JobTable* table, const Job* job) noexcept nogil:
    return table.preemption and job.preempts
