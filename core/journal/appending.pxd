# The end of a journal's file. docs/reference/journal.md has the format.
#
# A change is written first and made afterwards, so a write that fails has changed nothing. A pass is the other way
# round, since it can be undone. All of it happens under the cluster's lock:
#
#     if is_journaled(state, table):   # This may compact the file, so nothing may be half done.
#         begin(), put() ..., append()
#     the change
#     applied(state)
#
# If `applied` is not reached, the file may not describe the state. It is then written anew before the next change.

from libc.stdint cimport int64_t, uint32_t, uint8_t

from gangsched._core.cluster.state cimport State

cdef enum:
    HEAD = 8  # A record's length, and the checksum of that.
    TAIL = 4  # The checksum of the rest.

ctypedef struct Journal:
    int file  # Or -1.
    bint sync
    bint stale
    bint muted  # While a call that is recorded as a whole makes its changes.
    int error  # The errno of the last write, for a thread that cannot keep an exception.
    int64_t end
    int64_t due  # The size at which it is compacted.
    int process
    void* table  # Its scheduler's, or NULL once that is gone.
    void* keeper  # Its Python half.
    uint8_t* record
    Py_ssize_t length, capacity

cdef uint32_t checksum(const uint8_t* data, size_t length) noexcept nogil
cdef int make_ready(State* state, const void* table) except -1 nogil
cdef void detach(State* state) noexcept nogil

cdef inline int is_journaled(State* state, const void* table) except -1 nogil:
    """`table` is that of the scheduler that makes the change, or NULL for a change to the cluster."""
    return state.journal != NULL and make_ready(state, table)

cdef inline bint needs_keeper(const State* state) noexcept nogil:
    """Whether `is_journaled` will take the GIL."""
    cdef const Journal* journal = <Journal*>state.journal
    return journal != NULL and (journal.stale or journal.end >= journal.due)

cdef inline void applied(State* state) noexcept nogil:
    if state.journal != NULL and not (<Journal*>state.journal).muted:
        (<Journal*>state.journal).stale = False

cdef int begin(Journal* journal, uint8_t kind) except -1 nogil
cdef int put(Journal* journal, const void* data, size_t length) except -1 nogil
cdef int append(Journal* journal) except -1 nogil

# For a change that may yet be refused: as many zeros as the record has bytes take its room on the disk. Then comes
# either `append` or `give_back`.
cdef int take_room(Journal* journal) except -1 nogil
cdef void give_back(Journal* journal) noexcept nogil
