"""The room at one future time."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.cluster.devices cimport share_among
from gangsched._core.cluster.state cimport PRESENT, column, devices_size, occupy, vacate
from gangsched._core.support.memory cimport zeroed


cdef inline bint can_tell(const Horizon* horizon, const State* state, const Plan* plan) noexcept nogil:
    if not plan.need_count or horizon.columns == NO_SHARING:
        return not plan.need_count
    return share_among(plan.needs, plan.need_count) == NULL or horizon.devices == state.device_count


cdef void shift(Horizon* horizon, const State* state, const Plan* plan, int sign) noexcept nogil:
    if horizon.words != state.words or horizon.resources != state.resources or not can_tell(horizon, state, plan):
        horizon.kept = False
    elif sign > 0:
        occupy(state, &horizon.room, plan)
    else:
        vacate(state, &horizon.room, plan)


cdef int open_horizon(Horizon* horizon, const State* state, Sharing columns) except -1 nogil:
    cdef size_t bitmap = state.words * sizeof(uint64_t)
    cdef size_t amounts = column(state, state.resources) * sizeof(int64_t) if columns else 0
    cdef size_t sharers = column(state, 1) * sizeof(int32_t) if columns else 0
    cdef size_t devices = devices_size(state) if columns == DEVICE_SHARING else 0
    close_horizon(horizon)
    cdef char* block = <char*>zeroed(2 * bitmap + amounts + sharers + devices)
    memcpy(block, state.marks[<int>PRESENT], bitmap)
    horizon.room = Availability(<uint64_t*>block, <uint64_t*>(block + bitmap), NULL, <int64_t*>state.capacity, NULL)
    if devices:
        horizon.room.devices = <uint32_t*>(block + 2 * bitmap + amounts + sharers)
    if columns:
        horizon.room.amounts = <int64_t*>memcpy(block + 2 * bitmap, state.capacity, amounts)
        horizon.room.sharers = <int32_t*>(block + 2 * bitmap + amounts)
    horizon.kept, horizon.columns, horizon.time = True, columns, INFINITY
    horizon.words, horizon.resources, horizon.devices = (
        state.words, state.resources, state.device_count if devices else 0
    )
    return 0


cdef void close_horizon(Horizon* horizon) noexcept nogil:
    free(horizon.room.idle)
    horizon.room.idle, horizon.kept = NULL, False
