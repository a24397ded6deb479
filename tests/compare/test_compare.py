import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import active_children, get_context

import numpy as np
import pytest
from scipy.stats import bootstrap

import gangsched as gs
from gangsched._compare.comparison import METRICS

CLUSTER = gs.Cluster.uniform(64, {"gpu": 8}, topology={"rack": 8})
MAKE = partial(gs.generate_trace, 64, 2)
TRACE = MAKE(rng=1)


def figures(comparison):
    assert [run.error for run in comparison.failures] == []
    return [run.figures for run in comparison.runs]


def test_each_run_is_the_replay_that_simulate_gives():
    options = {"faults": gs.Faults(0.05), "checkpoints": gs.Checkpoints(600, 5)}
    found = gs.compare(
        CLUSTER, TRACE, backfill=["none", 2], policy=["best_fit", "random"], seeds=[7, 3], **options
    )
    grid = [(b, p, seed) for b in ("none", 2) for p in ("best_fit", "random") for seed in (7, 3)]
    for run, (backfill, policy, seed) in zip(found.runs, grid, strict=True):
        result = gs.simulate(CLUSTER, TRACE, backfill=backfill, policy=policy, rng=seed, **options)
        assert (run.backfill, run.policy, run.seed) == (str(backfill), policy, seed)
        assert result.summary().items() <= run.figures.items()
        assert [run.figures["median_wait"], run.figures["p99_wait"]] == np.percentile(
            result.wait, [50, 99]
        ).tolist()
        assert run.waits_by_size == result.waits_by_size()


def test_fragmentation_is_a_mean_over_time():
    # For the first half, 3 of the 7 free nodes share a rack with the job. Then a whole rack is taken.
    cluster = gs.Cluster.uniform(8, {"gpu": 8}, topology={"rack": 4})
    trace = gs.Trace([0, 50], [50, 50], gang=[gs.Gang(1), gs.Gang(4, within="rack")])
    assert gs.compare(cluster, trace).summary()[0]["fragmentation"] == pytest.approx(3 / 7 / 2)
    assert gs.compare(cluster, trace, level="node").summary()[0]["fragmentation"] == 0


def test_a_load_scales_the_times_between_submits():
    # 200 node-seconds fit, over 100 seconds on one node: a load of 2.
    trace = gs.Trace([1000, 1100, 1100], [150, 50, 9], [1, 1, 2])
    rows = gs.compare(gs.Cluster.uniform(1, {"gpu": 8}), trace, load=[None, 2, 4, 1]).summary()
    assert [row["mean_wait"] for row in rows] == [25, 25, 50, 0]
    assert [row["differences"] for row in rows] == [None] * 4


def test_intervals_are_scipys_paired_bootstrap():
    found = gs.compare(CLUSTER, MAKE, backfill=["none", "easy"], load=0.9, seeds=10)
    none, easy = found.to_arrays()["mean_wait"].reshape(2, 10)
    assert none[4] == gs.simulate(CLUSTER, MAKE(rng=4, load=0.9), backfill="none").summary()["mean_wait"]
    low, high = bootstrap(
        (easy, none), lambda a, b, axis: a.mean(axis) - b.mean(axis), paired=True, method="percentile", rng=0
    ).confidence_interval
    first, second = found.summary()
    assert second["differences"]["mean_wait"] == pytest.approx(
        {"mean": (easy - none).mean(), "low": low, "high": high}
    )
    assert first["intervals"]["mean_wait"][0] < none.mean() < first["intervals"]["mean_wait"][1]
    assert (second["baseline"], first["differences"]) == ("backfill none", None)


def test_seeds_that_change_nothing_make_no_interval_narrower():
    same = gs.compare(CLUSTER, TRACE, seeds=3)
    assert np.isnan(list(same.summary()[0]["intervals"].values())).all()
    assert "Every seed gave the same figures" in same.notes[-1]
    one, three = (gs.compare(CLUSTER, TRACE, windows=5, seeds=n).summary()[0]["intervals"] for n in (1, 3))
    assert one["mean_wait"][0] < one["mean_wait"][1]
    assert three["mean_wait"] == pytest.approx(one["mean_wait"])


def test_windows_follow_submit_times_and_keep_recorded_faults_in_place():
    trace, faults = gs.Trace([2000, 0, 1000], [10] * 3, [1] * 3), gs.Faults(node=[0], start=[900], end=[1040])
    found = gs.compare(gs.Cluster.uniform(1, {"gpu": 8}), trace, windows=3, faults=faults)
    assert found.to_arrays()["mean_wait"].tolist() == [0, 40, 0]


def test_a_cluster_pickles_with_its_health_and_work():
    cluster = CLUSTER.copy()
    cluster.place(gs.Gang(3))
    cluster.place(gs.Gang(5, {"gpu": 2}))
    cluster.cordon([60])
    twin = pickle.loads(pickle.dumps(cluster.copy()))
    twin.check()
    assert (twin.free, twin.topology) == (cluster.free, cluster.topology)
    assert twin.available("gpu").tolist() == cluster.available("gpu").tolist()
    assert [p.members.tolist() for p in twin.placements] == [p.members.tolist() for p in cluster.placements]


@pytest.fixture
def grid(tmp_path):
    """The policy's file and its neighbour are deleted before any run starts."""
    files = {
        tmp_path
        / "rule.py": f"from {tmp_path.name} import SIGN\ndef last(view):\n    return SIGN * view.nodes\n",
        tmp_path / f"{tmp_path.name}.py": "SIGN = 1\n",
    }

    def make(rng):
        for path in files:
            path.unlink(missing_ok=True)
        return MAKE(rng=rng)

    def run(**how):
        for path, text in files.items():
            path.write_text(text)
        policies = ["random", lambda view: view.nodes, f"{tmp_path}/rule.py:last"]
        found = figures(gs.compare(CLUSTER, make, policy=policies, seeds=2, faults=gs.Faults(0.05), **how))
        assert found[2:4] == found[4:] != found[:2]
        return found

    return run


def test_every_executor_gives_the_same_figures(grid):
    expected = grid()
    with ThreadPoolExecutor(2) as threads, ProcessPoolExecutor(1, get_context("spawn")) as processes:
        assert grid(executor=threads) == grid(executor=processes) == expected


def failing_policies():
    def raises(view):
        raise KeyError("rack")

    return {"raises": raises, "exits": lambda view: os._exit(3), "dies": lambda view: os.kill(os.getpid(), 9)}


def test_a_failure_or_a_crash_costs_only_its_run():
    lock = threading.Lock()
    policies = {
        **failing_policies(),
        "good": lambda view: view.nodes,
        "locked": lambda view: lock and view.nodes,
    }
    found = gs.compare(CLUSTER, TRACE, policy=policies, workers=2)
    errors = [run.error for run in found.runs]
    assert errors[:2] == ["KeyError: 'rack'", "its process exited with status 3"]
    assert errors[2].startswith("its process died: Killed")
    assert errors[3:] == [None, None]
    rows = found.summary()
    assert np.isnan(rows[0]["mean_wait"])
    assert [rows[4]["differences"][metric]["mean"] for metric in METRICS] == [0] * len(METRICS)


def test_a_broken_pool_loses_no_other_run():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        found = gs.compare(CLUSTER, TRACE, policy=[failing_policies()["exits"], "best_fit"], executor=pool)
    assert [run.error for run in found.runs] == ["its process exited with status 3", None]
    assert "The executor broke" in found.notes[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_dask_workers_give_the_same_figures_and_survive_a_crash(grid):
    distributed = pytest.importorskip("distributed")
    with (
        pytest.importorskip("dask").config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as dask,
    ):
        assert grid(executor=dask.scheduler_address) == grid()
        with distributed.Client(dask) as client:
            policies = [failing_policies()["exits"], "best_fit", "first_fit", "random"]
            found = gs.compare(CLUSTER, TRACE, policy=policies, executor=client)
    assert [run.error is None for run in found.runs] == [False, True, True, True]
    assert [run.figures for run in found.runs[1:]] == figures(gs.compare(CLUSTER, TRACE, policy=policies[1:]))


def test_progress_rises_to_one():
    shares = []
    gs.compare(CLUSTER, TRACE, seeds=4, progress=shares.append)
    assert shares == sorted(shares)
    assert 0 < shares[0] <= shares[-1] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"backfill": []}, "backfill must have at least one"),
        ({"backfill": ["easy", "easy"]}, "backfill has 'easy' twice"),
        ({"backfill": ["easy", "hard"]}, "hard"),
        ({"policy": "worst"}, "a policy must be one of"),
        ({"order": [3]}, "order"),
        ({"load": 0}, "load must be at least"),
        ({"seeds": [1, 1]}, "seeds has 1 twice"),
        ({"seeds": 1000, "windows": 1000}, "1,000,000 runs"),
        ({"windows": 90_000}, "windows must be at most the trace's"),
        ({"level": "row"}, "row"),
        ({"executor": 2}, "executor must be"),
        ({"executor": "address", "workers": 2}, "not both"),
        ({"rng": 1}, "no argument 'rng'"),
        ({"restart_time": -1}, "restart_time"),
    ],
)
def test_a_bad_argument_is_refused_before_any_run(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gs.compare(CLUSTER, TRACE, **arguments)


SCRIPT = """
import multiprocessing, os, signal, sys
import gangsched as gs

def last(view):
    print("in the policy")
    return view.nodes

def host():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    return handlers, mask, dict(os.environ), multiprocessing.current_process().daemon

def run():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    before = host()
    found = gs.compare(gs.Cluster.uniform(1, {"gpu": 8}), gs.Trace([0, 0], [10, 10], [1, 1]), policy=last)
    print(found.failures, found.summary()[0]["mean_wait"], host() == before, multiprocessing.active_children())

if sys.argv[1] == "daemon":
    process = multiprocessing.get_context("fork").Process(target=run, daemon=True)
    process.start()
    process.join()
else:
    run()
"""


@pytest.mark.parametrize("where", ["main", "daemon"])
def test_a_script_needs_no_guard_and_is_left_as_it_was(where, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (folder := tmp_path / "policies").mkdir()
    (folder / "random.py").write_text("raise SystemExit('not the standard module')")
    command = [sys.executable, "-W", "ignore::DeprecationWarning", tmp_path / "script.py", where]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.stdout == "() 5.0 True []\n", done.stderr
    assert set(done.stderr.splitlines()) == {"in the policy"}


def test_a_policy_that_hangs_holds_up_no_other_run_and_ends_with_the_comparison():
    class Enough(Exception):
        pass

    def progress(share):
        if share >= 0.75:
            raise Enough

    policies = [lambda view: threading.Event().wait(), *(lambda view: view.nodes for _ in range(3))]
    before = set(active_children())
    with pytest.raises(Enough):
        gs.compare(CLUSTER, TRACE, policy=policies, workers=2, progress=progress)
    assert set(active_children()) <= before
