"""The C API's rare calls on a scheduler, which take the GIL and go through its Python methods."""

from gangsched_api cimport (
    GANGSCHED_INVALID, GANGSCHED_OK, gangsched_amount, gangsched_expected_start, gangsched_explanation,
    gangsched_reservation, gangsched_scheduler,
)
from libc.stdint cimport int64_t

from gangsched._core.capi.scheduler_handle cimport WRITING, Call, call_for, owner_of, perform
from gangsched._core.capi.status cimport attempt_with_python, check_array, copy_text, invalid, with_reason

# In the order of the header's GANGSCHED_WHY_ constants.
cdef tuple REASONS = ("running", "stopping", "preempting", "held", "quota", "reservation", "never", "queue", "room")

ctypedef struct Amounts:
    const gangsched_amount* entries
    int64_t count

ctypedef struct Arguments:
    const char* name
    Amounts guaranteed
    Amounts limit
    const gangsched_reservation* reservation
    int64_t job
    void* out
    int64_t capacity
    int64_t* count

# It returns a status.
ctypedef object (*Method)(object scheduler, const Arguments* given)

ctypedef struct PythonCall:
    void* scheduler
    Method method
    const Arguments* given
    int status


cdef int do_nothing(Call* call) except -1 nogil:
    return 0


cdef int call_method(void* pointer) except -1 with gil:
    cdef PythonCall* call = <PythonCall*>pointer
    call.status = call.method(<object>call.scheduler, call.given)
    return 0


cdef int through_python(gangsched_scheduler* scheduler, Method method, const Arguments* given) noexcept nogil:
    """The method takes the lock itself. An empty call comes first, so that this is refused when any other is."""
    cdef Call empty = call_for(0)
    cdef int status = perform(scheduler, &empty, do_nothing, WRITING)
    if status:
        return status
    cdef PythonCall call = PythonCall(owner_of(scheduler), method, given, GANGSCHED_OK)
    return attempt_with_python(call_method, &call) or call.status


cdef int refused(error) except 0:
    reason = str(error).encode(errors="replace")
    return with_reason(GANGSCHED_INVALID, reason)


cdef str text_of(str what, const char* text):
    if text == NULL:
        raise ValueError(f"{what} is NULL")
    return text.decode()


cdef int check_length(str what, const void* array, int64_t count) except -1:
    if count < 0 or (count and array == NULL):
        raise ValueError(f"{what} must be an array of as many entries as its count, which is {count}")
    return 0


cdef dict amounts_of(str what, Amounts given):
    cdef int64_t i
    check_length(what, given.entries, given.count)
    amounts = {text_of("a resource", given.entries[i].resource): given.entries[i].amount for i in range(given.count)}
    if len(amounts) < given.count:
        raise ValueError(f"{what} names a resource twice")
    return amounts


cdef do_set_quota(scheduler, const Arguments* given):
    try:
        guaranteed, limit = amounts_of("guaranteed", given.guaranteed), amounts_of("limit", given.limit)
        scheduler.set_quota(text_of("team", given.name), scheduler._quota_class(guaranteed, limit=limit))
    except ValueError as error:
        return refused(error)
    return GANGSCHED_OK


cdef int set_quota(
    gangsched_scheduler* scheduler, const char* team, const gangsched_amount* guaranteed, int64_t guaranteed_count,
    const gangsched_amount* limit, int64_t limit_count,
) noexcept nogil:
    cdef Arguments given
    given.name, given.guaranteed, given.limit = team, Amounts(guaranteed, guaranteed_count), Amounts(limit, limit_count)
    return through_python(scheduler, do_set_quota, &given)


cdef reservation_of(scheduler, const gangsched_reservation* given):
    cdef int64_t i
    if given == NULL:
        raise ValueError("reservation is NULL")
    check_length("nodes", given.nodes, given.node_count)
    check_length("teams", given.teams, given.team_count)
    names = list(scheduler._teams)
    for i in range(given.team_count):
        if not 1 <= given.teams[i] <= len(names):
            raise ValueError(f"unknown team {given.teams[i]}")
    teams = [names[given.teams[i] - 1] for i in range(given.team_count)]
    nodes = [given.nodes[i] for i in range(given.node_count)]
    return scheduler._reservation_class(nodes, given.start, given.end, teams)


cdef do_reserve(scheduler, const Arguments* given):
    try:
        scheduler.reserve(text_of("name", given.name), reservation_of(scheduler, given.reservation))
    except ValueError as error:
        return refused(error)
    return GANGSCHED_OK


cdef int reserve(gangsched_scheduler* scheduler, const char* name, const gangsched_reservation* window) noexcept nogil:
    cdef Arguments given
    given.name, given.reservation = name, window
    return through_python(scheduler, do_reserve, &given)


cdef do_unreserve(scheduler, const Arguments* given):
    try:
        scheduler.unreserve(text_of("name", given.name))
    except ValueError as error:
        return refused(error)
    return GANGSCHED_OK


cdef int unreserve(gangsched_scheduler* scheduler, const char* name) noexcept nogil:
    cdef Arguments given
    given.name = name
    return through_python(scheduler, do_unreserve, &given)


cdef do_forecast(scheduler, const Arguments* given):
    cdef gangsched_expected_start* out = <gangsched_expected_start*>given.out
    cdef Py_ssize_t i
    starts = scheduler.forecast()
    cdef int status = check_array(out, given.capacity, given.count, len(starts))
    if status == GANGSCHED_OK:
        for i, (job, start) in enumerate(starts.items()):
            out[i] = gangsched_expected_start(int(job), start)
    return status


cdef int forecast(
    gangsched_scheduler* scheduler, gangsched_expected_start* out, int64_t capacity, int64_t* count
) noexcept nogil:
    cdef Arguments given
    given.out, given.capacity, given.count = out, capacity, count
    return through_python(scheduler, do_forecast, &given)


cdef do_explain(scheduler, const Arguments* given):
    cdef gangsched_explanation* out = <gangsched_explanation*>given.out
    ahead = None
    with scheduler.cluster._reading():
        if given.job not in scheduler:
            return invalid("unknown job %lld", given.job)
        why = scheduler.explain(given.job)
        if why.reason in ("queue", "room"):
            kind, slot = scheduler._obstacle(scheduler._slot(given.job))
            ahead = int(scheduler._jobs[slot].name) if kind == "job" else None
    out.start, out.reason = why.start, REASONS.index(why.reason)
    out.has_job_ahead, out.job_ahead = ahead is not None, ahead or 0
    text = str(why).encode(errors="replace")
    copy_text(out.text, sizeof(out.text), text)
    return GANGSCHED_OK


cdef int explain(gangsched_scheduler* scheduler, int64_t job, gangsched_explanation* out) noexcept nogil:
    cdef Arguments given
    given.job, given.out = job, out
    return invalid("out is NULL", 0) if out == NULL else through_python(scheduler, do_explain, &given)


cdef void fill_python_calls(gangsched_api* api) noexcept:
    api.set_quota, api.reserve, api.unreserve = set_quota, reserve, unreserve
    api.forecast, api.explain = forecast, explain
