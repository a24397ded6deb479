/* The kernels in AVX-512, for processors that have its population count. */
#include "kernels_common.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512dq,avx512vl,avx512vpopcntdq,bmi,bmi2,popcnt")))
#define LOAD(p) _mm512_loadu_si512(p)

TARGET static int count(const uint64_t *a, const uint64_t *b, int words) {
    __m512i total = _mm512_setzero_si512();
    for (int i = 0; i < words; i += 8)
        total = _mm512_add_epi64(total, _mm512_popcnt_epi64(_mm512_and_si512(LOAD(a + i), LOAD(b + i))));
    return (int)_mm512_reduce_add_epi64(total);
}

TARGET static void combine(gs_op op, uint64_t *out, const uint64_t *a, const uint64_t *b, int words) {
    GS_COMBINE(64)
}

TARGET GS_INLINE unsigned occupied(const uint64_t *a, const uint64_t *b) {
    return _mm512_test_epi64_mask(LOAD(a), LOAD(b));
}

TARGET GS_INLINE uint64_t lowest(uint64_t bits, int k) { return _pdep_u64((UINT64_C(1) << k) - 1, bits); }

TARGET static int take(const uint64_t *a, const uint64_t *b, int words, int k, gs_piece *out, int *pieces) {
    return gs_take(a, b, words, k, out, pieces, occupied, lowest);
}

TARGET static int indices(const uint64_t *a, int words, int32_t *out) {
    const __m512i lanes = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    int n = 0;
    for (int i = 0; i < words; i++) {
        if (!a[i]) continue;
#pragma GCC unroll 4
        for (int bit = 0; bit < 64; bit += 16) {
            __mmask16 set = (__mmask16)(a[i] >> bit);
            __m512i all = _mm512_add_epi32(lanes, _mm512_set1_epi32(i * 64 + bit));
            _mm512_storeu_si512(out + n, _mm512_maskz_compress_epi32(set, all));
            n += __builtin_popcount(set);
        }
    }
    return n;
}

TARGET static void at_least(uint64_t *mask, const int64_t *column, int64_t need, int words) {
    const __m512i needs = _mm512_set1_epi64(need);
    for (int i = 0; i < words; i++) {
        if (!mask[i]) continue;
        if (__builtin_popcountll(mask[i]) <= 4) { /* Fewer cache lines to read. */
            mask[i] = gs_at_least(mask[i], column + i * 64, need);
            continue;
        }
        uint64_t kept = 0;
#pragma GCC unroll 4
        for (int bit = 0; bit < 64; bit += 16) {
            __mmask8 low = _mm512_cmpge_epi64_mask(LOAD(column + i * 64 + bit), needs);
            __mmask8 high = _mm512_cmpge_epi64_mask(LOAD(column + i * 64 + bit + 8), needs);
            kept |= (uint64_t)_mm512_kunpackb(high, low) << bit;
        }
        mask[i] &= kept;
    }
}

/* Eight plain loads beat the gather instruction. */
TARGET GS_INLINE __m512i gather(const int64_t *column, const int32_t *at) {
    return _mm512_setr_epi64(column[at[0]], column[at[1]], column[at[2]], column[at[3]], column[at[4]],
                             column[at[5]], column[at[6]], column[at[7]]);
}

TARGET static void limit_room(int32_t *room, const int32_t *nodes, int n, const int64_t *column, int64_t need) {
    const __m512d reciprocal = _mm512_set1_pd(gs_reciprocal(need)), most = _mm512_set1_pd(INT32_MAX);
    const __m512i needs = _mm512_set1_epi64(need), one = _mm512_set1_epi64(1);
    for (int i = 0; i < n; i += 8) {
        __mmask8 live = n - i < 8 ? (1 << (n - i)) - 1 : 0xff;
        /* Nodes are listed in rising order, and a run of them is one load. */
        __m512i have;
        if (n - i < 8)
            have = _mm512_mask_i32gather_epi64(one, live, _mm256_maskz_loadu_epi32(live, nodes + i), column, 8);
        else
            have = nodes[i + 7] - nodes[i] == 7 ? LOAD(column + nodes[i]) : gather(column, nodes + i);
        __m512d estimate = _mm512_min_pd(_mm512_mul_pd(_mm512_cvtepi64_pd(have), reciprocal), most);
        __m512i fit = _mm512_cvttpd_epi64(estimate);
        __m512i rest = _mm512_sub_epi64(have, _mm512_mullo_epi64(fit, needs));
        fit = _mm512_mask_add_epi64(fit, _mm512_cmpge_epi64_mask(rest, needs), fit, one);
        __m256i before = _mm256_maskz_loadu_epi32(live, room + i);
        _mm256_mask_storeu_epi32(room + i, live, _mm256_min_epu32(before, _mm512_cvtepi64_epi32(fit)));
    }
}

TARGET static int changed(const uint64_t *a, const uint64_t *b, const uint64_t *c, const uint64_t *before,
                          const uint64_t *forced, int words, int32_t *out) {
    GS_CHANGED(64, _mm512_test_epi64_mask((__m512i)differs, (__m512i)differs))
}

TARGET static uint64_t below(const int32_t *counts, int32_t needed) {
    const __m512i needs = _mm512_set1_epi32(needed);
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 64; i += 16) bits |= (uint64_t)_mm512_cmplt_epi32_mask(LOAD(counts + i), needs) << i;
    return bits;
}

const gs_kernels gs_avx512 = {
    "avx512", count, combine, take, indices, at_least, limit_room, changed, below,
};
#endif
