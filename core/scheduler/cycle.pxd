# One pass of the scheduler.

from gangsched._core.scheduler.job_table cimport JobTable

# Leaves its decisions in the undo log. The caller then calls `keep_pass`, or after any error `undo_pass`.
cdef int run_pass(JobTable* table, double now) except -1 nogil

# The same, for a pass that serves only the claims and then one waiting job, as `start_as_repair` does.
cdef int run_repair_pass(JobTable* table, int slot, double now) except -1 nogil
