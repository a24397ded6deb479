# What a job may still take in this pass: the least that any of its scopes has left.
#
# A job with a claim or a reservation is promised its charge. The first job that is over a scope's limit reserves
# the limit, as a blocked job reserves nodes: a later job in the scope must end by the time at which enough of it is
# free, or take only what is to spare then.

from libc.stdint cimport int64_t

from gangsched._core.cluster.state cimport Plan
from gangsched._core.cluster.usage cimport Total
from gangsched._core.scheduler.job_table cimport Job, JobTable
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.quota.meters cimport Amounts
from gangsched._core.scheduler.quota.teams cimport Scopes, Team

ctypedef struct Outlook:
    Amounts* promised
    int64_t promised_jobs  # Those that have a reservation.
    int64_t met  # Its waiting jobs that `ration_backfill` has come to.
    Amounts* leaving  # The part of its usage that it has been told to give up.
    Amounts* credit  # What a trial of preemption would free, if `trial` is the table's.
    int64_t trial
    bint reserved  # Whether one of its jobs has a reservation, of nodes or of the limit.
    bint closed  # Whether an overdue job keeps later ones from the guarantee.
    Amounts* extra  # If the limit is reserved: what is to spare at `shadow`. That is NaN until it is needed,
    double shadow  # and minus infinity if it cannot be foreseen.
    int64_t lowest  # The lowest priority among a tree's preemptible jobs that run, once `has_lowest`.
    bint has_lowest

cdef Outlook* outlook_of(JobTable* table, Team* team) except NULL nogil

# Its usage and what it has promised.
cdef Total committed(const JobTable* table, const Team* team, int meter) noexcept nogil

cdef inline bint is_limited(const JobTable* table, const Job* job) noexcept nogil:
    return table.limits and (
        (job.team >= 0 and table.teams[job.team].bounded) or table.whole.limited
        or (job.category >= 0 and table.categories[job.category].count)
    )

# The job's scopes that have a limit. Returns how many of them are no wider than a team, or all for NULL.
cdef int limited_scopes(JobTable* table, const Job* job, const Team* widest, Scopes* out) noexcept nogil

# Whether one of its scopes already has as many jobs as it may. The job has no claim.
cdef bint is_capped(JobTable* table, const Job* job) noexcept nogil

# What the limits leave for a job that would run until `ends`, in the scopes no wider than a team or in all.
cdef int allowance_until(
    JobTable* table, const Job* job, const Team* widest, double ends, Allowance* out
) except -1 nogil

# The same for a job that waits for those that are leaving, in the scopes wider than a team or in all. The present
# trial's credit counts if it is `credited`.
cdef int allowance_soon(
    JobTable* table, const Job* job, const Team* narrower, bint credited, Allowance* out
) except -1 nogil

# Between passes: beside what is used, or if nothing ran.
cdef void allowance_at_rest(
    JobTable* table, const Job* job, const Scopes* scopes, bint empty, Allowance* out
) noexcept nogil

cdef inline int allowance_for(
    JobTable* table, const Job* job, double ends, Allowance* space, Allowance** out
) except -1 nogil:
    """`out` is NULL if the job has no limit."""
    out[0] = space if is_limited(table, job) else NULL
    return 0 if out[0] == NULL else allowance_until(table, job, NULL, ends, space)

# Whether the job could run within the allowance if the cluster were empty. If so, `out` is what it would be charged.
cdef int charge_within(JobTable* table, const Job* job, const Allowance* allowance, Amounts* out) except -1 nogil

ctypedef enum Column:
    PROMISED, LEAVING, CREDIT

# Enters a plan of the job's in the outlook of each of its scopes.
cdef int enter_plan(JobTable* table, const Job* job, const Plan* plan, Column column, int sign) except -1 nogil

# For a job that has a reservation of nodes.
cdef int promise(JobTable* table, const Job* job, const Amounts* charge) except -1 nogil

# Reserves the first limit that the job is over and those before it, or all if it is over none. It leaves out a scope
# that has a reservation, and does nothing for a job that would always be over. Returns whether it reserved any.
cdef int reserve_limit(JobTable* table, const Job* job, const Team* widest, Scopes* reserved) except -1 nogil
cdef int time_limit(JobTable* table, Team* team) except -1 nogil

# After a job has been given these members.
cdef void note_charge(JobTable* table, const Job* job, const Plan* plan) noexcept nogil

# Whether its tree of teams runs a job that this one outranks.
cdef int outranks_teammate(JobTable* table, const Job* job) except -1 nogil
