from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.quota.teams cimport Team


cdef class ScopesBase:
    cdef JobTable table
    cdef list pools  # The bitmaps of the meters.

cdef Team* team_at(ScopesBase owner, int team) except NULL
