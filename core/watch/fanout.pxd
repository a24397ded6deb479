# Counts what a stream of changes costs the watchers of some services, and through `watches`, those of other kinds.
#
# Every watcher of a service gets the same bytes, so a write only adds to the service's running total for
# one watcher. A node is debited that total when it starts to watch, and credited when it stops: `by_node`
# and `by_server` are right only after `fanout_finish`.
#
# Call `fanout_init`, then `fanout_add_service` for each service and `watches_add` for each watch,
# `fanout_changes` for the changes in order of time, `fanout_finish` once,
# and `fanout_free`. After an exception, only `fanout_free` may be called.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t

from gangsched._core.support.interrupt cimport Patience
from gangsched._core.watch.endpoint_slices cimport Packing
from gangsched._core.watch.ledger cimport Count, Ledger
from gangsched._core.watch.watches cimport Watches

cdef enum Kind:
    JOIN
    LEAVE
    BECOME_UNREADY
    BECOME_READY
    HEARTBEAT = 32  # From here on, no service is written.
    STATUS_REPORT
    POD_START  # These two have a workload in place of a service.
    POD_END
    SERVER_LOSS  # It has a server in place of a node.

# A watch's table has the slots of the four kinds above, these two, and then a start and an end for each workload.
cdef enum:
    HEARTBEAT_SLOT = 4
    POD_SLOTS = 6

# A refused change has no effect.
cdef enum Status:
    COUNTED
    BAD_TIME
    BAD_KIND
    BAD_NODE
    BAD_SERVICE
    NODE_PRESENT
    NODE_ABSENT
    POD_PRESENT
    POD_ABSENT
    BAD_WORKLOAD
    BAD_SERVER
    NEEDLESS_SERVICE
    TOO_MANY_INTERVALS
    TOO_MANY_BYTES  # From `fanout_finish`: a total passed 63 bits, and the counts mean nothing.

cdef enum:
    WHOLE_NODE = -1  # In place of a service.

ctypedef struct Settings:
    int nodes  # 0 to MAX_NODES.
    int services
    int watches
    int workloads  # At least 1.
    int servers  # At least 1.
    int relays  # With 0, nodes watch the API servers themselves.
    bint sliced
    int limit  # The most endpoints in an object: at least 1.
    bint terminating
    int32_t object_bytes
    int32_t endpoint_bytes
    double batch_seconds
    double interval_seconds  # Above 0.

ctypedef struct Columns:
    const double* time
    const int8_t* kind
    const int32_t* node
    const int32_t* service

ctypedef struct Service:
    Packing packing  # An endpoint has the number of its node.
    uint64_t* members  # With `watchers`, one allocation. Both keep the nodes that are away.
    uint64_t* watchers
    int32_t* behind  # For each relay, the nodes that watch through it.
    int watching  # Nodes.
    int watches  # Held on the API servers.
    Count each  # What a watcher would have got, had it been there throughout.
    bint waiting  # For a sync, at `due`.
    double due

ctypedef struct Fanout:
    Settings settings
    Service* services
    int added
    uint8_t* nodes
    int32_t* joined  # The nodes that joined at this instant, and have yet to list.
    int joined_count
    int32_t* waiting  # A ring of services. They all wait equally long, so it is in order of `due`.
    int waiting_first, waiting_count
    double now
    bint overflowed
    Patience* patience  # Or NULL, where an interrupt would lose a count that cannot be made again.
    Ledger writes
    Ledger lists
    Watches watches

# `fanout` starts zeroed. All bitmaps have `words_for(settings.nodes)` words, and are copied.
cdef int fanout_init(Fanout* fanout, const Settings* settings, const uint64_t* absent) except -1 nogil
cdef int fanout_add_service(Fanout* fanout, const uint64_t* members, const uint64_t* watchers) except -1 nogil
cdef void fanout_free(Fanout* fanout) noexcept nogil

# These return a Status. `row` moves on to `end`, or to the first change that is refused.
cdef int fanout_changes(Fanout* fanout, Columns rows, Py_ssize_t* row, Py_ssize_t end) except -1 nogil
cdef int fanout_finish(Fanout* fanout) except -1 nogil
