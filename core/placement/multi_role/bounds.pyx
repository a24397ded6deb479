"""The tables over which several roles are packed."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, INT64_MAX, uint64_t
from libc.string cimport memset

from gangsched._core.bitmap.simd.kernels cimport OR, SPARE_INDICES, has_bit, kernels
from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Need, column, domain_of, scratch_bits
from gangsched._core.placement.domain_counts cimport open_nodes
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.sorting cimport by_score

# A pair of kinds is only weighed if no node has more ways to mix them.
cdef enum:
    MOST_MIXES = 32

# With this many kinds, some of the amounts that they ask for become thresholds, with two bounds each.
cdef enum:
    MANY_KINDS = 5
    MOST_THRESHOLDS = 16


cdef void* cleared(State* state, size_t size) except NULL nogil:
    return memset(scratch(&state.arena, size), 0, size)


cdef bint are_alike(const Role* a, const Role* b) noexcept nogil:
    cdef int i
    if a.filter != b.filter or a.need_count != b.need_count or is_constrained(a) or is_constrained(b):
        return False
    for i in range(a.need_count):
        if a.needs[i].resource != b.needs[i].resource or a.needs[i].amount != b.needs[i].amount:
            return False
    return True


cdef int find_kinds(Bounds* bounds, const int64_t* counts) except -1 nogil:
    cdef State* state = bounds.query.state
    cdef const Request* request = bounds.query.request
    cdef int32_t* order = <int32_t*>cleared(state, request.role_count * sizeof(int32_t))
    cdef double* sizes = <double*>cleared(state, request.role_count * sizeof(double))
    cdef double* wanted = <double*>cleared(state, state.resources * sizeof(double))
    cdef const Need* need
    cdef int i, kind
    for need in request.needs[:request.need_count]:
        wanted[need.resource] += <double>need.amount * counts[need.role]
    for i in range(request.role_count):
        order[i], sizes[i] = i, 0 if request.roles[i].need_count else INFINITY
    for need in request.needs[:request.need_count]:
        sizes[need.role] += need.amount / wanted[need.resource]
    by_score(&state.arena, order, request.role_count, sizes)
    bounds.kinds = <Kind*>cleared(state, request.role_count * sizeof(Kind))
    bounds.kind_of = <int32_t*>cleared(state, request.role_count * sizeof(int32_t))
    for i in order[:request.role_count]:
        kind = 0
        while kind < bounds.kind_count and not are_alike(bounds.kinds[kind].role, &request.roles[i]):
            kind += 1
        bounds.kind_count = max(bounds.kind_count, kind + 1)
        bounds.kinds[kind] = Kind(&request.roles[i], bounds.kinds[kind].count + counts[i])
        bounds.kind_of[i] = kind
        bounds.constrained |= is_constrained(&request.roles[i])
    return 0


cdef int order_nodes(Bounds* bounds) except -1 nogil:
    """In topology order if that matters. Otherwise the smallest come first, as they have the fewest uses."""
    cdef State* state = bounds.query.state
    cdef double* scores = <double*>scratch(&state.arena, state.nodes * sizeof(double))
    cdef const Need* need
    cdef const Kind* kind
    cdef int node, level
    for level in range(state.depth if bounds.constrained else 0, 0, -1):
        for node in bounds.nodes[:bounds.node_count]:
            scores[node] = -domain_of(state, level, node)
        by_score(&state.arena, bounds.nodes, bounds.node_count, scores)
    if bounds.constrained:
        return 0
    for node in bounds.nodes[:bounds.node_count]:
        scores[node] = 0
        for kind in bounds.kinds[:bounds.kind_count]:
            for need in kind.role.needs[:kind.role.need_count]:
                amounts = bounds.query.availability.amounts + column(state, need.resource)
                scores[node] -= <double>amounts[node] / need.amount
    return by_score(&state.arena, bounds.nodes, bounds.node_count, scores)


cdef void count_room(Bounds* bounds, int position, uint64_t** suits) noexcept nogil:
    """The first bounds count the members of each kind, then each resource, then the nodes to take whole."""
    cdef const State* state = bounds.query.state
    cdef const int64_t* available = bounds.query.availability.amounts + bounds.nodes[position]
    cdef double* worth = bounds.beyond + position * bounds.bound_count
    cdef double* amounts = worth + bounds.kind_count
    cdef const Role* role
    cdef const Need* need
    cdef int64_t each
    cdef int kind
    for kind in range(bounds.kind_count):
        if not has_bit(suits[kind], bounds.nodes[position]):
            continue
        role = bounds.kinds[kind].role
        each = INT64_MAX if role.need_count else 1
        for need in role.needs[:role.need_count]:
            each = min(each, available[column(state, need.resource)] // need.amount)
        worth[kind] = each
        each = min(each, 1 if role.spread else bounds.kinds[kind].count)
        bounds.each[position * bounds.kind_count + kind] = min(each, INT32_MAX)
        for need in role.needs[:role.need_count]:
            amounts[need.resource] = min(
                amounts[need.resource] + <double>need.amount * each, <double>available[column(state, need.resource)]
            )
        if not role.need_count:
            amounts[state.resources] = 1


cdef int64_t displaced(const Role* by, const Role* role) noexcept nogil:
    """The members of `role` whose room one member of `by` surely takes up."""
    cdef int64_t members, least = INT64_MAX if role.need_count else 0
    cdef const Need* need
    cdef const Need* other
    for need in role.needs[:role.need_count]:
        members = 0
        for other in by.needs[:by.need_count]:
            if other.resource == need.resource:
                members = other.amount // need.amount
        least = min(least, members)
    return least


cdef void weigh(Bounds* bounds, int kind) noexcept nogil:
    """No member weighs more than the least worth of a node that it could go to."""
    cdef const Role* role = bounds.kinds[kind].role
    cdef double* weight = bounds.weight + kind * bounds.bound_count
    cdef const double* worth
    cdef const Need* need
    cdef int bound, position
    for bound in range(bounds.bound_count):
        if not role.need_count:
            weight[bound] = 1e30
        elif bound < bounds.kind_count:
            weight[bound] = displaced(role, bounds.kinds[bound].role)
    for need in role.needs[:role.need_count]:
        weight[bounds.kind_count + need.resource] = need.amount
    for position in range(bounds.node_count):
        worth = bounds.beyond + position * bounds.bound_count
        for bound in range(bounds.bound_count if bounds.each[position * bounds.kind_count + kind] else 0):
            weight[bound] = min(weight[bound], worth[bound])


cdef double best_mix(const Bounds* bounds, int position, int a, int b, double rate, double* lead) noexcept nogil:
    """The most that a node holds if an `a` weighs `rate` and a `b` the rest of 1, and how many more are `a`."""
    cdef const State* state = bounds.query.state
    cdef const int64_t* available = bounds.query.availability.amounts + bounds.nodes[position]
    cdef const int32_t* each = bounds.each + position * bounds.kind_count
    cdef const Need* need
    cdef const Need* other
    cdef int64_t first, rest, second = each[b]
    cdef double best = -1
    for first in range(each[a] + 1):
        for need in bounds.kinds[b].role.needs[:bounds.kinds[b].role.need_count if first else 0]:
            for other in bounds.kinds[a].role.needs[:bounds.kinds[a].role.need_count]:
                if other.resource == need.resource:
                    rest = available[column(state, need.resource)] - first * other.amount
                    second = min(second, rest // need.amount)
        if rate * first + (1 - rate) * second > best:
            best, lead[0] = rate * first + (1 - rate) * second, first - second
    return best


cdef bint are_twins(const Bounds* bounds, int a, int b) noexcept nogil:
    cdef const State* state = bounds.query.state
    cdef const int64_t* available
    cdef int i
    for i in range(bounds.kind_count):
        if bounds.each[a * bounds.kind_count + i] != bounds.each[b * bounds.kind_count + i]:
            return False
    for i in range(state.resources):
        available = bounds.query.availability.amounts + column(state, i)
        if available[bounds.nodes[a]] != available[bounds.nodes[b]]:
            return False
    return True


cdef int weigh_pair(Bounds* bounds) except -1 nogil:
    """The last bound trades the two most numerous sharing kinds, at the rate at which it is tightest."""
    cdef int32_t* firsts = <int32_t*>cleared(bounds.query.state, (bounds.node_count + 1) * sizeof(int32_t))
    cdef int i, position, a = -1, b = -1, runs = 0, stride = bounds.bound_count
    cdef double slope, worth, lead = 0, rate = 0.5, step = 0.25
    for i in range(bounds.kind_count):
        if bounds.kinds[i].role.need_count and (b < 0 or bounds.kinds[i].count > bounds.kinds[b].count):
            a, b = (i, a) if a < 0 or bounds.kinds[i].count > bounds.kinds[a].count else (a, i)
    if b < 0 or bounds.kinds[a].count < 4:
        return 0
    a, b = min(a, b), max(a, b)  # Count through the larger members.
    for i in range(bounds.node_count):
        if bounds.each[i * bounds.kind_count + a] > MOST_MIXES:
            return 0
        firsts[runs] = i
        runs += i == 0 or not are_twins(bounds, i - 1, i)
    firsts[runs] = bounds.node_count
    while step > 1e-6:
        slope = bounds.kinds[b].count - bounds.kinds[a].count
        for i in range(runs):
            best_mix(bounds, firsts[i], a, b, rate, &lead)
            slope += lead * (firsts[i + 1] - firsts[i])
        rate, step = rate - step if slope > 0 else rate + step, step / 2
    for i in range(runs):
        worth = best_mix(bounds, firsts[i], a, b, rate, &lead)
        for position in range(firsts[i], firsts[i + 1]):
            bounds.beyond[(position + 1) * stride - 1] = worth
    bounds.weight[(a + 1) * stride - 1], bounds.weight[(b + 1) * stride - 1] = rate, 1 - rate
    return 0


cdef int find_thresholds(const Bounds* bounds, Need* found) noexcept nogil:
    cdef const Kind* kind
    cdef const Need* need
    cdef const Need* known
    cdef int count = 0
    for kind in bounds.kinds[:bounds.kind_count if bounds.kind_count >= MANY_KINDS else 0]:
        for need in kind.role.needs[:kind.role.need_count]:
            for known in found[:count]:
                if known.resource == need.resource and known.amount == need.amount:
                    break
            else:
                found[count] = need[0]
                count += 1
                if count == MOST_THRESHOLDS:
                    return count
    return count


cdef inline void measure(double* pair, int64_t amount, int64_t threshold) noexcept nogil:
    """Parts never measure more than their sum, whether in whole thresholds or leaving out those under one."""
    if amount >= threshold:
        pair[0], pair[1] = amount // threshold, amount


cdef void weigh_by(Bounds* bounds, const Need* threshold, int bound) noexcept nogil:
    cdef const int64_t* available = bounds.query.availability.amounts + column(bounds.query.state, threshold.resource)
    cdef const Need* need
    cdef int i
    for i in range(bounds.node_count):
        measure(bounds.beyond + i * bounds.bound_count + bound, available[bounds.nodes[i]], threshold.amount)
    for i in range(bounds.kind_count):
        for need in bounds.kinds[i].role.needs[:bounds.kinds[i].role.need_count]:
            if need.resource == threshold.resource:
                measure(bounds.weight + i * bounds.bound_count + bound, need.amount, threshold.amount)


cdef int lay_out(Query* query, const int64_t* counts, int64_t* budget, Bounds* out) except -1 nogil:
    cdef State* state = query.state
    cdef uint64_t* bits = scratch_bits(state, NULL)
    cdef int i
    memset(out, 0, sizeof(Bounds))
    out.query = query
    find_kinds(out, counts)
    cdef uint64_t** suits = <uint64_t**>scratch(&state.arena, out.kind_count * sizeof(uint64_t*))
    for i in range(out.kind_count):
        suits[i] = open_nodes(state, out.kinds[i].role, query.availability, query.allowed)
        kernels.combine(OR, bits, bits, suits[i], state.words)
    out.nodes = <int32_t*>scratch(&state.arena, (state.nodes + SPARE_INDICES) * sizeof(int32_t))
    out.node_count = kernels.indices(bits, state.words, out.nodes)
    cdef Need thresholds[MOST_THRESHOLDS]
    cdef int threshold_count = find_thresholds(out, thresholds)
    out.bound_count = out.kind_count + state.resources + 2 * threshold_count + 2
    cdef int64_t cells = <int64_t>(out.node_count + 1) * out.bound_count
    if cells * (2 + out.kind_count // 16) > budget[0]:
        return False
    budget[0] -= cells * (2 + out.kind_count // 16)
    order_nodes(out)
    out.each = <int32_t*>cleared(state, out.node_count * out.kind_count * sizeof(int32_t))
    out.weight = <double*>cleared(state, out.kind_count * out.bound_count * sizeof(double))
    out.beyond = <double*>cleared(state, cells * sizeof(double))
    for i in range(out.node_count):
        count_room(out, i, suits)
    for i in range(threshold_count):
        weigh_by(out, &thresholds[i], out.kind_count + state.resources + 1 + 2 * i)
    weigh_pair(out)
    for i in range(out.kind_count):
        weigh(out, i)
    for i in range(out.node_count * out.bound_count - 1, -1, -1):
        out.beyond[i] += out.beyond[i + out.bound_count]
    return True
