"""The fewest nodes that meet a target."""

import numpy as np
import pytest

import gangsched as gs
from gangsched import plot


@pytest.mark.parametrize("seed", range(4))
def test_it_finds_what_trying_every_size_finds(seed):
    trace = gs.generate_trace(32, 5, rng=seed)
    waits = {n: gs.simulate(gs.Cluster.uniform(n), trace).wait for n in range(1, 120)}
    met = [n for n, wait in waits.items() if np.percentile(wait, 95) <= 3600]
    assert gs.size(trace, p95_wait=3600).nodes == met[0]


def test_it_says_where_more_nodes_make_waits_longer():
    """With a fourth node the long job starts at once, and the wide job behind it must wait for its end."""
    sizing = gs.size(gs.Trace([0, 0, 1], [10, 1000, 5], [2, 2, 3]), mean_wait=10, order="shortest")
    assert (sizing.nodes, sizing.steady, sizing.waits[1:4].tolist()) == (3, 5, [8, 333, 3])
    assert "3 nodes meet the target, but 4 miss it" in sizing.notes[0]


def test_the_plot_has_every_size_that_started_all_jobs():
    sizing = gs.size(gs.Trace([0, 0], [60, 60], [1, 2]), mean_wait=10)
    assert plot.waits_by_nodes(sizing).lines[0].get_xdata().tolist() == sizing.sizes[1:].tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "exactly one"),
        ({"p95_wait": 1, "mean_wait": 1}, "exactly one"),
        ({"p95_wait": -1}, "p95_wait"),
        ({"p95_wait": 1, "backfil": "none"}, "backfil"),
        ({"p95_wait": 1, "quotas": {"a": gs.Quota(limit={"gpu": 8})}}, "no size meets"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        gs.size(gs.Trace([0, 0], [60, 60], [1, 1], team=["a", "a"]), **options)
