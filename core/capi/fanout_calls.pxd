# The C API's calls on a fan-out. The header's kinds of change have the values of the core's.

from gangsched_api cimport gangsched_api

cdef void fill_fanout_calls(gangsched_api* api, check) noexcept
