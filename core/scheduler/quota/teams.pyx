"""What teams use, are guaranteed, and are limited to."""

from libc.stdint cimport INT64_MAX, uint64_t

from gangsched._core.bitmap.simd.kernels cimport clear_bit, has_bit
from gangsched._core.cluster.request cimport NodeFilter, Role
from gangsched._core.cluster.state cimport READY, Need, column, scratch_bits
from gangsched._core.cluster.usage cimport charge_of
from gangsched._core.placement.placing cimport plan as find_plan
from gangsched._core.placement.query cimport FITS, SCORED, Policy
from gangsched._core.support.arena cimport scratch


cdef void add_charge(const State* state, Amounts* amounts, const Plan* plan, int sign) noexcept nogil:
    cdef int resource
    for resource in range(state.resources):
        amounts.of[resource] += sign * charge_of(state, plan, resource)


cdef int64_t least_capacity(const State* state, NodeFilter* nodes, int resource) noexcept nogil:
    cdef int64_t least = INT64_MAX
    cdef int node
    if state.same_capacity[resource] >= 0:
        return state.same_capacity[resource]
    if not nodes.measured >> resource & 1:
        for node in range(state.nodes):
            if has_bit(nodes.eligible, node):
                least = min(least, state.capacity[column(state, resource) + node])
        nodes.least[resource] = least if least < INT64_MAX else 0
        nodes.measured |= <uint64_t>1 << resource
    return nodes.least[resource]


cdef Total least_charge(const State* state, const Request* request, int resource) noexcept nogil:
    cdef const Role* role
    cdef const Need* need
    cdef Total total = 0
    for role in request.roles[:request.role_count]:
        if not role.need_count:
            total += <Total>role.min_size * least_capacity(state, role.filter, resource)
        for need in role.needs[:role.need_count]:
            total += <Total>role.min_size * (need.amount if need.resource == resource else 0)
    return total


cdef void add_least_charge(const State* state, Amounts* amounts, const Request* request) noexcept nogil:
    cdef int resource
    for resource in range(state.resources):
        amounts.of[resource] += least_charge(state, request, resource)


cdef void allowance(const State* state, const Team* team, bint guaranteed, Amounts* out) noexcept nogil:
    cdef int i
    cdef int64_t bound
    for i in range(state.resources):
        bound = team.guarantee[i] if guaranteed and team.guarantee[i] >= 0 else team.limit[i]
        out.of[i] = <Total>1 << 120 if bound < 0 else bound - team.usage.of[i] - team.promised.of[i]
        if out.of[i] < 0:
            out.of[i] = 0


cdef bint covers(const State* state, const Amounts* allowed, const Request* request) noexcept nogil:
    cdef int resource
    for resource in range(state.resources):
        if least_charge(state, request, resource) > allowed.of[resource]:
            return False
    return True


cdef bint draws_on_guarantee(const State* state, const Team* team, const Request* request) noexcept nogil:
    cdef int resource
    for resource in range(state.resources):
        if team.guarantee[resource] > 0 and request.resources >> resource & 1:
            return True
    return False


cdef int plan_once(Query* query, const Amounts* allowed, Plan* out) except -1 nogil:
    cdef int resource, answer = find_plan(query, out)
    for resource in range(query.state.resources if answer == FITS else 0):
        if charge_of(query.state, out, resource) > allowed.of[resource]:
            return OVER
    return answer


cdef int plan_fewer(Query* query, const Amounts* allowed, Plan* out) except -1 nogil:
    """`out` is too much. Looks for the most members that are not."""
    cdef int64_t low = query.request.min_size - 1, high = out.members - 1
    cdef Plan found
    while low < high:
        query.most = (low + high + 1) // 2
        if plan_once(query, allowed, &found) == FITS:
            low, out[0] = query.most, found
        else:
            high = query.most - 1
    query.most = max(low, query.request.min_size)
    return FITS if low >= query.request.min_size else OVER


cdef int plan_cheapest(Query query, const Amounts* allowed, Plan* out) except -1 nogil:
    """Takes first the nodes that use up the least of what is allowed."""
    cdef State* state = query.state
    cdef Policy by_score = Policy(SCORED, 0, NULL, NULL)
    cdef double* scores = <double*>scratch(&state.arena, state.nodes * sizeof(double))
    cdef int node, resource
    for node in range(state.nodes):
        scores[node] = 0
        for resource in range(state.resources):
            scores[node] -= state.capacity[column(state, resource) + node] / (<double>allowed.of[resource] + 1)
    query.policy, query.scores = &by_score, scores
    return FITS if plan_once(&query, allowed, out) == FITS else OVER


cdef int plan_within(Query* query, const Amounts* allowed, Plan* out) except -1 nogil:
    cdef State* state = query.state
    cdef int node, resource, answer = find_plan(query, out) if allowed == NULL else plan_once(query, allowed, out)
    if answer == OVER:
        answer = plan_fewer(query, allowed, out)
    if answer != OVER or not query.request.whole_nodes:
        return answer
    # On mixed hardware, smaller nodes may do: those that would if all the gang's were like them.
    cdef uint64_t* small = scratch_bits(
        state, state.marks[<int>READY] if query.allowed == NULL else <uint64_t*>query.allowed
    )
    for resource in range(state.resources):
        for node in range(state.nodes):
            if <Total>state.capacity[column(state, resource) + node] * query.request.whole_nodes > allowed.of[resource]:
                clear_bit(small, node)
    cdef Query anywhere = query[0]
    query.allowed = small
    if plan_once(query, allowed, out) == FITS:
        return FITS
    query[0] = anywhere
    return plan_cheapest(anywhere, allowed, out)
