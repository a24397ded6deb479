# Jobs' slots by their integer names, for the C API: a hash table whose chains run through the slots.

from libc.stdint cimport int64_t, uint64_t

ctypedef struct Name:
    int64_t id
    int next  # A slot plus one, or 0.
    void* gang  # Its handle, until Python has been told of the job.

ctypedef struct JobIds:
    Name* names  # By slot.
    Py_ssize_t capacity
    int* heads
    uint64_t buckets  # A power of two, and no less than `capacity`; or 0.

# Or -1.
cdef int slot_named(const JobIds* ids, int64_t id) noexcept nogil

# After this, `add_id` works for so many slots.
cdef int make_room(JobIds* ids, Py_ssize_t slots) except -1 nogil
cdef void add_id(JobIds* ids, int slot, int64_t id, void* gang) noexcept nogil
cdef void remove_id(JobIds* ids, int slot) noexcept nogil

# Leaves it empty, and fit to use again.
cdef void free_job_ids(JobIds* ids) noexcept nogil
