"""The faults of a replay."""

from libc.math cimport INFINITY, log1p

from gangsched._core.bitmap.simd.kernels cimport set_bit
from gangsched._core.cluster.state cimport CORDONED, FAILED, State, mark_nodes, next_random, overlap, scratch_bits
from gangsched._core.scheduler.job_table cimport STOPPING, Job, JobTable
from gangsched._core.scheduler.news cimport fail_nodes
from gangsched._core.simulator.host cimport EVENTS, RECOVER, UNCORDON, confirm_now
from gangsched._core.support.arena cimport Top
from gangsched._core.support.event_heap cimport push


cdef inline double uniform(Faults* faults) noexcept nogil:
    return <int64_t>(next_random(&faults.random) >> 11) / 9007199254740992.0


cdef void begin_faults(Faults* faults, double now) noexcept nogil:
    faults.next_random = now - log1p(-uniform(faults)) / faults.rate if faults.rate else INFINITY


cdef int add_fault(
    Faults* faults, Host* host, int64_t node, double now, double end, bint evicts, uint64_t* nodes
) except -1 nogil:
    cdef int32_t* count = &faults.failures[node] if evicts else &faults.cordons[node]
    if end < INFINITY:
        push(&host.heap, end, (RECOVER if evicts else UNCORDON) + EVENTS * node)
        faults.open += 1
    faults.struck += 1
    if evicts and not count[0]:
        faults.down += faults.weight[node]
        push(&faults.log, now, 2 * node)
    count[0] += 1
    set_bit(nodes, node)
    return 0


cdef int hasten_leavers(Host* host, const uint64_t* nodes, double now) except -1 nogil:
    """A failure ends any grace period, so that no job holds a node that is down."""
    cdef JobTable* table = host.table
    cdef const Job* job
    cdef int slot
    for slot in range(table.slots if table.census.stopping or table.census.shrinking else 0):
        job = &table.jobs[slot]
        if job.status == STOPPING or job.surplus != NULL:
            if overlap(&job.allocation.plan, nodes) or (job.surplus != NULL and overlap(&job.surplus.plan, nodes)):
                confirm_now(host, slot, now)
    return 0


cdef int strike(Faults* faults, Host* host, double now) except -1 nogil:
    cdef State* state = host.table.state
    cdef Top top = state.arena.top
    cdef uint64_t* failed = scratch_bits(state, NULL)
    cdef uint64_t* cordoned = scratch_bits(state, NULL)
    cdef Py_ssize_t i
    cdef int64_t node
    cdef bint evicts
    while faults.seen < faults.count and faults.start[faults.seen] <= now:
        i = faults.seen
        evicts = faults.evicts[i]
        add_fault(faults, host, faults.node[i], now, faults.end[i], evicts, failed if evicts else cordoned)
        faults.seen += 1
    if faults.next_random <= now:
        node = faults.nodes[<int64_t>(uniform(faults) * faults.node_count)]
        faults.drawn += 1
        if not faults.failures[node]:
            add_fault(faults, host, node, now, now + faults.downtime, True, failed)
        begin_faults(faults, now)
    mark_nodes(state, CORDONED, cordoned, True)
    hasten_leavers(host, failed, now)
    fail_nodes(host.table, failed)
    state.arena.top = top
    return 0


cdef int heal(Faults* faults, Host* host, Event event) except -1 nogil:
    cdef State* state = host.table.state
    cdef Top top = state.arena.top
    cdef int node = event.subject // EVENTS
    cdef bint failed = event.subject % EVENTS == RECOVER
    cdef int32_t* count = &faults.failures[node] if failed else &faults.cordons[node]
    cdef uint64_t* nodes = scratch_bits(state, NULL)
    faults.open -= 1
    count[0] -= 1
    if not count[0]:
        if failed:
            faults.down -= faults.weight[node]
            push(&faults.log, event.time, 2 * node + 1)
        set_bit(nodes, node)
        mark_nodes(state, FAILED if failed else CORDONED, nodes, False)
    state.arena.top = top
    return 0
