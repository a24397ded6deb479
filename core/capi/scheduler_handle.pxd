# A scheduler's handle, and how a call of the C API gets at the scheduler.
#
# Python finds jobs by a dict of names and C by a table of ids. Each side marks the other's out of date when it adds or
# removes a job, and rebuilds its own when it finds it so. Work that stays on one side never pays for the other.

cimport cython
from gangsched_api cimport gangsched_api, gangsched_gang, gangsched_scheduler, gangsched_terms
from libc.stdint cimport int64_t
from libc.string cimport memset

from gangsched._core.capi.job_ids cimport JobIds
from gangsched._core.capi.status cimport invalid
from gangsched._core.scheduler.job_table cimport JobTable

ctypedef enum Access:
    READING, WRITING, PASSING

ctypedef struct Call:
    gangsched_scheduler* scheduler
    JobTable* table
    JobIds* ids
    int (*action)(Call*) except -1 nogil  # It leaves any other status in `status`.
    int status
    int64_t job
    const char* text  # The job's name, if names are text.
    int slot  # The job's, or -1.
    gangsched_gang* gang
    const gangsched_terms* terms
    double time
    int flags
    void* array
    int64_t capacity
    int64_t* count

ctypedef int (*Action)(Call*) except -1 nogil


@cython.final
cdef class SchedulerHandle:
    # The SchedulerBase. A reference would put off its end, which frees its spares, until a collection.
    cdef void* owner
    cdef JobIds ids
    cdef bint textual  # Whether it is libgangsched's, whose jobs' names are text.


cdef void fill_scheduler_handles(gangsched_api* api) noexcept

# Runs the action under the cluster's lock, and returns a status. A pass that the action has not kept is undone.
cdef int perform(gangsched_scheduler* scheduler, Call* call, Action action, Access access) noexcept nogil

cdef inline void* owner_of(gangsched_scheduler* scheduler) noexcept nogil:
    return (<SchedulerHandle>scheduler).owner

cdef inline Call call_for(int64_t job) noexcept nogil:
    cdef Call call
    memset(&call, 0, sizeof(Call))
    call.job = job
    return call

cdef inline bint refuse(Call* call, bint wrong, const char* format, long long value) noexcept nogil:
    if wrong:
        call.status = invalid(format, value)
    return wrong

# The format has one %s, for the job's name. It returns True.
cdef bint refuse_job(Call* call, const char* format) noexcept nogil

cdef inline bint is_unknown(Call* call) noexcept nogil:
    return call.slot < 0 and refuse_job(call, "unknown job %s")
