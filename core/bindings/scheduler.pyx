"""The compiled half of a Scheduler. Its Python half checks arguments and holds the cluster's lock."""

cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from gangsched._core.bindings.cluster_state cimport Placement, compiled_for, placement_of
from gangsched._core.bindings.policy cimport ranker_for
from gangsched._core.bitmap.nodeset cimport NodeSet, copy_bits, nodeset_of_bits
from gangsched._core.cluster.request cimport Compiled
from gangsched._core.cluster.state cimport SPARE, Allocation, State, drop, keep, mark_nodes, scratch_bits
from gangsched._core.cluster.usage cimport Total
from gangsched._core.scheduler.cycle cimport run_pass
from gangsched._core.scheduler.job_table cimport (
    CLAIM, CUSTOM, RUNNING, STOPPING, VACANT, WAITING, Decision, Job, Lost, Order, add_team, close_table, confirm,
    fail_nodes, finish, first_rank, keep_pass, open_table, recount, recover_nodes, reinstate, submit, undo_pass,
)
from gangsched._core.scheduler.queue.fair_order cimport QueueCursor, next_entry, open_cursor, share_used, team_shares
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry, SortedJobs
from gangsched._core.scheduler.quota.teams cimport Amounts, Team, allowance, covers
from gangsched._core.support.arena cimport Top
from gangsched._core.support.lock cimport claim, leave, this_thread
from gangsched._core.support.memory cimport data_of, zeroed

import numpy as np

# The columns that `_score_queue` is given.
cdef enum:
    SLOT, SIZE, ESTIMATE, PRIORITY, TEAM, WAITED, SHARE, COLUMNS


cdef list slots_of(const SortedJobs* listed):
    cdef Chunk* chunk
    cdef Entry* entry
    slots = []
    for chunk in listed.chunks[:listed.chunk_count]:
        for entry in chunk.entries[:chunk.count]:
            slots.append(entry.job)
    return slots


cdef Job* job_at(SchedulerBase owner, int slot) except NULL:
    if not 0 <= slot < owner.table.slots or owner.table.jobs[slot].status == VACANT:
        raise IndexError(f"no job has slot {slot}")
    return &owner.table.jobs[slot]


cdef Team* team_at(SchedulerBase owner, int team) except NULL:
    if not 0 <= team < owner.table.team_count:
        raise IndexError(f"no team has index {team}")
    return &owner.table.teams[team]


cdef Allocation* unowned(SchedulerBase owner, Placement placement) except? NULL:
    if placement is not None and (placement.cluster is not owner._cluster or placement.allocation.scheduled):
        raise ValueError("this placement is another cluster's or another job's")
    return NULL if placement is None else placement.allocation


cdef uint64_t* bits_of(SchedulerBase owner, NodeSet nodes) except NULL:
    cdef uint64_t* bits = scratch_bits(owner.table.state, NULL)
    copy_bits(nodes, bits, owner.table.state.words)
    return bits


cdef SchedulerBase learn_names(SchedulerBase owner):
    """Of the jobs that the C API has added and removed."""
    new = owner.handle.new_jobs()
    slots = sorted(slots_of(&owner.table.queue) + slots_of(&owner.table.running), key=owner._serial)
    for slot in slots:
        if slot in new:
            owner.jobs[slot] = owner._named(slot, *new[slot], job_at(owner, slot).team)
    jobs = {slot: owner.jobs[slot] for slot in slots}
    owner.jobs, owner.slots = jobs, {job.name: slot for slot, job in jobs.items()}
    owner.handle.forget_new_jobs()
    owner.names_stale = False
    return owner


cdef int record(SchedulerBase owner, int slot, entry) except -1:
    """The entry keeps the job's request alive, so neither an interrupt nor a name that raises may part the two."""
    owner.table.jobs[slot].tag, owner.ids_stale = slot, True
    try:
        owner.jobs[slot] = entry
        owner.slots[entry.name] = slot
    except BaseException:
        finish(&owner.table, slot)
        owner.jobs.pop(slot, None)
        raise
    return 0


cdef as_integer(Total total):
    return <object><int64_t>(total >> 64) * 2**64 + <uint64_t>total


cdef int ask_python(void* context, const Entry* entries, Py_ssize_t count, double* out) except -1 with gil:
    cdef SchedulerBase owner = <SchedulerBase>context
    cdef JobTable* table = &owner.table
    columns = np.empty((COLUMNS, count))
    cdef double* cells = <double*>data_of(columns, sizeof(double), COLUMNS * count)
    cdef Job* job
    cdef Py_ssize_t i
    for i in range(count):
        job = &table.jobs[entries[i].job]
        if isnan(job.since):
            job.since = table.now
        cells[SLOT * count + i], cells[SIZE * count + i] = job.tag, job.request.size
        cells[ESTIMATE * count + i], cells[PRIORITY * count + i] = job.estimate, job.priority
        cells[TEAM * count + i], cells[WAITED * count + i] = job.team, table.now - job.since
        cells[SHARE * count + i] = share_used(table, job.team)
    scores = owner._score_queue(table.now, columns)
    memcpy(out, data_of(scores, sizeof(double), count), count * sizeof(double))
    return 0


@cython.no_gc_clear
cdef class SchedulerBase:
    """Keeps a JobTable. Each job has an entry, with its `name` and its gang, `compiled`."""

    def _open(self, StateOwner cluster not None, int depth, int order, bint preemption, bint preflight, policy, rng):
        ranker = ranker_for(cluster, policy, rng)
        if self._cluster is not None:
            raise RuntimeError("this scheduler has already been set up")
        self.ranker, self._cluster = ranker, cluster
        open_table(&self.table, &cluster.state, depth)
        self.table.policy, self.table.order, self.table.preemption = self.ranker.policy, <Order>order, preemption
        self.table.preflight, self.jobs, self.slots, self.ids_stale = preflight, {}, {}, True
        self.table.score_queue, self.table.order_context = ask_python, <void*>self

    def __dealloc__(self):
        cdef State* state = self.table.state
        if self.table.spares and claim(&state.lock.owner, this_thread()):  # This is no place to wait for a lock.
            mark_nodes(state, SPARE, state.marks[<int>SPARE], False)
            leave(&state.lock)
        close_table(&self.table)

    @property
    def _now(self):
        return self.table.now

    @property
    def _jobs(self):
        return self.jobs if not self.names_stale else learn_names(self).jobs

    @property
    def _slots(self):
        return self.slots if not self.names_stale else learn_names(self).slots

    def _counts(self):
        return {"passes": self.table.passes, "attempts": self.table.attempts}

    def _compiled(self, gang):
        return compiled_for(self._cluster, gang)

    def _set_spares(self, int count, nodes):
        self.table.spare_nodes = NULL if nodes is None else <uint64_t*>data_of(nodes, 8, self._cluster.state.words)
        self.table.spares, self.spare_nodes = count, nodes

    def _add_team(self):
        return add_team(&self.table)

    def _set_quota(self, int index, list guarantee not None, list limit not None):
        """By resource, with -1 for none."""
        cdef Team* team = team_at(self, index)
        cdef int i
        for i in range(self.table.state.resources):
            team.guarantee[i], team.limit[i] = guarantee[i], limit[i]
        team.guaranteed, team.limited = max(guarantee, default=0) > 0, max(limit, default=-1) >= 0
        self.table.quotas, self.table.seen = True, -1

    def _usage(self, int team):
        return [as_integer(team_at(self, team).usage.of[i]) for i in range(self.table.state.resources)]

    def _recount(self):
        recount(&self.table)

    def _submit(self, entry, double estimate, int priority, int team, bint preemptible):
        cdef Compiled compiled = <Compiled?>entry.compiled
        if team >= 0:
            team_at(self, team)
        record(self, submit(&self.table, &compiled.request, estimate, priority, team, preemptible, 0), entry)

    def _reinstate(
        self, entry, int team, dict fields not None, Placement placement, Placement surplus, Placement claimed
    ):
        """The reverse of `_job_fields` and `_allocations`, which the caller has checked against the gang."""
        cdef Compiled compiled = <Compiled?>entry.compiled
        cdef Job job
        cdef int words = self.table.state.words
        memset(&job, 0, sizeof(Job))
        job.request, job.team, job.estimate, job.ends = &compiled.request, team, fields["estimate"], fields["ends"]
        job.priority, job.preemptible, job.since = fields["priority"], fields["preemptible"], fields["since"]
        job.rank = fields["rank"] if self.table.order == CUSTOM else first_rank(&self.table, job.estimate, team)
        job.allocation, job.surplus, job.claim = (
            unowned(self, placement), unowned(self, surplus), unowned(self, claimed)
        )
        job.status = WAITING if job.allocation == NULL else STOPPING if fields["stopping"] else RUNNING
        cdef NodeSet lost = fields["lost"]
        if lost is not None:
            job.lost = <Lost*>zeroed(sizeof(Lost) + words * sizeof(uint64_t))
            job.lost.words = words
            copy_bits(lost, job.lost.bits, words)
        try:
            slot = reinstate(&self.table, job)
        except MemoryError:
            free(job.lost)
            raise
        keep(job.claim)
        for held in (placement, surplus):
            if held is not None:
                (<Placement>held).allocation.scheduled = True
        record(self, slot, entry)

    def _job_fields(self, int slot):
        cdef Job* job = job_at(self, slot)
        return {
            "estimate": job.estimate, "priority": job.priority, "preemptible": job.preemptible, "rank": job.rank,
            "since": job.since, "ends": job.ends, "stopping": job.status == STOPPING,
            "lost": None if job.lost == NULL else nodeset_of_bits(job.lost.bits, job.lost.words),
        }

    def _table_fields(self):
        cdef JobTable* table = &self.table
        return {
            "depth": table.depth, "preemption": table.preemption, "random": table.policy.random, "served": table.served,
            "settled_until": table.review if table.seen == table.state.changes else -INFINITY,
            "teams_served": [table.teams[i].served for i in range(table.team_count)],
        }

    def _resume(self, now, settled_until, random, served, teams_served, passes, attempts):
        cdef JobTable* table = &self.table
        table.now, table.seen, table.review, table.policy.random = now, table.state.changes, settled_until, random
        table.served, table.passes, table.attempts = served, passes, attempts
        for i in range(table.team_count):
            table.teams[i].served = teams_served[i]

    def _recompile(self, int slot, entry, Compiled compiled not None):
        job_at(self, slot).request = &compiled.request
        entry.compiled = compiled
        self.table.compiled += 1

    def _drop_claim(self, int slot):
        cdef Job* job = job_at(self, slot)
        self.table.census.claiming -= job.claim != NULL
        drop(job.claim)
        job.claim, self.table.seen = NULL, -1

    def _finish(self, int slot):
        job_at(self, slot)
        finish(&self.table, slot)
        self.ids_stale = True
        self.slots.pop(self.jobs.pop(slot).name, None)

    def _confirm(self, int slot):
        """Returns whether there was anything to confirm."""
        cdef Job* job = job_at(self, slot)
        return (job.status == STOPPING or job.surplus != NULL) and confirm(&self.table, slot) == 0

    def _fail(self, NodeSet nodes not None):
        fail_nodes(&self.table, bits_of(self, nodes))

    def _recover(self, NodeSet nodes not None):
        recover_nodes(&self.table, bits_of(self, nodes))

    def _step(self, double now, describe):
        """Returns `describe(kind, cause, slot, placement, placement before)` for each decision."""
        cdef Decision* decision
        cdef double before = self.table.now
        decisions = []
        try:
            with nogil:
                run_pass(&self.table, now)
            for decision in self.table.decisions[:self.table.decision_count]:
                if decision.kind != CLAIM:
                    placements = self._allocations(decision.job)[0], placement_of(
                        self._cluster, decision.before.allocation
                    )
                    decisions.append(describe(decision.kind, decision.cause, decision.job, *placements))
        except BaseException:
            undo_pass(&self.table)
            self.table.now = before
            raise
        keep_pass(&self.table)
        return decisions

    def _allocations(self, int slot):
        """Its placement, its surplus and its claim, each of which may be None."""
        cdef Job* job = job_at(self, slot)
        cluster = self._cluster
        return placement_of(
            cluster, job.allocation
        ), placement_of(cluster, job.surplus), placement_of(cluster, job.claim)

    def _status(self, int slot):
        cdef Job* job = job_at(self, slot)
        cdef Amounts allowed
        if job.allocation != NULL:
            return "running" if job.status == RUNNING else "stopping"
        if job.claim != NULL:
            return "preempting"
        cdef Team team
        if job.team >= 0:
            team = self.table.teams[job.team]
            memset(&team.promised, 0, sizeof(Amounts))  # Those were the last pass's.
            allowance(self.table.state, &team, False, &allowed)
            if not covers(self.table.state, &allowed, job.request):
                return "quota"
        return "waiting"

    def _queued(self):
        cdef Top top = self.table.state.arena.top
        cdef QueueCursor cursor
        open_cursor(&cursor, &self.table, team_shares(&self.table))
        slots = [next_entry(&cursor).job for _ in range(self.table.queue.count)]
        self.table.state.arena.top = top
        return slots

    def _placed(self):
        """Oldest first."""
        return sorted(slots_of(&self.table.running), key=self._serial)

    def _serial(self, int slot):
        return job_at(self, slot).serial
