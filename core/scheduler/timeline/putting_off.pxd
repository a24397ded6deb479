# A reservation that cannot begin before a job would end does not bear on whether that job may start now, and nor does
# that start bear on it. So it can be put off, and most are never made.

from gangsched._core.scheduler.job_table cimport FAIR, JobTable, has_direct_placements, in_flux
from gangsched._core.scheduler.queue.cursor cimport QueueCursor
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry
from gangsched._core.scheduler.timeline.timeline cimport Timeline

cdef inline bint may_put_off(const Timeline* timeline) noexcept nogil:
    """Whether all nodes are counted, and no reservation could turn out to be a fence."""
    cdef const JobTable* table = timeline.table
    if timeline.everywhere == NULL or table.depth <= 1 or table.order == FAIR:
        return False
    return not (table.endless or table.limits or table.windows.count or in_flux(table) or has_direct_placements(table))

# Of the jobs from `entry` up to the one in `slot`, the first that might get a reservation which begins before `end`,
# or NULL. `rest` is just past that entry.
cdef const Entry* first_urgent(
    const Timeline* timeline, QueueCursor rest, const Entry* entry, int slot, double end
) noexcept nogil
