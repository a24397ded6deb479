# From exceptions to the C API's statuses.

from libc.stdint cimport int64_t

from gangsched._core.cluster.state cimport State
from gangsched._core.support.lock cimport Lock, claim, this_thread

cdef const char* last_error() noexcept nogil

# As much of the UTF-8 text as fits.
cdef void copy_text(char* out, size_t size, const char* text) noexcept nogil

# Each records why, and returns a status. `invalid` takes a format with at most one %lld.
cdef int invalid(const char* format, long long value) noexcept nogil
cdef int with_reason(int status, const char* reason) noexcept nogil
cdef int failed() noexcept nogil

# Returns the status. If that comes from a failed write to the journal, the reason now says so.
cdef int blame_journal(const State* state, int status) noexcept nogil

# Gives `needed` in `count`, and a status that says whether the caller's array holds so many.
cdef int check_array(const void* out, int64_t capacity, int64_t* count, int64_t needed) noexcept nogil

# Code that can raise is called through this, which gives -1 and leaves the exception for `failed` to take.
ctypedef int (*Attempt)(void* call) except -1 nogil
ctypedef int (*Quiet)(void* call) noexcept nogil

cdef inline int attempt(Attempt function, void* call) noexcept nogil:
    return failed() if (<Quiet>function)(call) == -1 else 0

# For a call that will run Python anyway. Its exception lasts until it is worded, whoever started the thread.
cdef int attempt_with_python(Attempt function, void* call) noexcept nogil

cdef int wait_for_lock(Lock* lock, bint writing) noexcept nogil

cdef inline int take(Lock* lock, bint writing) noexcept nogil:
    """As `enter`, but it returns a status."""
    return 0 if claim(&lock.owner, this_thread()) else wait_for_lock(lock, writing)
