"""What quotas count."""

from gangsched._core.bitmap.simd.kernels cimport Piece, kernels, popcount
from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport PRESENT
from gangsched._core.cluster.usage cimport member_charge


cdef Total charge_in_pool(const Meters* meters, const Plan* plan, int meter) noexcept nogil:
    cdef Plan part = plan[0]
    cdef Piece piece
    cdef Total total = 0
    cdef int i
    part.pieces, part.count = &piece, 1
    for i in range(plan.count):
        piece = plan.pieces[i]
        piece.bits &= meters.nodes[meter][piece.word]
        part.members = popcount(piece.bits) * max(piece.each, 1)
        total += charge_of(meters.state, &part, meters.resource[meter]) if piece.bits else 0
    return total


cdef Total bound_in_pool(
    const Meters* meters, const Request* request, int meter, bint minimum, bint dearest
) noexcept nogil:
    cdef const State* state = meters.state
    cdef const Role* role
    cdef Total each, total = 0
    cdef int inside
    for role in request.roles[:request.role_count]:
        inside = kernels.count(role.filter.eligible, meters.nodes[meter], state.words)
        if inside and (
            dearest or inside == kernels.count(role.filter.eligible, state.marks[<int>PRESENT], state.words)
        ):
            each = member_charge(state, role, meters.resource[meter], dearest)
            total += each * (role.min_size if minimum else role.size)
    return total


cdef void add_charge(const Meters* meters, Amounts* amounts, const Plan* plan, int sign) noexcept nogil:
    cdef int i
    for i in range(meters.count):
        amounts.of[i] += sign * metered(meters, plan, i)


cdef void add_least_charge(const Meters* meters, Amounts* amounts, const Request* request) noexcept nogil:
    cdef int i
    for i in range(meters.count):
        amounts.of[i] += least_metered(meters, request, i)
