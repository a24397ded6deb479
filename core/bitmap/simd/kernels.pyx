"""Chooses the form of the kernels, once, for every module of the core."""

import os

cdef extern from "kernels.h":
    const void* gs_kernel_forms()

cdef const Kernels** forms = <const Kernels**>gs_kernel_forms()


def available_kernels():
    """The forms that this processor can run, best first."""
    cdef const Kernels** form = forms
    names = []
    while form[0] != NULL:
        names.append(form[0].name.decode())
        form += 1
    return names


def kernel_in_use():
    return kernels.name.decode()


cdef int choose() except -1:
    names = available_kernels()
    wanted = os.environ.get("GANGSCHED_KERNEL") or names[0]
    if wanted not in names:
        raise ImportError(f"GANGSCHED_KERNEL is {wanted!r}, but this processor runs only {', '.join(names)}")
    return names.index(wanted)


kernels = forms[choose()][0]
