from copy import deepcopy

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from tests.property import shapes, strategies
from tests.property.machine import (
    MixedNodes,
    NodesMachine,
    WideNodes,
    assert_explains,
    assert_same,
    members_of,
    pick,
    picks,
    randoms,
    several_picks,
    ways,
)
from tests.reference.specs import GangSpec

policies = randoms.map(shapes.policy)


class ClusterMachine(NodesMachine):
    def __init__(self):
        super().__init__()
        self.live = {}
        self.batches = []
        self.stale = []
        self.original = None
        self.built = {}

    def real(self, gang):
        """One Gang for each spec, so that what was compiled for it meets later changes to the cluster."""
        if gang not in self.built:
            self.built[gang] = gang.build()
        return self.built[gang]

    def record(self, gang, policy, placement):
        key, members = next(self.keys), members_of(placement)
        assert members == self.model.place(key, gang, policy, members)
        if placement is not None:
            self.live[key] = placement
        return key

    def forget(self, key):
        self.model.release(key)
        self.stale.append(self.live.pop(key))

    def place(self, gang, policy):
        assert_explains(self.cluster.explain(self.real(gang)), self.model, gang)
        self.record(gang, policy, self.cluster.place(self.real(gang), policy))

    @precondition(lambda self: self.built)
    @rule(number=picks, policy=policies)
    def place_a_gang_again(self, number, policy):
        self.place(pick(self.built, number), policy)

    def place_many(self, gangs, policy):
        if all(isinstance(gang, int) for gang in gangs):
            batch = self.cluster.place_many(np.array(gangs, dtype=np.int64), policy)
            gangs = [GangSpec(size) for size in gangs]
        else:
            batch = self.cluster.place_many([self.real(gang) for gang in gangs], policy)
        keys = [self.record(gang, policy, batch[index]) for index, gang in enumerate(gangs)]
        assert batch.placed.tolist() == [key in self.live for key in keys]
        if placed := self.live.keys() & keys:
            self.batches.append((batch, placed))

    @precondition(lambda self: self.live)
    @rule(number=picks)
    def release(self, number):
        key = pick(self.live, number)
        self.cluster.release(self.live[key])
        self.forget(key)

    @precondition(lambda self: self.batches)
    @rule(number=picks)
    def release_a_batch(self, number):
        batch, keys = pick(self.batches, number)
        if keys <= self.live.keys():
            self.cluster.release(batch)
            for key in keys:
                self.forget(key)
        else:
            with pytest.raises(ValueError, match=r"released|another cluster"):
                self.cluster.release(batch)

    @precondition(lambda self: self.stale)
    @rule(number=picks)
    def release_what_is_not_held(self, number):
        with pytest.raises(ValueError, match=r"released|another cluster"):
            self.cluster.release(pick(self.stale, number))

    @precondition(lambda self: self.model.nodes)
    @rule(numbers=several_picks, number=picks, method=st.sampled_from(["cordon", "uncordon", "remove"]))
    def name_an_unknown_node(self, numbers, number, method):
        unknown = pick(sorted(set(range(self.model.next_index + 1)) - self.model.nodes.keys()), number)
        _, known = self.some_nodes(numbers, "indices")
        with pytest.raises(ValueError, match=str(unknown)):
            getattr(self.cluster, method)([*known, unknown])

    @rule(way=ways)
    def go_on_with_a_copy(self, way):
        self.original = self.cluster, deepcopy(self.model)
        self.cluster = way(self.cluster)
        self.stale += self.live.values()
        self.live = {next(self.keys): twin for twin in self.cluster.placements}
        self.model.held = dict(zip(self.live, self.model.held.values(), strict=True))

    @invariant()
    def a_copy_leaves_its_original_alone(self):
        if self.original is not None:
            assert_same(*self.original)

    @invariant()
    def placements_keep_their_nodes(self):
        for key, placement in self.live.items():
            assert members_of(placement) == self.model.placement(key)


class WideCluster(ClusterMachine, WideNodes):
    @initialize(nodes=strategies.node_lists)
    def start(self, nodes):
        self.create(nodes)

    @rule(gang=strategies.gangs, policy=policies)
    def place_one(self, gang, policy):
        self.place(gang, policy)

    @rule(
        gangs=st.lists(strategies.gangs, max_size=4) | st.lists(strategies.sizes, max_size=6), policy=policies
    )
    def place_a_batch(self, gangs, policy):
        self.place_many(gangs, policy)


class MixedCluster(ClusterMachine, MixedNodes):
    @initialize(rng=randoms)
    def start(self, rng):
        self.create_mixed(rng)

    @rule(rng=randoms, policy=policies)
    def place_one(self, rng, policy):
        self.place(self.any_gang(rng), policy)

    @precondition(lambda self: self.model.nodes)
    @rule(rng=randoms)
    def occupy_some_nodes(self, rng):
        self.live |= self.occupy(rng, self.any_gang(rng))

    @rule(rng=randoms, count=st.integers(1, 4), policy=policies)
    def place_a_batch(self, rng, count, policy):
        self.place_many([self.any_gang(rng) for _ in range(count)], policy)


TestWideCluster, TestMixedCluster = WideCluster.TestCase, MixedCluster.TestCase
TestWideCluster.settings = TestMixedCluster.settings = settings(
    max_examples=settings().max_examples * 3 // 10, stateful_step_count=40
)
