"""Planning for no more than a team may be charged."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from gangsched._core.bitmap.simd.kernels cimport AND, ANDNOT, OR, clear_bit, has_bit, kernels
from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport READY, State, column, scratch_bits
from gangsched._core.cluster.usage cimport charge_of, unit_of
from gangsched._core.placement.domain_counts cimport open_nodes
from gangsched._core.placement.placing cimport fits, fits_among, plan as find_plan
from gangsched._core.placement.query cimport FITS, SCORED, Policy, query_for
from gangsched._core.scheduler.quota.meters cimport has_pools, least_metered, may_stray, metered, most_metered
from gangsched._core.support.arena cimport Top, scratch


cdef inline bint passes(Total charge, Total left) noexcept nogil:
    return charge > left and charge > 0


cdef bint covers(const Allowance* allowance, const Request* request) noexcept nogil:
    cdef int i
    for i in range(allowance.meters.count):
        if passes(least_metered(allowance.meters, request, i), allowance.left.of[i]):
            return False
    return True


cdef bint covers_plan(const Allowance* allowance, const Plan* plan) noexcept nogil:
    cdef const Meters* meters = allowance.meters
    cdef bint draws = not allowance.wanted
    cdef Total charge
    cdef int i
    for i in range(meters.count):
        charge = metered(meters, plan, i)
        if passes(charge, allowance.left.of[i]):
            return False
        if not draws and charge > 0 and allowance.wanted >> i & 1:
            draws = i < meters.first_pool or charge == charge_of(meters.state, plan, meters.resource[i])
    return draws


cdef bint covers_any(const Allowance* allowance, const Request* request, bint minimum) noexcept nogil:
    cdef const Meters* meters = allowance.meters
    cdef bint draws = not allowance.wanted
    cdef int i
    for i in range(meters.count):
        if passes(most_metered(meters, request, i, minimum), allowance.left.of[i]):
            return False
        if not draws and allowance.wanted >> i & 1:
            draws = least_metered(meters, request, i) > 0 and not may_stray(meters, request, i)
    return draws


cdef int plan_once(Query* query, const Allowance* allowance, Plan* out) except -1 nogil:
    cdef int answer = find_plan(query, out)
    return OVER if answer == FITS and not covers_plan(allowance, out) else answer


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
    for resource in range(allowance.meters.first_pool):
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
    for resource in range(allowance.meters.first_pool):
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
    cdef const Meters* meters = allowance.meters
    cdef double left
    cdef int i, node
    for i in range(meters.count):
        left = max(<double>allowance.left.of[i] / unit_of(state, meters.resource[i]), 0) + 1
        for node in range(state.nodes):
            if i < meters.first_pool or has_bit(meters.nodes[i], node):
                scores[node] -= state.capacity[column(state, meters.resource[i]) + node] / left
    node = cheapest_wanted(&query, allowance, scores) if allowance.wanted else -1
    if node >= 0:
        scores[node] = 1
    query.policy, query.scores = &scored, scores
    return FITS if plan_once(&query, allowance, out) == FITS else OVER


cdef int plan_by_pools(Query query, const Allowance* allowance, Plan* out) except -1 nogil:
    """Outside the pools whose limits it could pass, or else inside a single one."""
    cdef const Meters* meters = allowance.meters
    cdef State* state = query.state
    cdef const uint64_t* allowed = query.allowed if query.allowed else state.marks[<int>READY]
    cdef uint64_t* nodes = scratch_bits(state, allowed)
    cdef Query asked
    cdef int i, answer
    for i in range(meters.first_pool, meters.count):
        if passes(most_metered(meters, query.request, i, False), allowance.left.of[i]):
            kernels.combine(ANDNOT, nodes, nodes, meters.nodes[i], state.words)
    for i in range(meters.first_pool - 1, meters.count):
        if i >= meters.first_pool:
            kernels.combine(AND, nodes, allowed, meters.nodes[i], state.words)
        asked = query
        asked.allowed = nodes
        answer = plan_once(&asked, allowance, out)
        if answer == FITS or (answer == OVER and plan_fewer(&asked, allowance, out) == FITS):
            return FITS
    return OVER


cdef int plan_within(Query* query, const Allowance* allowance, Plan* out) except -1 nogil:
    if allowance == NULL:
        return find_plan(query, out)
    cdef bint pooled = has_pools(allowance.meters)
    cdef int answer = plan_once(query, allowance, out)
    cdef Plan usual
    if answer == OVER and pooled:
        usual = out[0]
        if plan_by_pools(query[0], allowance, out) == FITS:
            return FITS
        out[0] = usual
    if answer == OVER:
        answer = plan_fewer(query, allowance, out)
    if answer != OVER or not (query.request.whole_nodes or pooled):
        return answer
    return FITS if plan_small(query[0], allowance, out) == FITS else plan_cheapest(query[0], allowance, out)


cdef int fits_within(const Query* query, const Allowance* allowance) except -1 nogil:
    cdef State* state = query.state
    if allowance == NULL or covers_any(allowance, query.request, True):
        if query.allowed == NULL:
            return fits(state, query.request, query.availability)
        return fits_among(state, query.request, query.availability, query.allowed)
    if not covers(allowance, query.request):
        return OVER
    cdef Top top = state.arena.top
    cdef Query bare = query_for(state, query.request.bare, query.availability, NULL)
    cdef Plan found
    bare.allowed = query.allowed
    cdef int answer = plan_within(&bare, allowance, &found)
    state.arena.top = top
    return answer
