"""Who receives each write, and when."""

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.bitmap.simd.kernels cimport clear_bit, has_bit, set_bit, words_for
from gangsched._core.support.interrupt cimport step_patiently
from gangsched._core.support.memory cimport zeroed
from gangsched._core.watch.endpoint_slices cimport (
    PRESENT, UNREADY, Objects, packing_free, packing_init, packing_objects, packing_set, packing_sync,
)
from gangsched._core.watch.ledger cimport add, add_sent, interval_start, ledger_free, ledger_init
from gangsched._core.watch.watches cimport (
    is_too_late, other_server, watches_finish, watches_free, watches_init, watches_join, watches_leave,
    watches_lose_server, watches_move_to, watches_note,
)


cdef extern from * nogil:
    bint add_overflows "__builtin_add_overflow"(int64_t, int64_t, int64_t*)
    bint multiply_overflows "__builtin_mul_overflow"(int64_t, int64_t, int64_t*)

cdef enum:  # A node's flags.
    UP = 1
    WATCHING = 2
    JOINED = 4  # It is in `joined`.
    NOT_READY = 8  # Kept only for the watches.


cdef inline int allow_interrupt(Fanout* fanout) except -1 nogil:
    """Before each piece of work that visits every service or every node."""
    return step_patiently(fanout.patience) if fanout.patience != NULL else 0


cdef int fanout_init(Fanout* fanout, const Settings* settings, const uint64_t* absent) except -1 nogil:
    cdef int node
    fanout.settings = settings[0]
    fanout.now = -INFINITY
    fanout.services = <Service*>zeroed(settings.services * sizeof(Service))
    fanout.waiting = <int32_t*>zeroed(settings.services * sizeof(int32_t))
    fanout.joined = <int32_t*>zeroed(settings.nodes * sizeof(int32_t))
    fanout.nodes = <uint8_t*>zeroed(settings.nodes)
    ledger_init(&fanout.writes, settings.services, settings.nodes, settings.servers)
    ledger_init(&fanout.lists, settings.services, settings.nodes, settings.servers)
    fanout.watches.patience = fanout.patience
    watches_init(
        &fanout.watches, settings.watches, POD_SLOTS + 2 * settings.workloads, settings.nodes, settings.servers,
        settings.interval_seconds, absent,
    )
    for node in range(settings.nodes):
        fanout.nodes[node] = 0 if has_bit(absent, node) else UP | WATCHING
    return 0


cdef int fanout_add_service(
    Fanout* fanout, const uint64_t* members, const uint64_t* watchers
) except -1 nogil:
    cdef const Settings* settings = &fanout.settings
    cdef Service* service = &fanout.services[fanout.added]
    cdef int node, words = words_for(settings.nodes)
    cdef Objects before_the_stream
    allow_interrupt(fanout)
    fanout.added += 1
    packing_init(&service.packing, settings.nodes, settings.limit, settings.sliced)
    service.behind = <int32_t*>zeroed(settings.relays * sizeof(int32_t))
    service.members = <uint64_t*>zeroed(2 * words * sizeof(uint64_t))
    service.watchers = service.members + words
    memcpy(service.members, members, words * sizeof(uint64_t))
    memcpy(service.watchers, watchers, words * sizeof(uint64_t))
    for node in range(settings.nodes):
        if fanout.nodes[node] & UP and has_bit(members, node):
            packing_set(&service.packing, node, PRESENT)
        if fanout.nodes[node] & UP and has_bit(watchers, node):
            watch(fanout, service, node, 1)
    return packing_sync(&service.packing, False, &before_the_stream)


cdef void fanout_free(Fanout* fanout) noexcept nogil:
    cdef int i
    for i in range(fanout.added):
        packing_free(&fanout.services[i].packing)
        free(fanout.services[i].behind)
        free(fanout.services[i].members)
    free(fanout.services)
    free(fanout.waiting)
    free(fanout.joined)
    free(fanout.nodes)
    ledger_free(&fanout.writes)
    ledger_free(&fanout.lists)
    watches_free(&fanout.watches)


cdef inline int watch(Fanout* fanout, Service* service, int node, int step) noexcept nogil:
    """Starts (1) or stops (-1) a node's watch. Returns the server on which one starts or stops, or -1."""
    cdef int server, client = node
    service.watching += step
    add(&fanout.writes.by_node[node], service.each, -step)
    if fanout.settings.relays:
        client = node % fanout.settings.relays
        service.behind[client] += step
        if service.behind[client] != (step > 0):
            return -1
    server = client % fanout.settings.servers
    service.watches += step
    add(&fanout.writes.by_server[server], service.each, -step)
    return server


cdef inline int record(
    Fanout* fanout, Ledger* ledger, int service, double time, Count count, int watches, int nodes
) except -1 nogil:
    """Returns whether it was counted. No other sum of bytes exceeds `delivered`, so only that is checked."""
    cdef int64_t total
    if multiply_overflows(count.bytes, nodes, &total) or add_overflows(ledger.delivered.bytes, total, &total):
        fanout.overflowed = True
        return False
    add(&ledger.delivered, count, nodes)
    if watches:
        add_sent(ledger, service, interval_start(time, fanout.settings.interval_seconds), count, watches)
    return True


cdef inline int64_t size_of(const Settings* settings, Objects objects) noexcept nogil:
    return objects.count * settings.object_bytes + objects.endpoints * settings.endpoint_bytes


cdef inline int sync_next(Fanout* fanout) except -1 nogil:
    cdef int index = fanout.waiting[fanout.waiting_first]
    cdef Service* service = &fanout.services[index]
    cdef Objects writes
    cdef Count count
    fanout.waiting_first = fanout.waiting_first + 1 if fanout.waiting_first + 1 < fanout.added else 0
    fanout.waiting_count -= 1
    service.waiting = False
    # Within a batch period a pod both terminates and goes, so only its going is written.
    cdef bint twice = fanout.settings.terminating and fanout.settings.batch_seconds == 0
    packing_sync(&service.packing, twice, &writes)
    if writes.count and service.watching:
        count.events, count.bytes = writes.count, size_of(&fanout.settings, writes)
        if record(fanout, &fanout.writes, index, service.due, count, service.watches, service.watching):
            add(&service.each, count, 1)
    return 0


cdef int list_and_watch(Fanout* fanout, int node) except -1 nogil:
    cdef int index, server
    cdef Service* service
    cdef Count count
    allow_interrupt(fanout)
    fanout.nodes[node] |= WATCHING
    for index in range(fanout.added):
        service = &fanout.services[index]
        if has_bit(service.watchers, node):
            server = watch(fanout, service, node, 1)
            count.events, count.bytes = 1, size_of(&fanout.settings, packing_objects(&service.packing))
            if record(fanout, &fanout.lists, index, fanout.now, count, server >= 0, 1):
                add(&fanout.lists.by_node[node], count, 1)
                if server >= 0:
                    add(&fanout.lists.by_server[server], count, 1)
    return 0


cdef int lose_server(Fanout* fanout, int lost) except -1 nogil:
    """Its clients, which are nodes or else relays, list from the other servers. Then it is back."""
    cdef const Settings* settings = &fanout.settings
    cdef int index, client, server, watching
    cdef Service* service
    cdef Count count
    for index in range(fanout.added):
        allow_interrupt(fanout)
        service, client = &fanout.services[index], lost
        count.events, count.bytes = 1, size_of(settings, packing_objects(&service.packing))
        while client < (settings.relays or settings.nodes):
            if settings.relays:
                watching = service.behind[client]
            else:
                watching = has_bit(service.watchers, client) if fanout.nodes[client] & WATCHING else 0
            if watching:
                server = other_server(lost, client // settings.servers, settings.servers)
                if record(fanout, &fanout.lists, index, fanout.now, count, 1, not settings.relays):
                    add(&fanout.lists.by_server[server], count, 1)
                    if not settings.relays:
                        add(&fanout.lists.by_node[client], count, 1)
            client += settings.servers
    return watches_lose_server(&fanout.watches, lost)


cdef void stop_watching(Fanout* fanout, int node) noexcept nogil:
    cdef int index
    if fanout.nodes[node] & WATCHING:
        fanout.nodes[node] &= ~WATCHING
        for index in range(fanout.added):
            if has_bit(fanout.services[index].watchers, node):
                watch(fanout, &fanout.services[index], node, -1)


cdef inline double next_due(const Fanout* fanout) noexcept nogil:
    return fanout.services[fanout.waiting[fanout.waiting_first]].due


cdef inline int advance(Fanout* fanout, double time) except -1 nogil:
    """Ends the present instant with its syncs and then its lists, and runs the syncs due before `time`."""
    cdef int i, node
    while fanout.waiting_count and next_due(fanout) <= fanout.now:
        sync_next(fanout)
    for i in range(fanout.joined_count):
        node = fanout.joined[i]
        fanout.nodes[node] &= ~JOINED
        if fanout.nodes[node] & UP:
            list_and_watch(fanout, node)
    fanout.joined_count = 0
    while fanout.waiting_count and next_due(fanout) < time:
        sync_next(fanout)
    fanout.now = time
    return 0


cdef inline int change_pod(Fanout* fanout, int index, int node, int kind) except -1 nogil:
    cdef Service* service = &fanout.services[index]
    cdef int state = 0 if kind == LEAVE else PRESENT | UNREADY if kind == BECOME_UNREADY else PRESENT
    cdef int last = fanout.waiting_first + fanout.waiting_count
    if packing_set(&service.packing, node, state) and not service.waiting:
        service.waiting = True
        service.due = fanout.now + fanout.settings.batch_seconds
        fanout.waiting[last if last < fanout.added else last - fanout.added] = index
        fanout.waiting_count += 1
    return 0


cdef int tell_watches(Fanout* fanout, int node, int kind) except -1 nogil:
    """A node hears of its own join, but not of its own leave."""
    cdef bint was_ready = not fanout.nodes[node] & NOT_READY
    if kind == JOIN:
        watches_join(&fanout.watches, node)
    elif kind == LEAVE:
        watches_leave(&fanout.watches, node)
    elif was_ready == (kind == BECOME_READY):
        return 0
    fanout.nodes[node] = fanout.nodes[node] & ~NOT_READY | NOT_READY * (kind == BECOME_UNREADY)
    watches_note(&fanout.watches, kind, node, kind != LEAVE)
    return 0


cdef int change_node(Fanout* fanout, int node, int kind) except -1 nogil:
    cdef int index
    allow_interrupt(fanout)
    if fanout.watches.count:
        tell_watches(fanout, node, kind)
    if kind == LEAVE:
        stop_watching(fanout, node)
        fanout.nodes[node] &= ~UP
    elif kind == JOIN:
        if not fanout.nodes[node] & JOINED:
            fanout.joined[fanout.joined_count] = node
            fanout.joined_count += 1
        fanout.nodes[node] |= UP | JOINED
    for index in range(fanout.added):
        if has_bit(fanout.services[index].members, node):
            change_pod(fanout, index, node, kind)
    return 0


cdef inline Status judge_for_watches(const Fanout* fanout, int kind, int node, int workload) noexcept nogil:
    if not <int>HEARTBEAT <= kind <= <int>SERVER_LOSS:
        return BAD_KIND
    if kind != POD_START and kind != POD_END:
        if workload != WHOLE_NODE:
            return NEEDLESS_SERVICE
    elif not WHOLE_NODE <= workload < fanout.settings.workloads:
        return BAD_WORKLOAD
    if kind == SERVER_LOSS:
        return COUNTED if 0 <= node < fanout.settings.servers else BAD_SERVER
    if not 0 <= node < fanout.settings.nodes:
        return BAD_NODE
    return COUNTED if fanout.nodes[node] & UP or kind == POD_END else NODE_ABSENT


cdef inline int change_for_watches(Fanout* fanout, int kind, int node, int workload) except -1 nogil:
    if kind == SERVER_LOSS:
        return lose_server(fanout, node)
    cdef int slot = HEARTBEAT_SLOT + kind - HEARTBEAT + 2 * max(workload, 0)
    watches_note(&fanout.watches, slot, node, fanout.nodes[node] & UP)
    return 0


cdef inline Status judge(const Fanout* fanout, double time, int kind, int node, int service) noexcept nogil:
    if not (time >= fanout.now and isfinite(time + fanout.settings.batch_seconds)):
        return BAD_TIME
    if not 0 <= kind <= <int>BECOME_READY:  # Compared as a Kind, it would be unsigned.
        return judge_for_watches(fanout, kind, node, service)
    if not 0 <= node < fanout.settings.nodes:
        return BAD_NODE
    if not WHOLE_NODE <= service < fanout.added:
        return BAD_SERVICE
    if service == WHOLE_NODE and kind == JOIN:
        return NODE_PRESENT if fanout.nodes[node] & UP else COUNTED
    if not fanout.nodes[node] & UP:
        return NODE_ABSENT
    if service != WHOLE_NODE and has_bit(fanout.services[service].members, node) == (kind == JOIN):
        return POD_PRESENT if kind == JOIN else POD_ABSENT
    return COUNTED


cdef inline int change(Fanout* fanout, double time, int kind, int node, int service) except -1 nogil:
    cdef Status status = judge(fanout, time, kind, node, service)
    if status != COUNTED:
        return status
    if fanout.watches.count:
        if is_too_late(&fanout.watches, time):
            return TOO_MANY_INTERVALS
        watches_move_to(&fanout.watches, time)
    if time > fanout.now:
        advance(fanout, time)
    if kind >= HEARTBEAT:
        change_for_watches(fanout, kind, node, service)
        return COUNTED
    if service == WHOLE_NODE:
        change_node(fanout, node, kind)
        return COUNTED
    change_pod(fanout, service, node, kind)
    if kind == JOIN:
        set_bit(fanout.services[service].members, node)
    elif kind == LEAVE:
        clear_bit(fanout.services[service].members, node)
    return COUNTED


cdef int fanout_changes(Fanout* fanout, Columns rows, Py_ssize_t* row, Py_ssize_t end) except -1 nogil:
    cdef Py_ssize_t at
    cdef int status
    for at in range(row[0], end):
        status = change(fanout, rows.time[at], rows.kind[at], rows.node[at], rows.service[at])
        if status != COUNTED:
            row[0] = at
            return status
    row[0] = end
    return COUNTED


cdef int fanout_finish(Fanout* fanout) except -1 nogil:
    cdef int node
    advance(fanout, INFINITY)
    for node in range(fanout.settings.nodes if fanout.added else 0):
        allow_interrupt(fanout)
        stop_watching(fanout, node)
    if fanout.watches.count:
        watches_finish(&fanout.watches)
    return TOO_MANY_BYTES if fanout.overflowed or fanout.watches.overflowed else COUNTED
