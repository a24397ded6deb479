# Scratch memory with the discipline of a stack: note the `top`, take what is needed, and put the top back.
# Blocks are kept, so a warm arena never allocates. A caller that meets an error need not put anything back
# if one further out does.

# Memory that is used again hides an overrun from AddressSanitizer, unless it is told. Other builds tell nobody.
cdef extern from * nogil:
    """
    #ifdef GANGSCHED_SANITIZE
    #include <sanitizer/asan_interface.h>
    #define gs_red_zone 32
    #define gs_poison(start, size) __asan_poison_memory_region(start, size)
    #define gs_unpoison(start, size) __asan_unpoison_memory_region(start, size)
    #else
    #define gs_red_zone 0
    #define gs_poison(start, size) ((void)0)
    #define gs_unpoison(start, size) ((void)0)
    #endif
    """
    const size_t RED_ZONE "gs_red_zone"
    void poison "gs_poison"(void* start, size_t size)
    void unpoison "gs_unpoison"(void* start, size_t size)

ctypedef struct Block:
    Block* next
    char* end

ctypedef struct Top:
    Block* block
    char* free

ctypedef struct Arena:
    Block* first
    Top top

cdef void* scratch_elsewhere(Arena* arena, size_t size) except NULL nogil
cdef void free_arena(Arena* arena) noexcept nogil

cdef inline size_t padded(size_t size) noexcept nogil:
    return (size + RED_ZONE + 15) & ~<size_t>15

cdef inline void* scratch(Arena* arena, size_t wanted) except NULL nogil:
    cdef char* taken = arena.top.free
    cdef size_t size = padded(wanted)
    if arena.top.block == NULL or size > <size_t>(arena.top.block.end - taken):
        taken = <char*>scratch_elsewhere(arena, size)
    else:
        arena.top.free = taken + size
    poison(taken, arena.top.block.end - taken)
    unpoison(taken, wanted)
    return taken

cdef inline void empty(Arena* arena) noexcept nogil:
    if arena.first != NULL:
        arena.top.block, arena.top.free = arena.first, <char*>(arena.first + 1)

# Moves the array at `*array`, which is in the arena, to hold at least `wanted` items.
cdef int move_to_hold(Arena* arena, void* array, int* capacity, int wanted, size_t item) except -1 nogil

cdef inline int extend_to(Arena* arena, void* array, int* capacity, int wanted, size_t item) except -1 nogil:
    return move_to_hold(arena, array, capacity, wanted, item) if wanted > capacity[0] else 0
