"""More members for a gang that runs.

They are planned as a gang of their own, whose roles' filters hold what the running members impose.
"""

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from gangsched._core.bitmap.simd.kernels cimport AND, ANDNOT, Op, Piece, has_bit, kernels, lowest_bit
from gangsched._core.cluster.request cimport NO_LEVEL, NodeFilter, Request, Role, usable
from gangsched._core.cluster.state cimport Need, State, domain_of, scratch_bits
from gangsched._core.placement.domain_counts cimport add_domain
from gangsched._core.placement.query cimport FITS, NO
from gangsched._core.scheduler.quota.allowance cimport plan_within
from gangsched._core.scheduler.repair.segments cimport PART, WHOLE, Segment
from gangsched._core.support.arena cimport scratch

cdef enum:
    ANY_ROLE = -1
    MAX_ROLES = 1024  # As many as a piece can name.

ctypedef struct Addition:
    State* state
    const Request* gang
    const Segments* segments
    Request request
    int32_t* origin  # The gang's role for each of the request's.


cdef int restrict(Addition* addition, uint64_t* nodes, Op op, int role, int fates, int level) except -1 nogil:
    """Keeps or removes the domains in which a role has such segments, if it has any."""
    cdef State* state = addition.state
    if level == NO_LEVEL and op == AND:
        return 0
    cdef uint64_t* domains = scratch_bits(state, NULL)
    cdef const Segment* segment
    cdef const Piece* piece
    cdef uint64_t bits
    cdef int node
    cdef bint found = False
    for segment in addition.segments.segments[:addition.segments.count]:
        if segment.fate & fates and role in (segment.role, ANY_ROLE):
            found = True
            for piece in segment.plan.pieces[:segment.plan.count]:
                bits = piece.bits
                while bits:
                    node = piece.word * 64 + lowest_bit(bits)
                    if not has_bit(domains, node):
                        add_domain(state, domains, level, domain_of(state, level, node))
                    bits &= bits - 1
    if found:
        kernels.combine(op, nodes, nodes, domains, state.words)
    return 0


cdef Role* add_role(Addition* addition, int index, const uint64_t* nodes, int size, int min_size) except NULL nogil:
    cdef State* state = addition.state
    cdef Request* request = &addition.request
    cdef Role* role = &request.roles[request.role_count]
    cdef int i
    role[0] = addition.gang.roles[index]
    role.size, role.min_size = size, min_size
    role.filter = <NodeFilter*>memset(scratch(&state.arena, sizeof(NodeFilter)), 0, sizeof(NodeFilter))
    role.filter.eligible, role.filter.usable, role.filter.health = <uint64_t*>nodes, scratch_bits(state, NULL), -1
    for i in range(role.need_count):
        request.needs[request.need_count + i] = Need(request.role_count, role.needs[i].resource, role.needs[i].amount)
    role.needs = request.needs + request.need_count
    addition.origin[request.role_count] = index
    request.role_count += 1
    request.need_count += role.need_count
    request.size += size
    request.min_size += min_size
    request.whole_nodes += 0 if role.need_count else min_size
    return role


cdef int add_roles(Addition* addition, int index, int64_t wanted, int64_t least, int closest) except -1 nogil:
    """One to complete each segment that lacks members, and one for the rest."""
    cdef State* state = addition.state
    cdef const Role* role = &addition.gang.roles[index]
    cdef uint64_t* nodes = scratch_bits(state, usable(state, role.filter))
    cdef uint64_t* domain
    cdef const Segment* segment
    cdef int lacking
    restrict(addition, nodes, AND, ANY_ROLE, WHOLE | PART, max(addition.gang.within, min(addition.gang.near, closest)))
    restrict(addition, nodes, AND, index, WHOLE | PART, max(role.within, min(role.near, closest)))
    if role.spread:
        restrict(addition, nodes, ANDNOT, index, WHOLE | PART, role.spread)
    for segment in addition.segments.segments[:addition.segments.count]:
        if segment.role == index and segment.fate == PART:
            domain, lacking = scratch_bits(state, NULL), role.segment - segment.plan.members
            add_domain(state, domain, role.segment_level, domain_of(state, role.segment_level, segment.node))
            kernels.combine(AND, domain, domain, nodes, state.words)
            add_role(addition, index, domain, lacking, lacking).segment = 1
            wanted -= lacking
    if wanted:
        if role.spread:  # Two roles would not keep apart from each other.
            restrict(addition, nodes, ANDNOT, index, PART, role.segment_level)
        add_role(addition, index, nodes, wanted, min(least, wanted))
    return 0


cdef int derive(Addition* addition, const int64_t* wanted, int64_t least, int closest) except -1 nogil:
    """The new members must share the running ones' domains down to the level `closest`, if they are to be near."""
    cdef State* state = addition.state
    cdef const Request* gang = addition.gang
    cdef Request* request = &addition.request
    cdef const Segment* segment
    cdef int i
    cdef size_t roles = gang.role_count
    for segment in addition.segments.segments[:addition.segments.count]:
        roles += segment.fate == PART
    if roles > MAX_ROLES:
        return False
    memset(request, 0, sizeof(Request))
    request.bare, request.divides = request, gang.divides
    request.roles = <Role*>scratch(&state.arena, roles * sizeof(Role))
    request.needs = <Need*>scratch(&state.arena, roles * gang.need_count * sizeof(Need))
    addition.origin = <int32_t*>scratch(&state.arena, roles * sizeof(int32_t))
    request.within, request.near, request.gang, request.resources = gang.within, gang.near, gang.gang, gang.resources
    for i in range(gang.role_count):
        if wanted[i]:
            add_roles(addition, i, wanted[i], least or wanted[i], closest)
    if request.role_count == 1:
        request.roles.within, request.roles.near = (
            max(request.roles.within, request.within), max(request.roles.near, request.near)
        )
    return True


cdef int plan_addition(Addition* addition, Query* query, const Allowance* allowed, Plan* out) except -1 nogil:
    cdef Query derived = query[0]
    cdef Piece* piece
    cdef Plan found
    derived.request, derived.most = &addition.request, min(query.most, addition.request.size)
    if plan_within(&derived, allowed, &found) != FITS:
        return NO
    for piece in found.pieces[:found.count]:
        piece.role = addition.origin[piece.role]
    found.needs, found.need_count = addition.gang.needs, addition.gang.need_count
    out[0], query.scores, query.most = found, derived.scores, found.members
    return FITS


cdef int extend(
    Query* query, const Segments* segments, const int64_t* wanted, bint partly, const Allowance* allowed, Plan* out
) except -1 nogil:
    cdef Addition addition
    cdef int i, level, near = query.request.near, least = 0
    addition.state, addition.gang, addition.segments = query.state, query.request, segments
    for i in range(query.request.role_count):
        if wanted[i]:
            near, least = max(near, query.request.roles[i].near), query.request.roles[i].segment if partly else 0
    if not derive(&addition, wanted, least, NO_LEVEL) or plan_addition(&addition, query, allowed, out) != FITS:
        return NO
    for level in range(near, NO_LEVEL, -1):
        derive(&addition, wanted, out.members if partly else 0, level)
        if plan_addition(&addition, query, allowed, out) == FITS:
            break
    return FITS
