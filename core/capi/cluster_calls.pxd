# The C API's calls on a cluster.

cimport cython
from gangsched_api cimport gangsched_api, gangsched_gang
from libc.stdint cimport int32_t, int64_t, uint32_t

from gangsched._core.bindings.cluster_state cimport StateOwner
from gangsched._core.bindings.policy cimport Ranker
from gangsched._core.cluster.request cimport Compiled, Request
from gangsched._core.cluster.state cimport Allocation, Plan, State

# A placement's ticket is its index here, plus one, under the count of the entry's uses. Each cluster starts
# that count somewhere else, so that it knows another's tickets.
ctypedef struct Ticket:
    Allocation* allocation
    uint32_t uses
    uint32_t next_unused


@cython.final
cdef class ClusterHandle:
    cdef StateOwner cluster
    cdef State* state
    cdef dict gangs
    cdef object schedulers  # Those that have a handle, held weakly.
    cdef uint32_t first_use
    cdef Ticket* tickets
    cdef Py_ssize_t count
    cdef Py_ssize_t capacity
    cdef uint32_t unused  # The first unused ticket's index plus one, or 0.


@cython.final
cdef class GangHandle:
    cdef StateOwner cluster
    cdef object gang
    cdef Compiled compiled
    cdef Ranker ranker
    cdef bytes text  # As a journal records it, once one has.


cdef void fill_cluster_calls(gangsched_api* api) noexcept

cdef ClusterHandle handle_of(StateOwner cluster)

cdef inline bint is_python(Ranker ranker) noexcept nogil:
    return ranker.policy.score != NULL and ranker.native.function == NULL

cdef inline bint is_outdated(gangsched_gang* gang) noexcept nogil:
    return <void*>(<GangHandle>gang).compiled.layout != <void*>(<GangHandle>gang).cluster._layout

# The gang's request for the cluster as it is now. Call it under the lock.
cdef Request* request_of(gangsched_gang* gang) except NULL nogil

# The node of each member, or its device.
cdef int write_members(
    State* state, const Plan* plan, bint devices, int32_t* out, int64_t capacity, int64_t* count
) noexcept nogil
