"""Whom a job may stop or shrink."""

from libc.stdint cimport INT64_MAX

from gangsched._core.scheduler.job_table cimport RUNNING, standing_entry
from gangsched._core.scheduler.queue.sorted_jobs cimport (
    Chunk, Entry, SortedJobs, end_of, entry_before, free_sorted_jobs, insert, last_entry, make_room, step_back,
)
from gangsched._core.scheduler.quota.standing cimport tier_of, tier_with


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
    cursor.hoped = -1 if entitled == BORROWING else <int>entitled
    rewind(cursor)
    return 0


cdef inline const Entry* previous_entry(VictimCursor* cursor) noexcept nogil:
    cdef const SortedJobs* jobs = &cursor.table.preemptible
    cdef const Entry* entry = entry_before(jobs, cursor.place)
    if entry != NULL:
        step_back(jobs, &cursor.place)
    return entry


cdef int is_victim(VictimCursor* cursor, int slot, Victim* out) except -1 nogil:
    cdef JobTable* table = cursor.table
    cdef const Job* claimant = &table.jobs[cursor.claimant]
    cdef const Job* job = &table.jobs[slot]
    cdef bint reclaims = cursor.entitled != BORROWING, own = job.team == claimant.team
    if job.status != RUNNING or job.surplus != NULL or (own and job.priority >= claimant.priority):
        return False
    cdef Tier tier = <Tier>tier_of(table, job)
    if tier < cursor.tier:
        return False
    if own and tier != BORROWING and cursor.hoped < 0:
        cursor.hoped = tier_with(table, cursor.claimant, NULL)
    out[0] = Victim(slot, tier, 0, False, Segments(NULL, 0, 0))
    if not may_stop(claimant, <Tier>max(cursor.hoped, 0), reclaims, job, tier):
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


cdef int next_victim(VictimCursor* cursor, Victim* out) except -1 nogil:
    cdef int priority = cursor.table.jobs[cursor.claimant].priority
    cdef const Entry* entry
    while True:
        entry = previous_entry(cursor)
        if entry != NULL and (entry.priority < priority or cursor.entitled != BORROWING):
            if is_victim(cursor, entry.job, out):
                return True
        elif cursor.higher:
            cursor.tier = <Tier>(cursor.tier + 1)
            rewind(cursor)
        else:
            return False


cdef inline void expose(Exposure* exposure, const Job* job, double time) noexcept nogil:
    exposure.nodes += job.allocation.plan.members
    exposure.lasting += job.allocation.plan.members if job.ends > time else 0


cdef int measure_exposure(
    JobTable* table, int priority, double time, Exposure* all, Exposure* borrowing
) except -1 nogil:
    cdef VictimCursor cursor
    cdef const Job* job
    open_victims(&cursor, table, -1, BORROWING)
    cdef const Entry* entry = previous_entry(&cursor)
    all[0] = borrowing[0] = Exposure(0, 0)
    while entry != NULL and entry.priority < priority:
        job = &table.jobs[entry.job]
        expose(all, job, time)
        if table.quotas and (job.request.min_size < job.request.size or tier_of(table, job) == BORROWING):
            expose(borrowing, job, time)
        entry = previous_entry(&cursor)
    return 0
