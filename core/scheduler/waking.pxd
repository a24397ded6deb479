# When a pass may decide something although the host has had no news.

from libc.math cimport INFINITY

from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry, SortedJobs, entry_at, place_after

cdef inline double first_after(const SortedJobs* jobs, double now) noexcept nogil:
    cdef const Entry* entry = entry_at(jobs, place_after(jobs, now)) if jobs.count else NULL
    return entry.key if entry != NULL else INFINITY

cdef inline double next_alarm(const JobTable* table, double now) noexcept nogil:
    """When a job next becomes eligible, or has run long enough to be preempted for one that waits."""
    cdef double time = first_after(&table.deferred, now)
    return min(time, first_after(&table.young, now)) if table.queue.count and table.preemption else time

# When reservations may next change by the passing of time alone, as running jobs outlast their estimates.
cdef double next_drift(const JobTable* table) noexcept nogil

# The earliest time at which a pass may decide anything, or infinity. It depends on the state alone.
cdef int find_wake(JobTable* table, double* out) except -1 nogil
