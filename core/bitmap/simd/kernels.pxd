# Bitmaps and the kernels over them. kernels.h states what each kernel does.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

cdef extern from "kernels.h" nogil:
    ctypedef struct Piece "gs_piece":
        uint64_t bits
        uint16_t word
        uint16_t role
        uint16_t device
        int32_t each

    ctypedef enum Op "gs_op":
        AND "GS_AND"
        OR "GS_OR"
        XOR "GS_XOR"
        ANDNOT "GS_ANDNOT"

    ctypedef struct Kernels "gs_kernels":
        const char* name
        int (*count)(const uint64_t*, const uint64_t*, int) noexcept nogil
        void (*combine)(Op, uint64_t*, const uint64_t*, const uint64_t*, int) noexcept nogil
        int (*take)(const uint64_t*, const uint64_t*, int, int, Piece*, int*) noexcept nogil
        int (*indices)(const uint64_t*, int, int32_t*) noexcept nogil
        void (*at_least)(uint64_t*, const int64_t*, int64_t, int) noexcept nogil
        void (*limit_room)(int32_t*, const int32_t*, int, const int64_t*, int64_t) noexcept nogil
        int (*changed)(
            const uint64_t*, const uint64_t*, const uint64_t*, const uint64_t*, const uint64_t*, int, int32_t*
        ) noexcept nogil
        uint64_t (*below)(const int32_t*, int32_t) noexcept nogil

    int popcount "__builtin_popcountll"(uint64_t)
    int lowest_bit "__builtin_ctzll"(uint64_t)

cdef enum:
    MAX_NODES = 4194304  # A piece names its word in 16 bits.
    SPARE_INDICES = 16  # What `indices` may write past its last result.

# The form in use, chosen once on import.
cdef Kernels kernels

cdef inline int words_for(int nodes) noexcept nogil:
    """Whole blocks, and at least one. Bits past the last node are always clear."""
    return 8 if nodes <= 0 else (nodes + 511) // 512 * 8

cdef inline bint has_bit(const uint64_t* bits, int i) noexcept nogil:
    return bits[i >> 6] >> (i & 63) & 1

cdef inline void set_bit(uint64_t* bits, int i) noexcept nogil:
    bits[i >> 6] |= <uint64_t>1 << (i & 63)

cdef inline void clear_bit(uint64_t* bits, int i) noexcept nogil:
    bits[i >> 6] &= ~(<uint64_t>1 << (i & 63))

cdef inline uint64_t lowest_bits(uint64_t bits, int count) noexcept nogil:
    cdef uint64_t rest = bits
    while count:
        rest, count = rest & (rest - 1), count - 1
    return bits ^ rest
