"""A grid on two cores, beside the same grid on one. It needs two idle cores."""

import numpy as np
import pytest

import gangsched as gs
from gangsched._compare.executors import usable_cores

pytestmark = pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")

# The days of workload, and the policy. The first runs in threads; the second in processes, whose start is timed too.
# The days give one core some seconds of work, so that what cannot be shared is a small part of it.
GRIDS = {"built-in policy": (40, "best_fit"), "Python policy": (10, lambda view: -view.nodes)}


@pytest.fixture(scope="module")
def first_figures():
    return {}


@pytest.mark.parametrize("workers", [2, 1])
@pytest.mark.parametrize("name", GRIDS)
def test_grid(measure, short, first_figures, name, workers):
    days, policy = GRIDS[name]
    cluster = gs.Cluster.uniform(7500, {"gpu": 8}, topology={"block": 500, "rack": 20})
    trace = gs.generate_trace(7500, days / 20 if short else days, rng=0)
    grid = {"backfill": ["none", "easy"], "load": [0.7, 0.8], "seeds": 4, "faults": gs.Faults(0.001)}
    comparison = measure(
        f"{'small ' * short}grid of 16 on two cores, {name}",
        lambda: gs.compare(
            cluster, trace, policy=policy, checkpoints=gs.Checkpoints(3600, 60), workers=workers, **grid
        ),
        count=16,
        unit="run",
        rounds=2,
        **({"peer": "one core", "target": None if short else 1.7} if workers == 1 else {}),
    )
    assert (len(comparison), comparison.failures) == (16, ())
    figures = [run.figures for run in comparison.runs]
    np.testing.assert_equal(figures, first_figures.setdefault(name, figures))
