"""The release-and-place workload, and gangsched's and the C programs' ways through it."""

import ctypes
import os
import sysconfig
import time
from functools import cache
from pathlib import Path

import numpy as np

import gangsched as gs
from tests.support.samples import ROOT
from tests.support.tools import run

NODES, WORDS, ALIVE, CYCLES = 7500, 120, 32, 4096

rng = np.random.default_rng(0)
ELIGIBLE = rng.permutation(NODES) < NODES * 9 // 10
STEPS = [(cycle % ALIVE, 2 ** int(power)) for cycle, power in enumerate(rng.integers(0, 11, CYCLES))]
GANGS = {2**power: gs.Gang(2**power, selector="model=h100") for power in range(11)}

SLURM = next(Path("/usr/lib").glob("*/slurm-wlm/libslurmfull.so"), None)
AVX2 = ["-mavx2", "-mbmi", "-mbmi2"]
FLAGS = {"avx512": [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512vpopcntdq"], "avx2": AVX2}


def labelled_cluster(eligible):
    return gs.Cluster(
        gs.Node(f"n{index}", {"gpu": 8}, labels={"model": "h100" if chosen else "a100"})
        for index, chosen in enumerate(eligible)
    )


class Gangsched:
    def __init__(self, eligible, slots):
        self.cluster, self.alive = labelled_cluster(eligible), [None] * slots

    def prepare(self, steps):
        return [(slot, GANGS[size]) for slot, size in steps]

    def run(self, steps):
        place, release, alive = self.cluster.place, self.cluster.release, self.alive
        for slot, gang in steps:
            if (old := alive[slot]) is not None:
                release(old)
            alive[slot] = place(gang)

    def indices(self, placement):
        return list(placement.nodes)


def build(program, folder, form):
    """Compiles peers/cycles.c for one instruction set. The kernels get the flags that gangsched's have."""
    compiler = [program, "-fPIC", "-Wall", f"-I{ROOT / 'core/bitmap/simd'}"]
    compiler += ["-mpopcnt"] if os.uname().machine == "x86_64" else []
    includes = [f"-I{gs.get_include()}", f"-I{sysconfig.get_path('include')}"]
    options = ["-O3", *FLAGS.get(form, []), *includes, *(["-DWITH_SLURM"] if SLURM else [])]
    run(*compiler, *options, "-c", ROOT / "bench/peers/cycles.c", "-o", folder / "cycles.o")
    slurm = [SLURM, f"-Wl,-rpath,{SLURM.parent}"] if SLURM else []
    sources = [folder / "cycles.o", *ROOT.glob("core/bitmap/simd/kernels_*.c")]
    run(*compiler, "-O2", "-shared", *sources, *slurm, "-o", folder / "cycles.so")
    return str(folder / "cycles.so")


class InC:
    """One of the programs in peers/cycles.c. A process runs one at a time."""

    def __init__(self, library, name, eligible, slots):
        code = ctypes.PyDLL(library, os.RTLD_LAZY)
        start, self._run, self._read = (getattr(code, f"{name}_{call}") for call in ("start", "run", "read"))
        self.alive = range(slots)
        if name == "api":
            self.cluster = labelled_cluster(eligible)
            arguments = ctypes.py_object(self.cluster), ctypes.py_object(list(GANGS.values()))
        else:
            bits = np.packbits(eligible, bitorder="little").tobytes().ljust(WORDS * 8, b"\0")
            arguments = bits, gs.show_config()["kernel"].encode()
        assert start(*arguments) == 0

    def prepare(self, steps):
        return np.array(steps, np.int32).tobytes()

    def run(self, steps):
        assert self._run(steps, len(steps) // 8) == 0

    def indices(self, slot):
        bits = np.zeros(WORDS * 8, np.uint8)
        self._read(slot, ctypes.c_void_p(bits.ctypes.data))
        return np.flatnonzero(np.unpackbits(bits, bitorder="little")).tolist()


def prepared(placer, steps):
    return placer.prepare(steps) if hasattr(placer, "prepare") else steps


def every_choice(kind):
    """The nodes of each step. A refused gang has none."""
    placer, choices = kind(ELIGIBLE, ALIVE), []
    for first in range(0, CYCLES, ALIVE):
        placer.run(prepared(placer, STEPS[first : first + ALIVE]))
        choices += [[] if nodes is None else placer.indices(nodes) for nodes in placer.alive]
    return choices


@cache
def through(library):
    """gangsched through the C API if `library` is a built peers/cycles.c, and from Python if it is None."""
    return InC(library, "api", ELIGIBLE, ALIVE) if library else Gangsched(ELIGIBLE, ALIVE)


def seconds_per_cycle(library):
    """After a round that warms the caches."""
    placer = through(library)
    steps = placer.prepare(STEPS)
    placer.run(steps)
    began = time.process_time()
    placer.run(steps)
    return (time.process_time() - began) / CYCLES
