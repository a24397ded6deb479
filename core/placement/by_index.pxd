# The plans that best_fit and tight most often make, read from an index. Each returns whether it has added exactly so
# many members. If not, it has added none, and the general way must be taken.

from libc.stdint cimport int64_t, uint64_t

from gangsched._core.cluster.state cimport Level, Plan, State
from gangsched._core.placement.room_index cimport RoomIndex

# In the smallest domain of the lowest level that holds them all. Between equals, `tight` takes the fuller parent.
cdef int plan_in_one_leaf(
    const State* state, const RoomIndex* index, int role, int64_t members, bint tight, Plan* out
) noexcept nogil

# Adds the lowest of the domain's nodes that are in `idle`, of which there must be enough.
cdef void take_lowest_of(
    const Level* leaves, int domain, const uint64_t* idle, int role, int members, Plan* out
) noexcept nogil

# On the shared nodes with the least room.
cdef int plan_on_fullest(
    const State* state, const RoomIndex* index, int role, int64_t members, Plan* out
) noexcept nogil
