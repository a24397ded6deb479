"""The C API's calls on a fan-out."""

from gangsched_api cimport (
    GANGSCHED_BY_NODE, GANGSCHED_BY_SERVER, GANGSCHED_BY_SERVICE, GANGSCHED_DELIVERED, GANGSCHED_FAILED,
    GANGSCHED_FIRST_LISTS, GANGSCHED_OK, GANGSCHED_OVER_TIME, GANGSCHED_SENT, GANGSCHED_WATCH_EVENTS,
    GANGSCHED_OTHER_EVENTS, GANGSCHED_OTHER_LISTS, gangsched_fanout, gangsched_traffic,
)
from libc.math cimport fabs
from libc.stdint cimport int8_t, int32_t, int64_t
from libc.stdlib cimport free

from gangsched._core.bindings.fanout_arrays cimport start
from gangsched._core.capi.status cimport Attempt, attempt, check_array, invalid, take, with_reason
from gangsched._core.support.lock cimport Lock, leave
from gangsched._core.support.memory cimport zeroed
from gangsched._core.watch.fanout cimport (
    BAD_KIND, BAD_NODE, BAD_SERVER, BAD_SERVICE, BAD_TIME, BAD_WORKLOAD, COUNTED, NEEDLESS_SERVICE, NODE_ABSENT,
    NODE_PRESENT, POD_PRESENT, TOO_MANY_INTERVALS, Columns, Fanout, Settings, fanout_changes, fanout_finish,
    fanout_free,
)
from gangsched._core.watch.ledger cimport Count, Interval, Ledger

cdef object checked_stream

ctypedef struct Stream:
    Lock lock
    Fanout fanout
    bint finished
    bint broken  # Memory ran out in the middle of a change.

ctypedef struct Change:
    Stream* stream
    double time
    int kind
    int32_t node
    int32_t service
    int verdict


cdef void close(gangsched_fanout* fanout) noexcept nogil:
    if fanout != NULL:
        fanout_free(&(<Stream*>fanout).fanout)
        free(fanout)


cdef gangsched_fanout* open_stream(services, void* options) except NULL:
    if <void*>services == NULL:
        raise ValueError("services is NULL")
    given = None if options == NULL else <object>options
    sets, absent, fields = checked_stream(services, {} if given is None else given)
    cdef Settings settings = dict(fields, services=len(sets), watches=len(fields["watches"]))
    cdef Stream* stream = <Stream*>zeroed(sizeof(Stream))
    try:
        start(&stream.fanout, &settings, absent, sets, fields["watches"])
    except BaseException:
        close(<gangsched_fanout*>stream)
        raise
    return <gangsched_fanout*>stream


cdef inline int check_whole(const Stream* stream) noexcept nogil:
    if stream.broken:
        return with_reason(GANGSCHED_FAILED, "memory ran out earlier, so this count is lost")
    if stream.fanout.overflowed or stream.fanout.watches.overflowed:
        return with_reason(GANGSCHED_FAILED, "the traffic passes 2**63 bytes, which is too much to count")
    return GANGSCHED_OK


cdef int refuse(const Change* change) noexcept nogil:
    if change.verdict == BAD_TIME:
        return invalid("time must be within 1e18 of zero, and not before that of the last change", 0)
    if change.verdict == BAD_KIND:
        return invalid("there is no kind %lld", change.kind)
    if change.verdict == BAD_NODE:
        return invalid("unknown node %lld", change.node)
    if change.verdict == BAD_SERVICE:
        return invalid("unknown service %lld", change.service)
    if change.verdict == BAD_WORKLOAD:
        return invalid("unknown workload %lld", change.service)
    if change.verdict == BAD_SERVER:
        return invalid("unknown server %lld", change.node)
    if change.verdict == NEEDLESS_SERVICE:
        return invalid("this kind of change takes GANGSCHED_WHOLE_NODE, not service %lld", change.service)
    if change.verdict == TOO_MANY_INTERVALS:
        return invalid("with steady writes or relists, a stream may span 10 million intervals", 0)
    if change.verdict == NODE_PRESENT:
        return invalid("node %lld joins, but is already there; name it in absent if it starts away", change.node)
    if change.verdict == NODE_ABSENT:
        return invalid("node %lld is away, so it can only join", change.node)
    if change.verdict == POD_PRESENT:
        return invalid("the service already has a pod on node %lld", change.node)
    return invalid("the service has no pod on node %lld", change.node)


cdef int do_change(void* call) except -1 nogil:
    cdef Change* change = <Change*>call
    cdef int8_t kind = change.kind if 0 <= change.kind < 128 else -1
    cdef Columns columns = Columns(&change.time, &kind, &change.node, &change.service)
    cdef Py_ssize_t row = 0
    change.verdict = fanout_changes(&change.stream.fanout, columns, &row, 1) if fabs(change.time) <= 1e18 else BAD_TIME
    return 0


cdef int do_finish(void* call) except -1 nogil:
    (<Change*>call).stream.finished = True
    fanout_finish(&(<Change*>call).stream.fanout)
    return 0


cdef int perform(Attempt action, Change* change) noexcept nogil:
    cdef Stream* stream = change.stream
    cdef int status = invalid("fanout is NULL", 0) if stream == NULL else take(&stream.lock, True)
    if status:
        return status
    status = check_whole(stream) or (invalid("this fan-out has been finished", 0) if stream.finished else GANGSCHED_OK)
    if status == GANGSCHED_OK:
        status = attempt(action, change)
        stream.broken = status != GANGSCHED_OK
    status = status or check_whole(stream)
    leave(&stream.lock)
    return status or (GANGSCHED_OK if change.verdict == COUNTED else refuse(change))


cdef int change_one(gangsched_fanout* fanout, double time, int kind, int32_t node, int32_t service) noexcept nogil:
    cdef Change change = Change(<Stream*>fanout, time, kind, node, service, COUNTED)
    return perform(do_change, &change)


cdef int finish(gangsched_fanout* fanout) noexcept nogil:
    cdef Change change = Change(<Stream*>fanout, 0, 0, 0, 0, COUNTED)
    return perform(do_finish, &change)


cdef int write_part(
    const Stream* stream, const Ledger* ledger, int part, gangsched_traffic* out, int64_t capacity, int64_t* count
) noexcept nogil:
    cdef const Settings* settings = &stream.fanout.settings
    cdef const Count* counts = &ledger.sent
    cdef const Interval* interval
    cdef int64_t i, length = 1
    if part == GANGSCHED_DELIVERED:
        counts = &ledger.delivered
    elif part == GANGSCHED_BY_SERVICE:
        counts, length = ledger.by_service, ledger.services
    elif part == GANGSCHED_OVER_TIME:
        length = ledger.interval_count
    elif part == GANGSCHED_BY_NODE:
        counts, length = ledger.by_node, settings.nodes
    elif part == GANGSCHED_BY_SERVER:
        counts, length = ledger.by_server, settings.servers
    elif part != GANGSCHED_SENT:
        return invalid("there is no part %lld", part)
    if part >= GANGSCHED_BY_NODE and not stream.finished:
        return invalid("the traffic of nodes and servers is known only after fanout_finish", 0)
    cdef int status = check_array(out, capacity, count, length)
    for i in range(0 if status else length):
        if part == GANGSCHED_OVER_TIME:
            interval = &ledger.intervals[i]
            out[i] = gangsched_traffic(interval.start, interval.sent.events, interval.sent.bytes)
        else:
            out[i] = gangsched_traffic(0, counts[i].events, counts[i].bytes)
    return status


cdef int read(
    gangsched_fanout* fanout, int ledger, int part, gangsched_traffic* out, int64_t capacity, int64_t* count
) noexcept nogil:
    cdef Stream* stream = <Stream*>fanout
    if ledger not in (GANGSCHED_WATCH_EVENTS, GANGSCHED_FIRST_LISTS, GANGSCHED_OTHER_EVENTS, GANGSCHED_OTHER_LISTS):
        return invalid("there is no ledger %lld", ledger)
    cdef int status = invalid("fanout is NULL", 0) if stream == NULL else take(&stream.lock, False)
    if status:
        return status
    cdef const Ledger* chosen = &stream.fanout.lists if ledger == GANGSCHED_FIRST_LISTS else &stream.fanout.writes
    if ledger >= GANGSCHED_OTHER_EVENTS:
        chosen = &stream.fanout.watches.lists if ledger == GANGSCHED_OTHER_LISTS else &stream.fanout.watches.writes
    status = check_whole(stream) or write_part(stream, chosen, part, out, capacity, count)
    leave(&stream.lock)
    return status


ctypedef gangsched_fanout* (*Open)(object, object) except NULL


cdef void fill_fanout_calls(gangsched_api* api, check) noexcept:
    global checked_stream
    checked_stream = check
    api.fanout_open, api.fanout_change, api.fanout_finish = <Open>open_stream, change_one, finish
    api.fanout_read, api.fanout_close = read, close
