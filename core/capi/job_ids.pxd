# Jobs' slots by their names, for the C API: a hash table whose chains run through the slots.
#
# The names are all integers, or for libgangsched all text. The id of a text is its hash.

from libc.stdint cimport int64_t, uint64_t

ctypedef struct Name:
    int64_t id
    int next  # A slot plus one, or 0.
    void* gang  # Its handle, until Python has been told of the job.
    char* text  # Its own, or NULL.

ctypedef struct JobIds:
    Name* names  # By slot.
    Py_ssize_t capacity
    int* heads
    uint64_t buckets  # A power of two, and no less than `capacity`; or 0.

cdef int64_t id_of(const char* text) noexcept nogil
cdef char* own_copy(const char* text) except NULL nogil

# Or -1.
cdef int slot_named(const JobIds* ids, int64_t id, const char* text) noexcept nogil

# After this, `add_id` works for so many slots.
cdef int make_room(JobIds* ids, Py_ssize_t slots) except -1 nogil
cdef void add_id(JobIds* ids, int slot, int64_t id, char* text, void* gang) noexcept nogil  # It takes the text over.
cdef void remove_id(JobIds* ids, int slot) noexcept nogil

# Leaves it empty, and fit to use again.
cdef void free_job_ids(JobIds* ids) noexcept nogil
