# Carries a replay on in a copy, under the same rules or under others. It costs by the jobs that are there.

from gangsched._core.simulator.event_loop cimport Replay

# `out` has its jobs, its rules and a new scheduler, whose cluster has copies of the source's arrays. The source has
# just given its record up. With `new_costs`, waiting jobs get new estimates. After an error, `out` is fit to free.
cdef int branch(Replay* out, const Replay* source, bint new_costs) except -1 nogil
