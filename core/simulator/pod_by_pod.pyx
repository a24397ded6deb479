"""A replay with no gangs, for contrast: each free node goes to the next waiting job in turn, one pod at a time.

A job starts once all of its pods have nodes, and keeps those that it has until then.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from gangsched._core.bitmap.simd.kernels cimport Piece
from gangsched._core.cluster.state cimport Plan
from gangsched._core.simulator.runs cimport FINISHED, Runs, add_run, check_jobs, end_run, export_runs, free_runs
from gangsched._core.support.event_heap cimport EventHeap, pop, push
from gangsched._core.support.interrupt cimport Patience, step_patiently
from gangsched._core.support.memory cimport data_of

import numpy as np


ctypedef struct Pods:
    Py_ssize_t count
    const int64_t* order
    const double* submit
    const double* runtime
    const int64_t* size
    int nodes
    int32_t* vacant  # A stack of nodes.
    int vacant_count
    int64_t* held  # By job: how many nodes it has, and the last of them.
    int32_t* last
    int32_t* before  # By node: the one that its job got before it.
    int64_t* turns  # A ring of the jobs that still lack nodes.
    Py_ssize_t first_turn
    Py_ssize_t turn_count
    Piece* pieces
    double last_change
    EventHeap ends
    Runs runs


cdef void take_a_turn_later(Pods* pods, int64_t job) noexcept nogil:
    pods.turns[(pods.first_turn + pods.turn_count) % pods.count] = job
    pods.turn_count += 1


cdef int start(Pods* pods, int64_t job, double now) except -1 nogil:
    cdef Plan plan = Plan(pods.pieces, NULL, 0, 0, pods.held[job])
    cdef int _pod, node = pods.last[job]
    for _pod in range(pods.held[job]):
        if plan.count == 0 or plan.pieces[plan.count - 1].word != node >> 6:
            plan.pieces[plan.count] = Piece(0, node >> 6, 0, 0, 0)
            plan.count += 1
        plan.pieces[plan.count - 1].bits |= <uint64_t>1 << (node & 63)
        node = pods.before[node]
    cdef Py_ssize_t index = add_run(&pods.runs, job, now, &plan, plan.members, plan.members)
    end_run(&pods.runs, index, now + pods.runtime[job], FINISHED)
    return push(&pods.ends, now + pods.runtime[job], job)


cdef void finish(Pods* pods, int64_t job) noexcept nogil:
    cdef int node = pods.last[job]
    while pods.held[job]:
        pods.vacant[pods.vacant_count] = node
        pods.vacant_count += 1
        pods.held[job] -= 1
        node = pods.before[node]


cdef int bind_pods(Pods* pods, double now) except -1 nogil:
    cdef int64_t job
    cdef int node
    while pods.vacant_count and pods.turn_count:
        job = pods.turns[pods.first_turn]
        pods.first_turn = (pods.first_turn + 1) % pods.count
        pods.turn_count -= 1
        pods.vacant_count -= 1
        node = pods.vacant[pods.vacant_count]
        pods.before[node], pods.last[job] = pods.last[job], node
        pods.held[job] += 1
        pods.last_change = now
        if pods.held[job] == pods.size[job]:
            start(pods, job, now)
        else:
            take_a_turn_later(pods, job)
    return 0


cdef int run(Pods* pods) except -1 nogil:
    cdef Py_ssize_t arrived = 0
    cdef Patience patience = Patience(0, 0)
    cdef double now
    while arrived < pods.count or pods.ends.count:
        step_patiently(&patience)
        now = pods.submit[pods.order[arrived]] if arrived < pods.count else INFINITY
        if pods.ends.count:
            now = min(now, pods.ends.events.time)
        while pods.ends.count and pods.ends.events.time <= now:
            finish(pods, pop(&pods.ends).subject)
        while arrived < pods.count and pods.submit[pods.order[arrived]] <= now:
            if pods.size[pods.order[arrived]] <= pods.nodes:  # As with gangs, one that can never fit waits aside.
                take_a_turn_later(pods, pods.order[arrived])
            arrived += 1
        bind_pods(pods, now)
    return 0


def replay_pods(nodes, order, submit, runtime, size):
    """Returns the runs, their pieces, the nodes that each job is stuck with, and when the last was bound."""
    cdef Pods pods
    cdef Py_ssize_t count = len(order)
    vacant = np.array(nodes[::-1], np.int32)
    held, last, turns = np.zeros(count, np.int64), np.zeros(count, np.int32), np.zeros(count, np.int64)
    before, pieces = np.zeros(vacant.max(initial=0) + 1, np.int32), np.zeros(2 * len(vacant), np.uint64)
    memset(&pods, 0, sizeof(Pods))
    pods.count, pods.nodes, pods.vacant_count = count, len(vacant), len(vacant)
    pods.order, pods.size = <int64_t*>data_of(order, 8, count), <int64_t*>data_of(size, 8, count)
    pods.submit, pods.runtime = <double*>data_of(submit, 8, count), <double*>data_of(runtime, 8, count)
    pods.vacant, pods.before = <int32_t*>data_of(vacant, 4, 0), <int32_t*>data_of(before, 4, 0)
    pods.held, pods.last = <int64_t*>data_of(held, 8, 0), <int32_t*>data_of(last, 4, 0)
    pods.turns, pods.pieces = <int64_t*>data_of(turns, 8, 0), <Piece*>data_of(pieces, 8, 0)
    check_jobs(count, pods.order, pods.submit, pods.runtime, pods.size)
    try:
        with nogil:
            run(&pods)
        return *export_runs(&pods.runs)[:2], held, pods.last_change
    finally:
        free(pods.ends.events)
        free_runs(&pods.runs)
