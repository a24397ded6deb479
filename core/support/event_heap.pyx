"""A heap of events."""

from gangsched._core.support.memory cimport reserve


cdef inline bint earlier(const Event* a, const Event* b) noexcept nogil:
    return (a.time < b.time) | ((a.time == b.time) & (a.serial < b.serial))


cdef int push(EventHeap* heap, double time, int64_t subject) except -1 nogil:
    reserve(&heap.events, &heap.capacity, heap.count + 1, sizeof(Event))
    cdef Event event = Event(time, heap.serial, subject)
    cdef Event* events = heap.events
    cdef size_t at = heap.count
    heap.count += 1
    heap.serial += 1
    while at and earlier(&event, &events[(at - 1) // 2]):
        events[at] = events[(at - 1) // 2]
        at = (at - 1) // 2
    events[at] = event
    return 0


cdef Event pop(EventHeap* heap) noexcept nogil:
    cdef Event* events = heap.events
    cdef Event first = events[0]
    cdef Py_ssize_t at = 0, child = 1, count = heap.count - 1
    heap.count = count
    while child < count:
        child += earlier(&events[child + 1], &events[child])
        if not earlier(&events[child], &events[count]):
            break
        events[at] = events[child]
        at, child = child, 2 * child + 1
    events[at] = events[count]
    return first
