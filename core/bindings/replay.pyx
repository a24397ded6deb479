"""Hands a replay its arrays, and gives its record back."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from gangsched._core.bindings.scheduler cimport SchedulerBase
from gangsched._core.cluster.request cimport Compiled, Request
from gangsched._core.scheduler.undo_log cimport undo_pass
from gangsched._core.simulator.event_loop cimport Jobs, Plain, Replay, run_replay
from gangsched._core.simulator.faults cimport Faults
from gangsched._core.simulator.runs cimport MAX_SECONDS, check_jobs, check_times, export_runs, free_runs
from gangsched._core.support.event_heap cimport Event
from gangsched._core.support.memory cimport data_of, zeroed

import numpy as np


cdef void* column_of(array, size_t item, Py_ssize_t count) except? NULL:
    return NULL if array is None else data_of(array, item, count)


cdef int read_jobs(Replay* replay, given) except -1:
    cdef Py_ssize_t count = len(given.order)
    replay.jobs = Jobs(
        count, <int64_t*>data_of(given.order, 8, count), <double*>data_of(given.submit, 8, count),
        <int64_t*>data_of(given.size, 8, count), <Request**>column_of(given.requests, sizeof(Request*), count),
        <int32_t*>column_of(given.priority, 4, count), <int32_t*>column_of(given.team, 4, count),
        <char*>column_of(given.preemptible, 1, count), <char*>column_of(given.shut_out, 1, count),
    )
    replay.host.runtime = <double*>data_of(given.runtime, 8, count)
    replay.host.estimate = <double*>data_of(given.estimate, 8, count)
    check_jobs(count, replay.jobs.order, replay.jobs.submit, replay.host.runtime, replay.jobs.size)
    check_times("estimate", replay.host.estimate, count, 0, MAX_SECONDS)
    check_times("the checkpoint interval", &replay.host.costs.interval, 1, 1e-3, INFINITY)
    return check_times("the checkpoint cost", &replay.host.costs.cost, 1, 0, MAX_SECONDS)


cdef int read_faults(Faults* faults, given, int nodes) except -1:
    faults.rate, faults.downtime, faults.random = given.rate, given.downtime, given.seed
    faults.nodes, faults.node_count = <int64_t*>data_of(given.nodes, 8, 0), len(given.nodes)
    faults.count = len(given.node)
    faults.node, faults.evicts = <int64_t*>data_of(given.node, 8, 0), <char*>data_of(given.evicts, 1, faults.count)
    faults.start = <double*>data_of(given.start, 8, faults.count)
    faults.end = <double*>data_of(given.end, 8, faults.count)
    faults.failures = <int32_t*>data_of(given.failures, 4, nodes)
    faults.cordons = <int32_t*>data_of(given.cordons, 4, nodes)
    faults.weight = <double*>data_of(given.weight, 8, nodes)
    check_times("the failure rate", &faults.rate, 1, 0, MAX_SECONDS)
    check_times("a node's downtime", &faults.downtime, 1, 0, MAX_SECONDS)
    check_times("a fault's start", faults.start, faults.count, -MAX_SECONDS, MAX_SECONDS)
    return check_times("a fault's end", faults.end, faults.count, -MAX_SECONDS, INFINITY)


cdef outages_of(const Faults* faults):
    log = np.empty(faults.log.count, [("time", "f8"), ("serial", "i8"), ("subject", "i8")])
    if faults.log.count:
        memcpy(data_of(log, sizeof(Event), faults.log.count), faults.log.events, faults.log.count * sizeof(Event))
    return log["time"].copy(), log["subject"] // 2, log["subject"] % 2 == 1


def address_of(Compiled compiled not None):
    return <size_t>&compiled.request


def replay_trace(
    SchedulerBase scheduler not None, Compiled one_node not None, jobs, faults, dict costs, int unit, double capacity,
    monitor, guard, int64_t patience,
):
    """Returns the runs, their pieces, where the time went, counts of what happened, and the outages.

    The scheduler is new, on a cluster of its own, and is used up.
    """
    cdef Replay replay
    cdef Py_ssize_t i, sizes = scheduler._cluster.state.nodes + 2
    memset(&replay, 0, sizeof(Replay))
    replay.host.table, replay.host.costs, replay.host.unit = &scheduler.table, costs, unit
    replay.anywhere, replay.capacity = one_node.request.roles.filter, capacity
    replay.monitor = NULL if monitor is None else <void*>monitor
    replay.monitor_at = INFINITY if monitor is None else -INFINITY
    replay.guard, replay.patience = <void*>guard, patience
    read_jobs(&replay, jobs)
    if faults is not None:
        read_faults(&replay.faults, faults, scheduler._cluster.state.nodes)
    replay.by_size = <Plain**>zeroed(sizes * sizeof(Plain*))
    try:
        with nogil:
            run_replay(&replay)
        spent = {**<dict>replay.host.spent, **<dict>replay.to_last_end, "lost_to_growth": replay.host.lost_to_growth}
        counts = {"faults": replay.struck_by_last_end, **<dict>replay.host.totals}
        return *export_runs(&replay.host.runs), spent, counts, outages_of(&replay.faults)
    finally:
        undo_pass(&scheduler.table)
        for i in range(sizes):
            free(replay.by_size[i])
        free(replay.by_size)
        free(replay.host.heap.events)
        free(replay.faults.log.events)
        free(replay.host.progress)
        free_runs(&replay.host.runs)
