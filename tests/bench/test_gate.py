"""The instruction gate trips on added work, and on nothing else."""

import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

import gangsched as gs
from bench.gate import __main__ as gate
from bench.gate.callgrind import Count, CountError, count, read_dump
from tests.support.samples import ROOT
from tests.support.tools import run, tool

DUMP = """desc: Trigger: Client Request: 10 some work
ob=/usr/bin/python3
fn=main
0 500
cob=/x/gangsched/_core.so
cfn=place
calls=1 0
0 230
ob=/x/gangsched/_core.so
fn=place
0 200
cob=/lib/libc.so.6
cfn=memcpy
calls=1 0
0 30
ob=/lib/libc.so.6
fn=memcpy
0 30
totals: 730
"""
ONE = ["--kernel", "scalar", "--work", "python"]


def test_a_callee_is_counted_once_and_under_its_own_object():
    assert read_dump(DUMP) == ("some work", Count(core=20, whole=73))


@pytest.mark.parametrize("change", [("730", "731"), ("_core", "other")])
def test_a_dump_that_does_not_add_up_or_lacks_the_core_is_an_error(change):
    with pytest.raises(CountError, match="some work"):
        read_dump(DUMP.replace(*change))


@pytest.mark.parametrize(
    ("note", "name"),
    [
        (b"GCC: (Debian 12.2.0-14+deb12u1) 12.2.0\0", "Debian GCC 12.2"),
        (b"GCC: (Debian 12.2.0-14) 12.2.0\0", "Debian GCC 12.2"),
        (b"GCC: (GNU) 14.2.1 20240912 (Red Hat 14.2.1-3)\0", "GNU GCC 14.2"),
        (b"GCC: (Debian 12.2.0-14) 12.2.0\0Debian clang version 14.0.6\0", "clang 14"),
        (b"", "an unknown compiler"),
    ],
)
def test_the_compiler_is_read_from_the_module(note, name):
    assert gate.compiler(note) == name


@pytest.fixture
def gated(monkeypatch, tmp_path, capsys):
    """The gate's status and output for some counts, against a baseline of 100 and 1,000."""

    def check(now, *options, name="work"):
        monkeypatch.setattr(gate, "count", lambda *_: {name: now})
        capsys.readouterr()
        status = gate.main(["--baseline", str(tmp_path / "baseline.json"), *ONE, *options])
        return status, capsys.readouterr().out

    assert check(Count(100, 1000), "--renew")[0] == 0
    return check


@pytest.mark.parametrize(
    ("now", "status", "words"),
    [
        (Count(104, 1070), 0, "+4.0%"),
        (Count(110, 1010), 1, "the core grew"),
        (Count(100, 1100), 1, "the whole grew"),
        (Count(80, 980), 0, "renew to keep the gain"),
    ],
)
def test_verdicts(gated, now, status, words):
    result = gated(now)
    assert result[0] == status
    assert words in result[1]


def test_new_work_needs_a_baseline(gated):
    assert gated(Count(1, 1), name="new")[0] == 1


def test_another_python_or_numpy_compares_only_the_core(gated, monkeypatch):
    monkeypatch.setattr(gate, "runtime", lambda: "another")
    assert gated(Count(100, 2000))[0] == 0
    assert gated(Count(110, 1000))[0] == 1


def test_an_unknown_build_passes_and_is_renewed_beside_the_others(gated, monkeypatch, tmp_path):
    known = gate.build()
    monkeypatch.setattr(gate, "build", lambda: "tcc")
    status, out = gated(Count(500, 5000))
    assert (status, "no baseline for this build" in out) == (0, True)
    gated(Count(500, 5000), "--renew")
    assert set(json.loads((tmp_path / "baseline.json").read_text())) == {known, "tcc"}


def test_without_valgrind_the_gate_says_so(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gate.main(ONE) == 2
    assert "needs valgrind" in capsys.readouterr().err


@pytest.mark.slow
def test_a_tenth_more_work_trips_it():
    tool("valgrind")
    program = """
from bench.gate.work import *
for name, cycles in ("before", 4000), ("again", 4000), ("more", 4400):
    cluster, gangs = labelled()
    chosen = [gangs[draw] for draw in draws(1, len(gangs), cycles)]
    with counted(name, 4000):
        churn(cluster, chosen)
"""
    counts = count("scalar", "-c", program)
    assert counts["again"].core == pytest.approx(counts["before"].core, rel=0.005)
    assert gate.judge(counts["again"], counts["before"], True) == "ok"
    assert counts["more"].core == pytest.approx(1.1 * counts["before"].core, rel=0.02)
    assert gate.judge(counts["more"], counts["before"], True) == "FAILED: the core grew"


@pytest.mark.slow
def test_a_copy_elsewhere_passes_until_its_kernels_are_built_worse(tmp_path, monkeypatch, capsys):
    tool("valgrind")
    options = ["--baseline", str(tmp_path / "baseline.json"), *ONE]
    assert gate.main([*options, "--renew"]) == 0
    copy = shutil.copytree(Path(gs.__file__).parent, tmp_path / "elsewhere" / "gangsched")
    monkeypatch.setenv("PYTHONPATH", str(copy.parent), prepend=os.pathsep)
    assert gate.main(options) == 0
    assert "+0.0%" in capsys.readouterr().out

    objects = ROOT.glob(f"build/temp.*{sys.implementation.cache_tag}/build/cython/core/**/*.o")
    module = copy / f"_core{sysconfig.get_config_var('EXT_SUFFIX')}"
    run(tool("cc"), "-O0", "-shared", "-fPIC", *ROOT.glob("core/bitmap/simd/*.c"), *objects, "-o", module)
    assert gate.main(options) == 1
    assert "the core grew" in capsys.readouterr().out
