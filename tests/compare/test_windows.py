"""Windows that carry their state over, and options that vary."""

import itertools

import numpy as np
import pytest

import gangsched as gs
from tests.support.samples import sample

CLUSTER = gs.Cluster.uniform(64, {"gpu": 8}, topology={"rack": 8})
TRACE = gs.generate_trace(64, 5, load=1.1, rng=1)


def test_the_windows_are_parts_of_the_whole_replay():
    options = {"faults": gs.Faults(0.05), "checkpoints": gs.Checkpoints(600, 5)}
    whole = gs.simulate(CLUSTER, TRACE, rng=0, **options)
    runs = gs.compare(CLUSTER, TRACE, windows=7, **options).runs
    waits = np.array_split(whole.wait[np.argsort(TRACE.submit, kind="stable")], 7)
    assert [run.figures["mean_wait"] for run in runs] == pytest.approx([each.mean() for each in waits])
    for name in ("repairs", "makespan", "finished"):
        assert sum(run.figures[name] for run in runs) == pytest.approx(whole.summary()[name])


def test_without_carry_each_window_begins_on_an_empty_cluster():
    cluster, trace = gs.Cluster.uniform(1), gs.Trace([0, 1, 2], [100, 100, 100], [1, 1, 1])
    for carry, waits in [(True, [0, 99, 198]), (False, [0, 0, 0])]:
        runs = gs.compare(cluster, trace, windows=3, carry=carry).runs
        assert [run.figures["mean_wait"] for run in runs] == waits


def test_philly():
    cluster, trace = gs.Cluster.uniform(80, {"gpu": 8}), gs.read_trace(sample("data/traces/philly.csv"))
    waits = [
        gs.compare(cluster, trace, windows=10, carry=carry).summary()[0]["mean_wait"]
        for carry in (True, False)
    ]
    assert waits == pytest.approx([17_576, 2662], rel=1e-3)


@pytest.mark.parametrize(("name", "published"), [("lublin_256", 7273.77), ("lublin_256_new2", 7842.47)])
def test_the_figures_of_rlscheduler(name, published):
    trace, cluster = gs.read_trace(sample(f"data/traces/{name}.swf")), gs.Cluster.uniform(256)
    firsts = 1981, 2756, 4299, 8850, 3316, 2714, 5228, 7762, 4022, 7085
    results = (gs.simulate(cluster, trace[first : first + 1024], backfill="none") for first in firsts)
    slowdown = np.mean([result.summary()["mean_bounded_slowdown"] for result in results])
    assert slowdown == pytest.approx(published, abs=0.005)


@pytest.mark.parametrize(
    "vary",
    [
        {"spares": [0, 8], "checkpoints": [None, gs.Checkpoints(600, 5)]},
        {"speed": [None, {"rack": 0.8}, lambda job, placement: 0.5]},
        {"quotas": [None, {"a": gs.Quota(limit={"gpu": 256})}]},
        {"reservations": [[], [gs.Reservation(range(32), 0, 86400)]]},
    ],
)
def test_any_option_can_vary(vary):
    trace = gs.Trace(TRACE.submit, TRACE.runtime, TRACE.size, team=["a"] * len(TRACE))
    found = gs.compare(CLUSTER, trace, vary=vary, faults=gs.Faults(0.01))
    grid = [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]
    expected = [gs.simulate(CLUSTER, trace, faults=gs.Faults(0.01), rng=0, **each) for each in grid]
    assert [row["mean_wait"] for row in found.summary()] == [each.summary()["mean_wait"] for each in expected]
    assert len({row["label"] for row in found.summary()}) == len(grid)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"vary": {"spare": [1]}}, "unknown option 'spare'"),
        ({"vary": {"spares": 1}}, "list of values for 'spares'"),
        ({"vary": {"spares": []}}, "spares must have at least one"),
        ({"vary": {"spares": [1, 1]}}, "twice"),
        ({"vary": {"spares": [1]}, "spares": 2}, "both"),
        ({"vary": {"speed": [None, {"rack": 0}]}}, "speed across 'rack'"),
    ],
)
def test_a_bad_value_is_refused_before_any_run(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        gs.compare(CLUSTER, TRACE, **options)
