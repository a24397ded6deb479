from gangsched_api cimport gangsched_api

cdef int fill_python_calls(gangsched_api* api, quota_class, reservation_class) except -1
