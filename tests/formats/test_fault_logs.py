import json
import math
import pickle

import numpy as np
import pytest

import gangsched as gs
from gangsched._sim.fault_fitting import fit_faults
from tests.support.samples import sample

JOB = gs.Trace(submit=[0], runtime=[1000], size=[1])


def read(tmp_path, text, **options):
    (tmp_path / "log").write_text(text if isinstance(text, str) else json.dumps(text))
    return gs.read_faults(tmp_path / "log", **options)


def fit(faults, nodes, trace=JOB):
    return fit_faults(faults, gs.Cluster.uniform(nodes, {"gpu": 8}), trace, 0)


def spans(faults):
    return sorted(zip(faults.node, faults.start.tolist(), faults.end.tolist(), strict=True))


def event(node, day, edge, kind="x"):
    return {"node_id": node, "event_time": day, "event_type": f"fault_{edge}", "fault_type": {"Desc": kind}}


def test_events_are_paired_in_any_order(tmp_path):
    events = [
        event("a", 1, "start"),
        event("a", 2, "start", "y"),
        event("a", 3, "end", "y"),
        event("a", 4, "end"),
    ]
    events += [event("b", 1, "start"), event("b", 1, "end"), event("c", 1, "end"), event("d", 5, "start")]
    for log in (events, events[::-1]):
        faults = read(tmp_path, log)
        days = [(node, start / 86400, end / 86400) for node, start, end in spans(faults)]
        assert days == [("a", 1, 4), ("a", 2, 3), ("b", 1, 1), ("d", 5, math.inf)]
        assert [word in " ".join(faults.notes) for word in ("no start", "no end")] == [True, True]


def test_overlapping_and_instant_faults_replay(tmp_path):
    faults = read(
        tmp_path, "Outages\n\nNode;Start;End\nN0.example.org;100;300,5\nn0;200;250\nn0;400;400\nzz;1;2\n"
    )
    result = gs.simulate(gs.Cluster.uniform(1, {"gpu": 8}), JOB, faults=pickle.loads(pickle.dumps(faults)))
    assert result.end[0] == 1400
    assert result.gpu_hours()["down"] == pytest.approx(200.5 * 8 / 3600)
    assert "Dropped 1 fault on nodes not in the cluster, such as 'zz'." in result.notes


def test_dates_line_up_with_a_dated_trace(tmp_path):
    faults = read(
        tmp_path, "host,start,end\n0,1980-01-02 00:00,1980-01-02 00:05\n1,1980-01-02 00:06,1980-01-02 00:08"
    )
    assert spans(fit(faults, 2, JOB.replace(submit=[3653 * 86400 + 60]))) == [(0, 0, 240), (1, 300, 420)]
    assert spans(fit(faults, 2)) == [(0, 0, 300), (1, 360, 480)]


def test_a_duration_with_a_unit(tmp_path):
    assert spans(read(tmp_path, "node,start,duration_hours\na,10,2\n")) == [("a", 10, 7210)]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("node,start,end\na,1,2\na,x,4\n", "row 3"),
        ("node,start,end\na,5,4\n", "ends before it starts"),
        ([event("a", "soon", "start")], "event_time"),
        ([event("a", 1, "middle")], "event_type"),
        ("[" * 100_000, "limit"),
    ],
    ids=range(5),
)
def test_bad_input_is_named(tmp_path, log, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, log)


def test_the_sample_keeps_its_rate_on_any_cluster():
    path = sample("data/faults/infinitehbd_fault_trace.json")
    assert len(fit(gs.read_faults(path), 4000).node) == 584
    faults = gs.read_faults(path, servers=400)
    assert len(fit(faults, 400).node) == 584
    assert 100 < len(fit(faults, 100).node) < 200
    large = fit(faults, 4000)
    assert (len(large.node), len(set(large.node))) == (5840, 2310)
    assert (large.end - large.start).sum() == pytest.approx(10 * (faults.end - faults.start).sum())
    assert len(np.unique(large.start)) > 9 * len(np.unique(faults.start))
    with pytest.raises(ValueError, match="231"):
        gs.read_faults(path, servers=100)


def test_the_command_takes_a_log(tmp_path, cli):
    read(tmp_path, "node,start,end\nn0,100,200\n")
    (tmp_path / "jobs").write_text("Submit|Elapsed|NNodes\n2024-01-01T00:00:00|00:10:00|1\n")
    options = ["--faults", tmp_path / "log", "--preflight-time", 5, "--json"]
    assert json.loads(cli("simulate", tmp_path / "jobs", "--nodes", 1, *options)[1])["makespan"] == 805
