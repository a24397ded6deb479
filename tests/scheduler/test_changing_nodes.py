"""Compiled gangs follow changes to the nodes, and end up as if they had been compiled afresh."""

import gc
import math
import random

import numpy as np
import pytest

import gangsched as gs
from gangsched._cluster.catalog import Catalog
from gangsched._cluster.compiler import suitability
from gangsched._core import Eligible
from tests.property.twins import claims_of, plain

SELECTORS = (
    *("", "pool=a", "pool in (a,b)", "pool!=a", "pool", "!pool", "age>1", "pool=b,age<3", "pool=c || age=0"),
    *("host=h{}", "host!=h{}", "pool=a,host=h{}", "host=h{} || !age", "host in (h1,h{})"),
)


def random_node(rng, name):
    labels = {"host": f"h{rng.randrange(12)}", "pool": rng.choice("abc"), "age": str(rng.randrange(4))}
    labels["rack"] = f"r{rng.randrange(3)}"
    return gs.Node(
        name,
        {
            "gpu": rng.choice((2, 4, 8)),
            "cpu": rng.randint(1, 6),
            **({"fpga": 1} if rng.random() < 0.02 else {}),
        },
        labels={key: value for key, value in labels.items() if rng.random() < 0.85},
        taints=rng.choice(((), (), (), ("slow",))),
    )


def random_role(rng):
    return gs.Gang(
        rng.randint(1, 3),
        rng.choice((None, None, None, {"gpu": rng.randint(1, 8)}, {"cpu": rng.randint(1, 6)}, {"fpga": 1})),
        selector=rng.choice(SELECTORS).format(rng.randrange(12)),
        tolerations=rng.choice(((), ("slow",))),
        **rng.choice(({}, {}, {"within": "rack"}, {"near": "rack"})),
    )


def random_gang(rng):
    return gs.Gang.of({name: random_role(rng) for name in "ab"}) if rng.random() < 0.2 else random_role(rng)


def random_cluster(rng, size):
    return gs.Cluster([random_node(rng, f"first{i}") for i in range(size)], topology=["rack"])


def change_nodes(rng, cluster):
    names = cluster.names(cluster.free)
    chosen = rng.sample(list(names), min(len(names), rng.randint(1, 2)))
    match rng.randrange(5):
        case 0:
            cluster.remove(chosen[:1])
        case 1 | 2:
            cluster.update([random_node(rng, name) for name in chosen])
        case _:
            cluster.add(random_node(rng, f"new{rng.random()}"))


def filters_of(compiled):
    (held,) = [each for each in gc.get_referents(compiled) if isinstance(each, list)]
    return [each for each in held if isinstance(each, Eligible)]


@pytest.mark.parametrize(("seed", "size"), [(0, 3), (1, 6), (2, 12), (3, 12), (4, 500)])
def test_each_role_has_the_one_filter_of_the_nodes_that_suit_it(seed, size):
    rng = random.Random(seed)
    cluster = random_cluster(rng, size)
    schedulers = gs.Scheduler(cluster), gs.Scheduler(cluster)
    for job in range(60):
        gang = random_gang(rng)
        for scheduler in rng.sample(schedulers, rng.randint(1, 2)):
            scheduler.submit(job, gang)
    for _ in range(60):
        change_nodes(rng, cluster)
        scheduler, catalog = rng.choice(schedulers), cluster._catalog
        if rng.random() < 0.3:
            continue
        scheduler.check()
        for job in scheduler._jobs.values():
            for role, nodes in zip(job.gang._parts(), filters_of(job.compiled), strict=True):
                suits = np.logical_and.reduce(list(suitability(catalog, job.gang, role).values()))
                assert nodes is cluster._compiler._by_nodes[catalog.pack(suits).tobytes()]


@pytest.mark.parametrize("seed", range(8))
def test_decisions_equal_those_of_a_scheduler_that_compiles_afresh(seed):
    def run(afresh):
        rng, told = random.Random(seed), []
        cluster = random_cluster(rng, 10)
        quotas = {"x": gs.Quota({"gpu": 8}, limit={"gpu": 20}), "y": gs.Quota(limit={"gpu": 12})}
        options = {"order": "fair"} if seed % 2 else {"backfill": "conservative"}
        scheduler = gs.Scheduler(cluster, quotas=quotas, **options)
        for now in range(80):
            terms = {"estimate": rng.randint(5, 50), "team": rng.choice("xy"), "priority": rng.randrange(2)}
            scheduler.submit(now, random_gang(rng), **terms)
            for job in [job for job in scheduler.running if rng.random() < 0.2]:
                scheduler.finish(job)
            change_nodes(rng, cluster)
            if afresh:
                cluster._compiler = None
            told.append((plain(scheduler.step(now)), scheduler.pending, claims_of(scheduler)))
            for job in [job for job in scheduler.unconfirmed if rng.random() < 0.5]:
                scheduler.stopped(job)
        scheduler.check()
        return told, scheduler.forecast()

    followed = run(afresh=False)
    assert sum(len(decisions) for decisions, _, _ in followed[0]) > 5
    assert followed == run(afresh=True)


def test_a_change_costs_no_selection_for_the_gangs_that_it_cannot_concern(monkeypatch):
    cluster = gs.Cluster(
        [gs.Node(f"h{i}", {"cpu": 64}, labels={"host": f"h{i}", "os": "x"}) for i in range(50)]
    )
    scheduler = gs.Scheduler(cluster)
    for i in range(60):
        scheduler.submit(("pinned", i), gs.Gang(1, selector=f"os=x,host=h{i}"))
        scheduler.submit(("anywhere", i), gs.Gang(1, {"cpu": i + 1}))
    asked, selected = [], Catalog.selected
    monkeypatch.setattr(Catalog, "selected", lambda self, text: asked.append(text) or selected(self, text))
    cluster.add(gs.Node("h55", {"cpu": 32}, labels={"host": "h55", "os": "x"}))
    scheduler.step(0)
    assert sorted(asked) == ["", "", "os=x,host=h55"]


def test_a_limit_counts_the_new_capacity_of_the_same_nodes():
    cluster = gs.Cluster([gs.Node("a", {"gpu": 8}), gs.Node("b", {"gpu": 6})])
    scheduler = gs.Scheduler(cluster, quotas={"x": gs.Quota(limit={"gpu": 4})})
    scheduler.submit("job", gs.Gang(1), team="x")
    assert scheduler.step(0) == []
    cluster.update(gs.Node("b", {"gpu": 4}))
    assert [list(decision.placement.nodes) for decision in scheduler.step(1)] == [[1]]


def test_more_kinds_of_node_than_a_word_has_bits_can_be_added_at_once():
    cluster = gs.Cluster([gs.Node("first", {"cpu": 1})])
    scheduler = gs.Scheduler(cluster)
    for cpu in range(2, 72):
        scheduler.submit(cpu, gs.Gang(1, {"cpu": cpu}))
    cluster.add([gs.Node(f"has{cpu}", {"cpu": cpu}) for cpu in range(2, 72)])
    assert [cluster.names(each.placement.nodes) for each in scheduler.step(0)] == [
        [f"has{cpu}"] for cpu in range(2, 72)
    ]


def test_an_explanation_keeps_the_start_that_it_had_before_the_nodes_changed():
    cluster = gs.Cluster([gs.Node(name, labels={"pool": name}) for name in "ab"])
    scheduler = gs.Scheduler(cluster)
    for job, pool in enumerate("aac"):
        scheduler.submit(job, gs.Gang(1, selector=f"pool={pool}"), estimate=100)
    scheduler.step(0)
    before = scheduler.explain(1), scheduler.explain(2)
    cluster.update(gs.Node("b", labels={"pool": "c"}))
    cluster.add(gs.Node("c", labels={"pool": "a"}))
    assert scheduler.forecast() == {1: 0, 2: 0}
    assert [why.start for why in before] == [100, math.inf]
    assert [decision.job for decision in scheduler.step(1)] == [1, 2]


@pytest.mark.parametrize("asked_before", [False, True])
def test_a_removed_node_no_longer_sets_what_a_whole_node_costs(asked_before):
    cluster = gs.Cluster(gs.Node(f"n{i}", {"gpu": gpus}) for i, gpus in enumerate((8, 8, 1, 1, 1, 1)))
    s = gs.Scheduler(cluster, order="fair")
    s.submit("whole node", gs.Gang(1), team="a")
    s.submit("six GPUs", gs.Gang(1, {"gpu": 6}), team="b")
    for team in "ab":
        s.submit(f"next of {team}", gs.Gang(1), team=team)
    if asked_before:  # One node of six is less than 6 GPUs of 20.
        assert s.pending[2:] == ["next of a", "next of b"]
    cluster.remove("2-5")
    assert s.pending[2:] == ["next of b", "next of a"]
