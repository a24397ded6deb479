# Gives each member that takes a share of a GPU its device.

from gangsched._core.cluster.state cimport Plan
from gangsched._core.placement.query cimport Query

# The plan's pieces from `first` on are of that role, and say only how many members each node gets.
cdef int assign_devices(const Query* query, int index, int first, Plan* plan) except -1 nogil
