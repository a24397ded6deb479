"""The C API's calls on a cluster."""

cimport cython
from gangsched_api cimport GANGSCHED_NO_ROOM, GANGSCHED_OK, gangsched_cluster, gangsched_placement
from libc.stdint cimport uint64_t
from libc.stdlib cimport free

from gangsched._core.bindings.cluster_state cimport compiled_for
from gangsched._core.bindings.policy cimport ranker_for
from gangsched._core.bitmap.simd.kernels cimport Piece, lowest_bit
from gangsched._core.capi.status cimport attempt, attempt_with_python, blame_journal, check_array, invalid, take
from gangsched._core.cluster.state cimport Need, charge, domain_of, new_allocation
from gangsched._core.journal.appending cimport applied, is_journaled, needs_keeper
from gangsched._core.journal.records cimport journal_placed, record_released
from gangsched._core.placement.placing cimport plan as find_plan
from gangsched._core.placement.query cimport FITS, Query, query_for
from gangsched._core.placement.whole_nodes cimport place_lowest, release_quickly, takes_lowest
from gangsched._core.support.arena cimport Top, scratch
from gangsched._core.support.lock cimport leave
from gangsched._core.support.memory cimport reserve
from gangsched._core.support.sorting cimport by_score

import weakref

cdef uint32_t last_first_use = 0

ctypedef struct Placing:
    gangsched_cluster* cluster
    gangsched_gang* gang
    gangsched_placement ticket

ctypedef struct Releasing:
    State* state
    Allocation* allocation

ctypedef struct Listing:
    State* state
    const Plan* plan
    int32_t* out
    bint devices


@cython.final
cdef class ClusterHandle:
    def __dealloc__(self):
        free(self.tickets)


@cython.final
cdef class GangHandle:
    pass


cdef ClusterHandle handle_of(StateOwner cluster):
    global last_first_use
    cdef ClusterHandle handle
    if cluster.handle is None:
        handle = ClusterHandle.__new__(ClusterHandle)
        handle.cluster, handle.state, handle.gangs = cluster, &cluster.state, {}
        handle.schedulers = weakref.WeakValueDictionary()  # By id, since a subclass may make two of them equal.
        last_first_use += 0x9e3779b9U  # Steps of the golden ratio stay far apart.
        handle.first_use = last_first_use
        if cluster.handle is None:  # Another thread may have run meanwhile.
            cluster.handle = handle
    return cluster.handle


cdef gangsched_cluster* cluster_of(cluster) except NULL:
    if <void*>cluster == NULL:
        raise ValueError("cluster is NULL")
    if not isinstance(cluster, StateOwner) or (<StateOwner>cluster)._layout is None:
        raise TypeError(f"cluster must be a Cluster, not {type(cluster).__name__}")
    cdef ClusterHandle handle = handle_of(cluster)
    return <gangsched_cluster*><void*>handle


cdef gangsched_gang* gang_of(gangsched_cluster* cluster, gang, void* policy) except NULL:
    if cluster == NULL or <void*>gang == NULL:
        raise ValueError("cluster or gang is NULL")
    cdef ClusterHandle owner = <ClusterHandle>cluster
    cdef GangHandle handle = GangHandle.__new__(GangHandle)
    rule = "best_fit" if policy == NULL or <object>policy is None else <object>policy
    handle.cluster, handle.gang, handle.ranker = owner.cluster, gang, ranker_for(owner.cluster, rule, None)
    with owner.cluster._reading():
        handle.compiled = compiled_for(owner.cluster, gang)
        handle = owner.gangs.setdefault((gang, rule if isinstance(rule, str) else id(rule)), handle)
    return <gangsched_gang*><void*>handle


cdef int recompile(gangsched_gang* gang) except -1 with gil:
    cdef GangHandle handle = <GangHandle>gang
    for scheduler in list(handle_of(handle.cluster).schedulers.values()):
        scheduler._catch_up()  # Its jobs may point into the request that is about to be freed.
    handle.compiled = compiled_for(handle.cluster, handle.gang)
    return 0


cdef Request* request_of(gangsched_gang* gang) except NULL nogil:
    if is_outdated(gang):
        recompile(gang)
    return &(<GangHandle>gang).compiled.request


cdef inline int reserve_ticket(ClusterHandle cluster) except -1 nogil:
    return reserve(&cluster.tickets, &cluster.capacity, cluster.count + 1, sizeof(Ticket))


cdef inline gangsched_placement issue_ticket(ClusterHandle cluster, Allocation* allocation) noexcept nogil:
    cdef uint32_t index = cluster.unused
    allocation.scheduled = True
    if index:
        cluster.unused = cluster.tickets[index - 1].next_unused
    else:
        index = cluster.count = cluster.count + 1
        cluster.tickets[index - 1].uses = cluster.first_use
    cluster.tickets[index - 1].allocation = allocation
    return <uint64_t>cluster.tickets[index - 1].uses << 32 | index


cdef int try_place(void* pointer) except -1 nogil:
    cdef Placing* call = <Placing*>pointer
    cdef State* state = (<ClusterHandle>call.cluster).state
    cdef bint journaled = is_journaled(state, NULL)
    cdef Query query = query_for(
        state, request_of(call.gang), &state.availability, &(<GangHandle>call.gang).ranker.policy
    )
    cdef Plan found
    query.policy.random = state.commits  # As Cluster.place seeds it.
    if find_plan(&query, &found) != FITS:
        return 0
    reserve_ticket(<ClusterHandle>call.cluster)
    cdef Allocation* allocation = new_allocation(state, &found, query.request.names, 1)
    charge(state, allocation)
    if journaled:
        journal_placed(state, allocation)
    call.ticket = issue_ticket(<ClusterHandle>call.cluster, allocation)
    return 0


cdef inline int try_lowest(void* pointer) except -1 nogil:
    cdef Placing* call = <Placing*>pointer
    cdef Allocation* allocation
    reserve_ticket(<ClusterHandle>call.cluster)
    place_lowest((<ClusterHandle>call.cluster).state, &(<GangHandle>call.gang).compiled.request, &allocation)
    if allocation != NULL:
        call.ticket = issue_ticket(<ClusterHandle>call.cluster, allocation)
    return 0


cdef int place_any(State* state, Placing* call) noexcept nogil:
    cdef Top top = state.arena.top
    cdef int status
    state.patience.since = 0
    if is_python((<GangHandle>call.gang).ranker) or is_outdated(call.gang) or needs_keeper(state):
        status = attempt_with_python(try_place, call)
    else:
        status = attempt(try_place, call)
    state.arena.top = top
    return blame_journal(state, status)


cdef int place(gangsched_cluster* cluster, gangsched_gang* gang, gangsched_placement* out) noexcept nogil:
    if out == NULL:
        return invalid("out is NULL", 0)
    out[0] = 0
    if cluster == NULL or gang == NULL:
        return invalid("cluster or gang is NULL", 0)
    if <void*>(<GangHandle>gang).cluster != <void*>(<ClusterHandle>cluster).cluster:
        return invalid("this gang's handle is for another cluster", 0)
    cdef State* state = (<ClusterHandle>cluster).state
    cdef Placing call = Placing(cluster, gang, 0)
    cdef int status = take(&state.lock, True)
    if status:
        return status
    if not (is_outdated(gang) or state.journal) and takes_lowest(
        state, &(<GangHandle>gang).compiled.request, &(<GangHandle>gang).ranker.policy
    ):
        status = attempt(try_lowest, &call)
    else:
        status = place_any(state, &call)
    leave(&state.lock)
    out[0] = call.ticket
    return status or (GANGSCHED_OK if call.ticket else GANGSCHED_NO_ROOM)


cdef inline Ticket* redeem(ClusterHandle cluster, gangsched_placement placement) noexcept nogil:
    cdef uint32_t index = <uint32_t>placement - 1
    if index < cluster.count and cluster.tickets[index].allocation and cluster.tickets[index].uses == placement >> 32:
        return &cluster.tickets[index]
    return NULL


cdef int unknown_ticket() noexcept nogil:
    return invalid("this placement has already been released, or was not made on this cluster", 0)


cdef int journal_release(void* pointer) except -1 nogil:
    cdef Releasing* call = <Releasing*>pointer
    return record_released(call.state, &call.allocation, 1) if is_journaled(call.state, NULL) else 0


cdef int try_journal_release(State* state, Allocation* allocation) noexcept nogil:
    cdef Releasing call = Releasing(state, allocation)
    if needs_keeper(state):
        return attempt_with_python(journal_release, &call)
    return blame_journal(state, attempt(journal_release, &call))


cdef int release_ticket(gangsched_cluster* cluster, gangsched_placement placement) noexcept nogil:
    if cluster == NULL:
        return invalid("cluster is NULL", 0)
    cdef State* state = (<ClusterHandle>cluster).state
    cdef int status = take(&state.lock, True)
    if status:
        return status
    cdef Ticket* ticket = redeem(<ClusterHandle>cluster, placement)
    if ticket != NULL and state.journal:
        status = try_journal_release(state, ticket.allocation)
    if ticket != NULL and not status:
        release_quickly(state, ticket.allocation)
        applied(state)
        ticket[0] = Ticket(NULL, ticket.uses + 1, (<ClusterHandle>cluster).unused)
        (<ClusterHandle>cluster).unused = <uint32_t>placement
    leave(&state.lock)
    return status if ticket != NULL else unknown_ticket()


cdef int list_members(void* call) except -1 nogil:
    cdef State* state = (<Listing*>call).state
    cdef const Plan* plan = (<Listing*>call).plan
    cdef int32_t* out = (<Listing*>call).out
    cdef int32_t* nodes = <int32_t*>scratch(&state.arena, plan.members * 3 * sizeof(int32_t))
    cdef int32_t* roles = nodes + plan.members
    cdef int32_t* devices = roles + plan.members
    cdef const Need* need
    cdef double* scores = <double*>scratch(&state.arena, plan.members * sizeof(double))
    cdef const Piece* piece
    cdef uint64_t bits
    cdef int i, _member, level, device, count = 0
    for piece in plan.pieces[:plan.count]:
        bits, device = piece.bits, -1
        for need in plan.needs[:plan.need_count]:
            device = piece.device if need.role == piece.role and need.amount < 0 else device
        while bits:
            for _member in range(max(piece.each, 1)):
                nodes[count], roles[count], out[count] = piece.word * 64 + lowest_bit(bits), piece.role, count
                devices[count], scores[count], count = device, -device, count + 1
            bits &= bits - 1
    if (<Listing*>call).devices:
        by_score(&state.arena, out, count, scores)
    for level in range(state.depth + 1, -1, -1):
        for i in range(count):
            scores[i] = -domain_of(state, level, nodes[i]) if level else -roles[i]
        by_score(&state.arena, out, count, scores)
    for i in range(count):
        out[i] = (devices if (<Listing*>call).devices else nodes)[out[i]]
    return 0


cdef int write_members(
    State* state, const Plan* plan, bint devices, int32_t* out, int64_t capacity, int64_t* count
) noexcept nogil:
    cdef Listing call = Listing(state, plan, out, devices)
    cdef Top top = state.arena.top
    cdef int status = check_array(out, capacity, count, plan.members) or attempt(list_members, &call)
    state.arena.top = top
    return status


cdef int read_members(
    gangsched_cluster* cluster, gangsched_placement placement, bint devices, int32_t* out, int64_t capacity,
    int64_t* count
) noexcept nogil:
    if cluster == NULL:
        return invalid("cluster is NULL", 0)
    cdef State* state = (<ClusterHandle>cluster).state
    cdef int status = take(&state.lock, False)
    if status:
        return status
    cdef Ticket* ticket = redeem(<ClusterHandle>cluster, placement)
    if ticket == NULL:
        status = unknown_ticket()
    else:
        status = write_members(state, &ticket.allocation.plan, devices, out, capacity, count)
    leave(&state.lock)
    return status


cdef int members(
    gangsched_cluster* cluster, gangsched_placement placement, int32_t* out, int64_t capacity, int64_t* count
) noexcept nogil:
    return read_members(cluster, placement, False, out, capacity, count)


cdef int devices(
    gangsched_cluster* cluster, gangsched_placement placement, int32_t* out, int64_t capacity, int64_t* count
) noexcept nogil:
    return read_members(cluster, placement, True, out, capacity, count)


ctypedef gangsched_gang* (*GangOf)(gangsched_cluster*, object, object) except NULL


cdef void fill_cluster_calls(gangsched_api* api) noexcept:
    api.cluster_of, api.gang_of = cluster_of, <GangOf>gang_of
    api.place, api.release, api.members, api.devices = place, release_ticket, members, devices
