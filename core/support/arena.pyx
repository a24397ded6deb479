"""Scratch memory for planning."""

from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.support.memory cimport allocate


cdef void free_blocks(Block* block) noexcept nogil:
    cdef Block* following
    while block != NULL:
        following = block.next
        free(block)
        block = following


cdef void* scratch_elsewhere(Arena* arena, size_t size) except NULL nogil:
    cdef Block** link = &arena.first if arena.top.block == NULL else &arena.top.block.next
    cdef Block* block = link[0]
    cdef size_t length = 2 * size + 65536
    if block == NULL or size > <size_t>(block.end - <char*>(block + 1)):
        block = <Block*>allocate(sizeof(Block) + length)
        block.next, block.end = NULL, <char*>(block + 1) + length
        free_blocks(link[0])
        link[0] = block
    arena.top = Top(block, <char*>(block + 1) + size)
    return block + 1


cdef int move_to_hold(Arena* arena, void* array, int* capacity, int wanted, size_t item) except -1 nogil:
    cdef int items = max(wanted, 2 * capacity[0], 8)
    cdef void* block = scratch(arena, items * item)
    if capacity[0]:
        memcpy(block, (<void**>array)[0], capacity[0] * item)
    (<void**>array)[0] = block
    capacity[0] = items
    return 0


cdef void free_arena(Arena* arena) noexcept nogil:
    free_blocks(arena.first)
    arena.first, arena.top = NULL, Top(NULL, NULL)
