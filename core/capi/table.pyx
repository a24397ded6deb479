"""The C API's table. python/gangsched/include/gangsched.h is its contract."""

from cpython.pycapsule cimport PyCapsule_New
from gangsched_api cimport GANGSCHED_API_VERSION, gangsched_api

from gangsched._core.capi.cluster_calls cimport fill_cluster_calls
from gangsched._core.capi.fanout_calls cimport fill_fanout_calls
from gangsched._core.capi.python_calls cimport fill_python_calls
from gangsched._core.capi.scheduler_calls cimport fill_scheduler_calls
from gangsched._core.capi.scheduler_handle cimport fill_scheduler_handles
from gangsched._core.capi.scheduler_queries cimport fill_scheduler_queries
from gangsched._core.capi.status cimport last_error

cdef gangsched_api api


def c_api_table(check_fanout):
    """The capsule. `check_fanout` is the Python API's check of a fan-out's services and options."""
    api.version, api.last_error = GANGSCHED_API_VERSION, last_error
    fill_cluster_calls(&api)
    fill_scheduler_handles(&api)
    fill_scheduler_calls(&api)
    fill_scheduler_queries(&api)
    fill_python_calls(&api)
    fill_fanout_calls(&api, check_fanout)
    return PyCapsule_New(&api, "gangsched._C_API", NULL)
