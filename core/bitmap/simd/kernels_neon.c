/* The kernels in NEON. It can neither compress nor gather, so two kernels stay scalar. */
#include "kernels_common.h"

#if defined(__aarch64__)
#include <arm_neon.h>

static int count(const uint64_t *a, const uint64_t *b, int words) {
    uint32x4_t total = vdupq_n_u32(0);
    for (int i = 0; i < words; i += GS_BLOCK) {
        uint8x16_t bytes = vdupq_n_u8(0);
        for (int j = i; j < i + GS_BLOCK; j += 2)
            bytes = vaddq_u8(bytes, vcntq_u8(vreinterpretq_u8_u64(vandq_u64(vld1q_u64(a + j), vld1q_u64(b + j)))));
        total = vpadalq_u16(total, vpaddlq_u8(bytes));
    }
    return (int)vaddvq_u32(total);
}

static void combine(gs_op op, uint64_t *out, const uint64_t *a, const uint64_t *b, int words) {
    GS_COMBINE(16)
}

/* One bit for each of eight lanes that are all ones or all zeros. */
GS_INLINE unsigned lane_bits(const uint64x2_t lanes[4]) {
    static const uint16_t weights[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    uint32x4_t low = vcombine_u32(vmovn_u64(lanes[0]), vmovn_u64(lanes[1]));
    uint32x4_t high = vcombine_u32(vmovn_u64(lanes[2]), vmovn_u64(lanes[3]));
    return vaddvq_u16(vandq_u16(vcombine_u16(vmovn_u32(low), vmovn_u32(high)), vld1q_u16(weights)));
}

GS_INLINE unsigned occupied(const uint64_t *a, const uint64_t *b) {
    uint64x2_t lanes[4];
    for (int i = 0; i < 4; i++) lanes[i] = vtstq_u64(vld1q_u64(a + 2 * i), vld1q_u64(b + 2 * i));
    return lane_bits(lanes);
}

static int take(const uint64_t *a, const uint64_t *b, int words, int k, gs_piece *out, int *pieces) {
    return gs_take(a, b, words, k, out, pieces, occupied, gs_lowest);
}

static void at_least(uint64_t *mask, const int64_t *column, int64_t need, int words) {
    const int64x2_t needs = vdupq_n_s64(need);
    for (int i = 0; i < words; i++) {
        if (!mask[i]) continue;
        uint64_t kept = 0;
        for (int bit = 0; bit < 64; bit += 8) {
            uint64x2_t lanes[4];
            for (int j = 0; j < 4; j++) lanes[j] = vcgeq_s64(vld1q_s64(column + i * 64 + bit + 2 * j), needs);
            kept |= (uint64_t)lane_bits(lanes) << bit;
        }
        mask[i] &= kept;
    }
}

static int changed(const uint64_t *a, const uint64_t *b, const uint64_t *c, const uint64_t *before,
                   const uint64_t *forced, int words, int32_t *out) {
    GS_CHANGED(16, differs[0] | differs[1])
}

static uint64_t below(const int32_t *counts, int32_t needed) {
    static const uint16_t weights[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    const int32x4_t needs = vdupq_n_s32(needed);
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 8) {
        uint16x8_t under = vcombine_u16(vmovn_u32(vcltq_s32(vld1q_s32(counts + i), needs)),
                                        vmovn_u32(vcltq_s32(vld1q_s32(counts + i + 4), needs)));
        bits |= (uint64_t)vaddvq_u16(vandq_u16(under, vld1q_u16(weights))) << i;
    }
    return bits;
}

const gs_kernels gs_neon = {
    "neon", count, combine, take, gs_scalar_indices, at_least, gs_scalar_limit_room, changed, below,
};
#endif
