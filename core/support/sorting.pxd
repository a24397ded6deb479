# Putting lists of indices in order. Every sort is stable, so ties stay with the lowest index.

from libc.stdint cimport int32_t, int64_t

from gangsched._core.support.arena cimport Arena

# By falling `fit`, then rising `room`.
cdef int by_fit(Arena* arena, int32_t* ids, int count, const int64_t* fit, const int64_t* room) except -1 nogil

# By falling score.
cdef int by_score(Arena* arena, int32_t* ids, int count, const double* scores) except -1 nogil

# By rising key. It takes a pass for each byte in which the keys differ.
cdef int by_key(Arena* arena, int32_t* ids, int count, const int64_t* keys) except -1 nogil

# Keeps the k < count of highest score, in the order that they had.
cdef int keep_best(Arena* arena, int32_t* ids, int count, const double* scores, int k) except -1 nogil
