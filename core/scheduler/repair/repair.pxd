# What a pass does for the jobs that already run.

from gangsched._core.scheduler.cycle_state cimport Cycle

# Replaces all of each job's lost members. Failing that it shrinks the job, and failing that stops it.
cdef int repair_all(Cycle* cycle) except -1 nogil

# Starts a waiting job that stands for the lost members of a gang whose host replaces them itself. Like a repair, it may
# have spares, and no queue or limit holds it back. It keeps clear of claims and of advance reservations.
cdef int start_as_repair(Cycle* cycle, int slot) except -1 nogil

# Tops the pool of spares up from the idle nodes, highest first, and drops the spares that are unwell.
cdef int refill_spares(Cycle* cycle) except -1 nogil

cdef int grow_all(Cycle* cycle) except -1 nogil
