from gangsched._core.library.handles cimport gsched_calls

cdef void fill_native_calls(gsched_calls* calls) noexcept
