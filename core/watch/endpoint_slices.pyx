"""How the Endpoints and EndpointSlice controllers turn changes into writes."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free, qsort

from gangsched._core.bitmap.simd.kernels cimport clear_bit, has_bit, lowest_bit, set_bit, words_for
from gangsched._core.support.memory cimport reserve, zeroed


cdef int packing_init(Packing* packing, int endpoints, int limit, bint sliced) except -1 nogil:
    cdef int words = words_for(endpoints)  # There are never more slices than endpoints.
    packing.limit = limit
    packing.sliced = sliced
    packing.endpoints = <Endpoint*>zeroed(endpoints * sizeof(Endpoint))
    packing.used = <uint64_t*>zeroed(3 * words * sizeof(uint64_t))
    packing.roomy = packing.used + words
    packing.changed = packing.roomy + words
    return 0


cdef void packing_free(Packing* packing) noexcept nogil:
    free(packing.endpoints)
    free(packing.queue)
    free(packing.slices)
    free(packing.used)
    free(packing.order)


cdef Objects packing_objects(const Packing* packing) noexcept nogil:
    cdef Objects objects
    objects.count = max(packing.live, 1)  # A service without endpoints keeps an empty object.
    objects.endpoints = packing.written if packing.sliced else min(packing.written, packing.limit)
    return objects


cdef inline void send(Objects* writes, int endpoints) noexcept nogil:
    writes.count += 1
    writes.endpoints += endpoints


cdef inline void drop(Packing* packing, int index, bint terminating, Objects* writes) noexcept nogil:
    cdef Slice* held = &packing.slices[index]
    if terminating and held.fill == held.written:
        send(writes, held.written)
    held.fill -= 1


cdef inline bint update_in_place(Packing* packing, bint terminating, Objects* writes) noexcept nogil:
    """Drops and updates endpoints, and leaves only new ones in the queue. Returns whether any differed."""
    cdef Py_ssize_t i, new = 0
    cdef Endpoint* endpoint
    cdef int flags
    cdef bint differed = False
    for i in range(packing.queued):
        endpoint = &packing.endpoints[packing.queue[i]]
        flags = endpoint.flags
        if flags & WRITTEN and (flags & LEFT or (not flags & UNREADY) != (not flags & WRITTEN_UNREADY)):
            differed = True
            if packing.sliced and not has_bit(packing.changed, endpoint.slice):
                set_bit(packing.changed, endpoint.slice)
                packing.order[packing.ordered] = endpoint.slice
                packing.ordered += 1
            if flags & LEFT:
                flags &= ~WRITTEN
                packing.written -= 1
                if packing.sliced:
                    drop(packing, endpoint.slice, terminating, writes)
        if flags & PRESENT and not flags & WRITTEN:
            packing.queue[new] = packing.queue[i]
            new += 1
        if flags & UNREADY:
            endpoint.flags = PRESENT | UNREADY | WRITTEN | WRITTEN_UNREADY
        else:
            endpoint.flags = PRESENT | WRITTEN if flags & PRESENT else 0
    packing.queued = new
    packing.written += new
    return differed or new > 0


cdef int rising(const void* a, const void* b) noexcept nogil:
    cdef int64_t left = (<const int64_t*>a)[0], right = (<const int64_t*>b)[0]
    return (left > right) - (left < right)


cdef inline int order_changed(Packing* packing) noexcept nogil:
    """Lists the changed slices, fullest first, in the low halves of `order`. Returns their count."""
    cdef int at, index, count = packing.ordered
    packing.ordered = 0
    for at in range(count):
        index = packing.order[at]
        clear_bit(packing.changed, index)
        clear_bit(packing.roomy, index)
        packing.order[at] = <int64_t>(packing.limit - packing.slices[index].fill) << 32 | index
    if count > 1:
        qsort(packing.order, count, sizeof(int64_t), rising)
    return count


cdef inline int top_up(Packing* packing, int index, int placed, Objects* writes) noexcept nogil:
    """Fills a slice from the queue, starting at `placed`, and writes it. Returns the new `placed`."""
    cdef Slice* held = &packing.slices[index]
    while placed < packing.queued and held.fill < packing.limit:
        packing.endpoints[packing.queue[placed]].slice = index
        held.fill += 1
        placed += 1
    if held.fill < packing.limit:
        set_bit(packing.roomy, index)
    else:
        clear_bit(packing.roomy, index)
    held.written = held.fill
    send(writes, held.fill)
    return placed


cdef inline int tightest(const Packing* packing, int wanted) noexcept nogil:
    """The slice that so many more endpoints leave fullest, or -1 if none holds them all."""
    cdef int word, index, fill, best = -1, best_fill = 0, most = packing.limit - wanted
    cdef uint64_t bits
    if most <= 0:
        return -1
    for word in range((packing.span + 63) >> 6):
        bits = packing.roomy[word]
        while bits:
            index = word * 64 + lowest_bit(bits)
            bits &= bits - 1
            fill = packing.slices[index].fill
            if fill == most:
                return index
            if best_fill < fill < most:
                best, best_fill = index, fill
    return best


cdef int create(Packing* packing) noexcept nogil:
    cdef int word = 0
    while ~packing.used[word] == 0:
        word += 1
    cdef int index = word * 64 + lowest_bit(~packing.used[word])
    set_bit(packing.used, index)
    packing.span = max(packing.span, index + 1)
    packing.live += 1
    return index


cdef void delete(Packing* packing, int index, bint placeholder, Objects* writes) noexcept nogil:
    """The event of a deletion carries the object as it last was."""
    send(writes, 0 if placeholder else packing.slices[index].written)
    packing.slices[index].written = 0
    clear_bit(packing.used, index)
    packing.live -= 1


cdef inline void pack(Packing* packing, Objects* writes) noexcept nogil:
    cdef int index, at = 0, placed = 0, changed = order_changed(packing)
    while at < changed and packing.slices[<int32_t>packing.order[at]].fill > 0:
        placed = top_up(packing, <int32_t>packing.order[at], placed, writes)
        at += 1
    # What is left of `order` was emptied. If endpoints remain, only untouched slices have room.
    while placed < packing.queued:
        index = tightest(packing, packing.queued - placed)
        if index < 0 and at < changed:  # A create and a delete merge into one update.
            index = <int32_t>packing.order[at]
            at += 1
        placed = top_up(packing, index if index >= 0 else create(packing), placed, writes)
    while at < changed:
        delete(packing, <int32_t>packing.order[at], packing.live == 1, writes)
        at += 1


cdef int packing_sync(Packing* packing, bint terminating, Objects* writes) except -1 nogil:
    writes.count = writes.endpoints = 0
    if packing.sliced:
        reserve(&packing.slices, &packing.slice_capacity, packing.span + packing.queued, sizeof(Slice))
        reserve(&packing.order, &packing.order_capacity, packing.span, sizeof(int64_t))
    if update_in_place(packing, terminating, writes):
        if packing.sliced:
            pack(packing, writes)
        else:
            writes[0] = packing_objects(packing)
    packing.queued = 0
    return 0
