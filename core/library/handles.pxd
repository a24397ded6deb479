# libgangsched's handles. One is an index into a table that never moves, below a count of that entry's uses and its
# kind. So looking one up needs no lock, and a stale one is known. Opening and closing need the GIL.

from gangsched_api cimport gangsched_api
from libc.stdint cimport uint32_t, uint64_t

ctypedef void* Function

cdef extern from "calls.h" nogil:
    ctypedef struct gsched_calls:
        Function error
        Function cluster_open, cluster_read, gang_open, scheduler_open, scheduler_read, fanout_open, close
        Function place, release, members, devices
        Function team, submit, update, step, stopped, finish, fail, recover, wake_at
        Function job_status, job_members, job_devices, job_leaving, tell, ask
        Function fanout_change, fanout_finish, fanout_read

ctypedef enum Kind:
    CLUSTER = 1
    GANG, SCHEDULER, FANOUT

cdef enum:
    MOST_HANDLES = 1 << 20
    KIND_SHIFT = 60

ctypedef struct Entry:
    uint64_t handle  # Or 0.
    void* native  # Its handle in the C API's table.
    void* owner  # A reference to the Python object that keeps that.
    uint32_t uses
    uint32_t next_unused

ctypedef struct Handles:
    const gangsched_api* api
    Entry entries[MOST_HANDLES]

cdef Handles handles

cdef inline void* native_of(uint64_t handle, Kind kind) noexcept nogil:
    """Or NULL."""
    cdef const Entry* entry = &handles.entries[handle & (MOST_HANDLES - 1)]
    return entry.native if entry.handle == handle and handle >> KIND_SHIFT == <uint64_t>kind else NULL

cdef int unknown(Kind kind) noexcept nogil

# A handle of any kind, if that is 0. It raises ValueError.
cdef object owner_at(uint64_t handle, int kind)
cdef uint64_t new_handle(Kind kind, void* native, owner) except 0
cdef object drop_handle(uint64_t handle)
