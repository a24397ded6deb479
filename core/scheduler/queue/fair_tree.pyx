"""Slurm's Fair Tree."""

from libc.math cimport INFINITY, M_LN2, exp, expm1, isnan
from libc.stdint cimport int32_t

from gangsched._core.cluster.usage cimport as_double, charge_of, whole_nodes_of
from gangsched._core.support.arena cimport Top, scratch
from gangsched._core.support.memory cimport reserve
from gangsched._core.support.sorting cimport by_score

cdef extern from *:
    const double PARTS "0x1p20"  # A price is billed in so many parts, so that sums are exact.
    const double TIE "5e-6"  # Levels tie if they differ by less than this part: sshare prints usage to six digits.

cdef enum:
    UNCHANGED = -2
    MAX_HALVINGS = 16  # After so many half-lives, the epoch moves up.
    FEW = 16  # So many are sorted by insertion.

# An account's usage at some time is `scale * usage + rate * (clock - scale * stamp)`, in a unit that all share.
ctypedef struct Reading:
    double scale
    double clock

ctypedef struct Ranking:
    Account* accounts
    Arena* arena
    Reading at
    double* levels
    int32_t* spare  # Each account is listed once, so this has room for every list.
    int leaves
    int rank  # The last leaf's.
    int left  # The leaves that have no rank yet.


cdef inline void note_changed(FairTree* tree, int index) noexcept nogil:
    if tree.accounts[index].next_changed == UNCHANGED:
        tree.accounts[index].next_changed, tree.changed = tree.changed, index


cdef int add_account(FairTree* tree, int parent, double shares) except -1 nogil:
    reserve(&tree.accounts, &tree.capacity, tree.count + 1, sizeof(Account))
    cdef Account* account = &tree.accounts[tree.count]
    cdef int above
    account[0] = Account(parent, -1, -1, UNCHANGED, parent >= 0, False, shares, 0, 0, 0, 0, 0, 0)
    if parent >= 0:
        above = parent if parent == 0 or tree.accounts[parent].first_child >= 0 else -1  # Or it takes a leaf's place.
        while above >= 0:
            tree.accounts[above].leaves += 1
            above = tree.accounts[above].parent
        account.next_sibling, tree.accounts[parent].first_child = tree.accounts[parent].first_child, tree.count
        tree.accounts[parent].children_shares += shares
    tree.count += 1
    return tree.count - 1


cdef void bill_account(FairTree* tree, int account, const State* state, const Plan* plan, int sign) noexcept nogil:
    cdef double price = tree.node_price * whole_nodes_of(plan)
    cdef int i
    for i in range(state.resources):
        if tree.prices[i]:
            price += tree.prices[i] * as_double(charge_of(state, plan, i))
    cdef int64_t billed = <int64_t>min(price * PARTS + 0.5, 2.0**52)
    while account >= 0:
        tree.accounts[account].charged += sign * billed
        note_changed(tree, account)
        account = tree.accounts[account].parent


cdef void clear_charges(FairTree* tree) noexcept nogil:
    cdef int i
    for i in range(tree.count):
        tree.accounts[i].charged = 0
        note_changed(tree, i)


cdef inline double decay_until(const FairTree* tree, double now) noexcept nogil:
    """Since the epoch, as an exponent."""
    return 0 if isnan(tree.epoch) or now <= tree.epoch else M_LN2 * (now - tree.epoch) / tree.half_life


cdef Reading read_at(const FairTree* tree, double now, bint decayed) noexcept nogil:
    """If it is `decayed`, the unit is the present one. Otherwise it is the epoch's, if that cannot overflow."""
    cdef double decay = decay_until(tree, now)
    if not decay:
        return Reading(1, now - tree.epoch if now > tree.epoch else 0)
    if decayed or decay > MAX_HALVINGS * M_LN2:
        return Reading(exp(-decay), -expm1(-decay) * tree.half_life / M_LN2)
    return Reading(1, expm1(decay) * tree.half_life / M_LN2)


cdef inline double usage_of(const Account* account, Reading at) noexcept nogil:
    return at.scale * account.usage + account.rate * max(at.clock - at.scale * account.stamp, 0)


cdef double usage_at(const FairTree* tree, int account, double now) noexcept nogil:
    return usage_of(&tree.accounts[account], read_at(tree, now, True))


cdef void accrue(FairTree* tree, double now) noexcept nogil:
    cdef Account* account
    cdef Reading at
    if isnan(tree.epoch) or decay_until(tree, now) > MAX_HALVINGS * M_LN2:
        at, tree.epoch = read_at(tree, now, True), now
        for account in tree.accounts[:tree.count]:
            account.usage, account.stamp = usage_of(account, at), 0
    if tree.changed >= 0:
        at = read_at(tree, now, False)
    while tree.changed >= 0:
        account = &tree.accounts[tree.changed]
        tree.changed, account.next_changed = account.next_changed, UNCHANGED
        if account.rate != account.charged / PARTS:
            account.usage, account.stamp, account.rate = usage_of(account, at), at.clock, account.charged / PARTS


cdef inline int list_children(Ranking* ranking, int parent, int32_t* out) noexcept nogil:
    """It gives each its level: its part of its siblings' shares, over its part of their usage."""
    cdef const Account* accounts = ranking.accounts
    cdef double usage, scale = usage_of(&accounts[parent], ranking.at) / accounts[parent].children_shares
    cdef int count = 0, child = accounts[parent].first_child
    while child >= 0:
        usage = usage_of(&accounts[child], ranking.at)
        if accounts[child].shares and usage:
            ranking.levels[child] = accounts[child].shares * scale / usage
        else:
            ranking.levels[child] = INFINITY if accounts[child].shares else 0
        out[count], count, child = child, count + 1, accounts[child].next_sibling
    return count


cdef inline int sort_by_level(Ranking* ranking, int32_t* ids, int count) except -1 nogil:
    cdef int i, at, account
    if count > FEW:
        return by_score(ranking.arena, ids, count, ranking.levels)
    for i in range(1, count):
        account, at = ids[i], i
        while at and ranking.levels[ids[at - 1]] < ranking.levels[account]:
            ids[at], at = ids[at - 1], at - 1
        ids[at] = account
    return 0


cdef int sort_tie(Ranking* ranking, int32_t* ids, int count) except -1 nogil:
    """The leaves go first, and then each in the order in which it was added."""
    cdef int account
    for account in ids[:count]:
        ranking.levels[account] = -account - (2.0**32 if ranking.accounts[account].first_child >= 0 else 0)
    return sort_by_level(ranking, ids, count)


cdef int rank_children(Ranking* ranking, int parent, bint tied, bint wholly) except -1 nogil:
    """A leaf that is `tied` gets the rank of the leaf before it. So does the first leaf of an account that is.

    Slurm's manual says that tied accounts merge their children, but this is what its code does and sshare shows.
    """
    cdef int32_t* ids = ranking.spare
    cdef int index, first, at = 0, count = list_children(ranking, parent, ids)
    cdef Account* account
    cdef double least
    cdef bint whole
    ranking.spare += count
    sort_by_level(ranking, ids, count)
    while at < count:
        first, whole, least = at, wholly, ranking.levels[ids[at]] * (1 - TIE)
        while at < count and ranking.levels[ids[at]] >= least:
            whole, at = whole or ranking.accounts[ids[at]].wanted, at + 1
        if whole and at - first > 1:
            sort_tie(ranking, ids + first, at - first)
        for index in ids[first:at]:
            account = &ranking.accounts[index]
            if whole and account.first_child >= 0:
                rank_children(ranking, index, tied, wholly or index != ids[at - 1])  # The next needs its last rank.
            else:
                ranking.rank = ranking.rank if tied else ranking.left
                account.factor, ranking.left = <double>ranking.rank / ranking.leaves, ranking.left - account.leaves
            account.wanted, tied = False, True
        tied = False
    return 0


cdef int find_factors(FairTree* tree, Arena* arena, double now) except -1 nogil:
    cdef Top top = arena.top
    cdef int leaves = tree.accounts[0].leaves
    cdef Ranking ranking = Ranking(
        tree.accounts, arena, read_at(tree, now, False), <double*>scratch(arena, tree.count * sizeof(double)),
        <int32_t*>scratch(arena, tree.count * sizeof(int32_t)), leaves, leaves, leaves,
    )
    rank_children(&ranking, 0, False, False)
    arena.top = top
    return 0
