# A cluster's state and its allocations, as Python objects.

cimport cython

from gangsched._core.cluster.request cimport Compiled, GangBase
from gangsched._core.cluster.state cimport Allocation, State


cdef class StateOwner:
    cdef State state
    cdef readonly object _catalog
    cdef readonly object _layout  # A new object whenever the catalog changes.
    cdef readonly object _marks
    cdef readonly object _occupancy
    cdef readonly object _sharers
    cdef readonly object _available
    cdef readonly object _devices  # Or None, until a share is first asked for.
    cdef readonly list _role_names
    cdef object keeper  # Of its last journal.
    cdef object handle  # The C API's.
    cdef object __weakref__


cdef inline Compiled compiled_for(StateOwner cluster, gang):
    """Call it under the lock, and keep the result for as long as its request is in use."""
    cdef Compiled compiled
    if isinstance(gang, GangBase):
        compiled = (<GangBase>gang).compiled
        if compiled is not None and compiled.layout is cluster._layout:
            return compiled
    compiled = cluster._compile(gang)
    (<GangBase?>gang).compiled = compiled
    return compiled


@cython.final
@cython.no_gc
cdef class Placement:
    cdef Allocation* allocation
    cdef StateOwner cluster


@cython.final
cdef class Batch:
    cdef Allocation** allocations
    cdef Py_ssize_t count
    cdef StateOwner cluster


# These two are empty, so that they can be made before anything changes.
cdef Placement new_placement(StateOwner cluster)
cdef Batch new_batch(StateOwner cluster, Py_ssize_t count)

# Takes a reference of its own. None for NULL.
cdef Placement placement_of(StateOwner cluster, Allocation* allocation)
