# Shares of one GPU.
#
# A node's column of GPUs counts those that are wholly free, and whole GPUs are taken from it without saying which.
# The first share on a device takes one GPU from that column, and the last to leave gives it back. So only shares know
# of devices. A node has one kind of GPU that can be shared, and a request for another kind does not suit it.

from libc.stdint cimport int64_t, uint32_t

from gangsched._core.cluster.state cimport MAX_DEVICES, WHOLE_DEVICE, Availability, Need, State, column

# One node's devices.
ctypedef struct Devices:
    int count
    int closed  # How many of those that have no share could be given one. They are the lowest.
    uint32_t used[MAX_DEVICES]

cdef inline void read_devices(
    const State* state, const Availability* availability, int resource, int node, Devices* out
) noexcept nogil:
    cdef Py_ssize_t at = column(state, resource) + node
    cdef int i, unused = 0
    out.count = min(state.capacity[at], <int>MAX_DEVICES)
    for i in range(out.count):
        out.used[i] = availability.devices[<size_t>node * state.device_count + i] if availability.devices else 0
        unused += out.used[i] == 0
    out.closed = max(min(availability.amounts[at], unused), 0)

cdef inline int shares_that_fit(
    const State* state, const Availability* availability, const Need* need, int node
) noexcept nogil:
    cdef Devices devices
    cdef uint32_t used, share = -need.amount
    read_devices(state, availability, need.resource, node, &devices)
    cdef int room = devices.closed * (WHOLE_DEVICE // share)
    for used in devices.used[:devices.count]:
        if used and used + share <= WHOLE_DEVICE:
            room += (WHOLE_DEVICE - used) // share
    return room

cdef inline bint has_room_for_share(
    const State* state, const Availability* availability, const Need* need, int node
) noexcept nogil:
    cdef Py_ssize_t at = column(state, need.resource) + node
    cdef const uint32_t* used = availability.devices + <size_t>node * state.device_count
    cdef uint32_t most = WHOLE_DEVICE + need.amount
    cdef bint fits = False
    cdef int i
    if availability.devices == NULL or (availability.amounts[at] > 0 and state.capacity[at] <= MAX_DEVICES):
        return availability.amounts[at] > 0
    for i in range(min(state.capacity[at], state.device_count)):
        fits |= used[i] <= most and (used[i] > 0 or availability.amounts[at] > 0)
    return fits

cdef inline void free_on_devices(const Devices* devices, uint32_t* out) noexcept nogil:
    """What a share could have of each."""
    cdef int i, closed = devices.closed
    for i in range(devices.count):
        out[i] = WHOLE_DEVICE - devices.used[i] if devices.used[i] or closed > 0 else 0
        closed -= devices.used[i] == 0

cdef inline int fullest_device(const Devices* devices, uint32_t share) noexcept nogil:
    """The lowest of those with the least room for the share, or -1."""
    cdef uint32_t free[MAX_DEVICES]
    cdef int i, best = -1
    free_on_devices(devices, free)
    for i in range(devices.count):
        if free[i] >= share and (best < 0 or free[i] < free[best]):
            best = i
    return best

cdef inline const Need* share_among(const Need* needs, int count) noexcept nogil:
    """Or NULL."""
    cdef const Need* need
    for need in needs[:count]:
        if need.amount < 0:
            return need
    return NULL
