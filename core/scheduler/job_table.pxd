# A scheduler's jobs, and every way in which one changes.
#
# A pass records each change as a decision that holds the job as it was. The pass is then kept or undone as a
# whole, and neither can fail. Until it is kept, the jobs that it started are still in the queue.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport kernels
from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport READY, Allocation, Plan, State
from gangsched._core.placement.query cimport Policy
from gangsched._core.scheduler.queue.sorted_jobs cimport BackfillFilter, Entry, SortedJobs
from gangsched._core.scheduler.quota.teams cimport Team

ctypedef enum Status:
    VACANT, WAITING, RUNNING, STOPPING

# CLAIM is not for the host: a waiting job has gained or lost its claim.
ctypedef enum Kind:
    START, STOP, RESIZE, REPAIR, CLAIM

ctypedef enum Cause:
    ROOM, FAILURE, PREEMPTION

ctypedef enum Order:
    FIFO, SHORTEST, FAIR, CUSTOM

# The depths that reserve nothing.
cdef enum:
    GREEDY = -1
    STRICT = 0

# A bitmap that knows its length, since the cluster may grow.
ctypedef struct Lost:
    int words
    uint64_t bits[1]

ctypedef struct Job:
    Request* request
    Allocation* allocation  # These two are charged, and the references are the cluster's.
    Allocation* surplus  # What it has been told to give up, until the host confirms that.
    Allocation* claim  # The room that others are being stopped to give it. It is not charged.
    Lost* lost  # The nodes that have failed under it, until that is dealt with.
    double estimate  # Infinite if there is none.
    double ends  # By its estimate, once it runs.
    double rank  # Its key in the queue.
    double since  # The time of the first pass that ranked it.
    int64_t serial
    int64_t tag  # The host's. In a vacant slot, the next vacant one.
    int64_t touched  # The last pass that changed it.
    int32_t priority
    int32_t team  # Or -1.
    Status status
    bint preemptible

ctypedef struct Decision:
    Kind kind
    Cause cause
    int job
    int64_t members_before
    Job before  # With references of its own to its allocation and its claim.

# Writes a score for each of the queue's entries.
ctypedef int (*ScoreQueue)(void* context, const Entry* entries, Py_ssize_t count, double* out) except -1 nogil

# How many jobs there are that a pass would have to look for.
ctypedef struct Census:
    int claiming
    int stopping
    int shrinking
    int damaged
    int undersized

ctypedef struct JobTable:
    State* state
    Policy policy
    int depth  # How many blocked jobs get a reservation.
    bint preemption
    bint preflight
    Order order
    ScoreQueue score_queue
    void* order_context
    int spares
    const uint64_t* spare_nodes  # Those from which spares come, or NULL for any.

    Job* jobs
    Py_ssize_t job_capacity
    int slots  # Jobs from here on have never been used.
    int vacant  # The first vacant slot below that, or -1.
    int64_t serial
    SortedJobs queue
    SortedJobs running  # All that hold room, by estimated end.
    Census census
    bint ever_shared  # Whether copies of the room need columns.
    int64_t lowest  # No preemptible job that runs has a lower priority.
    Team* teams
    Py_ssize_t team_count
    Py_ssize_t team_capacity
    bint quotas
    double served

    Decision* decisions
    Py_ssize_t decision_count
    Py_ssize_t decision_capacity
    Allocation* unused[2]
    uint64_t random_before
    int64_t commits_before
    uint64_t* spares_before
    Py_ssize_t spares_capacity
    bint spares_changed
    double now
    # A pass has nothing to do while State.changes is `seen` and the time is before `review`.
    int64_t seen
    double review
    # The last pass's filter also rules out new jobs, up to a priority. If such jobs are the only news, `seen` is
    # `sifted(table)`.
    int64_t filter_priority
    BackfillFilter filter
    int idle  # The ready nodes that were, when State.changes was `counted`.
    int64_t counted
    int64_t compiled  # Counts changes to jobs' requests, from 1.
    bint again  # Whether the last pass left something for another.
    int64_t passes
    int64_t attempts

cdef inline Entry queue_entry(const JobTable* table, int slot) noexcept nogil:
    cdef const Job* job = &table.jobs[slot]
    return Entry(job.rank, job.serial, job.estimate, job.priority, slot, job.request.whole_nodes, job.team)

cdef inline Entry running_entry(const JobTable* table, int slot) noexcept nogil:
    return Entry(table.jobs[slot].ends, table.jobs[slot].serial, 0, 0, slot, 0, 0)

cdef inline double first_rank(const JobTable* table, double estimate, int team) noexcept nogil:
    """A fair queue is kept by team, and put in order as it is read."""
    return (
        0 if table.order == FIFO else estimate if table.order == SHORTEST else team if table.order == FAIR else INFINITY
    )

cdef inline int idle_nodes(JobTable* table) noexcept nogil:
    cdef State* state = table.state
    if table.counted != state.changes:
        table.idle, table.counted = (
            kernels.count(state.marks[<int>READY], state.availability.idle, state.words), state.changes
        )
    return table.idle

cdef inline int64_t sifted(const JobTable* table) noexcept nogil:
    return -2 - table.state.changes

cdef inline Team* team_of(const JobTable* table, const Job* job) noexcept nogil:
    return &table.teams[job.team] if job.team >= 0 else NULL

cdef void open_table(JobTable* table, State* state, int depth) noexcept nogil

# What still runs stays placed, and is then the cluster's to release.
cdef void close_table(JobTable* table) noexcept nogil

# Returns the index of a new team with no quota.
cdef int add_team(JobTable* table) except -1 nogil

# Adds up each team's usage again, after nodes' capacities have changed.
cdef void recount(JobTable* table) noexcept nogil

# What the host does. `submit` returns the job's slot. `confirm` is for a job that is stopping or shrinking.
cdef int submit(
    JobTable* table, Request* request, double estimate, int priority, int team, bint preemptible, int64_t tag
) except -1 nogil
cdef void finish(JobTable* table, int slot) noexcept nogil
cdef int confirm(JobTable* table, int slot) except -1 nogil
cdef int retime(JobTable* table, int slot, double ends) except -1 nogil
cdef int fail_nodes(JobTable* table, const uint64_t* nodes) except -1 nogil
cdef int recover_nodes(JobTable* table, const uint64_t* nodes) except -1 nogil

# Enters a job in any state, with allocations that are charged and no other job's. It takes over `job.lost` if it
# succeeds.
cdef int reinstate(JobTable* table, Job job) except -1 nogil

# What a pass does. `plan` is the new allocation, or the claim; it is NULL for a STOP, or to drop a claim.
cdef int decide(
    JobTable* table, int slot, Kind kind, Cause cause, const Plan* plan, const Plan* surplus
) except -1 nogil
cdef int set_spares(JobTable* table, const uint64_t* nodes) except -1 nogil
cdef void keep_pass(JobTable* table) noexcept nogil
cdef void undo_pass(JobTable* table) noexcept nogil

# The slots of the jobs in a list that pass a test, by falling priority and then oldest first. It is in the arena.
ctypedef bint (*Test)(const Job* job) noexcept nogil
cdef int list_jobs(JobTable* table, const SortedJobs* jobs, Test test, int32_t** out) except -1 nogil
