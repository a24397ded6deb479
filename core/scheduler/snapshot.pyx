"""Copies of a scheduler."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from gangsched._core.cluster.state cimport copy_allocations, gs_add, keep
from gangsched._core.scheduler.job_table cimport Dependency, Job, Lost, UndoLog
from gangsched._core.scheduler.queue.fair_tree cimport Account
from gangsched._core.scheduler.queue.sorted_jobs cimport SortedJobs, copy_sorted_jobs
from gangsched._core.scheduler.quota.teams cimport Category, Team
from gangsched._core.scheduler.timeline.windows cimport Window, Windows, add_window
from gangsched._core.support.arena cimport Arena, Top
from gangsched._core.support.memory cimport allocate

cdef int snapshots = 0


cdef void* duplicate(const void* source, size_t size) except NULL nogil:
    cdef void* block = allocate(size)
    return memcpy(block, source, size) if size else block


cdef int copy_jobs(JobTable* out, const JobTable* source) except -1 nogil:
    cdef Job* job
    out.jobs, out.job_capacity = <Job*>allocate(source.slots * sizeof(Job)), source.slots
    while out.slots < source.slots:
        job = &out.jobs[out.slots]
        job[0] = source.jobs[out.slots]
        if job.lost != NULL:
            job.lost = <Lost*>duplicate(job.lost, sizeof(Lost) + job.lost.words * sizeof(uint64_t))
        if job.allocation != NULL:
            job.allocation = out.state.allocations[job.allocation.slot]
        if job.surplus != NULL:
            job.surplus = out.state.allocations[job.surplus.slot]
        keep(job.claim)
        out.slots += 1
    out.dependencies = <Dependency*>duplicate(source.dependencies, source.dependency_count * sizeof(Dependency))
    out.dependency_count = out.dependency_capacity = source.dependency_count
    out.vacant_dependency, out.met = source.vacant_dependency, source.met
    return 0


cdef int copy_table(JobTable* out, State* state, const JobTable* source) except -1 nogil:
    cdef const Window* window
    cdef SortedJobs nothing = SortedJobs(NULL, 0, 0, 0, NULL, False)
    out[0] = source[0]
    out.state, out.jobs, out.slots, out.undated, out.teams = state, NULL, 0, NULL, NULL
    out.groups, out.categories, out.dependencies, out.tree.accounts, out.meters.state = NULL, NULL, NULL, NULL, state
    out.queue = out.running = out.preemptible = out.young = out.deferred = nothing
    out.windows, out.memory = Windows(NULL, 0, 0), Arena(NULL, Top(NULL, NULL))
    out.horizon.room.idle, out.horizon.kept, out.cycle = NULL, False, NULL
    memset(&out.log, 0, sizeof(UndoLog))
    state.borrows, state.unindexed = True, source.state.unindexed
    # The state's counts move to a range of their own, as requests remember them.
    state.health = state.openings = state.versions = -((<int64_t>gs_add(&snapshots, 1) & 0x3fffffff) + 2 << 32)
    copy_allocations(state, source.state, True)
    copy_jobs(out, source)
    out.undated = <int32_t*>duplicate(source.undated, source.undated_count * sizeof(int32_t))
    out.teams = <Team*>duplicate(source.teams, source.team_count * sizeof(Team))
    out.undated_capacity, out.team_capacity = source.undated_count, source.team_count
    out.groups = <Team*>duplicate(source.groups, source.group_count * sizeof(Team))
    out.categories = <Category*>duplicate(source.categories, source.category_count * sizeof(Category))
    out.tree.accounts = <Account*>duplicate(source.tree.accounts, source.tree.count * sizeof(Account))
    out.group_capacity, out.category_capacity = source.group_count, source.category_count
    out.tree.capacity = source.tree.count
    copy_sorted_jobs(&out.young, &source.young)
    copy_sorted_jobs(&out.deferred, &source.deferred)
    copy_sorted_jobs(&out.queue, &source.queue)
    copy_sorted_jobs(&out.running, &source.running)
    copy_sorted_jobs(&out.preemptible, &source.preemptible)
    for window in source.windows.windows[:source.windows.count]:
        add_window(&out.windows, state, window.start, window.end, window.nodes, window.teams, window.team_count)
    return 0


cdef int graft_table(JobTable* out, const JobTable* source) except -1 nogil:
    copy_allocations(out.state, source.state, True)
    copy_jobs(out, source)
    out.vacant, out.serial, out.newest_finished = source.vacant, source.serial, source.newest_finished
    out.all_plain, out.ever_shared, out.decided = source.all_plain, source.ever_shared, source.decided
    out.now, out.cycles, out.passes, out.attempts = source.now, source.cycles, source.passes, source.attempts
    out.counted = -1
    return 0
