"""The end of a journal's file."""

from libc.errno cimport EFBIG, EINTR, errno
from libc.stdlib cimport free
from libc.string cimport memcpy
from posix.unistd cimport close, fsync, ftruncate, getpid, pwrite

from gangsched._core.support.memory cimport reserve, zeroed

cdef uint32_t remainders[256]


cdef void fill_remainders() noexcept:
    cdef uint32_t byte, value
    for byte in range(256):
        value = byte
        for _bit in range(8):
            value = value >> 1 ^ (0xedb88320U if value & 1 else 0)
        remainders[byte] = value


fill_remainders()


cdef uint32_t checksum(const uint8_t* data, size_t length) noexcept nogil:
    """The CRC-32 that zlib has."""
    cdef uint32_t value = 0xffffffffU
    cdef size_t i
    for i in range(length):
        value = remainders[<uint8_t>value ^ data[i]] ^ value >> 8
    return ~value


cdef void detach(State* state) noexcept nogil:
    cdef Journal* journal = <Journal*>state.journal
    close(journal.file)
    journal.file, journal.table, state.journal = -1, NULL, NULL


cdef int refuse(const char* reason) except -1 with gil:
    raise RuntimeError(reason.decode())


cdef int compact(Journal* journal) except -1 with gil:
    (<object>journal.keeper).compact(journal.stale)
    return 0


cdef int make_ready(State* state, const void* table) except -1 nogil:
    cdef Journal* journal = <Journal*>state.journal
    if journal.table == NULL:
        detach(state)
        return False
    if journal.muted:
        return False
    if table != NULL and table != journal.table:
        return refuse("another scheduler keeps a journal of this cluster, so only that one may change it")
    if journal.process != getpid():
        return refuse("this process was forked from the one that keeps the journal: call close() to go on without it")
    journal.error = 0
    if needs_keeper(state):
        compact(journal)
    return True


cdef int begin(Journal* journal, uint8_t kind) except -1 nogil:
    journal.length = HEAD
    return put(journal, &kind, 1)


cdef int put(Journal* journal, const void* data, size_t length) except -1 nogil:
    reserve(&journal.record, &journal.capacity, journal.length + length + TAIL, 1)
    if length:
        memcpy(journal.record + journal.length, data, length)
    journal.length += length
    return 0


cdef int raise_error(Journal* journal) except -1 with gil:
    raise (<object>journal.keeper).error(journal.error)


cdef void give_back(Journal* journal) noexcept nogil:
    journal.stale = ftruncate(journal.file, journal.end) != 0


cdef int write_at_end(Journal* journal, const uint8_t* data, bint sync) noexcept nogil:
    """Returns the errno."""
    cdef Py_ssize_t more, done = 0, length = journal.length + TAIL
    if length >= <int64_t>1 << 32:
        return EFBIG
    while done < length:
        more = pwrite(journal.file, data + done, length - done, journal.end + done)
        if more < 0 and errno != EINTR:
            return errno
        done += max(more, 0)
    return errno if sync and fsync(journal.file) else 0


cdef int take_room(Journal* journal) except -1 nogil:
    cdef uint8_t* zeros = <uint8_t*>zeroed(journal.length + TAIL)
    journal.error, journal.stale = write_at_end(journal, zeros, False), True
    free(zeros)
    if journal.error:
        give_back(journal)
        return raise_error(journal)
    return 0


cdef int append(Journal* journal) except -1 nogil:
    cdef uint32_t length = journal.length - HEAD
    cdef uint32_t sums[2]
    cdef bint is_made = journal.stale  # After `take_room`.
    sums[0], sums[1] = checksum(<uint8_t*>&length, 4), checksum(journal.record + HEAD, length)
    memcpy(journal.record, &length, 4)
    memcpy(journal.record + 4, &sums[0], 4)
    memcpy(journal.record + journal.length, &sums[1], 4)
    journal.error = write_at_end(journal, journal.record, journal.sync)
    if journal.error:
        give_back(journal)
        journal.stale |= is_made
        return raise_error(journal)
    journal.end, journal.stale = journal.end + journal.length + TAIL, True
    return 0
