# Whom a job may stop or shrink.
#
# A team's running jobs, by falling priority and then oldest first, are protected from other teams for as long
# as they fit its guarantee. So a job that another team stops is never itself within a guarantee, and cannot
# take its room back: no two jobs stop each other for ever.
#
# Nor may three: a job that borrows leaves alone those of its own team that would still fit the guarantee beside
# it. They would take room back from a third job, which could then stop the borrower.

from libc.stdint cimport int64_t

from gangsched._core.scheduler.cycle_state cimport Cycle
from gangsched._core.scheduler.repair.segments cimport Segments

ctypedef struct Victim:
    int slot
    int64_t protected  # The members that it keeps whatever happens.
    bint stopped
    Segments segments  # Only if it could shrink.

# Most precious first. A job within its team's guarantee may `reclaim` from other teams' jobs of any priority.
# The list may be empty if all of them would not be enough. `cycle.soon` must have been built.
cdef int list_victims(Cycle* cycle, int slot, bint reclaim, Victim** out) except -1 nogil
