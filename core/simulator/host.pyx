"""The simulated host of a scheduler."""

from gangsched._core.cluster.usage cimport weight_of
from gangsched._core.scheduler.job_table cimport (
    CLAIM, FAILURE, PREEMPTION, REPAIR, RESIZE, ROOM, START, STOP, VACANT, Decision, Job,
)
from gangsched._core.scheduler.news cimport confirm, finish, retime, submit
from gangsched._core.scheduler.undo_log cimport keep_pass
from gangsched._core.simulator.checkpoints cimport checkpoint_time, interrupted, length_of, under_way
from gangsched._core.simulator.runs cimport FINISHED, INTERRUPTED, LEAVING, Outcome, add_run, end_run
from gangsched._core.simulator.speeds cimport nodes_needed, speed_on
from gangsched._core.support.event_heap cimport push
from gangsched._core.support.memory cimport reserve


cdef inline double stretched(double work, const Request* request, int64_t members, double speed) noexcept nogil:
    """The seconds of computing for so much work. An elastic job does the same work with fewer members."""
    work = max(work, 0) if members == request.size else max(work, 0) * request.size / members
    return work if speed == 1 else work / speed


cdef inline double expected_length(
    const Host* host, double work, const Request* request, int64_t members, double speed, const Progress* progress
) noexcept nogil:
    return length_of(&host.costs, stretched(work, request, members, speed), host.costs.restart * progress.started)


cdef double waiting_estimate(
    const Host* host, int64_t row, const Request* request, const Progress* progress
) noexcept nogil:
    """Until it has its nodes, it is for the fewest members and the lowest speed, so that it can never run over."""
    cdef double speed = host.speeds.slowest[row] if host.speeds.levels else 1
    return expected_length(host, host.estimate[row] - progress.done, request, request.min_size, speed, progress)


cdef double length_on(void* context, int slot, const Plan* plan) noexcept nogil:
    cdef Host* host = <Host*>context
    cdef const Job* job = &host.table.jobs[slot]
    cdef Progress* progress = &host.progress[slot]
    progress.next_speed = speed_on(&host.speeds, plan)
    return expected_length(
        host, host.estimate[job.tag] - progress.done, job.request, plan.members, progress.next_speed, progress
    )


cdef double unsaved(void* context, int slot) noexcept nogil:
    cdef const Host* host = <Host*>context
    return interrupted(&host.progress[slot].costs, host.table.now - host.progress[slot].run.start).lost


cdef int admit(Host* host, int64_t row, Request* request, Terms* terms) except -1 nogil:
    reserve(&host.progress, &host.progress_capacity, host.table.slots + 1, sizeof(Progress))
    cdef Progress* progress = &host.progress[host.table.slots if host.table.vacant < 0 else host.table.vacant]
    progress.done, progress.next_speed, progress.fruitless, progress.started = 0, 1, 0, False
    progress.run.index = progress.leaving.index = progress.finish = progress.confirm = -1
    terms.estimate = waiting_estimate(host, row, request, progress)
    return submit(host.table, request, terms, row)


cdef inline int open_run(Host* host, OpenRun* run, const Job* job, const Plan* plan, double now) except -1 nogil:
    run.start, run.weight = now, weight_of(host.table.state, plan, host.unit)
    run.index = add_run(&host.runs, job.tag, now, plan, run.weight, nodes_needed(&host.speeds, plan))
    host.held += run.weight
    return 0


cdef inline void account(Accounts* accounts, double weight, Spent spent, double speed) noexcept nogil:
    cdef double spanning
    if speed < 1:
        spanning = spent.useful * (1 - speed)
        spent.useful, spent.lost = spent.useful - spanning, spent.lost + spanning
        accounts.lost_to_spanning += weight * spanning
    accounts.spent.useful += weight * spent.useful
    accounts.spent.lost += weight * spent.lost
    accounts.spent.checkpointing += weight * spent.checkpointing
    accounts.spent.restarting += weight * spent.restarting


cdef inline int close_run(
    Host* host, OpenRun* run, double now, Outcome outcome, Spent spent, double speed
) except -1 nogil:
    end_run(&host.runs, run.index, now, outcome)
    run.index, host.last_end = -1, now
    host.held -= run.weight
    account(&host.accounts, run.weight, spent, speed)
    return 0


cdef inline int close_leaving(Host* host, Progress* progress, double now) except -1 nogil:
    if progress.leaving.index >= 0:
        close_run(host, &progress.leaving, now, LEAVING, Spent(0, now - progress.leaving.start, 0, 0), 1)
    progress.confirm = -1
    return 0


cdef int begin_run(Host* host, int slot, double now) except -1 nogil:
    cdef const Job* job = &host.table.jobs[slot]
    cdef Progress* progress = &host.progress[slot]
    cdef int64_t members = job.allocation.plan.members
    cdef double speed = progress.next_speed
    progress.costs = Costs(host.costs.interval, host.costs.cost, host.costs.restart * progress.started)
    progress.speed, progress.finish = speed, host.heap.serial
    open_run(host, &progress.run, job, &job.allocation.plan, now)
    cdef double length = expected_length(
        host, host.runtime[job.tag] - progress.done, job.request, members, speed, progress
    )
    push(&host.heap, now + length, FINISH + EVENTS * <int64_t>slot)
    length = expected_length(host, host.estimate[job.tag] - progress.done, job.request, members, speed, progress)
    progress.started = True
    return 0 if now + length == job.ends else retime(host.table, slot, now + length)


cdef int interrupt(Host* host, const Decision* decision, double now) except -1 nogil:
    cdef Progress* progress = &host.progress[decision.job]
    cdef Spent spent = interrupted(&progress.costs, now - progress.run.start)
    if decision.cause == ROOM:
        host.accounts.lost_to_growth += progress.run.weight * spent.lost
    close_run(host, &progress.run, now, INTERRUPTED, spent, progress.speed)
    progress.done += spent.useful * progress.speed * decision.members_before / decision.before.request.size
    progress.finish, progress.fruitless = -1, 0 if spent.useful else progress.fruitless + (decision.cause == FAILURE)
    return 0


cdef int tell_to_leave(Host* host, int slot, const Plan* plan, double now, double grace) except -1 nogil:
    open_run(host, &host.progress[slot].leaving, &host.table.jobs[slot], plan, now)
    host.progress[slot].confirm = host.heap.serial
    return push(&host.heap, now + grace, CONFIRM + EVENTS * <int64_t>slot)


cdef inline int forget(Host* host, int slot, double now) except -1 nogil:
    close_leaving(host, &host.progress[slot], now)
    finish(host.table, slot)
    return 0


cdef int act(Host* host, const Decision* decision, double now) except -1 nogil:
    cdef int slot = decision.job
    cdef const Job* job = &host.table.jobs[slot]
    cdef double grace = host.grace if decision.cause == PREEMPTION else 0
    if decision.kind != START:
        interrupt(host, decision, now)
        host.totals.repairs += decision.kind == REPAIR
        host.totals.resizes += decision.kind == RESIZE
        host.totals.preemptions += decision.kind == STOP and decision.cause == PREEMPTION
        host.totals.failure_stops += decision.kind == STOP and decision.cause == FAILURE
        if host.progress[slot].fruitless >= MAX_FRUITLESS:
            host.totals.abandoned += 1
            return forget(host, slot, now)
    if decision.kind == STOP:
        return tell_to_leave(host, slot, &job.allocation.plan, now, grace)
    if job.surplus != decision.before.surplus:
        tell_to_leave(host, slot, &job.surplus.plan, now, grace)
    return begin_run(host, slot, now)


cdef int find_speeds(Host* host) except -1 nogil:
    cdef const Decision* decision
    cdef const Job* job
    cdef Speeds* speeds = &host.speeds
    for decision in host.table.log.decisions[:host.table.log.count]:
        job = &host.table.jobs[decision.job]
        if decision.kind in (CLAIM, STOP):
            continue
        if speeds.ask != NULL:
            host.progress[decision.job].next_speed = speeds.ask(speeds.context, job.tag, job.allocation)
        elif decision.kind != START:  # For a start, the pass has asked `length_on`.
            host.progress[decision.job].next_speed = speed_on(speeds, &job.allocation.plan)
    return 0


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
    close_leaving(host, &host.progress[slot], now)
    job.estimate = waiting_estimate(host, job.tag, job.request, &host.progress[slot])
    return confirm(host.table, slot)


cdef int handle(Host* host, Event event) except -1 nogil:
    cdef int slot = event.subject // EVENTS
    cdef Progress* progress = &host.progress[slot]
    cdef const Job* job = &host.table.jobs[slot]
    cdef double compute
    if event.serial == progress.confirm:
        confirm_now(host, slot, event.time)
    elif event.serial == progress.finish:
        compute = stretched(
            host.runtime[job.tag] - progress.done, job.request, job.allocation.plan.members, progress.speed
        )
        close_run(
            host, &progress.run, event.time, FINISHED,
            Spent(compute, 0, checkpoint_time(&progress.costs, compute), progress.costs.restart), progress.speed,
        )
        host.totals.finished += 1
        forget(host, slot, event.time)
    return 0


cdef Accounts accounts_at(const Host* host, double now) noexcept nogil:
    cdef Accounts accounts = host.accounts
    cdef const Progress* progress
    cdef int slot
    for slot in range(host.table.slots):
        progress = &host.progress[slot]
        if host.table.jobs[slot].status == VACANT:
            continue
        if progress.run.index >= 0:
            account(
                &accounts, progress.run.weight, under_way(&progress.costs, now - progress.run.start), progress.speed
            )
        if progress.leaving.index >= 0:
            account(&accounts, progress.leaving.weight, Spent(0, now - progress.leaving.start, 0, 0), 1)
    return accounts
