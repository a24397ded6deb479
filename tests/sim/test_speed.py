"""A job that spans more domains than it needs runs more slowly."""

import math
import pickle

import numpy as np
import pytest

import gangsched as gs

CLUSTER = gs.Cluster.uniform(8, {"gpu": 8}, topology={"block": 4, "rack": 2})
SPEED = {"rack": 0.8, "block": 0.5}


def on(*nodes):
    return lambda view: np.isin(view.nodes, nodes)


def alone(gang, policy, **options):
    return gs.simulate(CLUSTER, gs.Trace([0], [3600], gang=[gang]), policy=policy, speed=SPEED, **options)


@pytest.mark.parametrize(
    ("nodes", "speed"),
    [((0, 1), 1), ((1, 2), 0.8), ((3, 4), 0.5), ((0, 1, 2), 1), ((0, 1, 2, 3, 4), 1), ((0, 1, 2, 4, 6), 0.8)],
)
def test_the_lowest_share_applies(nodes, speed):
    result = alone(gs.Gang(len(nodes)), on(*nodes))
    assert result.end[0] == pytest.approx(3600 / speed)
    assert result.gpu_hours()["useful"] == pytest.approx(8 * len(nodes))
    assert result.lost_to_spanning == pytest.approx(8 * len(nodes) * (1 / speed - 1))
    assert result.gpu_hours()["lost"] == pytest.approx(result.lost_to_spanning)


def test_members_that_share_nodes_need_fewer():
    gang = gs.Gang(4, {"gpu": 4})
    assert [alone(gang, policy).end[0] for policy in ("first_fit", "spread")] == [3600, 7200]


def test_spans_are_counted_against_what_was_needed():
    result = pickle.loads(pickle.dumps(alone(gs.Gang(3), on(0, 2, 4))))
    assert result.spanning() == {
        "block": {"spanned": 2, "needed": 1, "wider": 1},
        "rack": {"spanned": 3, "needed": 2, "wider": 1},
    }


def test_a_function_gets_the_row_and_the_placement():
    calls = []

    def speed(job, placement):
        calls.append((job, list(placement.nodes)))
        return [2, 0.25][job]

    result = gs.simulate(CLUSTER, gs.Trace([0, 0], [100, 100], [1, 2]), speed=speed)
    assert (result.end.tolist(), calls) == ([50, 400], [(0, [0]), (1, [1, 2])])


def test_a_mapping_gives_what_the_same_function_gives():
    def speed(job, placement):
        nodes = placement.members
        wider = {n: len(set(nodes // n)) > math.ceil(len(nodes) / n) for n in (8, 32)}
        return 0.7 if wider[32] else 0.9 if wider[8] else 1

    cluster, trace = (
        gs.Cluster.uniform(128, topology={"block": 32, "rack": 8}),
        gs.generate_trace(128, 3, rng=0),
    )
    options = {
        "backfill": "greedy",
        "faults": gs.Faults(rate=0.05),
        "checkpoints": gs.Checkpoints(900, cost=30),
    }
    mapped = gs.simulate(cluster, trace, speed={"rack": 0.9, "block": 0.7}, **options)
    assert mapped.lost_to_spanning > 0
    np.testing.assert_array_equal(mapped.end, gs.simulate(cluster, trace, speed=speed, **options).end)


def test_a_slow_job_is_not_backfilled_past_a_reservation():
    """The last job would end in time at full speed, but only nodes 1 and 4 are free."""
    trace = gs.Trace([0, 0, 0, 0, 0, 2, 3], [100, 1, 100, 1, 100, 10, 90], [1, 1, 2, 1, 3, 8, 2])
    assert gs.simulate(CLUSTER, trace).start[5:].tolist() == [100, 3]
    assert gs.simulate(CLUSTER, trace, speed={"block": 0.5}).start[5:].tolist() == [100, 110]


def test_a_running_job_is_expected_to_end_later():
    simulation = gs.Simulation(CLUSTER, gs.Trace([0, 1], [100, 1], [2, 8]), policy=on(0, 4), speed=SPEED)
    assert simulation.run(until=1).scheduler.forecast() == {1: 200}


def test_a_repair_changes_the_speed_and_goes_back_to_the_checkpoint():
    """1,000 s are saved at full speed. The other 2,600 run across two racks."""
    faults, checkpoints = gs.Faults(node=[0], start=[1500], end=[9000]), gs.Checkpoints(1000)
    result = alone(gs.Gang(2), "first_fit", faults=faults, checkpoints=checkpoints)
    assert result.end[0] == pytest.approx(1500 + 2600 / 0.8)
    assert result.lost_to_spanning == pytest.approx(16 * 650 / 3600)


def test_an_elastic_job_is_slowed_by_both_its_size_and_its_span():
    cluster = CLUSTER.copy()
    cluster.cordon([1, 3, 4, 5, 6, 7])
    trace = gs.Trace([0], [100], gang=[gs.Gang(4, min_size=2)])
    assert gs.simulate(cluster, trace, speed=SPEED).end[0] == pytest.approx(100 * 2 / 0.8)


@pytest.mark.parametrize(
    ("speed", "error", "cause"),
    [
        *(({"rack": share}, ValueError, "speed across 'rack'") for share in (0, -1, math.nan, 1.5)),
        ({"rack": "fast"}, TypeError, "speed across 'rack'"),
        ({"row": 0.5}, ValueError, "'row'"),
        (0.9, TypeError, "speed must map"),
        (lambda job, placement: 0, ValueError, "speed of the job in row 0"),
        (lambda job, placement: math.nan, ValueError, "speed of the job in row 0"),
        (lambda job, placement: None, TypeError, "speed of the job in row 0"),
    ],
)
def test_a_bad_speed_is_named(speed, error, cause):
    with pytest.raises(error, match=cause):
        gs.simulate(CLUSTER, gs.Trace([0], [1], [2]), speed=speed)
