/* The kernels a word at a time, and the list of forms that the processor can run. */
#include <stddef.h>

#include "kernels_common.h"

static int count(const uint64_t *a, const uint64_t *b, int words) {
    int total = 0;
    for (int i = 0; i < words; i++) total += __builtin_popcountll(a[i] & b[i]);
    return total;
}

static void combine(gs_op op, uint64_t *out, const uint64_t *a, const uint64_t *b, int words) {
    GS_COMBINE(8)
}

GS_INLINE unsigned occupied(const uint64_t *a, const uint64_t *b) {
    unsigned found = 0;
#pragma GCC unroll 8
    for (int i = 0; i < GS_BLOCK; i++) found |= (unsigned)((a[i] & b[i]) != 0) << i;
    return found;
}

static int take(const uint64_t *a, const uint64_t *b, int words, int k, gs_piece *out, int *pieces) {
    return gs_take(a, b, words, k, out, pieces, occupied, gs_lowest);
}

int gs_scalar_indices(const uint64_t *a, int words, int32_t *out) {
    int n = 0;
    for (int i = 0; i < words; i++)
        for (uint64_t bits = a[i]; bits; bits &= bits - 1) out[n++] = i * 64 + __builtin_ctzll(bits);
    return n;
}

static void at_least(uint64_t *mask, const int64_t *column, int64_t need, int words) {
    for (int i = 0; i < words; i++, column += 64) {
        if (__builtin_popcountll(mask[i]) <= 24) {
            mask[i] = gs_at_least(mask[i], column, need);
            continue;
        }
        uint64_t kept = 0;
#pragma GCC unroll 64
        for (int bit = 63; bit >= 0; bit--) kept = 2 * kept + (column[bit] >= need);
        mask[i] &= kept;
    }
}

void gs_scalar_limit_room(int32_t *room, const int32_t *nodes, int n, const int64_t *column, int64_t need) {
    double reciprocal = gs_reciprocal(need);
    for (int i = 0; i < n; i++) {
        int64_t have = column[nodes[i]], all;
        if (!__builtin_mul_overflow(need, room[i], &all) && have >= all) continue;
        double estimate = (double)have * reciprocal;
        int64_t fit = (int64_t)(estimate < INT32_MAX ? estimate : INT32_MAX);
        fit += have - fit * need >= need;
        room[i] = fit < room[i] ? (int32_t)fit : room[i];
    }
}

static int changed(const uint64_t *a, const uint64_t *b, const uint64_t *c, const uint64_t *before,
                   const uint64_t *forced, int words, int32_t *out) {
    GS_CHANGED(8, differs[0])
}

static uint64_t below(const int32_t *counts, int32_t needed) {
    uint64_t bits = 0;
#pragma GCC unroll 16
    for (int i = 63; i >= 0; i--) bits = 2 * bits + (counts[i] < needed);
    return bits;
}

const gs_kernels gs_scalar = {
    "scalar", count, combine, take, gs_scalar_indices, at_least, gs_scalar_limit_room, changed, below,
};

const gs_kernels *const *gs_kernel_forms(void) {
#if defined(__x86_64__)
    static const gs_kernels *const forms[] = {&gs_avx512, &gs_avx2, &gs_scalar, NULL};
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return forms + 2;
    return forms + !(__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                     __builtin_cpu_supports("avx512vpopcntdq"));
#elif defined(__aarch64__)
    static const gs_kernels *const forms[] = {&gs_neon, &gs_scalar, NULL};
    return forms;
#else
    static const gs_kernels *const forms[] = {&gs_scalar, NULL};
    return forms;
#endif
}
