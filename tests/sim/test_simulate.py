import _thread
import math
import threading

import numpy as np
import pytest

import gangsched as gs

DAY = 86400


def nodes(count):
    return gs.Cluster.uniform(count, {"gpu": 1})


def seconds(result):
    return {use: round(hours * 3600, 6) for use, hours in result.gpu_hours().items() if hours}


def test_a_repair_goes_back_to_the_last_checkpoint():
    """Checkpoints end at 35 and 70. From 80 the job restarts for 7, and has 40 to do with one checkpoint."""
    result = gs.simulate(
        nodes(3),
        gs.Trace([0], [100], [2]),
        faults=gs.Faults(node=[1], start=[80], end=[90], preflight_time=5),
        checkpoints=gs.Checkpoints(30, 5),
        restart_time=7,
    )
    assert (result.end[0], result.nodes(0, at=79), result.nodes(0, at=80)) == (132, {0, 1}, {0, 2})
    assert seconds(result) == {
        "useful": 200,
        "lost": 20,
        "checkpointing": 30,
        "restarting": 14,
        "idle": 117,
        "down": 15,
    }
    assert result.cost(36)["useful"] == pytest.approx(2)
    assert (result.summary()["repairs"], result.summary()["goodput"]) == (1, pytest.approx(200 / 264))


def test_a_preempted_job_keeps_its_nodes_for_the_grace_period():
    trace = gs.Trace([0, 25], [100, 10], [2, 1], priority=[0, 1], team=["a", "b"])
    result = gs.simulate(nodes(2), trace, checkpoints=gs.Checkpoints(20), restart_time=3, grace_period=30)
    assert (result.start.tolist(), result.end.tolist()) == ([0, 55], [148, 65])
    assert seconds(result) == {"useful": 210, "lost": 70, "restarting": 6, "idle": 10}
    assert {team: waits["mean"] for team, waits in result.waits_by_team().items()} == {"a": 0, "b": 30}
    assert {size: waits["mean"] for size, waits in result.waits_by_size().items()} == {"1": 30, "2-3": 0}


def test_an_elastic_job_shrinks_and_grows_back():
    """20 s of work by 20, 20 more at half speed by 60, and the last 60 by 120."""
    trace = gs.Trace([0], [100], gang=[gs.Gang(2, min_size=1)])
    result = gs.simulate(
        nodes(2), trace, faults=gs.Faults(node=[0], start=[20], end=[60]), checkpoints=gs.Checkpoints(10)
    )
    assert (result.end[0], result.summary()["resizes"]) == (120, 2)
    assert seconds(result) == {"useful": 200, "down": 40}


def test_without_gpus_hours_are_of_nodes():
    cluster = gs.Cluster.uniform(3, {"cpu": 4})
    cluster.place(gs.Gang(1, {"cpu": 1}))
    result = gs.simulate(cluster, gs.Trace([0, 0], [100, 40], gang=[gs.Gang(1), gs.Gang(1, {"cpu": 2})]))
    assert (result.unit, seconds(result)) == ("node", {"useful": 120, "idle": 155, "down": 25})


@pytest.mark.parametrize("backfill", ["none", "easy", "conservative"])
@pytest.mark.parametrize("gang", [None, gs.Gang])
def test_a_job_that_placed_work_shuts_out_blocks_nobody(backfill, gang):
    cluster = nodes(4)
    cluster.place(gs.Gang(1))
    result = gs.simulate(cluster, gs.Trace([0, 5], [10, 10], [4, 3], gang=gang), backfill=backfill)
    np.testing.assert_array_equal(result.start, [np.nan, 5])
    assert seconds(result) == {"useful": 30, "idle": 15, "down": 15}


def goodput(size, rate, restart, interval, cost):
    """Of one job that meets about 10,000 failures, with nodes to spare."""
    return gs.simulate(
        nodes(size + 20),
        gs.Trace([0], [10_000 / (size * rate) * DAY], [size]),
        faults=gs.Faults(rate, repair_time=3600),
        checkpoints=gs.Checkpoints(interval, cost),
        restart_time=restart,
        rng=0,
    ).summary()["goodput"]


@pytest.mark.parametrize(
    "case", [(128, 0.0065, 600, 3600, 60), (64, 0.04, 300, 1800, 30), (32, 0.6, 120, 300, 10)]
)
def test_goodput_agrees_with_the_first_order_formula(case):
    size, rate, restart, interval, cost = case
    formula = (1 - size * rate / DAY * (restart + interval / 2)) / (1 + cost / interval)
    assert 1 - goodput(*case) == pytest.approx(1 - formula, rel=0.04)


def test_the_best_interval_is_near_the_square_root_rule():
    best = math.sqrt(2 * 60 / (16 * 0.32 / DAY))
    factors = [0.25, 0.5, 0.7, 1, 1.4, 2, 4]
    assert max(factors, key=lambda factor: goodput(16, 0.32, 300, best * factor, 60)) == 1


def test_faults_come_at_the_rate_and_from_the_seed():
    def faults(seed):
        trace = gs.Trace([0, 100 * DAY], [1, 1], [1, 1])
        return gs.simulate(nodes(1000), trace, faults=gs.Faults(0.05, repair_time=60), rng=seed).summary()[
            "faults"
        ]

    assert faults(1) == faults(1) != faults(2)
    assert faults(1) == pytest.approx(5000, rel=0.05)


@pytest.mark.parametrize(
    ("faults", "size", "note"),
    [
        (gs.Faults(10, repair_time=1), 4, "were given up"),
        (gs.Faults(10, repair_time=1e15), 4, "never started again"),
        (gs.Faults(node=[0], start=[5], end=[math.inf]), 4, "never started again"),
        (gs.Faults(1000), 5, "never started:"),
    ],
)
def test_a_replay_that_cannot_finish_ends(faults, size, note):
    result = gs.simulate(nodes(4), gs.Trace([0], [100 * DAY], [size]), faults=faults)
    assert np.isnan(result.end[0])
    assert note in result.notes[-1]
    assert sum(seconds(result).values()) == pytest.approx(4 * result.summary()["makespan"])


def test_nothing_is_counted_after_the_last_end():
    result = gs.simulate(nodes(4), gs.Trace([-1e5, 0], [1, 1], [5, 5]), faults=gs.Faults(100))
    assert (seconds(result), result.summary()["faults"]) == ({}, 0)


def test_ctrl_c_ends_a_long_replay():
    cluster, timer = nodes(4), threading.Timer(0.1, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        gs.simulate(cluster, gs.Trace([0, 1e11], [1, 1], [1, 1]), faults=gs.Faults(100, repair_time=1))
    assert len(cluster.free) == 4


@pytest.mark.parametrize("rule", ["policy", "order"])
def test_a_rule_cannot_change_the_original_cluster(rule):
    cluster = nodes(4)
    with pytest.raises(RuntimeError):
        gs.simulate(cluster, gs.Trace([0, 0], [1, 1], [1, 1]), **{rule: lambda view: cluster.cordon([0])})
    assert len(cluster.free) == 4
    assert cluster.place(gs.Gang(4)) is not None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"faults": gs.Faults(-1)}, "failure rate must be at least 0, not -1"),
        (lambda: {"faults": gs.Faults(math.nan)}, "failure rate must be finite"),
        (lambda: {"faults": 0.1}, "faults must be a Faults"),
        (lambda: {"faults": gs.Faults(node=[9], start=[0])}, "9"),
        (lambda: {"faults": gs.Faults(node=["absent"], start=[0])}, "absent"),
        (lambda: {"faults": gs.Faults(node=[0], start=[5], end=[4])}, "fault 0 must start"),
        (lambda: {"faults": gs.Faults(node=[0, 1], start=[5])}, "each of 2 faults"),
        (lambda: {"checkpoints": gs.Checkpoints(0)}, "checkpoint interval"),
        (lambda: {"restart_time": -1}, "restart_time"),
        (lambda: {"grace_period": "1"}, "grace_period"),
        (lambda: {"backfill": 0}, "backfill"),
        (lambda: {"quotas": {"b": gs.Quota()}}, "unknown team 'a'"),
        (lambda: {"pod_by_pod": True, "spares": 1}, "pod_by_pod"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gs.simulate(nodes(2), gs.Trace([0], [1], [1], team=["a"]), **options())


@pytest.mark.parametrize("gang", [None, gs.Gang])
@pytest.mark.parametrize("pod_by_pod", [False, True])
def test_running_work_is_named_when_it_keeps_jobs_out(gang, pod_by_pod):
    cluster = nodes(4)
    cluster.place(gs.Gang(2))
    trace = gs.Trace([0, 9, 9, 9], [1] * 4, [2, 3, 4, 5], estimate=[1] * 4).replace(gang=gang)
    crowded, too_large = gs.simulate(cluster, trace, pod_by_pod=pod_by_pod).notes
    assert crowded.startswith("2 of 4 jobs never started: they do not fit beside the work")
    assert too_large.startswith("1 of 4 jobs never started")
    assert "running" not in too_large


@pytest.mark.parametrize(
    ("options", "size", "end"),
    [
        ({}, 5, "nodes that are up."),
        ({"spares": np.array([0, 1])}, 3, "and not held as spares."),
        ({"quotas": {"a": gs.Quota(limit={"gpu": 2})}}, 3, "or their teams' limits."),
    ],
)
def test_only_causes_that_can_apply_are_named(options, size, end):
    assert gs.simulate(nodes(4), gs.Trace([0], [1], [size], team=["a"]), **options).notes[-1].endswith(end)


def test_pod_by_pod_takes_gpus_that_make_whole_nodes():
    cluster = gs.Cluster.uniform(4, {"gpu": 8})
    assert gs.simulate(cluster, gs.Trace([0, 0], [1, 1], gpus=[32, 32]), pod_by_pod=True).deadlock.held == (
        2,
        2,
    )
    with pytest.raises(ValueError, match="only plain whole-node jobs"):
        gs.simulate(cluster, gs.Trace([0], [1], gpus=[4]), pod_by_pod=True)
