"""Hands a replay its arrays, runs it, and gives its record back."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from gangsched._core.bindings.cluster_state cimport placement_of
from gangsched._core.bindings.scheduler cimport SchedulerBase
from gangsched._core.bitmap.simd.kernels cimport Piece
from gangsched._core.cluster.request cimport Compiled, Request
from gangsched._core.cluster.state cimport MAX_DEPTH, Allocation
from gangsched._core.scheduler.job_table cimport VACANT, Job, JobTable
from gangsched._core.scheduler.news cimport relist
from gangsched._core.scheduler.snapshot cimport graft_table
from gangsched._core.scheduler.undo_log cimport undo_pass
from gangsched._core.simulator.branching cimport branch
from gangsched._core.simulator.event_loop cimport Jobs, Plain, Replay, Unused, is_over, run_replay
from gangsched._core.simulator.faults cimport Faults, begin_faults
from gangsched._core.simulator.host cimport Accounts, accounts_at, length_on, unsaved
from gangsched._core.simulator.runs cimport (
    MAX_SECONDS, Run, check_jobs, check_times, export_events, export_runs, free_runs,
)
from gangsched._core.simulator.spanning cimport Domains, domains_needed, domains_spanned
from gangsched._core.simulator.speeds cimport Speeds
from gangsched._core.support.memory cimport data_of, zeroed

import numpy as np


cdef void* column_of(array, size_t item, Py_ssize_t count) except? NULL:
    return NULL if array is None else data_of(array, item, count)


cdef int read_jobs(Replay* replay, given) except -1:
    cdef Py_ssize_t count = len(given.order)
    replay.jobs = Jobs(
        count, <int64_t*>data_of(given.order, 8, count), <double*>data_of(given.submit, 8, count),
        <double*>data_of(given.arrival, 8, count), <int64_t*>data_of(given.size, 8, count),
        <int32_t*>column_of(given.gang, 4, count),
        <int32_t*>column_of(given.priority, 4, count), <int32_t*>column_of(given.team, 4, count),
        <char*>column_of(given.preemptible, 1, count), <char*>column_of(given.shut_out, 1, count),
        <double*>column_of(given.eligible, 8, count), <int32_t*>column_of(given.category, 4, count),
        <int64_t*>column_of(given.first_awaited, 8, count + 1), <int64_t*>column_of(given.awaited, 8, 0),
    )
    if given.first_awaited is not None:
        replay.slot_of = <int32_t*>zeroed(count * sizeof(int32_t))
    replay.host.runtime = <double*>data_of(given.runtime, 8, count)
    replay.host.estimate = <double*>data_of(given.estimate, 8, count)
    check_times("the checkpoint interval", &replay.host.costs.interval, 1, 1e-3, INFINITY)
    check_times("restart_time", &replay.host.costs.restart, 1, 0, MAX_SECONDS)
    check_times("grace_period", &replay.host.grace, 1, 0, MAX_SECONDS)
    return check_times("the checkpoint cost", &replay.host.costs.cost, 1, 0, MAX_SECONDS)


cdef int read_faults(Faults* faults, given, int nodes) except -1:
    faults.rate, faults.downtime = given.rate, given.downtime
    faults.nodes, faults.node_count = <int64_t*>data_of(given.nodes, 8, 0), len(given.nodes)
    faults.count = len(given.node)
    faults.node, faults.evicts = <int64_t*>data_of(given.node, 8, 0), <char*>data_of(given.evicts, 1, faults.count)
    faults.start = <double*>data_of(given.start, 8, faults.count)
    faults.end = <double*>data_of(given.end, 8, faults.count)
    faults.failures = <int32_t*>data_of(given.failures, 4, nodes)
    faults.cordons = <int32_t*>data_of(given.cordons, 4, nodes)
    faults.weight = <double*>data_of(given.weight, 8, nodes)
    check_times("the failure rate", &faults.rate, 1, 0, MAX_SECONDS)
    return check_times("a node's downtime", &faults.downtime, 1, 0, MAX_SECONDS)


cdef read_domains(Domains* out, given):
    """Returns an array that must last as long as `out`."""
    cdef int nodes = len(given.of_node)
    seen = np.zeros(nodes, np.int64)
    out[0] = Domains(
        <int32_t*>data_of(given.of_node, 4, nodes), <uint64_t*>data_of(given.mates, 8, nodes),
        <int32_t*>data_of(given.needed, 4, nodes + 1), nodes, <int64_t*>data_of(seen, 8, nodes), 0,
    )
    return seen


cdef double ask_python(void* context, int64_t row, Allocation* allocation) except -1 with gil:
    cdef Playback playback = <Playback>context
    return playback.speeds.function(row, placement_of(playback.scheduler._cluster, allocation))


def address_of(Compiled compiled not None):
    return <size_t>&compiled.request


def count_spans(runs, pieces, level):
    """For each run, the domains of a level that it spanned, and those that it needed."""
    cdef Py_ssize_t i, end, count = len(runs), piece_count = len(pieces)
    cdef const Run* run = <Run*>data_of(runs, sizeof(Run), count)
    cdef const Piece* piece = <Piece*>data_of(pieces, sizeof(Piece), piece_count)
    cdef Domains domains
    _seen, counts = read_domains(&domains, level), np.empty((2, count), np.int32)
    cdef int32_t* out = <int32_t*>data_of(counts, 4, 2 * count)
    with nogil:
        for i in range(count):
            end = run[i + 1].first_piece if i + 1 < count else piece_count
            out[i] = domains_spanned(&domains, piece + run[i].first_piece, end - run[i].first_piece)
            out[count + i] = domains_needed(&domains, run[i].nodes_needed)
    return counts


@cython.final
@cython.no_gc_clear
cdef class Playback:
    """Keeps a Replay, and all that it points into. The caller holds the lock of the scheduler's cluster.

    The scheduler is new, on a cluster of its own. Call `begin` or `follow` next.
    """

    cdef Replay replay
    cdef SchedulerBase scheduler
    cdef Py_ssize_t sizes
    cdef object speeds
    cdef list kept

    def __cinit__(self, SchedulerBase scheduler not None, jobs, faults, speeds, compile, dict host not None):
        cdef Replay* replay = &self.replay
        cdef Compiled one_node = <Compiled?>host["one_node"]
        self.scheduler, self.speeds, self.kept = scheduler, speeds, [jobs, faults, compile, one_node, host["guard"]]
        replay.host.table, replay.host.costs, replay.host.grace = &scheduler.table, host["costs"], host["grace"]
        replay.host.unit, replay.capacity, replay.anywhere = (
            host["unit"], host["capacity"], one_node.request.roles.filter
        )
        replay.compile, replay.guard, replay.patience = <void*>compile, <void*>host["guard"], host["patience"]
        replay.due, replay.host.last_end = INFINITY, -INFINITY
        scheduler.table.host, scheduler.table.unsaved = &replay.host, unsaved
        read_jobs(replay, jobs)
        read_faults(&replay.faults, faults, scheduler._cluster.state.nodes)
        self.read_speeds(&replay.host.speeds)
        replay.by_gang = <Request**>zeroed(len(jobs.gangs) * sizeof(Request*))
        replay.by_size = <Plain**>zeroed((scheduler._cluster.state.nodes + 2) * sizeof(Plain*))
        self.sizes = scheduler._cluster.state.nodes + 2

    cdef int read_speeds(self, Speeds* out) except -1:
        out.largest = <int64_t*>data_of(self.speeds.largest, 8, self.scheduler._cluster.state.resources)
        if self.speeds.function is not None:
            out.ask, out.context = ask_python, <void*>self
        for speed, domains in self.speeds.levels[:MAX_DEPTH + 1]:
            self.kept.append(read_domains(&out.domains[out.levels], domains))
            out.speed[out.levels] = speed
            out.levels += 1
        if out.levels:
            out.slowest = <double*>data_of(self.speeds.slowest, 8, self.replay.jobs.count)
            self.scheduler.table.length_on = length_on
        return 0

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.sizes):
            free(self.replay.by_size[i])
        free(self.replay.by_size)
        free(self.replay.by_gang)
        free(self.replay.slot_of)
        free(self.replay.host.heap.events)
        free(self.replay.faults.log.events)
        free(self.replay.host.progress)
        free_runs(&self.replay.host.runs)

    def begin(self, double now):
        cdef const Jobs* jobs = &self.replay.jobs
        check_jobs(jobs.count, jobs.order, jobs.arrival, self.replay.host.runtime, jobs.size)
        check_times("estimate", self.replay.host.estimate, jobs.count, 0, MAX_SECONDS)
        self.replay.now = now

    def follow(self, Playback source not None, bint new_costs, double due):
        """Goes on from where another has come to, which has just given its record up. A pass may be `due`."""
        branch(&self.replay, &source.replay, new_costs)
        self.replay.due = min(self.replay.due, due)

    def begin_faults(self, uint64_t seed, double now, Py_ssize_t past):
        """Draws random faults from now on, and leaves so many recorded ones out."""
        cdef Faults* faults = &self.replay.faults
        check_times("a fault's start", faults.start, faults.count, -MAX_SECONDS, MAX_SECONDS)
        check_times("a fault's end", faults.end, faults.count, -MAX_SECONDS, INFINITY)
        faults.random, faults.seen = seed, past
        begin_faults(faults, now)

    def run(self, double until, monitor):
        self.replay.monitor = NULL if monitor is None else <void*>monitor
        self.replay.monitor_at = INFINITY if monitor is None else -INFINITY
        try:
            with nogil:
                run_replay(&self.replay, until)
        finally:
            undo_pass(&self.scheduler.table)

    @property
    def now(self):
        return self.replay.now

    @property
    def arrived(self):
        return self.replay.arrived

    @property
    def over(self):
        return is_over(&self.replay)

    def give_up_record(self):
        """What has been recorded since the last call: runs, pieces, the ends of earlier runs, and outages."""
        return *export_runs(&self.replay.host.runs), export_events(&self.replay.faults.log)

    def totals(self, double now):
        """Where the time went, and counts of what happened: up to now or, once it is over, up to the last end."""
        cdef const Replay* replay = &self.replay
        cdef Accounts accounts = accounts_at(&replay.host, now)
        cdef Unused unused = replay.to_last_end
        cdef double seconds = max(now - replay.now, 0)
        faults = replay.struck_by_last_end
        if not is_over(replay):
            unused.idle = replay.so_far.idle + seconds * (replay.capacity - replay.host.held - replay.faults.down)
            unused.down, faults = replay.so_far.down + seconds * replay.faults.down, replay.faults.struck
        spent = {
            **<dict>accounts.spent, **<dict>unused, "growth": accounts.lost_to_growth,
            "spanning": accounts.lost_to_spanning,
        }
        return spent, {"faults": faults, **<dict>replay.host.totals}

    def show(self, SchedulerBase out not None, entry_for, double now):
        """Gives a new scheduler the jobs, each with the entry and category that `entry_for` makes from its row."""
        cdef JobTable* table = &out.table
        cdef Job* job
        cdef int slot
        graft_table(table, &self.scheduler.table)
        table.now = max(table.now, now)
        live = [(table.jobs[i].serial, i) for i in range(table.slots) if table.jobs[i].status != VACANT]
        for _, slot in sorted(live):
            job = &table.jobs[slot]
            entry, job.category = entry_for(job.tag)
            out.jobs[slot] = entry
            job.request, job.team, job.tag = &(<Compiled?>entry.compiled).request, out._team(entry.team), slot
            out.slots[entry.name] = slot
            if job.allocation != NULL:
                job.checkpointed = self.scheduler.table.now - unsaved(&self.replay.host, slot)
            relist(table, slot, False)
