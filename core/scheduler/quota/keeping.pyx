"""Lending limits."""

from gangsched._core.scheduler.job_table cimport above


cdef Total kept_below(const JobTable* table, const Team* scope, int own, int meter, Use use) noexcept nogil:
    cdef const Team* ancestor = above(table, own, scope.depth + 1)
    cdef const Team* child
    cdef Total idle, total = 0
    cdef int index = scope.first_keeper
    while index >= 0:
        child = &table.teams[index]
        idle = kept_below(table, child, own if child == ancestor else -1, meter, use) if child.first_keeper >= 0 else 0
        total += idle if child == ancestor else max(idle, child.kept[meter] - use(table, child, meter))
        index = child.next_keeper
    return total
