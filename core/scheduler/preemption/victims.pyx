"""Whom a job may stop or shrink."""

from libc.stdint cimport INT64_MAX, int32_t, uint64_t
from libc.string cimport memset

from gangsched._core.bitmap.simd.kernels cimport kernels
from gangsched._core.cluster.request cimport add_usable
from gangsched._core.cluster.state cimport READY, State, overlap, scratch_bits
from gangsched._core.cluster.usage cimport Total, charge_of
from gangsched._core.scheduler.job_table cimport RUNNING, Job, JobTable, list_jobs, team_of
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry
from gangsched._core.scheduler.quota.teams cimport Amounts, Team, add_least_charge, draws_on_guarantee
from gangsched._core.support.arena cimport scratch


cdef bint is_running(const Job* job) noexcept nogil:
    return job.status == RUNNING


cdef int64_t protect(const State* state, const Team* team, const Job* job, Total* used) noexcept nogil:
    """How many of its members fit what is left of the guarantee, taking them all to cost the same."""
    cdef int64_t members = job.allocation.plan.members, covered = members
    cdef Total charge
    cdef int i
    if not draws_on_guarantee(state, team, job.request):
        return 0
    for i in range(state.resources):
        charge = charge_of(state, &job.allocation.plan, i) if team.guarantee[i] >= 0 else 0
        if charge and used[i] + charge > team.guarantee[i]:
            covered = min(covered, <int64_t>((team.guarantee[i] - used[i]) * members // charge))
    if covered < job.request.min_size:
        return 0
    for i in range(state.resources):
        used[i] += charge_of(state, &job.allocation.plan, i) * covered // members
    return covered


cdef bint borrows(const State* state, const Team* team, const Job* claimant, Total* used) noexcept nogil:
    """Counts it after the team's jobs that it does not outrank. Returns whether other teams could then stop it."""
    cdef Amounts least
    cdef bint over = not draws_on_guarantee(state, team, claimant.request)
    cdef int i
    memset(&least, 0, sizeof(Amounts))
    add_least_charge(state, &least, claimant.request)
    for i in range(state.resources):
        used[i] += least.of[i]
        over |= least.of[i] > 0 and 0 <= team.guarantee[i] < used[i]
    return over and claimant.preemptible


cdef inline bint exposed(const Job* job, const Job* claimant, bint reclaim) noexcept nogil:
    return job.priority < claimant.priority or (reclaim and job.team != claimant.team)


cdef bint too_few(Cycle* cycle, const Job* claimant, bint reclaim) noexcept nogil:
    """Whether it would lack nodes even if nobody were protected. That takes no sorting to find out."""
    cdef JobTable* table = cycle.table
    cdef int64_t nodes = kernels.count(table.state.marks[<int>READY], cycle.soon.idle, table.state.words)
    cdef int64_t lowest = INT64_MAX
    cdef const Job* job
    cdef Chunk* chunk
    cdef Entry* entry
    for chunk in table.running.chunks[:table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            job = &table.jobs[entry.job]
            if is_running(job) and job.preemptible:
                lowest = min(lowest, job.priority)
                if exposed(job, claimant, reclaim):
                    nodes += job.allocation.plan.members
                    if nodes >= claimant.request.whole_nodes or job.touched == table.passes:
                        return False
    table.lowest = lowest
    return True


cdef int list_victims(Cycle* cycle, int slot, bint reclaim, Victim** out) except -1 nogil:
    cdef JobTable* table = cycle.table
    cdef State* state = table.state
    cdef const Job* claimant = &table.jobs[slot]
    cdef const Job* job
    cdef int32_t* slots
    if too_few(cycle, claimant, reclaim):
        return 0
    cdef int i, found = 0, count = list_jobs(table, &table.running, is_running, &slots)
    cdef size_t size = table.team_count * state.resources * sizeof(Total) if table.quotas else 0
    cdef Total* used = <Total*>memset(scratch(&state.arena, size), 0, size)
    cdef uint64_t* wanted = scratch_bits(state, NULL)
    cdef int64_t protected
    cdef bint counted = False, own_protected = True
    cdef Total* teams_use
    add_usable(state, claimant.request, wanted)
    out[0], table.lowest = <Victim*>scratch(&state.arena, count * sizeof(Victim)), INT64_MAX
    for i in range(count):
        job = &table.jobs[slots[i]]
        protected = 0
        if table.quotas and job.team >= 0:
            teams_use = used + job.team * state.resources
            if job.team == claimant.team and job.priority < claimant.priority and not counted:
                counted, own_protected = True, borrows(state, team_of(table, job), claimant, teams_use)
            if job.team != claimant.team or own_protected:
                protected = protect(state, team_of(table, job), job, teams_use)
        if not job.preemptible:
            continue
        table.lowest = min(table.lowest, job.priority)
        if protected == job.allocation.plan.members or not exposed(job, claimant, reclaim):
            continue
        if job.touched == table.passes:  # A job gets one decision a pass.
            table.again = True
        elif job.surplus == NULL and overlap(&job.allocation.plan, wanted):
            out[0][found] = Victim(slots[i], protected, False, Segments(NULL, 0, 0))
            found += 1
    return found
