"""Lets Ctrl-C end a long call."""

from cpython.exc cimport PyErr_CheckSignals
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

import os
import threading

cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_ident() nogil

cdef double PERIOD_SECONDS = 0.05
cdef unsigned long main_thread = threading.main_thread().ident


def adopt_main_thread():
    global main_thread
    main_thread = PyThread_get_thread_ident()


os.register_at_fork(after_in_child=adopt_main_thread)


cdef int check_signals() except -1 with gil:
    return PyErr_CheckSignals()


cdef int look_for_signals(Patience* patience) except -1 nogil:
    cdef timespec clock
    patience.steps = 0
    clock_gettime(CLOCK_MONOTONIC, &clock)
    cdef double now = clock.tv_sec + 1e-9 * clock.tv_nsec
    if not patience.since:
        patience.since = now
    elif now - patience.since > PERIOD_SECONDS and PyThread_get_thread_ident() == main_thread:
        patience.since = now
        check_signals()
    return 0
