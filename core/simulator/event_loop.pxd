# Replays a trace through the scheduler. At each instant: all finishes, then faults, then submits, then a pass.

from libc.stdint cimport int32_t, int64_t

from gangsched._core.cluster.request cimport NodeFilter, Request, Role
from gangsched._core.simulator.faults cimport Faults
from gangsched._core.simulator.host cimport Host

ctypedef struct Plain:
    Request request
    Role role

# By row. A column that may be missing is NULL.
ctypedef struct Jobs:
    Py_ssize_t count
    const int64_t* order  # The rows by arrival, and each after those that it depends on.
    const double* submit
    const double* arrival  # A job comes when it is submitted, or else with the last of those that it depends on.
    const int64_t* size
    const int32_t* gang  # Its number. Without these, a job takes `size` whole nodes.
    const int32_t* priority
    const int32_t* team
    const char* preemptible
    const char* shut_out  # By work that was placed before the replay, and stays throughout.
    const double* eligible
    const int32_t* category
    const int64_t* first_awaited  # Where its rows begin in `awaited`. There is one more for the end.
    const int64_t* awaited

# Weight times seconds.
ctypedef struct Unused:
    double idle
    double down

ctypedef struct Replay:
    Jobs jobs
    Host host
    Faults faults
    Py_ssize_t arrived
    int32_t* slot_of  # By row, if there are dependencies. The slot may have been left since.
    # Requests are made when they are first needed. `compile` is called with a gang's number, and returns an address.
    Request** by_gang
    void* compile
    Plain** by_size
    NodeFilter* anywhere
    double capacity  # The weight that is there to use, when no node is down.
    double now  # The last instant.
    double due  # When the rules changed, which calls for a pass; or infinity.
    bint unsettled  # Whether the passes of the last instant have yet to come to an end.
    Unused so_far
    Unused to_last_end
    int64_t struck_by_last_end
    int64_t busy_at  # Faults.drawn when anything last ran.
    void* monitor  # Called with the time and the jobs finished, it returns the time at which to call it again.
    double monitor_at
    int64_t effort
    # After more than `patience` passes in a row have decided something with no news, `guard` is called after each.
    # It is given the rows of the jobs concerned, and whether this is the first such call since the news.
    void* guard
    int64_t patience
    int64_t restless

cdef Request* request_of(Replay* replay, int64_t row) except NULL nogil

# Whether nothing is left to happen.
cdef bint is_over(const Replay* replay) noexcept nogil

# Through all instants up to `until`. After any error but a lack of memory, `undo_pass` leaves it fit to go on.
cdef int run_replay(Replay* replay, double until) except -1 nogil
