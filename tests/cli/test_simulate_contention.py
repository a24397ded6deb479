import json
import sys

import pytest

import gangsched as gs
from tests.support.swf import row, write


@pytest.fixture
def simulate(cli, tmp_path, monkeypatch):
    """Group 1 fills the cluster until 100. Group 2, and a job of no group, come at 10."""
    jobs = [row(1, 0, 100, 2, 100, group=1), row(2, 10, 50, 2, 50, group=2), row(3, 10, 20, 2, 20)]
    log = write(tmp_path, "; MaxProcs: 2", *jobs)
    (tmp_path / "rules.py").write_text(
        "def newest(view): return view.job\ndef low(view): return -view.nodes\ndef bad(view): 1 / 0\nword = 'fifo'"
    )
    (tmp_path / "other.py").write_text("def low(view): return -view.nodes")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda options: cli("simulate", log, *options.split())


@pytest.mark.parametrize(
    ("options", "waits"),
    [
        ("--backfill 2", [0, 90, 140]),
        ("--order shortest", [0, 110, 90]),
        ("--order rules.py:newest --policy rules.py:low", [0, 110, 90]),
        ("--quota 2:gpu=16", [0, 0, 150]),
        ("--quota 2:gpu=16:16,cpu=2 --grace-period 0.5m", [0, 30, 180]),
        ("--quota 2:gpu=16 --no-preemption", [0, 90, 140]),
        ("--quota 1:gpu=:8", [None, 0, 50]),
        ("--spares 1", [None, None, None]),
    ],
)
def test_options_decide_each_teams_wait(simulate, options, waits):
    by_team = json.loads(simulate(f"--json {options}")[1])["waits_by_team"]
    assert [by_team[team]["mean"] for team in ("1", "2", "")] == waits


def test_the_tables(simulate):
    out = " ".join(simulate("--price 3600")[1].split())
    for line in ("useful 0.8 100.0% 2,720.00", "2-3 3 3 76.7 90.0", "(none) 1 1 140.0", "goodput 100.0%"):
        assert line in out


def test_a_generated_workload_with_failures_equals_the_librarys(cli):
    options = """--generate 5 --nodes 256 --load 0.9 --teams a,b --priorities 2 --seed 3 --spares 2 --failure-rate 0.1
        --repair-time 2h --preflight-time 10m --checkpoint-interval 1h --checkpoint-cost 30 --restart-time 5m
        --grace-period 60s --price 2 --json"""
    figures = json.loads(cli("simulate", *options.split())[1])
    result = gs.simulate(
        gs.Cluster.uniform(256, {"gpu": 8}),
        gs.generate_trace(256, 5, load=0.9, teams=["a", "b"], priorities=2, rng=3),
        spares=2,
        faults=gs.Faults(0.1, repair_time=7200, preflight_time=600),
        checkpoints=gs.Checkpoints(3600, 30),
        restart_time=300,
        grace_period=60,
        rng=3,
    )
    assert (figures["gpu_hours"], figures["cost"]) == (result.gpu_hours(), result.cost(2))
    assert figures["waits_by_size"] == result.waits_by_size()
    assert min(figures["gpu_hours"].values()) > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--backfill 0", "'--backfill': '0' is not one of"),
        ("--order best", "an order must be one of fifo"),
        ("--order rules.py:word", "must be a function"),
        ("--order rules.py:bad --policy other.py:low", "error: rules.py, line 3: ZeroDivisionError"),
        ("--quota gpu=8", "as in a:gpu=64"),
        ("--quota 1:gpu=8:", "as in a:gpu=64"),
        ("--quota 1:gpu=9:8", "above its limit"),
        ("--quota 1:tpu=8", "tpu"),
        ("--quota 1:gpu=8,gpu=4", "'gpu' twice"),
        ("--quota 1:gpu=8 --quota 1:cpu=1", "'1' twice"),
        ("--quota x:gpu=8", "unknown team 'x': the trace has 1, 2"),
        ("--failure-rate -1", "'--failure-rate': '-1'"),
        ("--price nan", "'--price': 'nan'"),
        ("--restart-time soon", "'--restart-time': 'soon'"),
        ("--checkpoint-cost 5", "needs --checkpoint-interval"),
        ("--checkpoint-interval 0", "checkpoint interval must be at least"),
        ("--generate 1", "either a TRACE file or --generate"),
        ("--teams a,b", "--teams is for --generate"),
        ("--pod-by-pod --order fair", "takes no --order"),
    ],
)
def test_bad_options_get_one_line(simulate, options, message):
    status, out, err = simulate(options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
