import json

import numpy as np
import pytest

from tests.support.samples import sample
from tests.support.swf import row, write


@pytest.fixture
def log(tmp_path):
    """Job 2 is blocked until 100. Job 3 fits before then, and outruns its estimate."""
    jobs = [row(1, 0, 100, 3, 100), row(2, 10, 50, 4, 50), row(3, 20, 30.5, 1, 20), row(4, 30, -1)]
    return write(tmp_path, "; MaxProcs: 4", *jobs)


def test_json_csv_and_notes(cli, log, tmp_path):
    status, out, err = cli("simulate", log, "--json", "--jobs-out", tmp_path / "jobs.csv")
    figures = json.loads(out)
    assert (status, figures["jobs"], figures["nodes"], figures["deadlock"]) == (0, 3, 4, None)
    assert figures["mean_wait"] == 30
    assert figures["mean_bounded_slowdown"] == pytest.approx((1 + 140 / 50 + 1) / 3)
    assert figures["utilization"] == pytest.approx(530.5 / 600)
    assert err.splitlines() == [f"note: {note}" for note in figures["notes"]]
    assert err.count("1 row was dropped: no runtime") == 1
    assert "estimate" in err
    assert (tmp_path / "jobs.csv").read_text().splitlines() == [
        "job_id,submit,start,end,wait,size",
        "1,0,0,100,0,3",
        "2,10,100,150,90,4",
        "3,20,20,50.5,0,1",
    ]


@pytest.mark.parametrize(
    ("options", "line"),
    [
        (["--backfill", "none"], "3,20,150,180.5,130,1"),
        (["--overrun", "cut"], "3,20,20,40,0,1"),
        (["--nodes", 7], "2,10,10,60,0,4"),
        (["--nodes", 3], "2,10,,,,4"),
        (["--procs-per-node", 2], "3,20,150,180.5,130,1"),
    ],
)
def test_options_reach_the_replay(cli, log, tmp_path, options, line):
    assert cli("simulate", log, "--jobs-out", tmp_path / "jobs.csv", *options)[0] == 0
    assert line in (tmp_path / "jobs.csv").read_text().splitlines()


def test_the_table(cli, log):
    status, out, _ = cli("simulate", log)
    assert status == 0
    assert "mean wait, seconds 30.0" in " ".join(out.split())


def test_a_deadlock_is_a_result(cli, tmp_path):
    log = write(tmp_path, row(1, requested=4), row(2, requested=4))
    status, out, err = cli("simulate", log, "--nodes", 4, "--pod-by-pod", "--json")
    figures = json.loads(out)
    assert (status, figures["started"], figures["mean_wait"]) == (0, 0, None)
    assert err.count(figures["deadlock"]) == 1
    assert "mean wait, seconds -" in " ".join(cli("simulate", log, "--nodes", 4, "--pod-by-pod")[1].split())


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([row()], [], "log.swf: the file does not give the cluster's size: pass --nodes"),
        (["; MaxProcs: 2000000000", row()], [], "pass --procs-per-node or --nodes"),
        ([row(runtime=-1), row()[:9]], ["--nodes", 1], "log.swf, row 2: an SWF row has 18 fields"),
        (["<html>"], ["--nodes", 1], "log.swf, row 1: not an SWF trace"),
        ([row()], ["--nodes", 0], "'--nodes': 0"),
        ([row()], ["--nodes", 1, "--backfill", "fast"], "'fast'"),
        ([row()], ["--nodes", 1, "--jobs-out", "absent/jobs.csv"], "absent/jobs.csv: No such file"),
        ([row()], ["--nodes", 1, "--jobs-out", "log.swf"], "would overwrite the trace"),
        ([row()], ["--nodes", 1, "--jobs-out", ""], "must name a file"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(cli, tmp_path, monkeypatch, lines, options, message):
    monkeypatch.chdir(tmp_path)
    log = write(tmp_path, *lines)
    (tmp_path / "jobs.csv").write_text("old")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, err = cli("simulate", log, "--jobs-out", "jobs.csv", *options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "backfill"),
    [(name, backfill) for name in ("KTH-SP2", "theta-15k") for backfill in ("none", "easy", "conservative")]
    + [("CEA-Curie-sample", "none"), ("CEA-Curie-sample", "easy")],
)
def test_every_start_equals_that_of_pyss(cli, tmp_path, name, backfill):
    expected = np.loadtxt(sample(f"data/schedules/{name}.{backfill}.csv"), delimiter=",", skiprows=1)
    jobs = tmp_path / "jobs.csv"
    assert (
        cli("simulate", sample(f"data/traces/{name}.swf"), "--backfill", backfill, "--jobs-out", jobs)[0] == 0
    )
    np.testing.assert_array_equal(np.loadtxt(jobs, delimiter=",", skiprows=1, usecols=(0, 2)), expected)


def test_the_slowdown_of_kth_with_jobs_cut_to_their_estimates(cli):
    _, out, _ = cli("simulate", sample("data/traces/KTH-SP2.swf"), "--overrun", "cut", "--json")
    assert json.loads(out)["mean_bounded_slowdown"] == pytest.approx(92.688, abs=5e-4)


@pytest.mark.parametrize("name", ["NASA-iPSC-1993-3.1-cln.swf.gz", "lublin_256.swf"])
def test_traces_without_estimates_replay(cli, name):
    figures = json.loads(cli("simulate", sample(f"data/traces/{name}"), "--json")[1])
    assert figures["started"] == figures["jobs"] >= 10_000


@pytest.mark.parametrize("flag", ["--jobs-out", "--report"])
def test_a_dash_does_not_become_a_file(cli, log, flag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("simulate", log, flag, "-") == (2, "", f"gangsched: error: {flag} must name a file, not '-'\n")
    assert not (tmp_path / "-").exists()
