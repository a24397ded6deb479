# EASY backfill: the first blocked job is promised room, not particular nodes, at the earliest time that the
# estimates allow. A job that has outrun its estimate is taken to end now.

from gangsched._core.cluster.state cimport Plan
from gangsched._core.placement.query cimport Query
from gangsched._core.scheduler.cycle_state cimport Cycle
from gangsched._core.scheduler.quota.teams cimport Amounts

# Sets `shadow`, or fences the head's nodes off if its start cannot be timed.
cdef int time_head(Cycle* cycle) except -1 nogil

# Plans a job that will still run at `shadow`, so that the head can start then. If it FITS, it must be started.
cdef int plan_past_shadow(Cycle* cycle, Query* query, const Amounts* allowed, Plan* out) except -1 nogil
