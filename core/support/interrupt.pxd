# Lets Ctrl-C end a long call. Only the main thread gets signals, so no other ever takes the GIL for this.

ctypedef struct Patience:
    int steps
    double since  # When signals were last looked for, or 0 in a call that has been short so far.

cdef int look_for_signals(Patience* patience) except -1 nogil

cdef inline int step_patiently(Patience* patience) except -1 nogil:
    """Call it for each piece of work of up to some milliseconds."""
    patience.steps += 1
    return 0 if patience.steps & 31 else look_for_signals(patience)
