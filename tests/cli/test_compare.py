import json
import socket

import pytest

GENERATED = ("--generate", 2, "--nodes", 64)


@pytest.fixture
def trace(tmp_path):
    """The third job can backfill: the waits are 0, 100 and 110 without, and 0, 100 and 0 with."""
    jobs = [(1, 100, 1), (2, 10, 2), (3, 50, 1)]
    lines = [f"{job} 0 -1 {time} {size} -1 -1 {size} {time} -1 1" + " -1" * 7 for job, time, size in jobs]
    (path := tmp_path / "log.swf").write_text("\n".join(["; MaxProcs: 2", *lines, ""]))
    return path


def test_two_backfill_rules(cli, trace):
    arguments = ("compare", trace, "--backfill", "none", "--backfill", "easy")
    status, out, _ = cli(*arguments, "--json")
    rows = json.loads(out)["summary"]
    assert status == 0
    assert [(row["backfill"], row["mean_wait"]) for row in rows] == [("none", 70), ("easy", 100 / 3)]
    assert rows[1]["differences"]["median_wait"] == {"mean": -100, "low": None, "high": None}
    assert "mean wait, s 70.0 33.3" in " ".join(cli(*arguments)[1].split())


def test_commas_separate_choices(cli, tmp_path):
    (path := tmp_path / "a,b.py").write_text("def f(view):\n    return view.nodes\n")
    arguments = ("--backfill", "none, easy", "--backfill", 2, "--order", "fifo,shortest", "--load", "0.5,1")
    runs = json.loads(
        cli("compare", "--generate", 0.2, "--nodes", 16, *arguments, "--policy", f"{path}:f", "--json")[1]
    )["runs"]
    assert [(run["load"], run["backfill"], run["order"], run["policy"], run["error"]) for run in runs] == [
        (load, backfill, order, f"{path}:f", None)
        for load in (0.5, 1)
        for backfill in ("none", "easy", "2")
        for order in ("fifo", "shortest")
    ]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--load=1,5", "may be a decimal one"),
        ("--backfill=none,", "empty value"),
        ("--policy=random,x", "not 'x'"),
    ],
)
def test_a_doubtful_list_is_refused(cli, trace, option, cause):
    status, out, error = cli("compare", trace, option)
    assert (status, out) == (2, "")
    assert cause in error


def test_generated_runs_are_those_of_simulate(cli):
    runs = json.loads(
        cli("compare", *GENERATED, "--load", 0.5, "--load", 1, "--seed", 3, "--seeds", 2, "--json")[1]
    )
    alone = json.loads(cli("simulate", *GENERATED, "--load", 1, "--seed", 4, "--json")[1])
    assert runs["runs"][3]["mean_wait"] == alone["mean_wait"] != runs["runs"][2]["mean_wait"]


def test_windows_give_intervals(cli):
    assert (
        "95% from" in cli("compare", *GENERATED, "--order", "fifo", "--order", "shortest", "--windows", 3)[1]
    )


def test_a_failed_run_is_named_and_the_others_are_kept(cli, trace, tmp_path):
    (rule := tmp_path / "rule.py").write_text("print('hello')\ndef bad(view):\n    return 1 / 0\n")
    policies = ("--policy", f"{rule}:bad", "--policy", "best_fit")
    status, out, err = cli("compare", trace, *policies, "--out", tmp_path / "runs.csv", "--json")
    assert status == 1
    assert f"{rule}, line 3: ZeroDivisionError" in err
    assert [row["mean_wait"] for row in json.loads(out)["summary"]] == [None, 100 / 3]
    assert len((tmp_path / "runs.csv").read_text().splitlines()) == 3
    assert "failed runs 1 0" in " ".join(cli("compare", trace, *policies)[1].split())
    assert "would overwrite the policy" in cli("compare", trace, *policies, "--out", rule)[2]


def test_the_name_of_the_file_settles_its_format(cli, trace, tmp_path):
    parquet, path = pytest.importorskip("pyarrow.parquet"), tmp_path / "out.Parquet"
    cli("simulate", trace, "--jobs-out", path)
    assert parquet.read_table(path)["start"].to_pylist() == [0, 100, 0]
    cli("compare", trace, "--out", path)
    assert parquet.read_table(path)["mean_wait"].to_pylist() == [100 / 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--policy", "missing.py:f"], "missing.py: No such file"),
        (["--load", "0.5"], "not all submitted at once"),
        (["--windows", "4"], "at most the trace's 3 jobs"),
        (["--out", ""], "--out must name a file"),
    ],
)
def test_bad_input_gives_one_line(cli, trace, arguments, message):
    status, out, err = cli("compare", trace, *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.slow
def test_a_dask_scheduler_that_does_not_answer(cli, trace, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("gangsched._compare.executors.CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        status, _, err = cli("compare", trace, "--dask", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert (status, err.count("\n")) == (2, 1)
    assert "no Dask scheduler answers" in err
