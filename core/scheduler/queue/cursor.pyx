"""Reads the queue in its order."""

from libc.math cimport round
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from gangsched._core.cluster.state cimport State
from gangsched._core.cluster.usage cimport as_double
from gangsched._core.scheduler.queue.sorted_jobs cimport ruled_out
from gangsched._core.scheduler.quota.meters cimport Amounts, add_least_charge
from gangsched._core.scheduler.quota.teams cimport Team
from gangsched._core.support.arena cimport scratch

cdef extern from *:
    const double WHOLE "0x1p60"  # All of the cluster, in fixed point.

# Of a team's children that have waiting jobs.
ctypedef struct Contenders:
    double weight
    double used

# Where a team stands among all: its weight, and the rank that it has when it uses nothing.
ctypedef struct Footing:
    double weight
    double rank


cdef double dominant_share(const State* state, const Amounts* amounts, double whole_nodes) noexcept nogil:
    cdef double share = whole_nodes / max(state.nodes, 1)
    cdef int i
    for i in range(state.resources):
        share = max(share, as_double(amounts.of[i]) / max(state.total_capacity[i], 1))
    return share


cdef double share_used(const JobTable* table, int team) noexcept nogil:
    return 0 if team < 0 else dominant_share(table.state, &table.teams[team].usage, table.teams[team].whole_nodes)


cdef double share_wanted(const JobTable* table, Request* request) noexcept nogil:
    cdef Amounts least
    if not request.share:
        memset(&least, 0, sizeof(Amounts))
        add_least_charge(&table.meters, &least, request)
        request.share = dominant_share(table.state, &least, request.whole_nodes)
    return request.share


cdef inline Total fixed(double share) noexcept nogil:
    """The cap lets 2 ** 31 jobs add up."""
    return <Total><int64_t>(share * WHOLE) if share < 4 else <Total>(min(share, 2.0**35) * WHOLE)


cdef inline Total share_of(const JobTable* table, const Entry* entry) noexcept nogil:
    cdef Request* request = table.jobs[entry.job].request
    return fixed(request.share or share_wanted(table, request))


cdef void sum_up(const JobTable* table, Chunk* chunk) noexcept nogil:
    cdef const Entry* entry
    if chunk.summed != table.compiled:
        chunk.summed, chunk.shares = table.compiled, 0
        for entry in chunk.entries[:chunk.count]:
            chunk.shares += share_of(table, entry)


cdef Footing footing_of(const JobTable* table, const Contenders* contenders, int index) noexcept nogil:
    """A team's weight is divided among its children that wait, and what the rest of it uses counts against them all."""
    cdef const Team* team = &table.teams[index]
    if team.parent < 0:
        return Footing(team.weight, 0)
    cdef Footing parent = footing_of(table, contenders, team.parent)
    cdef double others = max(share_used(table, team.parent) - contenders[team.parent].used, 0)
    return Footing(parent.weight * team.weight / contenders[team.parent].weight, parent.rank + others / parent.weight)


cdef Contenders* find_contenders(const JobTable* table, Arena* arena) except NULL nogil:
    cdef size_t size = table.team_count * sizeof(Contenders)
    cdef Contenders* contenders = <Contenders*>memset(scratch(arena, size), 0, size)
    cdef int i
    for i in range(table.team_count):
        if table.teams[i].waiting and table.teams[i].parent >= 0:
            contenders[table.teams[i].parent].weight += table.teams[i].weight
            contenders[table.teams[i].parent].used += share_used(table, i)
    return contenders


cdef TeamShare* team_shares(JobTable* table, Arena* arena) except NULL nogil:
    """Between teams that would use the same, the one that has so far been served less goes first."""
    cdef TeamShare* shares = <TeamShare*>scratch(arena, (table.team_count + 1) * sizeof(TeamShare)) + 1
    cdef const Contenders* contenders = find_contenders(table, arena) if table.weighted else NULL
    cdef Footing footing = Footing(1, 0)
    cdef double served
    cdef int i
    shares[-1] = TeamShare(0, 1e13)
    for i in range(table.team_count):
        if table.teams[i].waiting:
            served = 1e-9 * table.teams[i].served / table.served if table.served else 0
            if contenders != NULL:
                footing = footing_of(table, contenders, i)
            shares[i].used = fixed(share_used(table, i) + served + footing.rank * footing.weight)
            shares[i].scale = 1e13 / footing.weight
    return shares


cdef int open_lanes_for(QueueCursor* cursor, Arena* arena, const TeamShare* shares) except -1 nogil:
    cdef size_t teams = cursor.table.team_count + 1, size = teams * sizeof(TeamShare)
    cursor.lanes, cursor.lane_count = <Lane*>scratch(arena, teams * sizeof(Lane)), 0
    cursor.shares = <TeamShare*>memcpy(scratch(arena, size), shares - 1, size) + 1
    return 0


cdef inline bint same_lane(const Entry* a, const Entry* b) noexcept nogil:
    return a.team == b.team and a.priority == b.priority


cdef inline const Entry* last_of(const Chunk* chunk) noexcept nogil:
    return chunk.entries + chunk.count - 1


cdef inline double rounded(const TeamShare* share) noexcept nogil:
    """Rounding makes equal sums of unequal parts equal."""
    if share.used >> 62 or share.scale > 1e17:
        return round(<double>share.used / WHOLE * share.scale)
    cdef double scaled = <double><int64_t>share.used / WHOLE * share.scale
    cdef double whole = <int64_t>scaled
    return whole + (scaled - whole >= 0.5)


cdef inline Lane lane_at(const QueueCursor* cursor, Chunk** chunk, const Entry* entry) noexcept nogil:
    return Lane(chunk, entry, rounded(&cursor.shares[entry.team]))


cdef inline bint leads(const Lane* a, const Lane* b) noexcept nogil:
    if a.rank != b.rank:
        return a.rank < b.rank
    if a.entry.submitted != b.entry.submitted:
        return a.entry.submitted < b.entry.submitted
    return a.entry.serial < b.entry.serial


cdef void sink(QueueCursor* cursor, int at) noexcept nogil:
    cdef Lane* lanes = cursor.lanes
    cdef int child = 2 * at + 1
    while child < cursor.lane_count:
        child += child + 1 < cursor.lane_count and leads(&lanes[child + 1], &lanes[child])
        if not leads(&lanes[child], &lanes[at]):
            break
        lanes[at], lanes[child] = lanes[child], lanes[at]
        at, child = child, 2 * child + 1


cdef void open_lanes(QueueCursor* cursor) noexcept nogil:
    """Those of the next priority."""
    cdef int i, priority = cursor.at.priority
    cdef const Entry* first
    while cursor.at != NULL and cursor.at.priority == priority:
        first = cursor.at
        cursor.lanes[cursor.lane_count] = lane_at(cursor, cursor.chunk, first)
        cursor.lane_count += 1
        while cursor.at != NULL and same_lane(first, last_of(cursor.chunk[0])):
            next_chunk(cursor)
        while cursor.at != NULL and same_lane(first, cursor.at):  # The lane ends within this chunk.
            cursor.at += 1
    for i in range(cursor.lane_count // 2 - 1, -1, -1):
        sink(cursor, i)


cdef inline bint find_in_lane(const SortedJobs* queue, Lane* lane, const BackfillFilter* filter) noexcept nogil:
    """Moves on to the lane's next job that the filter does not rule out. Returns whether there is one."""
    cdef const Entry* first = lane.entry
    cdef const Entry* entry = first + 1
    cdef const Entry* end
    cdef const Chunk* chunk
    while True:
        chunk = lane.chunk[0]
        end = chunk.entries + chunk.count
        if filter == NULL or not all_ruled_out(filter, chunk):
            while entry != end and same_lane(first, entry):
                if filter == NULL or not ruled_out(filter, entry):
                    lane.entry = entry
                    return True
                entry += 1
        lane.chunk += 1
        if not same_lane(first, end - 1) or lane.chunk == queue.chunks + queue.chunk_count:
            return False
        entry = lane.chunk[0].entries


cdef void add_rest_of_lane(JobTable* table, Chunk** chunk, const Entry* first, Total* share) noexcept nogil:
    """The queue must go on after the lane."""
    cdef const Entry* entry = first
    while same_lane(first, entry):
        if entry == chunk[0].entries and same_lane(first, last_of(chunk[0])):
            sum_up(table, chunk[0])
            share[0] += chunk[0].shares
            entry = last_of(chunk[0])
        else:
            share[0] += share_of(table, entry)
        if entry == last_of(chunk[0]):
            chunk += 1
            entry = chunk[0].entries
        else:
            entry += 1


cdef bint advance(QueueCursor* cursor, Lane* lane, const BackfillFilter* filter) noexcept nogil:
    """Returns whether the lane has another job. Only then does it add up the shares on the way."""
    cdef JobTable* table = cursor.table
    cdef Chunk** chunk = lane.chunk
    cdef const Entry* entry = lane.entry
    cdef Total* share = &cursor.shares[entry.team].used
    if not find_in_lane(&table.queue, lane, filter):
        if cursor.at != NULL:  # The team's jobs of lower priority rank after all of these.
            add_rest_of_lane(table, chunk, entry, share)
        return False
    while entry != lane.entry:
        if chunk != lane.chunk and entry == chunk[0].entries:
            sum_up(table, chunk[0])
            share[0] += chunk[0].shares
            entry = last_of(chunk[0])
        else:
            share[0] += share_of(table, entry)
        if entry == last_of(chunk[0]):
            chunk += 1
            entry = chunk[0].entries
        else:
            entry += 1
    lane[0] = lane_at(cursor, chunk, entry)
    return True


cdef void drop_hopeless_lanes(QueueCursor* cursor, const BackfillFilter* filter) noexcept nogil:
    """That is quicker than to take each in its turn."""
    cdef Lane* lane
    cdef int i, kept = 0
    for lane in cursor.lanes[:cursor.lane_count]:
        if not ruled_out(filter, lane.entry) or advance(cursor, lane, filter):
            cursor.lanes[kept] = lane[0]
            kept += 1
    cursor.lane_count = kept
    for i in range(kept // 2 - 1, -1, -1):
        sink(cursor, i)


cdef const Entry* next_fairly(QueueCursor* cursor, const BackfillFilter* filter) noexcept nogil:
    if cursor.lane_count:
        if not advance(cursor, cursor.lanes, filter):
            cursor.lane_count -= 1
            cursor.lanes[0] = cursor.lanes[cursor.lane_count]
        sink(cursor, 0)
        if filter != NULL and cursor.lane_count and ruled_out(filter, cursor.lanes.entry):
            drop_hopeless_lanes(cursor, filter)
    if not cursor.lane_count and cursor.at != NULL:
        open_lanes(cursor)
    return cursor.lanes.entry if cursor.lane_count else NULL
