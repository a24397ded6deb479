# Allocation that raises MemoryError, with or without the GIL, and access to arrays from Python.
# Code allocates all that it needs before it changes anything, so a failure leaves things whole.

cdef void* allocate(size_t size) except NULL nogil
cdef void* zeroed(size_t size) except NULL nogil

# Moves the array at `*array` to hold at least `wanted` items. The new items are zero.
cdef int enlarge(void* array, Py_ssize_t* capacity, Py_ssize_t wanted, size_t item) except -1 nogil

cdef inline int reserve(void* array, Py_ssize_t* capacity, Py_ssize_t wanted, size_t item) except -1 nogil:
    return enlarge(array, capacity, wanted, item) if wanted > capacity[0] else 0

# The data of a contiguous array of at least `count` items of `item` bytes. The caller keeps it alive.
cdef void* data_of(object array, size_t item, Py_ssize_t count) except? NULL
