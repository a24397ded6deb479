"""Jobs' slots by their integer names."""

from libc.stdlib cimport free

from gangsched._core.cluster.state cimport next_random
from gangsched._core.support.memory cimport reserve, zeroed


cdef int* link_to(const JobIds* ids, int64_t id) noexcept nogil:
    """The link that leads to the name, or else the end of its chain."""
    cdef uint64_t seed = id
    cdef int* link = &ids.heads[next_random(&seed) & (ids.buckets - 1)]
    while link[0] and ids.names[link[0] - 1].id != id:
        link = &ids.names[link[0] - 1].next
    return link


cdef int slot_named(const JobIds* ids, int64_t id) noexcept nogil:
    return link_to(ids, id)[0] - 1 if ids.buckets else -1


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
            add_id(ids, slot, ids.names[slot].id, ids.names[slot].gang)
    free(old)
    return 0


cdef void add_id(JobIds* ids, int slot, int64_t id, void* gang) noexcept nogil:
    ids.names[slot] = Name(id, 0, gang)
    link_to(ids, id)[0] = slot + 1


cdef void remove_id(JobIds* ids, int slot) noexcept nogil:
    link_to(ids, ids.names[slot].id)[0] = ids.names[slot].next
    ids.names[slot].gang = NULL


cdef void free_job_ids(JobIds* ids) noexcept nogil:
    free(ids.names)
    free(ids.heads)
    ids[0] = JobIds(NULL, 0, NULL, 0)
