"""Jobs' slots by their names."""

from libc.stdlib cimport free
from libc.string cimport strcmp, strcpy, strlen

from gangsched._core.cluster.state cimport next_random
from gangsched._core.support.memory cimport allocate, reserve, zeroed


cdef int64_t id_of(const char* text) noexcept nogil:
    """FNV-1a."""
    cdef uint64_t id = 0xcbf29ce484222325ULL
    while text[0]:
        id, text = (id ^ <unsigned char>text[0]) * 0x100000001b3ULL, text + 1
    return id


cdef char* own_copy(const char* text) except NULL nogil:
    return strcpy(<char*>allocate(strlen(text) + 1), text)


cdef int* link_to(const JobIds* ids, int64_t id, const char* text) noexcept nogil:
    """The link that leads to the name, or else the end of its chain."""
    cdef uint64_t seed = id
    cdef int* link = &ids.heads[next_random(&seed) & (ids.buckets - 1)]
    while link[0] and (ids.names[link[0] - 1].id != id or (text and strcmp(ids.names[link[0] - 1].text, text))):
        link = &ids.names[link[0] - 1].next
    return link


cdef int slot_named(const JobIds* ids, int64_t id, const char* text) noexcept nogil:
    return link_to(ids, id, text)[0] - 1 if ids.buckets else -1


cdef int make_room(JobIds* ids, Py_ssize_t slots) except -1 nogil:
    cdef uint64_t bucket, old_buckets = ids.buckets, buckets = 16
    cdef int* old = ids.heads
    cdef int slot, following
    reserve(&ids.names, &ids.capacity, slots, sizeof(Name))
    if <uint64_t>ids.capacity <= old_buckets:
        return 0
    while buckets < <uint64_t>ids.capacity:
        buckets *= 2
    ids.heads = <int*>zeroed(buckets * sizeof(int))
    ids.buckets = buckets
    for bucket in range(old_buckets):
        following = old[bucket]
        while following:
            slot, following = following - 1, ids.names[following - 1].next
            add_id(ids, slot, ids.names[slot].id, ids.names[slot].text, ids.names[slot].gang)
    free(old)
    return 0


cdef void add_id(JobIds* ids, int slot, int64_t id, char* text, void* gang) noexcept nogil:
    ids.names[slot] = Name(id, 0, gang, text)
    link_to(ids, id, text)[0] = slot + 1


cdef void remove_id(JobIds* ids, int slot) noexcept nogil:
    link_to(ids, ids.names[slot].id, ids.names[slot].text)[0] = ids.names[slot].next
    free(ids.names[slot].text)
    ids.names[slot].gang, ids.names[slot].text = NULL, NULL


cdef void free_job_ids(JobIds* ids) noexcept nogil:
    cdef Py_ssize_t slot
    for slot in range(ids.capacity):
        free(ids.names[slot].text)
    free(ids.names)
    free(ids.heads)
    ids[0] = JobIds(NULL, 0, NULL, 0)
