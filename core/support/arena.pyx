"""Scratch memory for planning."""

from libc.stdlib cimport free
from libc.string cimport memmove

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


cdef void* keep_only(Arena* arena, Top floor, const void* data, size_t size) except NULL nogil:
    # `scratch` would replace a block that is too short, and free those after it, where the data may be.
    while padded(size) > <size_t>(floor.block.end - floor.free) and floor.block.next != NULL:
        floor = Top(floor.block.next, <char*>(floor.block.next + 1))
    arena.top = floor
    cdef void* kept = scratch(arena, size)
    unpoison(<void*>data, size)
    return memmove(kept, data, size)


cdef void free_arena(Arena* arena) noexcept nogil:
    free_blocks(arena.first)
    arena.first, arena.top = NULL, Top(NULL, NULL)
