"""What a replay says of its reservations, and of growth."""

import math
import pickle
import random

import numpy as np
import pytest

import gangsched as gs

HOUR = 3600


def hours(*values):
    return [value * HOUR for value in values]


def replay(reservations, submit, runtime, size, **options):
    trace = gs.Trace(hours(*submit), hours(*runtime), size, team=options.pop("team", None))
    return gs.simulate(gs.Cluster.uniform(4, {"gpu": 8}), trace, reservations=reservations, **options)


def test_draining_is_the_idle_time_while_a_job_waits_for_the_window():
    result = replay([gs.Reservation("0-3", *hours(5, 6))], [0, 1], [3, 5], [1, 2])
    assert result.start.tolist() == hours(0, 6)
    assert result.lost_to_draining == 8 * (3 * 2 + 4 * 2)
    assert dict(result.reservations) == {"reservation 1": gs.Reservation(range(4), *hours(5, 6))}
    assert "lost_to_draining" not in result.summary()


def test_idle_nodes_cost_nothing_while_no_job_waits_or_the_waiting_job_is_of_the_team():
    window = gs.Reservation("0-3", *hours(5, 6), teams=["a"])
    assert replay([window], [0, 7], [3, 1], [1, 1]).lost_to_draining == 0
    assert replay([window], [0, 1], [3, 5], [1, 4], team=["a", "a"]).lost_to_draining == 0
    assert replay([], [0, 1], [3, 5], [1, 4]).lost_to_draining == 0


def test_overlapping_windows_count_once_and_an_open_window_is_not_draining():
    windows = [gs.Reservation("0-3", *hours(2, 4)), gs.Reservation("0-1", *hours(3, 5))]
    assert replay(windows, [0], [9], [4]).lost_to_draining == 32 * 2


def test_a_job_that_is_too_large_drains_nothing():
    assert replay([gs.Reservation("0-3", *hours(5, 6))], [0, 0], [3, 9], [1, 5]).lost_to_draining == 0


def test_the_free_part_of_a_shared_node_counts():
    trace = gs.Trace([0, 0], hours(2, 9), gang=[gs.Gang(1, {"gpu": 3}), gs.Gang(1)])
    window = gs.Reservation(0, *hours(2, 3))
    assert gs.simulate(gs.Cluster.uniform(1, {"gpu": 8}), trace, reservations=[window]).lost_to_draining == 10


def test_checkpoints_count_in_a_jobs_estimate():
    options = {"checkpoints": gs.Checkpoints(HOUR, HOUR)}
    assert replay([gs.Reservation("0-3", *hours(4, 5))], [0], [3], [4], **options).lost_to_draining == 32 * 4


def second_by_second(result, gpus, down):
    trace, lost = result.trace, 0
    for now in range(int(trace.submit.min()), int(np.nanmax(result.end))):
        held = [result.nodes(job, at=now) for job in range(len(trace))]
        waiting = [j for j, nodes in enumerate(held) if trace.submit[j] <= now < result.end[j] and not nodes]
        for node in set(range(len(gpus))).difference(*held, down(now)):
            own = [each for each in result.reservations.values() if node in each.nodes and now < each.end]
            if all(now < each.start for each in own):
                lost += gpus[node] * any(
                    now + trace.estimate[job] >= each.start and trace.team[job] not in each.teams
                    for each in own
                    for job in waiting
                )
    return lost


@pytest.mark.parametrize("seed", range(25))
def test_draining_equals_a_count_second_by_second(seed):
    rng = random.Random(seed)
    gpus = [rng.choice([4, 8]) for _ in range(rng.choice([6, 70]))]
    cluster = gs.Cluster([gs.Node(f"n{i}", {"gpu": count}) for i, count in enumerate(gpus)])

    def column(low, high):
        return [rng.randint(low, high) for _ in range(10)]

    trace = gs.Trace(
        column(0, 30),
        column(1, 12),
        column(1, len(gpus)),
        column(12, 25),
        team=rng.choices("ab", k=10),
        priority=column(0, 1),
    )
    windows = [
        gs.Reservation(
            rng.sample(range(len(gpus)), len(gpus) // 2), start, start + 6, rng.choice([(), ["a"]])
        )
        for start in rng.sample(range(20, 50), 3)
    ]
    faults = gs.Faults(node=[1], start=[10], end=[25])
    result = gs.simulate(cluster, trace, reservations=windows, faults=faults, grace_period=seed % 3)
    expected = second_by_second(result, gpus, lambda now: [1] * int(10 <= now - min(trace.submit) < 25))
    assert result.lost_to_draining * HOUR == pytest.approx(expected)
    assert 0 < result.lost_to_draining <= result.gpu_hours()["idle"]


@pytest.mark.parametrize(
    ("size", "end", "team", "named"),
    [(3, math.inf, "b", True), (5, math.inf, "b", False), (5, 9e9, "b", False), (5, math.inf, "a", False)],
)
def test_the_note_names_an_endless_reservation_only_if_it_keeps_a_job_out(size, end, team, named):
    result = replay([gs.Reservation("0-1", 0, end, ["a"])], [0, 0], [1, 1], [1, size], team=["b", team])
    (note,) = (note for note in result.notes if "1 of 2 jobs never started" in note)
    assert ("a reservation that never ends" in note) == named


def test_a_note_says_when_a_window_misses_the_replay():
    trace = gs.Trace([1.7e9], [60], [1], [60])
    result = gs.simulate(gs.Cluster.uniform(1), trace, reservations={"early": gs.Reservation(0, 0, 100)})
    assert result.notes == (
        "The replay lasts from 1,700,000,000 to 1,700,000,060 on the trace's clock, so it misses the reservation"
        " 'early'.",
    )


def test_a_result_is_pickled_with_its_reservations():
    result = replay([gs.Reservation("0-3", *hours(5, 6))], [0, 1], [3, 5], [1, 2])
    loaded = pickle.loads(pickle.dumps(result))
    assert (loaded.reservations, loaded.lost_to_draining) == (result.reservations, 112)


@pytest.mark.parametrize(("grow", "lost", "end"), [(True, 7 * 7, 15), (False, 0, 64 / 7)])
def test_the_result_says_what_growth_threw_away(grow, lost, end):
    trace = gs.Trace([0, 0], hours(7, 8), gang=[gs.Gang(1), gs.Gang(8, min_size=4)])
    result = gs.simulate(gs.Cluster.uniform(8), trace, grow=grow)
    assert result.end[1] == pytest.approx(end * HOUR)
    assert result.lost_to_growth == result.gpu_hours()["lost"] == lost
    assert any("Growth threw away 49.0 node-hours" in note for note in result.notes) == grow


def test_a_comparison_passes_reservations_to_every_run():
    cluster, trace = gs.Cluster.uniform(4), gs.Trace([0, 0], hours(9, 1), [4, 1])
    windows = (gs.Reservation("0-3", *hours(2, 3)) for _ in range(1))
    comparison = gs.compare(cluster, trace, backfill=["none", "easy"], reservations=windows)
    assert [row["lost_to_draining"] for row in comparison.summary()] == [8, 7]
    assert comparison.to_arrays()["lost_to_draining"].tolist() == [8, 7]
    assert "lost_to_draining" not in gs.compare(cluster, trace).summary()[0]
