"""The event loop of a replay."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from gangsched._core.cluster.request cimport plain_request
from gangsched._core.scheduler.cycle cimport run_pass
from gangsched._core.scheduler.eligibility cimport add_dependency, make_room_for_dependencies
from gangsched._core.scheduler.job_table cimport CLAIM, FAILURE, MULTIFACTOR, VACANT, Decision, JobTable, has_work
from gangsched._core.scheduler.news cimport Terms
from gangsched._core.scheduler.queue.fair_tree cimport accrue
from gangsched._core.scheduler.timeline.windows cimport next_window_end
from gangsched._core.scheduler.waking cimport next_alarm
from gangsched._core.simulator.faults cimport heal, next_fault, strike
from gangsched._core.simulator.host cimport CONFIRM, EVENTS, admit, carry_out, find_speeds, handle
from gangsched._core.simulator.runs cimport expect_runs
from gangsched._core.support.event_heap cimport Event, pop
from gangsched._core.support.memory cimport zeroed

# With nothing running or yet to come, jobs that have waited through so many random faults are taken never to start.
cdef enum:
    MAX_IDLE_FAULTS = 100000


cdef Request* compile_gang(Replay* replay, int gang) except NULL with gil:
    replay.by_gang[gang] = <Request*><size_t>(<object>replay.compile)(gang)
    return replay.by_gang[gang]


cdef Request* request_of(Replay* replay, int64_t row) except NULL nogil:
    cdef Request* request
    if replay.jobs.gang != NULL:
        request = replay.by_gang[replay.jobs.gang[row]]
        return request if request != NULL else compile_gang(replay, replay.jobs.gang[row])
    cdef int size = min(replay.jobs.size[row], replay.host.table.state.nodes + 1)
    if replay.by_size[size] == NULL:
        replay.by_size[size] = <Plain*>zeroed(sizeof(Plain))
        plain_request(&replay.by_size[size].request, &replay.by_size[size].role, replay.anywhere, size)
    return &replay.by_size[size].request


cdef inline double next_submit(const Replay* replay) noexcept nogil:
    return replay.jobs.arrival[replay.jobs.order[replay.arrived]] if replay.arrived < replay.jobs.count else INFINITY


cdef inline bint is_present(const Replay* replay, int64_t row) noexcept nogil:
    cdef const JobTable* table = replay.host.table
    cdef int slot = replay.slot_of[row]
    return slot < table.slots and table.jobs[slot].status != VACANT and table.jobs[slot].tag == row


cdef int admit_after_others(Replay* replay, int64_t row, Request* request, Terms* terms) except -1 nogil:
    cdef const Jobs* jobs = &replay.jobs
    cdef int64_t other
    for other in jobs.awaited[jobs.first_awaited[row]:jobs.first_awaited[row + 1]]:
        terms.awaited += is_present(replay, other)
    make_room_for_dependencies(replay.host.table, terms.awaited)
    replay.slot_of[row] = admit(&replay.host, row, request, terms)
    for other in jobs.awaited[jobs.first_awaited[row]:jobs.first_awaited[row + 1]]:
        if is_present(replay, other):
            add_dependency(replay.host.table, replay.slot_of[row], replay.slot_of[other])
    return 0


cdef int submit_next(Replay* replay) except -1 nogil:
    cdef const Jobs* jobs = &replay.jobs
    cdef int64_t row = jobs.order[replay.arrived]
    cdef Request* request = request_of(replay, row)
    replay.arrived += 1
    if jobs.shut_out and jobs.shut_out[row]:
        return 0
    cdef Terms terms = Terms(
        0, jobs.submit[row], jobs.priority[row] if jobs.priority else 0, jobs.team[row] if jobs.team else -1,
        jobs.preemptible[row] if jobs.preemptible else True, True, False,
        jobs.eligible[row] if jobs.eligible else -INFINITY, jobs.category[row] if jobs.category else -1, 0,
    )
    if jobs.first_awaited:
        return admit_after_others(replay, row, request, &terms)
    return admit(&replay.host, row, request, &terms)


cdef inline double next_opening(const Replay* replay) noexcept nogil:
    """When a window ends that a job may be waiting for, or a job's own time comes."""
    cdef const JobTable* table = replay.host.table
    cdef double time = next_alarm(table, replay.now) if table.deferred.count or table.young.count else INFINITY
    return min(time, next_window_end(&table.windows, replay.now)) if table.windows.count and has_work(table) else time


cdef inline bint is_busy(const Replay* replay) noexcept nogil:
    return replay.host.table.running.count or replay.arrived < replay.jobs.count


cdef bint is_over(const Replay* replay) noexcept nogil:
    cdef const JobTable* table = replay.host.table
    if is_busy(replay) or replay.unsettled:
        return False
    if (table.queue.count or table.deferred.count) and min(next_opening(replay), replay.due) < INFINITY:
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


cdef inline double next_instant(const Replay* replay) noexcept nogil:
    if replay.due < INFINITY:  # A replay that had come to a stop may have left earlier events, which happen now.
        return replay.due
    cdef double now = min(next_submit(replay), next_fault(&replay.faults), next_opening(replay))
    return min(now, replay.host.heap.events.time) if replay.host.heap.count else now


cdef inline int advance(Replay* replay, double now) except -1 nogil:
    replay.effort += 1 + replay.host.table.queue.count // 128  # A pass may rank the whole queue, and attempt nothing.
    if now > replay.monitor_at or replay.effort + replay.host.table.attempts > 0:
        call_monitor(replay, now)
        replay.effort = -replay.host.table.attempts - 10000
    replay.so_far.idle += (now - replay.now) * (replay.capacity - replay.host.held - replay.faults.down)
    replay.so_far.down += (now - replay.now) * replay.faults.down
    replay.now, replay.unsettled = now, True
    if replay.due <= now:
        replay.due = INFINITY
    return 0


cdef inline int take_events(Replay* replay) except -1 nogil:
    cdef Host* host = &replay.host
    cdef double now = replay.now
    cdef Event event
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
    return 0


cdef inline int take_submits(Replay* replay) except -1 nogil:
    while next_submit(replay) <= replay.now:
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
    cdef bint has_speeds = replay.host.speeds.levels or replay.host.speeds.ask != NULL
    cdef int64_t news
    while has_work(table):
        run_pass(table, replay.now)
        if table.log.count:
            replay.restless += 1
            if replay.restless > replay.patience:
                call_guard(replay)
            if has_speeds:
                find_speeds(&replay.host)
        news = table.news
        carry_out(&replay.host, replay.now)
        # A job's end may be known only once it has its nodes. Where short cuts bear on `again`, they must not decide
        # whether a pass at this instant sees that.
        if not (table.again or (table.news != news and (table.depth > 1 or has_speeds or not table.all_plain))):
            if table.met < 0:  # Or else a job has been given up, and others waited for it.
                break
    if table.order == MULTIFACTOR:
        accrue(&table.tree, replay.now)
    return 0


cdef int run_replay(Replay* replay, double until) except -1 nogil:
    cdef double now
    if until == INFINITY:
        expect_runs(&replay.host.runs, replay.jobs.count - replay.arrived)
    while not is_over(replay):
        if not replay.unsettled:
            now = next_instant(replay)
            if now > until:
                break
            if is_busy(replay):
                replay.busy_at = replay.faults.drawn
            advance(replay, now)
            take_events(replay)
        take_submits(replay)
        settle(replay)
        replay.unsettled = False
        if replay.host.last_end == replay.now:
            replay.to_last_end, replay.struck_by_last_end = replay.so_far, replay.faults.struck
    return 0
