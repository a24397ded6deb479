# How many domains of one level some nodes lie in, and how many would do for so many nodes.

from libc.stdint cimport int32_t, int64_t, uint64_t

from gangsched._core.bitmap.simd.kernels cimport Piece, lowest_bit

ctypedef struct Domains:
    const int32_t* of_node
    const uint64_t* mates  # By node: those of its word that are in its domain.
    const int32_t* needed  # By a number of nodes, up to `nodes`: the fewest domains that hold so many.
    int nodes
    int64_t* seen  # By domain: the last count that met it.
    int64_t counts

cdef inline int domains_spanned(Domains* domains, const Piece* pieces, Py_ssize_t count) noexcept nogil:
    cdef const Piece* piece
    cdef uint64_t bits
    cdef int node, spanned = 0
    domains.counts += 1
    for piece in pieces[:count]:
        bits = piece.bits
        while bits:
            node = piece.word * 64 + lowest_bit(bits)
            spanned += domains.seen[domains.of_node[node]] != domains.counts
            domains.seen[domains.of_node[node]] = domains.counts
            bits &= ~domains.mates[node]
    return spanned

cdef inline int domains_needed(const Domains* domains, int64_t nodes) noexcept nogil:
    return domains.needed[min(nodes, domains.nodes)]
