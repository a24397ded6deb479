# One lock for each cluster, shared by its schedulers. It knows its owner, so that a policy may read the
# cluster that called it, and gets an error in place of a deadlock if it tries to change it.
#
# An owner is a thread's address, below a count of the forks that led to this process. So a child can tell a lock
# whose owner was left behind in the parent, even once a new thread has the same address.

cdef extern from * nogil:
    """
    #if defined(__linux__) && __GNUC__ >= 11 && (defined(__x86_64__) || defined(__aarch64__))
    #define gs_thread_address() ((size_t)__builtin_thread_pointer())
    #else
    #define gs_thread_address() ((size_t)PyThread_get_thread_ident())
    #endif
    extern __attribute__((visibility("hidden"))) size_t gs_generation;
    #define gs_this_thread() (gs_thread_address() + gs_generation)
    #define gs_claim(p, who) __sync_bool_compare_and_swap(p, 0, who)
    #define gs_peek(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
    #define gs_vacate(p) __atomic_store_n(p, 0, __ATOMIC_RELEASE)
    """
    bint claim "gs_claim"(size_t*, size_t)
    size_t peek "gs_peek"(size_t*)
    void vacate_lock "gs_vacate"(size_t*)
    size_t this_thread "gs_this_thread"()

ctypedef struct Lock:
    size_t owner
    int nested

# Why this thread must not wait for the lock, or NULL.
cdef const char* refusal(Lock* lock, bint writing) noexcept nogil
cdef int wait_for(Lock* lock, bint writing) except -1 nogil

cdef inline int enter(Lock* lock, bint writing) except -1 nogil:
    """May be called with or without the GIL."""
    return 0 if claim(&lock.owner, this_thread()) else wait_for(lock, writing)

cdef inline void leave(Lock* lock) noexcept nogil:
    if lock.nested:
        lock.nested -= 1
    else:
        vacate_lock(&lock.owner)
