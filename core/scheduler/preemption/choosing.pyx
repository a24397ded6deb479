"""Chooses other victims than those of the lowest standing."""

from libc.stdint cimport int32_t

from gangsched._core.cluster.usage cimport weight_of
from gangsched._core.scheduler.job_table cimport LEAST_LOST, Job, standing_entry
from gangsched._core.scheduler.preemption.trial cimport find_victims, open_credit, stands_above
from gangsched._core.scheduler.preemption.victims cimport Victim, VictimCursor, next_victim, open_victims
from gangsched._core.scheduler.queue.sorted_jobs cimport Entry
from gangsched._core.scheduler.quota.allowance cimport Allowance
from gangsched._core.scheduler.repair.segments cimport WHOLE, members_of
from gangsched._core.support.arena cimport Arena, extend_to, scratch
from gangsched._core.support.sorting cimport by_score

ctypedef struct Choice:
    const Trial* fresh
    Tier entitled
    Victim* victims  # All that the job may stop, lowest standing first, and a score for each.
    double* scores
    int count


cdef double seconds_at_stake(const JobTable* table, int slot) noexcept nogil:
    cdef const Job* job = &table.jobs[slot]
    if table.unsaved != NULL:
        return table.unsaved(table.host, slot)
    return max(table.now - max(job.started, job.checkpointed), 0)


cdef double work_at_stake(const JobTable* table, int slot) noexcept nogil:
    return seconds_at_stake(table, slot) * weight_of(table.state, &table.jobs[slot].allocation.plan, table.gpu)


cdef double work_lost(const Trial* trial) noexcept nogil:
    """A job that shrinks goes back to its checkpoint too."""
    cdef const Victim* victim
    cdef double lost = 0
    cdef bint hit
    cdef int role
    for victim in trial.victims[:trial.count]:
        hit = victim.stopped
        for role in range(trial.table.jobs[victim.slot].request.role_count):
            hit |= members_of(&victim.segments, role, WHOLE) > 0
        lost += work_at_stake(trial.table, victim.slot) if hit else 0
    return lost


cdef int try_by_score(const Choice* choice, Trial* out) except -1 nogil:
    """Returns whether the job fits if the highest scores of each tier go first."""
    cdef JobTable* table = choice.fresh.table
    cdef Arena* arena = &table.state.arena
    cdef int32_t* order = <int32_t*>scratch(arena, choice.count * sizeof(int32_t))
    cdef double* tiers = <double*>scratch(arena, choice.count * sizeof(double))
    cdef VictimCursor cursor
    cdef int i
    for i in range(choice.count):
        order[i], tiers[i] = i, -<int>choice.victims[i].tier
    by_score(arena, order, choice.count, choice.scores)
    by_score(arena, order, choice.count, tiers)
    cursor.listed, cursor.order, cursor.left = choice.victims, order, choice.count
    out[0] = choice.fresh[0]
    if out.allowance != NULL:
        out.allowance = <Allowance*>scratch(arena, sizeof(Allowance))
    open_credit(out)
    return find_victims(out, &cursor) and stands_above(out, choice.entitled, &out.witness)


cdef inline void replace(Trial* trial, const Trial* other) noexcept nogil:
    trial[0] = other[0]
    trial.query.availability = &trial.availability


cdef int lose_least(Trial* trial, Choice* choice) except -1 nogil:
    """Neither order is always the better: the first can stop many small jobs, and the second a needlessly large one."""
    cdef Trial other
    cdef int i, slot, by_seconds
    for by_seconds in range(2):
        for i in range(choice.count):
            slot = choice.victims[i].slot
            choice.scores[i] = (
                -(seconds_at_stake(trial.table, slot) if by_seconds else work_at_stake(trial.table, slot))
            )
        if try_by_score(choice, &other) and work_lost(&other) < work_lost(trial):
            replace(trial, &other)
    return 0


cdef int choose_victims(Trial* trial, const Trial* fresh, Tier entitled) except -1 nogil:
    cdef JobTable* table = trial.table
    cdef Arena* arena = &table.state.arena
    cdef Choice choice = Choice(fresh, entitled, NULL, NULL, 0)
    cdef VictimCursor cursor
    cdef int i, capacity = 0
    open_victims(&cursor, table, trial.job - table.jobs, entitled)
    while True:
        extend_to(arena, &choice.victims, &capacity, choice.count + 1, sizeof(Victim))
        if not next_victim(&cursor, &choice.victims[choice.count]):
            break
        choice.count += 1
    choice.scores = <double*>scratch(arena, choice.count * sizeof(double))
    if table.victims == LEAST_LOST:
        return lose_least(trial, &choice)
    cdef Entry* entries = <Entry*>scratch(arena, choice.count * sizeof(Entry))
    cdef Trial other
    for i in range(choice.count):
        entries[i] = standing_entry(table, choice.victims[i].slot)
        entries[i].estimate = table.jobs[entries[i].job].estimate
    table.score_victims(table.order_context, entries, choice.count, choice.scores)
    if try_by_score(&choice, &other):
        replace(trial, &other)
    return 0
