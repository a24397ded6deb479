# Several roles and their open nodes as dense tables, with linear bounds that every placement obeys.

from libc.stdint cimport int32_t, int64_t

from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport State
from gangsched._core.placement.query cimport Query

# Roles whose members are interchangeable make one kind.
ctypedef struct Kind:
    const Role* role
    int64_t count

# A bound gives each node a worth and each member a weight, such that no node's members outweigh its worth.
ctypedef struct Bounds:
    Query* query
    int kind_count
    int node_count
    int bound_count
    bint constrained  # Whether any kind has a topology constraint. If so, the nodes are in topology order.
    Kind* kinds  # Whole nodes first, and then the largest members.
    int32_t* kind_of  # By role.
    int32_t* nodes
    int32_t* each  # [position, kind]: the members that the node holds if it gets no others.
    double* weight  # [kind, bound]
    double* beyond  # [position, bound]: the worth of the nodes from there on.

cdef inline bint is_constrained(const Role* role) noexcept nogil:
    return role.within or role.spread or role.segment_level

cdef bint are_alike(const Role* a, const Role* b) noexcept nogil

# Whether the nodes at two positions offer the same, topology aside.
cdef bint are_twins(const Bounds* bounds, int a, int b) noexcept nogil

# False if the tables would cost more than the budget.
cdef int lay_out(Query* query, const int64_t* counts, int64_t* budget, Bounds* out) except -1 nogil

cdef void* cleared(State* state, size_t size) except NULL nogil
