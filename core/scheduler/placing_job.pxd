# What a policy may learn from the scheduler while it chooses a job's nodes.

from gangsched._core.cluster.state cimport Availability
from gangsched._core.placement.query cimport Holding, Placing, Query, query_for
from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry

cdef bint next_holding(const Placing* placing, Holding* holding) noexcept nogil

cdef inline Query query_of_job(JobTable* table, int slot, const Availability* availability) noexcept nogil:
    """With the scheduler's policy. It lasts until the next such query."""
    cdef Query query = query_for(table.state, table.jobs[slot].request, availability, &table.policy)
    table.placing, query.placing = Placing(table, slot, next_holding), &table.placing
    return query

# By node: when all that holds it is expected to have ended, or now. `out` has room for all.
cdef int find_free_times(JobTable* table, double* out) except -1 nogil

cdef inline bint waits_beside(const JobTable* table, const Entry* entry, int slot) noexcept nogil:
    """Whether an entry of the queue is of another job, which this pass has not started."""
    return entry.job != slot and table.jobs[entry.job].allocation == NULL

# Copies of those, by priority and then age, in the cluster's arena. Returns how many.
cdef int list_waiting(JobTable* table, int slot, Entry** out) except -1 nogil
