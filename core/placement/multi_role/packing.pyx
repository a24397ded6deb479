"""Packing several roles, one node at a time.

All that matters of the nodes behind is how many members of each kind are left, and which spread kinds have used
the domain in hand. So a failure is remembered under those, and with few kinds the search is a dynamic program.
"""

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport MAX_RESOURCES, Need, State, column, domain_of
from gangsched._core.placement.domain_counts cimport add_members
from gangsched._core.placement.multi_role.bounds cimport Bounds, are_twins, cleared, lay_out
from gangsched._core.placement.query cimport FITS, NO, UNKNOWN
from gangsched._core.support.arena cimport Top

cdef enum:
    MEMO_BITS = 15

ctypedef struct Failure:
    uint64_t key  # Never zero.
    int position

ctypedef struct Packing:
    Bounds bounds
    int position  # The node in hand.
    int tail  # The nodes from here on are interchangeable.
    int64_t* left  # By kind, without those on the node in hand.
    int32_t* taken  # [position, kind]
    char* barred  # [position, kind]: a spread kind has a member in this domain, on an earlier node.
    double* load  # [position, bound]: the weight of the members left for the nodes from there on.
    int64_t free[MAX_RESOURCES]  # On the node in hand.
    Failure* memo  # NULL if a key would not fit in 64 bits.
    int memo_bits
    double thrift  # How much of the later nodes' share of the slack is kept for them. Only 0 is complete.


cdef inline int32_t* row(const Packing* packing) noexcept nogil:
    return packing.taken + packing.position * packing.bounds.kind_count


cdef inline bint is_loose(const Role* role) noexcept nogil:
    """Whether a member can always be moved to an earlier node that has room for it."""
    return not (role.within or role.segment_level)


cdef inline bint ends_domain(const Packing* packing, int level) noexcept nogil:
    cdef const State* state = packing.bounds.query.state
    cdef const int32_t* node = packing.bounds.nodes + packing.position
    if packing.position + 1 == packing.bounds.node_count:
        return True
    return domain_of(state, level, node[0]) != domain_of(state, level, node[1])


cdef inline void use(Packing* packing, int kind, int members) noexcept nogil:
    cdef const Role* role = packing.bounds.kinds[kind].role
    cdef const Need* need
    row(packing)[kind] += members
    packing.left[kind] -= members
    for need in role.needs[:role.need_count]:
        packing.free[need.resource] -= need.amount * members


cdef void turn_to(Packing* packing, int position) noexcept nogil:
    cdef const Query* query = packing.bounds.query
    cdef const Role* role
    cdef const Need* need
    cdef int i
    packing.position = position
    for i in range(query.state.resources):
        packing.free[i] = query.availability.amounts[column(query.state, i) + packing.bounds.nodes[position]]
    for i in range(packing.bounds.kind_count):
        role = packing.bounds.kinds[i].role
        for need in role.needs[:role.need_count if row(packing)[i] else 0]:
            packing.free[need.resource] -= need.amount * row(packing)[i]


cdef inline int room_left(const Packing* packing, int kind) noexcept nogil:
    """As far as resources go: whole nodes are for the caller to mind."""
    cdef int cell = packing.position * packing.bounds.kind_count + kind
    cdef int64_t most = min(packing.bounds.each[cell] - packing.taken[cell], packing.left[kind])
    cdef const Role* role = packing.bounds.kinds[kind].role
    cdef const Need* need
    if not most or packing.barred[cell]:
        return 0
    for need in role.needs[:role.need_count]:
        if packing.free[need.resource] < need.amount:
            return 0
        if packing.free[need.resource] < need.amount * most:
            most = packing.free[need.resource] // need.amount
    return most


cdef void fill(Packing* packing, int first) noexcept nogil:
    cdef int kind, members
    for kind in range(first, packing.bounds.kind_count):
        members = room_left(packing, kind)
        if members:
            use(packing, kind, members)
            if not packing.bounds.kinds[kind].role.need_count:
                return


cdef bint refill(Packing* packing) noexcept nogil:
    """Moves on to the node's next filling, in falling order. After the last one, the node is empty."""
    cdef int32_t* taken = row(packing)
    cdef int earlier, kind = packing.bounds.kind_count - 1
    if is_loose(packing.bounds.kinds[kind].role):
        use(packing, kind, -taken[kind])
    while kind >= 0 and not taken[kind]:
        kind -= 1
    if kind < 0:
        return False
    use(packing, kind, -1)
    if packing.position >= packing.tail and not taken[kind]:
        for earlier in range(kind):
            if taken[earlier]:
                break
        else:  # One of the interchangeable nodes must take the first kind left, so it might as well be this.
            return False
    fill(packing, kind + 1)
    return True


cdef bint is_sound(const Packing* packing) noexcept nogil:
    """Whether the node has no room for a loose member, and the domains that it ends are as they must be."""
    cdef const Role* role
    cdef const int32_t* taken = row(packing)
    cdef bint whole = False, empty = True
    cdef int kind
    for kind in range(packing.bounds.kind_count):
        if taken[kind]:
            whole, empty = not packing.bounds.kinds[kind].role.need_count, False
    for kind in range(packing.bounds.kind_count):
        role = packing.bounds.kinds[kind].role
        if is_loose(role):
            if not whole and (empty or role.need_count) and room_left(packing, kind):
                return False
        elif 0 < packing.left[kind] < packing.bounds.kinds[kind].count:
            if ends_domain(packing, role.within):
                return False
            if packing.left[kind] % role.segment and ends_domain(packing, role.segment_level):
                return False
    return True


cdef bint rest_might_fit(Packing* packing) noexcept nogil:
    """Works out the next node's load and bars."""
    cdef const Bounds* bounds = &packing.bounds
    cdef int kind, bound, level, stride = bounds.bound_count
    cdef double* load = packing.load + (packing.position + 1) * stride
    cdef const double* beyond = bounds.beyond + (packing.position + 1) * stride
    cdef char* barred = packing.barred + packing.position * bounds.kind_count
    cdef const int32_t* taken = row(packing)
    memcpy(load, load - stride, stride * sizeof(double))
    for kind in range(bounds.kind_count):
        for bound in range(stride if taken[kind] else 0):
            load[bound] -= taken[kind] * bounds.weight[kind * stride + bound]
        level = bounds.kinds[kind].role.spread
        if level:
            barred[bounds.kind_count + kind] = (barred[kind] or taken[kind]) and not ends_domain(packing, level)
    for bound in range(stride):
        if load[bound] > beyond[bound]:
            return False
    for bound in range(bounds.kind_count, bounds.kind_count + bounds.query.state.resources if packing.thrift else 0):
        if (load[bound] - (1 - packing.thrift) * beyond[bound]) * bounds.beyond[bound] > (
            packing.thrift * beyond[bound] * packing.load[bound] * (1 + 1e-6)
        ):
            return False
    return True


cdef bint has_failed(Packing* packing, int position, bint record) noexcept nogil:
    """Without topology, what failed from one node on also fails from any later one."""
    cdef const Bounds* bounds = &packing.bounds
    cdef uint64_t key = 1 + (position if bounds.constrained else 0)
    cdef int kind
    if packing.memo == NULL:
        return False
    for kind in range(bounds.kind_count):
        key = key * (bounds.kinds[kind].count + 1) + packing.left[kind]
        if bounds.kinds[kind].role.spread:
            key = key * 2 + packing.barred[position * bounds.kind_count + kind]
    cdef Failure* failure = packing.memo + (key * 0x9e3779b97f4a7c15ULL >> (64 - packing.memo_bits))
    if record:
        failure[0] = Failure(key, position)
    return failure.key == key and failure.position <= position


cdef int begin(Packing* packing) except -1 nogil:
    """False if the bounds already rule it out."""
    cdef const Bounds* bounds = &packing.bounds
    cdef State* state = bounds.query.state
    cdef int kind, bound, rows = bounds.node_count + 1
    cdef double keys = rows + 1
    packing.left = <int64_t*>cleared(state, bounds.kind_count * sizeof(int64_t))
    packing.load = <double*>cleared(state, rows * bounds.bound_count * sizeof(double))
    for kind in range(bounds.kind_count):
        packing.left[kind] = bounds.kinds[kind].count
        keys *= (packing.left[kind] + 1) * (2 if bounds.kinds[kind].role.spread else 1)
        for bound in range(bounds.bound_count):  # A little light, so that rounding never refuses what fits.
            packing.load[bound] += packing.left[kind] * bounds.weight[kind * bounds.bound_count + bound] * (1 - 1e-9)
    for bound in range(bounds.bound_count):
        if packing.load[bound] > bounds.beyond[bound]:
            return False
    packing.taken = <int32_t*>cleared(state, rows * bounds.kind_count * sizeof(int32_t))
    packing.barred = <char*>cleared(state, rows * bounds.kind_count)
    packing.memo_bits = 4
    while packing.memo_bits < MEMO_BITS and 1 << packing.memo_bits < keys:
        packing.memo_bits += 1
    packing.memo = <Failure*>cleared(state, sizeof(Failure) << packing.memo_bits) if keys < 1e19 else NULL
    packing.tail = bounds.node_count if bounds.constrained else bounds.node_count - 1
    while 0 < packing.tail < bounds.node_count and are_twins(bounds, packing.tail - 1, packing.tail):
        packing.tail -= 1
    return True


cdef bint is_done(const Packing* packing) noexcept nogil:
    cdef int64_t left
    for left in packing.left[:packing.bounds.kind_count]:
        if left:
            return False
    return True


cdef int explore(Packing* packing, int64_t* budget) noexcept nogil:
    turn_to(packing, 0)
    fill(packing, 0)
    while not is_done(packing):
        budget[0] -= 2 + packing.bounds.kind_count
        if budget[0] < 0:
            return UNKNOWN
        if packing.position + 1 < packing.bounds.node_count and is_sound(packing) and rest_might_fit(packing):
            if not has_failed(packing, packing.position + 1, False):
                turn_to(packing, packing.position + 1)
                fill(packing, 0)
                continue
        while not refill(packing):
            if packing.position == 0:
                return NO
            has_failed(packing, packing.position, True)
            turn_to(packing, packing.position - 1)
    return FITS


cdef void write_plan(Packing* packing, const int64_t* counts, Plan* out) noexcept nogil:
    cdef const Bounds* bounds = &packing.bounds
    cdef int32_t* taken
    cdef int64_t left, members
    cdef int i, position
    for i in range(bounds.query.request.role_count):
        left = counts[i]
        for position in range(packing.position + 1):
            taken = packing.taken + position * bounds.kind_count + bounds.kind_of[i]
            members = min(left, taken[0])
            if members:
                add_members(out, i, bounds.nodes[position], members, not bounds.query.request.roles[i].need_count)
                taken[0] -= members
                left -= members


cdef int attempt(Packing* packing, double thrift, bint hasty, int64_t steps, int64_t* budget) except -1 nogil:
    """A hasty attempt takes all nodes to be interchangeable. It must be thrifty, as it is not complete."""
    cdef int answer = NO
    packing.thrift = thrift
    budget[0] -= steps
    if packing.bounds.node_count and begin(packing):
        packing.tail = 0 if hasty else packing.tail
        answer = explore(packing, &steps)
    budget[0] += steps
    return UNKNOWN if thrift and answer == NO else answer


cdef int pack(Query* query, const int64_t* counts, int64_t* budget, Plan* out) except -1 nogil:
    """A complete search can waste the slack on the first nodes and never get back to them. A thrifty one cannot."""
    cdef Top top = query.state.arena.top
    cdef Packing packing
    cdef double thrift
    cdef int i, answer = UNKNOWN
    if lay_out(query, counts, budget, &packing.bounds):
        answer = attempt(&packing, 0, False, budget[0] // 32, budget)
        for i in range(6):
            thrift = 1.0 if i % 4 == 0 else 0.7 if i % 4 == 1 else 0.4 if i == 2 else 0.01
            if answer == UNKNOWN and budget[0] > packing.bounds.node_count * packing.bounds.kind_count:
                answer = attempt(&packing, thrift, i < 4, budget[0] // 3, budget)
        if answer == UNKNOWN:
            answer = attempt(&packing, 0, False, budget[0], budget)
    if answer == FITS:
        write_plan(&packing, counts, out)
    query.state.arena.top = top
    return answer


cdef int is_ruled_out(Query* query, const int64_t* counts, int64_t budget) except -1 nogil:
    cdef Top top = query.state.arena.top
    cdef Packing packing
    cdef bint out = lay_out(query, counts, &budget, &packing.bounds) and attempt(&packing, 0, False, 0, &budget) == NO
    query.state.arena.top = top
    return out
