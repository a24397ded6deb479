/* What the forms of the kernels share. Each form inlines these under its own instruction set. */
#ifndef GANGSCHED_KERNELS_COMMON_H
#define GANGSCHED_KERNELS_COMMON_H

#include "kernels.h"

#define GS_INLINE static inline __attribute__((always_inline))

extern const gs_kernels gs_scalar, gs_avx2, gs_avx512, gs_neon;

int gs_scalar_indices(const uint64_t *a, int words, int32_t *out);
void gs_scalar_limit_room(int32_t *room, const int32_t *nodes, int n, const int64_t *column, int64_t need);

/* Slightly under 1 / need, so that a quotient below 2^31 comes out right or one short, never over. */
GS_INLINE double gs_reciprocal(int64_t need) { return (1.0 - 0x1p-48) / (double)need; }

/* The lowest k bits of `bits`, which has more than k. */
GS_INLINE uint64_t gs_lowest(uint64_t bits, int k) {
    int cut = 0;
    for (int step = 32; step; step >>= 1)
        cut += __builtin_popcountll(bits & ((UINT64_C(1) << (cut + step)) - 1)) <= k ? step : 0;
    return bits & ((UINT64_C(1) << cut) - 1);
}

/* `at_least` for one word, a bit at a time. */
GS_INLINE uint64_t gs_at_least(uint64_t bits, const int64_t *column, int64_t need) {
    uint64_t kept = 0;
    for (; bits; bits &= bits - 1) kept |= bits & -bits & -(uint64_t)(column[__builtin_ctzll(bits)] >= need);
    return kept;
}

/* `take`, given a form's way to find the non-empty words of a block. Finding those of 64 words with no
 * branch, then visiting only them, leaves one hard branch for the call in place of one for each word. */
GS_INLINE int gs_take(const uint64_t *a, const uint64_t *b, int words, int k, gs_piece *out, int *pieces,
                      unsigned (*occupied)(const uint64_t *, const uint64_t *),
                      uint64_t (*lowest)(uint64_t, int)) {
    int left = k, n = 0;
    for (int base = 0; base < words; base += 64) {
        uint64_t found = 0;
        if (words - base >= 64) {
#pragma GCC unroll 8
            for (int i = 0; i < 64; i += GS_BLOCK)
                found |= (uint64_t)occupied(a + base + i, b + base + i) << i;
        } else {
            for (int i = 0; i < words - base; i += GS_BLOCK)
                found |= (uint64_t)occupied(a + base + i, b + base + i) << i;
        }
        for (; found; found &= found - 1) {
            int word = base + __builtin_ctzll(found);
            uint64_t bits = a[word] & b[word];
            int count = __builtin_popcountll(bits);
            if (count >= left) {
                out[n] = (gs_piece){count == left ? bits : lowest(bits, left), (uint16_t)word, 0, 0, 0};
                *pieces = n + 1;
                return k;
            }
            out[n++] = (gs_piece){bits, (uint16_t)word, 0, 0, 0};
            left -= count;
        }
    }
    *pieces = n;
    return k - left;
}

/* `changed` over vectors of `bytes` bytes, given a form's way to tell that one has any bit. */
#define GS_CHANGED(bytes, any)                                                                    \
    typedef uint64_t vector __attribute__((vector_size(bytes), aligned(8), may_alias));           \
    int n = 0;                                                                                    \
    for (int i = 0; i < words; i += (bytes) / 8) {                                                \
        vector now = (*(const vector *)(a + i) | *(const vector *)(b + i)) & *(const vector *)(c + i); \
        vector differs = (now ^ *(const vector *)(before + i)) | *(const vector *)(forced + i);   \
        if (!(any)) continue;                                                                     \
        for (int lane = 0; lane < (bytes) / 8; lane++) {                                          \
            out[n] = i + lane;                                                                    \
            n += differs[lane] != 0;                                                              \
        }                                                                                         \
    }                                                                                             \
    return n;

/* `combine` over vectors of `bytes` bytes. */
#define GS_COMBINE(bytes)                                                                  \
    typedef uint64_t vector __attribute__((vector_size(bytes), aligned(8), may_alias));    \
    vector *z = (vector *)out;                                                             \
    const vector *x = (const vector *)a, *y = (const vector *)b;                           \
    int n = words / ((bytes) / 8);                                                         \
    switch (op) {                                                                          \
    case GS_AND: for (int i = 0; i < n; i++) z[i] = x[i] & y[i]; break;                    \
    case GS_OR: for (int i = 0; i < n; i++) z[i] = x[i] | y[i]; break;                     \
    case GS_XOR: for (int i = 0; i < n; i++) z[i] = x[i] ^ y[i]; break;                    \
    case GS_ANDNOT: for (int i = 0; i < n; i++) z[i] = x[i] & ~y[i]; break;                \
    }

#endif
