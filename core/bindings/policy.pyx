"""Policies as users give them."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from cpython.ref cimport Py_REFCNT
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from gangsched._core.cluster.state cimport State, column, domain_of
from gangsched._core.placement.query cimport BEST_FIT, FIRST_FIT, RANDOM, SCORED, SPREAD, TIGHT, Query
from gangsched._core.support.arena cimport scratch
from gangsched._core.support.memory cimport data_of

import re
import sys

import numpy as np

POLICIES = {"best_fit": BEST_FIT, "first_fit": FIRST_FIT, "tight": TIGHT, "spread": SPREAD, "random": RANDOM}
SIGNATURE = "int (int64_t, int64_t *, int64_t, int64_t *, int64_t, int64_t *, double *, void *)"

ctypedef int (*Native)(int64_t, int64_t*, int64_t, int64_t*, int64_t, int64_t*, double*, void*) noexcept nogil


cdef int refuse_nan(int node) except -1 with gil:
    raise ValueError(f"the policy gave node {node} a score of NaN")


cdef int refuse_status(int status) except -1 with gil:
    raise RuntimeError(f"the native policy failed with status {status}")


cdef int check_scores(const int32_t* nodes, int count, const double* scores) except -1 nogil:
    cdef int i
    for i in range(count):
        if scores[i] != scores[i]:
            refuse_nan(nodes[i])
    return 0


cdef int ask_native(void* context, const void* question, const int32_t* nodes, int count, double* out) except -1 nogil:
    """The function gets copies, so that it cannot damage the cluster."""
    cdef const Query* query = <const Query*>question
    cdef State* state = query.state
    cdef int64_t* listed = <int64_t*>scratch(&state.arena, (1 + state.resources + state.depth) * <size_t>count * 8)
    cdef int64_t* available = listed + count
    cdef int64_t* domains = available + <size_t>state.resources * count
    cdef Py_ssize_t i, row
    for i in range(count):
        listed[i], out[i] = nodes[i], 0
    for row in range(state.resources):
        for i in range(count):
            available[row * count + i] = state.availability.amounts[column(state, row) + nodes[i]]
    for row in range(state.depth):
        for i in range(count):
            domains[row * count + i] = domain_of(state, row + 1, nodes[i])
    cdef int status = (<Native>(<Ranker>context).native)(
        count, listed, state.resources, available, state.depth, domains, out, (<Ranker>context).user_data
    )
    return refuse_status(status) if status else check_scores(nodes, count, out)


cdef as_scores(given, int count):
    try:
        scores = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"the policy must return an array of {count} scores: {error}") from None
    if scores.dtype.kind not in "fiub":
        raise TypeError(f"the policy must return numbers as scores, not {given!r:.80}")
    if scores.shape != (count,):
        raise ValueError(f"the policy must return a score for each of {count} nodes, not the shape {scores.shape}")
    if scores is not given and np.ma.is_masked(given):
        raise ValueError("the policy returned masked scores: fill them, with -inf to rank those nodes last")
    return np.ascontiguousarray(scores, np.float64)


cdef int ask_python(
    void* context, const void* question, const int32_t* nodes, int count, double* out
) except -1 with gil:
    cdef const Query* query = <const Query*>question
    cdef Ranker ranker = <Ranker>context
    cdef bytes memory = PyBytes_FromStringAndSize(NULL, count * sizeof(int64_t))
    cdef int64_t* listed = <int64_t*><char*>memory
    cdef int i
    for i in range(count):
        listed[i] = nodes[i]
    gang = <object>query.request.gang if query.request.gang != NULL else query.request.size
    view = ranker.cluster._view(np.frombuffer(memory, np.int64), gang)
    try:
        scores = as_scores(ranker.function(view), count)
    finally:
        if Py_REFCNT(view) > 1:
            view._detach()
    memcpy(out, data_of(scores, sizeof(double), count), count * sizeof(double))
    return check_scores(nodes, count, out)


cdef str plain_signature(str signature):
    """ctypes, cffi and Cython each spell the same types in their own way."""
    signature = re.sub(r"\b(long ?long|long|PY_LONG_LONG|npy_int64|__pyx_t_5numpy_int64_t)\b", "int64_t", signature)
    return re.sub(r"\bconst\b|\s", "", signature).replace("int32_t(", "int(")


cdef int adopt_native(Ranker ranker, policy) except -1:
    capsule = tuple.__getitem__(policy, 0)
    cdef const char* signature = PyCapsule_GetName(capsule)
    given = "" if signature == NULL else signature.decode()
    if plain_signature(given) != plain_signature(SIGNATURE):
        raise ValueError(f"a native policy must have the signature {SIGNATURE!r}, not {given!r}")
    ranker.native, ranker.user_data = PyCapsule_GetPointer(capsule, signature), PyCapsule_GetContext(capsule)
    ranker.policy.score = ask_native
    return 0


cdef Ranker ranker_for(StateOwner cluster, policy, rng):
    cdef Ranker ranker = Ranker.__new__(Ranker)
    ranker.cluster, ranker.function = cluster, policy
    ranker.policy = Policy(SCORED, cluster.state.commits, NULL, <void*>ranker)
    if isinstance(policy, str):
        if policy not in POLICIES:
            raise ValueError(f"policy must be one of {', '.join(map(repr, POLICIES))} or a function, not {policy!r}")
        ranker.policy.rule = POLICIES[policy]
    elif isinstance(policy, tuple) and isinstance(policy, getattr(sys.modules.get("scipy"), "LowLevelCallable", ())):
        adopt_native(ranker, policy)
    elif callable(policy):
        ranker.policy.score = ask_python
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


@cython.final
cdef class Ranker:
    """A policy, ready for the core."""
