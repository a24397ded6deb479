"""The policy LeastFragmentation.

The first term of a node's fragmentation is that of Weng et al., "Beware of Fragmentation" (ATC'23): the free GPU
capacity that the next member could not use. It sees a lack of processors only once nothing fits, so a second term
counts the GPUs that the node's other resources would not feed. A third, slight one prefers fuller nodes.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint32_t

from gangsched._core.bitmap.simd.kernels cimport has_bit
from gangsched._core.cluster.devices cimport free_on_devices, read_devices, share_among
from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport MAX_DEVICES, MAX_RESOURCES, WHOLE_DEVICE, Availability, Need, State, column

cdef extern from *:
    const double UNFED "0.5"
    const double FULLER "0.01"

ctypedef struct Room:
    int resources
    int group
    bint idle
    int64_t amounts[MAX_RESOURCES]
    Devices devices


cdef inline bint holds(const Room* room, const int64_t* amounts) noexcept nogil:
    cdef bint enough = True
    cdef int i
    for i in range(room.resources):
        enough &= room.amounts[i] >= amounts[i]
    return enough


cdef double fragmentation(const Workload* workload, const Room* room) noexcept nogil:
    """In GPUs."""
    cdef uint32_t parts[MAX_DEVICES]
    cdef const uint8_t* suits = workload.suits + room.group * workload.kinds
    cdef const int64_t* amounts
    cdef int i, kind, count = 0
    cdef double whole = <double>room.amounts[workload.gpu] * WHOLE_DEVICE, free = whole, usable, used = 0, fed
    for i in range(room.devices.count):
        parts[count] = WHOLE_DEVICE - room.devices.used[i]
        if 0 < parts[count] < WHOLE_DEVICE:
            free, count = free + parts[count], count + 1
    for kind in range(workload.kinds if free else 0):
        amounts = workload.amounts + kind * room.resources
        if suits[kind] and holds(room, amounts) and (amounts[workload.gpu] or room.idle):
            usable = whole
            for i in range(count if amounts[workload.gpu] < 0 else 0):
                usable += parts[i] * (parts[i] + amounts[workload.gpu] >= 0)
            used += workload.weights[kind] * usable
    fed = free = free / WHOLE_DEVICE
    for i in range(room.resources):
        if workload.per_gpu[i]:
            fed = min(fed, room.amounts[i] / workload.per_gpu[i])
    return free - used / WHOLE_DEVICE + UNFED * (free - fed) + FULLER * sqrt(free)


cdef void read_room(const Workload* workload, const Query* query, int node, Room* room) noexcept nogil:
    cdef const State* state = query.state
    cdef int i
    room.resources, room.group, room.idle = (
        state.resources, workload.group[node], has_bit(query.availability.idle, node)
    )
    for i in range(state.resources):
        room.amounts[i] = query.availability.amounts[column(state, i) + node]
    read_devices(state, query.availability, workload.gpu, node, &room.devices)


cdef double least_after(const Workload* workload, Room* room, const Role* role, int* device) noexcept nogil:
    """The fragmentation with one more member, on the best device. It changes the room."""
    cdef uint32_t free[MAX_DEVICES]
    cdef uint32_t share = 0
    cdef const Need* need
    cdef double after, least = INFINITY
    cdef int i, twin
    room.idle, device[0] = False, -1
    for need in role.needs[:role.need_count]:
        if need.amount > 0:
            room.amounts[need.resource] -= need.amount
        elif need.resource == workload.gpu:
            share = -need.amount
    if not share:
        return fragmentation(workload, room) if role.need_count else 0
    free_on_devices(&room.devices, free)
    for i in range(room.devices.count):
        twin = 0
        while free[twin] != free[i]:
            twin += 1
        if free[i] < share or twin < i:
            continue
        room.devices.used[i] += share
        room.amounts[workload.gpu] -= free[i] == WHOLE_DEVICE
        after = fragmentation(workload, room)
        room.devices.used[i] -= share
        room.amounts[workload.gpu] += free[i] == WHOLE_DEVICE
        if after < least or (after == least and free[i] < free[device[0]]):
            least, device[0] = after, i
    return least


cdef inline uint64_t mix(uint64_t key, uint64_t value) noexcept nogil:
    key = (key ^ value) * 0x9e3779b97f4a7c15ULL
    return key ^ key >> 32


cdef inline uint64_t key_of(const Workload* workload, const Query* query, int node, uint64_t key) noexcept nogil:
    cdef const State* state = query.state
    cdef const Availability* availability = query.availability
    cdef bint idle = has_bit(availability.idle, node)
    cdef const uint32_t* used = availability.devices + <size_t>node * state.device_count
    cdef uint64_t devices = 0
    cdef int i
    for i in range(state.device_count if availability.devices != NULL and not idle else 0):
        devices += mix(mix(1, used[i]), 0) if used[i] else 0  # Their order makes no difference.
    key = mix(mix(key, 2 * workload.group[node] + idle), devices)
    for i in range(state.resources):
        key = mix(key, availability.amounts[column(state, i) + node])
    return key | 1


cdef const Role* leading_role(const Workload* workload, const Query* query) noexcept nogil:
    """The first that takes GPUs."""
    cdef const Role* role
    cdef const Need* need
    for role in query.request.roles[:query.request.role_count]:
        for need in role.needs[:role.need_count]:
            if need.resource == workload.gpu:
                return role
    return query.request.roles


cdef void score_by_fragmentation(
    Workload* workload, const Query* query, const int32_t* nodes, int count, double* out
) noexcept nogil:
    cdef const Role* role = leading_role(workload, query)
    cdef const Need* need
    cdef uint64_t key, asked = 1
    cdef Memo* memo
    cdef Room room
    cdef int i, device
    for need in role.needs[:role.need_count]:
        asked = mix(mix(asked, need.resource), need.amount)
    for i in range(count):
        if workload.gpu < 0:
            out[i] = 0
            continue
        key = key_of(workload, query, nodes[i], asked)
        memo = &workload.memo[key >> 64 - MEMO_BITS]
        if memo.key != key or query.state.unindexed:
            read_room(workload, query, nodes[i], &room)
            memo.key, memo.score = key, fragmentation(workload, &room)
            # A node that suits only another role of the gang may lack room for this one.
            memo.score -= least_after(workload, &room, role, &device) if has_room(&room, role) else INFINITY
        out[i] = memo.score


cdef bint has_room(const Room* room, const Role* role) noexcept nogil:
    cdef const Need* need
    for need in role.needs[:role.need_count]:
        if room.amounts[need.resource] < need.amount:
            return False
    return True


cdef int device_by_fragmentation(
    const Workload* workload, const Query* query, int role, int node, const Devices* devices
) noexcept nogil:
    cdef const Role* wanted = &query.request.roles[role]
    cdef Room room
    cdef int device = -1
    if share_among(wanted.needs, wanted.need_count).resource == workload.gpu:
        read_room(workload, query, node, &room)
        room.amounts[workload.gpu] -= room.devices.closed - devices.closed
        room.devices = devices[0]
        least_after(workload, &room, wanted, &device)
    return device
