# A count over time. Each step lasts until the next, and the last for ever. No time that is asked about may be
# before the first step, and no span may be empty.

from libc.stdint cimport int32_t

from gangsched._core.support.arena cimport Arena

ctypedef struct Step:
    double time
    int32_t count

ctypedef struct Profile:
    Step* steps
    int count
    int capacity

cdef inline int step_at(const Profile* profile, double time) noexcept nogil:
    cdef int half, first = 0, count = profile.count
    while count > 1:
        half = count // 2
        first += half if profile.steps[first + half].time <= time else 0
        count -= half
    return first

cdef int add_between(Arena* arena, Profile* profile, double start, double end, int change) except -1 nogil
cdef int least_between(const Profile* profile, double start, double end) noexcept nogil

# The time of the first step, and of the last, that has less than `needed` between two times. If there is none,
# they give infinity and minus infinity.
cdef double first_below(const Profile* profile, double start, double end, int needed) noexcept nogil
cdef double last_below(const Profile* profile, double start, double end, int needed) noexcept nogil

# The first time from `start` on from which the count is at least `needed` for so long, or infinity.
cdef double earliest_span(const Profile* profile, double start, double seconds, int needed) noexcept nogil
