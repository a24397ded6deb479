# What is free from when to when, by the estimates of the running jobs and the reservations of blocked ones. A job
# that has outrun its estimate is taken to end now.
#
# A reservation takes one of four forms:
#   counted   A gang of plain whole nodes reserves a number of the nodes of a pool.
#   floating  At a depth of 1, any other gang reserves its room at one time, on whatever nodes.
#   bound     At a greater depth, any other gang reserves particular nodes, for this pass.
#   a fence   A gang whose start cannot be foreseen keeps later jobs off all that it could use.
# At a depth of 1 no two reservations share a node, and each lasts only for the instant of its start.
#
# A timeline lasts for as long as the only news is of jobs that join the end of the queue. horizon.pxd has the part
# that lasts through any news.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from gangsched._core.bitmap.simd.kernels cimport kernels
from gangsched._core.cluster.state cimport Availability, Plan, State
from gangsched._core.scheduler.job_table cimport Job, JobTable
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.timeline.profile cimport Profile
from gangsched._core.scheduler.timeline.windows cimport after

cdef enum:
    SHORTAGES = 37  # Modulo this prime, all powers of two differ.

# A time at which a pool has fewer than so many `nodes` to spare; and the earliest start that was last found for so many
# as were `asked`, for so many `seconds`. Both stay so, as a timeline only fills up.
ctypedef struct Shortage:
    int nodes
    int asked
    double time
    double seconds
    double start

# No two pools share a node.
ctypedef struct Pool:
    const uint64_t* nodes
    int size
    Profile spare  # Its idle nodes, less the counted reservations, of which the earliest begins at `first`.
    double first
    Shortage* shortages  # Or NULL.
    Profile gpus  # If it has steps: no fewer than the GPUs that are free in it, less those of all reservations.
    Pool* next

ctypedef struct Reservation:
    int job
    const uint64_t* nodes  # All that the job could use.
    const Allowance* allowance  # Or NULL.
    bint leads  # Whether no earlier reservation shares a node with it.
    double start  # NaN until it is timed, and infinite for a fence.
    double end
    double opens  # Until then the running jobs and the earlier reservations surely leave it too little room.
    Plan plan  # If it is bound.
    int64_t* left  # If that plan shares nodes: for each of them in turn, what is free of each resource at `start`.
    Availability future  # If it floats: the room at `start`, and the nodes that windows leave it, or NULL for all.
    const uint64_t* open
    bint borrows  # Whether `future` is the horizon's room. No other reservation can then exist to move that.
    Reservation* earlier
    Reservation* next  # Among those that are yet to be timed, that float, or that are bound.

# What happens to a plan. At one time, they come in this order.
ctypedef enum Happening:
    ENDS, LAPSES, BEGINS  # The first is for one that runs, and the others are for a bound reservation.

ctypedef struct Change:
    double time
    Happening what
    const Plan* plan

cdef inline const Reservation* bound_of(const Change* change) noexcept nogil:
    """The reservation that begins or lapses."""
    return <const Reservation*>(<const char*>change.plan - <size_t>&(<Reservation*>NULL).plan)

# The reservations that could use exactly these nodes.
ctypedef struct Rivals:
    const uint64_t* nodes
    int count
    Rivals* next

ctypedef struct Timeline:
    JobTable* table
    const Availability* soon  # The room once those that were told to leave have left, if there are any.
    int64_t first_version  # No other timeline of the cluster has the versions from this one to `version`.
    int64_t version
    bint timed  # Whether anything rests on the estimates.
    double earliest  # The first and the last start of a reservation that is not a fence.
    double latest

    Reservation* newest
    Reservation* untimed
    Reservation* floating
    Reservation* bound
    Pool* pools
    Pool* everywhere  # The pool of all ready nodes, if there is one.
    Rivals* rivals
    int everywhere_count  # The reservations that could use any ready node.
    bint all_everywhere

    # These bitmaps are NULL while they would be empty.
    uint64_t* reserved  # What any reservation could use.
    uint64_t* unsettled  # Where what is free depends on when the host confirms a stop.
    uint64_t* unfenced  # Unlike the others, NULL for all nodes. It binds jobs that take any of `fenced_resources`.
    uint64_t fenced_resources
    uint64_t* vacated  # The nodes that no running job holds beyond `vacated_time`.
    double vacated_time
    Availability was  # Which nodes were idle and shared when the first job was blocked, at a depth above 1.

    Change* changes  # By time. They are listed when they are first needed.
    int change_count
    int change_capacity
    bint listed
    Availability swept  # Unless its `idle` is NULL: the room after the first `swept_to` changes.
    int swept_to

cdef inline void renew(Timeline* timeline) noexcept nogil:
    timeline.table.state.versions += 1
    timeline.version = timeline.table.state.versions

cdef inline void open_timeline(Timeline* timeline, JobTable* table) noexcept nogil:
    memset(timeline, 0, sizeof(Timeline))
    table.state.versions += 2
    timeline.table, timeline.first_version, timeline.version = table, table.state.versions - 1, table.state.versions
    timeline.earliest, timeline.latest = INFINITY, -INFINITY

cdef inline double span_end(const Timeline* timeline, double start, double end) noexcept nogil:
    """At a depth of 1, a job that takes no time is gone before any reservation begins."""
    return end if timeline.table.depth == 1 else after(start, end)

cdef inline bint meet(const State* state, const uint64_t* a, const uint64_t* b) noexcept nogil:
    return a != NULL and b != NULL and kernels.count(a, b, state.words) > 0

# Adds nodes to one of the timeline's bitmaps.
cdef int add_to(Timeline* timeline, uint64_t** bitmap, const uint64_t* nodes) except -1 nogil

cdef int list_changes(Timeline* timeline) except -1 nogil
cdef void apply_change(const State* state, Availability* room, const Change* change, bint forward) noexcept nogil
cdef int add_change(Timeline* timeline, Change change) except -1 nogil

# The nodes that no running job holds beyond a time. The bitmap lasts until the next call.
cdef const uint64_t* vacated_by(Timeline* timeline, double time) except NULL nogil

# After a job that had the plan `before` has been told to shrink.
cdef int note_shrink(Timeline* timeline, const Plan* before, const Job* job) except -1 nogil
