"""An EASY replay with real nodes, beside other simulators, and at ten times the length."""

import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
import pytest

import gangsched as gs
from bench.peers import accasim_easy
from bench.peers.counting import easy_starts
from tests.support.samples import sample

NODES = 4392
# Prints the most that a replay adds to resident memory, in kB.
GROWTH = """
import sys, numpy as np, gangsched as gs
def status(name): return int(open("/proc/self/status").read().split(name + ":")[1].split()[0])
cluster, trace = gs.Cluster.uniform(7500, {"gpu": 8}), gs.Trace(*np.load(sys.argv[1]))
gs.simulate(cluster, trace[:10])
with open("/proc/self/clear_refs", "w") as peak: peak.write("5")
before = status("VmRSS")
gs.simulate(cluster, trace)
print(status("VmHWM") - before)
"""


@pytest.fixture(scope="module", params=["theta-15k", "generated"])
def source(request):
    return request.param


@pytest.fixture(scope="module")
def trace(source):
    if source == "generated":  # Needs no sample.
        return gs.generate_trace(NODES, 30, rng=0)[:15_000]
    return gs.read_trace(sample("data/traces/theta-15k.swf"))


def test_gangsched(measure, source, trace):
    cluster = gs.Cluster.uniform(NODES, {"gpu": 8})
    result = measure(
        f"EASY replay, {source}",
        lambda: gs.simulate(cluster, trace, backfill="easy"),
        count=len(trace),
        unit="job",
    )
    assert not np.isnan(result.start).any()


def test_counting_in_python(measure, source, trace):
    order = np.argsort(trace.submit, kind="stable")
    columns = trace.submit, trace.runtime, trace.size, np.fmax(trace.estimate, trace.runtime)
    lists = [column[order].tolist() for column in columns]
    starts = measure(
        f"EASY replay, {source}",
        lambda: easy_starts(NODES, *lists),
        count=len(trace),
        unit="job",
        peer="Python",
        target=20,
    )
    result = gs.simulate(gs.Cluster.uniform(NODES, {"gpu": 8}), trace, backfill="easy")
    assert starts == result.start[order].tolist()


@pytest.fixture(scope="module")
def opening(short):
    return gs.read_trace(sample("data/traces/theta-15k.swf"))[: 50 if short else 2000]


@pytest.mark.benchmark(timer=time.thread_time)
def test_opening(measure, opening):
    cluster = gs.Cluster.uniform(NODES, {"gpu": 8})
    work = f"EASY replay, {len(opening):,} of theta-15k"
    result = measure(work, lambda: gs.simulate(cluster, opening), count=len(opening), unit="job")
    assert not np.isnan(result.start).any()


@pytest.mark.skipif(find_spec("accasim") is None, reason="needs AccaSim: pip install --group bench")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.benchmark(timer=time.thread_time)
def test_accasim(measure, opening, tmp_path):
    """Its EASY differs from ours, so the starts are not compared."""
    columns = opening.submit, opening.runtime, opening.size, np.fmax(opening.estimate, opening.runtime)
    accasim_easy.write_inputs(tmp_path, NODES, *columns)
    work, count = f"EASY replay, {len(opening):,} of theta-15k", len(opening)
    replay = accasim_easy.prepare(tmp_path)
    started = measure(work, replay, count=count, unit="job", peer="AccaSim", target=1000, rounds=1)
    assert started == count


@pytest.fixture(scope="module")
def million():
    trace = gs.generate_trace(7500, 300, rng=0)[:1_000_000]
    assert len(trace) == 1_000_000
    return trace


@pytest.mark.long
@pytest.mark.benchmark(timer=time.thread_time)
@pytest.mark.parametrize("jobs", [1_000_000, 100_000])
def test_a_million_jobs(measure, million, jobs):
    """Thirteen times the time for ten times the jobs is 10 / 13 of the speed."""
    cluster, trace = gs.Cluster.uniform(7500, {"gpu": 8}), million[:jobs]
    peer = {} if jobs == len(million) else {"peer": "100,000 jobs", "target": 0.77}
    result = measure(
        "a million jobs", lambda: gs.simulate(cluster, trace), count=jobs, unit="job", rounds=5, **peer
    )
    assert not np.isnan(result.end).any()


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_of_a_million_jobs(accuracy, million, tmp_path):
    def megabytes(trace):
        np.save(tmp_path / "jobs.npy", [trace.submit, trace.runtime, trace.size, trace.estimate])
        return (
            int(subprocess.check_output([sys.executable, "-c", GROWTH, tmp_path / "jobs.npy"])) * 1024 / 1e6
        )

    tenth, whole = megabytes(million[:100_000]), megabytes(million)
    accuracy("MB to replay a million jobs, from ten times 100,000", 10 * tenth, whole, within=0.3)
    assert whole < 13 * tenth
