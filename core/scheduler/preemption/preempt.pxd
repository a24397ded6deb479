# Preemption, by whole plan only. A job that has reservations ahead of it may claim only what they can spare for good.

from libc.stdint cimport int64_t

from gangsched._core.scheduler.cycle_state cimport Cycle
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.quota.standing cimport Tier

# Returns whether the job now has a claim, or turned out to need no victim and has started. A job that is entitled to
# its guarantee comes with the allowance that keeps it so. The blocked jobs before it must have their reservations.
cdef int preempt(Cycle* cycle, int slot, Tier entitled, const Allowance* within) except -1 nogil

# What a gang of some priority, or of a lower one, could at most get by preemption, unless it reclaims: how many whole
# nodes, and whether any victim is of use. The last two are for a job that outranks no job of its own tree.
ctypedef struct Reach:
    int64_t nodes
    bint any
    int64_t borrowed
    bint any_borrowed

cdef int find_reach(Cycle* cycle, int priority, Reach* out) except -1 nogil
