"""Whom a job may stop or shrink."""

from libc.stdint cimport INT64_MAX

from gangsched._core.scheduler.job_table cimport RUNNING, standing_entry, top_of
from gangsched._core.scheduler.queue.sorted_jobs cimport (
    Chunk, Entry, SortedJobs, end_of, entry_before, free_sorted_jobs, insert, last_entry, make_room, step_back,
)
from gangsched._core.scheduler.quota.standing cimport PARTLY, tier_of, tier_with
from gangsched._core.scheduler.quota.teams cimport HOLDING


cdef int list_preemptible(JobTable* table) except -1 nogil:
    cdef Chunk* chunk
    cdef const Entry* entry
    if not table.lists_preemptible:
        free_sorted_jobs(&table.preemptible)  # An error may have left a part of it.
        for chunk in table.running.chunks[:table.running.chunk_count]:
            for entry in chunk.entries[:chunk.count]:
                if table.jobs[entry.job].preemptible:
                    make_room(&table.preemptible)
                    insert(&table.preemptible, standing_entry(table, entry.job))
        table.lists_preemptible = True
    table.lowest = last_entry(&table.preemptible).priority if table.preemptible.count else INT64_MAX
    return 0


cdef inline void rewind(VictimCursor* cursor) noexcept nogil:
    cursor.place, cursor.higher = end_of(&cursor.table.preemptible), False


cdef int open_victims(VictimCursor* cursor, JobTable* table, int claimant, Tier entitled) except -1 nogil:
    list_preemptible(table)
    cursor.table, cursor.claimant, cursor.entitled, cursor.tier = table, claimant, entitled, BORROWING
    cursor.listed, cursor.hoped = NULL, -1 if entitled == BORROWING else <int>entitled
    rewind(cursor)
    return 0


cdef inline int is_safe(const VictimCursor* cursor, const Job* claimant, const Entry* entry) except -1 nogil:
    """Whether it is plain at a glance that the job is no victim at the cursor's tier or above. Most are not."""
    cdef JobTable* table = cursor.table
    if are_related(table, entry.team, claimant.team) or table.census.oversized or not table.shortcuts:
        return False
    cdef int bar = max(<int>cursor.entitled, <int>PARTLY)
    return <int>cursor.tier >= bar or tier_of(table, &table.jobs[entry.job]) >= bar


cdef int is_victim(VictimCursor* cursor, int slot, Victim* out) except -1 nogil:
    cdef JobTable* table = cursor.table
    cdef const Job* claimant = &table.jobs[cursor.claimant]
    cdef const Job* job = &table.jobs[slot]
    cdef bint reclaims = cursor.entitled != BORROWING, own = job.team == claimant.team
    if job.status != RUNNING or job.surplus != NULL or (own and job.priority >= claimant.priority):
        return False
    if table.min_runtime and table.now < job.started + table.min_runtime:
        return False
    cdef Tier tier = <Tier>tier_of(table, job)
    if tier < cursor.tier:
        return False
    if tier != BORROWING and cursor.hoped < 0 and are_related(table, job.team, claimant.team):
        cursor.hoped = tier_with(table, cursor.claimant, NULL)
    out[0] = Victim(slot, tier, 0, False, Segments(NULL, 0, 0))
    if not may_stop(table, claimant, <Tier>max(cursor.hoped, 0), reclaims, job, tier):
        out.protected = job.request.min_size if own else job.protected
        if out.protected == job.allocation.plan.members:
            return False
    if tier > cursor.tier:
        cursor.higher = True
        return False
    if job.touched == table.cycles:  # A job gets one decision a pass.
        table.again = True
        return False
    return True


cdef int next_in_tier(VictimCursor* cursor, Victim* out) except -1 nogil:
    cdef const SortedJobs* jobs = &cursor.table.preemptible
    cdef const Job* claimant = &cursor.table.jobs[cursor.claimant]
    cdef int64_t bar = claimant.priority if cursor.entitled == BORROWING else INT64_MAX
    cdef Place place = cursor.place
    cdef const Entry* entry = entry_before(jobs, place)
    while entry != NULL and entry.priority < bar:
        step_back(jobs, &place)
        if not is_safe(cursor, claimant, entry) and is_victim(cursor, entry.job, out):
            cursor.place = place
            return True
        entry = entry_before(jobs, place)
    return False


cdef int next_victim(VictimCursor* cursor, Victim* out) except -1 nogil:
    if cursor.listed != NULL:
        if not cursor.left:
            return False
        out[0], cursor.order, cursor.left = cursor.listed[cursor.order[0]], cursor.order + 1, cursor.left - 1
        return True
    while not next_in_tier(cursor, out):
        if not cursor.higher:
            return False
        cursor.tier = <Tier>(cursor.tier + 1)
        rewind(cursor)
    return True


cdef int measure_exposure(
    JobTable* table, int priority, double time, Exposure* all, Exposure* borrowing
) except -1 nogil:
    cdef Exposure of_all = Exposure(0, 0), of_borrowers = Exposure(0, 0)
    cdef bint elastic = table.census.undersized or table.census.oversized
    cdef Chunk* chunk
    cdef const Entry* entry
    cdef const Job* job
    cdef int64_t nodes, lasting
    list_preemptible(table)
    for chunk in table.preemptible.chunks[:table.preemptible.chunk_count if table.preemptible.count else 0]:
        for entry in chunk.entries[:chunk.count if chunk.entries[chunk.count - 1].priority < priority else 0]:
            job = &table.jobs[entry.job]
            nodes = (job.allocation.plan.members if elastic else entry.whole_nodes) * (entry.priority < priority)
            lasting = nodes * (job.ends > time)
            of_all = Exposure(of_all.nodes + nodes, of_all.lasting + lasting)
            if table.quotas and (tier_of(table, job) == BORROWING or (elastic and job.request.min_size < nodes)):
                of_borrowers = Exposure(of_borrowers.nodes + nodes, of_borrowers.lasting + lasting)
    all[0], borrowing[0] = of_all, of_borrowers
    return 0


cdef int64_t members_below(const JobTable* table, const Job* claimant) noexcept nogil:
    cdef int slot = top_of(table, claimant).first[<int>HOLDING]
    cdef int64_t members = 0
    cdef const Job* job
    while slot >= 0:
        job = &table.jobs[slot]
        if job.priority < claimant.priority and job.preemptible and job.allocation != NULL:
            members += job.allocation.plan.members
        slot = job.in_team.next
    return members
