# What the reservations leave for a job that would run from `start` to `end`. New bitmaps and copies are in the
# cluster's arena.

from libc.stdint cimport int64_t, uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Availability, Plan
from gangsched._core.placement.query cimport Query
from gangsched._core.scheduler.timeline.timeline cimport Timeline

cdef inline bint is_fenced(const Timeline* timeline, const Request* request) noexcept nogil:
    return request.resources & timeline.fenced_resources != 0

# Returns the query's own copy of the nodes that it is allowed.
cdef uint64_t* own_allowed(Query* query) except NULL nogil

# The nodes at which some member of the query's gang fits that room.
cdef uint64_t* with_room_in(const Query* query, const Availability* room, const uint64_t* allowed) except NULL nogil

# Narrow the query to what bound reservations leave, of those whose beginnings are listed from `first` on. The first
# rules out nodes. It returns whether the second is needed, which lowers what is free on shared ones.
cdef int avoid_bound(const Timeline* timeline, Query* query, int first, double end) except -1 nogil
cdef int share_with_bound(const Timeline* timeline, Query* query, int first, double end) except -1 nogil

# Narrow the query to nodes on which up to so many members would delay no counted reservation, and no floating one.
# The first returns whether it had to leave out a node that might have been better than one that it took.
cdef int spare_counted(Timeline* timeline, Query* query, double start, double end, int64_t members) except -1 nogil
cdef int spare_floating(const Timeline* timeline, Query* query, double end) except -1 nogil

# For a job that starts now.
cdef bint meets_floating(const Timeline* timeline, const Request* request, double end) noexcept nogil
cdef int is_harmless(Timeline* timeline, const Plan* plan, double end) except -1 nogil

# The nodes that would be of use to a counted or floating reservation that begins before `end`.
cdef uint64_t* contested_nodes(Timeline* timeline, double end) except NULL nogil
