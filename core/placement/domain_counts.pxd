# Where one role has room: by node, and then by domain from the nodes up.

from libc.stdint cimport int32_t, int64_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport Piece
from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport MAX_DEPTH, Availability, Plan, State

# The nodes with room for a member. Once listed, `nodes` rise, and `each` says how many members each holds.
ctypedef struct Candidates:
    uint64_t* bits
    int count
    int32_t* nodes
    int32_t* each

# One level's domains, or the listed nodes. `fit` is `room` after spreading and whole segments.
ctypedef struct LevelCounts:
    int count
    int64_t* fit
    int64_t* room
    const int32_t* parent

ctypedef struct DomainCounts:
    State* state
    const Role* role
    Candidates found
    LevelCounts tiers[MAX_DEPTH + 2]

cdef inline bint has_topology(const Role* role) noexcept nogil:
    return role.within or role.near or role.spread or role.segment_level

cdef inline int64_t total_room(const Candidates* found) noexcept nogil:
    cdef int64_t total = 0
    cdef int i
    for i in range(found.count):
        total += found.each[i]
    return total

cdef inline void add_piece(Plan* plan, Piece piece) noexcept nogil:
    cdef Piece* last = plan.pieces + plan.count - 1
    if plan.count and last.word == piece.word and last.each == piece.each and last.role == piece.role:
        if last.device == piece.device and not last.bits & piece.bits:
            last.bits |= piece.bits
            return
    last[1] = piece
    plan.count += 1

cdef inline void add_members(Plan* plan, int role, int node, int members, bint whole) noexcept nogil:
    plan.members += members
    add_piece(plan, Piece(<uint64_t>1 << (node & 63), node >> 6, role, 0, 0 if whole else members))

cdef inline void add_members_on(Plan* plan, int role, int node, int device, int members) noexcept nogil:
    plan.members += members
    add_piece(plan, Piece(<uint64_t>1 << (node & 63), node >> 6, role, device, members))

# Adds the lowest nodes of a & b as whole nodes. Returns how many there were, up to `members`.
cdef int add_lowest(
    const State* state, Plan* plan, int role, const uint64_t* a, const uint64_t* b, int members
) noexcept nogil

# The nodes at which a member has room. The first two are the steps of the third, and the second takes whole blocks.
cdef uint64_t* not_full(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed
) except NULL nogil
cdef void keep_roomy(
    const State* state, const Role* role, const Availability* availability, uint64_t* bits, int first, int words
) noexcept nogil
cdef uint64_t* open_nodes(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed
) except NULL nogil

# Lists the candidates, and leaves `each` to `count_each`, which takes any rising nodes.
cdef int list_nodes(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed, Candidates* out
) except -1 nogil
cdef void count_each(
    const State* state, const Role* role, const Availability* availability, const int32_t* nodes, int count,
    int32_t* each,
) noexcept nogil

# Does both, but may leave out nodes that neither best_fit nor first_fit would use for `enough` members.
cdef int list_candidates(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed, int enough,
    Candidates* out,
) except -1 nogil

# Whole nodes are counted straight from their bitmap, unless they must be `listed`.
cdef int count_up(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed, bint listed,
    DomainCounts* out,
) except -1 nogil

# The most members that the role's constraints allow, whatever its size.
cdef int64_t most_members(const DomainCounts* domains) noexcept nogil
cdef int64_t room_for(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed
) except -1 nogil

# Whether that is at least its minimum.
cdef int has_room_for(
    State* state, const Role* role, const Availability* availability, const uint64_t* allowed
) except -1 nogil

cdef void add_domain(const State* state, uint64_t* bits, int level, int domain) noexcept nogil
