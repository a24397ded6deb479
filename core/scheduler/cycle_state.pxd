# What one pass over the queue knows so far.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Availability, Plan
from gangsched._core.cluster.usage cimport Total
from gangsched._core.scheduler.job_table cimport Cause, Job, JobTable, Kind, idle_nodes
from gangsched._core.scheduler.queue.sorted_jobs cimport BackfillFilter
from gangsched._core.scheduler.quota.teams cimport Amounts
from gangsched._core.support.arena cimport Top

cdef enum:
    REFUSALS = 32

ctypedef struct Cycle:
    JobTable* table
    Top floor  # The arena below this is kept until the pass ends.

    # `soon` is the room once all that has been told to leave has left, less the claims. What is on offer is
    # the live room, or while there are claims, what that and `soon` both have. Each is built on need.
    Availability* availability
    Availability soon
    Availability offer
    bint columns  # Whether those two have them.

    bint blocked  # Whether a job so far could fit, but not now.
    const Job* first  # The first that was, and its request.
    Request* head

    # Once a job is blocked, what it rules out stays out. Under EASY, its `shadow` is the head's start.
    BackfillFilter filter
    const Total* shares  # In a fair order: what each team used as the pass began.

    # Jobs that take any of `fenced_resources` may use only `allowed` nodes.
    uint64_t* allowed
    uint64_t fenced_resources

    # Reservations are worked out only when a later job fits.
    bint timed
    bint untimed  # The first waits for the host to confirm a stop, which may be at any time.
    int extra  # If the head is plain: the nodes that it can spare at `shadow`.
    Availability future  # The room at `shadow`, unless counting has been enough and its `idle` is NULL.
    bint future_columns
    const Request* held_back  # The last that could not outlast `shadow`, as like jobs often come together.
    const Request* refused[REFUSALS]  # Others that could not, while nothing has changed since `refused_at`.
    int refusals
    Py_ssize_t refused_at
    Py_ssize_t doubted_at  # The decisions made before the first such refusal that was only a guess.
    void* timeline  # In place of those, for more than one reservation.

cdef inline void open_cycle(Cycle* cycle, JobTable* table) noexcept nogil:
    cycle.table, cycle.floor, cycle.availability = table, table.state.arena.top, &table.state.availability
    cycle.filter = BackfillFilter(idle_nodes(table), INT32_MAX, table.now, INFINITY)
    cycle.soon.idle = cycle.offer.idle = cycle.future.idle = cycle.allowed = NULL
    cycle.blocked = cycle.timed = cycle.untimed = cycle.future_columns = False
    cycle.refused_at, cycle.doubted_at = -1, INT32_MAX
    cycle.fenced_resources, cycle.timeline, cycle.held_back = 0, NULL, NULL

# Takes back what the last pass promised to teams.
cdef void forget_promises(JobTable* table) noexcept nogil

# Builds `soon`, if that has not been done, without any claims that were made before this pass.
cdef int foresee(Cycle* cycle) except -1 nogil

# Brings `availability` and `free` up to date after a change to `soon`, or to which nodes are ready.
cdef int refresh_offer(Cycle* cycle) except -1 nogil

# Decides on a new allocation. `taken` is the part of it that was not held before.
cdef int grant(Cycle* cycle, int slot, Kind kind, Cause cause, const Plan* plan, const Plan* taken) except -1 nogil

# What the job's team may still take, in `space`, or NULL if there is no bound.
cdef Amounts* allowance_of(const Cycle* cycle, const Job* job, bint guaranteed, Amounts* space) noexcept nogil
cdef bint within_limit(const Cycle* cycle, const Job* job) noexcept nogil

# Keeps the team's later jobs from using up the limit that this one will need.
cdef void promise(Cycle* cycle, const Job* job) noexcept nogil

# Keeps later jobs off all that the request could use.
cdef int fence_off(Cycle* cycle, const Request* request) except -1 nogil
