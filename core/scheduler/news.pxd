# What the host tells a scheduler. Each call does all that it says or, after an error, nothing.

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.scheduler.job_table cimport HELD, Job, JobTable

# What the host says of a job, and may change.
ctypedef struct Terms:
    double estimate  # Infinite if there is none.
    double submitted  # NaN for the time of the next pass.
    int32_t priority
    int32_t team
    bint preemptible
    bint preempts
    bint held
    double eligible  # Minus infinity if there is no such time.
    int32_t category
    int32_t awaited  # The caller then adds so many dependencies. With -1, the last of them has just been met.

cdef inline Terms terms_of(const Job* job) noexcept nogil:
    return Terms(
        job.estimate, job.submitted if job.undated < 0 else NAN, job.priority, job.team, job.preemptible, job.preempts,
        job.aside & HELD, job.eligible, job.category, job.awaited or -job.dependent,
    )

# Both return the job's slot. The second is for a job in any state, with allocations that are charged and no other
# job's. It reads from `given` what `terms` lack, and takes over `given.lost` if it succeeds.
cdef int submit(JobTable* table, Request* request, const Terms* terms, int64_t tag) except -1 nogil
cdef int reinstate(JobTable* table, const Job* given, const Terms* terms) except -1 nogil

# Enters a job that `graft_table` has copied, once it has this table's request and team.
cdef int relist(JobTable* table, int slot, bint new_rank) except -1 nogil

# It changes the estimate, the priority, the team and the hold.
cdef int update(JobTable* table, int slot, const Terms* terms) except -1 nogil
cdef int retime(JobTable* table, int slot, double ends) except -1 nogil
cdef void drop_claim(JobTable* table, int slot) noexcept nogil

# `confirm` is for a job that is stopping or shrinking.
cdef int confirm(JobTable* table, int slot) except -1 nogil
cdef void finish(JobTable* table, int slot) noexcept nogil

cdef int fail_nodes(JobTable* table, const uint64_t* nodes) except -1 nogil
cdef int recover_nodes(JobTable* table, const uint64_t* nodes) except -1 nogil

# Dates the undated jobs for a pass at `table.now`. Unless that pass is kept, the next one dates them again.
cdef int date_jobs(JobTable* table) except -1 nogil
