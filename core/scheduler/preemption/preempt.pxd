# Preemption, by whole plan only. A job that has reservations ahead of it may claim only what they can spare for good.

from libc.stdint cimport int64_t

from gangsched._core.scheduler.cycle_state cimport Cycle
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.quota.standing cimport Tier

# Returns whether the job now has a claim, or turned out to need no victim and has started. A job that is entitled to
# its guarantee comes with the allowance that keeps it so. The blocked jobs before it must have their reservations.
cdef int preempt(Cycle* cycle, int slot, Tier entitled, Allowance* allowance) except -1 nogil

# No gang of this priority or a lower one could get more whole nodes by preemption, unless it reclaims.
cdef int64_t nodes_within_reach(Cycle* cycle, int priority) except -1 nogil
