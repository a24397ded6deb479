# A gang, compiled against one layout of one cluster. Its caches are read and written under that cluster's lock.

cimport cython
from libc.stdint cimport int64_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport AND, OR, kernels
from gangsched._core.cluster.state cimport MAX_RESOURCES, READY, Need, State

cdef enum:
    NO_LEVEL = 0  # Level 0 is the whole cluster, so a gang is always within it.

# The nodes that suit a role by labels, taints and capacity. Roles that the same nodes suit share one filter.
ctypedef struct NodeFilter:
    int64_t serial  # No other filter has it, unless it is 0.
    uint64_t* eligible
    uint64_t* usable  # Those that were ready, and their count, when State.health was `health`.
    int count
    int64_t health
    int64_t* barren  # Or NULL. By stretch: State.openings when none of its eligible nodes was ready and idle.
    uint64_t measured  # The resources for which these two are the range of capacities of its nodes that are present.
    int64_t least[MAX_RESOURCES]
    int64_t most[MAX_RESOURCES]

ctypedef struct Role:
    NodeFilter* filter
    const Need* needs  # None if its members take whole nodes.
    int need_count
    int size
    int min_size
    int within
    int near
    int spread
    int segment_level
    int segment  # 1 if there are no segments.

ctypedef struct Request:
    Role* roles
    Need* needs  # Those of every role, in order.
    int role_count
    int need_count
    int within  # For all of several roles together. A lone role has its own.
    int near
    int names
    bint plain  # One role of whole nodes, with no topology.
    int whole_nodes  # The idle nodes that it needs at the least.
    uint64_t resources  # A bit for each that it takes: all of them, if it takes any whole node.
    int64_t size
    int64_t min_size
    int64_t refused  # State.openings when it last did not fit.
    int64_t judged  # State.health when `possible` was found: whether it could fit if nothing ran.
    int possible
    double share  # Its minimum, as a part of the cluster, or 0 until that is needed.
    void* gang  # The Gang, or NULL for a plain size.
    Request* bare  # The same without `near`, which may be itself. Only this is asked whether it fits.
    int64_t hindered  # Timeline.version when reservations last left it no room, and until when it needed that.
    double hindered_until
    bint divides  # Whether any role takes a share of a GPU.

cdef inline const uint64_t* usable(const State* state, NodeFilter* nodes) noexcept nogil:
    if nodes.health != state.health:
        kernels.combine(AND, nodes.usable, nodes.eligible, state.marks[<int>READY], state.words)
        nodes.count = kernels.count(nodes.usable, nodes.usable, state.words)
        nodes.health = state.health
    return nodes.usable

cdef inline void add_usable(const State* state, const Request* request, uint64_t* bits) noexcept nogil:
    cdef int i
    for i in range(request.role_count):
        kernels.combine(OR, bits, bits, usable(state, request.roles[i].filter), state.words)

cdef inline void plain_request(Request* request, Role* role, NodeFilter* nodes, int size) noexcept nogil:
    role[0] = Role(nodes, NULL, 0, size, size, NO_LEVEL, NO_LEVEL, NO_LEVEL, NO_LEVEL, 1)
    request[0] = Request(
        role, NULL, 1, 0, NO_LEVEL, NO_LEVEL, 0, True, size, <uint64_t>-1, size, size, -1, -1, 0, 0, NULL, request,
        -1, 0, False,
    )


@cython.final
cdef class Eligible:
    cdef NodeFilter filter
    cdef object __weakref__


@cython.final
cdef class Compiled:
    cdef Request request
    cdef Request bare
    cdef object layout
    cdef list filters
    cdef object gang


cdef class GangBase:
    cdef Compiled compiled  # For the cluster that it last met.
