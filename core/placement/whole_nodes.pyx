"""Finds the lowest idle nodes of a large cluster without reading its full stretches."""

from gangsched._core.cluster.state cimport STRETCH


cdef int take_by_stretch(State* state, NodeFilter* nodes, int most, Piece* out, int* pieces) noexcept nogil:
    cdef const uint64_t* bits = usable(state, nodes)
    cdef int i, stretch, first, found, count = 0, left = most
    for stretch in range((state.words + STRETCH - 1) // STRETCH):
        if nodes.barren[stretch] >= state.reopened[stretch]:
            continue
        first = stretch * STRETCH
        left -= kernels.take(
            bits + first, state.availability.idle + first, min(
                <int>STRETCH, state.words - first
            ), left, out + count, &found
        )
        if not found:
            nodes.barren[stretch] = state.openings
        for i in range(count, count + found):
            out[i].word += first
        count += found
        if not left:
            break
    pieces[0] = count
    return most - left
