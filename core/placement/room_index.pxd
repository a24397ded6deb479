# Where a kind of member has room, kept from one placement to the next: how many fit each node and each domain, and
# bitmaps of the nodes or of the smallest domains by that number. A cluster builds an index for a kind of member once
# it has been asked for often. Each use brings it up to date, at a cost that goes by what has changed.

from libc.stdint cimport int32_t, int64_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport lowest_bit
from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport MAX_DEPTH, Availability, Need, State

cdef enum:
    BUCKETS = 128  # The last is for all that have so much room or more.
    MAX_NEEDS = 8

ctypedef struct Buckets:
    int words  # Of one bitmap, or 0 if there are none.
    uint64_t* bits
    int32_t sizes[BUCKETS]
    uint64_t filled[2]  # A bit for each bucket that is not empty.

ctypedef struct RoomIndex:
    int need_count  # 0 for whole nodes.
    Need needs[MAX_NEEDS]
    bint by_leaf  # Whether the buckets have the domains of the lowest level, or else the nodes.
    int64_t used  # State.lookups when it last was.
    int64_t changes  # State.changes when it was last brought up to date, and the serial of the role's filter.
    int64_t filter
    uint64_t* open  # The nodes that are counted, and those of them that hold a member.
    uint64_t* roomy
    uint64_t* stale  # Shared nodes whose amounts have changed.
    int32_t* each  # By node, if they are shared.
    int64_t* room[MAX_DEPTH + 1]  # By level and domain. Only level 0 is kept, unless it is `by_leaf`.
    Buckets buckets

# Sets `out` to an index that is up to date for the role, or to NULL. For shared nodes there is one only of the live
# room, and it counts all that the role may use, whatever `allowed` says. It lasts until the next call.
cdef int index_for(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed, RoomIndex** out
) except -1 nogil

cdef inline const uint64_t* bucket(const RoomIndex* index, int room) noexcept nogil:
    return index.buckets.bits + <size_t>room * index.buckets.words

cdef inline int first_bucket(const RoomIndex* index, int64_t room) noexcept nogil:
    """The first from that one on that is not empty, or BUCKETS."""
    cdef int at = min(room, BUCKETS - 1)
    cdef uint64_t bits
    while at < BUCKETS:
        bits = index.buckets.filled[at >> 6] >> (at & 63)
        if bits:
            return at + lowest_bit(bits)
        at = (at | 63) + 1
    return BUCKETS
