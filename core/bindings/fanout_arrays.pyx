"""Runs the fan-out count over arrays, and gives its ledgers back as arrays."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int8_t, int32_t, uint64_t
from libc.string cimport memcpy, memset

from gangsched._core.bitmap.nodeset cimport NodeSet, copy_bits
from gangsched._core.bitmap.simd.kernels cimport MAX_NODES, words_for
from gangsched._core.support.interrupt cimport Patience
from gangsched._core.support.memory cimport data_of
from gangsched._core.watch.endpoint_slices cimport Packing, Slice
from gangsched._core.watch.fanout cimport (
    BAD_KIND, BAD_NODE, BAD_SERVER, BAD_SERVICE, BAD_TIME, BAD_WORKLOAD, COUNTED, NEEDLESS_SERVICE, NODE_ABSENT,
    NODE_PRESENT, POD_ABSENT, POD_PRESENT, TOO_MANY_INTERVALS, Columns, Fanout, Settings, fanout_add_service,
    fanout_changes, fanout_finish, fanout_free, fanout_init,
)
from gangsched._core.watch.ledger cimport Count, Interval, Ledger
from gangsched._core.watch.watches cimport Effect, WatchRules, watches_add

import numpy as np

cdef enum:
    ROWS_BETWEEN_SIGNALS = 16384

cdef dict CAUSES = {
    BAD_TIME: "time {time} is not finite, or is before that of the change above it",
    BAD_KIND: "there is no kind {kind}",
    BAD_NODE: "node {node} is unknown: the nodes are those below {nodes}",
    BAD_SERVICE: "service {service} is unknown: the services are those below {services}",
    NODE_PRESENT: "node {node} joins, but is already there; name it in absent= if it starts away",
    NODE_ABSENT: "node {node} is away, so it can only join",
    POD_PRESENT: "service {service} already has a pod on node {node}",
    POD_ABSENT: "service {service} has no pod on node {node}",
    BAD_WORKLOAD: "workload {service} is unknown: the workloads are those below {workloads}",
    BAD_SERVER: "server {node} is unknown: the servers are those below {servers}",
    NEEDLESS_SERVICE: "this kind of change is to no service, so service must be -1, not {service}",
    TOO_MANY_INTERVALS: "with steady writes or relists, a stream may span 10 million intervals: raise interval_seconds",
}
cdef object COUNT = np.dtype([("events", np.int64), ("bytes", np.int64)])
cdef object INTERVAL = np.dtype([("start", np.float64), ("events", np.int64), ("bytes", np.int64)])
cdef object SLICE = np.dtype([("fill", np.int32), ("written", np.int32)])


cdef copied(const void* source, Py_ssize_t count, size_t item, dtype):
    array = np.empty(count, dtype)
    if count:
        memcpy(data_of(array, item, count), source, count * item)
    return array


cdef dict ledger_of(const Ledger* ledger, const Settings* settings):
    return {
        "sent": (ledger.sent.events, ledger.sent.bytes),
        "delivered": (ledger.delivered.events, ledger.delivered.bytes),
        "by_service": copied(ledger.by_service, ledger.services, sizeof(Count), COUNT),
        "by_node": copied(ledger.by_node, settings.nodes, sizeof(Count), COUNT),
        "by_server": copied(ledger.by_server, settings.servers, sizeof(Count), COUNT),
        "intervals": copied(ledger.intervals, ledger.interval_count, sizeof(Interval), INTERVAL),
    }


cdef fills_of(const Packing* packing):
    fills = copied(packing.slices, packing.span, sizeof(Slice), SLICE)["fill"]
    return fills[fills > 0].astype(np.int64)


cdef start(Fanout* fanout, const Settings* settings, NodeSet absent, tuple services, tuple watches):
    cdef int words = words_for(settings.nodes)
    scratch = np.empty(2 * words, np.uint64)
    cdef uint64_t* bits = <uint64_t*>data_of(scratch, sizeof(uint64_t), 2 * words)
    cdef NodeSet members, watchers
    cdef WatchRules rules
    copy_bits(absent, bits, words)
    fanout_init(fanout, settings, bits)
    for members, watchers in services:
        if members is None or watchers is None:
            raise TypeError("a service's members and watchers must be NodeSets, not None")
        copy_bits(members, bits, words)
        copy_bits(watchers, bits + words, words)
        with nogil:
            fanout_add_service(fanout, bits, bits + words)
    for watchers, fields, effects in watches:
        rules = fields
        if watchers is None or rules.relays < 0 or rules.page_size < 0:
            raise ValueError("a watch must have watchers, and neither its relays nor its page size may be negative")
        copy_bits(watchers, bits, words)
        watches_add(&fanout.watches, &rules, <Effect*>data_of(effects, sizeof(Effect), fanout.watches.slots), bits)


cdef feed(Fanout* fanout, times, kinds, nodes, services):
    cdef Py_ssize_t row = 0, end, rows = len(times)
    cdef const double* time = <const double*>data_of(times, sizeof(double), rows)
    cdef const int8_t* kind = <const int8_t*>data_of(kinds, sizeof(int8_t), rows)
    cdef const int32_t* node = <const int32_t*>data_of(nodes, sizeof(int32_t), rows)
    cdef const int32_t* service = <const int32_t*>data_of(services, sizeof(int32_t), rows)
    cdef Columns columns = Columns(time, kind, node, service)
    cdef int status = COUNTED
    while row < rows and status == COUNTED:
        PyErr_CheckSignals()
        end = min(rows, row + ROWS_BETWEEN_SIGNALS)
        with nogil:
            status = fanout_changes(fanout, columns, &row, end)
    if status != COUNTED:
        cause = CAUSES[status].format(
            time=time[row], kind=kind[row], node=node[row], service=service[row],
            nodes=fanout.settings.nodes, services=fanout.added, workloads=fanout.settings.workloads,
            servers=fanout.settings.servers,
        )
        raise ValueError(f"change {row}: {cause}")
    with nogil:
        status = fanout_finish(fanout)
    if status != COUNTED:
        raise ValueError("the traffic passes 2**63 bytes, which is too much to count")


def count_stream(
    tuple services not None, NodeSet absent not None, tuple columns not None, *, int nodes, int servers,
    int relays, bint sliced, int limit, bint terminating, int object_bytes, int endpoint_bytes,
    double batch_seconds, double interval_seconds, tuple watches not None = (), int workloads = 1,
):
    """Returns the services' ledgers of writes and of lists, the watches' two, and each service's slice fills."""
    if not (0 <= nodes <= MAX_NODES and servers > 0 and limit > 0 and interval_seconds > 0 and 0 < workloads < 2**20):
        raise ValueError("nodes, servers, limit, interval_seconds or workloads is out of range")
    if not (relays >= 0 and object_bytes >= 0 and endpoint_bytes >= 0 and batch_seconds >= 0):
        raise ValueError("relays, sizes and batch_seconds must not be negative")
    cdef Settings settings = Settings(
        nodes=nodes, services=len(services), servers=servers, relays=relays, sliced=sliced, limit=limit,
        terminating=terminating, object_bytes=object_bytes, endpoint_bytes=endpoint_bytes,
        batch_seconds=batch_seconds, interval_seconds=interval_seconds, watches=len(watches), workloads=workloads,
    )
    cdef Fanout fanout
    cdef Patience patience = Patience(0, 0)
    times, kinds, node_column, service_column = columns
    memset(&fanout, 0, sizeof(Fanout))
    fanout.patience = &patience
    try:
        start(&fanout, &settings, absent, services, watches)
        feed(&fanout, times, kinds, node_column, service_column)
        fills = [fills_of(&fanout.services[i].packing) for i in range(fanout.added)]
        return (
            ledger_of(&fanout.writes, &settings), ledger_of(&fanout.lists, &settings),
            ledger_of(&fanout.watches.writes, &settings), ledger_of(&fanout.watches.lists, &settings), fills,
        )
    finally:
        fanout_free(&fanout)
