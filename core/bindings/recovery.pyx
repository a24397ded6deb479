"""Brings a scheduler up to date from its journal's records."""

cimport cython
from libc.math cimport INFINITY, fabs, isnan
from libc.stdint cimport int64_t, uint32_t, uint8_t
from libc.string cimport memcpy

from gangsched._core.bindings.cluster_state cimport Placement, placement_of
from gangsched._core.bindings.scheduler cimport SchedulerBase
from gangsched._core.cluster.state cimport Allocation, Plan, State, charge, new_allocation, release
from gangsched._core.journal.appending cimport HEAD, TAIL, checksum
from gangsched._core.journal.records cimport (
    AS_INTEGER, AS_TEXT, CALLED, FINISHED, NODES_FAILED, NODES_RECOVERED, PASSED, PLACED, RELEASED, STOPPED, SUBMITTED,
    UPDATED, RecordedTerms,
)
from gangsched._core.journal.repeating cimport (
    Reader, check_plan, check_room, read, read_bytes, read_nodes, read_plan, read_serial, repeat_pass,
)
from gangsched._core.scheduler.news cimport fail_nodes, recover_nodes
from gangsched._core.support.arena cimport Top


def end_of_record(bytes data not None, size_t start, size_t written):
    """Or 0 if the file ends within it. From `written` on, the file has only zeros, which may stand for lost bytes."""
    cdef const uint8_t* record = <const uint8_t*>data + min(start, <size_t>len(data))
    cdef uint32_t fields[3]
    cdef size_t end = start + HEAD
    if end <= <size_t>len(data):
        memcpy(fields, record, HEAD)
        if checksum(record, 4) == fields[1]:
            end += <size_t>fields[0] + TAIL
            if end <= <size_t>len(data):
                memcpy(&fields[2], record + HEAD + fields[0], TAIL)
                if checksum(record + HEAD, fields[0]) == fields[2]:
                    return end
    if end <= written:
        raise ValueError("its checksum does not match")
    return 0


cdef dict read_terms(Reader* reader):
    cdef RecordedTerms terms
    read(reader, &terms, sizeof(RecordedTerms))
    if not (
        (0 <= terms.estimate < 1e300 or terms.estimate == INFINITY)
        and (isnan(terms.submitted) or fabs(terms.submitted) < 1e300)
        and (terms.eligible == -INFINITY or fabs(terms.eligible) < 1e300)
    ):
        raise ValueError("it has a time that is out of range")
    return terms


@cython.final
cdef class Recovery:
    """`host` turns the text in records into Python's objects, and makes the calls that are recorded as a whole."""

    cdef SchedulerBase owner
    cdef object host
    cdef dict slots  # These two are by serial.
    cdef dict placements

    def __cinit__(self, SchedulerBase owner not None, host, dict slots not None):
        self.owner, self.host, self.slots = owner, host, slots
        self.placements = {placement._serial: placement for placement in owner._cluster._placements()}

    cdef int submit(self, Reader* reader) except -1:
        cdef uint8_t form = 0
        serial, terms = read_serial(reader), read_terms(reader)
        read(reader, &form, 1)
        text = read_bytes(reader)
        if form == AS_INTEGER:
            name = int.from_bytes(text[:8], "little", signed=True)
        else:
            name = text.decode() if form == AS_TEXT else self.host.name(text)
        entry, terms["category"] = self.host.entry(name, read_bytes(reader), read_bytes(reader), terms["team"])
        terms["awaited"], awaited = 0, []
        while reader.next < reader.end:
            awaited.append(self.slots[read_serial(reader)])
        self.owner._submit(entry, terms, awaited)
        self.slots[serial] = self.owner.slots[name]
        return 0

    cdef int update(self, Reader* reader) except -1:
        cdef double checkpointed = 0
        slot, terms = self.slots[read_serial(reader)], read_terms(reader)
        read(reader, &checkpointed, 8)
        if not (isnan(checkpointed) or fabs(checkpointed) < 1e300):
            raise ValueError("it has a time that is out of range")
        self.owner._update(slot, self.owner._terms(slot) | terms, checkpointed)
        self.owner.jobs[slot].team = self.host.team(terms["team"])
        return 0

    cdef int place(self, Reader* reader) except -1:
        cdef State* state = self.owner.table.state
        cdef Plan plan
        if read_plan(reader, state, &plan) != state.commits:
            raise ValueError("it has a placement whose serial is not the next")
        names = self.host.role_names(read_bytes(reader))
        for need in range(plan.need_count):
            if plan.needs[need].amount < 0:
                self.owner._cluster._count_devices()
        check_plan(state, &plan)
        check_room(state, &plan, NULL, NULL)
        cdef Allocation* allocation = new_allocation(state, &plan, names, 1)
        charge(state, allocation)
        self.placements[allocation.serial] = placement_of(self.owner._cluster, allocation)
        return 0

    cdef int let_go(self, int64_t serial) except -1:
        cdef Placement placement = self.placements.pop(serial, None) or self.owner._cluster._find(serial)
        if placement is None or placement.allocation.slot < 0 or placement.allocation.scheduled:
            raise KeyError(serial)
        release(self.owner.table.state, placement.allocation)
        return 0

    cdef int call(self, Reader* reader) except -1:
        reader.next, made = reader.end, self.host.call(reader.next[:reader.end - reader.next])
        self.slots.update(made)
        return 0

    def repeat(self, bytes data not None, size_t start, size_t end):
        """One record, as `end_of_record` has found it."""
        if not start + HEAD + TAIL <= end <= <size_t>len(data):
            raise IndexError("there is no such record")
        cdef Reader reader = Reader(<const char*>data + start + HEAD, <const char*>data + end - TAIL)
        cdef State* state = self.owner.table.state
        cdef Top top = state.arena.top
        cdef uint8_t kind = 0
        read(&reader, &kind, 1)
        if kind == PASSED:
            repeat_pass(&reader, &self.owner.table, self.slots)
        elif kind == SUBMITTED:
            self.submit(&reader)
        elif kind == FINISHED:
            self.owner._finish(self.slots.pop(read_serial(&reader)))
        elif kind == UPDATED:
            self.update(&reader)
        elif kind == STOPPED:
            self.owner._confirm(self.slots[read_serial(&reader)])
        elif kind == NODES_FAILED:
            fail_nodes(&self.owner.table, read_nodes(&reader, state))
        elif kind == NODES_RECOVERED:
            recover_nodes(&self.owner.table, read_nodes(&reader, state))
        elif kind == CALLED:
            self.call(&reader)
        while kind == PLACED and reader.next < reader.end:
            self.place(&reader)
        while kind == RELEASED and reader.next < reader.end:
            self.let_go(read_serial(&reader))
        if reader.next < reader.end or not SUBMITTED <= kind <= CALLED:
            raise ValueError("it is of an unknown kind, or too long")
        state.arena.top = top
