# Chooses other victims than those of the lowest standing: those that lose the least work, or a user's choice. Only the
# order changes in which a trial takes the jobs that it may stop, and a lower tier still goes first.

from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.preemption.trial cimport Trial
from gangsched._core.scheduler.quota.standing cimport Tier

# `trial` has found victims. `fresh` is as it was before that.
cdef int choose_victims(Trial* trial, const Trial* fresh, Tier entitled) except -1 nogil

# What a running job would lose if it were stopped now, in seconds times GPUs, or else nodes.
cdef double work_at_stake(const JobTable* table, int slot) noexcept nogil
