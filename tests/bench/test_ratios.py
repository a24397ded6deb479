"""The table that `make bench` prints, its saved runs, and the example for users' policies."""

import shutil
import sys

import pytest

import gangsched as gs
from bench.ratios import Saved, Timing, ratios, read_saved
from tests.support.samples import ROOT
from tests.support.tools import run, tool

TIMINGS = [
    Timing("alone", None, 0.9999e-3, "call", None),
    Timing("sort", "numpy", 6e-6, "item", 4),
    Timing("sort", None, 2e-6, "item", None),
    Timing("sort", "Python", 3e-3, "item", 1000),
]


def test_ratios_come_first_and_say_whether_they_meet_their_targets():
    assert ratios(TIMINGS)[1] == [
        ("sort", "item", "2 µs", "numpy", "6 µs", "3.0x", "4x MISSED"),
        ("sort", "item", "2 µs", "Python", "3 ms", "1,500.0x", "1,000x met"),
        ("alone", "call", "1 ms", "", "", "", ""),
    ]


def test_a_saved_run_gives_its_ratio_and_the_change_in_time():
    headings, rows = ratios(TIMINGS, Saved("avx2", {("sort", None): 1e-6, ("sort", "numpy"): 5e-6}))
    assert [row[-2:] for row in rows] == [("5.0x", "+100%"), ("", "+100%"), ("", "")]
    assert {len(row) for row in rows} == {len(headings)}


@pytest.mark.parametrize("text", [None, "", "[]", '{"benchmarks": []}'])
def test_a_bad_saved_run_is_named(tmp_path, text):
    path = tmp_path / "saved.json"
    if text is not None:
        path.write_text(text)
    with pytest.raises(ValueError, match=r"saved\.json"):
        read_saved(path)


@pytest.mark.slow
def test_a_run_is_saved_and_then_compared_with(tmp_path):
    path = tmp_path / "run.json"
    command = sys.executable, "-m", "pytest", "bench/test_place.py", "--short", "--benchmark-quiet"
    command += "-k", "from_python and not numpy and not pyroaring"
    first = run(*command, f"--benchmark-json={path}", cwd=ROOT)
    assert f"ratios, with the {gs.show_config()['kernel']} kernels" in first
    assert {None, "bitarray"} <= {peer for _, peer in read_saved(path).seconds}
    second = run(*command, f"--benchmark-json={path}", f"--against={path}", cwd=ROOT)
    assert any("bitarray" in line and line.endswith("%") for line in second.splitlines())


@pytest.mark.slow
def test_the_example_for_a_policy(tmp_path):
    tool("valgrind")
    shutil.copy(ROOT / "docs/examples/bench_policy.py", tmp_path)
    command = sys.executable, "-m", "pytest", "bench_policy.py", "--benchmark-max-time=0.1"
    assert "5 passed" in run(*command, "--benchmark-save=before", cwd=tmp_path)
    assert "0001_before" in run(*command, "-k", "time", "--benchmark-compare", cwd=tmp_path)
