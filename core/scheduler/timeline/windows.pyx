"""Advance reservations."""

from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.bitmap.simd.kernels cimport ANDNOT, kernels
from gangsched._core.cluster.state cimport READY, scratch_bits
from gangsched._core.support.memory cimport allocate, reserve


cdef int add_window(
    Windows* windows, const State* state, double start, double end, const uint64_t* nodes, const int32_t* teams,
    int team_count,
) except -1 nogil:
    cdef size_t size = state.words * sizeof(uint64_t)
    reserve(&windows.windows, &windows.capacity, windows.count + 1, sizeof(Window))
    cdef uint64_t* block = <uint64_t*>memcpy(allocate(size + team_count * sizeof(int32_t)), nodes, size)
    if team_count:
        memcpy(block + state.words, teams, team_count * sizeof(int32_t))
    windows.windows[windows.count] = Window(start, end, block, <int32_t*>(block + state.words), team_count)
    windows.count += 1
    return 0


cdef void free_windows(Windows* windows) noexcept nogil:
    cdef Window* window
    for window in windows.windows[:windows.count]:
        free(window.nodes)
    free(windows.windows)
    windows[0] = Windows(NULL, 0, 0)


cdef int avoid(
    const Windows* windows, State* state, int team, double start, double end, bint endless, const uint64_t** allowed
) except -1 nogil:
    cdef const Window* window
    cdef uint64_t* open = NULL
    for window in windows.windows[:windows.count]:
        if bars(window, team, start, end) and (window.end == INFINITY or not endless):
            if open == NULL:
                open = scratch_bits(state, allowed[0] if allowed[0] != NULL else state.marks[<int>READY])
                allowed[0] = open
            kernels.combine(ANDNOT, open, open, window.nodes, state.words)
    return 0


cdef int avoid_windows(
    const Windows* windows, State* state, int team, double start, double end, const uint64_t** allowed
) except -1 nogil:
    return avoid(windows, state, team, start, end, False, allowed)


cdef int avoid_endless_windows(
    const Windows* windows, State* state, int team, double start, double end, const uint64_t** allowed
) except -1 nogil:
    return avoid(windows, state, team, start, end, True, allowed)


cdef double next_window_end(const Windows* windows, double now) noexcept nogil:
    cdef const Window* window
    cdef double first = INFINITY
    for window in windows.windows[:windows.count]:
        if window.end > now:
            first = min(first, window.end)
    return first
