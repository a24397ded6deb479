"""The search for a placement of several roles.

Packing node by node settles most cases. What it leaves open, such as large roles with overlapping selectors, is
tried role by role. That lists the ways to place each in turn, in topology order. The last role, or all the plain
whole-node ones, need no listing: they are solved exactly.
"""

from libc.stdint cimport INT32_MAX, int32_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport OR, SPARE_INDICES, Piece, has_bit, kernels
from gangsched._core.cluster.request cimport Request, Role
from gangsched._core.cluster.state cimport (
    MAX_RESOURCES, Availability, Need, State, column, domain_of, occupy, scratch_bits, vacate,
)
from gangsched._core.placement.domain_counts cimport Candidates, list_candidates, open_nodes, room_for
from gangsched._core.placement.multi_role.bounds cimport is_constrained
from gangsched._core.placement.multi_role.matching cimport match
from gangsched._core.placement.multi_role.packing cimport is_ruled_out, pack
from gangsched._core.placement.query cimport FITS, NO, UNKNOWN
from gangsched._core.placement.single_role cimport plan_role
from gangsched._core.support.arena cimport Top, scratch
from gangsched._core.support.sorting cimport by_fit

# Each node that is given members is a frame on the host's stack.
cdef enum:
    MAX_FRAMES = 512

# With more roles than this, packing's bounds cost less than the greedy plans that they save.
cdef enum:
    MANY_ROLES = 6

ctypedef struct Search:
    Query* query
    const int64_t* counts
    int32_t* order  # The roles: `listed` of them to enumerate, and then the rest.
    int listed
    int64_t* budget
    Plan* plan

# One role's candidates in topology order. A node is a `twin` if swapping it with the one before changes nothing.
ctypedef struct Step:
    int position
    const Role* role
    int count
    int32_t* nodes
    int32_t* each
    int64_t* beyond  # The room from each node on.
    bint* twin


cdef inline bint is_plain(const Role* role) noexcept nogil:
    return not (role.need_count or is_constrained(role))


cdef int enough_in_total(Query* query, const int32_t* roles, int count, const int64_t* counts) except -1 nogil:
    """Whether the nodes that suit any of the roles have what they all ask for. Doubles cannot overflow."""
    cdef State* state = query.state
    cdef uint64_t* bits = scratch_bits(state, NULL)
    cdef int32_t* nodes = <int32_t*>scratch(&state.arena, (state.nodes + SPARE_INDICES) * sizeof(int32_t))
    cdef double wanted[MAX_RESOURCES]
    cdef const Role* role
    cdef const Need* need
    cdef int i, resource
    for resource in range(state.resources):
        wanted[resource] = 0
    for i in range(count):
        role = &query.request.roles[roles[i]]
        if role.need_count:
            kernels.combine(OR, bits, bits, open_nodes(state, role, query.availability, query.allowed), state.words)
        for need in role.needs[:role.need_count]:
            wanted[need.resource] += <double>max(need.amount, 0) * counts[roles[i]] * (1 - 1e-9)
    count = kernels.indices(bits, state.words, nodes)
    for resource in range(state.resources):
        i = 0
        while i < count and wanted[resource] > 0:
            wanted[resource] -= query.availability.amounts[column(state, resource) + nodes[i]]
            i += 1
        if wanted[resource] > 0:
            return False
    return True


cdef int fits_alone(Query* query, const Role* role, int64_t members) except -1 nogil:
    cdef const uint64_t* bits
    if role.need_count and not is_constrained(role):  # Counting nodes is cheaper than dividing their room.
        bits = open_nodes(query.state, role, query.availability, query.allowed)
        if kernels.count(bits, bits, query.state.words) >= members:
            return True
    return room_for(query.state, role, query.availability, query.allowed) >= members


cdef int passes_bounds(Query* query, const int32_t* roles, int count, const int64_t* counts) except -1 nogil:
    cdef State* state = query.state
    cdef Top top = state.arena.top
    cdef int32_t* whole = <int32_t*>scratch(&state.arena, count * sizeof(int32_t))
    cdef int64_t whole_nodes = 0
    cdef int i, whole_count = 0
    cdef bint passes = True
    for i in range(count):
        if passes:
            passes = fits_alone(query, &query.request.roles[roles[i]], counts[roles[i]])
        if not query.request.roles[roles[i]].need_count:
            whole[whole_count] = roles[i]
            whole_count += 1
            whole_nodes += counts[roles[i]]
    if passes and whole_count > 1:
        passes = match(query, whole, whole_count, counts, NULL) == whole_nodes
    if passes and count - whole_count > 1:
        passes = enough_in_total(query, roles, count, counts)
    state.arena.top = top
    return passes


cdef int32_t* all_roles(Query* query) except NULL nogil:
    cdef int32_t* roles = <int32_t*>scratch(&query.state.arena, query.request.role_count * sizeof(int32_t))
    cdef int i
    for i in range(query.request.role_count):
        roles[i] = i
    return roles


cdef int might_fit(Query* query, const int64_t* counts) except -1 nogil:
    if not passes_bounds(query, all_roles(query), query.request.role_count, counts):
        return False
    if query.request.role_count <= MANY_ROLES or query.request.divides:
        return True
    return not is_ruled_out(query, counts, BUDGET // 16)


cdef bint are_twins(const Search* search, int position, int a, int b) noexcept nogil:
    cdef State* state = search.query.state
    cdef const Availability* availability = search.query.availability
    cdef const Role* role
    cdef const Need* need
    cdef int i, level
    if has_bit(availability.idle, a) != has_bit(availability.idle, b):
        return False
    for i in range(position, search.query.request.role_count):
        role = &search.query.request.roles[search.order[i]]
        if has_bit(role.filter.usable, a) != has_bit(role.filter.usable, b):
            return False
        for level in range(1, state.depth + 1):
            if level in (role.within, role.spread, role.segment_level) and apart(state, level, a, b):
                return False
        for need in role.needs[:role.need_count]:
            amounts = availability.amounts + column(state, need.resource)
            if amounts[a] != amounts[b]:
                return False
    return True


cdef int prepare(Search* search, int position, Step* step) except -1 nogil:
    cdef State* state = search.query.state
    cdef Candidates found
    cdef int i, level
    step.position, step.role = position, &search.query.request.roles[search.order[position]]
    list_candidates(state, step.role, search.query.availability, search.query.allowed, INT32_MAX, &found)
    cdef int32_t* ids = <int32_t*>scratch(&state.arena, 3 * found.count * sizeof(int32_t))
    cdef int64_t* keys = <int64_t*>scratch(&state.arena, (found.count + 1) * sizeof(int64_t))
    for i in range(found.count):
        ids[i] = i
    for level in range(state.depth, 0, -1):
        for i in range(found.count):
            keys[i] = state.levels[level].count - domain_of(state, level, found.nodes[i])
        by_fit(&state.arena, ids, found.count, keys, keys)
    step.count, step.nodes, step.each, step.beyond = found.count, ids + found.count, ids + 2 * found.count, keys
    step.twin = <bint*>scratch(&state.arena, found.count * sizeof(bint))
    for i in range(found.count):
        step.nodes[i], step.each[i] = found.nodes[ids[i]], 1 if step.role.spread else found.each[ids[i]]
        step.twin[i] = i > 0 and are_twins(search, position, step.nodes[i - 1], step.nodes[i])
    step.beyond[found.count] = 0
    for i in range(found.count - 1, -1, -1):
        step.beyond[i] = step.beyond[i + 1] + step.each[i]
    return 0


cdef inline bint apart(const State* state, int level, int a, int b) noexcept nogil:
    return domain_of(state, level, a) != domain_of(state, level, b)


cdef int give(Search* search, const Step* step, int at, int members, int64_t left) except -1 nogil:
    """Tries `members` on the node at `at`, with `left` more to come."""
    cdef Plan* plan = search.plan
    cdef int node = step.nodes[at]
    cdef Piece* piece = plan.pieces + plan.count
    piece[0] = Piece(
        <uint64_t>1 << (node & 63), node >> 6, search.order[step.position], 0, members if step.role.need_count else 0
    )
    cdef Plan one = Plan(piece, plan.needs, 1, plan.need_count, members)
    occupy(search.query.state, <Availability*>search.query.availability, &one)
    plan.count += 1
    plan.members += members
    cdef int answer = place_rest(search, step, at, members, left) if left else next_role(search, step.position + 1)
    vacate(search.query.state, <Availability*>search.query.availability, &one)
    if answer != FITS:
        plan.count -= 1
        plan.members -= members
    return answer


cdef int place_rest(Search* search, const Step* step, int last, int last_members, int64_t left) except -1 nogil:
    """Places `left` members on nodes after the one at `last`. A twin never gets more than the node before it."""
    cdef const State* state = search.query.state
    cdef const Role* role = step.role
    cdef int at, most, members, answer
    for at in range(last + 1, step.count):
        search.budget[0] -= 1
        if search.budget[0] < 0 or search.plan.count >= MAX_FRAMES:
            return UNKNOWN
        if step.beyond[at] < left:
            break
        if last >= 0:
            if apart(state, role.within, step.nodes[last], step.nodes[at]):
                break
            if left % role.segment and apart(state, role.segment_level, step.nodes[last], step.nodes[at]):
                break
            if role.spread and not apart(state, role.spread, step.nodes[last], step.nodes[at]):
                continue
        most = min(step.each[at], left)
        if step.twin[at]:
            most = min(most, last_members if at == last + 1 else 0)
        for members in range(most, max(left - step.beyond[at + 1], 1) - 1, -1):
            answer = give(search, step, at, members, left - members)
            if answer != NO:
                return answer
    return NO


cdef int solve_rest(Search* search) except -1 nogil:
    cdef const int32_t* roles = search.order + search.listed
    cdef int count = search.query.request.role_count - search.listed
    cdef int64_t members = search.counts[roles[0]]
    if count == 1:
        return FITS if plan_role(search.query, roles[0], members, members, search.plan) else NO
    if not passes_bounds(search.query, roles, count, search.counts):
        return NO
    match(search.query, roles, count, search.counts, search.plan)
    return FITS


cdef int next_role(Search* search, int position) except -1 nogil:
    cdef State* state = search.query.state
    cdef Top top = state.arena.top
    cdef int answer = NO, left = search.query.request.role_count - position
    cdef Step step
    search.budget[0] -= left * (8 + state.nodes // 16)
    if position == search.listed:
        answer = solve_rest(search)
    elif passes_bounds(search.query, search.order + position, left, search.counts):
        prepare(search, position, &step)
        answer = place_rest(search, &step, -1, 0, search.counts[search.order[position]])
    state.arena.top = top
    return answer


cdef int search(Query* query, const int64_t* counts, int64_t* budget, Plan* out) except -1 nogil:
    cdef const Request* request = query.request
    cdef Search state = Search(query, counts, all_roles(query), 0, budget, out)
    cdef int64_t* earliness = <int64_t*>scratch(&query.state.arena, request.role_count * sizeof(int64_t))
    cdef int i
    for i in range(request.role_count):  # Few members have few ways to go, so they are listed first.
        earliness[i] = 0 if is_plain(&request.roles[i]) else <int64_t>INT32_MAX + 1 - counts[i]
        state.listed += earliness[i] > 0
    state.listed = min(state.listed, request.role_count - 1)
    by_fit(&query.state.arena, state.order, request.role_count, earliness, earliness)
    # Each search gets a part of what is left, so that one hard domain leaves something for the others.
    cdef int64_t part = budget[0] * 7 // 8
    cdef int answer = UNKNOWN
    if state.listed:
        budget[0] -= part
        answer = pack(query, counts, &part, out)
        budget[0] += part
    if answer == UNKNOWN:
        state.budget, part = &part, budget[0] // 2
        budget[0] -= part
        answer = next_role(&state, 0)
        budget[0] += part
    return answer
