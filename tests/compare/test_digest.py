import pickle

import numpy as np
import pytest

import gangsched as gs
from gangsched._compare.digest import BINS, COLUMNS, ROWS, colour_of, digest


@pytest.mark.parametrize("nodes", [5, 64, 1000])
def test_each_cell_shows_the_job_that_held_that_node(nodes, monkeypatch):
    monkeypatch.setattr("gangsched._compare.digest._AT_A_TIME", 97)
    rng = np.random.default_rng(nodes)
    trace = gs.Trace(
        submit=5000 + rng.uniform(0, 9e3, 30),
        runtime=rng.uniform(0, 4e3, 30),
        size=rng.integers(1, nodes // 2, 30),
    )
    faults = gs.Faults(rate=50 / nodes, repair_time=600)
    result = gs.simulate(gs.Cluster.uniform(nodes, {"gpu": 8}), trace, policy="random", faults=faults, rng=1)
    found = digest(result)
    assert found.summary["faults"]
    rows = min(nodes, ROWS)
    shown = ((np.arange(rows) + 0.5) * nodes / rows).astype(int)
    for column in range(0, COLUMNS, 37):
        expected = np.zeros(nodes, int)
        for job in range(len(trace)):
            held = result.nodes(job, at=trace.submit.min() + (column + 0.5) * found.span / COLUMNS)
            expected[list(held)] = colour_of(np.array(job))
        assert found.picture.cells[:, column].tolist() == expected[shown].tolist()
    assert found.utilization.mean() == pytest.approx(found.summary["utilization"])


def test_levels_are_exact_means():
    trace = gs.Trace(submit=[0, 0.5], runtime=[100.25, BINS - 100.25], size=[4, 1])
    found = digest(gs.simulate(gs.Cluster.uniform(4, {"gpu": 8}), trace))
    assert found.queue[[0, 1, 100, 101]] == pytest.approx([0.5, 1, 0.25, 0])
    assert found.utilization[[0, 100, BINS - 1]] == pytest.approx([1, 0.4375, 0.25])


def test_a_preempted_job_is_in_the_queue_again():
    trace = gs.Trace(
        submit=[0, 100], runtime=[200, 100], size=[4, 4], priority=[0, 1], preemptible=[True, True]
    )
    found = digest(gs.simulate(gs.Cluster.uniform(4, {"gpu": 8}), trace))
    assert found.queue[[50, 150, 250]] == pytest.approx([0, 1, 0])


def test_short_jobs_get_a_close_up_of_the_longest_queue_and_the_digest_stays_small():
    submit = np.arange(20_000) * 10.0
    submit[15_000:15_050] = 150_000
    trace = gs.Trace(submit=submit, runtime=np.full(20_000, 8), size=np.full(20_000, 4))
    found = digest(gs.simulate(gs.Cluster.uniform(4, {"gpu": 8}), trace))
    assert found.close_up.start < 150_000 < found.close_up.end == pytest.approx(found.close_up.start + 2000)
    assert len(pickle.dumps(found)) < 20_000
