# Preemption, by whole plan only.

from gangsched._core.scheduler.cycle_state cimport Cycle
from gangsched._core.scheduler.quota.teams cimport Amounts

cdef enum:
    HOPELESS = 0
    CLAIMED = 1  # Victims have been told to leave, and the job has a claim on their room.
    COMING = 2  # It will fit once those already told to leave have left.
    STARTED = 3  # It turned out to need no victim.

cdef int preempt(Cycle* cycle, int slot, bint reclaim, const Amounts* allowed) except -1 nogil
