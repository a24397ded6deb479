"""Release and place through libgangsched, beside the C API's table."""

import ctypes
import shlex
import sys
import sysconfig
from pathlib import Path

import numpy as np

import gangsched as gs
from bench.ratios import Timing
from tests.library.hosts import config
from tests.support.tools import run, tool


def test_release_and_place(record, short, tmp_path):
    source, built = Path(__file__).parent / "peers" / "two_doors.c", tmp_path / "two_doors.so"
    flags = [f"-I{sysconfig.get_path('include')}", *shlex.split(config(sys.executable, "--cflags", "--libs"))]
    run(tool("cc"), "-O2", "-shared", "-fPIC", source, *flags, "-lm", "-o", built)
    draws, seconds = np.random.default_rng(0).integers(0, 11, 4096, np.int32), (ctypes.c_double * 2)()
    objects = map(ctypes.py_object, (gs.Cluster.uniform(7500), [gs.Gang(1 << i) for i in range(11)]))
    assert not ctypes.PyDLL(built).cycles(
        *objects, ctypes.c_void_p(draws.ctypes.data), 20 if short else 2000, seconds
    )
    work = "release and place, through libgangsched"
    record(
        Timing(work, None, seconds[0], "cycle", None), Timing(work, "the table", seconds[1], "cycle", 1 / 1.2)
    )
