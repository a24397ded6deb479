"""Gives each member that takes a share of a GPU its device."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from gangsched._core.bitmap.simd.kernels cimport Piece, lowest_bit, popcount
from gangsched._core.cluster.devices cimport Devices, fullest_device, read_devices, share_among
from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport WHOLE_DEVICE, Need
from gangsched._core.placement.domain_counts cimport add_members_on
from gangsched._core.support.arena cimport scratch


cdef void fill_devices(const Query* query, int index, int node, int members, Plan* out) noexcept nogil:
    """Each in turn gets as many as it holds."""
    cdef const Role* role = &query.request.roles[index]
    cdef const Need* need = share_among(role.needs, role.need_count)
    cdef uint32_t share = -need.amount
    cdef Devices devices
    cdef int device, given
    read_devices(query.state, query.availability, need.resource, node, &devices)
    while members:
        device = -1
        if query.policy != NULL and query.policy.pick != NULL:
            device = query.policy.pick(query.policy.context, query, index, node, &devices)
        if device < 0:
            device = fullest_device(&devices, share)
        given = min(members, <int>((WHOLE_DEVICE - devices.used[device]) // share))
        add_members_on(out, index, node, device, given)
        devices.closed -= devices.used[device] == 0
        devices.used[device] += given * share
        members -= given


cdef int assign_devices(const Query* query, int index, int first, Plan* plan) except -1 nogil:
    cdef int count = plan.count - first
    cdef Piece* pieces = <Piece*>scratch(&query.state.arena, count * sizeof(Piece))
    cdef const Piece* piece
    cdef uint64_t bits
    memcpy(pieces, plan.pieces + first, count * sizeof(Piece))
    plan.count = first
    for piece in pieces[:count]:
        plan.members -= <long long>popcount(piece.bits) * piece.each
        bits = piece.bits
        while bits:
            fill_devices(query, index, piece.word * 64 + lowest_bit(bits), piece.each, plan)
            bits &= bits - 1
    return 0
