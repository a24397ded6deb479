from gangsched._core.bindings.cluster_state cimport StateOwner
from gangsched._core.bindings.policy cimport Ranker
from gangsched._core.bindings.scopes cimport ScopesBase


cdef class SchedulerBase(ScopesBase):
    cdef readonly StateOwner _cluster
    cdef Ranker ranker
    cdef object spare_nodes
    cdef public object _layout  # The cluster's, when the gangs were last compiled.
    cdef dict jobs  # What Python keeps for each slot, and each name's slot, oldest first.
    cdef dict slots
    cdef object handle  # The C API's. scheduler_handle.pxd explains these three.
    cdef bint names_stale
    cdef bint ids_stale
    cdef object __weakref__
