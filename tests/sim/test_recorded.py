"""A replay's waits beside those that its log recorded."""

import json
import math
import pickle

import numpy as np
import pytest

import gangsched as gs
from tests.support.samples import sample

REST = " -1" * 10
LOGS = {
    "start": "submit,start,runtime,nodes\n0,100,60,1\n0,,60,1\n0,900,60,1\n0,700,60,1\n",
    "wait": "submit,wait,runtime,nodes\n0,100,60,1\n0,-1,60,1\n0,900,60,1\n0,700,60,1\n",
    "swf": "".join(f"1 0 {wait} 60 1 -1 -1 1{REST}\n" for wait in (100, -1, 900, 700)),
    "sacct": "JobID|Submit|Start|ElapsedRaw|NNodes\n"
    + "".join(
        f"{job}|2024-05-06T09:00:00|{start and f'2024-05-06T09:{start}'}|60|1\n"
        for job, start in enumerate(["01:40", "", "15:00", "11:40"])
    ),
}


@pytest.mark.parametrize("text", LOGS.values(), ids=LOGS)
def test_each_reader_keeps_the_starts(cli, tmp_path, text):
    (path := tmp_path / "log").write_text(text)
    result = pickle.loads(pickle.dumps(gs.simulate(gs.Cluster.uniform(1), gs.read_trace(path))))
    assert result.wait.tolist() == [0, 60, 120, 180]
    figures = result.versus_recorded()
    waits = {"jobs": 3, "mean_wait": pytest.approx((1700 / 3, 100)), "p95_wait": pytest.approx((880, 174))}
    assert {key: figures[key] for key in waits} == waits == figures["by_size"]["1"]
    assert figures["rank_correlation"] == pytest.approx(0.5)
    assert "100 s is far from the log's 567 s" in cli("simulate", path, "--nodes", 1)[1].splitlines()[0]
    assert (
        json.loads(cli("simulate", path, "--nodes", 1, "--json")[1])["versus_recorded"]["mean_wait"][1] == 100
    )


def test_a_replay_that_agrees_gives_no_warning(cli, tmp_path):
    (path := tmp_path / "log.csv").write_text("submit,start,runtime,nodes\n0,0,60,1\n0,0,60,1\n")
    assert "far from" not in cli("simulate", path, "--nodes", 2)[1]
    assert (
        json.loads(cli("simulate", path, "--nodes", 2, "--json")[1])["versus_recorded"]["rank_correlation"]
        is None
    )


def test_starts_that_cannot_be_read_cost_only_a_note(tmp_path):
    (path := tmp_path / "log.csv").write_text("submit,start,runtime,nodes\n0,soon,60,1\n")
    trace = gs.read_trace(path)
    assert (len(trace), trace.recorded_start, "'soon'" in trace.notes[0]) == (1, None, True)


def test_other_submit_times_have_no_recorded_waits():
    trace = gs.Trace([0, 5], [9, 9], [1, 1], recorded_start=[math.nan, 7])
    assert trace[1:].replace(size=[2]).recorded_start.tolist() == [7]
    with pytest.raises(ValueError, match="no recorded starts"):
        gs.simulate(gs.Cluster.uniform(1), trace.replace(submit=[0, 1])).versus_recorded()
    assert np.isnan(gs.simulate(gs.Cluster.uniform(1), trace[:1]).versus_recorded()["mean_wait"]).all()


def test_kth():
    result = gs.simulate(gs.Cluster.uniform(100), gs.read_trace(sample("data/traces/KTH-SP2.swf")))
    assert result.versus_recorded()["mean_wait"] == pytest.approx((15_385, 6802), rel=0.005)


def test_a_replay_can_begin_with_the_jobs_that_were_running():
    trace = gs.Trace([0, 0, 20, 90], [10, 100, 50, 5], [1, 1, 2, 1], recorded_start=[0, 40, 140, 190])
    result = gs.simulate(gs.Cluster.uniform(2), trace.since(60), backfill="none")
    assert (result.trace.job_id.tolist(), result.start.tolist()) == ([1, 2, 3], [59, 140, 190])
    assert result.versus_recorded()["jobs"] == 2


def test_downtime_is_where_nothing_ran_although_a_job_waited():
    trace = gs.Trace([0, 10, 9000, 30000], [5000, 50, 10, 1], [1] * 4, recorded_start=[0, 5000, 20000, 30000])
    assert (trace.downtime(), trace.downtime(12000)) == ([(9000, 20000)], [])
    warning = gs.simulate(gs.Cluster.uniform(1), trace).versus_recorded()["warning"]
    assert "the 3 hours in which nothing ran" in warning
