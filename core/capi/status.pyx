"""From exceptions to the C API's statuses."""

from cpython.exc cimport PyErr_Occurred, PyErr_SetInterrupt
from gangsched_api cimport GANGSCHED_FAILED, GANGSCHED_INVALID, GANGSCHED_OK, GANGSCHED_TOO_SMALL
from libc.stdio cimport snprintf
from libc.string cimport strerror

from gangsched._core.journal.appending cimport Journal
from gangsched._core.support.lock cimport refusal, wait_for

cdef extern from * nogil:
    """
    static __thread char gs_message[512];
    static int gs_reraise(void) { return -1; }
    """
    char message "gs_message"[512]
    int reraise "gs_reraise"() except -1


cdef const char* last_error() noexcept nogil:
    return message


cdef int invalid(const char* format, long long value) noexcept nogil:
    snprintf(message, sizeof(message), format, value)
    return GANGSCHED_INVALID


cdef void copy_text(char* out, size_t size, const char* text) noexcept nogil:
    cdef size_t end = size - 1
    if snprintf(out, size, "%s", text) > <int>end:
        while text[end] & 0xc0 == 0x80:  # Never cut a character in two.
            end -= 1
        out[end] = 0


cdef int with_reason(int status, const char* reason) noexcept nogil:
    copy_text(message, sizeof(message), reason)
    return status


cdef int check_array(const void* out, int64_t capacity, int64_t* count, int64_t needed) noexcept nogil:
    if count == NULL:
        return invalid("count is NULL", 0)
    count[0] = needed
    if needed and (out == NULL or capacity < needed):
        invalid("the array needs room for %lld entries", needed)
        return GANGSCHED_TOO_SMALL
    return GANGSCHED_OK


cdef void take_exception() noexcept with gil:
    # A thread that Python did not start has no state in which to keep an exception once it drops the GIL.
    if PyErr_Occurred() == NULL:
        return
    try:
        reraise()
    except BaseException as error:
        text = f"{type(error).__name__}: {error}".encode(errors="replace")
        with_reason(GANGSCHED_FAILED, text)
        if isinstance(error, KeyboardInterrupt):
            PyErr_SetInterrupt()  # Or else a status would swallow the user's Ctrl-C.


cdef int failed() noexcept nogil:
    with_reason(GANGSCHED_FAILED, "memory ran out, or a native policy failed")
    take_exception()
    return GANGSCHED_FAILED


cdef int blame_journal(const State* state, int status) noexcept nogil:
    cdef Journal* journal = <Journal*>state.journal
    if status == GANGSCHED_FAILED and journal != NULL and journal.error:
        snprintf(message, sizeof(message), "%s, so the journal could not be written", strerror(journal.error))
        journal.error = 0
    return status


cdef int attempt_with_python(Attempt function, void* call) noexcept nogil:
    with gil:  # This gives the thread a state for as long as the block lasts.
        with nogil:
            return attempt(function, call)


cdef int wait_as_reader(void* lock) except -1 nogil:
    return wait_for(<Lock*>lock, False)


cdef int wait_for_lock(Lock* lock, bint writing) noexcept nogil:
    cdef const char* reason = refusal(lock, writing)
    return attempt(wait_as_reader, lock) if reason == NULL else with_reason(GANGSCHED_INVALID, reason)
