"""Release one gang and place another, on 7,500 nodes, from Python and from C, with each instruction set.

The instruction set is chosen on import, so each test drives a process of its own, and so do the peers' tests.
"""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import pytest

from bench import cycles
from bench.cycles import ALIVE, CYCLES, ELIGIBLE, STEPS, Gangsched, InC, every_choice, prepared
from bench.peers.bitmaps import Bitarray, Numpy, Roaring
from gangsched._core import available_kernels, kernel_in_use
from tests.support.tools import tool

FROM_PYTHON = {
    "gangsched": (Gangsched, None, None),
    "bitarray": (Bitarray, "bitarray", 4),
    "pyroaring": (Roaring, "pyroaring", 12),
    "numpy": (Numpy, "numpy", 20),
}
# A target of 0.67 lets gangsched take half as long again.
FROM_C = {
    "api": (None, {}),
    "slurm": ("Slurm's bitstrings", {"avx512": 8, "avx2": 4}),
    "bitmaps": ("a bare loop over bitmaps", dict.fromkeys(available_kernels(), 0.67)),
    "kernel": ("our kernel alone", {}),
}


class WorkerClock:
    """Moves only by the times that a worker reports, so the messages to it are not counted."""

    seconds = 0.0

    def read(self):
        return self.seconds

    def time_round(self, worker):
        self.seconds += worker.submit(timed_round).result()


CLOCK = WorkerClock()
FORMS = [
    pytest.param(form, marks=() if form == kernel_in_use() else pytest.mark.long)
    for form in available_kernels()
]
NEEDS_SLURM = pytest.mark.skipif(cycles.SLURM is None, reason="needs Debian's slurm-wlm-basic-plugins")
pytestmark = [pytest.mark.parametrize("form", FORMS), pytest.mark.benchmark(timer=CLOCK.read)]

_in_worker = {}


def start(kind):
    choices = every_choice(kind)
    placer = kind(ELIGIBLE, ALIVE)
    _in_worker["round"] = partial(placer.run, prepared(placer, STEPS))
    return kernel_in_use(), choices


def timed_round():
    """After a round that warms the caches, which the wait for a message lets go cold."""
    _in_worker["round"]()
    began = time.process_time()
    _in_worker["round"]()
    return time.process_time() - began


@cache
def expected():
    return every_choice(Numpy)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    compiler = tool(os.environ.get("CC", "cc").split()[0])
    return cache(lambda form: cycles.build(compiler, tmp_path_factory.mktemp(form), form))


@pytest.fixture
def compare(measure, monkeypatch, form):
    def run(work, kind, peer, target):
        monkeypatch.setenv("GANGSCHED_KERNEL", form)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            assert worker.submit(start, kind).result() == (form, expected())
            measure(
                f"release and place {work}, {form}",
                partial(CLOCK.time_round, worker),
                count=CYCLES,
                unit="cycle",
                peer=peer,
                target=target,
                rounds=10 if kind in (Numpy, Roaring) else 100,
            )

    return run


@pytest.mark.parametrize("name", FROM_PYTHON)
def test_from_python(compare, name):
    compare("from Python", *FROM_PYTHON[name])


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=NEEDS_SLURM if name == "slurm" else ()) for name in FROM_C]
)
def test_from_c(compare, library, form, name):
    peer, targets = FROM_C[name]
    compare("from C", partial(InC, library(form), name), peer, targets.get(form))
