# The simulated host of a scheduler: it carries decisions out, and accounts for the time.

from libc.stdint cimport int64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Plan
from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.news cimport Terms
from gangsched._core.simulator.checkpoints cimport Costs, Spent
from gangsched._core.simulator.runs cimport Runs
from gangsched._core.simulator.speeds cimport Speeds
from gangsched._core.support.event_heap cimport Event, EventHeap

# An event's subject is one of these, plus EVENTS times a job's slot or a node.
cdef enum:
    FINISH, CONFIRM, RECOVER, UNCORDON, EVENTS

# A job that is interrupted so often in a row without reaching a checkpoint is given up.
cdef enum:
    MAX_FRUITLESS = 1000

ctypedef struct OpenRun:
    Py_ssize_t index  # In the record, or -1 if there is no such run.
    double start
    double weight

ctypedef struct Progress:
    double done  # The seconds of work, at full size and speed, that a checkpoint holds.
    OpenRun run
    OpenRun leaving  # Of what it has been told to give up.
    Costs costs  # These two are those of `run`, whatever the rules have become since.
    double speed
    double next_speed  # On the nodes that the present pass has given it.
    int64_t finish  # The serials of its events that still count.
    int64_t confirm
    int fruitless
    bint started

ctypedef struct Totals:
    int64_t finished
    int64_t abandoned
    int64_t repairs
    int64_t resizes
    int64_t preemptions
    int64_t failure_stops

# Weight times seconds. The last two are parts of what was lost.
ctypedef struct Accounts:
    Spent spent
    double lost_to_growth
    double lost_to_spanning

ctypedef struct Host:
    JobTable* table
    const double* runtime  # By row, which is each job's tag.
    const double* estimate
    Costs costs
    double grace
    int unit  # The resource in which runs are weighed.
    Progress* progress  # By slot.
    Py_ssize_t progress_capacity
    EventHeap heap
    Runs runs
    Accounts accounts
    Totals totals
    double held  # The weight of all open runs.
    double last_end
    Speeds speeds

# It fills in the estimate.
cdef int admit(Host* host, int64_t row, Request* request, Terms* terms) except -1 nogil

# What the scheduler is told of a job in the queue.
cdef double waiting_estimate(
    const Host* host, int64_t row, const Request* request, const Progress* progress
) noexcept nogil

# The table's `length_on`, for a host that has speeds by level.
cdef double length_on(void* host, int slot, const Plan* plan) noexcept nogil

# The table's `unsaved`.
cdef double unsaved(void* host, int slot) noexcept nogil

# The first may fail with nothing changed. The second keeps the pass, and acts on its decisions.
cdef int find_speeds(Host* host) except -1 nogil
cdef int carry_out(Host* host, double now) except -1 nogil

# A FINISH or a CONFIRM, which may have been overtaken.
cdef int handle(Host* host, Event event) except -1 nogil
cdef int confirm_now(Host* host, int slot, double now) except -1 nogil

# With the open runs so far, whose work counts as useful.
cdef Accounts accounts_at(const Host* host, double now) noexcept nogil
