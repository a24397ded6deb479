import numpy as np
import pytest

import gangsched as gs


def test_a_seed_gives_one_trace():
    a, b, other = (gs.generate_trace(500, 3, rng=rng) for rng in (1, np.random.default_rng(1), 2))
    for column in ("submit", "runtime", "size", "estimate"):
        np.testing.assert_array_equal(getattr(a, column), getattr(b, column))
    assert a.submit.tolist() != other.submit.tolist()


@pytest.mark.parametrize(
    ("nodes", "days", "load"), [(7500, 30, 0.8), (1, 5, 0.5), (3, 0.1, 1), (100, 7, 2), (100_000, 1, 0.3)]
)
def test_the_jobs_suit_the_cluster_and_come_to_the_load(nodes, days, load):
    trace = gs.generate_trace(nodes, days, load=load, rng=0)
    assert trace.nodes == nodes
    assert trace.size.max() <= nodes
    assert (np.diff(trace.submit, prepend=0, append=days * 86400) >= 0).all()
    assert ((trace.runtime > 0) & (trace.runtime <= trace.estimate)).all()
    assert trace.runtime @ trace.size / (nodes * days * 86400) == pytest.approx(load, rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_many_small_jobs_and_a_few_huge_ones_arrive_in_bursts(seed):
    trace = gs.generate_trace(rng=seed)
    huge = trace[trace.size >= 1024]
    assert np.mean(trace.size <= 8) > 0.9
    assert 5 < len(huge) < len(trace) / 100
    assert huge.runtime @ huge.size > trace.runtime @ trace.size / 3
    # Steady random arrivals would have a variance equal to their mean.
    by_hour = np.bincount((trace.submit // 3600).astype(int))
    assert by_hour.var() > 10 * by_hour.mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodes": 0}, "nodes must be at least 1, not 0"),
        ({"days": 0}, "days must be at least 1e-06, not 0"),
        ({"load": -1}, "load must be at least 0, not -1"),
        ({"load": float("nan")}, "load must be finite"),
        ({"rng": -1}, "rng .* not -1"),
        ({"rng": "x"}, "rng .* not 'x'"),
        ({"days": 10_000, "load": 100}, "the limit is 20,000,000"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gs.generate_trace(**options)


def test_teams_and_priorities_change_nothing_else():
    plain, mixed = (
        gs.generate_trace(512, 3, rng=1),
        gs.generate_trace(512, 3, teams=["a", "b"], priorities=3, rng=1),
    )
    for column in ("submit", "runtime", "size", "estimate"):
        assert getattr(plain, column).tolist() == getattr(mixed, column).tolist()
    assert (plain.team, plain.priority) == (None, None)
    assert (set(mixed.team), set(mixed.priority)) == ({"a", "b"}, {0, 1, 2})
    with pytest.raises(TypeError, match="teams must be a sequence of names, not 'ab'"):
        gs.generate_trace(teams="ab")
