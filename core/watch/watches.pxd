# Counts what changes cost the watchers of pods, nodes and any other kind. It knows no kind: each watch comes with a
# table of what each slot, a sort of change, sends to one watcher.
#
# A change only adds one to its slot's count. The counts are priced, for all watches, when an interval ends or the
# watchers change. As for services, a node is debited a watch's running total when it starts to watch, and credited
# when it stops. Only watches of a node's own objects are looked at for each change.

from libc.stdint cimport int32_t, int64_t, uint64_t

from gangsched._core.support.interrupt cimport Patience
from gangsched._core.watch.ledger cimport Count, Ledger, add


cdef enum:
    MOST_INTERVALS = 10000000  # That a stream may span, if a watch has steady writes or relists.

ctypedef struct Effect:
    Count everyone  # For a watcher of all nodes' objects.
    Count own  # For a watcher of the changed node's own.
    int64_t objects  # How many more there then are.

ctypedef struct WatchRules:
    bint own  # Whether each watcher gets only its own node's objects.
    int relays  # With 0, nodes watch the API servers themselves. Relays watch everything, throughout.
    double objects  # At the start, on all nodes together.
    int64_t object_bytes
    double writes_per_second  # Steady ones, on all nodes together.
    double relist_seconds  # 0 for never.
    int64_t page_size  # 0 for one page.
    int64_t page_bytes  # Beside its objects.
    double compression  # The share of a large page that is left.

ctypedef struct Watch:
    WatchRules rules
    Effect* effects
    uint64_t* watchers  # It keeps the nodes that are away.
    int watching
    Count own  # Not yet in the ledger.
    Count each, each_listed  # What a watcher would have got, had it been there throughout.
    Count each_relayed
    double written, received, relisted  # The steady writes and relists so far.

ctypedef struct Watches:
    Watch* watches
    int count, nodes, servers, slots, present
    double interval_seconds
    uint64_t* away
    int64_t* pending  # By slot.
    int32_t* dirty  # The slots that have any.
    int dirty_count
    int32_t* own_count  # By slot, how many watches of a node's own objects it concerns,
    int32_t* own_watches  # and which: a row of `capacity` for each slot.
    int capacity
    bint steady, overflowed
    double origin, now, start, due  # The first change, the last, and its interval. `origin` is NaN before the first.
    double rough_bytes  # More than any total, to tell an overflow.
    Patience* patience
    Ledger writes
    Ledger lists

# `watches` starts zeroed, and with no watch added it needs no other call. Bitmaps and tables are copied.
cdef int watches_init(
    Watches* watches, int capacity, int slots, int nodes, int servers, double interval_seconds, const uint64_t* absent
) except -1 nogil
cdef int watches_add(
    Watches* watches, const WatchRules* rules, const Effect* effects, const uint64_t* nodes
) except -1 nogil
cdef void watches_free(Watches* watches) noexcept nogil

cdef int watches_advance(Watches* watches, double time) except -1 nogil
cdef int watches_join(Watches* watches, int node) except -1 nogil  # It lists, and watches from now on.
cdef int watches_leave(Watches* watches, int node) except -1 nogil
cdef int watches_lose_server(Watches* watches, int server) except -1 nogil
cdef int watches_finish(Watches* watches) except -1 nogil

cdef inline bint is_too_late(const Watches* watches, double time) noexcept nogil:
    return watches.steady and (time - watches.origin) / watches.interval_seconds > MOST_INTERVALS

cdef inline int other_server(int lost, int turn, int servers) noexcept nogil:
    """The clients of a lost server take turns over the others."""
    return (lost + 1 + turn % (servers - 1)) % servers if servers > 1 else lost

cdef inline int watches_move_to(Watches* watches, double time) except -1 nogil:
    if time >= watches.due:
        watches_advance(watches, time)
    watches.now = time
    return 0

cdef inline void watches_note(Watches* watches, int slot, int node, bint is_watching) noexcept nogil:
    cdef Count got = Count(0, 0), sent = Count(0, 0)
    cdef Watch* watch
    cdef int32_t index
    if not watches.pending[slot]:
        watches.dirty[watches.dirty_count] = slot
        watches.dirty_count += 1
    watches.pending[slot] += 1
    if not (watches.own_count[slot] and is_watching) or watches.overflowed:
        return
    for index in (watches.own_watches + <size_t>slot * watches.capacity)[:watches.own_count[slot]]:
        watch = &watches.watches[index]
        if watch.watchers[node >> 6] >> (node & 63) & 1:
            add(&watch.own, watch.effects[slot].own, 1)
            add(&got, watch.effects[slot].own, 1)
            add(&sent, watch.effects[slot].own, not watch.rules.relays)
    watches.rough_bytes += got.bytes
    watches.overflowed = watches.rough_bytes > 9e18
    add(&watches.writes.by_node[node], got, 1)
    add(&watches.writes.by_server[node % watches.servers], sent, 1)
