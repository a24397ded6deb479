# Finds nodes for any request.

from libc.stdint cimport int64_t, uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Allocation, Availability, Plan, State
from gangsched._core.placement.query cimport Policy, Query

# FITS, NO or UNKNOWN. The plan is in the arena.
cdef int plan(Query* query, Plan* out) except -1 nogil

# The same for the gang's minimum, leaving nothing in the arena.
cdef int fits(State* state, Request* request, const Availability* availability) except -1 nogil
cdef int fits_among(
    State* state, Request* request, const Availability* availability, const uint64_t* allowed
) except -1 nogil

# The same if nothing ran.
cdef int possible(State* state, Request* request) except -1 nogil

# The most members that the live room has for it, up to its size.
cdef int64_t members_that_fit(State* state, Request* request) except -1 nogil

# Plans and commits. `out` is a reference to the allocation, or NULL if the gang does not fit.
cdef int place(State* state, Request* request, Policy* policy, Allocation** out) except -1 nogil
