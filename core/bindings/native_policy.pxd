# Policies that are native functions. gangsched.h describes the view that those of the second signature get.

from libc.stdint cimport int32_t

from gangsched._core.placement.query cimport Query

ctypedef struct Native:
    void* function
    void* user_data
    bint takes_view

# From a scipy.LowLevelCallable.
cdef Native native_of(policy) except *

# `cluster` is the query's, as Python has it.
cdef int ask_native(
    const Native* native, void* cluster, const Query* query, const int32_t* nodes, int count, double* out
) except -1 nogil
