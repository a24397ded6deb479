# An immutable set of node indices. Its bitmap has no empty block at the end, but at least one block,
# so equal sets have equal bitmaps.

cimport cython
from libc.stdint cimport uint64_t

from gangsched._core.bitmap.simd.kernels cimport Piece


@cython.final
cdef class NodeSet:
    cdef uint64_t* bits
    cdef int words
    cdef int size

cdef NodeSet nodeset_of_bits(const uint64_t* bits, int words)
cdef NodeSet nodeset_of_pieces(const Piece* pieces, Py_ssize_t count)

# Writes the set as a bitmap of `words` words, leaving out whatever lies beyond them.
cdef void copy_bits(NodeSet nodes, uint64_t* out, int words) noexcept
