# Slurm's Fair Tree: accounts with shares, their decaying usage, and the factor that each leaf gets from its rank.
#
# Usage is kept as it would have been at `epoch`, so the passing of time changes no account. What an account is
# charged for changes with each allocation, but takes effect only at `accrue`: a job that the host reports as finished
# is charged until the next pass.

from libc.stdint cimport int32_t, int64_t

from gangsched._core.cluster.state cimport MAX_RESOURCES, Plan, State
from gangsched._core.support.arena cimport Arena

ctypedef struct Account:
    int32_t parent  # It has a lower index. The root is the first, and has -1.
    int32_t first_child
    int32_t next_sibling
    int32_t next_changed  # In FairTree.changed, or -2 if it is not there.
    int32_t leaves  # At or below it.
    bint wanted  # Whether the factor of one of those is.
    double shares
    double children_shares
    double usage  # Up to `stamp`.
    double stamp  # A time on the clock that runs as much faster as usage has decayed.
    double rate  # What it has been charged for each second since then.
    int64_t charged  # The sum of `billed` over the allocations of its jobs, and of those below it.
    double factor  # A leaf's, as `find_factors` left it.

ctypedef struct FairTree:
    Account* accounts
    Py_ssize_t count
    Py_ssize_t capacity
    int32_t changed
    double half_life  # It may be infinite.
    double epoch  # NaN before the first pass.
    double node_price  # For a second of a whole node, and of each resource's unit of charge.
    double prices[MAX_RESOURCES]

# Returns its index.
cdef int add_account(FairTree* tree, int parent, double shares) except -1 nogil

cdef void bill_account(FairTree* tree, int account, const State* state, const Plan* plan, int sign) noexcept nogil

# Forgets what all are charged for, so that the allocations can be billed again.
cdef void clear_charges(FairTree* tree) noexcept nogil

cdef void accrue(FairTree* tree, double now) noexcept nogil

# With the decay until then.
cdef double usage_at(const FairTree* tree, int account, double now) noexcept nogil

cdef inline void want_factor(FairTree* tree, int account) noexcept nogil:
    while account > 0:
        tree.accounts[account].wanted = True
        account = tree.accounts[account].parent

# Of the leaves that have been wanted since the last call. It looks only at their parts of the tree.
cdef int find_factors(FairTree* tree, Arena* arena, double now) except -1 nogil
