"""Policies written in Python, through every front end."""

import copy
import gc

import numpy as np
import pytest

import gangsched as gs

NAMES = ["best_fit", "first_fit", "tight", "spread", "random"]
SHAPES = [
    gs.Gang(3),
    gs.Gang(5, {"gpu": 2, "cpu": "500m"}),
    gs.Gang(99, min_size=2),
    gs.Gang(3, within="rack"),
    gs.Gang(6, near="rack"),
    gs.Gang(4, segment=("rack", 2)),
    gs.Gang(3, {"cpu": 1}, spread="rack"),
    gs.Gang.of({"leader": gs.Gang(1, {"cpu": 4}), "workers": gs.Gang(3)}, within="block"),
]


def new_cluster():
    return gs.Cluster.uniform(16, {"gpu": 8, "cpu": 4}, topology={"block": 8, "rack": 4})


def highest(view):
    return view.nodes


def by_place(cluster, gang, policy, **options):
    return cluster.place(gang, policy, **options).nodes


def by_place_many(cluster, gang, policy, **options):
    return cluster.place_many([gang], policy, **options)[0].nodes


def by_scheduler(cluster, gang, policy, **options):
    scheduler = gs.Scheduler(cluster, policy=policy, **options)
    scheduler.submit("job", gang)
    return scheduler.step(0)[0].placement.nodes


def by_simulate(cluster, gang, policy, **options):
    return gs.simulate(cluster, gs.Trace([0], [1], gang=[gang]), policy=policy, **options).nodes(0)


@pytest.fixture(params=[by_place, by_place_many, by_scheduler, by_simulate])
def place(request):
    return request.param


@pytest.fixture
def cluster():
    cluster = new_cluster()
    cluster.place(gs.Gang(1, {"gpu": 3, "cpu": "250m"}))
    return cluster


def state(cluster):
    cluster.check()
    return cluster.nodes, cluster.free, cluster.available("gpu").tolist(), len(cluster.placements)


@pytest.mark.parametrize("gang", SHAPES, ids=repr)
def test_a_policy_is_called_once_and_has_its_way(place, cluster, gang):
    seen = []
    expected = by_place(cluster.copy(), gang, highest)
    assert place(cluster, gang, lambda view: seen.append(view.gang) or view.nodes) == expected
    assert 15 in expected
    assert seen == [gang]


@pytest.mark.parametrize(
    "gang", [gs.Gang(17), gs.Gang(5, within="rack"), gs.Gang(5, {"gpu": 1}, spread="rack")]
)
def test_it_is_not_called_for_a_gang_that_does_not_fit(cluster, gang):
    assert cluster.place(gang, lambda view: pytest.fail("called")) is None


def test_sizes_reach_the_policy_as_gangs_on_the_cluster_as_it_is_by_then():
    seen = []

    def policy(view):
        seen.append((view.gang, len(view.nodes)))
        return view.nodes

    new_cluster().place_many(np.array([2, 99, 3]), policy)
    gs.simulate(new_cluster(), gs.Trace([0, 0, 0], [9, 9, 9], [2, 99, 3]), policy=policy)
    assert seen == [(gs.Gang(2), 16), (gs.Gang(3), 14)] * 2


def test_what_a_view_shows(place, cluster):
    cluster.cordon(range(2, 13))

    def policy(view):
        assert view.nodes.tolist() == view.domain("node").tolist() == [0, 1, 13, 14, 15]
        assert view.available("gpu").tolist() == [5, 8, 8, 8, 8]
        assert view.available("cpu").tolist() == [3.75, 4, 4, 4, 4]
        assert (view.domain("block").tolist(), view.domain("rack").tolist()) == (
            [0, 0, 1, 1, 1],
            [0, 0, 3, 3, 3],
        )
        assert "5 nodes" in repr(view)
        return view.available("gpu")

    assert place(cluster, gs.Gang(1, {"gpu": 1}), policy) == {1}


@pytest.mark.parametrize(
    ("policy", "nodes"),
    [
        (lambda view: view.nodes.tolist(), {14, 15}),
        (lambda view: view.nodes % 7 == 0, {7, 14}),
        (lambda view: view.nodes.astype(np.uint8), {14, 15}),
        (lambda view: view.nodes.astype(">f4"), {14, 15}),
        (lambda view: view.nodes.astype(float)[::-1], {1, 2}),
        (lambda view: np.ma.array(view.nodes), {14, 15}),
        (lambda view: np.broadcast_to(1.0, len(view.nodes)), {1, 2}),
        (lambda view: np.where(view.nodes == 9, np.inf, -np.inf), {1, 9}),
        (lambda view: np.where(view.nodes > 5, 0.0, -0.0), {1, 2}),
        (lambda view: view.nodes * 5e-324, {14, 15}),
    ],
)
def test_any_real_numbers_are_scores_and_ties_go_to_the_lowest(cluster, policy, nodes):
    assert by_place(cluster, gs.Gang(2), policy) == nodes


def interrupt(view):
    raise KeyboardInterrupt("stop")


@pytest.mark.parametrize(
    ("policy", "error", "message"),
    [
        (lambda view: 1 / 0, ZeroDivisionError, "division"),
        (interrupt, KeyboardInterrupt, "stop"),
        (lambda: 0, TypeError, "argument"),
        (lambda view: np.where(view.nodes == 9, np.nan, 0), ValueError, "node 9 a score of NaN"),
        (lambda view: np.ma.masked_equal(view.nodes, 9), ValueError, "masked"),
        (lambda view: view.nodes[1:], ValueError, r"each of 1[56] nodes, not the shape \(1[45],\)"),
        (lambda view: view.nodes[:, None], ValueError, "not the shape"),
        (lambda view: 1.0, ValueError, "not the shape"),
        (lambda view: [[1], [1, 2]], ValueError, "must return an array"),
        (lambda view: None, TypeError, "numbers as scores, not None"),
        (lambda view: view.nodes.astype(str), TypeError, "numbers"),
        (lambda view: view.nodes * 1j, TypeError, "numbers"),
        (lambda view: iter(view.nodes), TypeError, "numbers"),
        (lambda view: view.available("tpu"), ValueError, "unknown resource 'tpu'"),
        (lambda view: view.domain("row"), ValueError, "'row' is not a level"),
        (lambda view: view.domain(None), TypeError, "level"),
        (lambda view: view.nodes.fill(0), ValueError, "read-only"),
        (lambda view: view.nodes.setflags(write=True), ValueError, "WRITEABLE"),
        (lambda view: view.available("gpu").fill(0), ValueError, "read-only"),
        (lambda view: view.available("cpu").fill(0), ValueError, "read-only"),
        (lambda view: view.domain("rack").fill(0), ValueError, "read-only"),
        (lambda view: setattr(view, "nodes", []), AttributeError, "nodes"),
        ("bestfit", ValueError, "'best_fit'.*not 'bestfit'"),
        (None, TypeError, "policy must be.*not None"),
        ((1, 2), TypeError, "policy must be"),
    ],
)
def test_a_bad_policy_changes_nothing(place, cluster, policy, error, message):
    before = state(cluster)
    for gang in (SHAPES[0], SHAPES[-1]):
        with pytest.raises(error, match=message):
            place(cluster, gang, policy)
        assert state(cluster) == before
    assert place(cluster, gs.Gang(2), highest) == {14, 15}


def test_arrays_made_writable_are_not_the_clusters(cluster):
    def policy(view):
        for array in (view.available("gpu"), view.domain("rack")):
            array.setflags(write=True)
            array.fill(0)
        return view.nodes

    before = state(cluster)
    cluster.release(cluster.place(gs.Gang(2), policy))
    assert state(cluster) == before
    assert cluster.place(gs.Gang(5, within="rack")) is None


def fails_on_three(view):
    return view.nodes * (np.nan if view.gang.size == 3 else 1)


def test_a_late_error_undoes_the_whole_batch(cluster):
    before = state(cluster)
    with pytest.raises(ValueError, match="NaN"):
        cluster.place_many([1, 2, 3], fails_on_three)
    assert state(cluster) == before


@pytest.mark.parametrize("backfill", ["none", "easy", "greedy"])
def test_a_late_error_undoes_the_whole_pass(cluster, backfill):
    before, scheduler = state(cluster), gs.Scheduler(cluster, backfill=backfill, policy=fails_on_three)
    for size in (1, 2, 3):
        scheduler.submit(size, gs.Gang(size), estimate=10)
    with pytest.raises(ValueError, match="NaN"):
        scheduler.step(5)
    scheduler.check()
    assert (state(cluster), scheduler.pending, scheduler.running) == (before, [1, 2, 3], {})
    scheduler.finish(3)
    assert [(d.job, d.placement.nodes) for d in scheduler.step(0)] == [(1, {15}), (2, {13, 14})]


CHANGES = {
    "place": lambda cluster, scheduler: cluster.place(gs.Gang(1)),
    "place_many": lambda cluster, scheduler: cluster.place_many([1]),
    "release": lambda cluster, scheduler: cluster.release(cluster.placements[0]),
    "cordon": lambda cluster, scheduler: cluster.cordon(15),
    "uncordon": lambda cluster, scheduler: cluster.uncordon(15),
    "add": lambda cluster, scheduler: cluster.add(gs.Node("new", {"gpu": 1})),
    "remove": lambda cluster, scheduler: cluster.remove(15),
    "submit": lambda cluster, scheduler: scheduler.submit("other", gs.Gang(1)),
    "finish": lambda cluster, scheduler: scheduler.finish("job"),
    "step": lambda cluster, scheduler: scheduler.step(1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_policy_cannot_change_the_cluster_or_its_scheduler(cluster, change):
    def policy(view):
        CHANGES[change](cluster, scheduler)
        return view.nodes

    before, scheduler = state(cluster), gs.Scheduler(cluster, policy=policy)
    scheduler.submit("job", gs.Gang(2))
    for call in (
        lambda: cluster.place(gs.Gang(2), policy),
        lambda: cluster.place_many([2], policy),
        lambda: scheduler.step(0),
    ):
        with pytest.raises(RuntimeError, match="may not change"):
            call()
        scheduler.check()
        assert (state(cluster), scheduler.pending) == (before, ["job"])


@pytest.mark.parametrize("gang", SHAPES, ids=repr)
def test_a_policy_may_read_the_cluster_and_try_things_on_a_copy(place, cluster, gang):
    def policy(view):
        assert [cluster.explain(other).verdict for other in SHAPES] == ["now"] * len(SHAPES)
        assert cluster.copy().place(view.gang, highest) is not None
        cluster.check()
        return view.nodes

    expected = by_place(cluster.copy(), gang, highest)
    assert place(cluster, gang, policy) == expected
    cluster.check()


@pytest.mark.parametrize("keep", [lambda view: view, copy.copy], ids=["itself", "a copy"])
@pytest.mark.parametrize("fails", [False, True])
def test_a_kept_view_shows_the_cluster_as_it_was(place, keep, fails):
    cluster, kept = new_cluster(), []
    cluster.cordon(range(12))

    def policy(view):
        kept.append(keep(view))
        return None if fails else view.nodes

    if fails:
        with pytest.raises(TypeError):
            place(cluster, gs.Gang(4, {"gpu": 4}), policy)
    else:
        place(cluster, gs.Gang(4, {"gpu": 4}), policy)
    cluster.place(gs.Gang(2, {"gpu": 8}))
    cluster.add(gs.Node(f"new{i}", {"tpu": 1}) for i in range(600))
    del cluster
    gc.collect()
    [view] = kept
    assert view.nodes.tolist() == [12, 13, 14, 15]
    assert (view.available("gpu").tolist(), view.domain("rack").tolist()) == ([8] * 4, [3] * 4)
    assert view.gang == gs.Gang(4, {"gpu": 4})


def test_rng_decides_the_random_policy(place):
    def nodes(rng):
        return str(place(new_cluster(), gs.Gang(8), "random", rng=rng))

    assert nodes(1) == nodes(1) == nodes(np.random.default_rng(1))
    assert nodes(None) == nodes(None)
    assert len({nodes(seed) for seed in range(8)}) == 8
    generator = np.random.default_rng(1)
    assert nodes(generator) != nodes(generator)


def test_random_favours_no_node_even_without_rng():
    cluster, counts = new_cluster(), np.zeros(16)
    for _ in range(1600):
        placement = cluster.place(gs.Gang(1), "random")
        counts[placement.members] += 1
        cluster.release(placement)
    assert 60 < counts.min() <= counts.max() < 140


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("rng", "error"), [("seven", TypeError), (1.5, TypeError), (-1, ValueError)])
def test_a_bad_rng_is_refused(place, cluster, name, rng, error):
    with pytest.raises(error, match=f"rng must be.*{rng}"):
        place(cluster, gs.Gang(1), name, rng=rng)
