# Moves the horizon. That answers most questions at a depth of 1 without a look at every running job.

from libc.stdint cimport uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.scheduler.job_table cimport JobTable, has_direct_placements

cdef inline bint may_use_horizon(const JobTable* table) noexcept nogil:
    return table.shortcuts and table.depth == 1 and not has_direct_placements(table)

cdef int move_horizon(JobTable* table, double time) except -1 nogil

# Moves it to the first time from now on at which a gang of one role fits, and returns whether there is one. `nodes`
# are all that the gang could use, and `idle` is how many of those are idle then.
cdef int seek_room(JobTable* table, Request* request, const uint64_t* nodes, int* idle) except -1 nogil
