# When a blocked job first fits. Both set the reservation's `start`, which is infinite if it never does.

from gangsched._core.scheduler.timeline.timeline cimport Reservation, Timeline

# Returns whether the job could be counted at all. If it was, it has been added to its pool.
cdef int earliest_by_count(Timeline* timeline, Reservation* reservation) except -1 nogil

# It also fills in what a floating or a bound reservation has.
cdef int earliest_by_plan(Timeline* timeline, Reservation* reservation) except -1 nogil
