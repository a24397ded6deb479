"""The compiled half of a Scheduler. Its Python half checks arguments and holds the cluster's lock."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from gangsched._core.bindings.cluster_state cimport Placement, compiled_for, placement_of
from gangsched._core.bindings.policy cimport ranker_for
from gangsched._core.bindings.queue_columns cimport score_with
from gangsched._core.bindings.scopes cimport team_at
from gangsched._core.bitmap.nodeset cimport NodeSet, copy_bits, nodeset_of_bits
from gangsched._core.cluster.request cimport Compiled
from gangsched._core.cluster.state cimport SPARE, Allocation, State, keep, mark_nodes, scratch_bits
from gangsched._core.journal.appending cimport Journal, applied, detach, is_journaled
from gangsched._core.journal.records cimport (
    AS_INTEGER, AS_JSON, AS_TEXT, FINISHED, NODES_FAILED, NODES_RECOVERED, STOPPED, Bytes, Submission, record_job,
    record_nodes, record_pass, record_submit, record_update,
)
from gangsched._core.scheduler.cycle cimport run_pass, run_repair_pass
from gangsched._core.scheduler.eligibility cimport add_dependency, make_room_for_dependencies
from gangsched._core.scheduler.job_table cimport (
    CLAIM, CUSTOM, HELD, RUNNING, STOPPING, VACANT, WAITING, Decision, Dependency, Job, JobTable, Lost,
    change_request, close_table, is_overdue, note_news, open_table,
)
from gangsched._core.scheduler.news cimport (
    Terms, confirm, drop_claim, fail_nodes, finish, recover_nodes, reinstate, submit, terms_of, update,
)
from gangsched._core.scheduler.obstacles cimport Obstacle, find_obstacle
from gangsched._core.scheduler.queue.cursor cimport QueueCursor, next_entry, open_cursor, team_shares
from gangsched._core.scheduler.queue.multifactor cimport rank_between_passes
from gangsched._core.scheduler.queue.sorted_jobs cimport Chunk, Entry
from gangsched._core.scheduler.quota.standing cimport tier_of
from gangsched._core.scheduler.snapshot cimport copy_table
from gangsched._core.scheduler.timeline.windows cimport Windows, add_window, free_windows
from gangsched._core.scheduler.undo_log cimport keep_pass, undo_pass
from gangsched._core.scheduler.waking cimport find_wake
from gangsched._core.simulator.forecast cimport forecast
from gangsched._core.support.arena cimport Arena, Top
from gangsched._core.support.lock cimport claim, leave, this_thread
from gangsched._core.support.memory cimport data_of, zeroed

import numpy as np

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object)


cdef list slots_of(const JobTable* table):
    """Oldest submission first."""
    cdef int slot
    found = [(table.jobs[slot].serial, slot) for slot in range(table.slots) if table.jobs[slot].status != VACANT]
    return [pair[1] for pair in sorted(found)]


cdef Job* job_at(SchedulerBase owner, int slot) except NULL:
    if not 0 <= slot < owner.table.slots or owner.table.jobs[slot].status == VACANT:
        raise IndexError(f"no job has slot {slot}")
    return &owner.table.jobs[slot]


cdef Terms checked_terms(SchedulerBase owner, dict given) except *:
    cdef Terms terms = given
    if terms.team != -1:
        team_at(owner, terms.team)
    if not -1 <= terms.category < owner.table.category_count:
        raise IndexError(f"no category has index {terms.category}")
    return terms


cdef int prepare_to_await(SchedulerBase owner, Terms* terms, list slots) except -1:
    for slot in slots:
        job_at(owner, slot)
    terms.awaited = len(slots) or min(terms.awaited, 0)
    return make_room_for_dependencies(&owner.table, len(slots))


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
    slots = slots_of(&owner.table)
    for slot in slots:
        if slot in new:
            owner.jobs[slot] = owner._named(slot, *new[slot], job_at(owner, slot).team)
    jobs = {slot: owner.jobs[slot] for slot in slots}
    owner.jobs, owner.slots = jobs, {job.name: slot for slot, job in jobs.items()}
    owner.handle.forget_new_jobs()
    owner.names_stale = False
    return owner


cdef int record(SchedulerBase owner, int slot, entry, list awaited) except -1:
    """The entry keeps the job's request alive, so neither an interrupt nor a name that raises may part the two."""
    owner.table.jobs[slot].tag, owner.ids_stale = slot, True
    for other in awaited:
        add_dependency(&owner.table, slot, other)
    try:
        owner.jobs[slot] = entry
        owner.slots[entry.name] = slot
    except BaseException:
        finish(&owner.table, slot)
        owner.jobs.pop(slot, None)
        raise
    return 0


cdef inline int journals(SchedulerBase owner) except -1:
    return is_journaled(owner.table.state, &owner.table)


cdef inline bint is_ascii(name):
    return type(name) is str and PyUnicode_IS_ASCII(name)


cdef inline bint is_int64(name):
    cdef int overflow = 1
    if type(name) is int:
        PyLong_AsLongLongAndOverflow(name, &overflow)
    return not overflow


cdef int journal_submit(SchedulerBase owner, entry, const Terms* terms, list awaited) except -1:
    keeper, name, slots = owner._cluster.keeper, entry.name, np.array(awaited, np.int32) if awaited else None
    cdef Submission job
    cdef bytes text, gang = keeper.gang(entry.gang, entry.compiled)
    cdef bytes category = b"" if terms.category < 0 else keeper.category(owner, terms.category)
    if is_ascii(name):
        job.form, text = AS_TEXT, name.encode()
    elif is_int64(name):
        job.form, text = AS_INTEGER, name.to_bytes(8, "little", signed=True)
    else:
        job.form, text = AS_JSON, keeper.name(name)
    job.name, job.gang, job.category = Bytes(text, len(text)), Bytes(gang, len(gang)), Bytes(category, len(category))
    job.awaited = <int32_t*>data_of(slots, 4, terms.awaited) if awaited else NULL
    return record_submit(&owner.table, terms, &job)


cdef int ask_python(void* context, const Entry* entries, Py_ssize_t count, double* out) except -1 with gil:
    cdef SchedulerBase owner = <SchedulerBase>context
    score_with(owner._score_queue, &owner.table, entries, count, out)
    return 0


cdef int ask_for_victims(void* context, const Entry* entries, Py_ssize_t count, double* out) except -1 with gil:
    cdef SchedulerBase owner = <SchedulerBase>context
    score_with(owner._score_victims, &owner.table, entries, count, out)
    return 0


@cython.no_gc_clear
cdef class SchedulerBase(ScopesBase):
    """Keeps a JobTable. Each job has an entry, with its `name` and its gang, `compiled`."""

    def _open(self, StateOwner cluster not None, policy, rng, dict rules not None):
        ranker = ranker_for(cluster, policy, rng)
        if self._cluster is not None:
            raise RuntimeError("this scheduler has already been set up")
        self.ranker, self._cluster = ranker, cluster
        cdef JobTable* table = &self.table
        open_table(table, &cluster.state, rules["depth"])
        table.order, table.preemption, table.preflight = rules["order"], rules["preemption"], rules["preflight"]
        table.growth, table.default_estimate = rules["grow"], rules["default_estimate"]
        table.min_runtime = rules["min_runtime"]
        table.shortcuts, table.victims, table.score_victims = rules["shortcuts"], rules["victims"], ask_for_victims
        table.policy, table.score_queue, table.order_context = self.ranker.policy, ask_python, <void*>self
        cluster.state.unindexed |= not table.shortcuts
        self.jobs, self.slots, self.ids_stale = {}, {}, True

    def _mirror(self, SchedulerBase source not None, StateOwner cluster not None, policy):
        """Makes a blank scheduler a snapshot of another. The cluster has copies of the source's arrays."""
        self.ranker, self._cluster, self.spare_nodes = ranker_for(cluster, policy, None), cluster, source.spare_nodes
        self.jobs, self.pools = source._jobs.copy(), source.pools
        copy_table(&self.table, &cluster.state, &source.table)
        self.table.policy.context, self.table.order_context = <void*>self.ranker, <void*>self

    def _forecast(self, double now, int depth):
        """The start of each slot's job, and whether `depth` came into it. It uses a snapshot up."""
        cdef bint shallower
        starts = np.empty(self.table.slots)
        cdef double* out = <double*>data_of(starts, sizeof(double), self.table.slots)
        try:
            with nogil:
                shallower = forecast(&self.table, now, depth, out)
        finally:
            undo_pass(&self.table)
        return starts, shallower

    def __dealloc__(self):
        cdef State* state = self.table.state
        cdef Journal* journal = NULL if state == NULL else <Journal*>state.journal
        cdef bint keeps_journal = journal != NULL and journal.table == &self.table
        if keeps_journal:
            journal.table = NULL  # The next change then closes it, if this cannot.
        # This is no place to wait for a lock.
        if (self.table.spares or keeps_journal) and claim(&state.lock.owner, this_thread()):
            if self.table.spares:
                mark_nodes(state, SPARE, state.marks[<int>SPARE], False)
            if keeps_journal and state.journal != NULL:
                detach(state)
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

    @property
    def _passing(self):
        return self.table.passing

    @property
    def _version(self):
        """It differs after any change."""
        return self.table.state.changes, self.table.news, self.table.passes, self.table.now

    @property
    def _next_serial(self):
        return self.table.serial

    def _make_pass_due(self):
        note_news(&self.table)

    def _wake_at(self):
        cdef double time
        find_wake(&self.table, &time)
        return time

    def _latest_date(self):
        """Of any job's submission or start, or minus infinity."""
        cdef const Job* job
        cdef double latest = -INFINITY
        for job in self.table.jobs[:self.table.slots]:
            if job.status != VACANT and job.undated < 0:
                latest = max(latest, job.submitted if job.status == WAITING else job.started)
        return latest

    def _standings(self):
        """Of the jobs that run or have a claim, in no order; how many have a claim; and the others' members."""
        cdef Job* job
        cdef int64_t members = 0
        found = []
        for job in self.table.jobs[:self.table.slots]:
            if job.status == RUNNING or job.claim != NULL:
                found.append((tier_of(&self.table, job), job.priority, -job.submitted, -job.serial))
                members += job.allocation.plan.members if job.status == RUNNING else 0
        return found, self.table.census.claiming, members

    def _counts(self):
        return {"passes": self.table.passes, "attempts": self.table.attempts}

    def _compiled(self, gang):
        return compiled_for(self._cluster, gang)

    def _set_spares(self, int count, nodes):
        self.table.spare_nodes = NULL if nodes is None else <uint64_t*>data_of(nodes, 8, self._cluster.state.words)
        self.table.spares, self.spare_nodes = count, nodes

    def _set_windows(self, list windows not None):
        """Each is its start, its end, its nodes and an array of its teams."""
        cdef const int32_t* listed
        cdef Windows fresh = Windows(NULL, 0, 0)
        cdef Top top = self.table.state.arena.top
        try:
            for start, end, nodes, teams in windows:
                listed = <int32_t*>data_of(teams, 4, 0)
                add_window(&fresh, self.table.state, start, end, bits_of(self, nodes), listed, len(teams))
                self.table.state.arena.top = top
            fresh, self.table.windows = self.table.windows, fresh
            note_news(&self.table)
        finally:
            free_windows(&fresh)

    def _submit(self, entry, dict given not None, list awaited not None):
        cdef Compiled compiled = <Compiled?>entry.compiled
        cdef Terms terms = checked_terms(self, given)
        prepare_to_await(self, &terms, awaited)
        if journals(self):
            journal_submit(self, entry, &terms, awaited)
        record(self, submit(&self.table, &compiled.request, &terms, 0), entry, awaited)
        applied(self.table.state)

    def _dependencies(self):
        """By slot, the slots of the jobs that it still waits for."""
        cdef const JobTable* table = &self.table
        cdef const Dependency* each
        cdef int index, slot
        found = {}
        for slot in range(table.slots if table.dependency_count else 0):
            index = table.jobs[slot].dependents
            while index >= 0:
                each = &table.dependencies[index]
                if table.jobs[each.job].status != VACANT and table.jobs[each.job].serial == each.serial:
                    found.setdefault(each.job, []).append(slot)
                index = each.next
        age = self._serials().item
        return {job: sorted(slots, key=age) for job, slots in found.items()}

    def _score(self, int slot):
        rank_between_passes(&self.table)
        return -job_at(self, slot).rank

    def _set_now(self, double now):
        self.table.now = now

    def _terms(self, int slot):
        return terms_of(job_at(self, slot))

    def _update(self, int slot, dict given not None, double checkpointed=NAN):
        job_at(self, slot)
        cdef Terms terms = checked_terms(self, given)
        if journals(self):
            record_update(&self.table, slot, &terms, checkpointed)
        update(&self.table, slot, &terms)
        if not isnan(checkpointed):
            self.table.jobs[slot].checkpointed = checkpointed
        applied(self.table.state)

    def _set_checkpointed(self, int slot, double time):
        job_at(self, slot).checkpointed = time

    def _reinstate(
        self, entry, dict given not None, dict fields not None, Placement placement, Placement surplus,
        Placement claimed,
    ):
        """The reverse of `_terms`, `_job_fields` and `_allocations`, which the caller has checked against the gang."""
        cdef Compiled compiled = <Compiled?>entry.compiled
        cdef Terms terms = checked_terms(self, given)
        cdef Job job
        cdef int words = self.table.state.words
        memset(&job, 0, sizeof(Job))
        job.request, job.rank = &compiled.request, fields["rank"]
        job.started, job.ends = fields["started"], fields["ends"]
        job.allocation, job.surplus = unowned(self, placement), unowned(self, surplus)
        job.claim = unowned(self, claimed)
        job.status = WAITING if job.allocation == NULL else STOPPING if fields["stopping"] else RUNNING
        awaited = fields.get("awaited", [])
        prepare_to_await(self, &terms, awaited)
        cdef NodeSet lost = fields["lost"]
        if lost is not None:
            job.lost = <Lost*>zeroed(sizeof(Lost) + words * sizeof(uint64_t))
            job.lost.words = words
            copy_bits(lost, job.lost.bits, words)
        try:
            slot = reinstate(&self.table, &job, &terms)
        except MemoryError:
            free(job.lost)
            raise
        keep(job.claim)
        for held in (placement, surplus):
            if held is not None:
                (<Placement>held).allocation.scheduled = True
        record(self, slot, entry, awaited)

    def _job_fields(self, int slot):
        cdef Job* job = job_at(self, slot)
        return {
            "rank": job.rank, "started": job.started, "ends": job.ends, "stopping": job.status == STOPPING,
            "checkpointed": job.checkpointed,
            "lost": None if job.lost == NULL else nodeset_of_bits(job.lost.bits, job.lost.words),
        }

    def _describe_jobs(self, make, describe_rare, number_gang, plain_name):
        """Oldest first. Most jobs of a long queue only wait, and `make` takes their few fields without a dict.

        `plain_name` replaces each name that is neither ASCII text nor a 64-bit integer.
        """
        cdef const Job* job
        cdef dict numbers = {}
        cdef list described = []
        for slot, entry in (<dict>self._jobs).items():
            job, name = &self.table.jobs[<int>slot], entry.name
            name = name if is_ascii(name) or is_int64(name) else plain_name(name)
            number = numbers.get(<size_t>job.request)
            if number is None:  # Only equal gangs share a request.
                number = numbers[<size_t>job.request] = number_gang(entry.gang)
            if (
                job.status != WAITING or job.claim != NULL or job.aside or job.category >= 0 or not job.preempts
                or job.eligible > -INFINITY or job.checkpointed > -INFINITY or self.table.order == CUSTOM
            ):
                saved = describe_rare(slot, number)
                saved.name = name
            else:
                estimate = job.estimate if job.estimate < INFINITY else "inf"
                saved = make(name, number, estimate, job.priority, entry.team, job.preemptible != 0)
                if job.undated < 0:
                    saved.submitted = job.submitted
            described.append(saved)
        return described

    def _table_fields(self):
        cdef JobTable* table = &self.table
        cdef const Job* job
        cdef int overdue = 0
        for job in table.jobs[:table.slots]:
            overdue += job.status != VACANT and is_overdue(table, job)
        return {
            "random": table.policy.random, "served": table.served, "decided": table.decided,
            "overdue": overdue,
            "settled_until": table.review if table.seen == table.state.changes else -INFINITY,
            "teams_served": [table.teams[i].served for i in range(table.team_count)],
        }

    def _resume(self, dict fields not None, int64_t passes, int64_t attempts):
        """The reverse of `_table_fields`. The overdue jobs are those that were reinstated first."""
        cdef JobTable* table = &self.table
        table.review, table.policy.random = fields["settled_until"], fields["random"]
        table.seen = table.state.changes if table.review > -INFINITY else -1
        table.served, table.decided, table.newest_finished = fields["served"], fields["decided"], fields["overdue"]
        table.passes, table.attempts = passes, attempts
        for i in range(table.team_count):
            table.teams[i].served = fields["teams_served"][i]

    def _inherit(self, SchedulerBase source not None, list teams not None, bint draws):
        """What its teams have been served, which are the source's `teams` or -1; and perhaps the policy's `draws`."""
        self.table.served = source.table.served
        for index, team in enumerate(teams):
            team_at(self, index).served = 0 if team < 0 else team_at(source, team).served
        if draws:
            self.table.policy.random = source.table.policy.random

    def _recompile(self, int slot, entry, Compiled compiled not None):
        change_request(&self.table, job_at(self, slot), &compiled.request)
        entry.compiled = compiled

    def _recompile_all(self, changes):
        cdef dict jobs = self._jobs
        self.table.compiled += 1
        if not changes.apply([entry.compiled for entry in jobs.values()]):
            for slot, entry in jobs.items():
                self._recompile(slot, entry, compiled_for(self._cluster, entry.gang))

    def _serials(self):
        """Of the job in each slot, or -1."""
        serials = np.empty(self.table.slots, np.int64)
        cdef int64_t* out = <int64_t*>data_of(serials, sizeof(int64_t), self.table.slots)
        cdef int slot
        for slot in range(self.table.slots):
            out[slot] = -1 if self.table.jobs[slot].status == VACANT else self.table.jobs[slot].serial
        return serials

    def _drop_claim(self, int slot):
        job_at(self, slot)
        drop_claim(&self.table, slot)

    def _finish(self, int slot):
        job_at(self, slot)
        if journals(self):
            record_job(&self.table, FINISHED, slot)
        finish(&self.table, slot)
        applied(self.table.state)
        self.ids_stale = True
        self.slots.pop(self.jobs.pop(slot).name, None)

    def _confirm(self, int slot):
        """Returns whether there was anything to confirm."""
        cdef Job* job = job_at(self, slot)
        if job.status != STOPPING and job.surplus == NULL:
            return False
        if journals(self):
            record_job(&self.table, STOPPED, slot)
        confirm(&self.table, slot)
        applied(self.table.state)
        return True

    def _fail(self, NodeSet nodes not None):
        if journals(self):
            record_nodes(&self.table, NODES_FAILED, bits_of(self, nodes))
        fail_nodes(&self.table, bits_of(self, nodes))
        applied(self.table.state)

    def _recover(self, NodeSet nodes not None):
        if journals(self):
            record_nodes(&self.table, NODES_RECOVERED, bits_of(self, nodes))
        recover_nodes(&self.table, bits_of(self, nodes))
        applied(self.table.state)

    def _step(self, double now, describe, int repaired=-1):
        """Returns `describe(kind, cause, slot, placement, placement before)` for each decision.

        With a slot in `repaired`, the pass is that of `run_repair_pass`.
        """
        cdef Decision* decision
        cdef bint journaled = journals(self)
        decisions = []
        try:
            with nogil:
                if repaired < 0:
                    run_pass(&self.table, now)
                else:
                    run_repair_pass(&self.table, repaired, now)
            for decision in self.table.log.decisions[:self.table.log.count]:
                if decision.kind != CLAIM:
                    placement = placement_of(self._cluster, self.table.jobs[decision.job].allocation)
                    before = placement_of(self._cluster, decision.before.allocation)
                    decisions.append(describe(decision.kind, decision.cause, decision.job, placement, before))
            if journaled:
                record_pass(&self.table)
        except BaseException:
            undo_pass(&self.table)
            raise
        keep_pass(&self.table)
        applied(self.table.state)
        return decisions

    def _allocations(self, int slot):
        """Its placement, its surplus and its claim, each of which may be None."""
        cdef Job* job = job_at(self, slot)
        cluster = self._cluster
        placement, surplus = placement_of(cluster, job.allocation), placement_of(cluster, job.surplus)
        return placement, surplus, placement_of(cluster, job.claim)

    def _status(self, int slot):
        cdef Job* job = job_at(self, slot)
        if job.allocation != NULL:
            return "running" if job.status == RUNNING else "stopping"
        if job.aside:
            return "held" if job.aside & HELD else "ineligible"
        return "preempting" if job.claim != NULL else "waiting"

    def _obstacle(self, int slot):
        """What a job in the queue waits for, and the index of that window or scope, or the slot of that job."""
        cdef Obstacle obstacle
        job_at(self, slot)
        find_obstacle(&self.table, slot, &obstacle)
        return ("step", "room", "job", "quota", "reservation", "jobs")[<int>obstacle.kind], obstacle.which

    def _queued(self):
        cdef Arena* arena = &self.table.state.arena
        cdef Top top = arena.top
        cdef QueueCursor cursor
        rank_between_passes(&self.table)
        open_cursor(&cursor, &self.table, arena, team_shares(&self.table, arena))
        slots = [next_entry(&cursor).job for _ in range(self.table.queue.count)]
        arena.top = top
        return slots

    def _aside(self):
        """Those that wait but are not in the queue, oldest submission first."""
        cdef JobTable* table = &self.table
        if table.queue.count + table.running.count == len(self._jobs):
            return []
        return [slot for slot in self._jobs if table.jobs[<int>slot].aside and table.jobs[<int>slot].status == WAITING]

    def _placed(self):
        """Oldest submission first."""
        cdef Chunk* chunk
        cdef const Entry* entry
        found = []
        for chunk in self.table.running.chunks[:self.table.running.chunk_count]:
            for entry in chunk.entries[:chunk.count]:
                found.append((entry.serial, entry.job))
        return [pair[1] for pair in sorted(found)]

    def _exceptional(self):
        """Among them are all the jobs that have a claim, or something to confirm. Oldest submission first."""
        cdef int slot = self.table.census.first
        found = []
        while slot >= 0:
            found.append((self.table.jobs[slot].serial, slot))
            slot = self.table.jobs[slot].in_census.next
        return [pair[1] for pair in sorted(found)]
