"""Seeded placements of every shape, on clusters that fill and drain."""

import random
from dataclasses import replace

import pytest

from tests.property import shapes
from tests.property.machine import assert_explains, assert_same, build, members_of


def situations(seed, nodes, count):
    """The cluster, its model and the generator, `count` times. Placements end in between."""
    rng = random.Random(seed)
    cluster, model = build([shapes.node(rng) for _ in range(nodes)], shapes.topology(rng))
    for _ in range(count):
        yield cluster, model, rng
        live = list(zip(model.held, cluster.placements, strict=True))
        for key, placement in rng.sample(live, len(live) // rng.choice([2, 4, 8])):
            cluster.release(placement)
            model.release(key)
    assert_same(cluster, model)


def place_beside_the_model(cluster, model, gang, policy):
    assert_explains(cluster.explain(gang.build()), model, gang)
    members = members_of(cluster.place(gang.build(), policy))
    assert members == model.place(object(), gang, policy, members), (gang, policy)


@pytest.mark.parametrize("seed", range(24))
def test_one_role(seed):
    for cluster, model, rng in situations(seed, [8, 20, 30, 70][seed % 4], 60):
        place_beside_the_model(cluster, model, shapes.role(rng, cluster.topology, 18), shapes.policy(rng))


@pytest.mark.parametrize("seed", range(3))
def test_large_gangs_on_more_nodes_than_the_core_reads_at_a_time(seed):
    for cluster, model, rng in situations(seed, 1300, 16):
        role = shapes.role(rng, cluster.topology, rng.choice([40, 600]), rarity=5)
        place_beside_the_model(cluster, model, replace(role, segment=None, spread=None), shapes.policy(rng))


@pytest.mark.parametrize("seed", range(16))
def test_several_roles(seed):
    for cluster, model, rng in situations(seed, 5 + seed % 5, 50):
        place_beside_the_model(cluster, model, shapes.roles(rng, cluster.topology), shapes.policy(rng))


@pytest.mark.parametrize("seed", range(12))
def test_tight_never_uses_more_domains_than_best_fit(seed):
    for cluster, model, rng in situations(seed, 40, 60):
        gang = shapes.role(rng, cluster.topology, 24, rarity=4)
        usual, tight = (
            members_of(cluster.copy().place(gang.build(), name)) for name in ("best_fit", "tight")
        )
        assert tight == model.plan(gang, "tight", tight)
        for level in range(model.tree.bottom + 1 if usual else 0):
            assert len(model.tree.split(tight[0], level)) <= len(model.tree.split(usual[0], level))
        model.place(object(), gang)
        cluster.place(gang.build())


@pytest.mark.parametrize("seed", range(6))
def test_a_policy_is_asked_once_about_the_nodes_with_room(seed):
    for cluster, model, rng in situations(seed, 9, 40):
        gang, scores, views = shapes.gang(rng, cluster.topology), shapes.scores(rng), []
        holds = model.holds()
        rooms = [model.room(role, model.usable(gang, [role]), holds) for role in gang.roles]
        nodes = sorted(set().union(*rooms))

        def policy(view, views=views, scores=scores):
            views.append(view)
            return scores(view)

        members = members_of(cluster.place(gang.build(), policy))
        assert members == model.place(object(), gang, scores, members)
        assert len(views) == (members is not None)
        for view in views:
            assert (view.nodes.tolist(), view.gang) == (nodes, gang.build())
            assert view.available("cpu").tolist() == [model.available("cpu", holds)[node] for node in nodes]
