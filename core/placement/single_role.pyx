"""Planning one role."""

from libc.stdint cimport INT32_MAX, int32_t, uint64_t
from libc.string cimport memcpy, memset

from gangsched._core.bitmap.simd.kernels cimport Piece, has_bit, kernels, lowest_bit, set_bit
from gangsched._core.cluster.devices cimport share_among
from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport MAX_DEPTH, MAX_DEVICES, Level, domain_of, scratch_bits
from gangsched._core.placement.aligned cimport can_align, plan_aligned
from gangsched._core.placement.avoiding cimport avoids_simply, plan_avoiding
from gangsched._core.placement.by_device cimport assign_devices
from gangsched._core.placement.by_index cimport plan_in_one_leaf, plan_on_fullest
from gangsched._core.placement.by_score cimport best_scores, fill_best, fill_domains, score_nodes
from gangsched._core.placement.distribute cimport (
    EVENLY, FEWEST, IN_ORDER, SMALLEST, Way, distribute_down, keeps_its_part,
)
from gangsched._core.placement.domain_counts cimport (
    Candidates, DomainCounts, LevelCounts, add_domain, add_lowest, add_members, count_each, count_up, has_topology,
    list_candidates, list_nodes, most_members, open_nodes, total_room,
)
from gangsched._core.placement.query cimport ALIGNED, BEST_FIT, FIRST_FIT, RANDOM, SCORED, SPREAD, TIGHT, Rule
from gangsched._core.placement.room_index cimport RoomIndex, index_for
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.interrupt cimport step_patiently


cdef int blank_plan(State* state, const Request* request, Plan* out) except -1 nogil:
    cdef size_t pieces = 0
    cdef int i
    for i in range(request.role_count):
        pieces += min(request.roles[i].size, <int64_t>state.nodes * (MAX_DEVICES if request.divides else 1))
    out[0] = Plan(<Piece*>scratch(&state.arena, pieces * sizeof(Piece)), request.needs, 0, request.need_count, 0)
    return 0


cdef void fill_fullest(const Candidates* found, int index, int64_t members, Plan* out) noexcept nogil:
    """Least room first. Each round takes more than the last, so there are few."""
    cdef int32_t room = 1, following
    cdef int i
    while True:
        following = INT32_MAX
        for i in range(found.count):
            if found.each[i] == room:
                add_members(out, index, found.nodes[i], min(room, members), False)
                members -= room
                if members <= 0:
                    return
            following = min(following, found.each[i] if found.each[i] > room else INT32_MAX)
        room = following


cdef int64_t plan_by_score(Query* query, int index, int64_t least, int64_t most, Plan* out) except -1 nogil:
    """Every candidate holds a member, so if there are enough of them, only the best need counting."""
    cdef const Role* role = &query.request.roles[index]
    cdef Candidates found
    list_nodes(query.state, role, query.availability, query.allowed, &found)
    if found.count < most:
        count_each(query.state, role, query.availability, found.nodes, found.count, found.each)
        most = min(most, total_room(&found))
    if most < least:
        return 0
    score_nodes(query, found.nodes, found.count)
    fill_best(query, &found, index, most, out)
    return most


cdef int64_t plan_anywhere(Query* query, int index, Rule rule, int64_t least, int64_t most, Plan* out) except -1 nogil:
    cdef State* state = query.state
    cdef const Role* role = &query.request.roles[index]
    cdef const uint64_t* bits
    cdef Candidates found
    cdef int i = 0
    if rule >= RANDOM:
        return plan_by_score(query, index, least, most, out)
    if not role.need_count:
        bits = open_nodes(state, role, query.availability, query.allowed)
        return 0 if kernels.count(bits, bits, state.words) < least else add_lowest(state, out, index, bits, bits, most)
    list_candidates(state, role, query.availability, query.allowed, most, &found)
    cdef int64_t members = most if found.count >= most else min(total_room(&found), most)
    if members < least:
        return 0
    if rule == BEST_FIT:
        fill_fullest(&found, index, members, out)
        return members
    most = members
    while most > 0:
        add_members(out, index, found.nodes[i], min(found.each[i], most), False)
        most, i = most - found.each[i], i + 1
    return members


cdef int pick_domain(const LevelCounts* tier, int64_t members, Rule rule, const double* scores) noexcept nogil:
    """One that holds them all, or -1."""
    cdef int i, best = -1
    cdef bint better
    for i in range(tier.count):
        if tier.fit[i] < members:
            continue
        if best < 0:
            better = True
        elif scores != NULL:
            better = scores[i] > scores[best]
        elif rule == SPREAD:
            better = tier.fit[i] > tier.fit[best]
        elif tier.fit[i] != tier.fit[best]:
            better = tier.fit[i] < tier.fit[best]
        elif tier.room[i] != tier.room[best] or rule != TIGHT:
            better = tier.room[i] < tier.room[best]
        else:  # Only the top has no parent, and it has no rival.
            better = tier[-1].room[tier.parent[i]] < tier[-1].room[tier.parent[best]]
        if better:
            best = i
    return best


cdef int take_whole_nodes(DomainCounts* domains, int64_t* parts, int index, int64_t members, Plan* out) except -1 nogil:
    """Whole nodes all hold one member, so sharing among them comes down to taking the lowest."""
    cdef State* state = domains.state
    cdef const Level* leaves = &state.levels[state.depth]
    cdef uint64_t* chosen = scratch_bits(state, NULL)
    cdef uint64_t bits
    cdef int domain, span
    for domain in range(leaves.count):
        if parts[domain] and not keeps_its_part(domains, state.depth):
            add_domain(state, chosen, state.depth, domain)
            continue
        span = leaves.first_span[domain]
        while parts[domain]:
            bits = domains.found.bits[leaves.span_word[span]] & leaves.span_bits[span]
            while bits and parts[domain]:
                set_bit(chosen, leaves.span_word[span] * 64 + lowest_bit(bits))
                bits &= bits - 1
                parts[domain] -= 1
            span += 1
    return add_lowest(state, out, index, chosen, domains.found.bits, members)


cdef int descend(
    Query* query, DomainCounts* domains, Rule rule, int near, int index, int64_t members, Plan* out
) except -1 nogil:
    """Finds the lowest level from `near` up at which one domain holds all the members, and shares them down."""
    cdef State* state = query.state
    cdef bint scored = rule in (FIRST_FIT, RANDOM, SCORED)
    cdef double* scores[MAX_DEPTH + 2]
    cdef int i, level = near
    cdef Way way
    memset(scores, 0, sizeof(scores))
    if scored:
        score_nodes(query, domains.found.nodes, domains.found.count)
        best_scores(domains, query.scores, domains.role.within, scores)
    cdef int domain = pick_domain(&domains.tiers[level], members, rule, scores[level])
    while domain < 0:
        level -= 1
        domain = pick_domain(&domains.tiers[level], members, rule, scores[level])
    cdef size_t size = domains.tiers[level].count * sizeof(int64_t)
    cdef int64_t* parts = <int64_t*>memset(scratch(&state.arena, size), 0, size)
    parts[domain] = members
    for level in range(level, state.depth + 1):
        if scored and level >= near:
            return fill_domains(domains, level, parts, scores[state.depth + 1], index, out)
        if level == state.depth and domains.found.nodes == NULL:
            return take_whole_nodes(domains, parts, index, members, out)
        way = IN_ORDER if scored else SMALLEST if rule == TIGHT else FEWEST
        parts = distribute_down(
            domains, level, parts, EVENLY if rule == SPREAD and level >= near else way, scores[level + 1]
        )
    for i in range(domains.found.count):
        if parts[i]:
            add_members(out, index, domains.found.nodes[i], parts[i], not domains.role.need_count)
    return 0


cdef int domains_used(State* state, const Piece* pieces, int count, int level) except -1 nogil:
    cdef uint64_t* seen = scratch_bits(state, NULL)
    cdef uint64_t bits
    cdef int i, domain, used = 0
    for i in range(count):
        bits = pieces[i].bits
        while bits:
            domain = domain_of(state, level, pieces[i].word * 64 + lowest_bit(bits))
            used += not has_bit(seen, domain)
            set_bit(seen, domain)
            bits &= bits - 1
    return used


cdef int64_t plan_tight(Query* query, int index, int64_t least, int64_t most, Plan* out) except -1 nogil:
    """Smaller domains at one level can mean more at the next, and then best_fit's plan stands."""
    cdef State* state = query.state
    cdef const Role* role = &query.request.roles[index]
    cdef int level, first = out.count
    cdef int64_t members = plan_by(query, index, BEST_FIT, least, most, out)
    cdef DomainCounts domains
    if not members:
        return 0
    cdef Plan tight = Plan(<Piece*>scratch(&state.arena, min(members, state.nodes) * sizeof(Piece)), NULL, 0, 0, 0)
    count_up(state, role, query.availability, query.allowed, False, &domains)
    level = max(role.within, role.near) or state.depth + (role.need_count != 0)
    descend(query, &domains, TIGHT, level, index, members, &tight)
    for level in range(1, state.depth + 2):
        if domains_used(state, tight.pieces, tight.count, level) > domains_used(
            state, out.pieces + first, out.count - first, level
        ):
            return members
    memcpy(out.pieces + first, tight.pieces, tight.count * sizeof(Piece))
    out.count = first + tight.count
    return members


cdef int64_t plan_by(Query* query, int index, Rule rule, int64_t least, int64_t most, Plan* out) except -1 nogil:
    cdef const Role* role = &query.request.roles[index]
    cdef DomainCounts domains
    if rule == TIGHT:
        return plan_tight(query, index, least, most, out)
    if rule != SPREAD and not has_topology(role):
        return plan_anywhere(query, index, rule, least, most, out)
    count_up(query.state, role, query.availability, query.allowed, rule != BEST_FIT, &domains)
    cdef int64_t members = min(most - most % role.segment, most_members(&domains))
    if members < least:
        return 0
    descend(query, &domains, rule, max(role.within, role.near), index, members, out)
    return members


cdef int plan_by_index(Query* query, int number, bint tight, int64_t members, Plan* out) except -1 nogil:
    """Returns whether an index had the plan."""
    cdef State* state = query.state
    cdef const Role* role = &query.request.roles[number]
    cdef int level = max(role.within, role.near)
    cdef bint in_leaf = state.depth and (level == state.depth or (tight and not level))
    cdef RoomIndex* index
    if role.spread or role.segment_level or not (in_leaf or (role.need_count and not level)):
        return False
    if role.need_count and (tight or query.allowed != NULL):
        return False
    index_for(state, role, query.availability, query.allowed, &index)
    if index == NULL:
        return False
    if in_leaf:
        return plan_in_one_leaf(state, index, number, members, tight, out)
    return plan_on_fullest(state, index, number, members, out)


cdef inline int64_t plan_nodes(Query* query, int index, int64_t least, int64_t most, Plan* out) except -1 nogil:
    cdef Rule rule = BEST_FIT if query.policy == NULL else query.policy.rule
    if rule == ALIGNED:
        if can_align(query.state, &query.request.roles[index]):
            return plan_aligned(query, index, least, most, out)
        rule = BEST_FIT
    if rule in (BEST_FIT, TIGHT) and plan_by_index(query, index, rule == TIGHT, most, out):
        return most
    if rule == SCORED and avoids_simply(query, index):
        return plan_avoiding(query, index, least, most, out)
    return plan_by(query, index, rule, least, most, out)


cdef int64_t plan_role(Query* query, int index, int64_t least, int64_t most, Plan* out) except -1 nogil:
    cdef const Role* role = &query.request.roles[index]
    cdef int first = out.count
    if most < least:
        return 0
    step_patiently(&query.state.patience)
    cdef int64_t members = plan_nodes(query, index, least, most, out)
    if members and query.request.divides and share_among(role.needs, role.need_count) != NULL:
        assign_devices(query, index, first, out)
    return members
