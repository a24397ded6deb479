"""The slow way into a cluster's lock."""

from cpython.exc cimport PyErr_CheckSignals
from posix.unistd cimport usleep

cdef extern from "Python.h":
    bint PyGILState_Check() nogil

cdef extern from "pthread.h":
    int pthread_atfork(void (*prepare)() noexcept, void (*parent)() noexcept, void (*child)() noexcept)

cdef extern from * nogil:
    """
    size_t gs_generation;
    #define GS_ONE_FORK ((size_t)1 << 48)
    """
    size_t generation "gs_generation"
    const size_t ONE_FORK "GS_ONE_FORK"

# The thread that forked goes on in the child, with its locks. This is the owner that it was before its first fork.
cdef size_t survivor = 0


cdef inline size_t address_of(size_t owner) noexcept nogil:
    return owner % ONE_FORK


cdef void count_fork() noexcept:
    global generation, survivor
    if address_of(survivor) != address_of(this_thread()):
        survivor = this_thread()
    generation += ONE_FORK


if pthread_atfork(NULL, NULL, count_fork):
    raise MemoryError("gangsched could not register its handler for forks")


cdef bint is_left_behind(size_t owner) noexcept nogil:
    return 0 < owner < generation and not (address_of(owner) == address_of(survivor) and owner >= survivor)


cdef inline bint is_mine(size_t owner) noexcept nogil:
    return address_of(owner) == address_of(this_thread())


cdef const char* refusal(Lock* lock, bint writing) noexcept nogil:
    cdef size_t owner = peek(&lock.owner)
    if is_left_behind(owner):
        return "this process was forked while another thread was using this object, so it may be half changed"
    if writing and is_mine(owner):
        return "a policy or an order may not change the cluster or scheduler that called it"
    return NULL


cdef int refuse(const char* reason) except -1 with gil:
    raise RuntimeError(reason.decode())


cdef bint poll(Lock* lock) noexcept nogil:
    """Tries for some tens of milliseconds."""
    cdef int _turn
    for _turn in range(256):
        if peek(&lock.owner) == 0 and claim(&lock.owner, this_thread()):
            return True
        usleep(20)
    return False


cdef int wait_with_gil(Lock* lock) except -1 with gil:
    cdef bint claimed = False
    while not claimed:
        PyErr_CheckSignals()
        # The owner may need the GIL to finish. And if it drops the GIL only while it has the lock, a thread that
        # tried only with the GIL would never get in.
        with nogil:
            claimed = poll(lock)
    return 0


cdef int wait_for(Lock* lock, bint writing) except -1 nogil:
    cdef const char* reason = refusal(lock, writing)
    cdef int _turn
    if reason != NULL:
        return refuse(reason)
    if is_mine(peek(&lock.owner)):
        lock.nested += 1
        return 0
    for _turn in range(200):
        if peek(&lock.owner) == 0 and claim(&lock.owner, this_thread()):
            return 0
    if PyGILState_Check():
        return wait_with_gil(lock)
    while not poll(lock):
        pass
    return 0
