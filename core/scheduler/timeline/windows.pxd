# Advance reservations. A job of no listed team may use a window's nodes only if it stays clear of the window.

from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int32_t, uint64_t

from gangsched._core.cluster.state cimport State

ctypedef struct Window:
    double start
    double end
    uint64_t* nodes  # One block holds these and then the teams.
    int32_t* teams
    int team_count

ctypedef struct Windows:
    Window* windows
    Py_ssize_t count
    Py_ssize_t capacity

cdef inline double after(double start, double end) noexcept nogil:
    """Even a job that takes no time needs its room at the instant when it starts."""
    return end if end > start else nextafter(start, INFINITY)

cdef inline bint bars(const Window* window, int team, double start, double end) noexcept nogil:
    cdef int32_t listed
    if start >= window.end or after(start, end) <= window.start:
        return False
    for listed in window.teams[:window.team_count]:
        if listed == team:
            return False
    return True

cdef int add_window(
    Windows* windows, const State* state, double start, double end, const uint64_t* nodes, const int32_t* teams,
    int team_count,
) except -1 nogil
cdef void free_windows(Windows* windows) noexcept nogil

# Narrows `allowed`, where NULL stands for all nodes, to those that a job may use from `start` to `end`. The second
# heeds only the windows that never end. A narrower bitmap is a new one, in the cluster's arena.
cdef int avoid_windows(
    const Windows* windows, State* state, int team, double start, double end, const uint64_t** allowed
) except -1 nogil
cdef int avoid_endless_windows(
    const Windows* windows, State* state, int team, double start, double end, const uint64_t** allowed
) except -1 nogil

# The first time after `now` at which a window ends, or infinity.
cdef double next_window_end(const Windows* windows, double now) noexcept nogil
