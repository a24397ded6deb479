from gangsched._core.bindings.cluster_state cimport StateOwner
from gangsched._core.journal.appending cimport Journal

cdef class JournalBase:
    cdef Journal journal
    cdef void* cluster  # Its StateOwner, which keeps it.

cdef inline StateOwner cluster_of(JournalBase keeper):
    return <StateOwner>keeper.cluster
