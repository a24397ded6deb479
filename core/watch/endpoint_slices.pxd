# One service's endpoints, and the objects that its controller keeps them in.
#
# Changes only queue an endpoint. A sync compares the queued ones with what was last written, so changes
# that cancel cost nothing. Between syncs every slice in use has `fill == written`, from 1 to `limit`.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from gangsched._core.support.memory cimport reserve

cdef enum:
    PRESENT = 1
    UNREADY = 2
    WRITTEN = 4  # The objects hold it.
    WRITTEN_UNREADY = 8
    LEFT = 16  # It left since the last sync. If it is present again, that is a new pod.
    QUEUED = 32

ctypedef struct Endpoint:
    int32_t slice
    uint8_t flags

ctypedef struct Slice:
    int32_t fill
    int32_t written

# Some objects, and the endpoints in all of them.
ctypedef struct Objects:
    int64_t count
    int64_t endpoints

ctypedef struct Packing:
    int limit  # The most endpoints in an object.
    bint sliced  # If not, there is one object, and it leaves out what is over the limit.
    Endpoint* endpoints
    int written  # How many are WRITTEN.
    int32_t* queue
    Py_ssize_t queued, queue_capacity
    Slice* slices
    int span, live  # No slice from `span` on was ever used; `live` are in use.
    Py_ssize_t slice_capacity
    uint64_t* used  # Three bitmaps of slices, in one allocation.
    uint64_t* roomy
    uint64_t* changed
    int64_t* order  # Within a sync, the slices that are in `changed`.
    Py_ssize_t ordered, order_capacity

# `packing` starts zeroed, and is to be freed even if this fails. Endpoints are numbered below `endpoints`.
cdef int packing_init(Packing* packing, int endpoints, int limit, bint sliced) except -1 nogil
cdef void packing_free(Packing* packing) noexcept nogil

# Sets an endpoint to 0, PRESENT or PRESENT | UNREADY. Returns whether that changed it.
cdef inline int packing_set(Packing* packing, int endpoint, int state) except -1 nogil:
    cdef int flags = packing.endpoints[endpoint].flags
    if flags & (PRESENT | UNREADY) == state:
        return False
    if not flags & QUEUED:
        reserve(&packing.queue, &packing.queue_capacity, packing.queued + 1, sizeof(int32_t))
        packing.queue[packing.queued] = endpoint
        packing.queued += 1
    packing.endpoints[endpoint].flags = flags & ~(PRESENT | UNREADY) | QUEUED | (state if state else LEFT)
    return True

# Gives what the controller writes. With `terminating`, a slice is also written before it loses endpoints.
cdef int packing_sync(Packing* packing, bint terminating, Objects* writes) except -1 nogil

# What a list returns.
cdef Objects packing_objects(const Packing* packing) noexcept nogil
