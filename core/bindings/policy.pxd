# Policies as users give them: a name, a Python callable, a native function or a LeastFragmentation.

cimport cython

from gangsched._core.bindings.cluster_state cimport StateOwner
from gangsched._core.bindings.native_policy cimport Native
from gangsched._core.placement.fragmenting cimport Workload
from gangsched._core.placement.query cimport Policy


cdef class FragmentationBase:
    pass


# A LeastFragmentation's workload, for one layout of one cluster. It is used under that cluster's lock.
@cython.final
cdef class BoundWorkload:
    cdef Workload workload
    cdef readonly object layout
    cdef object arrays


# It must outlive the use of its `policy`, whose context it is.
@cython.final
cdef class Ranker:
    cdef Policy policy
    cdef StateOwner cluster
    cdef object function
    cdef bint in_python
    cdef Native native
    cdef BoundWorkload bound
    cdef object device_scores  # The function's last answer, if that had a score for each device.
    cdef object scored_nodes

cdef Ranker ranker_for(StateOwner cluster, policy, rng)
