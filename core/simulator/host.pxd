# The simulated host of a scheduler: it carries decisions out, and accounts for the time.

from libc.stdint cimport int64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.news cimport Terms
from gangsched._core.simulator.checkpoints cimport Costs, Spent
from gangsched._core.simulator.runs cimport Runs
from gangsched._core.support.event_heap cimport Event, EventHeap

# An event's subject is one of these, plus EVENTS times a job's slot or a node.
cdef enum:
    FINISH, CONFIRM, RECOVER, UNCORDON, EVENTS

# A job that is interrupted so often in a row without reaching a checkpoint is given up.
cdef enum:
    MAX_FRUITLESS = 1000

ctypedef struct Progress:
    double done  # The seconds of work at full size that a checkpoint holds.
    double restart  # Of this run.
    Py_ssize_t run  # This run, and the run of what it has been told to give up; or -1.
    Py_ssize_t leaving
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

ctypedef struct Host:
    JobTable* table
    const double* runtime  # By row, which is each job's tag.
    const double* estimate
    Costs costs
    int unit  # The resource in which runs are weighed.
    Progress* progress  # By slot.
    Py_ssize_t progress_capacity
    EventHeap heap
    Runs runs
    Spent spent
    double lost_to_growth  # A part of what was lost.
    Totals totals
    double held  # The weight of all open runs.
    double last_end

# It fills in the estimate.
cdef int admit(Host* host, int64_t row, Request* request, Terms* terms) except -1 nogil

# Keeps the pass, and acts on its decisions.
cdef int carry_out(Host* host, double now) except -1 nogil

# A FINISH or a CONFIRM, which may have been overtaken.
cdef int handle(Host* host, Event event) except -1 nogil
cdef int confirm_now(Host* host, int slot, double now) except -1 nogil
