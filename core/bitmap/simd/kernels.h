/* Bitmap kernels: one table of functions for each instruction set, all giving the same results.
 *
 * A bitmap is `words` 64-bit words, and `words` is a multiple of GS_BLOCK. A column has an entry for
 * every bit. Nothing needs to be aligned. */
#ifndef GANGSCHED_KERNELS_H
#define GANGSCHED_KERNELS_H

#include <stdint.h>

#define GS_BLOCK 8

/* The nodes `bits` of word `word`, each holding `each` members of `role`; 0 means the whole node. */
typedef struct {
    uint64_t bits;
    uint16_t word;
    uint16_t role : 10;
    uint16_t device : 6; /* For members that take a share of one GPU. */
    int32_t each;
} gs_piece;

typedef enum { GS_AND, GS_OR, GS_XOR, GS_ANDNOT } gs_op;

typedef struct {
    const char *name;
    /* The number of bits in a & b. */
    int (*count)(const uint64_t *a, const uint64_t *b, int words);
    /* out = a op b. `out` may be `a` or `b`. */
    void (*combine)(gs_op op, uint64_t *out, const uint64_t *a, const uint64_t *b, int words);
    /* The lowest k > 0 bits of a & b, or all there are, as pieces. Returns the number of bits. */
    int (*take)(const uint64_t *a, const uint64_t *b, int words, int k, gs_piece *out, int *pieces);
    /* Lists the set bits. `out` has GS_BLOCK * 2 entries to spare. */
    int (*indices)(const uint64_t *a, int words, int32_t *out);
    /* Clears the bits of `mask` whose entry is below `need`. */
    void (*at_least)(uint64_t *mask, const int64_t *column, int64_t need, int words);
    /* room[i] = min(room[i], column[nodes[i]] / need), for rising nodes, entries >= 0 and need > 0. */
    void (*limit_room)(int32_t *room, const int32_t *nodes, int n, const int64_t *column, int64_t need);
    /* Lists the words in which (a | b) & c differs from `before`, or `forced` has a bit.
     * `out` has an entry to spare. */
    int (*changed)(const uint64_t *a, const uint64_t *b, const uint64_t *c, const uint64_t *before,
                   const uint64_t *forced, int words, int32_t *out);
    /* A bit for each of 64 counts that is below `needed`. */
    uint64_t (*below)(const int32_t *counts, int32_t needed);
} gs_kernels;

/* The forms that this processor can run, best first, then NULL. */
const gs_kernels *const *gs_kernel_forms(void);

#endif
