/* The kernels in AVX2. It can neither compress nor convert 64-bit lanes, so two kernels stay scalar. */
#include "kernels_common.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define LOAD(p) _mm256_loadu_si256((const __m256i *)(p))
#define SIGNS(v) ((unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(v)))

/* Looks the count of each half byte up in a register. */
TARGET static int count(const uint64_t *a, const uint64_t *b, int words) {
    const __m256i table = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i nibble = _mm256_set1_epi8(15), zero = _mm256_setzero_si256();
    __m256i total = zero;
    for (int i = 0; i < words; i += 4) {
        __m256i both = LOAD(a + i) & LOAD(b + i);
        __m256i low = _mm256_shuffle_epi8(table, both & nibble);
        __m256i high = _mm256_shuffle_epi8(table, _mm256_srli_epi16(both, 4) & nibble);
        total = _mm256_add_epi64(total, _mm256_sad_epu8(_mm256_add_epi8(low, high), zero));
    }
    return (int)(total[0] + total[1] + total[2] + total[3]);
}

TARGET static void combine(gs_op op, uint64_t *out, const uint64_t *a, const uint64_t *b, int words) {
    GS_COMBINE(32)
}

TARGET GS_INLINE unsigned occupied(const uint64_t *a, const uint64_t *b) {
    const __m256i zero = _mm256_setzero_si256();
    unsigned low = SIGNS(_mm256_cmpeq_epi64(LOAD(a) & LOAD(b), zero));
    unsigned high = SIGNS(_mm256_cmpeq_epi64(LOAD(a + 4) & LOAD(b + 4), zero));
    return (low | high << 4) ^ 0xff;
}

TARGET GS_INLINE uint64_t lowest(uint64_t bits, int k) { return _pdep_u64((UINT64_C(1) << k) - 1, bits); }

TARGET static int take(const uint64_t *a, const uint64_t *b, int words, int k, gs_piece *out, int *pieces) {
    return gs_take(a, b, words, k, out, pieces, occupied, lowest);
}

TARGET static void at_least(uint64_t *mask, const int64_t *column, int64_t need, int words) {
    const __m256i needs = _mm256_set1_epi64x(need);
    for (int i = 0; i < words; i++) {
        if (!mask[i]) continue;
        if (__builtin_popcountll(mask[i]) <= 8) {
            mask[i] = gs_at_least(mask[i], column + i * 64, need);
            continue;
        }
        uint64_t under = 0;
#pragma GCC unroll 16
        for (int bit = 0; bit < 64; bit += 4)
            under |= (uint64_t)SIGNS(_mm256_cmpgt_epi64(needs, LOAD(column + i * 64 + bit))) << bit;
        mask[i] &= ~under;
    }
}

TARGET static int changed(const uint64_t *a, const uint64_t *b, const uint64_t *c, const uint64_t *before,
                          const uint64_t *forced, int words, int32_t *out) {
    GS_CHANGED(32, !_mm256_testz_si256((__m256i)differs, (__m256i)differs))
}

/* Packing works within each half of a vector, so a permutation puts the counts back in order. */
TARGET static uint64_t below(const int32_t *counts, int32_t needed) {
    const __m256i needs = _mm256_set1_epi32(needed), order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    uint64_t bits = 0;
#pragma GCC unroll 2
    for (int i = 0; i < 64; i += 32) {
        __m256i under[4];
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++) under[j] = _mm256_cmpgt_epi32(needs, LOAD(counts + i + 8 * j));
        __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(under[0], under[1]), _mm256_packs_epi32(under[2], under[3]));
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_permutevar8x32_epi32(bytes, order)) << i;
    }
    return bits;
}

const gs_kernels gs_avx2 = {
    "avx2", count, combine, take, gs_scalar_indices, at_least, gs_scalar_limit_room, changed, below,
};
#endif
