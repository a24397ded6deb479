"""Jobs that wait for other jobs, or for a time."""

from gangsched._core.scheduler.job_table cimport (
    INELIGIBLE, VACANT, Dependency, deferred_entry, note_news, queue_entry, tally,
)
from gangsched._core.scheduler.queue.sorted_jobs cimport (
    Entry, Place, entry_at, insert, make_room, remove, step_forward,
)
from gangsched._core.support.memory cimport reserve


cdef int make_room_for_dependencies(JobTable* table, int count) except -1 nogil:
    return reserve(&table.dependencies, &table.dependency_capacity, table.dependency_count + count, sizeof(Dependency))


cdef void add_dependency(JobTable* table, int slot, int awaited) noexcept nogil:
    cdef int index = table.vacant_dependency
    if index < 0:
        index, table.dependency_count = table.dependency_count, table.dependency_count + 1
    else:
        table.vacant_dependency = table.dependencies[index].next
    table.dependencies[index] = Dependency(table.jobs[slot].serial, slot, table.jobs[awaited].dependents)
    table.jobs[awaited].dependents = index


cdef void meet_dependencies(JobTable* table, Job* finished) noexcept nogil:
    cdef int last = finished.dependents
    while table.dependencies[last].next >= 0:
        last = table.dependencies[last].next
    table.dependencies[last].next, table.met, finished.dependents = table.met, finished.dependents, -1


cdef int count_met(JobTable* table) except -1 nogil:
    cdef Dependency* dependency
    cdef Job* job
    while table.met >= 0:
        make_room(&table.deferred)
        dependency = &table.dependencies[table.met]
        job = &table.jobs[dependency.job]
        if job.status != VACANT and job.serial == dependency.serial:
            job.awaited -= 1
            if not job.awaited:
                insert(&table.deferred, deferred_entry(table, dependency.job))
        table.met, dependency.next, table.vacant_dependency = dependency.next, table.vacant_dependency, table.met
    return 0


cdef int admit_eligible(JobTable* table) except -1 nogil:
    count_met(table)
    cdef Place place = Place(0, 0)
    cdef const Entry* entry = entry_at(&table.deferred, place)
    cdef Job* job
    while entry != NULL and entry.key <= table.now:
        make_room(&table.queue)
        job = &table.jobs[entry.job]
        tally(table, job, -1)
        job.aside &= ~INELIGIBLE
        if job.dependent:
            job.eligible = table.now
        if not job.aside:
            insert(&table.queue, queue_entry(table, entry.job))
        tally(table, job, 1)
        table.admitted += 1
        note_news(table)
        step_forward(&table.deferred, &place)
        entry = entry_at(&table.deferred, place)
    return 0


cdef void keep_admitted(JobTable* table) noexcept nogil:
    while table.admitted:
        table.jobs[table.deferred.chunks[0].entries.job].dependent = False
        remove(&table.deferred, table.deferred.chunks[0].entries[0])
        table.admitted -= 1


cdef void undo_admitted(JobTable* table) noexcept nogil:
    cdef Place place = Place(0, 0)
    cdef const Entry* entry
    cdef Job* job
    while table.admitted:
        entry = entry_at(&table.deferred, place)
        job = &table.jobs[entry.job]
        tally(table, job, -1)
        if not job.aside:
            remove(&table.queue, queue_entry(table, entry.job))
        job.aside, job.eligible = job.aside | INELIGIBLE, entry.key
        tally(table, job, 1)
        table.admitted -= 1
        step_forward(&table.deferred, &place)
