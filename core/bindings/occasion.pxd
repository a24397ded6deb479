# What a policy in Python may ask about its query. It can be asked only while the policy is being called.

cimport cython

from gangsched._core.placement.query cimport Query


@cython.final
cdef class Occasion:
    cdef const Query* query  # Or NULL, once the call is over.

# By node. Outside a scheduler, that is 0 for an idle node and infinite for any other.
cdef double* free_times(const Query* query) except NULL nogil

# What a share could have of each device of each of the nodes, as a part of one.
cdef void read_free_devices(
    const Query* query, int resource, const long long* nodes, Py_ssize_t count, int width, double* out
) noexcept nogil
