"""What a policy may learn from the scheduler."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from gangsched._core.bitmap.simd.kernels cimport Piece, lowest_bit
from gangsched._core.cluster.state cimport Plan, State
from gangsched._core.scheduler.job_table cimport Job, has_direct_placements
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Place, end_of, entry_before, sort_entries, step_back
from gangsched._core.support.arena cimport scratch


cdef bint next_holding(const Placing* placing, Holding* holding) noexcept nogil:
    cdef const JobTable* table = <const JobTable*>placing.table
    cdef Place place = end_of(&table.running) if holding.chunk < 0 else Place(holding.chunk, holding.at)
    cdef const Entry* entry = entry_before(&table.running, place)
    if entry == NULL:
        return False
    step_back(&table.running, &place)
    holding[0] = Holding(
        &table.jobs[entry.job].allocation.plan, min(entry.key - table.now, 1e300), place.chunk, place.at
    )
    return True


cdef void hold_until(const Plan* plan, double time, double* times) noexcept nogil:
    cdef const Piece* piece
    cdef uint64_t bits
    cdef int node
    for piece in plan.pieces[:plan.count]:
        bits = piece.bits
        while bits:
            node, bits = piece.word * 64 + lowest_bit(bits), bits & (bits - 1)
            times[node] = max(times[node], time)


cdef int find_free_times(JobTable* table, double* out) except -1 nogil:
    cdef State* state = table.state
    cdef char* own = <char*>memset(scratch(&state.arena, state.allocation_count), 0, state.allocation_count)
    cdef const Entry* entry
    cdef const Job* job
    cdef Chunk* chunk
    cdef int i
    for i in range(state.nodes):
        out[i] = table.now
    for chunk in table.running.chunks[:table.running.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            job = &table.jobs[entry.job]
            hold_until(&job.allocation.plan, job.ends, out)
            own[job.allocation.slot] = True
            if job.surplus != NULL:
                own[job.surplus.slot] = True
    for i in range(state.allocation_count if has_direct_placements(table) else 0):
        if not own[i]:
            hold_until(&state.allocations[i].plan, table.now + table.default_estimate, out)
    return 0


cdef int list_waiting(JobTable* table, int slot, Entry** out) except -1 nogil:
    cdef Entry* entries = <Entry*>scratch(&table.state.arena, table.queue.count * sizeof(Entry))
    cdef const Entry* entry
    cdef Chunk* chunk
    cdef int count = 0
    for chunk in table.queue.chunks[:table.queue.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            if waits_beside(table, entry, slot):
                entries[count] = entry[0]
                entries[count].key, count = 0, count + 1
    out[0] = sort_entries(&table.state.arena, entries, count)
    return count
