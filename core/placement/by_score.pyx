"""Placing by score."""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memset

from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport State, domain_of, next_random
from gangsched._core.placement.domain_counts cimport LevelCounts, add_members, count_each
from gangsched._core.placement.query cimport RANDOM, SCORED
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.sorting cimport by_score, keep_best


cdef int score_nodes(Query* query, const int32_t* nodes, int count) except -1 nogil:
    cdef double* scores
    cdef double* given
    cdef uint64_t seed, random
    cdef int i
    if query.scores != NULL:
        return 0
    scores = <double*>scratch(&query.state.arena, query.state.nodes * sizeof(double))
    if query.policy.rule == SCORED:
        given = <double*>scratch(&query.state.arena, count * sizeof(double))
        query.policy.score(query.policy.context, query, nodes, count, given)
        for i in range(count):
            scores[nodes[i]] = given[i]
    elif query.policy.rule == RANDOM:
        seed = next_random(&query.policy.random)
        for i in range(count):
            random = seed + nodes[i]
            scores[nodes[i]] = <int64_t>(next_random(&random) >> 11)
    else:
        for i in range(count):
            scores[nodes[i]] = -nodes[i]
    query.scores = scores
    return 0


cdef int fill_best(Query* query, Candidates* found, int index, int64_t members, Plan* out) except -1 nogil:
    cdef State* state = query.state
    cdef const Role* role = &query.request.roles[index]
    cdef int i, given, count = found.count
    if members < count:
        count = keep_best(&state.arena, found.nodes, count, query.scores, members)
    if not role.need_count:
        for i in range(count):
            add_members(out, index, found.nodes[i], 1, True)
        return 0
    cdef int32_t* each = <int32_t*>scratch(&state.arena, state.nodes * sizeof(int32_t))
    count_each(state, role, query.availability, found.nodes, count, found.each)
    for i in range(count):
        each[found.nodes[i]] = found.each[i]
    by_score(&state.arena, found.nodes, count, query.scores)
    for i in range(count):
        given = min(each[found.nodes[i]], members)
        if given:
            add_members(out, index, found.nodes[i], given, False)
        members -= given
    return 0


cdef int best_scores(DomainCounts* domains, const double* scores, int level, double** out) except -1 nogil:
    cdef int i, at, nodes = domains.state.depth + 1
    cdef const LevelCounts* tier
    for at in range(nodes, level - 1, -1):
        tier = &domains.tiers[at]
        out[at] = <double*>scratch(&domains.state.arena, tier.count * sizeof(double))
        for i in range(tier.count):
            out[at][i] = scores[domains.found.nodes[i]] if at == nodes else -INFINITY
        for i in range(0 if at == nodes else tier[1].count):
            if tier[1].fit[i]:
                out[at][tier[1].parent[i]] = max(out[at][tier[1].parent[i]], out[at + 1][i])
    return 0


cdef int64_t* zeros(DomainCounts* domains, int level) except NULL nogil:
    cdef size_t size = domains.tiers[level].count * sizeof(int64_t)
    return <int64_t*>memset(scratch(&domains.state.arena, size), 0, size)


cdef int64_t fill_segments(int64_t room, int64_t* lacking, int64_t* domain_fit, int64_t* part, int size) noexcept nogil:
    """Opens as many segments in a node's domain as the node can use. Worse nodes of the domain complete them."""
    cdef int64_t opened = min(max(room - lacking[0] + size - 1, 0) // size * size, domain_fit[0], part[0])
    domain_fit[0] -= opened
    part[0] -= opened
    room = min(room, lacking[0] + opened)
    lacking[0] += opened - room
    return room


cdef int fill_domains(
    DomainCounts* domains, int level, int64_t* parts, const double* scores, int role, Plan* out
) except -1 nogil:
    cdef State* state = domains.state
    cdef const Role* rules = domains.role
    cdef const LevelCounts* nodes = &domains.tiers[state.depth + 1]
    cdef int64_t* lacking = zeros(domains, rules.segment_level) if level < rules.segment_level <= state.depth else NULL
    cdef int64_t* taken = zeros(domains, rules.spread) if level < rules.spread <= state.depth else NULL
    cdef int32_t* ids = <int32_t*>scratch(&state.arena, (nodes.count + 1) * sizeof(int32_t))
    cdef int i, node, domain, count = 0
    cdef bint unconstrained = not (rules.spread or rules.segment_level)
    cdef int64_t* part
    cdef int64_t given
    for i in range(nodes.count):
        domain = domain_of(state, level, domains.found.nodes[i])
        if unconstrained and parts[domain] == domains.tiers[level].fit[domain]:  # It fills up in any order.
            add_members(out, role, domains.found.nodes[i], nodes.fit[i], not rules.need_count)
        else:
            ids[count] = i
            count += (parts[domain] > 0) & (nodes.fit[i] > 0)
    by_score(&state.arena, ids, count, scores)
    for i in range(count):
        node, given = domains.found.nodes[ids[i]], nodes.fit[ids[i]]
        part = &parts[domain_of(state, level, node)]
        if taken != NULL and taken[domain_of(state, rules.spread, node)]:
            continue
        if lacking != NULL:
            domain = domain_of(state, rules.segment_level, node)
            given = fill_segments(
                given, &lacking[domain], &domains.tiers[rules.segment_level].fit[domain], part, rules.segment
            )
        else:
            given = min(given, part[0])
            part[0] -= given
        if given:
            add_members(out, role, node, given, not rules.need_count)
            if taken != NULL:
                taken[domain_of(state, rules.spread, node)] = True
    return 0
