# The policy LeastFragmentation: a member goes where it adds least to the GPU capacity that a workload could not use.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from gangsched._core.cluster.devices cimport Devices
from gangsched._core.placement.query cimport Query

cdef enum:
    MEMO_BITS = 16

ctypedef struct Memo:
    uint64_t key
    double score

# The kinds of member that want GPUs. Amounts are by kind and resource, as in a Need, and all 0 for a whole node.
ctypedef struct Workload:
    int gpu  # The resource, or -1.
    int kinds
    const double* weights  # They add up to 1.
    const int64_t* amounts
    const double* per_gpu  # By resource: what the workload takes beside each GPU.
    const int32_t* group  # By node. The nodes of a group suit the same kinds.
    const uint8_t* suits  # By group and kind.
    Memo* memo  # Scores by a hash of a node's state and the request, as few such pairs are new.

cdef void score_by_fragmentation(
    Workload* workload, const Query* query, const int32_t* nodes, int count, double* out
) noexcept nogil
cdef int device_by_fragmentation(
    const Workload* workload, const Query* query, int role, int node, const Devices* devices
) noexcept nogil
