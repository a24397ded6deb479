"""The order of the queue by age, fair share, size, QOS and partition."""

from libc.math cimport isnan

from gangsched._core.cluster.request cimport Request, Role
from gangsched._core.cluster.usage cimport as_double, least_charge
from gangsched._core.scheduler.job_table cimport Job, Weights
from gangsched._core.scheduler.queue.fair_tree cimport find_factors, want_factor
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry, precedes, sort_entries, tighten
from gangsched._core.support.arena cimport Arena, Top, scratch


cdef double size_factor(const JobTable* table, const Request* request) noexcept nogil:
    """The mean of its least shares of the nodes and of the CPUs."""
    cdef const Role* role
    cdef int cpu = table.weights.cpu
    cdef double nodes = 0
    for role in request.roles[:request.role_count]:
        nodes += role.min_size if role.spread or not role.need_count else 1
    cdef double share = nodes / max(table.weights.nodes, 1)
    if cpu >= 0:
        share = (share + as_double(least_charge(table.state, request, cpu)) / max(table.meters.total[cpu], 1)) / 2
    return 1 - min(share, 1) if table.weights.favor_small else min(share, 1)


cdef inline double score_of(const JobTable* table, Job* job) noexcept nogil:
    cdef const Weights* weights = &table.weights
    cdef double since = max(job.submitted, job.eligible)
    cdef int account = table.teams[job.team].account if job.team >= 0 else -1
    if account >= 0 and table.tree.accounts[account].first_child >= 0:  # Only a leaf has a factor.
        account = -1
    if isnan(job.bonus):
        job.bonus = weights.size * size_factor(table, job.request)
        job.bonus += table.categories[job.category].bonus if job.category >= 0 else 0
    return (
        job.bonus + (weights.fair_share * table.tree.accounts[account].factor if account >= 0 else 0)
        + (weights.age * min((table.now - since) / weights.max_age, 1) if table.now > since else 0)
    )


cdef int rank_by_factors(JobTable* table) except -1 nogil:
    cdef Arena* arena = &table.state.arena
    cdef Top top = arena.top
    cdef Entry* entries = <Entry*>scratch(arena, table.queue.count * sizeof(Entry))
    cdef Entry* entry
    cdef Chunk* chunk
    cdef bint moved = False
    cdef int i = 0
    if table.weights.fair_share and table.queue.count:
        for chunk in table.queue.chunks[:table.queue.chunk_count]:
            for entry in chunk.entries[:chunk.count]:
                want_factor(&table.tree, table.teams[entry.team].account if entry.team >= 0 else -1)
        find_factors(&table.tree, arena, table.now)
    for chunk in table.queue.chunks[:table.queue.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            entries[i] = entry[0]
            entries[i].key = -score_of(table, &table.jobs[entry.job])
            moved = moved or i > 0 and precedes(&entries[i], &entries[i - 1])
            i += 1
    if moved:
        entries = sort_entries(arena, entries, i)
    for chunk in table.queue.chunks[:table.queue.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            entry[0], entries = entries[0], entries + 1
            table.jobs[entry.job].rank = entry.key
        if moved:
            tighten(chunk)
    arena.top = top
    return 0
