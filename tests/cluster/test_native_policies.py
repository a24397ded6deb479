"""Native policies, and the examples of docs/examples."""

import ctypes
import importlib.util
import os
import shutil
import sys
import zipfile
from ctypes import POINTER, c_double, c_int, c_int64, c_void_p

import cffi
import numpy as np
import pytest
from scipy import LowLevelCallable

import gangsched as gs
from tests.cluster.test_policies import (
    SHAPES,
    by_place,
    by_place_many,
    by_scheduler,
    by_simulate,
    new_cluster,
    state,
)
from tests.support.samples import ROOT, sample
from tests.support.tools import run, tool

EXAMPLES = ROOT / "docs" / "examples"
INTEGERS = POINTER(c_int64)
ARGUMENTS = c_int64, INTEGERS, c_int64, INTEGERS, c_int64, INTEGERS, POINTER(c_double), c_void_p
every_front_end = pytest.mark.parametrize("place", [by_place, by_place_many, by_scheduler, by_simulate])


def through_ctypes(function):
    return LowLevelCallable(ctypes.CFUNCTYPE(c_int, *ARGUMENTS)(function))


def through_cffi(function):
    signature = "int(int64_t, const int64_t*, int64_t, int64_t*, int64_t, int64_t*, double*, void*)"
    return LowLevelCallable(cffi.FFI().callback(signature, function))


def load(name, path):
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@every_front_end
@pytest.mark.parametrize("wrap", [through_ctypes, through_cffi])
def test_what_a_native_policy_gets(place, wrap):
    cluster, calls = new_cluster(), []
    cluster.place(gs.Gang(1, {"gpu": 3, "cpu": "250m"}))
    cluster.cordon(range(1, 14))

    def policy(count, nodes, resources, available, levels, domains, scores, user_data):
        rows = {
            name: list(available[r * count : (r + 1) * count]) for r, name in enumerate(cluster.resources)
        }
        calls.append(
            (list(nodes[0:count]), resources, rows, list(domains[0 : levels * count]), list(scores[0:count]))
        )
        scores[1] = 1
        nodes[1] = available[0] = domains[0] = -99  # They are copies.
        return 0

    assert place(cluster, gs.Gang(1, {"gpu": 1}), wrap(policy)) == {14}
    assert calls == [
        ([0, 14, 15], 2, {"cpu": [3750, 4000, 4000], "gpu": [5, 8, 8]}, [0, 1, 1, 0, 3, 3], [0, 0, 0])
    ]
    cluster.check()


@every_front_end
@pytest.mark.parametrize(
    ("status", "error", "message"),
    [
        (7, RuntimeError, "status 7"),
        (-1, RuntimeError, "status -1"),
        (0, ValueError, "node 2 a score of NaN"),
    ],
)
def test_a_failure_changes_nothing(place, status, error, message):
    def policy(*arguments):
        arguments[6][2] = np.nan
        return status

    cluster = new_cluster()
    with pytest.raises(error, match=message):
        place(cluster, gs.Gang(2), through_ctypes(policy))
    assert state(cluster) == state(new_cluster())


@every_front_end
@pytest.mark.parametrize(
    "types",
    [
        (c_double, c_double),
        (None, *ARGUMENTS),
        (c_int, *ARGUMENTS[:-1]),
        (c_int, c_int, *ARGUMENTS[1:]),
        (c_int, ctypes.c_uint64, *ARGUMENTS[1:]),
        (c_int, *ARGUMENTS[:6], POINTER(ctypes.c_float), c_void_p),
    ],
)
def test_a_wrong_signature_is_refused(place, types):
    with pytest.raises(ValueError, match=r"must have the signature 'int \(int64_t, .*, not '"):
        place(new_cluster(), gs.Gang(1), LowLevelCallable(ctypes.CFUNCTYPE(*types)(print)))


@pytest.fixture(scope="module")
def gil_probe(tmp_path_factory):
    """A library whose policy fails if it holds the GIL."""
    folder = tmp_path_factory.mktemp("probe")
    (folder / "probe.c").write_text("""
        #include <stdint.h>
        int policy(int64_t n, int64_t *a, int64_t r, int64_t *b, int64_t l, int64_t *c, double *s, void *held) {
            s[n - 1] = 1;
            return ((int (*)(void))held)();
        }
    """)
    run(tool("cc"), "-shared", "-fPIC", "probe.c", "-o", "probe.so", cwd=folder)
    function = ctypes.CFUNCTYPE(c_int, *ARGUMENTS)(("policy", ctypes.CDLL(str(folder / "probe.so"))))
    return LowLevelCallable(function, ctypes.cast(ctypes.pythonapi.PyGILState_Check, c_void_p))


@every_front_end
def test_it_runs_without_the_gil(place, gil_probe):
    assert ctypes.pythonapi.PyGILState_Check() == 1
    assert place(new_cluster(), gs.Gang(1), gil_probe) == {15}


def build_cython(folder, user_data, monkeypatch):
    tool("cc")
    shutil.copy(EXAMPLES / "cython_policy.pyx", folder)
    run(sys.executable, "-m", "Cython.Build.Cythonize", "-i", "cython_policy.pyx", cwd=folder)
    module = load("cython_policy", next(folder.glob("*.so")))
    return LowLevelCallable.from_cython(module, "fullest_rack", user_data)


def build_rust(folder, user_data, monkeypatch):
    tool("cargo")
    source = shutil.copytree(
        EXAMPLES / "rust_policy", folder / "source", ignore=shutil.ignore_patterns("target")
    )
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # rustc crashes with the library of `make sanitize`.
    run("maturin", "build", "--offline", "--compatibility", "linux", "--out", folder, cwd=source)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    monkeypatch.syspath_prepend(folder / "site")
    return LowLevelCallable(importlib.import_module("rust_policy").lib.fullest_rack, user_data)


def choices(cluster, policy):
    """Every job's nodes in a busy replay of all shapes."""
    rng = np.random.default_rng(0)
    gangs = [SHAPES[i] for i in rng.integers(len(SHAPES), size=400)]
    trace = gs.Trace(np.arange(400), rng.integers(1, 30, 400), gang=gangs)
    result = gs.simulate(cluster, trace, policy=policy)
    assert result.summary()["started"] == 400
    return [result.nodes(job) for job in range(400)]


@pytest.mark.parametrize("build", [build_cython, build_rust])
def test_the_examples_choose_the_same_nodes(build, tmp_path, monkeypatch):
    cluster = gs.Cluster.uniform(150, {"cpu": 4, "gpu": 8}, topology={"block": 50, "rack": 5})
    row = c_int64(cluster.resources.index("gpu"))
    native = build(tmp_path, ctypes.cast(ctypes.pointer(row), c_void_p), monkeypatch)
    expected = choices(cluster, load("numpy_policy", EXAMPLES / "numpy_policy.py").fullest_rack)
    assert choices(cluster, native) == expected
    assert expected != choices(cluster, "first_fit")
    with pytest.raises(RuntimeError, match="status 1"):
        gs.Cluster.uniform(4, {"cpu": 4, "gpu": 8}).place(gs.Gang(1), native)


@pytest.mark.slow
def test_the_manual_gives_the_waits_that_the_script_measures():
    output = run(sys.executable, EXAMPLES / "within_waits.py", sample("data/traces/theta-15k.swf"))
    rows = [line for line in output.splitlines() if line.startswith("|")]
    assert len(rows) == 6
    assert set(rows) <= set((ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8").splitlines())
