"""The slow way into a cluster's lock."""

from cpython.exc cimport PyErr_CheckSignals
from posix.unistd cimport usleep

cdef extern from "Python.h":
    bint PyGILState_Check() nogil


cdef bint poll(Lock* lock) noexcept nogil:
    """Tries for some tens of milliseconds."""
    cdef int _turn
    for _turn in range(256):
        if peek(&lock.owner) == 0 and claim(&lock.owner, this_thread()):
            return True
        usleep(20)
    return False


cdef int wait_with_gil(Lock* lock, bint writing) except -1 with gil:
    cdef bint claimed = False
    if peek(&lock.owner) == this_thread():
        if writing:
            raise RuntimeError("a policy or an order may not change the cluster or scheduler that called it")
        lock.nested += 1
        return 0
    while not claimed:
        PyErr_CheckSignals()
        # The owner may need the GIL to finish. And if it drops the GIL only while it has the lock, a thread that
        # tried only with the GIL would never get in.
        with nogil:
            claimed = poll(lock)
    return 0


cdef int wait_for(Lock* lock, bint writing) except -1 nogil:
    cdef int _turn
    for _turn in range(200):
        if peek(&lock.owner) == 0 and claim(&lock.owner, this_thread()):
            return 0
    if peek(&lock.owner) == this_thread() or PyGILState_Check():
        return wait_with_gil(lock, writing)
    while not poll(lock):
        pass
    return 0
