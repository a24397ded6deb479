"""Policies as users give them."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport Py_REFCNT
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from gangsched._core.bindings.native_policy cimport ask_native, native_of
from gangsched._core.bindings.occasion cimport Occasion
from gangsched._core.cluster.devices cimport Devices, free_on_devices, read_devices, share_among
from gangsched._core.cluster.request cimport Role
from gangsched._core.cluster.state cimport MAX_DEVICES, Need
from gangsched._core.placement.fragmenting cimport MEMO_BITS, Memo, device_by_fragmentation, score_by_fragmentation
from gangsched._core.placement.query cimport ALIGNED, BEST_FIT, FIRST_FIT, RANDOM, SCORED, SPREAD, TIGHT, Query
from gangsched._core.support.memory cimport data_of, zeroed

import sys

import numpy as np

POLICIES = {
    "best_fit": BEST_FIT, "first_fit": FIRST_FIT, "tight": TIGHT, "spread": SPREAD, "random": RANDOM,
    "aligned": ALIGNED,
}


cdef int refuse_nan(int node) except -1 with gil:
    raise ValueError(f"the policy gave node {node} a score of NaN")


cdef int check_scores(const int32_t* nodes, int count, const double* scores) except -1 nogil:
    cdef int i
    for i in range(count):
        if scores[i] != scores[i]:
            refuse_nan(nodes[i])
    return 0


cdef int ask_function(void* context, const void* query, const int32_t* nodes, int count, double* out) except -1 nogil:
    ask_native(&(<Ranker>context).native, <void*>(<Ranker>context).cluster, <const Query*>query, nodes, count, out)
    return check_scores(nodes, count, out)


cdef as_scores(given, int count, int devices):
    """With `devices`, there may be a score for each of them."""
    try:
        scores = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"the policy must return an array of {count} scores: {error}") from None
    if scores.dtype.kind not in "fiub":
        raise TypeError(f"the policy must return numbers as scores, not {given!r:.80}")
    if scores.shape != (count,) and not (devices and scores.shape == (count, devices)):
        raise ValueError(f"the policy must return a score for each of {count} nodes, not the shape {scores.shape}")
    if scores is not given and np.ma.is_masked(given):
        raise ValueError("the policy returned masked scores: fill them, with -inf to rank those nodes last")
    return np.array(scores, np.float64, order="C", copy=True if scores.ndim > 1 else None)


cdef int best_device(const Devices* devices, const Need* share, const double* scores) noexcept nogil:
    """The lowest of the best that have room, or -1."""
    cdef uint32_t left[MAX_DEVICES]
    cdef int i, best = -1
    free_on_devices(devices, left)
    for i in range(devices.count):
        if left[i] + share.amount >= 0 and (best < 0 or scores[i] > scores[best]):
            best = i
    return best


cdef int score_by_device(Ranker ranker, const Query* query, const int32_t* nodes, int count, double* out) except -1:
    """A node has the score of its best device."""
    cdef const Need* share = share_among(query.request.needs, query.request.need_count)
    cdef int i, best, width = query.state.device_count
    cdef const double* scores = <double*>data_of(ranker.device_scores, 8, count * width)
    cdef Devices devices
    for i in range(count * width):
        if scores[i] != scores[i]:
            refuse_nan(nodes[i // width])
    for i in range(count):
        read_devices(query.state, query.availability, share.resource, nodes[i], &devices)
        best = best_device(&devices, share, scores + i * width)
        out[i] = -INFINITY if best < 0 else scores[i * width + best]
    return 0


cdef int pick_as_scored(
    void* context, const void* question, int index, int node, const Devices* devices
) noexcept with gil:
    cdef const Role* role = &(<const Query*>question).request.roles[index]
    cdef Ranker ranker = <Ranker>context
    if ranker.device_scores is None:
        return -1
    cdef Py_ssize_t row = ranker.scored_nodes.searchsorted(node), width = ranker.device_scores.shape[1]
    if row == len(ranker.scored_nodes) or ranker.scored_nodes[row] != node:
        return -1
    cdef const double* scores = <double*>data_of(ranker.device_scores, 8, 0)
    return best_device(devices, share_among(role.needs, role.need_count), scores + row * width)


cdef int ask_python(
    void* context, const void* question, const int32_t* nodes, int count, double* out
) except -1 with gil:
    cdef const Query* query = <const Query*>question
    cdef Ranker ranker = <Ranker>context
    cdef bytes memory = PyBytes_FromStringAndSize(NULL, count * sizeof(int64_t))
    cdef int64_t* listed = <int64_t*><char*>memory
    cdef Occasion occasion = Occasion.__new__(Occasion)
    cdef int i
    for i in range(count):
        listed[i] = nodes[i]
    gang = <object>query.request.gang if query.request.gang != NULL else query.request.size
    ranker.device_scores, ranker.scored_nodes, occasion.query = None, np.frombuffer(memory, np.int64), query
    try:
        view = ranker.cluster._view(ranker.scored_nodes, gang, occasion)
        try:
            scores = as_scores(ranker.function(view), count, query.state.device_count * query.request.divides)
        finally:
            if Py_REFCNT(view) > 1:
                view._detach()
    finally:
        occasion.query = NULL
    if scores.ndim > 1:
        ranker.device_scores = scores
        return score_by_device(ranker, query, nodes, count, out)
    memcpy(out, data_of(scores, sizeof(double), count), count * sizeof(double))
    return check_scores(nodes, count, out)


cdef int bind_workload(void* context) except -1 with gil:
    cdef Ranker ranker = <Ranker>context
    ranker.bound = <BoundWorkload?>ranker.function._bound_to(ranker.cluster)
    return 0


cdef int ask_workload(void* context, const void* query, const int32_t* nodes, int count, double* out) except -1 nogil:
    if <void*>(<Ranker>context).bound.layout != <void*>(<Ranker>context).cluster._layout:
        bind_workload(context)
    score_by_fragmentation(&(<Ranker>context).bound.workload, <const Query*>query, nodes, count, out)
    return 0


cdef int pick_for_workload(void* context, const void* query, int role, int node, const Devices* devices) noexcept nogil:
    return device_by_fragmentation(&(<Ranker>context).bound.workload, <const Query*>query, role, node, devices)


cdef BoundWorkload UNBOUND = BoundWorkload.__new__(BoundWorkload)


cdef Ranker ranker_for(StateOwner cluster, policy, rng):
    cdef Ranker ranker = Ranker.__new__(Ranker)
    ranker.cluster, ranker.function = cluster, policy
    ranker.policy = Policy(SCORED, cluster.state.commits, NULL, <void*>ranker, NULL)
    if isinstance(policy, str):
        if policy not in POLICIES:
            raise ValueError(f"policy must be one of {', '.join(map(repr, POLICIES))} or a function, not {policy!r}")
        ranker.policy.rule = POLICIES[policy]
    elif isinstance(policy, FragmentationBase):
        ranker.bound, ranker.policy.score, ranker.policy.pick = UNBOUND, ask_workload, pick_for_workload
    elif isinstance(policy, tuple) and isinstance(policy, getattr(sys.modules.get("scipy"), "LowLevelCallable", ())):
        ranker.native, ranker.policy.score = native_of(policy), ask_function
    elif callable(policy):
        ranker.in_python, ranker.policy.score, ranker.policy.pick = True, ask_python, pick_as_scored
    else:
        raise TypeError(f"policy must be a name, a callable or a scipy.LowLevelCallable, not {policy!r}")
    if rng is not None:
        try:
            generator = np.random.default_rng(rng)
        except (TypeError, ValueError) as error:
            raise type(error)(f"rng must be a seed or a numpy Generator, not {rng!r}") from None
        if ranker.policy.rule == RANDOM:
            ranker.policy.random = <uint64_t>generator.integers(2**63)
    return ranker


cdef class FragmentationBase:
    """What the core knows a LeastFragmentation by. Its `_bound_to(cluster)` gives a BoundWorkload."""


@cython.final
cdef class BoundWorkload:
    """From the arrays that fragmenting.pxd describes."""

    def __init__(self, StateOwner cluster not None, int gpu, weights, amounts, per_gpu, group, suits):
        cdef int kinds = len(weights), resources = cluster.state.resources
        if self.workload.memo != NULL:
            raise RuntimeError("this workload is bound already")
        self.arrays = weights, amounts, per_gpu, group, suits
        self.workload = Workload(
            gpu, kinds, <double*>data_of(weights, 8, kinds), <int64_t*>data_of(amounts, 8, kinds * resources),
            <double*>data_of(per_gpu, 8, resources), <int32_t*>data_of(group, 4, cluster.state.nodes),
            <uint8_t*>data_of(suits, 1, len(suits) * kinds), <Memo*>zeroed(sizeof(Memo) << MEMO_BITS),
        )
        self.layout = cluster._layout

    def __dealloc__(self):
        free(self.workload.memo)


@cython.final
cdef class Ranker:
    """A policy, ready for the core."""
