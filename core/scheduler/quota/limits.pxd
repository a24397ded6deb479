# What a team may still take in this pass.
#
# A job with a claim or a reservation is promised its charge. The first job that is over its team's limit reserves
# the limit, as a blocked job reserves nodes: a later job of the team must end by the time at which enough of it is
# free, or take only what is to spare then.

from libc.stdint cimport int64_t

from gangsched._core.cluster.state cimport Plan, State
from gangsched._core.scheduler.job_table cimport Job, JobTable, team_of
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.quota.teams cimport Amounts, Team

ctypedef struct Outlook:
    Amounts* promised
    Amounts* leaving  # The part of its usage that it has been told to give up.
    bint reserved  # Whether one of its jobs has a reservation, of nodes or of the limit.
    bint closed  # Whether an overdue job keeps later ones from the guarantee.
    Amounts* extra  # If the limit is reserved: what is to spare at `shadow`. That is NaN until it is needed,
    double shadow  # and minus infinity if it cannot be foreseen.
    int64_t lowest  # The lowest priority among its preemptible jobs that run, once `has_lowest`.
    bint has_lowest

cdef Outlook* outlook_of(JobTable* table, Team* team) except NULL nogil

cdef inline bint is_limited(const JobTable* table, const Job* job) noexcept nogil:
    return table.limits and job.team >= 0 and table.teams[job.team].limited

# What the team's limit leaves for a job that would run until `ends`. The second is for a job that waits for those
# that are leaving. The third is the whole limit.
cdef int allowance_until(JobTable* table, Team* team, double ends, Allowance* out) except -1 nogil
cdef int allowance_soon(JobTable* table, Team* team, Allowance* out) except -1 nogil
cdef void whole_limit(const State* state, const Team* team, Allowance* out) noexcept nogil

cdef inline int allowance_for(
    JobTable* table, const Job* job, double ends, Allowance* space, Allowance** out
) except -1 nogil:
    """`out` is NULL if the job's team has no limit."""
    out[0] = space if is_limited(table, job) else NULL
    return 0 if out[0] == NULL else allowance_until(table, team_of(table, job), ends, space)

# Whether the job could run within the allowance if the cluster were empty. If so, `out` is what it would be charged.
cdef int charge_within(JobTable* table, const Job* job, const Allowance* allowance, Amounts* out) except -1 nogil

cdef int promise(JobTable* table, Team* team, const Amounts* charge) except -1 nogil

# It does nothing if the job would always be over the limit, or the team has a reservation.
cdef int reserve_limit(JobTable* table, const Job* job) except -1 nogil
cdef int time_limit(JobTable* table, Team* team) except -1 nogil

# After a job has been given these members.
cdef void note_charge(JobTable* table, const Job* job, const Plan* plan) noexcept nogil

# Whether the team runs a job that this one outranks.
cdef int outranks_teammate(JobTable* table, const Job* job) except -1 nogil
