"""The simulated host of a scheduler."""

from gangsched._core.cluster.state cimport Plan
from gangsched._core.cluster.usage cimport weight_of
from gangsched._core.scheduler.job_table cimport (
    CLAIM, FAILURE, PREEMPTION, REPAIR, RESIZE, ROOM, START, STOP, Decision, Job,
)
from gangsched._core.scheduler.news cimport confirm, finish, retime, submit
from gangsched._core.scheduler.undo_log cimport keep_pass
from gangsched._core.simulator.checkpoints cimport checkpoint_time, interrupted, length_of
from gangsched._core.simulator.runs cimport FINISHED, INTERRUPTED, LEAVING, Outcome, Run, add_run
from gangsched._core.support.event_heap cimport push
from gangsched._core.support.memory cimport reserve


cdef inline double stretched(double seconds, const Request* request, int64_t members) noexcept nogil:
    """An elastic job does the same work with fewer members."""
    return seconds if members == request.size else seconds * request.size / members


cdef inline double expected_length(
    const Host* host, double seconds, const Request* request, int64_t members, double restart
) noexcept nogil:
    return length_of(&host.costs, stretched(max(seconds, 0), request, members), restart)


cdef int admit(Host* host, int64_t row, Request* request, Terms* terms) except -1 nogil:
    """Until it has its members, a job's estimate is for the fewest, so that it can never run over."""
    reserve(&host.progress, &host.progress_capacity, host.table.slots + 1, sizeof(Progress))
    terms.estimate = expected_length(host, host.estimate[row], request, request.min_size, 0)
    cdef int slot = submit(host.table, request, terms, row)
    host.progress[slot] = Progress(0, 0, -1, -1, -1, -1, 0, False)
    return slot


cdef inline Py_ssize_t open_run(Host* host, const Job* job, const Plan* plan, double now) except -1 nogil:
    cdef double weight = weight_of(host.table.state, plan, host.unit)
    host.held += weight
    return add_run(&host.runs, job.tag, now, now, plan, weight)


cdef inline void close_run(Host* host, Py_ssize_t* index, double now, Outcome outcome, Spent spent) noexcept nogil:
    cdef Run* run = &host.runs.runs[index[0]]
    run.end, run.outcome, index[0], host.last_end = now, outcome, -1, now
    host.held -= run.weight
    host.spent.useful += run.weight * spent.useful
    host.spent.lost += run.weight * spent.lost
    host.spent.checkpointing += run.weight * spent.checkpointing
    host.spent.restarting += run.weight * spent.restarting


cdef inline void close_leaving(Host* host, Progress* progress, double now) noexcept nogil:
    if progress.leaving >= 0:
        close_run(host, &progress.leaving, now, LEAVING, Spent(0, now - host.runs.runs[progress.leaving].start, 0, 0))
    progress.confirm = -1


cdef int begin_run(Host* host, int slot, double now) except -1 nogil:
    cdef const Job* job = &host.table.jobs[slot]
    cdef Progress* progress = &host.progress[slot]
    cdef int64_t members = job.allocation.plan.members
    progress.restart, progress.started = host.costs.restart if progress.started else 0, True
    progress.run, progress.finish = open_run(host, job, &job.allocation.plan, now), host.heap.serial
    cdef double length = expected_length(
        host, host.runtime[job.tag] - progress.done, job.request, members, progress.restart
    )
    push(&host.heap, now + length, FINISH + EVENTS * <int64_t>slot)
    length = expected_length(host, host.estimate[job.tag] - progress.done, job.request, members, progress.restart)
    return 0 if now + length == job.ends else retime(host.table, slot, now + length)


cdef void interrupt(Host* host, int slot, int64_t members, double now) noexcept nogil:
    cdef Progress* progress = &host.progress[slot]
    cdef Spent spent = interrupted(&host.costs, now - host.runs.runs[progress.run].start, progress.restart)
    close_run(host, &progress.run, now, INTERRUPTED, spent)
    progress.done += spent.useful * members / host.table.jobs[slot].request.size
    progress.finish = -1
    if spent.useful:
        progress.fruitless = 0


cdef int tell_to_leave(Host* host, int slot, const Plan* plan, double now, double grace) except -1 nogil:
    host.progress[slot].leaving = open_run(host, &host.table.jobs[slot], plan, now)
    host.progress[slot].confirm = host.heap.serial
    return push(&host.heap, now + grace, CONFIRM + EVENTS * <int64_t>slot)


cdef inline void forget(Host* host, int slot, double now) noexcept nogil:
    close_leaving(host, &host.progress[slot], now)
    finish(host.table, slot)


cdef int act(Host* host, const Decision* decision, double now) except -1 nogil:
    cdef int slot = decision.job
    cdef const Job* job = &host.table.jobs[slot]
    cdef double grace = host.costs.grace if decision.cause == PREEMPTION else 0
    cdef double lost = host.spent.lost
    if decision.kind != START:
        host.progress[slot].fruitless += decision.cause == FAILURE
        interrupt(host, slot, decision.members_before, now)
        if decision.cause == ROOM:
            host.lost_to_growth += host.spent.lost - lost
        host.totals.repairs += decision.kind == REPAIR
        host.totals.resizes += decision.kind == RESIZE
        host.totals.preemptions += decision.kind == STOP and decision.cause == PREEMPTION
        host.totals.failure_stops += decision.kind == STOP and decision.cause == FAILURE
        if host.progress[slot].fruitless >= MAX_FRUITLESS:
            host.totals.abandoned += 1
            forget(host, slot, now)
            return 0
    if decision.kind == STOP:
        return tell_to_leave(host, slot, &job.allocation.plan, now, grace)
    if job.surplus != decision.before.surplus:
        tell_to_leave(host, slot, &job.surplus.plan, now, grace)
    return begin_run(host, slot, now)


cdef int carry_out(Host* host, double now) except -1 nogil:
    cdef JobTable* table = host.table
    cdef Py_ssize_t i, count = table.log.count
    keep_pass(table)
    for i in range(count):
        if table.log.decisions[i].kind != CLAIM:
            act(host, &table.log.decisions[i], now)
    return 0


cdef int confirm_now(Host* host, int slot, double now) except -1 nogil:
    cdef Job* job = &host.table.jobs[slot]
    cdef double left = host.estimate[job.tag] - host.progress[slot].done
    close_leaving(host, &host.progress[slot], now)
    job.estimate = expected_length(host, left, job.request, job.request.min_size, host.costs.restart)
    return confirm(host.table, slot)


cdef int handle(Host* host, Event event) except -1 nogil:
    cdef int slot = event.subject // EVENTS
    cdef Progress* progress = &host.progress[slot]
    cdef const Job* job = &host.table.jobs[slot]
    cdef double compute
    if event.serial == progress.confirm:
        confirm_now(host, slot, event.time)
    elif event.serial == progress.finish:
        compute = stretched(max(host.runtime[job.tag] - progress.done, 0), job.request, job.allocation.plan.members)
        close_run(
            host, &progress.run, event.time, FINISHED,
            Spent(compute, 0, checkpoint_time(&host.costs, compute), progress.restart),
        )
        host.totals.finished += 1
        forget(host, slot, event.time)
    return 0
