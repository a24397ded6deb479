"""What a plan is charged."""

from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport has_bit, lowest_bit
from gangsched._core.cluster.request cimport NodeFilter
from gangsched._core.cluster.state cimport PRESENT, Need, amount_of, column


cdef Total units_of(const State* state, const Plan* plan, int resource) noexcept nogil:
    cdef const int64_t* capacity = state.capacity + column(state, resource)
    cdef int64_t same = state.same_capacity[resource]
    cdef const Piece* piece
    cdef const Need* need
    cdef uint64_t bits
    cdef Total total = 0
    if same >= 0 and not plan.need_count:
        return <Total>same * plan.members
    for piece in plan.pieces[:plan.count]:
        bits = 0 if piece.each else piece.bits
        while bits:
            total += capacity[piece.word * 64 + lowest_bit(bits)]
            bits &= bits - 1
        for need in plan.needs[:plan.need_count]:
            if need.role == piece.role and need.resource == resource and need.amount > 0:
                total += <Total>need.amount * piece.each * popcount(piece.bits)
    return total


cdef inline int64_t shares_of(const Plan* plan, int resource) noexcept nogil:
    cdef const Piece* piece
    cdef const Need* need
    cdef int64_t parts = 0
    for need in plan.needs[:plan.need_count]:
        for piece in plan.pieces[:plan.count if need.amount < 0 and need.resource == resource else 0]:
            if piece.role == need.role:
                parts -= need.amount * piece.each * popcount(piece.bits)
    return parts


cdef Total charge_of(const State* state, const Plan* plan, int resource) noexcept nogil:
    return units_of(state, plan, resource) * unit_of(state, resource) + shares_of(plan, resource)


cdef double share_of_node(const State* state, const Plan* plan, int role, int node) noexcept nogil:
    cdef const Need* need
    cdef double share = 0
    for need in plan.needs[:plan.need_count]:
        if need.role == role:
            share = max(share, amount_of(need) / state.capacity[column(state, need.resource) + node])
    return share


cdef double weight_of(const State* state, const Plan* plan, int resource) noexcept nogil:
    cdef const Piece* piece
    cdef uint64_t bits
    cdef double nodes = 0
    if resource >= 0:
        return as_double(units_of(state, plan, resource)) + <double>shares_of(plan, resource) / WHOLE_DEVICE
    if not plan.need_count:
        return plan.members
    for piece in plan.pieces[:plan.count]:
        bits = piece.bits
        while bits:
            nodes += piece.each * share_of_node(state, plan, piece.role, piece.word * 64 + lowest_bit(bits)) or 1
            bits &= bits - 1
    return nodes


cdef void measure(const State* state, NodeFilter* nodes, int resource) noexcept nogil:
    cdef const int64_t* capacity = state.capacity + column(state, resource)
    cdef int64_t least = INT64_MAX, most = 0
    cdef int node
    for node in range(state.nodes):
        if has_bit(nodes.eligible, node) and has_bit(state.marks[<int>PRESENT], node):
            least, most = min(least, capacity[node]), max(most, capacity[node])
    nodes.least[resource], nodes.most[resource] = min(least, most), most
    nodes.measured |= <uint64_t>1 << resource


cdef Total member_charge(const State* state, const Role* role, int resource, bint dearest) noexcept nogil:
    cdef Total unit = unit_of(state, resource)
    cdef const Need* need
    if role.need_count:
        for need in role.needs[:role.need_count]:
            if need.resource == resource:
                return unit * need.amount if need.amount > 0 else -need.amount
        return 0
    if state.same_capacity[resource] >= 0:
        return unit * state.same_capacity[resource]
    if not role.filter.measured >> resource & 1:
        measure(state, role.filter, resource)
    return unit * (role.filter.most[resource] if dearest else role.filter.least[resource])


cdef Total least_charge(const State* state, const Request* request, int resource) noexcept nogil:
    cdef const Role* role
    cdef Total total = 0
    for role in request.roles[:request.role_count]:
        total += <Total>role.min_size * member_charge(state, role, resource, False)
    return total


cdef Total most_charge(const State* state, const Request* request, int resource, bint minimum) noexcept nogil:
    cdef const Role* role
    cdef Total total = 0
    for role in request.roles[:request.role_count]:
        total += <Total>(role.min_size if minimum else role.size) * member_charge(state, role, resource, True)
    return total
