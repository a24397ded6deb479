"""The ends of running jobs and of reservations, in order of time."""

from libc.string cimport memcpy, memmove

from gangsched._core.bitmap.simd.kernels cimport OR
from gangsched._core.cluster.state cimport PRESENT, bits_in, occupy, remove_nodes_of, vacate
from gangsched._core.scheduler.job_table cimport has_direct_placements
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry
from gangsched._core.scheduler.timeline.seeking cimport may_use_horizon, move_horizon
from gangsched._core.support.arena cimport extend_to, scratch


cdef int add_to(Timeline* timeline, uint64_t** bitmap, const uint64_t* nodes) except -1 nogil:
    cdef JobTable* table = timeline.table
    if bitmap[0] == NULL:
        bitmap[0] = bits_in(&table.memory, table.state, nodes)
    else:
        kernels.combine(OR, bitmap[0], bitmap[0], nodes, table.state.words)
    return 0


cdef int make_gap(Timeline* timeline, double time, Happening what, int count) except -1 nogil:
    """For so many changes. Returns the place of the first."""
    cdef int middle, low = 0, high = timeline.change_count
    extend_to(&timeline.table.memory, &timeline.changes, &timeline.change_capacity, high + count, sizeof(Change))
    cdef Change* changes = timeline.changes
    while low < high:
        middle = (low + high) // 2
        if changes[middle].time < time or (changes[middle].time == time and changes[middle].what <= what):
            low = middle + 1
        else:
            high = middle
    memmove(changes + low + count, changes + low, (timeline.change_count - low) * sizeof(Change))
    timeline.change_count += count
    return low


cdef void apply_change(const State* state, Availability* room, const Change* change, bint forward) noexcept nogil:
    if (change.what == BEGINS) == forward:
        occupy(state, room, change.plan)
    else:
        vacate(state, room, change.plan)


cdef int add_change(Timeline* timeline, Change change) except -1 nogil:
    cdef int at = make_gap(timeline, change.time, change.what, 1)
    timeline.changes[at] = change
    if timeline.swept.idle == NULL:
        return 0
    # A job has just started, or a reservation is being made for the time of `swept`, which is just before it begins.
    if at < timeline.swept_to:
        timeline.swept_to += 1
    elif change.what == ENDS:
        occupy(timeline.table.state, &timeline.swept, change.plan)
    return 0


cdef int add_direct_placements(Timeline* timeline) except -1 nogil:
    """Those that are not this scheduler's. They are taken to last for the default estimate, from now."""
    cdef JobTable* table = timeline.table
    cdef State* state = table.state
    cdef char* own = <char*>memset(scratch(&table.memory, state.allocation_count), 0, state.allocation_count)
    cdef const Job* job
    cdef Chunk* chunk
    cdef const Entry* entry
    for chunk in table.running.chunks[:table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            job = &table.jobs[entry.job]
            own[job.allocation.slot] = own[(job.surplus if job.surplus else job.allocation).slot] = True
    cdef double ends = table.now + table.default_estimate
    cdef int i, at = make_gap(timeline, ends, ENDS, state.allocation_count - timeline.change_count)
    for i in range(state.allocation_count):
        if not own[i]:
            timeline.changes[at] = Change(ends, ENDS, &state.allocations[i].plan)
            at += 1
    return 0


cdef int list_changes(Timeline* timeline) except -1 nogil:
    cdef JobTable* table = timeline.table
    cdef const Job* job
    cdef Chunk* chunk
    cdef const Entry* entry
    if timeline.listed:
        return 0
    extend_to(
        &table.memory, &timeline.changes, &timeline.change_capacity, table.state.allocation_count + 32, sizeof(Change)
    )
    cdef Change* change = timeline.changes
    for chunk in table.running.chunks[:table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            job = &table.jobs[entry.job]
            change.time, change.what, change.plan = max(entry.key, table.now), ENDS, &job.allocation.plan
            change += 1
            if job.surplus != NULL:
                change[0] = Change(change[-1].time, ENDS, &job.surplus.plan)
                change += 1
    timeline.change_count, timeline.listed = change - timeline.changes, True
    return add_direct_placements(timeline) if has_direct_placements(table) else 0


cdef const uint64_t* vacated_by(Timeline* timeline, double time) except NULL nogil:
    cdef JobTable* table = timeline.table
    if may_use_horizon(table):
        move_horizon(table, time)
        return table.horizon.room.idle
    if timeline.vacated == NULL:
        timeline.vacated = bits_in(&table.memory, table.state, NULL)
    elif timeline.vacated_time == time and table.shortcuts:
        return timeline.vacated
    list_changes(timeline)
    cdef const Change* change = timeline.changes + timeline.change_count
    memcpy(timeline.vacated, table.state.marks[<int>PRESENT], table.state.words * sizeof(uint64_t))
    while change != timeline.changes and change[-1].time > time:
        change -= 1
        if change.what == ENDS:
            remove_nodes_of(timeline.vacated, change.plan)
    timeline.vacated_time = time
    return timeline.vacated


cdef int note_shrink(Timeline* timeline, const Plan* before, const Job* job) except -1 nogil:
    cdef Change* change
    timeline.swept.idle = NULL
    for change in timeline.changes[:timeline.change_count]:
        if change.plan == before:
            change.plan = &job.allocation.plan
            return add_change(timeline, Change(change.time, ENDS, &job.surplus.plan))
    return 0
