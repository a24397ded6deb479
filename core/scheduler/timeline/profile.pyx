"""A count over time."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, UINT64_MAX, uint64_t
from libc.string cimport memcpy, memmove

from gangsched._core.bitmap.simd.kernels cimport kernels, lowest_bit
from gangsched._core.support.arena cimport scratch

# The compiler turns a loop over exactly so many counts into vector instructions.
cdef enum:
    LANES = 16


cdef int open_profile(Arena* arena, Profile* profile, int capacity) except -1 nogil:
    """A search reads 64 counts at a time, so there are as many to spare."""
    cdef double* times = <double*>scratch(arena, capacity * sizeof(double) + (capacity + 64) * sizeof(int32_t))
    profile[0] = Profile(times, <int32_t*>(times + capacity), 0, capacity)
    return 0


cdef int enlarge(Arena* arena, Profile* profile) except -1 nogil:
    cdef Profile old = profile[0]
    open_profile(arena, profile, 2 * old.capacity + 2)
    memcpy(profile.times, old.times, old.steps * sizeof(double))
    memcpy(profile.counts, old.counts, old.steps * sizeof(int32_t))
    profile.steps = old.steps
    return 0


cdef inline int split_at(Profile* profile, double time) noexcept nogil:
    """Returns the step that begins then."""
    cdef int at = step_at(profile, time)
    if profile.times[at] == time:
        return at
    memmove(profile.times + at + 1, profile.times + at, (profile.steps - at) * sizeof(double))
    memmove(profile.counts + at + 1, profile.counts + at, (profile.steps - at) * sizeof(int32_t))
    profile.times[at + 1] = time
    profile.steps += 1
    return at + 1


cdef int add_between(Arena* arena, Profile* profile, double start, double end, int change) except -1 nogil:
    if profile.steps + 2 > profile.capacity:
        enlarge(arena, profile)
    cdef int32_t* count = profile.counts + split_at(profile, start)
    cdef int32_t* last = profile.counts + (split_at(profile, end) if end < INFINITY else profile.steps)
    cdef int i
    while last - count >= LANES:
        for i in range(LANES):
            count[i] += change
        count += LANES
    for i in range(last - count):
        count[i] += change
    return 0


cdef inline uint64_t steps_below(const Profile* profile, int first, int needed) noexcept nogil:
    """A bit for each of 64 steps from that one on. Those past the last are clear."""
    return kernels.below(profile.counts + first, needed) & (UINT64_MAX >> max(first + 64 - profile.steps, 0))


cdef inline int next_below(const Profile* profile, int at, double end, int needed) noexcept nogil:
    """The first step from `at` on that is, or -1 if there is none before `end`."""
    cdef uint64_t bits
    while at < profile.steps and profile.times[at] < end:
        bits = steps_below(profile, at, needed)
        if bits:
            at += lowest_bit(bits)
            return at if profile.times[at] < end else -1
        at += 64
    return -1


cdef int least_between(const Profile* profile, double start, double end) noexcept nogil:
    cdef int least = INT32_MAX, at = step_at(profile, start)
    while at >= 0:
        least = profile.counts[at]
        at = next_below(profile, at + 1, end, least)
    return least


cdef double first_below(const Profile* profile, double start, double end, int needed) noexcept nogil:
    cdef int at = next_below(profile, step_at(profile, start), end, needed)
    return INFINITY if at < 0 else profile.times[at]


cdef double last_below(const Profile* profile, double start, double end, int needed) noexcept nogil:
    cdef int at
    for at in range(step_at(profile, end), step_at(profile, start) - 1, -1):
        if profile.counts[at] < needed and profile.times[at] < end:
            return profile.times[at]
    return -INFINITY


cdef double earliest_span(const Profile* profile, double start, double seconds, int needed) noexcept nogil:
    """It goes from edge to edge. At every other edge a span begins, and at the next that span is over."""
    cdef int first = step_at(profile, start)
    cdef uint64_t short, edges, was_short = 1
    cdef double time, begins = INFINITY
    while first < profile.steps:
        short = kernels.below(profile.counts + first, needed)
        edges = (short ^ (short << 1 | was_short)) & (UINT64_MAX >> max(first + 64 - profile.steps, 0))
        while edges:
            time, edges = profile.times[first + lowest_bit(edges)], edges & (edges - 1)
            if begins == INFINITY:
                begins = max(start, time)
            elif time >= begins + seconds and time > begins:
                return begins
            else:
                begins = INFINITY
        first, was_short = first + 64, short >> 63
        if first < profile.steps and begins + seconds < profile.times[first]:
            break
    return begins
