"""libgangsched's handles."""

from cpython.ref cimport Py_DECREF, Py_INCREF

from gangsched._core.capi.status cimport invalid

cdef uint32_t used = 0
cdef uint32_t unused = 0  # The first one's index plus one, or 0.


cdef const char* refusal(int kind) noexcept nogil:
    if kind == CLUSTER:
        return "the cluster's handle is null or closed, or is not a cluster's"
    if kind == GANG:
        return "the gang's handle is null or closed, or is not a gang's"
    if kind == SCHEDULER:
        return "the scheduler's handle is null or closed, or is not a scheduler's"
    if kind == FANOUT:
        return "the fan-out's handle is null or closed, or is not a fan-out's"
    return "the handle is null or closed"


cdef int unknown(Kind kind) noexcept nogil:
    return invalid(refusal(kind), 0)


cdef object owner_at(uint64_t handle, int kind):
    if native_of(handle, <Kind>(kind or handle >> KIND_SHIFT)) == NULL:
        raise ValueError(refusal(kind).decode())
    return <object>handles.entries[handle & (MOST_HANDLES - 1)].owner


cdef uint64_t new_handle(Kind kind, void* native, owner) except 0:
    global used, unused
    if not unused and used == MOST_HANDLES:
        raise ValueError(f"at most {<int>MOST_HANDLES:,} handles can be open at once")
    cdef uint32_t index = unused - 1 if unused else used
    cdef Entry* entry = &handles.entries[index]
    used, unused = max(used, index + 1), entry.next_unused
    Py_INCREF(owner)
    entry.native, entry.owner, entry.uses, entry.next_unused = native, <void*>owner, entry.uses + 1, 0
    entry.handle = <uint64_t>kind << KIND_SHIFT | <uint64_t>entry.uses * MOST_HANDLES | index
    return entry.handle


cdef object drop_handle(uint64_t handle):
    global unused
    owner = owner_at(handle, 0)
    cdef Entry* entry = &handles.entries[handle & (MOST_HANDLES - 1)]
    entry[0], unused = Entry(0, NULL, NULL, entry.uses, unused), (handle & (MOST_HANDLES - 1)) + 1
    Py_DECREF(owner)
    return owner
