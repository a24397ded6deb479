# What a job in the queue waits for, as its explanation says.

from gangsched._core.scheduler.job_table cimport JobTable

ctypedef enum ObstacleKind:
    NEXT_STEP, RUNNING_WORK, JOB_AHEAD, TEAM_LIMIT, WINDOW

ctypedef struct Obstacle:
    ObstacleKind kind
    int which  # The slot of the job ahead, or the index of the window.

cdef int find_obstacle(JobTable* table, int slot, Obstacle* out) except -1 nogil
