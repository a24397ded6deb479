# A count over time. Each step lasts until the next, and the last for ever. No time that is asked about may be
# before the first step, and no span may be empty.

from libc.stdint cimport int32_t

from gangsched._core.support.arena cimport Arena

# The counts lie apart from the times, so that a search reads many at once.
ctypedef struct Profile:
    double* times
    int32_t* counts
    int steps
    int capacity

# It has no step yet, and room for at least so many.
cdef int open_profile(Arena* arena, Profile* profile, int capacity) except -1 nogil

cdef inline void append_step(Profile* profile, double time, int count) noexcept nogil:
    """It replaces the last step, unless it is later than that."""
    profile.steps += profile.steps == 0 or time > profile.times[profile.steps - 1]
    profile.times[profile.steps - 1], profile.counts[profile.steps - 1] = time, count

cdef inline int step_at(const Profile* profile, double time) noexcept nogil:
    cdef int half, first = 0, count = profile.steps
    while count > 1:
        half = count // 2
        first += half if profile.times[first + half] <= time else 0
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
