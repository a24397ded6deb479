"""Makes recorded changes again."""

from libc.math cimport INFINITY, fabs, isnan
from libc.stdint cimport uint8_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from gangsched._core.bitmap.simd.kernels cimport Piece, popcount
from gangsched._core.cluster.availability cimport first_misfit
from gangsched._core.cluster.state cimport PRESENT, WHOLE_DEVICE, Need, occupy, overlap, scratch_bits, vacate
from gangsched._core.journal.records cimport RecordedPass
from gangsched._core.scheduler.eligibility cimport admit_eligible
from gangsched._core.scheduler.job_table cimport (
    CLAIM, PREEMPTION, RUNNING, START, STOP, WAITING, Cause, Job, Kind, note_news, tally,
)
from gangsched._core.scheduler.news cimport date_jobs
from gangsched._core.scheduler.undo_log cimport begin_pass, decide, keep_pass, set_spares, undo_pass
from gangsched._core.support.arena cimport Top, scratch


cdef inline int require(bint holds, str what) except -1:
    if not holds:
        raise ValueError(f"it has {what}")
    return 0


cdef const char* skip(Reader* reader, size_t size) except NULL:
    require(size <= <size_t>(reader.end - reader.next), "too few bytes")
    reader.next += size
    return reader.next - size


cdef int read(Reader* reader, void* out, size_t size) except -1:
    memcpy(out, skip(reader, size), size)
    return 0


cdef int64_t read_serial(Reader* reader) except? -2:
    cdef int64_t serial = 0
    read(reader, &serial, 8)
    require(-1 <= serial < <int64_t>1 << 62, "a serial that is out of range")
    return serial


cdef bytes read_bytes(Reader* reader):
    cdef uint32_t count = 0
    read(reader, &count, 4)
    return skip(reader, count)[:count]


cdef void* read_list(Reader* reader, State* state, int* count, size_t size) except NULL:
    read(reader, count, 4)
    size *= <uint32_t>count[0]
    cdef const char* items = skip(reader, size)
    return memcpy(scratch(&state.arena, size + 1), items, size)


cdef bint is_valid(const State* state, const Plan* plan, const Piece* piece) noexcept:
    cdef const Need* need
    cdef bint shares = False, divides = False
    for need in plan.needs[:plan.need_count]:
        if not (0 <= need.resource < state.resources and -WHOLE_DEVICE <= need.amount and need.amount):
            return False
        if need.amount < 0 and not (state.device_count and state.divisible >> need.resource & 1):
            return False
        shares, divides = shares or need.role == piece.role, divides or (need.role == piece.role and need.amount < 0)
    return (
        piece.bits and piece.word < state.words and piece.role < 256
        and (0 < piece.each if shares else piece.each == 0) and piece.device < (state.device_count if divides else 1)
    )


cdef int64_t read_plan(Reader* reader, State* state, Plan* plan) except? -2:
    cdef int64_t serial = read_serial(reader)
    if serial < 0:
        return -1
    plan.pieces, plan.members = <Piece*>read_list(reader, state, &plan.count, sizeof(Piece)), 0
    plan.needs = <Need*>read_list(reader, state, &plan.need_count, sizeof(Need))
    return serial


cdef int check_plan(const State* state, Plan* plan) except -1:
    cdef const Piece* piece
    for piece in plan.pieces[:plan.count]:
        plan.members += popcount(piece.bits) * <int64_t>max(piece.each, 1)
        require(is_valid(state, plan, piece) and plan.members < <int64_t>1 << 31, "a placement that is not valid")
        require(not piece.bits & ~state.marks[<int>PRESENT][piece.word], "an unknown node")
    return require(plan.members > 0, "a placement with no members")


cdef uint64_t* read_nodes(Reader* reader, State* state) except NULL:
    cdef uint64_t* nodes = scratch_bits(state, NULL)
    cdef uint32_t _entry, count = 0, word = 0
    read(reader, &count, 4)
    for _entry in range(count):
        read(reader, &word, 4)
        require(word < <uint32_t>state.words, "an unknown node")
        read(reader, &nodes[word], 8)
        require(not nodes[word] & ~state.marks[<int>PRESENT][word], "an unknown node")
    return nodes


cdef int check_room(State* state, const Plan* plan, const Plan* beside, const Plan* leaving) except -1:
    if leaving != NULL:
        vacate(state, &state.availability, leaving)
    cdef bint fits = first_misfit(state, &state.availability, plan, state.marks[<int>PRESENT]) < 0
    if fits and beside != NULL:
        occupy(state, &state.availability, plan)
        fits = first_misfit(state, &state.availability, beside, state.marks[<int>PRESENT]) < 0
        vacate(state, &state.availability, plan)
    if leaving != NULL:
        occupy(state, &state.availability, leaving)
    return require(fits, "a placement on nodes that have no room for it")


cdef int repeat_decision(Reader* reader, JobTable* table, dict slots) except -1:
    cdef State* state = table.state
    cdef int slot = slots[read_serial(reader)]
    cdef Job* job = &table.jobs[slot]
    cdef uint8_t codes[2]
    cdef Plan plan, surplus
    read(reader, codes, 2)
    cdef int64_t serial = read_plan(reader, state, &plan), other = read_plan(reader, state, &surplus)
    if serial >= 0:
        check_plan(state, &plan)
    if other >= 0:
        check_plan(state, &surplus)
    cdef bint waits = codes[0] == <int>START or codes[0] == <int>CLAIM
    require(
        codes[0] <= <int>CLAIM and codes[1] <= <int>PREEMPTION
        and (job.status == WAITING and not job.aside if waits else job.status == RUNNING)
        and (codes[0] == <int>CLAIM or (serial < 0) == (codes[0] == <int>STOP))
        and (other < 0 or (serial >= 0 and not waits and job.surplus == NULL)),
        "a decision that its job's state does not allow",
    )
    if serial >= 0 and codes[0] != <int>CLAIM:
        check_room(state, &plan, &surplus if other >= 0 else NULL, NULL if waits else &job.allocation.plan)
    state.commits = max(serial, 0)
    return decide(
        table, slot, <Kind>codes[0], <Cause>codes[1], &plan if serial >= 0 else NULL, &surplus if other >= 0 else NULL
    )


cdef int forget_no_loss(JobTable* table) except -1:
    """A job may remember a failed node that it has since given up. A pass drops that without a decision."""
    cdef int following, slot = table.census.first if table.census.damaged else -1
    cdef uint64_t* nodes = scratch_bits(table.state, NULL) if slot >= 0 else NULL
    cdef Job* job
    while slot >= 0:
        job = &table.jobs[slot]
        following = job.in_census.next
        if job.lost != NULL and job.status == RUNNING:
            memset(nodes, 0, table.state.words * sizeof(uint64_t))
            memcpy(nodes, job.lost.bits, job.lost.words * sizeof(uint64_t))
            if not overlap(&job.allocation.plan, nodes):
                tally(table, job, -1)
                free(job.lost)
                job.lost = NULL
                tally(table, job, 1)
        slot = following
    return 0


cdef int repeat_pass(Reader* reader, JobTable* table, dict slots) except -1:
    cdef State* state = table.state
    cdef RecordedPass recorded
    cdef Top top = state.arena.top
    cdef uint32_t _decision
    read(reader, &recorded, sizeof(RecordedPass))
    require(table.now <= recorded.now and fabs(recorded.now) < 1e300, "a time that goes backwards")
    require(
        not isnan(recorded.settled_until) and 0 <= min(recorded.commits, recorded.passes, recorded.attempts)
        and max(recorded.commits, recorded.passes, recorded.attempts) < <int64_t>1 << 62,
        "a count that is out of range",
    )
    begin_pass(table, recorded.now)
    try:
        if recorded.passes != table.passes:  # Otherwise it found nothing to do.
            admit_eligible(table)
            date_jobs(table)
            forget_no_loss(table)
        for _decision in range(recorded.decisions):
            repeat_decision(reader, table, slots)
            state.arena.top = top
        if recorded.has_spares:
            set_spares(table, read_nodes(reader, state))
    except BaseException:
        undo_pass(table)
        raise
    keep_pass(table)
    note_news(table)
    table.policy.random, table.passes, table.attempts = recorded.random, recorded.passes, recorded.attempts
    state.commits, table.decided, table.review = recorded.commits, recorded.decided != 0, recorded.settled_until
    table.seen = state.changes if table.review > -INFINITY else -1
    return 0
