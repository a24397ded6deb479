"""Planning for no more than a team may be charged."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from gangsched._core.bitmap.simd.kernels cimport OR, clear_bit, has_bit, kernels
from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport READY, column, scratch_bits
from gangsched._core.cluster.usage cimport charge_of, least_charge, most_charge, unit_of
from gangsched._core.placement.domain_counts cimport open_nodes
from gangsched._core.placement.placing cimport fits, fits_among, plan as find_plan
from gangsched._core.placement.query cimport FITS, SCORED, Policy, query_for
from gangsched._core.support.arena cimport Top, scratch


cdef inline bint passes(Total charge, Total left) noexcept nogil:
    return charge > left and charge > 0


cdef bint covers(const State* state, const Allowance* allowance, const Request* request) noexcept nogil:
    cdef int i
    for i in range(state.resources):
        if passes(least_charge(state, request, i), allowance.left.of[i]):
            return False
    return True


cdef bint covers_plan(const State* state, const Allowance* allowance, const Plan* plan) noexcept nogil:
    cdef bint draws = not allowance.wanted
    cdef Total charge
    cdef int i
    for i in range(state.resources):
        charge = charge_of(state, plan, i)
        if passes(charge, allowance.left.of[i]):
            return False
        draws |= charge > 0 and allowance.wanted >> i & 1 != 0
    return draws


cdef bint covers_any(
    const State* state, const Allowance* allowance, const Request* request, bint minimum
) noexcept nogil:
    cdef bint draws = not allowance.wanted
    cdef int i
    for i in range(state.resources):
        if passes(most_charge(state, request, i, minimum), allowance.left.of[i]):
            return False
        draws = draws or (allowance.wanted >> i & 1 != 0 and least_charge(state, request, i) > 0)
    return draws


cdef int plan_once(Query* query, const Allowance* allowance, Plan* out) except -1 nogil:
    cdef int answer = find_plan(query, out)
    return OVER if answer == FITS and not covers_plan(query.state, allowance, out) else answer


cdef int plan_fewer(Query* query, const Allowance* allowance, Plan* out) except -1 nogil:
    """`out` is too much. Looks for the most members that are not."""
    cdef int64_t low = query.request.min_size - 1, high = out.members - 1
    cdef Plan found
    while low < high:
        query.most = (low + high + 1) // 2
        if plan_once(query, allowance, &found) == FITS:
            low, out[0] = query.most, found
        else:
            high = query.most - 1
    query.most = max(low, query.request.min_size)
    return FITS if low >= query.request.min_size else OVER


cdef int plan_small(Query query, const Allowance* allowance, Plan* out) except -1 nogil:
    """Only on nodes that would do if all the gang's were like them."""
    cdef State* state = query.state
    cdef uint64_t* small = scratch_bits(state, query.allowed if query.allowed else state.marks[<int>READY])
    cdef const int64_t* capacity
    cdef Total unit
    cdef int node, resource
    for resource in range(state.resources):
        capacity, unit = state.capacity + column(state, resource), unit_of(state, resource)
        for node in range(state.nodes):
            if passes(unit * capacity[node] * query.request.whole_nodes, allowance.left.of[resource]):
                clear_bit(small, node)
    query.allowed = small
    return plan_once(&query, allowance, out)


cdef int cheapest_wanted(const Query* query, const Allowance* allowance, const double* scores) except -2 nogil:
    """Of the open nodes that have a resource which the plan must take, or -1."""
    cdef State* state = query.state
    cdef uint64_t* open = scratch_bits(state, NULL)
    cdef const Role* role
    cdef int node, resource, best = -1
    for role in query.request.roles[:query.request.role_count]:
        if not role.need_count:
            kernels.combine(OR, open, open, open_nodes(state, role, query.availability, query.allowed), state.words)
    for resource in range(state.resources):
        for node in range(state.nodes if allowance.wanted >> resource & 1 else 0):
            if has_bit(open, node) and state.capacity[column(state, resource) + node]:
                if best < 0 or scores[node] > scores[best]:
                    best = node
    return best


cdef int plan_cheapest(Query query, const Allowance* allowance, Plan* out) except -1 nogil:
    """Takes first the nodes that use up the least of what is allowed."""
    cdef State* state = query.state
    cdef Policy scored = Policy(SCORED, 0, NULL, NULL, NULL)
    cdef double* scores = <double*>memset(scratch(&state.arena, state.nodes * 8), 0, state.nodes * 8)
    cdef double left
    cdef int node, resource
    for resource in range(state.resources):
        left = max(<double>allowance.left.of[resource] / unit_of(state, resource), 0) + 1
        for node in range(state.nodes):
            scores[node] -= state.capacity[column(state, resource) + node] / left
    node = cheapest_wanted(&query, allowance, scores) if allowance.wanted else -1
    if node >= 0:
        scores[node] = 1
    query.policy, query.scores = &scored, scores
    return FITS if plan_once(&query, allowance, out) == FITS else OVER


cdef int plan_within(Query* query, const Allowance* allowance, Plan* out) except -1 nogil:
    if allowance == NULL:
        return find_plan(query, out)
    cdef int answer = plan_once(query, allowance, out)
    if answer == OVER:
        answer = plan_fewer(query, allowance, out)
    if answer != OVER or not query.request.whole_nodes:
        return answer
    return FITS if plan_small(query[0], allowance, out) == FITS else plan_cheapest(query[0], allowance, out)


cdef int fits_within(const Query* query, const Allowance* allowance) except -1 nogil:
    cdef State* state = query.state
    if allowance == NULL or covers_any(state, allowance, query.request, True):
        if query.allowed == NULL:
            return fits(state, query.request, query.availability)
        return fits_among(state, query.request, query.availability, query.allowed)
    if not covers(state, allowance, query.request):
        return OVER
    cdef Top top = state.arena.top
    cdef Query bare = query_for(state, query.request.bare, query.availability, NULL)
    cdef Plan found
    bare.allowed = query.allowed
    cdef int answer = plan_within(&bare, allowance, &found)
    state.arena.top = top
    return answer
