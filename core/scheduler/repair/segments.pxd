# A placement in the segments by which it can shrink: segments, or single members if it has none.

from libc.stdint cimport int64_t, uint64_t

from gangsched._core.cluster.request cimport Request
from gangsched._core.cluster.state cimport Plan, State

# A segment is WHOLE, or PART of a segment whose other members are LOST. FIXED and KEPT are for callers to set.
ctypedef enum Fate:
    WHOLE = 1
    PART = 2
    LOST = 4
    FIXED = 8
    KEPT = 16

ctypedef struct Segment:
    Plan plan
    int role
    int node  # Any one of its nodes.
    Fate fate

ctypedef struct Segments:
    Segment* segments
    Py_ssize_t count
    Py_ssize_t pieces

# `lost` may be NULL. The segments go role by role, and are in the arena.
cdef int split(
    State* state, const Request* request, const Plan* plan, const uint64_t* lost, Segments* out
) except -1 nogil

# The segments whose fate is among `fates`, and then `more` unless that is NULL, as one plan.
cdef int join(
    State* state, const Request* request, const Segments* segments, int fates, const Plan* more, Plan* out
) except -1 nogil

cdef int64_t members_of(const Segments* segments, int role, int fates) noexcept nogil
