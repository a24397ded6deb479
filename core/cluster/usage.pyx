"""What a plan is charged."""

from libc.stdint cimport int64_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport Piece, lowest_bit, popcount
from gangsched._core.cluster.state cimport Need, column


cdef Total charge_of(const State* state, const Plan* plan, int resource) noexcept nogil:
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
            if need.role == piece.role and need.resource == resource:
                total += <Total>need.amount * piece.each * popcount(piece.bits)
    return total


cdef double share_of_node(const State* state, const Plan* plan, int role, int node) noexcept nogil:
    cdef const Need* need
    cdef double share = 0
    for need in plan.needs[:plan.need_count]:
        if need.role == role:
            share = max(share, <double>need.amount / state.capacity[column(state, need.resource) + node])
    return share


cdef double weight_of(const State* state, const Plan* plan, int resource) noexcept nogil:
    cdef const Piece* piece
    cdef uint64_t bits
    cdef double nodes = 0
    if resource >= 0:
        return <double>charge_of(state, plan, resource)
    if not plan.need_count:
        return plan.members
    for piece in plan.pieces[:plan.count]:
        bits = piece.bits
        while bits:
            nodes += piece.each * share_of_node(state, plan, piece.role, piece.word * 64 + lowest_bit(bits)) or 1
            bits &= bits - 1
    return nodes
