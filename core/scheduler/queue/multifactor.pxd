# The order of the queue by a sum of weights times factors, as in Slurm. The scores follow from the state and the time
# alone, so the queue is sorted only when somebody is about to read it.

from gangsched._core.scheduler.job_table cimport MULTIFACTOR, JobTable

# Sorts the queue. No pass may have decided anything yet. After an error, the queue is as it was.
cdef int rank_by_factors(JobTable* table) except -1 nogil

cdef inline int rank_between_passes(JobTable* table) except -1 nogil:
    return rank_by_factors(table) if table.order == MULTIFACTOR and not table.passing else 0
