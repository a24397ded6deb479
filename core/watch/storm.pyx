"""The event loop of a storm of requests on API servers. docs/reference/storms.md gives the rules.

A server works first come, first served, and every cost is known ahead, so a request's fate is known when it
arrives. Each client has two lanes, with one request at a time in each: its errands, and its heartbeats.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport floor
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from gangsched._core.support.event_heap cimport Event, EventHeap, pop, push
from gangsched._core.support.memory cimport data_of, zeroed

import numpy as np

cdef enum:
    STEPS_BETWEEN_SIGNALS = 65536

# An event's subject is lane * STAGES + stage, and a lane is client * 2, plus 1 for heartbeats.
cdef enum:
    SEND, SERVED, TIMED_OUT, STAGES

cdef enum:
    REGISTRATION, LIST, HEARTBEAT, KINDS

cdef enum:
    RUNNING, SETTLED, OUT_OF_TIME, OUT_OF_STEPS, REFUSED

ctypedef struct Client:
    double start  # Of its errands: `writes` requests, of which the first registers it, and then `lists`.
    double phase  # Of its heartbeats, or negative for none.
    double stretch  # Multiplies its waits before a retry.
    int64_t server
    int64_t writes
    int64_t lists
    int64_t resumes  # Its lists carry no bytes.
    int64_t watches  # Once its errands are done.

CLIENT = np.dtype(
    [(name, np.float64) for name in ("start", "phase", "stretch")]
    + [(name, np.int64) for name in ("server", "writes", "lists", "resumes", "watches")]
)

ctypedef struct Rules:
    int64_t servers
    int64_t seats
    int64_t queue_length
    double requests_per_second
    double bytes_per_second
    double queue_wait_seconds
    double heartbeat_seconds
    double retry_seconds
    double max_retry_seconds
    double end_seconds
    int64_t max_steps
    bint endless  # The heartbeats alone are too much, so a lull settles nothing.
    bint until_refusal

ctypedef struct Lane:
    int64_t done
    double since  # When the request was first sent.
    double pause  # Before the last retry, or 0 if the request has not been refused.

ctypedef struct Server:
    int64_t held
    int64_t watchers
    double free_at
    double calm_at  # The end of the last unbroken stretch of work that the storm had a part in.

ctypedef struct Storm:
    Rules rules
    const Client* clients
    const double* event_bytes  # For one watcher, by the number of joins before.
    const double* list_bytes  # Likewise.
    Lane* lanes
    Server* servers
    EventHeap heap
    int64_t joined
    int64_t unfinished  # Clients with errands left, and refused heartbeats that are not yet served.
    int64_t steps
    int64_t requests[KINDS]
    int64_t refused[KINDS]
    double now
    double calm_at
    double watch_bytes
    double listed_bytes
    double heartbeat_delay


cdef inline int kind_of(const Storm* storm, int64_t lane) noexcept nogil:
    if lane & 1:
        return HEARTBEAT
    return REGISTRATION if storm.lanes[lane].done < storm.clients[lane >> 1].writes else LIST


cdef void work(Storm* storm, Server* server, double seconds, bint stormy) noexcept nogil:
    server.free_at = max(server.free_at, storm.now) + seconds
    if stormy or storm.now < server.calm_at:
        server.calm_at = server.free_at
        storm.calm_at = max(storm.calm_at, server.calm_at)


cdef int await_heartbeat(Storm* storm, int64_t client) except -1 nogil:
    cdef double phase = storm.clients[client].phase, period = storm.rules.heartbeat_seconds
    if phase < 0:
        return 0
    cdef double tick = phase + period * (floor((storm.now - phase) / period) + 1)
    return push(&storm.heap, max(tick, storm.now), (2 * client + 1) * STAGES + SEND)


cdef int refuse(Storm* storm, int64_t lane) except -1 nogil:
    cdef Lane* state = &storm.lanes[lane]
    storm.refused[kind_of(storm, lane)] += 1
    if state.pause == 0:
        storm.unfinished += lane & 1
        state.pause = storm.rules.retry_seconds
    else:
        state.pause = max(state.pause, min(2 * state.pause, storm.rules.max_retry_seconds))
    return push(&storm.heap, storm.now + state.pause * storm.clients[lane >> 1].stretch, lane * STAGES + SEND)


cdef int send(Storm* storm, int64_t lane, Server* server) except -1 nogil:
    cdef const Rules* rules = &storm.rules
    cdef int kind = kind_of(storm, lane)
    cdef bint retried = storm.lanes[lane].pause > 0
    cdef double size = 0
    storm.requests[kind] += 1
    if not retried:
        storm.lanes[lane].since = storm.now
    if server.held >= rules.seats + rules.queue_length:
        return refuse(storm, lane)
    server.held += 1
    if server.held > rules.seats and server.free_at - storm.now > rules.queue_wait_seconds:
        storm.calm_at = max(storm.calm_at, storm.now + rules.queue_wait_seconds)
        return push(&storm.heap, storm.now + rules.queue_wait_seconds, lane * STAGES + TIMED_OUT)
    if kind == LIST and not storm.clients[lane >> 1].resumes:
        size = storm.list_bytes[storm.joined]
    storm.listed_bytes += size
    work(storm, server, 1 / rules.requests_per_second + size / rules.bytes_per_second, retried or kind != HEARTBEAT)
    return push(&storm.heap, server.free_at, lane * STAGES + SERVED)


cdef void announce_join(Storm* storm) noexcept nogil:
    cdef int64_t index
    cdef double size
    for index in range(storm.rules.servers):
        size = storm.servers[index].watchers * storm.event_bytes[storm.joined]
        if size > 0:
            storm.watch_bytes += size
            work(storm, &storm.servers[index], size / storm.rules.bytes_per_second, True)
    storm.joined += 1
    storm.steps += storm.rules.servers // 16


cdef int served(Storm* storm, int64_t lane, Server* server) except -1 nogil:
    cdef Lane* state = &storm.lanes[lane]
    cdef const Client* client = &storm.clients[lane >> 1]
    cdef bint retried = state.pause > 0
    state.pause = 0
    if lane & 1:
        storm.unfinished -= retried
        return await_heartbeat(storm, lane >> 1)
    state.done += 1
    if state.done == 1 and client.writes:
        announce_join(storm)
        await_heartbeat(storm, lane >> 1)
    if state.done < client.writes + client.lists:
        return push(&storm.heap, storm.now, lane * STAGES + SEND)
    storm.unfinished -= 1
    server.watchers += client.watches != 0
    return 0


cdef int step(Storm* storm) except -1 nogil:
    cdef const Rules* rules = &storm.rules
    if rules.until_refusal and storm.refused[REGISTRATION] + storm.refused[LIST] + storm.refused[HEARTBEAT]:
        return REFUSED
    if storm.heap.count == 0 or storm.heap.events[0].time > storm.calm_at:
        if not storm.unfinished and not rules.endless:
            return SETTLED if storm.calm_at <= rules.end_seconds else OUT_OF_TIME
    if storm.heap.count == 0 or storm.heap.events[0].time > rules.end_seconds:
        return OUT_OF_TIME
    if storm.steps >= rules.max_steps:
        return OUT_OF_STEPS
    cdef Event event = pop(&storm.heap)
    cdef int64_t lane = event.subject // STAGES, stage = event.subject % STAGES
    cdef Server* server = &storm.servers[storm.clients[lane >> 1].server]
    storm.steps += 1
    storm.now = event.time
    if stage == SEND:
        send(storm, lane, server)
    else:
        server.held -= 1
        if stage == SERVED:
            served(storm, lane, server)
        else:
            refuse(storm, lane)
    if lane & 1:
        storm.heartbeat_delay = max(storm.heartbeat_delay, storm.now - storm.lanes[lane].since)
    return RUNNING


cdef int start(Storm* storm, int64_t count) except -1 nogil:
    cdef int64_t index
    cdef const Client* client
    storm.lanes = <Lane*>zeroed(2 * count * sizeof(Lane))
    storm.servers = <Server*>zeroed(storm.rules.servers * sizeof(Server))
    for index in range(count):
        client = &storm.clients[index]
        if client.writes + client.lists:
            storm.unfinished += 1
            push(&storm.heap, client.start, 2 * index * STAGES + SEND)
        else:
            storm.servers[client.server].watchers += client.watches != 0
        if not client.writes:
            await_heartbeat(storm, index)
    return 0


cdef int advance(Storm* storm) except -1 nogil:
    cdef int status = RUNNING
    cdef int64_t pause_at = storm.steps + STEPS_BETWEEN_SIGNALS
    while status == RUNNING and storm.steps < pause_at:
        status = step(storm)
    return status


def run_storm(clients, event_bytes, list_bytes, dict rules not None):
    """`clients` is an array of CLIENT, and `rules` has the fields of Rules."""
    cdef Storm storm
    cdef int64_t count = len(clients), joins = np.count_nonzero(clients["writes"])
    cdef int status = RUNNING
    memset(&storm, 0, sizeof(Storm))
    storm.rules = rules
    if clients.dtype != CLIENT or np.any((clients["server"] < 0) | (clients["server"] >= storm.rules.servers)):
        raise ValueError("clients must be an array of CLIENT, each on one of the servers")
    storm.clients = <const Client*>data_of(clients, sizeof(Client), count)
    storm.event_bytes = <const double*>data_of(event_bytes, sizeof(double), joins)
    storm.list_bytes = <const double*>data_of(list_bytes, sizeof(double), joins + 1)
    try:
        with nogil:
            start(&storm, count)
        while status == RUNNING:
            PyErr_CheckSignals()
            with nogil:
                status = advance(&storm)
    finally:
        free(storm.lanes)
        free(storm.servers)
        free(storm.heap.events)
    return {
        "settled": status == SETTLED,
        "steps": storm.steps + count,
        "seconds": {SETTLED: storm.calm_at, OUT_OF_TIME: storm.rules.end_seconds}.get(status, storm.now),
        "requests": storm.requests,
        "refused": storm.refused,
        "joined": storm.joined,
        "watch_bytes": storm.watch_bytes,
        "list_bytes": storm.listed_bytes,
        "heartbeat_delay_seconds": storm.heartbeat_delay,
    }
