"""Carries a replay on in a copy."""

from gangsched._core.scheduler.job_table cimport VACANT, WAITING, Job, JobTable
from gangsched._core.scheduler.news cimport relist
from gangsched._core.scheduler.snapshot cimport duplicate, graft_table
from gangsched._core.simulator.event_loop cimport request_of
from gangsched._core.simulator.faults cimport Faults
from gangsched._core.simulator.host cimport Host, Progress, waiting_estimate
from gangsched._core.support.event_heap cimport Event, EventHeap


cdef int copy_host(Host* out, const Host* source) except -1 nogil:
    cdef Py_ssize_t slots = source.table.slots, events = source.heap.count
    out.progress, out.progress_capacity = <Progress*>duplicate(source.progress, slots * sizeof(Progress)), slots
    out.heap = EventHeap(
        <Event*>duplicate(source.heap.events, events * sizeof(Event)), events, events, source.heap.serial
    )
    out.runs.earlier, out.runs.earlier_pieces = source.runs.earlier, source.runs.earlier_pieces
    out.accounts, out.totals, out.held, out.last_end = source.accounts, source.totals, source.held, source.last_end
    return 0


cdef void copy_faults(Faults* out, const Faults* source) noexcept nogil:
    out.random, out.next_random, out.seen = source.random, source.next_random, source.seen
    out.down, out.open, out.struck, out.drawn = source.down, source.open, source.struck, source.drawn


cdef int branch(Replay* out, const Replay* source, bint new_costs) except -1 nogil:
    cdef JobTable* table = out.host.table
    cdef Job* job
    cdef int slot
    graft_table(table, source.host.table)
    copy_host(&out.host, &source.host)
    copy_faults(&out.faults, &source.faults)
    out.arrived, out.now, out.due, out.unsettled = source.arrived, source.now, source.due, source.unsettled
    out.so_far, out.to_last_end, out.struck_by_last_end = source.so_far, source.to_last_end, source.struck_by_last_end
    out.busy_at = source.busy_at
    for slot in range(table.slots):
        job = &table.jobs[slot]
        if job.status == VACANT:
            continue
        job.request, job.team = request_of(out, job.tag), out.jobs.team[job.tag] if out.jobs.team else -1
        job.category = out.jobs.category[job.tag] if out.jobs.category else -1
        if out.slot_of != NULL:
            out.slot_of[job.tag] = slot
        out.host.progress[slot].next_speed = 1
        if new_costs and job.status == WAITING:
            job.estimate = waiting_estimate(&out.host, job.tag, job.request, &out.host.progress[slot])
        relist(table, slot, new_costs or table.order != source.host.table.order)
    return 0
