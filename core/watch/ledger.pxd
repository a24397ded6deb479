# Totals of traffic: in all, by what was watched, by node, by server and over time.

from libc.math cimport floor
from libc.stdint cimport int64_t

from gangsched._core.support.memory cimport reserve


ctypedef struct Count:
    int64_t events
    int64_t bytes

ctypedef struct Interval:
    double start
    Count sent

# `delivered` and `by_node` are what nodes receive. The rest is what API servers send.
ctypedef struct Ledger:
    Count sent
    Count delivered
    Count* by_service  # Or by watch.
    Count* by_node
    Count* by_server
    int services
    Interval* intervals  # Only those in which something was sent.
    Py_ssize_t interval_count, interval_capacity

# `ledger` starts zeroed.
cdef int ledger_init(Ledger* ledger, int services, int nodes, int servers) except -1 nogil
cdef void ledger_free(Ledger* ledger) noexcept nogil

cdef inline void add(Count* total, Count count, int64_t times) noexcept nogil:
    total.events += count.events * times
    total.bytes += count.bytes * times

cdef inline double interval_start(double time, double interval_seconds) noexcept nogil:
    return floor(time / interval_seconds) * interval_seconds

cdef inline int add_sent(Ledger* ledger, int service, double start, Count count, int64_t times) except -1 nogil:
    """Intervals must come in order of time. The caller sees to `by_server`."""
    cdef Py_ssize_t known = ledger.interval_count
    if known == 0 or ledger.intervals[known - 1].start != start:
        reserve(&ledger.intervals, &ledger.interval_capacity, known + 1, sizeof(Interval))
        ledger.intervals[known].start = start
        ledger.interval_count += 1
    add(&ledger.intervals[ledger.interval_count - 1].sent, count, times)
    add(&ledger.by_service[service], count, times)
    add(&ledger.sent, count, times)
    return 0
