# What one pass over the queue knows so far.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX

from gangsched._core.cluster.state cimport Availability, Plan
from gangsched._core.scheduler.job_table cimport Cause, Job, JobTable, Kind, idle_nodes
from gangsched._core.scheduler.queue.cursor cimport TeamShare
from gangsched._core.scheduler.queue.sorted_jobs cimport PARKED, BackfillFilter, Entry
from gangsched._core.scheduler.timeline.horizon cimport Sharing
from gangsched._core.scheduler.timeline.timeline cimport Timeline, open_timeline
from gangsched._core.support.arena cimport Top

ctypedef struct Cycle:
    JobTable* table
    Top floor  # The cluster's arena goes back to here after each job.

    # `soon` is the room once all that has been told to leave has left, less the claims. What is on offer is
    # the live room, or while there are claims, what that and `soon` both have. Each is built on need.
    Availability* availability
    Availability soon
    Availability offer

    Sharing ever_shared  # The table's, when it began.
    bint blocked  # Whether a job so far could fit, but not now.
    BackfillFilter filter  # What cannot start any more in this pass.
    bint ordered  # Whether `settle_order` has been called.
    const TeamShare* shares  # In a fair order: what each team used as the pass began.
    Py_ssize_t doubted_at  # The decisions made before the first refusal that was only a guess.
    Timeline timeline
    bint trailed  # Whether reservations have been made up to a later job in the queue, which was this one.
    Entry trail

cdef inline void open_cycle(Cycle* cycle, JobTable* table) noexcept nogil:
    cycle.table, cycle.floor, cycle.availability = table, table.state.arena.top, &table.state.availability
    cycle.filter = BackfillFilter(idle_nodes(table), PARKED, table.now, INFINITY, 0, 0)
    cycle.ever_shared = table.ever_shared
    cycle.soon.idle = cycle.offer.idle = NULL
    cycle.blocked, cycle.trailed, cycle.doubted_at = False, False, INT32_MAX
    cycle.ordered, cycle.shares = False, NULL
    open_timeline(&cycle.timeline, table)

# Works a fair or a multifactor order out. That must come before any decision, but can wait while there is none to make.
cdef int settle_order(Cycle* cycle) except -1 nogil

# Builds `soon`, if that has not been done, without any claims that were made before this pass.
cdef int foresee(Cycle* cycle) except -1 nogil

# After a job has been told to give these members up.
cdef int note_leaving(Cycle* cycle, const Job* job, const Plan* plan) except -1 nogil

# Brings `availability` and the filter up to date after a change to `soon`, or to which nodes are ready.
cdef int refresh_offer(Cycle* cycle) except -1 nogil

# Decides on a new allocation. `taken` is the part of it that was not held before.
cdef int grant(Cycle* cycle, int slot, Kind kind, Cause cause, const Plan* plan, const Plan* taken) except -1 nogil
