"""The event loop of a replay."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from gangsched._core.cluster.request cimport plain_request
from gangsched._core.scheduler.cycle cimport has_work, run_pass
from gangsched._core.scheduler.job_table cimport CLAIM, FAILURE, Decision, JobTable
from gangsched._core.scheduler.news cimport Terms
from gangsched._core.scheduler.timeline.windows cimport next_window_end
from gangsched._core.simulator.faults cimport begin_faults, heal, next_fault, strike
from gangsched._core.simulator.host cimport CONFIRM, EVENTS, admit, carry_out, handle
from gangsched._core.simulator.runs cimport expect_runs
from gangsched._core.support.event_heap cimport Event, pop
from gangsched._core.support.memory cimport zeroed

# With nothing running or yet to come, jobs that have waited through so many random faults are taken never to start.
cdef enum:
    MAX_IDLE_FAULTS = 100000


cdef inline Request* request_of(Replay* replay, int64_t row) except NULL nogil:
    if replay.jobs.requests != NULL:
        return replay.jobs.requests[row]
    cdef int size = min(replay.jobs.size[row], replay.host.table.state.nodes + 1)
    if replay.by_size[size] == NULL:
        replay.by_size[size] = <Plain*>zeroed(sizeof(Plain))
        plain_request(&replay.by_size[size].request, &replay.by_size[size].role, replay.anywhere, size)
    return &replay.by_size[size].request


cdef inline double next_submit(const Replay* replay) noexcept nogil:
    return replay.jobs.submit[replay.jobs.order[replay.arrived]] if replay.arrived < replay.jobs.count else INFINITY


cdef int submit_next(Replay* replay) except -1 nogil:
    cdef const Jobs* jobs = &replay.jobs
    cdef int64_t row = jobs.order[replay.arrived]
    replay.arrived += 1
    if jobs.shut_out and jobs.shut_out[row]:
        return 0
    cdef Terms terms = Terms(
        0, jobs.submit[row], jobs.priority[row] if jobs.priority else 0, jobs.team[row] if jobs.team else -1,
        jobs.preemptible[row] if jobs.preemptible else True, True, False,
    )
    return admit(&replay.host, row, request_of(replay, row), &terms)


cdef inline double next_opening(const Replay* replay) noexcept nogil:
    """When a window ends that a job may be waiting for."""
    cdef const JobTable* table = replay.host.table
    return next_window_end(&table.windows, replay.now) if table.windows.count and has_work(table) else INFINITY


cdef bint is_over(Replay* replay) noexcept nogil:
    cdef const JobTable* table = replay.host.table
    if table.running.count or replay.arrived < replay.jobs.count:
        replay.busy_at = replay.faults.drawn
        return False
    if table.queue.count and next_opening(replay) < INFINITY:
        return False
    # Even a fault can let a job start, by moving a spare or by setting the job before it aside.
    if table.queue.count and (replay.faults.open or replay.faults.seen < replay.faults.count):
        return replay.faults.drawn - replay.busy_at > MAX_IDLE_FAULTS
    return True


cdef int call_monitor(Replay* replay, double now) except -1 with gil:
    PyErr_CheckSignals()
    if replay.monitor != NULL:
        replay.monitor_at = (<object>replay.monitor)(now, replay.host.totals.finished)
    return 0


cdef int advance(Replay* replay) except -1 nogil:
    """To the next instant, and through its events."""
    cdef Host* host = &replay.host
    cdef double now = min(next_submit(replay), next_fault(&replay.faults), next_opening(replay))
    cdef Event event
    if host.heap.count:
        now = min(now, host.heap.events.time)
    replay.effort += 1 + host.table.queue.count // 128  # A pass may rank the whole queue, and attempt nothing.
    if now > replay.monitor_at or replay.effort + host.table.attempts > 0:
        call_monitor(replay, now)
        replay.effort = -host.table.attempts - 10000
    replay.so_far.idle += (now - replay.now) * (replay.capacity - host.held - replay.faults.down)
    replay.so_far.down += (now - replay.now) * replay.faults.down
    replay.now = now
    while host.heap.count and host.heap.events.time <= now:
        event = host.heap.events[0]  # Copying what `pop` returns would stall.
        pop(&host.heap)
        if event.subject % EVENTS <= CONFIRM:
            handle(host, event)
        else:
            heal(&replay.faults, host, event)
        if event.subject % EVENTS != CONFIRM:
            replay.restless = 0
    if next_fault(&replay.faults) <= now:
        strike(&replay.faults, host, now)
        replay.restless = 0
    while next_submit(replay) <= now:
        submit_next(replay)
        replay.restless = 0
    return 0


cdef int call_guard(Replay* replay) except -1 with gil:
    cdef const JobTable* table = replay.host.table
    cdef const Decision* decision
    rows = []
    for decision in table.log.decisions[:table.log.count]:
        if decision.cause == FAILURE or (decision.kind == CLAIM and table.jobs[decision.job].claim == NULL):
            replay.restless = 0  # A failure and a claim that has lapsed are news.
            return 0
        rows.append(decision.before.tag)
    (<object>replay.guard)(rows, replay.restless == replay.patience + 1)
    return 0


cdef inline int settle(Replay* replay) except -1 nogil:
    cdef JobTable* table = replay.host.table
    cdef int64_t news
    while has_work(table):
        run_pass(table, replay.now)
        if table.log.count:
            replay.restless += 1
            if replay.restless > replay.patience:
                call_guard(replay)
        news = table.news
        carry_out(&replay.host, replay.now)
        # An elastic job's end is known only once it has its members. Where short cuts bear on `again`, they must
        # not decide whether a pass at this instant sees that.
        if not (table.again or (table.news != news and (table.depth > 1 or not table.all_plain))):
            break
    return 0


cdef int run_replay(Replay* replay) except -1 nogil:
    expect_runs(&replay.host.runs, replay.jobs.count)
    replay.now, replay.host.last_end = next_submit(replay), -INFINITY
    begin_faults(&replay.faults, replay.now)
    while not is_over(replay):
        advance(replay)
        settle(replay)
        if replay.host.last_end == replay.now:
            replay.to_last_end, replay.struck_by_last_end = replay.so_far, replay.faults.struck
    return 0
