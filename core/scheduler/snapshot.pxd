# A copy of a scheduler to try a future on. It shares the original's requests, so the two may be used only under the
# original cluster's lock.

from gangsched._core.cluster.state cimport State
from gangsched._core.scheduler.job_table cimport JobTable

# `state` has nothing placed, but its arrays are copies of those of the source's. After an error, `out` is fit to close.
cdef int copy_table(JobTable* out, State* state, const JobTable* source) except -1 nogil
