"""What the watchers of any kind of object are sent, and what they list."""

from libc.math cimport INFINITY, NAN, ceil, floor, isnan, nextafter
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.bitmap.simd.kernels cimport clear_bit, has_bit, kernels, lowest_bit, set_bit, words_for
from gangsched._core.support.interrupt cimport step_patiently
from gangsched._core.support.memory cimport allocate, zeroed
from gangsched._core.watch.ledger cimport Count, Ledger, add, add_sent, interval_start, ledger_free, ledger_init

cdef enum:
    COMPRESSED_FROM = 128 * 1024  # The API server's threshold for gzip.


cdef int watches_init(
    Watches* watches, int capacity, int slots, int nodes, int servers, double interval_seconds, const uint64_t* absent
) except -1 nogil:
    cdef int words = words_for(nodes)
    watches.capacity, watches.slots, watches.nodes, watches.servers = capacity, slots, nodes, servers
    watches.interval_seconds, watches.origin, watches.due = interval_seconds, NAN, -INFINITY
    watches.watches = <Watch*>zeroed(capacity * sizeof(Watch))
    watches.away = <uint64_t*>memcpy(zeroed(words * sizeof(uint64_t)), absent, words * sizeof(uint64_t))
    watches.present = nodes - kernels.count(absent, absent, words)
    watches.pending = <int64_t*>zeroed(slots * sizeof(int64_t))
    watches.dirty = <int32_t*>zeroed(slots * sizeof(int32_t))
    watches.own_count = <int32_t*>zeroed(slots * sizeof(int32_t))
    watches.own_watches = <int32_t*>zeroed(<size_t>slots * capacity * sizeof(int32_t))
    ledger_init(&watches.writes, capacity, nodes, servers)
    return ledger_init(&watches.lists, capacity, nodes, servers)


cdef int watches_add(
    Watches* watches, const WatchRules* rules, const Effect* effects, const uint64_t* nodes
) except -1 nogil:
    cdef int slot, words = words_for(watches.nodes), index = watches.count
    cdef Watch* watch = &watches.watches[index]
    watches.count += 1
    watch.rules = rules[0]
    watch.effects = <Effect*>memcpy(allocate(watches.slots * sizeof(Effect)), effects, watches.slots * sizeof(Effect))
    watch.watchers = <uint64_t*>memcpy(zeroed(words * sizeof(uint64_t)), nodes, words * sizeof(uint64_t))
    watch.watching = kernels.count(nodes, nodes, words) - kernels.count(nodes, watches.away, words)
    watches.steady |= rules.writes_per_second > 0 or rules.relist_seconds > 0
    for slot in range(watches.slots):
        if rules.own and effects[slot].own.events:
            watches.own_watches[<size_t>slot * watches.capacity + watches.own_count[slot]] = index
            watches.own_count[slot] += 1
    return 0


cdef void watches_free(Watches* watches) noexcept nogil:
    cdef int i
    for i in range(watches.count):
        free(watches.watches[i].effects)
        free(watches.watches[i].watchers)
    free(watches.watches)
    free(watches.away)
    free(watches.pending)
    free(watches.dirty)
    free(watches.own_count)
    free(watches.own_watches)
    ledger_free(&watches.writes)
    ledger_free(&watches.lists)


cdef inline bint can_count(Watches* watches, double events, double size, double times) noexcept nogil:
    """Whether so many more of that size leave every total within 63 bits."""
    watches.rough_bytes += max(events, size) * max(times, 1)
    watches.overflowed |= not watches.rough_bytes < 9e18
    return not watches.overflowed


cdef Count list_of(Watches* watches, const WatchRules* rules, double objects, double times) noexcept nogil:
    """Each page is an event. It is nothing, if so many of them could not be counted."""
    cdef double pages = max(ceil(objects / rules.page_size), 1) if rules.page_size else 1
    cdef double size = objects * rules.object_bytes + pages * rules.page_bytes
    if size > pages * COMPRESSED_FROM:
        size *= rules.compression
    return Count(<int64_t>pages, <int64_t>(size + 0.5)) if can_count(watches, pages, size, times) else Count(0, 0)


cdef inline double visible(const Watches* watches, const Watch* watch) noexcept nogil:
    """The objects that one watcher sees."""
    return max(watch.rules.objects, 0) / (max(watches.present, 1) if watch.rules.own else 1)


cdef int post(Watches* watches, Ledger* ledger, int index, Count count, int64_t sent, int64_t got) except -1 nogil:
    add(&ledger.delivered, count, got)
    if sent and count.events:
        add_sent(ledger, index, watches.start, count, sent)
    return 0


cdef int price_steady(Watches* watches, int index, double time, Count* whole, Count* each) except -1 nogil:
    """Adds the steady writes up to then to what a relay and a watcher get, and posts the relists."""
    cdef Watch* watch = &watches.watches[index]
    cdef const WatchRules* rules = &watch.rules
    cdef double written = (time - watches.origin) * rules.writes_per_second, received = watch.received
    cdef double relisted = floor((time - watches.origin) / rules.relist_seconds) if rules.relist_seconds else 0
    cdef double lists = relisted - watch.relisted, more = floor(written) - floor(watch.written)
    cdef Count one = Count(1, rules.object_bytes), listed = Count(0, 0)
    if can_count(watches, more + 1, (more + 1) * rules.object_bytes, watch.watching + rules.relays):
        watch.received = received + (written - watch.written) / max(watches.present, 1) if rules.own else written
        add(whole, one, <int64_t>more)
        add(each, one, <int64_t>(floor(watch.received) - floor(received)))
    watch.written, watch.relisted = written, relisted
    if lists:
        one = list_of(watches, rules, visible(watches, watch), lists * max(watch.watching, 1))
        add(&listed, one, 0 if watches.overflowed else <int64_t>lists)
        add(&watch.each_listed, listed, 1)
        post(watches, &watches.lists, index, listed, 0 if rules.relays else watch.watching, watch.watching)
    return 0


cdef int price(Watches* watches, double time) except -1 nogil:
    """Enters all that has happened up to then."""
    cdef Count whole, each, nothing = Count(0, 0)
    cdef const Effect* effect
    cdef Watch* watch
    cdef int32_t slot
    cdef int index, direct
    for index in range(watches.count):
        watch, whole = &watches.watches[index], nothing
        direct = 0 if watch.rules.relays else 1
        for slot in watches.dirty[:watches.dirty_count]:
            effect = &watch.effects[slot]
            if effect.everyone.events and can_count(
                watches, effect.everyone.events, effect.everyone.bytes,
                <double>watches.pending[slot] * (1 + watch.rules.relays + (0 if watch.rules.own else watch.watching)),
            ):
                add(&whole, effect.everyone, watches.pending[slot])
                watch.rules.objects += <double>effect.objects * watches.pending[slot]
        each = nothing if watch.rules.own else whole
        if watches.steady:
            price_steady(watches, index, time, &whole, &each)
        add(&watch.each, each, 1)
        post(watches, &watches.writes, index, each, direct * watch.watching, watch.watching)
        post(watches, &watches.writes, index, watch.own, direct, 1)
        watch.own = nothing
        if not direct:
            add(&watch.each_relayed, whole, 1)
            post(watches, &watches.writes, index, whole, watch.rules.relays, 0)
    for slot in watches.dirty[:watches.dirty_count]:
        watches.pending[slot] = 0
    watches.dirty_count = 0
    return 0


cdef inline void open_interval(Watches* watches, double time) noexcept nogil:
    watches.start = interval_start(time, watches.interval_seconds)
    watches.due = max(watches.start + watches.interval_seconds, nextafter(time, INFINITY))


cdef int watches_advance(Watches* watches, double time) except -1 nogil:
    cdef double end
    if isnan(watches.origin):
        watches.origin = time
    while watches.origin < time and time >= watches.due:
        if watches.patience != NULL:
            step_patiently(watches.patience)
        end = watches.due
        price(watches, end)
        # The middle of the next interval is in it, however its start is rounded.
        open_interval(watches, min(end + watches.interval_seconds / 2, time) if watches.steady else time)
    if time >= watches.due:
        open_interval(watches, time)
    return 0


cdef inline void settle(Watches* watches, const Watch* watch, int node, int server, int sign) noexcept nogil:
    add(&watches.writes.by_node[node], watch.each, sign)
    add(&watches.lists.by_node[node], watch.each_listed, sign)
    if not watch.rules.relays:
        add(&watches.writes.by_server[server], watch.each, sign)
        add(&watches.lists.by_server[server], watch.each_listed, sign)


cdef int send_list(Watches* watches, int index, Count listed, int node, int server) except -1 nogil:
    """A relay has no node, and a node that lists from a relay has no server: either is then -1."""
    if node >= 0:
        add(&watches.lists.by_node[node], listed, 1)
    if server >= 0:
        add(&watches.lists.by_server[server], listed, 1)
    return post(watches, &watches.lists, index, listed, server >= 0, node >= 0)


cdef int watches_join(Watches* watches, int node) except -1 nogil:
    cdef int index, server = node % watches.servers
    cdef Watch* watch
    price(watches, watches.now)
    clear_bit(watches.away, node)
    watches.present += 1
    for index in range(watches.count):
        watch = &watches.watches[index]
        if has_bit(watch.watchers, node):
            watch.watching += 1
            settle(watches, watch, node, server, -1)
            listed = list_of(watches, &watch.rules, 0 if watch.rules.own else visible(watches, watch), 1)
            send_list(watches, index, listed, node, -1 if watch.rules.relays else server)
    return 0


cdef int watches_leave(Watches* watches, int node) except -1 nogil:
    cdef int server = node % watches.servers
    cdef Watch* watch
    price(watches, watches.now)
    set_bit(watches.away, node)
    watches.present -= 1
    for watch in watches.watches[:watches.count]:
        if has_bit(watch.watchers, node):
            watch.watching -= 1
            settle(watches, watch, node, server, 1)
    return 0


cdef int watches_lose_server(Watches* watches, int server) except -1 nogil:
    cdef int index, client, clients, servers = watches.servers
    cdef Watch* watch
    price(watches, watches.now)
    for index in range(watches.count):
        watch = &watches.watches[index]
        clients = watch.rules.relays or watches.nodes
        objects = max(watch.rules.objects, 0) if watch.rules.relays else visible(watches, watch)
        listed = list_of(watches, &watch.rules, objects, clients // servers + 1)
        client = server
        while client < clients:
            if watch.rules.relays or (has_bit(watch.watchers, client) and not has_bit(watches.away, client)):
                send_list(
                    watches, index, listed, -1 if watch.rules.relays else client,
                    other_server(server, client // servers, servers),
                )
            client += servers
    return 0


cdef int settle_word(Watches* watches, int word) noexcept nogil:
    """Most watches have all of a word's nodes or none, and those are added up first."""
    cdef uint64_t bits, present = ~watches.away[word]
    cdef Watch direct, relayed
    cdef Watch* watch
    cdef Watch* total
    cdef int node
    if watches.nodes - 64 * word < 64:
        present &= (<uint64_t>1 << (watches.nodes - 64 * word)) - 1
    direct.each = direct.each_listed = relayed.each = relayed.each_listed = Count(0, 0)
    direct.rules.relays, relayed.rules.relays = 0, 1
    for watch in watches.watches[:watches.count]:
        bits, total = watch.watchers[word] & present, &relayed if watch.rules.relays else &direct
        if bits == present:
            add(&total.each, watch.each, 1)
            add(&total.each_listed, watch.each_listed, 1)
            continue
        while bits:
            node, bits = 64 * word + lowest_bit(bits), bits & (bits - 1)
            settle(watches, watch, node, node % watches.servers, 1)
    while present:
        node, present = 64 * word + lowest_bit(present), present & (present - 1)
        settle(watches, &direct, node, node % watches.servers, 1)
        settle(watches, &relayed, node, 0, 1)
    return 0


cdef int watches_finish(Watches* watches) except -1 nogil:
    cdef Watch* watch
    cdef int word, relay
    if not isnan(watches.origin):
        price(watches, watches.now)
    for word in range((watches.nodes + 63) // 64):
        settle_word(watches, word)
    for watch in watches.watches[:watches.count]:
        for relay in range(watch.rules.relays):
            add(&watches.writes.by_server[relay % watches.servers], watch.each_relayed, 1)
    return 0
