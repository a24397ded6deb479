# Jobs that may not start yet: they wait for other jobs to finish, or for a time. They are not in the queue.
#
# A job that waits for others is in no list. Each of those has a `Dependency` for it, which `finish` moves to
# JobTable.met. A job that waits only for a time, perhaps one long past, is in JobTable.deferred.

from gangsched._core.scheduler.job_table cimport Job, JobTable

# The first is for so many calls of the second, which then cannot fail. The job's terms said how many it awaits.
cdef int make_room_for_dependencies(JobTable* table, int count) except -1 nogil
cdef void add_dependency(JobTable* table, int slot, int awaited) noexcept nogil

cdef void meet_dependencies(JobTable* table, Job* finished) noexcept nogil

# At the start of a pass, queues the jobs that have become eligible. The pass then keeps or undoes that.
cdef int admit_eligible(JobTable* table) except -1 nogil
cdef void keep_admitted(JobTable* table) noexcept nogil
cdef void undo_admitted(JobTable* table) noexcept nogil
