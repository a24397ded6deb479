# cython: binding=False
"""The calls of a Cluster that have to be fast."""

from libc.stdint cimport int64_t

from gangsched._core.bindings.cluster_state cimport Batch, Placement, compiled_for, new_batch, new_placement
from gangsched._core.bindings.policy cimport Ranker, ranker_for
from gangsched._core.cluster.request cimport Compiled, Request, Role, plain_request
from gangsched._core.cluster.state cimport Allocation, State, keep, release
from gangsched._core.journal.appending cimport applied, is_journaled
from gangsched._core.journal.records cimport journal_placed, record_placed, record_released
from gangsched._core.placement.placing cimport fits, members_that_fit, place, possible
from gangsched._core.placement.query cimport BEST_FIT, FITS, NO, Policy
from gangsched._core.placement.whole_nodes cimport place_lowest, release_quickly
from gangsched._core.support.arena cimport Top
from gangsched._core.support.interrupt cimport Patience, step_patiently
from gangsched._core.support.lock cimport enter, leave
from gangsched._core.support.memory cimport data_of

import numpy as np

cdef Policy best_fit = Policy(BEST_FIT, 0, NULL, NULL, NULL)
cdef str DEFAULT = "best_fit"


cdef inline int check_release(ClusterBase cluster, StateOwner owner, Allocation* allocation) except -1:
    if owner is not cluster:
        raise ValueError("this placement was made on another cluster")
    if allocation != NULL and allocation.slot < 0:
        raise ValueError("this placement has already been released")
    if allocation != NULL and allocation.scheduled:
        raise ValueError("this placement belongs to a scheduler's job, whose finish frees it, or to the C API")
    return 0


cdef void release_all(State* state, Batch batch) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(batch.count):
        if batch.allocations[i] != NULL:
            release(state, batch.allocations[i])


cdef int release_batch(ClusterBase cluster, Batch batch) except -1:
    cdef Py_ssize_t i
    check_release(cluster, batch.cluster, NULL)
    for i in range(batch.count):
        check_release(cluster, batch.cluster, batch.allocations[i])
    with nogil:
        if is_journaled(&cluster.state, NULL):
            record_released(&cluster.state, batch.allocations, batch.count)
        release_all(&cluster.state, batch)
        applied(&cluster.state)
    return 0


cdef int place_sizes(State* state, Request* one, const int64_t* sizes, Policy* policy, Batch batch) except -1 nogil:
    cdef Py_ssize_t i
    cdef Request request
    cdef Role role
    cdef Patience patience = Patience(0, 0)
    for i in range(batch.count):
        step_patiently(&patience)
        plain_request(&request, &role, one.roles.filter, sizes[i])
        place(state, &request, policy, &batch.allocations[i])
    return 0


cdef int place_requests(State* state, Request** requests, Policy* policy, Batch batch) except -1 nogil:
    cdef Py_ssize_t i
    cdef Patience patience = Patience(0, 0)
    for i in range(batch.count):
        step_patiently(&patience)
        place(state, requests[i], policy, &batch.allocations[i])
    return 0


cdef class ClusterBase(StateOwner):
    def place(self, gang, policy="best_fit", *, rng=None):
        """place($self, /, gang, policy='best_fit', *, rng=None)\n--\n
        Places all of a gang's members, or none of them. An elastic gang gets as many as fit.

        Args:
            gang: What to place.
            policy: How to choose among the nodes with room: "best_fit", "first_fit", "tight", "spread" or "random".
                It may also be a function that scores the nodes of a `View`, or a `scipy.LowLevelCallable`.
            rng: A seed or a numpy Generator, for the "random" policy.

        Returns:
            The Placement, or None if the gang does not fit. Then nothing has changed, and `explain` says why.

        Raises:
            TypeError: `gang` is not a Gang.
            ValueError: The policy or one of the gang's topology levels is unknown, or the policy's scores are invalid.

        Examples:
            >>> cluster = gs.Cluster.uniform(4, {"gpu": 8})
            >>> cluster.place(gs.Gang(3))
            <Placement of 3 members on nodes 0-2>
            >>> print(cluster.place(gs.Gang(2)))
            None
        """
        cdef Placement placement = new_placement(self)
        cdef Ranker ranker = None if policy is DEFAULT and rng is None else ranker_for(self, policy, rng)
        cdef Compiled compiled
        cdef bint journaled
        enter(&self.state.lock, True)
        cdef Top top = self.state.arena.top
        try:
            journaled, compiled = is_journaled(&self.state, NULL), compiled_for(self, gang)
            if ranker is None and compiled.request.plain:
                place_lowest(&self.state, &compiled.request, &placement.allocation)
                keep(placement.allocation)
            elif ranker is None:
                place(&self.state, &compiled.request, &best_fit, &placement.allocation)
            elif ranker.in_python or ranker.policy.score == NULL:
                place(&self.state, &compiled.request, &ranker.policy, &placement.allocation)
            else:
                with nogil:
                    place(&self.state, &compiled.request, &ranker.policy, &placement.allocation)
            if journaled:
                journal_placed(&self.state, placement.allocation)
        finally:
            self.state.arena.top = top
            leave(&self.state.lock)
        return placement if placement.allocation != NULL else None

    def release(self, placement, /):
        """release($self, placement, /)\n--\n
        Frees the resources of a placement, or of all the placements in a batch.

        Args:
            placement: A Placement or a Batch that was made on this cluster.

        Raises:
            TypeError: It is neither a Placement nor a Batch.
            ValueError: Some of it is already released, is another cluster's, or belongs to a scheduler's job.
                Nothing is released.

        Examples:
            >>> cluster = gs.Cluster.uniform(4)
            >>> cluster.release(cluster.place(gs.Gang(3)))
            >>> len(cluster.free)
            4
        """
        enter(&self.state.lock, True)
        try:
            if type(placement) is Placement:
                check_release(self, (<Placement>placement).cluster, (<Placement>placement).allocation)
                if is_journaled(&self.state, NULL):
                    record_released(&self.state, &(<Placement>placement).allocation, 1)
                release_quickly(&self.state, (<Placement>placement).allocation)
                applied(&self.state)
            elif type(placement) is Batch:
                release_batch(self, placement)
            else:
                raise TypeError(f"release takes a Placement or a Batch, not {placement!r}")
        finally:
            leave(&self.state.lock)

    def _place_many(self, list gangs not None, sizes, policy, rng):
        """Places the gangs, or else gangs of the given sizes on the nodes that suit the first."""
        cdef Batch batch = new_batch(self, len(gangs if sizes is None else sizes))
        cdef Ranker ranker = ranker_for(self, policy, rng)
        cdef Patience patience = Patience(0, 0)
        compiled = []
        for gang in gangs:
            step_patiently(&patience)
            compiled.append(compiled_for(self, gang))
        pointers = np.array([<size_t>&(<Compiled>each).request for each in compiled], np.uintp)
        cdef Request** requests = <Request**>data_of(pointers, sizeof(Request*), len(gangs))
        cdef const int64_t* size = NULL if sizes is None else <int64_t*>data_of(sizes, 8, batch.count)
        cdef bint journaled = is_journaled(&self.state, NULL)
        commits = self.state.commits
        try:
            with nogil:
                if size != NULL:
                    place_sizes(&self.state, requests[0], size, &ranker.policy, batch)
                else:
                    place_requests(&self.state, requests, &ranker.policy, batch)
                if journaled:
                    record_placed(&self.state, batch.allocations, batch.count)
                    applied(&self.state)
        except BaseException:
            release_all(&self.state, batch)
            self.state.commits = commits  # It seeds the "random" policy.
            raise
        return batch

    def _judge(self, gang):
        """The gang's verdict, and how many of its members fit now."""
        cdef Compiled compiled = compiled_for(self, gang)
        cdef Request* request = &compiled.request
        cdef int now = fits(&self.state, request, &self.state.availability)
        cdef int ever = now if now == FITS else possible(&self.state, request)
        if now == FITS:
            verdict = "now"
        elif ever == NO:
            verdict = "never"
        else:
            verdict = "later" if now == NO and ever == FITS else "unknown"
        return verdict, members_that_fit(&self.state, request)
