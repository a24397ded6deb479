"""Logs as other tools write them."""

import gzip

import pytest

import gangsched as gs
from gangsched.formats.text import _text
from gangsched.formats.traces import _swf
from tests.support.samples import sample

NEW_YEAR = 1_704_067_200


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "log").write_text(text, encoding="utf-8")
        return tmp_path / "log"

    return save


@pytest.mark.parametrize(
    ("header", "cells", "submit"),
    [
        ("date,time", "2024-01-01,10:00:00", NEW_YEAR + 36_000),
        ("Submit Date,Submit Time", "01/01/2024,1:30 PM", NEW_YEAR + 48_600),
        ("submit_date,submit_time", "2024-01-05,2024-01-01 00:01", NEW_YEAR + 60),
        ("submit", "2024-01-01 01:00:00 +0100 CET", NEW_YEAR),
        ("submit", "2024-01-01T01:00:00+01:00[Europe/Paris]", NEW_YEAR),
        ("submit", "20240102", NEW_YEAR + 86_400),
        ("submit", "20240199", 20_240_199),
        ("submit", "09:30", 34_200),
        ("submit_min", "09:30", 570),
    ],
)
def test_submit_times(saved, header, cells, submit):
    assert gs.read_trace(saved(f"{header},runtime,nodes\n{cells},5,1\n")).submit.tolist() == [submit]


def test_a_fault_takes_its_day_from_another_column(saved):
    faults = gs.read_faults(
        saved("node,date,start,repair_hours\na,2024-01-01,10:00,2\nb,2024-01-02,09:00,1\n")
    )
    assert (list(faults.start), list(faults.end)) == ([0, 82_800], [7200, 86_400])


def test_doubtful_units_are_named(saved):
    with pytest.raises(ValueError, match="row 3: 'submit' must be in seconds since 1970"):
        gs.read_trace(saved("submit,runtime,nodes\n1700000000,5,1\n1700000000000,5,1\n"))
    assert "day numbers" in gs.read_trace(saved("submit,runtime,nodes\n45292.5,5,1\n")).notes[0]


def test_steps_in_aligned_sacct_output_are_not_jobs(saved):
    rows = [f"{job:8} 2024-01-01T00:00:00 00:10:00 2\n" for job in ("7", "7.batch", "7.0", "8_1")]
    trace = gs.read_trace(saved("JobID    Submit   Elapsed NNodes\n-------- ---- ---- --\n" + "".join(rows)))
    assert trace.job_id.tolist() == ["7", "8_1"]
    assert trace.notes == ("2 rows were dropped: a step, which its job's own row covers.",)


@pytest.mark.parametrize(("separator", "quote"), [("\t", ""), (";", ""), (",", '"'), ("|", '"')])
def test_sacct_output_with_no_header_saved_by_a_spreadsheet(saved, separator, quote):
    line = "7|7|c|p|q|lab|g|1|u|2|@|@|@|@|00:10:00|0:0|COMPLETED|2|8|8|4G|cpu=8,node=2|cpu=8,node=2|01:00:00|n1|x"
    cells = line.replace("@", "2024-01-01 00:00").split("|")
    trace = gs.read_trace(saved(separator.join(quote + cell + quote for cell in cells)))
    assert (trace.submit[0], trace.runtime[0], trace.size[0], trace.team[0]) == (NEW_YEAR, 600, 2, "lab")


def test_names_of_hardware_are_not_counts(saved):
    trace = gs.read_trace(saved("submit,runtime,node,gpu,gpu_count\n0,5,gpu01,A100,4\n"))
    assert (trace.gpus.tolist(), trace.notes) == ([4], ("These columns are not modelled: node, gpu.",))


def test_requests_as_slurm_and_kubernetes_spell_them(saved):
    trace = gs.read_trace(saved("submit,runtime,gres,cpu\n0,5,gpu:a100:4,500m\n0,5,gpu:2,3\n"))
    assert trace.gpus.tolist() == [4, 2]
    assert trace.gang.tolist() == [gs.Gang(1, {"cpu": 0.5}), gs.Gang(1, {"cpu": 3})]


@pytest.mark.parametrize("form", ["[@,@]", "@\n@\n", '{"jobs": [@,@]}'])
def test_json_records(saved, form):
    trace = gs.read_trace(saved(form.replace("@", '{"id": "=a", "submit": 3, "runtime": 5, "gpus": 2}')))
    assert (trace.job_id.tolist(), trace.submit.tolist(), trace.gpus.tolist()) == (["=a"] * 2, [3, 3], [2, 2])
    assert trace.notes == (
        "1 row was kept as a further job: it repeats another's id, submit time and runtime.",
    )


@pytest.mark.parametrize("length", [8, 9, 10, 200])
def test_one_long_name_among_short_ones_is_whole(saved, length):
    teams = ["a", "b" * length] + ["a"] * 100
    trace = gs.read_trace(saved("submit,runtime,nodes,team\n" + "".join(f"0,5,1,{team}\n" for team in teams)))
    assert trace.team.tolist() == teams


def test_an_accent_has_one_spelling(saved):
    trace = gs.read_trace(saved("submit,runtime,nodes,team\n0,5,1,Zoe\u0308\n0,5,1,Zo\xeb\n"))
    assert trace.team.tolist() == ["Zo\xeb"] * 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_too_many_lines_are_refused_before_any_is_parsed(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(_text, "MAX_LINES", 500_000)
    monkeypatch.setattr(_swf, "read", lambda *_: pytest.fail("the file was parsed"))
    (tmp_path / "log").write_bytes(pack(b"\n" * 600_000))
    with pytest.raises(ValueError, match="over the limit of 500,000 lines"):
        gs.read_trace(tmp_path / "log")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "CEA-Curie-sample.swf",
        "KTH-SP2.swf",
        "NASA-iPSC-1993-3.1-cln.swf.gz",
        "lublin_256.swf",
        "lublin_256_new2.swf",
        "openb_pod_list_default.csv",
        "openb_pod_list_gpushare100.csv",
        "openb_pod_list_gpuspec33.csv",
        "philly.csv",
        "sacct-headerless.log",
        "sacct-small.log",
        "sacct-steps.log",
        "test_batsim_paper_workload_seed1.json",
        "theta-15k.swf",
        "theta-2022.swf",
    ],
)
def test_a_sample_replays_with_the_sample_faults(name):
    faults = gs.read_faults(sample("data/faults/infinitehbd_fault_trace.json"))
    trace = gs.read_trace(sample(f"data/traces/{name}"))
    cluster = gs.Cluster.uniform(trace.nodes or 1000, {"gpu": 8})
    assert gs.simulate(cluster, trace, faults=faults).summary()["started"] == len(trace)


def test_a_sample_of_pods_without_times_is_refused():
    with pytest.raises(ValueError, match="no column gives the submit time"):
        gs.read_trace(sample("data/traces/openb_pod_list_multigpu50.csv"))
