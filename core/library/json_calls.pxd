from gangsched._core.library.handles cimport gsched_calls

cdef void fill_json_calls(gsched_calls* calls, python_half) noexcept
