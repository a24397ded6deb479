# A scheduler's jobs, and the lists and totals that follow from them. news.pxd has the changes that the host makes,
# and undo_log.pxd those that a pass makes.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t

from gangsched._core.bitmap.simd.kernels cimport kernels
from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport READY, Allocation, Plan, State
from gangsched._core.placement.query cimport Placing, Policy
from gangsched._core.placement.whole_nodes cimport release_quickly
from gangsched._core.scheduler.queue.fair_tree cimport FairTree
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry, SortedJobs, insert, make_room, remove
from gangsched._core.scheduler.quota.meters cimport Meters
from gangsched._core.scheduler.quota.teams cimport Category, Scopes, Team
from gangsched._core.scheduler.timeline.horizon cimport Horizon, Sharing, is_beyond, shift
from gangsched._core.scheduler.timeline.windows cimport Windows
from gangsched._core.support.arena cimport Arena
from gangsched._core.support.interrupt cimport Patience

ctypedef enum Status:
    VACANT, WAITING, RUNNING, STOPPING

# CLAIM is not for the host: a waiting job has gained or lost its claim.
ctypedef enum Kind:
    START, STOP, RESIZE, REPAIR, CLAIM

ctypedef enum Cause:
    ROOM, FAILURE, PREEMPTION

# From FAIR on, an order can change from pass to pass. From CUSTOM on, the key of a job in the queue is its score.
ctypedef enum Order:
    FIFO, SHORTEST, FAIR, CUSTOM, MULTIFACTOR

# Why a job that waits is not in the queue.
cdef enum:
    HELD = 1
    INELIGIBLE = 2

ctypedef enum Victims:
    LOWEST, LEAST_LOST, CHOSEN

# The depths that reserve nothing, and the one that reserves for all.
cdef enum:
    GREEDY = -1
    STRICT = 0
    CONSERVATIVE = 0x7fffffff

cdef enum:
    KINDS = 64

# The gangs that are not plain, as far as there is room, and how many jobs have each.
ctypedef struct Kinds:
    const Request* requests[KINDS]
    int jobs[KINDS]
    uint64_t used

# A bitmap that knows its length, since the cluster may grow.
ctypedef struct Lost:
    int words
    uint64_t bits[1]

# A job's place in a list that runs through the slots, in no order, and ends with -1.
ctypedef struct Links:
    int32_t previous
    int32_t next

# That a job waits for another to finish. The job may have been cancelled since, and its slot taken.
ctypedef struct Dependency:
    int64_t serial
    int32_t job
    int32_t next  # Or -1.

# Of a multifactor order.
ctypedef struct Weights:
    double age
    double fair_share
    double size
    double max_age
    bint favor_small
    int cpu  # The resource, or -1.
    int nodes  # The cluster's.

ctypedef struct Job:
    Request* request
    Allocation* allocation  # These two are charged, and the references are the cluster's.
    Allocation* surplus  # What it has been told to give up, until the host confirms that.
    Allocation* claim  # The room that others are being stopped to give it. It is not charged.
    Lost* lost  # The nodes that have failed under it, until that is dealt with.
    double estimate  # Infinite if there is none.
    double submitted  # With `serial`, its age.
    double started
    double checkpointed  # When it last saved its work, as far as the host has said; or minus infinity.
    double ends  # By its estimate, once it runs.
    double eligible  # It may not start before this time. Minus infinity if there is none.
    double bonus  # The part of its multifactor score that does not change with time, or NaN until that is needed.
    double rank  # Its key in the queue.
    int64_t serial
    int64_t tag  # The host's. In a vacant slot, the next vacant one.
    int64_t touched  # The last cycle that changed it.
    int64_t passed  # The last cycle that left it waiting.
    int32_t priority
    int32_t team  # Or -1.
    int32_t category  # Or -1.
    int32_t awaited  # The jobs that must finish first.
    int32_t dependents  # The first Dependency on it, or -1.
    Links in_team
    Links in_census
    int32_t undated  # Its place in JobTable.undated, or -1.
    int32_t protected  # With `tier`, as standing.pxd last found them.
    uint8_t tier
    uint8_t kind  # Its place in JobTable.kinds, or KINDS.
    uint8_t status
    uint8_t preemptible
    uint8_t preempts
    uint8_t aside  # HELD, INELIGIBLE or both. Then it is not in the queue, even if it waits.
    uint8_t dependent  # Whether it is ineligible and has had dependencies.

ctypedef struct Decision:
    Kind kind
    Cause cause
    int job
    int64_t members_before
    Allocation* made[2]  # Its new allocation or claim, and its new surplus. Either may be NULL.
    Job before  # With references of its own to its allocation and its claim.

# What a pass has changed so far.
ctypedef struct UndoLog:
    Decision* decisions
    Py_ssize_t count
    Py_ssize_t capacity
    Allocation* unused[2]
    double now
    uint64_t random
    int64_t commits
    uint64_t* spares
    Py_ssize_t spares_capacity
    bint spares_changed

# Writes a score for each of the queue's entries.
ctypedef int (*ScoreQueue)(void* context, const Entry* entries, Py_ssize_t count, double* out) except -1 nogil

# How long a waiting job is expected to run on these nodes. It is never more than its estimate.
ctypedef double (*LengthOn)(void* host, int slot, const Plan* plan) noexcept nogil

# The seconds since a running job's last checkpoint.
ctypedef double (*Unsaved)(void* host, int slot) noexcept nogil

# The jobs that a pass would otherwise have to look for: a list of them all, and how many there are of each kind.
ctypedef struct Census:
    int32_t first
    int claiming
    int stopping
    int shrinking
    int damaged
    int undersized
    int oversized  # Above their minimum.

ctypedef struct JobTable:
    State* state
    Policy policy
    int depth  # How many blocked jobs that compete for a node get a reservation.
    bint preemption
    bint preflight
    bint growth
    bint shortcuts  # Without them the decisions are the same, only slower. Tests run both ways.
    Order order
    ScoreQueue score_queue
    Victims victims
    ScoreQueue score_victims
    void* order_context  # For those two: the scheduler, as Python has it.
    Placing placing
    Unsaved unsaved  # Or NULL, for a host that says when jobs have checkpointed.
    LengthOn length_on  # Or NULL, if the nodes make no difference.
    void* host
    double default_estimate
    double min_runtime  # Before a job may be preempted.
    int gpu  # The resource that counts GPUs, or -1.
    int spares
    int64_t spares_full  # State.health when the pool was last found to be full.
    const uint64_t* spare_nodes  # Those from which spares come, or NULL for any.
    Windows windows

    Job* jobs
    Py_ssize_t job_capacity
    int slots  # Jobs from here on have never been used.
    int vacant  # The first vacant slot below that, or -1.
    int64_t serial
    int64_t newest_finished  # The highest serial of a job that has run and finished. Older jobs are overdue.
    SortedJobs queue
    SortedJobs running  # All that hold room, by estimated end.
    SortedJobs preemptible  # Those of them that are, by priority and age, from the first time that this is needed.
    bint lists_preemptible
    SortedJobs young  # If there is a `min_runtime`: those that are preemptible, by when they will have run for it.
    SortedJobs deferred  # The ineligible jobs that await no other, by time.
    int admitted  # How many of those this pass has queued.
    Dependency* dependencies
    Py_ssize_t dependency_count
    Py_ssize_t dependency_capacity
    int32_t vacant_dependency
    int32_t met  # The first of those on jobs that have finished since the last pass, or -1.
    Horizon horizon
    int64_t lowest  # No preemptible job that runs has a lower priority.
    int32_t* undated  # The jobs whose time of submission is that of the next pass.
    Py_ssize_t undated_count
    Py_ssize_t undated_capacity
    bint has_parked
    int64_t parked_at  # State.health when they were parked.
    Census census
    int endless  # The jobs that have no estimate.
    bint all_plain  # Whether every gang so far has been, but for `near`.
    Sharing ever_shared  # The most that any has needed. Copies of the room need columns for it.

    Team* teams
    Py_ssize_t team_count
    Py_ssize_t team_capacity
    Team* groups
    Py_ssize_t group_count
    Py_ssize_t group_capacity
    Category* categories
    Py_ssize_t category_count
    Py_ssize_t category_capacity
    int32_t owed  # The top of the first tree that may have a waiting job within a guarantee, or -1.
    bint quotas
    bint limits
    bint caps  # Whether any limit is on the number of jobs.
    bint rationed  # Whether any is on the jobs that backfill looks at.
    bint crosscut  # Whether any scope has jobs of several trees.
    bint weighted  # Whether any team has a parent or a weight.
    int64_t rankings  # These two number the uses of Team.counted and of Outlook.credit.
    int64_t trials
    double served

    UndoLog log
    Arena memory  # For what lasts as long as a pass.
    Patience patience
    double now
    # A pass has nothing to do while State.changes is `seen` and the time is before `review`.
    int64_t seen
    double review
    # While the only news is so many submits, the last pass may be carried on, if it has left its `cycle`.
    void* cycle
    int64_t settled
    int appended
    bint again  # Whether the last pass left something for another.
    bint decided  # Whether it decided anything.
    bint passing
    int idle  # The ready nodes that were, when State.changes was `counted`.
    int64_t counted
    int64_t compiled  # Counts changes to jobs' requests, from 1.
    int64_t news  # Counts what the host has told it.
    int64_t cycles  # Numbers the passes, from 1.
    int64_t passes
    int64_t attempts
    Kinds kinds
    Weights weights
    FairTree tree
    Meters meters
    Team whole  # The cluster, as a scope.

cdef inline uint64_t kind_of(const Job* job) noexcept nogil:
    return <uint64_t>1 << job.kind if job.kind < KINDS else 0

cdef inline Entry queue_entry(const JobTable* table, int slot) noexcept nogil:
    cdef const Job* job = &table.jobs[slot]
    return Entry(
        job.rank, job.submitted, job.serial, job.estimate, kind_of(job), job.priority, slot, job.request.whole_nodes,
        job.team,
    )

cdef inline Entry running_entry(const JobTable* table, int slot) noexcept nogil:
    return Entry(table.jobs[slot].ends, 0, table.jobs[slot].serial, 0, 0, 0, slot, table.jobs[slot].request.size, 0)

cdef inline Entry standing_entry(const JobTable* table, int slot) noexcept nogil:
    cdef const Job* job = &table.jobs[slot]
    return Entry(0, job.submitted, job.serial, 0, 0, job.priority, slot, job.request.size, job.team)

cdef inline Entry deferred_entry(const JobTable* table, int slot) noexcept nogil:
    return Entry(table.jobs[slot].eligible, 0, table.jobs[slot].serial, 0, 0, 0, slot, 0, 0)

cdef inline Entry young_entry(const JobTable* table, int slot) noexcept nogil:
    return Entry(table.jobs[slot].started + table.min_runtime, 0, table.jobs[slot].serial, 0, 0, 0, slot, 0, 0)

cdef inline double first_rank(const JobTable* table, double estimate, int team) noexcept nogil:
    """A fair queue is kept by team, and put in order as it is read."""
    return (
        0 if table.order == FIFO else estimate if table.order == SHORTEST else team if table.order == FAIR else INFINITY
    )

cdef inline int idle_nodes(JobTable* table) noexcept nogil:
    cdef State* state = table.state
    if table.counted != state.changes or not table.shortcuts:
        table.idle = kernels.count(state.marks[<int>READY], state.availability.idle, state.words)
        table.counted = state.changes
    return table.idle

cdef inline double end_on(const JobTable* table, int slot, const Plan* plan) noexcept nogil:
    """Of a job that starts now."""
    return (
        table.now + (table.jobs[slot].estimate if table.length_on == NULL else table.length_on(table.host, slot, plan))
    )

cdef inline Team* team_of(const JobTable* table, const Job* job) noexcept nogil:
    return &table.teams[job.team] if job.team >= 0 else NULL

cdef inline Team* top_of(const JobTable* table, const Job* job) noexcept nogil:
    return &table.teams[table.teams[job.team].top]

cdef inline Team* parent_of(const JobTable* table, const Team* team) noexcept nogil:
    return &table.teams[team.parent] if team.parent >= 0 else NULL

cdef inline Team* above(const JobTable* table, int team, int depth) noexcept nogil:
    """The team itself, or the one above it, that has this depth; or NULL."""
    if team < 0 or table.teams[team].depth < depth:
        return NULL
    while table.teams[team].depth > depth:
        team = table.teams[team].parent
    return &table.teams[team]

cdef inline bint are_related(const JobTable* table, int team, int other) noexcept nogil:
    """Whether they are the same, or of one tree."""
    return team == other or (
        table.weighted and min(team, other) >= 0 and table.teams[team].top == table.teams[other].top
    )

cdef void list_scopes(JobTable* table, const Job* job, Scopes* out) noexcept nogil
cdef bint is_in_scope(const JobTable* table, const Job* job, const Team* scope) noexcept nogil

cdef inline void note_news(JobTable* table) noexcept nogil:
    table.seen, table.settled, table.news = -1, -1, table.news + 1

cdef inline bint is_open(const JobTable* table, const Job* job) noexcept nogil:
    """Whether it is in the queue, and this pass has yet to deal with it."""
    return job.status == WAITING and job.claim == NULL and job.passed != table.cycles

cdef inline bint is_overdue(const JobTable* table, const Job* job) noexcept nogil:
    return job.serial < table.newest_finished

cdef inline bint has_leavers(const JobTable* table) noexcept nogil:
    return table.census.stopping | table.census.shrinking != 0

cdef inline bint has_work(const JobTable* table) noexcept nogil:
    return (
        table.queue.count or table.census.damaged or table.census.undersized or table.spares or table.deferred.count
        or table.met >= 0
    )

cdef inline bint in_flux(const JobTable* table) noexcept nogil:
    return table.census.claiming | table.census.stopping | table.census.shrinking | table.census.damaged != 0

# After the job's gang has been compiled again.
cdef inline void change_request(JobTable* table, Job* job, Request* request) noexcept nogil:
    if job.kind < KINDS:
        table.kinds.requests[job.kind] = NULL  # The old one may be freed, so no other job joins this kind.
    job.request, job.bonus, table.compiled = request, NAN, table.compiled + 1

cdef void open_table(JobTable* table, State* state, int depth) noexcept nogil

# What still runs stays placed, and is then the cluster's to release.
cdef void close_table(JobTable* table) noexcept nogil

# Each returns the index of a new one with no quota.
cdef int add_team(JobTable* table) except -1 nogil
cdef int add_group(JobTable* table) except -1 nogil

# After a change to the nodes' capacities or to quotas.
cdef void recount(JobTable* table) noexcept nogil

# The halves of `tally` that a plain job of no team does without.
cdef void tally_in_census(JobTable* table, Job* job, int sign) noexcept nogil
cdef void tally_in_scopes(JobTable* table, Job* job, int sign) noexcept nogil

cdef inline void tally(JobTable* table, Job* job, int sign) noexcept nogil:
    """Every change to a job takes it out of the totals first, and puts it back afterwards."""
    table.endless += sign * (job.estimate == INFINITY)
    if job.allocation != NULL:
        if job.status == STOPPING or job.lost != NULL or job.request.min_size != job.request.size:
            tally_in_census(table, job, sign)
        if is_beyond(&table.horizon, job.ends):
            shift(&table.horizon, table.state, &job.allocation.plan, sign)
            if job.surplus != NULL:
                shift(&table.horizon, table.state, &job.surplus.plan, sign)
        if sign > 0 and job.priority < table.lowest and job.preemptible:
            table.lowest = job.priority
    elif job.claim != NULL:
        tally_in_census(table, job, sign)
    if job.team >= 0 or table.crosscut:
        tally_in_scopes(table, job, sign)

# The lists of jobs that hold room. The first must come before the second, which cannot fail.
cdef inline int make_room_to_run(JobTable* table) except -1 nogil:
    make_room(&table.running)
    if table.min_runtime:
        make_room(&table.young)
    return make_room(&table.preemptible) if table.lists_preemptible else 0

cdef inline void list_running(JobTable* table, int slot) noexcept nogil:
    insert(&table.running, running_entry(table, slot))
    if table.lists_preemptible and table.jobs[slot].preemptible:
        insert(&table.preemptible, standing_entry(table, slot))
    if table.min_runtime and table.jobs[slot].preemptible:
        insert(&table.young, young_entry(table, slot))

cdef inline void unlist_running(JobTable* table, int slot) noexcept nogil:
    remove(&table.running, running_entry(table, slot))
    if table.lists_preemptible and table.jobs[slot].preemptible:
        remove(&table.preemptible, standing_entry(table, slot))
    if table.min_runtime and table.jobs[slot].preemptible:
        remove(&table.young, young_entry(table, slot))

cdef inline void count_ahead(JobTable* table, const Plan* plan, int sign) noexcept nogil:
    """Before the plan is charged or released, which is one change. It saves counting the idle nodes again."""
    if table.counted == table.state.changes and table.state.ready == table.state.nodes and not plan.need_count:
        table.idle, table.counted = table.idle - sign * plan.members, table.counted + 1

cdef inline void let_go(JobTable* table, Allocation** allocation) noexcept nogil:
    if allocation[0] != NULL:
        count_ahead(table, &allocation[0].plan, -1)
        release_quickly(table.state, allocation[0])
        allocation[0] = NULL

# Those in the census that pass a test, of which there are at most `most`, by falling priority and then oldest first.
# The slots are in the table's memory.
ctypedef bint (*Test)(const Job* job) noexcept nogil
cdef int list_jobs(JobTable* table, Test test, int most, int32_t** out) except -1 nogil

cdef inline bint has_direct_placements(const JobTable* table) noexcept nogil:
    return table.state.allocation_count != table.running.count + table.census.shrinking
