# Gives blocked jobs their reservations, and enters in the timeline what a pass decides.

from libc.stdint cimport uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Plan
from gangsched._core.scheduler.job_table cimport Job, JobTable
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.timeline.timeline cimport Timeline

# Whether the job could ever start: on the ready nodes if nothing ran, clear of the windows that never end.
cdef int could_ever_start(JobTable* table, const Job* job) except -1 nogil

# Returns whether the job got one: it does, unless as many as the table's depth could use one of its nodes. At a depth
# of 1, it is timed only once a later job needs that.
cdef int reserve_for(Timeline* timeline, int slot, const Allowance* allowance) except -1 nogil

# Whether no reservation that is still to be made could hold back this request.
cdef bint is_spoken_for(const Timeline* timeline, const Request* request) noexcept nogil

# Times those that could use any of the nodes, or all of them for NULL.
cdef int time_reservations(Timeline* timeline, const uint64_t* nodes) except -1 nogil

# Just before a job starts on the plan, and just after.
cdef int expect_start(Timeline* timeline, const Plan* plan, double end) except -1 nogil
cdef int note_start(Timeline* timeline, const Plan* plan, double end) except -1 nogil

# Nobody knows when a job with a claim will start, and so when it will end.
cdef int note_claim(Timeline* timeline, const Plan* plan) except -1 nogil

# Sets `was` to the live room.
cdef int note_room(Timeline* timeline) except -1 nogil
