# A min-heap of events. Ties go to the earlier push.

from libc.stdint cimport int64_t

ctypedef struct Event:
    double time
    int64_t serial
    int64_t subject

ctypedef struct EventHeap:
    Event* events
    Py_ssize_t count
    Py_ssize_t capacity
    int64_t serial

cdef int push(EventHeap* heap, double time, int64_t subject) except -1 nogil
cdef Event pop(EventHeap* heap) noexcept nogil
