# What a job in the queue waits for, as its explanation says.

from gangsched._core.scheduler.job_table cimport JobTable

ctypedef enum ObstacleKind:
    NEXT_STEP, RUNNING_WORK, JOB_AHEAD, LIMIT, WINDOW, JOB_LIMIT

ctypedef struct Obstacle:
    ObstacleKind kind
    int which  # The slot of the job ahead, the index of the window, or the scope: a team, -1 for the
    # cluster, or -2 less the index of a group.

cdef int find_obstacle(JobTable* table, int slot, Obstacle* out) except -1 nogil
