# Reads the queue in its order.
#
# A fair queue is kept by priority, team and age. A job ranks by what its team would use once the team's earlier
# jobs had started, so a cursor merges the teams as it goes, and ranks only the jobs that it comes to. Shares are
# summed in fixed point, which gives the same ranks wherever the chunks divide.

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.usage cimport Total
from gangsched._core.scheduler.job_table cimport FAIR, JobTable
from gangsched._core.scheduler.queue.sorted_jobs cimport (
    BackfillFilter, Chunk, Entry, Place, SortedJobs, all_ruled_out, entry_at, sift,
)
from gangsched._core.support.arena cimport Arena

# The jobs of one team and priority, from `entry` on.
ctypedef struct Lane:
    Chunk** chunk
    const Entry* entry
    double rank

# A team's jobs rank by `used`, once that counts its earlier ones, times `scale`.
ctypedef struct TeamShare:
    Total used
    double scale

ctypedef struct QueueCursor:
    JobTable* table
    Chunk** chunk  # With `at`, the first job that has not been read or put in a lane. That is NULL at the end.
    const Entry* at
    Lane* lanes  # A min-heap, whose top is the job that was read last.
    int lane_count
    TeamShare* shares  # By team, from -1.

# The largest part of any of the cluster's resources, or of its nodes, that a team uses. It is 0 for no team.
cdef double share_used(const JobTable* table, int team) noexcept nogil

# The same for a gang's minimum. It is left in `request.share`.
cdef double share_wanted(const JobTable* table, Request* request) noexcept nogil

# These two take their memory from the arena. Only a fair order needs the first, and the second needs its result.
cdef TeamShare* team_shares(JobTable* table, Arena* arena) except NULL nogil
cdef int open_lanes_for(QueueCursor* cursor, Arena* arena, const TeamShare* shares) except -1 nogil

cdef inline int open_cursor(
    QueueCursor* cursor, JobTable* table, Arena* arena, const TeamShare* shares
) except -1 nogil:
    cursor.table, cursor.chunk = table, table.queue.chunks
    cursor.at = cursor.chunk[0].entries if table.queue.count else NULL
    return open_lanes_for(cursor, arena, shares) if table.order == FAIR else 0

cdef const Entry* next_fairly(QueueCursor* cursor, const BackfillFilter* filter) noexcept nogil

cdef inline void next_chunk(QueueCursor* cursor) noexcept nogil:
    cdef const SortedJobs* queue = &cursor.table.queue
    cursor.chunk += 1
    cursor.at = cursor.chunk[0].entries if cursor.chunk != queue.chunks + queue.chunk_count else NULL

cdef inline const Entry* take_entry(QueueCursor* cursor) noexcept nogil:
    cdef const Entry* entry = cursor.at
    cursor.at += 1
    if cursor.at == cursor.chunk[0].entries + cursor.chunk[0].count:
        next_chunk(cursor)
    return entry

cdef inline const Entry* next_entry(QueueCursor* cursor) noexcept nogil:
    """NULL at the end."""
    if cursor.table.order == FAIR:
        return next_fairly(cursor, NULL)
    return take_entry(cursor) if cursor.at != NULL else NULL

cdef inline const Entry* next_past(QueueCursor* cursor, const BackfillFilter* filter) noexcept nogil:
    """It may pass over jobs that the filter rules out."""
    cdef const Chunk* chunk
    if cursor.table.order == FAIR:
        return next_fairly(cursor, filter)
    while cursor.at != NULL:
        chunk = cursor.chunk[0]
        if not all_ruled_out(filter, chunk):
            cursor.at = sift(filter, cursor.at, chunk.entries + chunk.count)
            if cursor.at != chunk.entries + chunk.count:
                return take_entry(cursor)
        next_chunk(cursor)
    return NULL

cdef inline void move_cursor(QueueCursor* cursor, JobTable* table, Place place) noexcept nogil:
    """Not for a fair order."""
    cursor.table, cursor.chunk, cursor.at = table, table.queue.chunks + place.chunk, entry_at(&table.queue, place)
