"""A placement in the segments by which it can shrink."""

from libc.stdint cimport int32_t

from gangsched._core.bitmap.simd.kernels cimport Piece, has_bit, lowest_bit, popcount
from gangsched._core.cluster.state cimport MAX_DEVICES, domain_of
from gangsched._core.placement.domain_counts cimport add_members, add_members_on
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.sorting cimport by_key, by_score

ctypedef struct NodeMembers:
    int node
    int role
    int device
    int each


cdef Segment* open_segment(
    Segments* segments, const Request* request, Piece* pieces, const NodeMembers* at_node, Fate fate
) noexcept nogil:
    cdef Segment* segment = segments.segments + segments.count
    segment[0] = Segment(
        Plan(pieces + segments.pieces, request.needs, 0, request.need_count, 0), at_node.role, at_node.node, fate
    )
    segments.count += 1
    return segment


cdef void add_to_segment(Segments* segments, Segment* segment, const NodeMembers* at_node, int members) noexcept nogil:
    segments.pieces -= segment.plan.count
    if at_node.each:
        add_members_on(&segment.plan, at_node.role, at_node.node, at_node.device, members)
    else:
        add_members(&segment.plan, at_node.role, at_node.node, members, True)
    segments.pieces += segment.plan.count


cdef int split(
    State* state, const Request* request, const Plan* plan, const uint64_t* lost, Segments* out
) except -1 nogil:
    cdef const Piece* piece
    cdef int i, node, left, given, count = 0
    cdef uint64_t bits
    for piece in plan.pieces[:plan.count]:
        count += popcount(piece.bits)
    cdef NodeMembers* by_node = <NodeMembers*>scratch(&state.arena, count * sizeof(NodeMembers))
    cdef int32_t* ids = <int32_t*>scratch(&state.arena, count * sizeof(int32_t))
    cdef double* group = <double*>scratch(&state.arena, count * sizeof(double))  # By role, loss and domain.
    cdef int64_t* nodes = <int64_t*>scratch(&state.arena, count * sizeof(int64_t))
    count = 0
    for piece in plan.pieces[:plan.count]:
        bits = piece.bits
        while bits:
            node = piece.word * 64 + lowest_bit(bits)
            by_node[count], ids[count] = NodeMembers(node, piece.role, piece.device, piece.each), count
            nodes[count] = node * MAX_DEVICES + piece.device if request.divides else node
            group[count] = -(2.0 * piece.role + (lost != NULL and has_bit(lost, node))) * state.nodes
            group[count] -= domain_of(state, request.roles[piece.role].segment_level, node)
            count += 1
            bits &= bits - 1
    by_key(&state.arena, ids, count, nodes)  # The order of the pieces must not matter, as saved state omits it.
    by_score(&state.arena, ids, count, group)
    out[0] = Segments(<Segment*>scratch(&state.arena, plan.members * sizeof(Segment)), 0, 0)
    cdef Piece* pieces = <Piece*>scratch(&state.arena, plan.members * sizeof(Piece))
    cdef Segment* segment = NULL
    cdef NodeMembers* at_node
    for i in range(count):
        at_node, left = &by_node[ids[i]], max(by_node[ids[i]].each, 1)
        if lost != NULL and has_bit(lost, at_node.node):
            add_to_segment(out, open_segment(out, request, pieces, at_node, LOST), at_node, left)
            continue
        if i and group[ids[i]] != group[ids[i - 1]]:
            segment = NULL
        while left:
            if segment == NULL or segment.fate == WHOLE:
                segment = open_segment(out, request, pieces, at_node, PART)
            given = min(left, request.roles[at_node.role].segment - segment.plan.members)
            add_to_segment(out, segment, at_node, given)
            left -= given
            if segment.plan.members == request.roles[at_node.role].segment:
                segment.fate = WHOLE
    return 0


cdef void append(Plan* out, const Plan* plan) noexcept nogil:
    cdef const Piece* piece
    cdef Piece* last
    for piece in plan.pieces[:plan.count]:
        last = out.pieces + out.count - 1
        if out.count and last.word == piece.word and last.role == piece.role and last.device == piece.device:
            if last.bits == piece.bits:
                last.each += piece.each
                continue
            if last.each == piece.each == 0:
                last.bits |= piece.bits
                continue
        last[1] = piece[0]
        out.count += 1
    out.members += plan.members


cdef int join(
    State* state, const Request* request, const Segments* segments, int fates, const Plan* more, Plan* out
) except -1 nogil:
    cdef size_t pieces = segments.pieces + (0 if more == NULL else more.count)
    cdef const Segment* segment
    out[0] = Plan(<Piece*>scratch(&state.arena, pieces * sizeof(Piece)), request.needs, 0, request.need_count, 0)
    for segment in segments.segments[:segments.count]:
        if segment.fate & fates:
            append(out, &segment.plan)
    if more != NULL:
        append(out, more)
    return 0


cdef int64_t members_of(const Segments* segments, int role, int fates) noexcept nogil:
    cdef const Segment* segment
    cdef int64_t members = 0
    for segment in segments.segments[:segments.count]:
        if segment.role == role and segment.fate & fates:
            members += segment.plan.members
    return members
