"""How fast a job runs on the nodes that it gets."""

from libc.math cimport ceil
from libc.stdint cimport INT64_MAX

from gangsched._core.bitmap.simd.kernels cimport Piece, popcount
from gangsched._core.cluster.state cimport MAX_DEVICES, WHOLE_DEVICE, Need
from gangsched._core.simulator.spanning cimport domains_needed, domains_spanned


cdef int64_t nodes_to_share(const Speeds* speeds, const Plan* plan) noexcept nogil:
    cdef const Piece* piece
    cdef const Need* need
    cdef int64_t each
    cdef double nodes = 0
    for piece in plan.pieces[:plan.count]:
        each = INT64_MAX if piece.each else 1
        for need in plan.needs[:plan.need_count]:
            if need.role == piece.role and need.amount < 0:
                each = min(each, min(speeds.largest[need.resource], <int>MAX_DEVICES) * (WHOLE_DEVICE // -need.amount))
            elif need.role == piece.role:
                each = min(each, speeds.largest[need.resource] // need.amount)
        nodes += <double>popcount(piece.bits) * max(piece.each, 1) / max(each, 1)
    return max(<int64_t>ceil(nodes * (1 - 1e-12)), 1)  # Thirds may add up to a little more than one.


cdef double speed_on(Speeds* speeds, const Plan* plan) noexcept nogil:
    cdef int64_t nodes = nodes_needed(speeds, plan)
    cdef Domains* domains
    cdef int level
    for level in range(speeds.levels if plan.members > 1 else 0):
        domains = &speeds.domains[level]
        if domains_spanned(domains, plan.pieces, plan.count) > domains_needed(domains, nodes):
            return speeds.speed[level]
    return 1
