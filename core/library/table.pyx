"""The functions that libgangsched hands its calls on to. library/calls.h lists them."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from gangsched_api cimport gangsched_api

from gangsched._core.library.handles cimport gsched_calls, handles
from gangsched._core.library.json_calls cimport fill_json_calls
from gangsched._core.library.native_calls cimport fill_native_calls

cdef gsched_calls calls


def library_table(c_api, python_half):
    """The capsule."""
    handles.api = <gangsched_api*>PyCapsule_GetPointer(c_api, "gangsched._C_API")
    calls.error = <void*>handles.api.last_error
    fill_native_calls(&calls)
    fill_json_calls(&calls, python_half)
    return PyCapsule_New(&calls, "gsched_calls", NULL)
