# Copies of a scheduler. For both kinds, the new cluster has nothing placed, but its arrays are copies of those of the
# source's. After an error, `out` is fit to close.

from gangsched._core.cluster.state cimport State
from gangsched._core.scheduler.job_table cimport JobTable

# To try a future on. It shares the original's requests, so the two may be used only under the original cluster's lock.
cdef int copy_table(JobTable* out, State* state, const JobTable* source) except -1 nogil

# Gives a table that has rules of its own, and no jobs, the source's jobs in the same slots. All must be dated. The
# caller then gives each job a request and a team, and calls `relist`.
cdef int graft_table(JobTable* out, const JobTable* source) except -1 nogil

cdef void* duplicate(const void* source, size_t size) except NULL nogil
