from gangsched_api cimport gangsched_api

from gangsched._core.capi.scheduler_handle cimport Call

cdef void fill_scheduler_calls(gangsched_api* api) noexcept

# For libgangsched, which names the job in another way.
cdef int do_submit(Call* call) except -1 nogil
cdef int do_update(Call* call) except -1 nogil
cdef int do_stopped(Call* call) except -1 nogil
cdef int do_finish(Call* call) except -1 nogil
