"""Finds nodes for any request."""

from gangsched._core.bitmap.simd.kernels cimport AND, Piece, kernels
from gangsched._core.cluster.request cimport usable
from gangsched._core.cluster.state cimport all_available, charge, keep, new_allocation, scratch_bits
from gangsched._core.placement.domain_counts cimport has_room_for, room_for
from gangsched._core.placement.multi_role.multi_role cimport plan_roles, some_of_each
from gangsched._core.placement.query cimport FITS, NO, query_for
from gangsched._core.placement.single_role cimport blank_plan, plan_role
from gangsched._core.placement.whole_nodes cimport place_lowest, take_idle, takes_lowest
from gangsched._core.support.arena cimport Top, scratch


cdef inline int take_lowest(Query* query, Plan* out) except -1 nogil:
    cdef State* state = query.state
    cdef uint64_t* nodes
    out[0] = Plan(<Piece*>scratch(&state.arena, state.words * sizeof(Piece)), NULL, 0, 0, 0)
    if query.allowed == NULL:
        out.members = take_idle(
            state, query.request.roles.filter, query.availability, query.most, out.pieces, &out.count
        )
    else:
        nodes = scratch_bits(state, usable(state, query.request.roles.filter))
        kernels.combine(AND, nodes, nodes, query.allowed, state.words)
        out.members = kernels.take(nodes, query.availability.idle, state.words, query.most, out.pieces, &out.count)
    return FITS if out.members >= query.request.min_size else NO


cdef int plan(Query* query, Plan* out) except -1 nogil:
    if query.most < query.request.min_size:
        return NO
    if takes_lowest(query.state, query.request, query.policy):
        return take_lowest(query, out)
    if query.request.role_count > 1:
        return plan_roles(query, out)
    blank_plan(query.state, query.request, out)
    return FITS if plan_role(query, 0, query.request.min_size, query.most, out) else NO


cdef int fits_among(
    State* state, Request* request, const Availability* availability, const uint64_t* allowed
) except -1 nogil:
    request = request.bare
    if request.role_count == 1:
        return has_room_for(state, request.roles, availability, allowed)
    cdef Top top = state.arena.top
    cdef Query query = query_for(state, request, availability, NULL)
    cdef Plan found
    query.allowed = allowed
    cdef int answer = plan(&query, &found)
    state.arena.top = top
    return answer


cdef int fits(State* state, Request* request, const Availability* availability) except -1 nogil:
    if request.bare.plain:
        return kernels.count(usable(state, request.roles.filter), availability.idle, state.words) >= request.min_size
    return fits_among(state, request, availability, NULL)


cdef int possible(State* state, Request* request) except -1 nogil:
    cdef Availability vacant
    if request.judged != state.health:
        vacant = all_available(state)
        request.possible = fits(state, request, &vacant)
        request.judged = state.health
    return request.possible


cdef int64_t members_that_fit(State* state, Request* request) except -1 nogil:
    cdef Query query = query_for(state, request, &state.availability, NULL)
    cdef Plan found
    if request.role_count == 1:
        return min(request.size, room_for(state, request.roles, &state.availability, NULL))
    query.most = request.size
    return found.members if plan(&query, &found) == FITS else some_of_each(&query)


cdef int place(State* state, Request* request, Policy* policy, Allocation** out) except -1 nogil:
    if takes_lowest(state, request, policy):
        place_lowest(state, request, out)
        keep(out[0])
        return 0
    cdef Top top = state.arena.top
    cdef Query query = query_for(state, request, &state.availability, policy)
    cdef Plan found
    out[0] = NULL
    if plan(&query, &found) == FITS:
        out[0] = new_allocation(state, &found, request.names, 1)
        charge(state, keep(out[0]))
    state.arena.top = top
    return 0
