/* Runs one form of the kernels for test_kernels.py, on any architecture.
 *
 * With no argument it lists the forms. Otherwise each line of input is a kernel's name and its arguments,
 * an array being its length and then its entries, and each line of output is the result. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "kernels.h"

enum { ARENA = 1 << 20, GUARD = 1 << 16, ARENAS = 6 };
static char *ends[ARENAS];
static int used, skew;

/* Room that ends at an unreadable page, or on every other call 8 bytes before it, and so is unaligned. */
static void *room(size_t bytes) {
    if (bytes + 8 > ARENA || used == ARENAS) abort();
    return memset(ends[used++] - bytes - skew, 0xa5, bytes);
}

static uint64_t number(void) {
    uint64_t value;
    if (scanf("%" SCNu64, &value) != 1) abort();
    return value;
}

static void *array(int width, int *length) {
    *length = (int)number();
    void *items = room((size_t)*length * width);
    for (int i = 0; i < *length; i++) {
        if (width == 8) ((uint64_t *)items)[i] = number();
        else ((int32_t *)items)[i] = (int32_t)number();
    }
    return items;
}

static void show(uint64_t value) { printf("%" PRIu64 " ", value); }

static void call(const gs_kernels *form, const char *name) {
    int words, n;
    if (!strcmp(name, "limit_room")) {
        int64_t *column = array(8, &n);
        int32_t *nodes = array(4, &n), *fit = array(4, &n);
        form->limit_room(fit, nodes, n, column, (int64_t)number());
        for (int i = 0; i < n; i++) show(fit[i]);
        return;
    }
    if (!strcmp(name, "below")) {
        int32_t *counts = array(4, &n);
        show(form->below(counts, (int32_t)number()));
        return;
    }
    uint64_t *a = array(8, &words);
    if (!strcmp(name, "count")) {
        show(form->count(a, array(8, &n), words));
    } else if (!strcmp(name, "combine")) {
        uint64_t *b = array(8, &n), *outs[] = {a, b, room(words * 8)};
        uint64_t *out = outs[number()];
        form->combine((gs_op)number(), out, a, b, words);
        for (int i = 0; i < words; i++) show(out[i]);
    } else if (!strcmp(name, "take")) {
        uint64_t *b = array(8, &n);
        int k = (int)number();
        gs_piece *out = room((k < words ? k : words) * sizeof *out);
        show(form->take(a, b, words, k, out, &n));
        for (int i = 0; i < n; i++) show(out[i].word), show(out[i].bits), show(out[i].role), show(out[i].each);
    } else if (!strcmp(name, "indices")) {
        int32_t *out = room((number() + GS_BLOCK * 2) * sizeof *out);
        n = form->indices(a, words, out);
        for (int i = 0; i < n; i++) show(out[i]);
    } else if (!strcmp(name, "at_least")) {
        int64_t *column = array(8, &n);
        form->at_least(a, column, (int64_t)number(), words);
        for (int i = 0; i < words; i++) show(a[i]);
    } else if (!strcmp(name, "changed")) {
        uint64_t *b = array(8, &n), *c = array(8, &n), *before = array(8, &n), *forced = array(8, &n);
        int32_t *out = room((words + 1) * sizeof *out);
        n = form->changed(a, b, c, before, forced, words, out);
        for (int i = 0; i < n; i++) show(out[i]);
    } else {
        abort();
    }
}

int main(int argc, char **argv) {
    const gs_kernels *const *form = gs_kernel_forms();
    if (argc == 1) {
        for (; *form; form++) puts((*form)->name);
        return 0;
    }
    while (*form && strcmp((*form)->name, argv[1])) form++;
    if (!*form) return 2;
    for (int i = 0; i < ARENAS; i++) {
        char *arena = mmap(NULL, ARENA + GUARD, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (arena == MAP_FAILED || mprotect(arena + ARENA, GUARD, PROT_NONE)) return 3;
        ends[i] = arena + ARENA;
    }
    for (char name[16]; scanf("%15s", name) == 1; used = 0, skew ^= 8) {
        call(*form, name);
        putchar('\n');
    }
    return 0;
}
