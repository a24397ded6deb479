import csv

import pytest

import gangsched as gs

CLUSTER = gs.Cluster.uniform(2, {"gpu": 8})
TRACE = gs.Trace([0, 0.5], [10, 5], [2, 3], job_id=["=1+1", "007"], team=["@a", None])


def test_a_result_as_csv(tmp_path):
    gs.simulate(CLUSTER, TRACE).to_csv(tmp_path / "jobs")
    assert (tmp_path / "jobs").read_text().splitlines() == [
        "job_id,submit,start,end,wait,size,team",
        "'=1+1,0,0,10,0,2,'@a",
        "007,0.5,,,,3,",
    ]


def test_a_result_as_parquet(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    gs.simulate(CLUSTER, TRACE).to_parquet(tmp_path / "jobs")
    table = parquet.read_table(tmp_path / "jobs").to_pydict()
    assert (table["job_id"], table["end"], table["size"]) == (["=1+1", "007"], [10, None], [2, 3])


def test_a_comparison_has_a_row_for_each_run(tmp_path):
    found = gs.compare(CLUSTER, TRACE, policy={"=cmd()": "best_fit", "b": "first_fit"})
    found.to_csv(tmp_path / "runs")
    rows = list(csv.DictReader((tmp_path / "runs").read_text().splitlines()))
    assert [(row["policy"], row["started"], row["load"]) for row in rows] == [
        ("'=cmd()", "1", ""),
        ("b", "1", ""),
    ]
    parquet = pytest.importorskip("pyarrow.parquet")
    found.to_parquet(tmp_path / "runs")
    assert parquet.read_table(tmp_path / "runs")["policy"].to_pylist() == ["=cmd()", "b"]
