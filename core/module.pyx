"""The compiled core: every name that the Python package uses. Nothing here is public.

Each file of core/ is a Cython module of its own, so that a change compiles only what depends on it. They are all
linked into this one extension, which starts them when it is imported.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# setup.py writes this header. It lists each part after all those that it imports, and ends with a null name.
cdef extern from "parts.h":
    ctypedef struct PyModuleDef:
        pass
    ctypedef struct Part "gs_part":
        const char* name
        void* (*definition)() noexcept
    const Part* PARTS "gs_parts"

cdef extern from "Python.h":
    object PyModule_FromDefAndSpec(PyModuleDef* definition, object spec)
    int PyModule_ExecDef(object module, PyModuleDef* definition) except -1


cdef int start(const Part* part) except -1:
    name = part.name.decode()
    cdef PyModuleDef* definition = <PyModuleDef*>part.definition()
    module = sys.modules[name] = PyModule_FromDefAndSpec(definition, ModuleSpec(name, None))
    package = name.rpartition(".")[0]
    while package not in sys.modules:  # To load a pickle, Python imports each package above the class's module.
        sys.modules[package] = ModuleType(package)
        package = package.rpartition(".")[0]
    return PyModule_ExecDef(module, definition)


cdef const Part* part = PARTS
while part.name != NULL:
    start(part)
    part += 1

from gangsched._core.bindings.cluster import ClusterBase
from gangsched._core.bindings.cluster_state import (
    DEPTH_LIMIT, DEVICE_LIMIT, DEVICE_PARTS, RESOURCE_LIMIT, Batch, Placement, StateOwner,
)
from gangsched._core.bindings.fanout_arrays import count_stream
from gangsched._core.bindings.journal import JournalBase
from gangsched._core.bindings.policy import POLICIES, BoundWorkload, FragmentationBase
from gangsched._core.bindings.recovery import Recovery, end_of_record
from gangsched._core.bindings.replay import Playback, address_of, count_spans
from gangsched._core.bindings.scheduler import SchedulerBase
from gangsched._core.bindings.scopes import GROUP_LIMIT, TEAM_DEPTH_LIMIT, ScopesBase
from gangsched._core.bitmap.nodeset import NODE_LIMIT, NodeSet
from gangsched._core.bitmap.simd.kernels import available_kernels, kernel_in_use
from gangsched._core.capi.table import c_api_table
from gangsched._core.cluster.pieces import NEED, PIECE, ROLES, unpack_pieces
from gangsched._core.cluster.request import Changes, Compiled, Eligible, GangBase, Match
from gangsched._core.library.table import library_table
from gangsched._core.simulator.pod_by_pod import replay_pods
from gangsched._core.support.memory import fail_allocation
from gangsched._core.watch.storm import CLIENT, run_storm

__all__ = [
    "Batch", "BoundWorkload", "CLIENT", "Changes", "ClusterBase", "Compiled", "DEPTH_LIMIT", "DEVICE_LIMIT",
    "DEVICE_PARTS", "Eligible", "FragmentationBase", "GROUP_LIMIT", "GangBase", "Match", "NEED", "NODE_LIMIT",
    "NodeSet", "PIECE", "POLICIES", "Placement", "Playback", "RESOURCE_LIMIT", "ROLES", "SchedulerBase", "ScopesBase",
    "StateOwner", "TEAM_DEPTH_LIMIT", "address_of", "available_kernels", "c_api_table", "count_spans", "count_stream",
    "fail_allocation", "kernel_in_use", "replay_pods", "run_storm", "unpack_pieces", "JournalBase", "Recovery",
    "end_of_record", "library_table",
]
