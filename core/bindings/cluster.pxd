from gangsched._core.bindings.cluster_state cimport StateOwner


cdef class ClusterBase(StateOwner):
    pass
