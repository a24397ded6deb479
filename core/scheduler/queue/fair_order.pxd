# Reads the queue in its order.
#
# A fair queue is kept by priority, team and age. A job ranks by what its team would use once the team's earlier
# jobs had started, so a cursor merges the teams as it goes, and ranks only the jobs that it comes to. Shares are
# summed in fixed point, which gives the same ranks wherever the chunks divide.

from libc.stdint cimport int64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport State
from gangsched._core.cluster.usage cimport Total
from gangsched._core.scheduler.job_table cimport FAIR, JobTable
from gangsched._core.scheduler.queue.sorted_jobs cimport BackfillFilter, Chunk, Entry

# The jobs of one team and priority, from `entry` on.
ctypedef struct Lane:
    Chunk** chunk
    const Entry* entry
    double rank
    int64_t serial

ctypedef struct QueueCursor:
    JobTable* table
    Chunk** chunk  # With `at`, the first job that has not been read or put in a lane.
    int at
    Lane* lanes  # A min-heap, whose top is the job that was read last.
    int lane_count
    Total* shares  # By team, from -1.

# The largest part of any of the cluster's resources, or of its nodes, that a team uses. It is 0 for no team.
cdef double share_used(const JobTable* table, int team) noexcept nogil

# The same for a gang's minimum. It is left in `request.share`.
cdef double share_wanted(const State* state, Request* request) noexcept nogil

# Brings `shares` and `alike` up to date: whether all of its jobs are plain, on the same nodes.
cdef void sum_up(const JobTable* table, Chunk* chunk) noexcept nogil

# These two take their memory from the arena. Only a fair order needs the first, and the second needs its result.
cdef Total* team_shares(JobTable* table) except NULL nogil
cdef int open_cursor(QueueCursor* cursor, JobTable* table, const Total* shares) except -1 nogil

# It may pass over jobs that are refused or that a filter rules out, if they have the last one's priority.
cdef const Entry* next_fairly(QueueCursor* cursor, const BackfillFilter* filter) noexcept nogil

cdef inline const Entry* next_entry(QueueCursor* cursor) noexcept nogil:
    """NULL at the end."""
    if cursor.table.order == FAIR:
        return next_fairly(cursor, NULL)
    return step(cursor) if has_more(cursor) else NULL

cdef inline bint is_refused(const JobTable* table, const Entry* entry) noexcept nogil:
    """Taking room never makes a gang fit, so a refusal stands until some is freed."""
    return table.jobs[entry.job].request.refused == table.state.openings

cdef inline bint has_more(const QueueCursor* cursor) noexcept nogil:
    return cursor.table.queue.count and cursor.chunk != cursor.table.queue.chunks + cursor.table.queue.chunk_count

cdef inline const Entry* step(QueueCursor* cursor) noexcept nogil:
    cdef const Entry* entry = cursor.chunk[0].entries + cursor.at
    cursor.at += 1
    if cursor.at == cursor.chunk[0].count:
        cursor.chunk, cursor.at = cursor.chunk + 1, 0
    return entry
