# The order of the queue by a user's scores, which may change from pass to pass.

from gangsched._core.scheduler.job_table cimport JobTable

# Sorts the queue. After an error, it is as it was.
cdef int rank_queue(JobTable* table) except -1 nogil
