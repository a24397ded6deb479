from gangsched_api cimport gangsched_api

from gangsched._core.capi.scheduler_handle cimport Call

cdef void fill_scheduler_queries(gangsched_api* api) noexcept

# For libgangsched, which names the job in another way.
cdef int do_members(Call* call) except -1 nogil
cdef int do_devices(Call* call) except -1 nogil
cdef int do_unconfirmed_members(Call* call) except -1 nogil
cdef int do_status(Call* call) except -1 nogil
