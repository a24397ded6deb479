"""Moves the horizon."""

from libc.math cimport INFINITY, nextafter

from gangsched._core.bitmap.simd.kernels cimport Piece, kernels, popcount
from gangsched._core.cluster.state cimport Availability, Plan
from gangsched._core.placement.placing cimport fits
from gangsched._core.placement.query cimport FITS
from gangsched._core.scheduler.job_table cimport Job
from gangsched._core.scheduler.queue.sorted_jobs cimport (
    Entry, Place, SortedJobs, entry_at, entry_before, place_after, step_back, step_forward,
)
from gangsched._core.scheduler.timeline.horizon cimport Horizon, open_horizon, shift
from gangsched._core.support.interrupt cimport step_patiently

ctypedef struct Seeker:
    JobTable* table
    Place place  # Of the first job that ends after the horizon.
    const uint64_t* nodes  # Or NULL, if nothing is counted.
    int idle


cdef inline void pass_plan(Seeker* seeker, const Plan* plan, int sign) noexcept nogil:
    cdef Availability* room = &seeker.table.horizon.room
    cdef const Piece* piece
    if plan.need_count:
        shift(&seeker.table.horizon, seeker.table.state, plan, sign)
        if seeker.nodes != NULL:
            seeker.idle = -1
        return
    for piece in plan.pieces[:plan.count]:
        room.idle[piece.word] ^= piece.bits
        if seeker.idle >= 0:
            seeker.idle -= sign * popcount(piece.bits & seeker.nodes[piece.word])


cdef inline void pass_job(Seeker* seeker, int slot, int sign) noexcept nogil:
    cdef const Job* job = &seeker.table.jobs[slot]
    pass_plan(seeker, &job.allocation.plan, sign)
    if job.surplus != NULL:
        pass_plan(seeker, &job.surplus.plan, sign)


cdef inline void forward_through(Seeker* seeker, double time) noexcept nogil:
    cdef const SortedJobs* running = &seeker.table.running
    cdef const Entry* entry = entry_at(running, seeker.place)
    while entry != NULL and entry.key <= time:
        pass_job(seeker, entry.job, -1)
        step_forward(running, &seeker.place)
        entry = entry_at(running, seeker.place)
    seeker.table.horizon.time = time


cdef inline void back_to(Seeker* seeker, double time) noexcept nogil:
    cdef const SortedJobs* running = &seeker.table.running
    cdef const Entry* entry = entry_before(running, seeker.place)
    while entry != NULL and entry.key > time:
        pass_job(seeker, entry.job, 1)
        step_back(running, &seeker.place)
        entry = entry_before(running, seeker.place)
    seeker.table.horizon.time = time


cdef inline int open_seeker(Seeker* seeker, JobTable* table, const uint64_t* nodes) except -1 nogil:
    cdef Horizon* horizon = &table.horizon
    if not horizon.kept or table.ever_shared > horizon.columns:
        open_horizon(horizon, table.state, table.ever_shared)
    seeker.table, seeker.nodes, seeker.idle = table, nodes, -1
    seeker.place = place_after(&table.running, horizon.time)
    return 0


cdef int move_horizon(JobTable* table, double time) except -1 nogil:
    cdef Seeker seeker
    if table.horizon.kept and table.horizon.time == time:
        return 0
    open_seeker(&seeker, table, NULL)
    forward_through(&seeker, time)
    back_to(&seeker, time)
    return 0


cdef inline int has_room_then(Seeker* seeker, Request* request) except -1 nogil:
    cdef JobTable* table = seeker.table
    if seeker.idle < 0:
        seeker.idle = kernels.count(seeker.nodes, table.horizon.room.idle, table.state.words)
    if request.plain or seeker.idle < request.whole_nodes:
        return seeker.idle >= request.whole_nodes
    step_patiently(&table.patience)
    return fits(table.state, request, &table.horizon.room) == FITS


cdef inline double time_before(const Seeker* seeker, double time) noexcept nogil:
    """The last end before that time, or now."""
    cdef const SortedJobs* running = &seeker.table.running
    cdef Place place = seeker.place
    cdef const Entry* entry = entry_before(running, place)
    while entry != NULL and entry.key >= time:
        step_back(running, &place)
        entry = entry_before(running, place)
    return seeker.table.now if entry == NULL else max(entry.key, seeker.table.now)


cdef int seek_room(JobTable* table, Request* request, const uint64_t* nodes, int* idle) except -1 nogil:
    cdef Seeker seeker
    cdef const Entry* entry
    open_seeker(&seeker, table, nodes)
    cdef double time = time_before(&seeker, nextafter(table.horizon.time, INFINITY))
    forward_through(&seeker, time)
    back_to(&seeker, time)
    while has_room_then(&seeker, request):
        if time == table.now:
            idle[0] = seeker.idle
            return True
        time = time_before(&seeker, time)
        back_to(&seeker, time)
    while True:
        entry = entry_at(&table.running, seeker.place)
        if entry == NULL or entry.key == INFINITY:
            return False
        forward_through(&seeker, entry.key)
        if has_room_then(&seeker, request):
            idle[0] = seeker.idle
            return True
