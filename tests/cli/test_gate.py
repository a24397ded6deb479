"""`--save`, `--against` and `--fail-if`, of `compare` and of `bench`."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from gangsched._gate.baseline import Baseline, Setting
from gangsched._gate.verdict import judge, limit_of

JOBS = "submit,runtime,size\n" + "".join(
    f"{10 * i},{[500, 40, 90][i % 3]},{[3, 4, 1][i % 3]}\n" for i in range(60)
)


@pytest.fixture
def compare(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("jobs.csv").write_text(JOBS)
    return lambda words: cli("compare", "jobs.csv", "--nodes", 4, "--workers", 1, *words.split())


def fails(before, after, limit):
    def side(values):
        samples = {str(i): {"mean_wait": value, "goodput": value} for i, value in enumerate(values)}
        return Baseline(command="compare", basis={}, settings=[Setting("s", "", {}, samples)])

    return judge("base", side(before), side(after), [limit_of(limit, ("mean_wait", "goodput"))])[0].failed


@pytest.mark.parametrize(
    ("before", "after", "limit", "expected"),
    [
        ([100], [106], "mean_wait>+5%", True),
        ([100], [105], "mean_wait>+5%", False),
        ([100], [50], "mean_wait > 5 %", False),
        ([0], [1], "mean_wait>+5%", True),
        ([100], [111], "mean_wait>+10", True),
        ([100], [90], "goodput<-5%", True),
        ([100], [190], "goodput<-5%", False),
        ([100] * 10, [200, 20] * 5, "mean_wait>+5%", False),  # The interval includes zero.
        ([100] * 10, [101, 102] * 5, "mean_wait>+5%", False),  # It is sure, but small.
        ([10, 1000] * 5, [70, 1060] * 5, "mean_wait>+5%", True),  # Only pairing makes it sure.
    ],
)
def test_the_rule(before, after, limit, expected):
    assert fails(before, after, limit) == expected


@pytest.mark.parametrize("windows", [1, 6])
def test_a_worse_rule_fails_and_the_same_or_a_better_one_passes(compare, windows):
    assert compare(f"--windows {windows} --save easy.json")[0] == 0
    gate = f"--windows {windows} --fail-if mean_wait>+5% --against"
    status, out, _ = compare(f"{gate} easy.json --backfill none --save none.json")
    assert (status, "FAILED" in out) == (1, True)
    assert compare(f"{gate} easy.json")[0] == compare(f"{gate} none.json")[0] == 0
    assert compare(f"--windows {windows} --against easy.json --backfill none")[0] == 0
    checks = json.loads(compare(f"{gate} easy.json --backfill easy,none --json")[1])["gate"]["checks"]
    assert [(each["setting"], each["failed"]) for each in checks] == [
        ("backfill easy", False),
        ("backfill none", True),
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--against base.json --nodes 5", "other nodes"),
        ("--against base.json --gpus-per-node 4", "other nodes"),
        ("--against base.json --windows 2", "other windows"),
        ("--against base.json --load 0.5", "other loads"),
        ("--against jobs.csv", "jobs.csv"),
        ("--fail-if mean_wait>+5%", "needs --against"),
        ("--against base.json --fail-if mean_wait", "in quotes"),
        ("--against base.json --fail-if wait>+5%", "unknown figure 'wait'"),
        ("--against base.json --fail-if goodput>+5%", "write 'goodput<-5%'"),
        ("--against base.json --fail-if mean_wait>600", "reads as a bound"),
        ("--against base.json --save base.json", "a file of their own"),
        ("--save jobs.csv", "would overwrite the trace"),
        ("--save no/base.json", "no file can be written"),
    ],
)
def test_what_cannot_be_judged_exits_with_2(compare, words, cause):
    compare("--save base.json")
    status, out, err = compare(words)
    assert (status, out) == (2, "")
    assert cause in err


def test_other_jobs_are_told_from_the_same_jobs_saved_otherwise(compare):
    compare("--save base.json")
    Path("jobs.csv").write_text(JOBS.replace(",", ";"), "utf-16", newline="\r\n")
    Path("base.json").write_text(Path("base.json").read_text(), "utf-8-sig", newline="\r\n")
    assert compare("--against base.json")[0] == 0
    Path("jobs.csv").write_text(JOBS.replace("590,90", "590,91"))
    assert "other jobs" in compare("--against base.json")[2]


def test_a_baseline_of_version_1_still_matches(compare):
    status, out, err = compare(
        f"--against {Path(__file__).with_name('baseline-1.json')} --fail-if mean_wait>+0"
    )
    assert (status, "The gate passed" in out) == (0, True), err


def test_markdown_and_junit_keep_text_as_text(compare):
    Path("<b>|x.py").write_text(
        "def last(view):\n    return view.nodes\n\ndef broken(view):\n    return 1 / 0\n"
    )
    compare("--save base.json")
    words = "--against base.json --fail-if mean_wait>+5% --fail-if goodput<-1% --markdown g.md --junit g.xml"
    assert compare(f"{words} --backfill none --policy <b>|x.py:last")[0] == 1
    suite = ElementTree.parse("g.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("testcase/failure"))) == (
        "2",
        "1",
        1,
    )
    assert "<b>|x.py" in suite[0].get("name")
    assert r"\<b\>\|x.py:last | mean_wait\>+5% | FAILED" in Path("g.md").read_text()
    assert compare(f"{words} --policy <b>|x.py:broken --save new.json")[0] == 1
    assert "ZeroDivisionError" in ElementTree.parse("g.xml").find(".//error").get("message")
    assert not Path("new.json").exists()


def test_bench_gates_on_a_ratio(cli, tmp_path):
    (policy := tmp_path / "policy.py").write_text("def last(view):\n    return view.nodes\n")
    bench, base = ["bench", "--nodes", 16, "--rounds", 1, "--workload", "mix"], tmp_path / "base.json"
    status, out, _ = cli(*bench, "--policy", f"{policy}:last", "--save", base, "--json")
    (row,) = json.loads(out)["workloads"]
    assert (status, row["ratio"]) == (0, pytest.approx(row["seconds_per_job"] / row["peer_seconds_per_job"]))
    for ratio, expected in ((1e-9, 1), (1e9, 0)):
        saved = json.loads(base.read_text())
        saved["settings"][0]["samples"]["0"]["ratio"] = ratio
        base.write_text(json.dumps(saved))
        assert cli(*bench, "--against", base, "--fail-if", "ratio>+20%")[0] == expected
    assert "other peers" in cli(*bench, "--against", base, "--peer", "tight")[2]
    assert "of `gangsched bench`" in cli("compare", "--generate", 1, "--nodes", 4, "--against", base)[2]


def test_each_combination_meets_the_baseline_s_closest(compare):
    compare("--backfill none,easy --save base.json")
    out = compare(
        "--backfill easy,none --policy first_fit --against base.json --fail-if mean_wait>+0 --json"
    )[1]
    assert [each["now"] - each["baseline"] for each in json.loads(out)["gate"]["checks"]] == [0, 0]
    assert "no single one stands for" in compare("--backfill greedy --against base.json")[2]
