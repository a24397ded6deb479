# The waiting jobs, as arrays for an order that is written in Python.

from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry

# Writes the scores that `score(now, columns)` returns. The columns can be read only during that call.
cdef score_with(score, const JobTable* table, const Entry* entries, Py_ssize_t count, double* out)
