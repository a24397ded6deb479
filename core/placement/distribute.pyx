"""Sharing a role's members out among domains."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from gangsched._core.placement.domain_counts cimport LevelCounts
from gangsched._core.support.arena cimport Arena, scratch
from gangsched._core.support.sorting cimport by_fit, by_score

# `ids` are in order. `left` is what each group has yet to share out: one group, or one for each parent.
ctypedef struct Pool:
    const LevelCounts* tier
    int32_t* ids
    int count
    bint grouped
    int groups
    int64_t* left
    int64_t* given


cdef inline int group_of(const Pool* pool, int id) noexcept nogil:
    return pool.tier.parent[id] if pool.grouped else 0


cdef int32_t* by_group(Arena* arena, const Pool* pool, int byte) except NULL nogil:
    return <int32_t*>memset(scratch(arena, pool.groups * sizeof(int32_t)), byte, pool.groups * sizeof(int32_t))


cdef int to_fewest(Arena* arena, Pool* pool) except -1 nogil:
    cdef const int64_t* fit = pool.tier.fit
    cdef int32_t* last = by_group(arena, pool, -1)
    cdef int32_t id
    cdef int group
    for id in pool.ids[:pool.count]:
        group = group_of(pool, id)
        if fit[id] >= pool.left[group]:
            if last[group] < 0 or fit[id] < fit[last[group]]:
                last[group] = id
        elif last[group] < 0:
            pool.given[id] = fit[id]
            pool.left[group] -= fit[id]
    for group in range(pool.groups):
        if last[group] >= 0:
            pool.given[last[group]] = pool.left[group]
    return 0


cdef int to_smallest(Arena* arena, Pool* pool) except -1 nogil:
    """Slides a window of as many domains as are still needed towards the small end, and takes its largest."""
    cdef const int64_t* fit = pool.tier.fit
    cdef int64_t* before = <int64_t*>scratch(arena, (pool.count + 1) * sizeof(int64_t))
    cdef int64_t left = pool.left[0]
    cdef int i, needed = 0, first = 0, taken = 0
    before[0] = 0
    for i in range(pool.count):
        before[i + 1] = before[i] + fit[pool.ids[i]]
        needed += before[i] < left
    while needed:
        while first + needed < pool.count and before[first + needed + 1] - before[first + 1] >= left:
            first += 1
        while fit[pool.ids[taken]] != fit[pool.ids[first]]:  # Of equals, the first that is left.
            taken += 1
        pool.given[pool.ids[taken]] = min(left, fit[pool.ids[taken]])
        left -= pool.given[pool.ids[taken]]
        needed, first, taken = needed - 1, first + 1, taken + 1
    return 0


cdef int to_all(Arena* arena, Pool* pool, int unit) except -1 nogil:
    """From the smallest up, each gets an equal part of what is left, if it can hold that."""
    cdef int32_t* waiting = by_group(arena, pool, 0)
    cdef int i, id, group
    for i in range(pool.count):
        waiting[group_of(pool, pool.ids[i])] += 1
    for i in range(pool.count - 1, -1, -1):
        id = pool.ids[i]
        group = group_of(pool, id)
        pool.given[id] = min(pool.tier.fit[id], pool.left[group] // unit // waiting[group] * unit)
        pool.left[group] -= pool.given[id]
        waiting[group] -= 1
    return 0


cdef void to_first(Pool* pool) noexcept nogil:
    cdef int32_t id
    for id in pool.ids[:pool.count]:
        pool.given[id] = min(pool.tier.fit[id], pool.left[group_of(pool, id)])
        pool.left[group_of(pool, id)] -= pool.given[id]


cdef int64_t* distribute_down(
    DomainCounts* domains, int level, int64_t* parts, Way way, const double* scores
) except NULL nogil:
    cdef Arena* arena = &domains.state.arena
    cdef const LevelCounts* tier = &domains.tiers[level + 1]
    cdef int64_t total = 0
    cdef int i, count = 0
    cdef int32_t* ids = <int32_t*>scratch(arena, (tier.count + 1) * sizeof(int32_t))
    cdef int64_t* given = <int64_t*>memset(scratch(arena, tier.count * 8), 0, tier.count * 8)
    for i in range(tier.count):
        ids[count] = i
        count += (parts[tier.parent[i]] > 0) & (tier.fit[i] > 0)
    cdef Pool pool = Pool(tier, ids, count, True, tier[-1].count, parts, given)
    if way in (FEWEST, SMALLEST) and not keeps_its_part(domains, level):
        for i in range(pool.groups):
            total += parts[i]
        pool.grouped, pool.groups, pool.left = False, 1, &total
    if way == IN_ORDER:
        by_score(arena, ids, count, scores)
        to_first(&pool)
        return given
    by_fit(arena, ids, count, tier.fit, tier.room)
    if way == EVENLY:
        to_all(arena, &pool, domains.role.segment if level < domains.role.segment_level else 1)
    elif way == SMALLEST and not pool.grouped:
        to_smallest(arena, &pool)
    else:
        to_fewest(arena, &pool)
    return given
