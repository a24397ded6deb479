"""Planning a gang of several roles: which domain, how many of each role, and then which nodes."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, uint64_t
from libc.string cimport memcpy, memset

from gangsched._core.bitmap.simd.kernels cimport AND, OR, SPARE_INDICES, Piece, has_bit, kernels
from gangsched._core.cluster.request cimport Request, Role
from gangsched._core.cluster.state cimport (
    Availability, Need, State, amount_of, column, copy_availability, domain_of, occupy, scratch_bits, vacate,
)
from gangsched._core.placement.by_score cimport score_nodes
from gangsched._core.placement.domain_counts cimport Candidates, add_domain, list_candidates, open_nodes, room_for
from gangsched._core.placement.multi_role.bounds cimport are_alike, cleared
from gangsched._core.placement.multi_role.matching cimport match
from gangsched._core.placement.multi_role.search cimport BUDGET, might_fit, search
from gangsched._core.placement.query cimport BEST_FIT, FIRST_FIT, FITS, NO, RANDOM, SCORED, SPREAD, UNKNOWN, Rule
from gangsched._core.placement.single_role cimport blank_plan, plan_role
from gangsched._core.support.arena cimport Top, scratch
from gangsched._core.support.interrupt cimport look_for_signals
from gangsched._core.support.sorting cimport by_score

ctypedef struct Work:
    Query query  # On `availability`, and allowed only the domain in hand.
    Availability availability
    uint64_t* open  # The nodes with room for a member of any role, and a list of them.
    int32_t* nodes
    int count
    int64_t* counts  # The members wanted of each role.
    int64_t budget
    Plan plan

# The orders in which roles are tried greedily.
cdef enum:
    SCARCEST, LARGEST, GIVEN, ORDERS


cdef int begin(Work* work, const Query* query) except -1 nogil:
    cdef State* state = query.state
    cdef int i
    work.query, work.budget, work.open = query[0], BUDGET, scratch_bits(state, NULL)
    for i in range(query.request.role_count):
        kernels.combine(
            OR, work.open, work.open, open_nodes(
                state, &query.request.roles[i], query.availability, query.allowed
            ), state.words
        )
    work.nodes = <int32_t*>scratch(&state.arena, (state.nodes + SPARE_INDICES) * sizeof(int32_t))
    work.count = kernels.indices(work.open, state.words, work.nodes)
    work.counts = <int64_t*>scratch(&state.arena, query.request.role_count * sizeof(int64_t))
    copy_availability(state, &work.availability, query.availability, query.request.need_count != 0)
    work.query.availability, work.query.allowed = &work.availability, scratch_bits(state, work.open)
    return blank_plan(state, query.request, &work.plan)


cdef void enter_domain(Work* work, int level, int domain) noexcept nogil:
    cdef State* state = work.query.state
    cdef uint64_t* allowed = <uint64_t*>work.query.allowed
    memset(allowed, 0, state.words * sizeof(uint64_t))
    add_domain(state, allowed, level, domain)
    kernels.combine(AND, allowed, allowed, work.open, state.words)


cdef int list_domains(Work* work, int level, int least_nodes, int32_t** out) except -1 nogil:
    """Those with enough open nodes, in the policy's order."""
    cdef State* state = work.query.state
    cdef Rule rule = BEST_FIT if work.query.policy == NULL else work.query.policy.rule
    cdef int i, domain, listed = 0, count = state.nodes if level > state.depth else state.levels[level].count
    cdef int32_t* domains = <int32_t*>memset(scratch(&state.arena, count * 4), 0, count * 4)
    cdef double* scores = <double*>scratch(&state.arena, count * sizeof(double))
    for i in range(count):
        scores[i] = -INFINITY
    for i in range(work.count):
        domain = domain_of(state, level, work.nodes[i])
        domains[domain] += 1
        if rule in (FIRST_FIT, RANDOM, SCORED):
            scores[domain] = max(scores[domain], work.query.scores[work.nodes[i]])
        else:
            scores[domain] = domains[domain] if rule == SPREAD else -domains[domain]
    for i in range(count):
        if domains[i] >= max(least_nodes, 1):
            domains[listed] = i
            listed += 1
    by_score(&state.arena, domains, listed, scores)
    out[0] = domains
    return listed


cdef int drop_short(Work* work, const Query* query, int level, int32_t* domains, int count) except -1 nogil:
    """Keeps the domains that have room for each role alone. One pass a role is far cheaper than one a domain."""
    cdef State* state = query.state
    cdef Top top = state.arena.top
    cdef size_t size = (state.nodes if level > state.depth else state.levels[level].count) * sizeof(int64_t)
    cdef const Role* role
    cdef Candidates found
    cdef int64_t* room
    cdef int64_t wanted = 0
    cdef int i, index, kept
    for index in range(query.request.role_count):
        role = &query.request.roles[index]
        wanted += role.min_size
        if count <= 1:
            break
        if index + 1 < query.request.role_count and are_alike(role, role + 1):
            continue
        room = <int64_t*>cleared(state, size)
        list_candidates(state, role, &work.availability, work.query.allowed, INT32_MAX, &found)
        for i in range(found.count):
            room[domain_of(state, level, found.nodes[i])] += found.each[i]
        kept = 0
        for i in range(count):
            domains[kept] = domains[i]
            kept += room[domains[i]] >= wanted
        count, wanted, state.arena.top = kept, 0, top
    return count


cdef double urgency(Work* work, int index, int order) except -1 nogil:
    cdef State* state = work.query.state
    cdef const Role* role = &work.query.request.roles[index]
    cdef const Need* need
    cdef double share = 0
    cdef int node = 0
    if order == SCARCEST:
        return <double>work.counts[index] / max(room_for(state, role, &work.availability, work.query.allowed), 1)
    if order == GIVEN or not role.need_count:
        return INFINITY
    while node < work.count - 1 and not has_bit(role.filter.usable, work.nodes[node]):
        node += 1
    for need in role.needs[:role.need_count]:
        share = max(share, amount_of(need) / state.capacity[column(state, need.resource) + work.nodes[node]])
    return share


cdef int64_t greedily(Work* work, int order, bint partly) except -1 nogil:
    """Plans role after role, and returns the members placed. It stops at a role that fails, unless `partly`."""
    cdef State* state = work.query.state
    cdef Top top = state.arena.top
    cdef const Role* all_roles = work.query.request.roles
    cdef int i, twin, count = work.query.request.role_count
    cdef int32_t* roles = <int32_t*>scratch(&state.arena, count * sizeof(int32_t))
    cdef double* scores = <double*>scratch(&state.arena, count * sizeof(double))
    cdef Plan added
    cdef int64_t wanted
    for i in range(count):
        twin = 0
        while twin < i and not (work.counts[twin] == work.counts[i] and are_alike(all_roles + twin, all_roles + i)):
            twin += 1
        roles[i], scores[i] = i, scores[twin] if twin < i else urgency(work, i, order)
    by_score(&state.arena, roles, count, scores)
    work.plan.count = work.plan.members = 0
    for i in range(count):
        added = Plan(work.plan.pieces + work.plan.count, work.plan.needs, 0, work.plan.need_count, 0)
        wanted = work.counts[roles[i]]
        if not plan_role(&work.query, roles[i], 1 if partly else wanted, wanted, &added) and not partly:
            break
        occupy(state, &work.availability, &added)
        work.plan.count += added.count
        work.plan.members += added.members
    vacate(state, &work.availability, &work.plan)
    state.arena.top = top
    return work.plan.members


cdef int64_t wanted_members(const Work* work) noexcept nogil:
    cdef int64_t members, total = 0
    for members in work.counts[:work.query.request.role_count]:
        total += members
    return total


cdef int solve(Work* work) except -1 nogil:
    """Plans exactly `counts` in the domain in hand. The work has no policy."""
    cdef Top top = work.query.state.arena.top
    cdef int order, answer = NO
    look_for_signals(&work.query.state.patience)
    if might_fit(&work.query, work.counts):
        for order in range(ORDERS):
            if greedily(work, order, False) == wanted_members(work):
                answer = FITS
                break
        else:
            work.plan.count = work.plan.members = 0
            if work.query.request.divides:  # The search knows nothing of devices.
                answer = UNKNOWN
            else:
                answer = search(&work.query, work.counts, &work.budget, &work.plan)
    work.query.state.arena.top = top
    return answer


cdef void keep_plan(Plan* out, const Plan* plan) noexcept nogil:
    memcpy(out.pieces, plan.pieces, plan.count * sizeof(Piece))
    out.count, out.members = plan.count, plan.members


cdef int solve_elastic(Work* work, Plan* out) except -1 nogil:
    """Every role's minimum, and then for each in turn the most that still fits."""
    cdef const Request* request = work.query.request
    cdef int64_t low, high, segment
    cdef int i, answer
    for i in range(request.role_count):
        work.counts[i] = request.roles[i].min_size
    answer = solve(work)
    if answer != FITS:
        return answer
    keep_plan(out, &work.plan)
    for i in range(request.role_count):
        segment = request.roles[i].segment
        low = work.counts[i] // segment
        high = min(request.roles[i].size, work.counts[i] + work.query.most - out.members) // segment
        work.counts[i] = high * segment
        while low < high:
            if solve(work) == FITS:
                keep_plan(out, &work.plan)
                low = work.counts[i] // segment
            else:
                high = work.counts[i] // segment - 1
            work.counts[i] = (low + high + 1) // 2 * segment
        work.counts[i] = low * segment
    return FITS


cdef int best_at(Work* work, Query* query, int level, int64_t enough, Plan* out) except -1 nogil:
    """Replaces `out` if a domain of the level holds at least as many members. It stops at one that holds `enough`."""
    cdef Top top = query.state.arena.top
    cdef int32_t* domains
    cdef int i, order, found, answer = NO
    cdef Plan plan
    blank_plan(query.state, query.request, &plan)
    work.query.policy = query.policy
    cdef int count = list_domains(work, level, query.request.whole_nodes, &domains)
    enter_domain(work, 0, 0)
    for i in range(drop_short(work, query, level, domains, count)):
        enter_domain(work, level, domains[i])
        work.query.policy = NULL
        found = solve_elastic(work, &plan)
        if found == UNKNOWN and answer == NO:
            answer = UNKNOWN
        if found != FITS or plan.members < out.members + (answer == FITS):
            continue
        answer = FITS
        keep_plan(out, &plan)
        work.query.policy = query.policy
        for order in range(ORDERS if query.policy != NULL else 0):  # The policy has its way if a greedy plan can.
            if greedily(work, order, False) == plan.members:
                keep_plan(out, &work.plan)
                break
        if out.members >= enough:
            break
    query.state.arena.top = top
    return answer


cdef int plan_roles(Query* query, Plan* out) except -1 nogil:
    cdef Query plainly = query[0]
    cdef Work work
    cdef int level, answer
    blank_plan(query.state, query.request, out)
    begin(&work, query)
    plainly.policy = NULL
    # Whether it fits must not depend on the policy, which is only asked once that is known.
    answer = best_at(&work, &plainly, query.request.within, query.most, out)
    if answer != FITS or query.policy == NULL:
        return answer
    if query.policy.rule == BEST_FIT and query.request.near <= query.request.within:  # That is the plan just made.
        return FITS
    if query.policy.rule in (FIRST_FIT, RANDOM, SCORED):
        score_nodes(query, work.nodes, work.count)
    work.query.scores, work.budget = query.scores, BUDGET
    for level in range(max(query.request.near, query.request.within), query.request.within - 1, -1):
        if best_at(&work, query, level, out.members, out) == FITS:
            break
    return FITS


cdef int64_t some_of_each(Query* query) except -1 nogil:
    cdef const Request* request = query.request
    cdef int32_t* roles = <int32_t*>scratch(&query.state.arena, request.role_count * sizeof(int32_t))
    cdef int32_t* domains
    cdef int64_t most = 0
    cdef bint plain = not request.need_count
    cdef int i, order
    cdef Work work
    begin(&work, query)
    for i in range(request.role_count):
        roles[i], work.counts[i] = i, request.roles[i].size
        plain &= not (request.roles[i].within or request.roles[i].spread or request.roles[i].segment_level)
    for i in range(list_domains(&work, request.within, 1, &domains)):
        enter_domain(&work, request.within, domains[i])
        if plain:
            most = max(most, match(&work.query, roles, request.role_count, work.counts, NULL))
        for order in range(0 if plain else ORDERS):
            most = max(most, greedily(&work, order, True))
    return most
