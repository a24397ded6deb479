# What a cluster is, and who holds what of it.
#
# A node is idle, held whole by one plan, or shared by several. Taking a whole node only clears its idle bit.
# Health is apart from all that: a cordoned or failed node stays charged to whoever holds it.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free

from gangsched._core.bitmap.simd.kernels cimport Piece
from gangsched._core.support.arena cimport RED_ZONE, Arena, poison, unpoison
from gangsched._core.support.interrupt cimport Patience
from gangsched._core.support.lock cimport Lock

cdef extern from * nogil:
    """
    #define gs_add(p, n) __atomic_add_fetch(p, n, __ATOMIC_ACQ_REL)
    #define gs_read(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
    """
    int gs_add(int*, int)
    int gs_read(int*)
    int leading_zeros "__builtin_clzll"(uint64_t)

cdef enum:
    MAX_DEPTH = 16
    MAX_RESOURCES = 64
    BINS = 6
    BIN_DEPTH = 32
    STRETCH = 64  # Words. A large cluster notes which stretches have no idle node, and skips them.
    MAX_STRETCHES = 1024
    INDEXES = 8
    MAX_DEVICES = 64  # Of one node, that can be shared.
    WHOLE_DEVICE = 18018000  # A share is of so many parts. 1,000 divides them, and so does each number up to 16.

# A node is READY if it is PRESENT and has none of the marks between.
ctypedef enum Mark:
    PRESENT, CORDONED, FAILED, PREFLIGHT, SPARE, READY, MARKS

# Level 0 is the whole cluster, 1 to `depth` are the topology's, and `depth` + 1 is the nodes. Domains are
# numbered by their lowest node. `first_x[d]` to `first_x[d + 1]` are domain d's entries of x.
ctypedef struct Level:
    int count
    const int32_t* of_node  # Not at level 0.
    const int32_t* parent
    const int32_t* first_child  # Not at level `depth`.
    const int32_t* child
    const int32_t* first_span  # A span is the domain's nodes in one word.
    const int32_t* span_word
    const uint64_t* span_bits

# What is free: the live availability, or a copy on which to try out a future.
ctypedef struct Availability:
    uint64_t* idle
    uint64_t* shared
    int32_t* sharers  # The pieces on each node.
    int64_t* amounts  # A column for each resource: capacity less what sharers take.
    uint32_t* devices  # By node and device, what shares take; or NULL if there are none. See devices.pxd.

# What each member of a role takes of one resource. Below 0, the amount is minus a share of one device.
ctypedef struct Need:
    int32_t role
    int32_t resource
    int64_t amount

# Where a gang's members go.
ctypedef struct Plan:
    Piece* pieces
    const Need* needs
    int count
    int need_count  # Zero only if every piece is of whole nodes.
    int64_t members

# A plan that was committed. It owns its arrays, and lives on after its release while anything refers to it.
ctypedef struct Allocation:
    Plan plan
    int64_t serial
    int refs
    int slot  # In State.allocations, or -1 once released.
    int names  # Which of the cluster's tuples of role names it has.
    short bin  # Its memory has room for 4 << bin pieces, if bin < BINS.
    char scheduled  # Only its scheduler may release it.

# A ring of released allocations, whose memory is used again if nothing else refers to them by then.
ctypedef struct Bin:
    uint64_t first
    uint64_t last
    Allocation* allocations[BIN_DEPTH]

ctypedef struct State:
    Lock lock
    Patience patience  # For placing. The C API resets it, so that a short call never takes the GIL.
    int nodes  # Removed ones too.
    int ready  # How many are.
    int words
    int resources
    int depth
    int device_count  # The most that a node has; or 0, until a share is first asked for.
    uint64_t divisible  # A bit for each resource that counts GPUs.
    Availability availability
    Allocation** allocations
    Py_ssize_t allocation_count
    Py_ssize_t allocation_capacity
    Py_ssize_t sharing  # Allocations that have needs.
    int64_t commits  # Counts allocations.
    int64_t changes  # Counts every change.
    int64_t openings  # Counts changes after which a refused gang might fit.
    int64_t health  # Counts changes to marks.
    int64_t versions  # Numbers the states of its schedulers' timelines.
    bint borrows  # Whether it is a snapshot, whose requests are another cluster's. Its counts are then far below 0.
    # placement/room_index.pxd has these. Each index is one block, in which `stale` lies if it is of shared nodes.
    void* indexes[INDEXES]
    uint64_t* stale[INDEXES]
    int64_t lookups
    const Need* asked_for  # The last kind of member that had no index, and how often in a row that was.
    int asked
    bint unindexed  # For tests.
    void* journal  # That of journal/appending.pxd, or NULL.
    Arena arena
    Bin bins[BINS]
    uint64_t* marks[<int>MARKS]
    const int64_t* capacity  # Columns of `words` * 64 entries.
    const int64_t* same_capacity  # By resource: what every node has, or -1.
    const double* total_capacity
    Level levels[MAX_DEPTH + 1]
    int64_t reopened[MAX_STRETCHES]  # If it is large: `openings` after each stretch last had a release or a mark.

cdef inline bint is_large(const State* state) noexcept nogil:
    return state.words > 2 * STRETCH and not state.borrows

cdef inline Py_ssize_t column(const State* state, int resource) noexcept nogil:
    return <Py_ssize_t>resource * state.words * 64

cdef inline size_t devices_size(const State* state) noexcept nogil:
    return <size_t>state.words * 64 * state.device_count * sizeof(uint32_t)

cdef inline double amount_of(const Need* need) noexcept nogil:
    return need.amount if need.amount > 0 else <double>-need.amount / WHOLE_DEVICE

cdef inline int domain_of(const State* state, int level, int node) noexcept nogil:
    return 0 if level == 0 else node if level > state.depth else state.levels[level].of_node[node]

cdef inline uint64_t next_random(uint64_t* seed) noexcept nogil:
    """SplitMix64."""
    seed[0] += 0x9e3779b97f4a7c15ULL
    cdef uint64_t mixed = (seed[0] ^ seed[0] >> 30) * 0xbf58476d1ce4e5b9ULL
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL
    return mixed ^ mixed >> 31

cdef inline Availability all_available(const State* state) noexcept nogil:
    """The room if nothing ran, to read. With every node idle, it does not matter which count as shared."""
    return Availability(state.marks[<int>PRESENT], state.marks[<int>PRESENT], NULL, <int64_t*>state.capacity, NULL)

cdef void occupy(const State* state, Availability* availability, const Plan* plan) noexcept nogil
cdef void vacate(const State* state, Availability* availability, const Plan* plan) noexcept nogil

# These two take their memory from the arena. A copy without `columns` may only be given whole nodes.
cdef uint64_t* scratch_bits(State* state, const uint64_t* initial) except NULL nogil
cdef int copy_availability(
    State* state, Availability* out, const Availability* availability, bint columns
) except -1 nogil

# The same from any arena.
cdef uint64_t* bits_in(Arena* arena, const State* state, const uint64_t* initial) except NULL nogil
cdef int availability_in(
    Arena* arena, const State* state, Availability* out, const Availability* availability, bint columns
) except -1 nogil

cdef void mark_nodes(State* state, Mark mark, const uint64_t* nodes, bint on) noexcept nogil
cdef void add_nodes_of(uint64_t* bits, const Plan* plan) noexcept nogil
cdef void remove_nodes_of(uint64_t* bits, const Plan* plan) noexcept nogil
cdef int overlap(const Plan* plan, const uint64_t* bits) noexcept nogil
cdef int copy_plan(Arena* arena, Plan* out, const Plan* plan) except -1 nogil

# `new_allocation` gives one reference and charges nothing. It also makes sure that `charge` has a slot, for as many
# as `slots` allocations. `charge` takes that reference over, and `release` gives it up.
cdef Allocation* new_allocation(State* state, const Plan* plan, int names, int slots) except NULL nogil
cdef void charge(State* state, Allocation* allocation) noexcept nogil
cdef void release(State* state, Allocation* allocation) noexcept nogil
cdef Allocation* allocation_memory(size_t pieces) except NULL nogil

# Into a state whose arrays describe them already. Each keeps its slot and, if `scheduled`, its owner.
cdef int copy_allocations(State* state, const State* source, bint scheduled) except -1 nogil
cdef void drop_indexes(State* state) noexcept nogil
cdef void free_state(State* state) noexcept nogil

# References are dropped outside the lock, so they are counted atomically, except by their only owner.
cdef inline Allocation* keep(Allocation* allocation) noexcept nogil:
    if allocation != NULL:
        if gs_read(&allocation.refs) == 1:
            allocation.refs = 2
        else:
            gs_add(&allocation.refs, 1)
    return allocation

cdef inline void drop(Allocation* allocation) noexcept nogil:
    if allocation != NULL and (gs_read(&allocation.refs) == 1 or gs_add(&allocation.refs, -1) == 0):
        free(allocation)

# The rest are the steps of `new_allocation`, `charge` and `release` that whole_nodes.pxd shares.
cdef inline Allocation* blank_allocation(State* state, size_t pieces, int names) except NULL nogil:
    """All but its plan, for which it has room after itself. A need takes the room of a piece."""
    cdef int bin = 62 - leading_zeros((pieces - 1) | 3) if pieces else 0
    cdef Bin* spent = &state.bins[min(bin, BINS - 1)]
    cdef Allocation* allocation = NULL
    if bin < BINS and spent.last - spent.first > 2:  # The newest are likely to be still referred to.
        allocation = spent.allocations[spent.first % BIN_DEPTH]
        spent.first += 1
        if gs_read(&allocation.refs) != 1:
            drop(allocation)
            allocation = NULL
    if allocation == NULL:
        allocation = allocation_memory(<size_t>4 << bin if bin < BINS else pieces)
    if bin < BINS:
        poison(allocation + 1, sizeof(Piece) * 4 << bin)
        unpoison(allocation, sizeof(Allocation) + pieces * sizeof(Piece))
    allocation.serial, allocation.refs, allocation.slot, allocation.names, allocation.bin, allocation.scheduled = (
        state.commits, 1, -1, names, bin, False
    )
    state.commits += 1
    return allocation

cdef inline void enlist(State* state, Allocation* allocation) noexcept nogil:
    cdef Py_ssize_t slot = state.allocation_count
    allocation.slot, state.allocations[slot], state.allocation_count = slot, allocation, slot + 1
    state.changes += 1

cdef inline void retire(State* state, Allocation* allocation) noexcept nogil:
    cdef Allocation* last = state.allocations[state.allocation_count - 1]
    cdef Bin* spent = &state.bins[min(allocation.bin, BINS - 1)]
    state.allocation_count -= 1
    state.allocations[allocation.slot], last.slot = last, allocation.slot
    allocation.slot = -1
    state.changes += 1
    state.openings += 1
    if allocation.bin < BINS and spent.last - spent.first < BIN_DEPTH:
        spent.allocations[spent.last % BIN_DEPTH] = allocation
        spent.last += 1
        if RED_ZONE and gs_read(&allocation.refs) == 1:  # Nothing else refers to it, so it is as good as freed.
            poison(allocation + 1, sizeof(Piece) * 4 << allocation.bin)
            poison(&allocation.plan, sizeof(Plan))
    else:
        drop(allocation)
