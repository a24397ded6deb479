"""A count over time."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX
from libc.string cimport memmove

from gangsched._core.scheduler.timeline.windows cimport after
from gangsched._core.support.arena cimport extend_to


cdef inline int split_at(Profile* profile, int at, double time) noexcept nogil:
    """Of the step `at`, which has that time in it. Returns the step that begins then."""
    if profile.steps[at].time == time:
        return at
    memmove(profile.steps + at + 1, profile.steps + at, (profile.count - at) * sizeof(Step))
    profile.steps[at + 1].time = time
    profile.count += 1
    return at + 1


cdef int add_between(Arena* arena, Profile* profile, double start, double end, int change) except -1 nogil:
    extend_to(arena, &profile.steps, &profile.capacity, profile.count + 2, sizeof(Step))
    cdef int at = split_at(profile, step_at(profile, start), start)
    while at + 1 < profile.count and profile.steps[at + 1].time < end:
        profile.steps[at].count += change
        at += 1
    if end < (profile.steps[at + 1].time if at + 1 < profile.count else INFINITY):
        split_at(profile, at, end)
    profile.steps[at].count += change
    return 0


cdef int least_between(const Profile* profile, double start, double end) noexcept nogil:
    cdef const Step* step
    cdef int least = INT32_MAX
    for step in profile.steps[step_at(profile, start):profile.count]:
        if step.time >= end:
            break
        least = min(least, step.count)
    return least


cdef double first_below(const Profile* profile, double start, double end, int needed) noexcept nogil:
    cdef const Step* step
    for step in profile.steps[step_at(profile, start):profile.count]:
        if step.time >= end:
            break
        if step.count < needed:
            return step.time
    return INFINITY


cdef double last_below(const Profile* profile, double start, double end, int needed) noexcept nogil:
    cdef int at
    for at in range(step_at(profile, end), step_at(profile, start) - 1, -1):
        if profile.steps[at].count < needed and profile.steps[at].time < end:
            return profile.steps[at].time
    return -INFINITY


cdef double earliest_span(const Profile* profile, double start, double seconds, int needed) noexcept nogil:
    cdef const Step* step = profile.steps + step_at(profile, start)
    cdef const Step* last = profile.steps + profile.count
    cdef double end
    while True:
        while step != last and step.count < needed:
            step += 1
        if step == last:
            return INFINITY
        start = max(start, step.time)
        end = after(start, start + seconds)
        while step != last and step.time < end and step.count >= needed:
            step += 1
        if step == last or step.time >= end:
            return start
