# What a journal records of each change. appending.pxd says when to call these. A job is known by its serial.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t

from gangsched._core.cluster.state cimport Allocation, State
from gangsched._core.scheduler.job_table cimport JobTable
from gangsched._core.scheduler.news cimport Terms

cdef enum:
    STATE, SUBMITTED, UPDATED, STOPPED, FINISHED, NODES_FAILED, NODES_RECOVERED, PASSED, PLACED, RELEASED, CALLED

# How a job's name is written.
cdef enum:
    AS_INTEGER, AS_TEXT, AS_JSON

ctypedef struct Bytes:
    const char* data
    size_t length

ctypedef struct Submission:
    uint8_t form
    Bytes name
    Bytes gang
    Bytes category
    const int32_t* awaited  # Slots, as many as Terms.awaited.

ctypedef packed struct RecordedTerms:
    double estimate
    double submitted
    double eligible
    int32_t priority
    int32_t team
    uint8_t preemptible
    uint8_t preempts
    uint8_t held

ctypedef packed struct RecordedPass:
    double now
    double settled_until
    uint64_t random
    int64_t commits
    int64_t passes
    int64_t attempts
    uint8_t decided
    uint8_t has_spares
    uint32_t decisions

cdef int record_submit(JobTable* table, const Terms* terms, const Submission* job) except -1 nogil
cdef int record_update(JobTable* table, int slot, const Terms* terms, double checkpointed) except -1 nogil
cdef int record_job(JobTable* table, uint8_t kind, int slot) except -1 nogil
cdef int record_nodes(JobTable* table, uint8_t kind, const uint64_t* nodes) except -1 nogil
cdef int record_pass(JobTable* table) except -1 nogil  # Before `keep_pass`.

# Of work that no scheduler placed. Entries may be NULL.
cdef int record_placed(State* state, Allocation** allocations, Py_ssize_t count) except -1 nogil
cdef int record_released(State* state, Allocation** allocations, Py_ssize_t count) except -1 nogil

# Records one that has just been placed, unless it is NULL. If that fails, the placement is taken back.
cdef int journal_placed(State* state, Allocation* allocation) except -1 nogil
