from gangsched_api cimport gangsched_api

cdef void fill_scheduler_queries(gangsched_api* api) noexcept
