"""Allocation for the core."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport calloc, malloc, realloc
from libc.string cimport memset

cdef Py_ssize_t failing_in = 0


def fail_allocation(Py_ssize_t nth):
    """For tests: makes the nth allocation from now fail, or none with 0. Returns the count that was left."""
    global failing_in
    left, failing_in = failing_in, nth
    return left


cdef inline bint refused() noexcept nogil:
    global failing_in
    if failing_in == 0:
        return False
    failing_in -= 1
    return failing_in == 0


cdef void* out_of_memory(size_t size) except NULL with gil:
    raise MemoryError(f"gangsched could not allocate {size} bytes")


cdef void* allocate(size_t size) except NULL nogil:
    cdef void* block = NULL if refused() else malloc(size or 1)
    return block if block != NULL else out_of_memory(size)


cdef void* zeroed(size_t size) except NULL nogil:
    cdef void* block = NULL if refused() else calloc(size or 1, 1)
    return block if block != NULL else out_of_memory(size)


cdef int enlarge(void* array, Py_ssize_t* capacity, Py_ssize_t wanted, size_t item) except -1 nogil:
    cdef Py_ssize_t items = max(wanted, capacity[0] + capacity[0] // 2, 8)
    cdef char* block = NULL if refused() else <char*>realloc((<void**>array)[0], items * item)
    if block == NULL:
        out_of_memory(items * item)
    memset(block + capacity[0] * item, 0, (items - capacity[0]) * item)
    (<void**>array)[0] = block
    capacity[0] = items
    return 0


cdef void* data_of(object array, size_t item, Py_ssize_t count) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* data = view.buf
    cdef bint suits = <size_t>view.itemsize == item and view.len >= count * <Py_ssize_t>item
    PyBuffer_Release(&view)
    if not suits:
        raise ValueError(f"the core needs an array of {count} items of {item} bytes")
    return data
