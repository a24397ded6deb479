from gangsched_api cimport gangsched_api

cdef void fill_python_calls(gangsched_api* api) noexcept
