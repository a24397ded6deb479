"""Reading a million rows of CSV beside numpy.loadtxt reading its numbers, and the memory that a replay takes."""

import subprocess
import sys

import numpy as np
import pytest

import gangsched as gs
from tests.support.swf import row

ROWS = 1_000_000
# The header, and the columns that numpy.loadtxt is given.
TABLES = {
    "numbers": ("job_id,submit,runtime,nodes,estimate", None),
    "names and dates": ("job_id,submit,runtime,gpus,estimate,team", (2, 3, 4)),
}
# Linux's high-water mark starts afresh in a new program, which getrusage's does not.
REPLAY = """
import sys, gangsched as gs
result = gs.simulate(gs.Cluster.uniform(7500, {"gpu": 8}), gs.read_trace(sys.argv[1]))
print(result.summary()["started"], open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    trace = gs.generate_trace(days=500, teams=["vision", "speech", "language"], rng=0)[:ROWS]
    numbers = np.array(
        [trace.job_id, trace.submit, np.ceil(trace.runtime), trace.size, trace.estimate], np.int64
    )
    dates = np.datetime_as_string(np.datetime64("2024-01-01T00:00:00") + numbers[1]).tolist()
    jobs = numbers.T.tolist()
    lines = {
        "SWF": (row(*job) for job in jobs),
        "numbers": (",".join(map(str, job)) for job in jobs),
        "names and dates": (
            f"job-{job},{date},{runtime},{size * 8},{estimate},{team}"
            for (job, _, runtime, size, estimate), date, team in zip(jobs, dates, trace.team, strict=True)
        ),
    }
    folder = tmp_path_factory.mktemp("tables")
    for kind, rows in lines.items():
        (folder / kind).write_text("\n".join([TABLES[kind][0] if kind in TABLES else ";", *rows]))
    return {kind: folder / kind for kind in lines}


def work(kind):
    return {"work": f"read CSV of {kind}", "count": ROWS, "unit": "row", "rounds": 3}


@pytest.mark.parametrize("kind", TABLES)
def test_gangsched(measure, paths, kind):
    assert len(measure(function=lambda: gs.read_trace(paths[kind]), **work(kind))) == ROWS


@pytest.mark.parametrize("kind", TABLES)
def test_loadtxt(measure, paths, kind):
    def load():
        return np.loadtxt(paths[kind], delimiter=",", skiprows=1, usecols=TABLES[kind][1])

    assert len(measure(function=load, peer="numpy.loadtxt", target=0.34, **work(kind))) == ROWS


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("kind", ["SWF", *TABLES])
def test_a_million_rows_replay_in_under_500_mb(paths, kind, capsys):
    done = subprocess.run([sys.executable, "-c", REPLAY, paths[kind]], capture_output=True, check=True)
    started, kibibytes = map(int, done.stdout.split())
    with capsys.disabled():
        print(f"\nread and replay {kind}: {kibibytes * 1024 / 1e6:.0f} MB at the peak")
    assert started == ROWS
    assert kibibytes * 1024 < 500e6
