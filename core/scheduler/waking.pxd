# When a pass may decide something although the host has had no news.

from gangsched._core.scheduler.job_table cimport JobTable

# When reservations may next change by the passing of time alone, as running jobs outlast their estimates.
cdef double next_drift(const JobTable* table) noexcept nogil

# The earliest time at which a pass may decide anything, or infinity. It depends on the state alone.
cdef int find_wake(JobTable* table, double* out) except -1 nogil
