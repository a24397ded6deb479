# Policies as users give them: a name, a Python callable or a native function.

cimport cython

from gangsched._core.bindings.cluster_state cimport StateOwner
from gangsched._core.placement.query cimport Policy


# It must outlive the use of its `policy`, whose context it is.
@cython.final
cdef class Ranker:
    cdef Policy policy
    cdef StateOwner cluster
    cdef object function
    cdef void* native
    cdef void* user_data

cdef Ranker ranker_for(StateOwner cluster, policy, rng)
