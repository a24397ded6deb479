"""What every state machine shares: a cluster and its model, changes to their nodes, and the invariants."""

import copy
import pickle
import tempfile
from contextlib import nullcontext
from itertools import count
from math import inf
from pathlib import Path

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import gangsched as gs
from tests.property import shapes, strategies
from tests.reference.cluster import ModelCluster, holds_of
from tests.reference.devices import Seat
from tests.reference.ledger import Window

picks = st.integers(0, 1000)
several_picks = st.lists(picks, min_size=1, max_size=4)
randoms = st.randoms(use_true_random=True)
spellings = st.sampled_from(["indices", "names", "set"])


def pick(items, number):
    items = list(items)
    return items[number % len(items)]


def members_of(placement):
    """A placement as the model writes it."""
    if placement is None:
        return None
    members = [each.tolist() for each in placement.roles.values()] or [placement.members.tolist()]
    assert placement.members.tolist() == [node for role in members for node in role]
    assert len(placement) == sum(map(len, members))
    assert set(placement.nodes) == set().union(*members)
    devices = iter(placement.devices.tolist())
    return [[node if (d := next(devices)) < 0 else Seat(node, d) for node in role] for role in members]


def through_a_file(subject, **functions):
    with tempfile.TemporaryDirectory() as folder:
        gs.save(subject, Path(folder, "state"))
        return gs.load(Path(folder, "state"), **functions)


def through_a_pickle(subject):
    return pickle.loads(pickle.dumps(subject))


WAYS = [copy.copy, copy.deepcopy, through_a_pickle, through_a_file]
ways = st.sampled_from(WAYS)


def twin_of(scheduler, way):
    if way is not through_a_file:
        return way(scheduler)
    rules = {"policy": scheduler.policy, "order": scheduler.order, "victims": scheduler.victims}
    return way(scheduler, **{name: rule for name, rule in rules.items() if not isinstance(rule, str)})


def some_seats(rng, model, gang):
    """Nodes for its members, with no regard to room or rules: as the model writes them, and as an argument."""
    nodes = sorted(model.nodes)
    placement = [model.tree.in_order(rng.choices(nodes, k=role.least)) for role in gang.roles]
    roles = gang.build().roles
    return placement, dict(zip(roles, placement, strict=True)) if roles else placement[0][::-1]


def refused_unless(allowed):
    causes = (
        "no room|take all of it|device|unknown resource|topology|held whole|in use|over its limit|would lose"
    )
    return nullcontext() if allowed else pytest.raises(ValueError, match=causes)


def build(nodes, topology=()):
    """A cluster and its model."""
    cluster = gs.Cluster([node.build(f"n{index}") for index, node in enumerate(nodes)], topology=topology)
    return cluster, ModelCluster(nodes, topology)


def assert_explains(explanation, model, gang):
    why = model.explain(gang)
    assert (explanation.verdict, explanation.causes) == (why.verdict, why.causes)
    assert explanation.fit in why.fits


def judge(rules, now, decisions, claims=(), repaired=None):
    rules.step(now, [(d.kind, d.reason, d.job, members_of(d.placement)) for d in decisions], claims, repaired)


def assert_steps_alike(scheduler, rules, now):
    judge(rules, now, scheduler.step(now))


def adoptable(model, gang, placement):
    return model.has_topology(gang, placement) and model.admits(model.holds(), holds_of(gang, placement))


def some_window(rng, nodes, now, teams=""):
    """An advance reservation, as the model writes it and as an argument."""
    chosen = rng.sample(sorted(nodes), rng.choice([1, rng.randint(1, len(nodes)), len(nodes)]))
    start = now + rng.choice([-2, 0, 1, 2, 3, 6])
    end, listed = (
        start + rng.choice([1, 3, 3, 8, inf]),
        tuple(team for team in teams if rng.randrange(4) == 0),
    )
    return Window(set(chosen), start, end, listed), gs.Reservation(chosen, start, end, listed)


def assert_same(cluster, model):
    cluster.check()
    assert len(cluster) == len(model.nodes)
    assert set(cluster.free) == model.free()
    assert sorted(map(members_of, cluster.placements)) == sorted(map(model.placement, model.held))
    for resource in cluster.resources:
        left, available = model.available(resource, model.holds()), cluster.available(resource).tolist()
        assert {node: available[node] for node in model.nodes} == left
        assert min(left.values(), default=0) >= 0


class NodesMachine(RuleBasedStateMachine):
    """A subclass calls `create` from its `initialize` rule.

    A rule that expects an error leaves the model alone, so the invariant shows that nothing changed.
    """

    def create(self, nodes, topology=()):
        self.cluster, self.model = build(nodes, topology)
        self.keys = count()

    def some_nodes(self, numbers, spelling):
        """Indices for the model, and the same nodes as an argument for the cluster."""
        indices = sorted({pick(self.model.nodes, number) for number in numbers})
        spelled = {"indices": indices, "names": [f"n{i}" for i in indices], "set": gs.NodeSet(indices)}
        return set(indices), spelled[spelling]

    @precondition(lambda self: self.model.nodes)
    @rule(numbers=several_picks, spelling=spellings)
    def cordon(self, numbers, spelling):
        indices, argument = self.some_nodes(numbers, spelling)
        self.cluster.cordon(argument)
        self.model.cordoned |= indices

    @precondition(lambda self: self.model.cordoned)
    @rule(numbers=several_picks, spelling=spellings, everything=st.booleans())
    def uncordon(self, numbers, spelling, everything):
        indices, argument = self.some_nodes(numbers, spelling)
        if everything:
            indices, argument = set(self.model.cordoned), sorted(self.model.cordoned)
        self.cluster.uncordon(argument)
        self.model.cordoned -= indices

    def add(self, nodes):
        indices = self.model.add(nodes)
        added = self.cluster.add([self.model.nodes[index].build(f"n{index}") for index in indices])
        assert list(added) == indices

    @precondition(lambda self: self.model.nodes)
    @rule(numbers=several_picks, spelling=spellings)
    def remove(self, numbers, spelling):
        indices, argument = self.some_nodes(numbers, spelling)
        if indices & self.model.busy():
            with pytest.raises(ValueError, match=r"n\d+"):
                self.cluster.remove(argument)
        else:
            self.cluster.remove(argument)
            self.model.remove(indices)

    def update(self, number, node):
        index = pick(self.model.nodes, number)
        with refused_unless(self.model.update(index, node)):
            self.cluster.update(node.build(f"n{index}"))
        assert self.cluster.node(index) == self.model.nodes[index].build(f"n{index}")

    def occupy(self, rng, gang):
        """Returns the placement by its key, if there was room."""
        key, (placement, members) = next(self.keys), some_seats(rng, self.model, gang)
        with refused_unless(self.model.occupy(key, gang, placement)):
            return {key: self.cluster.occupy(gang.build(), members)}
        return {}

    @invariant()
    def the_cluster_equals_its_model(self):
        assert_same(self.cluster, self.model)


class WideNodes(NodesMachine):
    """Hundreds of nodes, so that gangs cross the edges of words."""

    @precondition(lambda self: self.model.next_index < 600)
    @rule(nodes=strategies.runs_of(strategies.nodes, strategies.mostly(st.integers(1, 3), st.just(64)), 2))
    def add_nodes(self, nodes):
        self.add(nodes)

    @precondition(lambda self: self.model.nodes)
    @rule(number=picks, node=strategies.nodes)
    def update_a_node(self, number, node):
        self.update(number, node)


class MixedNodes(NodesMachine):
    """Mixed hardware in a tree, and few enough nodes for the model to try every way of placing roles."""

    def create_mixed(self, rng):
        self.create([shapes.node(rng) for _ in range(rng.randint(4, 10))], shapes.topology(rng))
        self.shares = rng.randrange(3) == 0

    def any_gang(self, rng):
        return (shapes.sharing if self.shares else shapes.gang)(rng, self.model.tree.keys)

    @precondition(lambda self: len(self.model.nodes) < 11)
    @rule(rng=randoms)
    def add_nodes(self, rng):
        self.add([shapes.node(rng), shapes.node(rng)])

    @precondition(lambda self: self.model.nodes)
    @rule(number=picks, rng=randoms)
    def update_a_node(self, number, rng):
        self.update(number, shapes.node(rng))
