# What a scheduler would do if no job came, each ran for exactly its estimate, and the host confirmed stops at once.

from gangsched._core.scheduler.job_table cimport JobTable

# Writes for each slot the time at which its job would next start, or infinity. It uses the table and its cluster up.
#
# If the reservations are not themselves the answer, it plays the queue forward with no more than `depth` of them.
# It returns whether that was fewer than the table's.
cdef int forecast(JobTable* table, double now, int depth, double* starts) except -1 nogil
