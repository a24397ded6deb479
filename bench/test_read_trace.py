"""Reading a million rows of SWF, beside numpy.loadtxt reading the same numbers."""

import numpy as np
import pytest

import gangsched as gs
from tests.support.swf import row

ROWS = 1_000_000
WORK = {"work": "read SWF", "count": ROWS, "unit": "row", "rounds": 3}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    trace = gs.generate_trace(days=500, rng=0)[:ROWS]
    columns = np.array([trace.job_id, trace.submit, trace.runtime, trace.size, trace.estimate], np.int64)
    path = tmp_path_factory.mktemp("swf") / "million.swf"
    path.write_text("".join(f"{row(*job)}\n" for job in columns.T.tolist()))
    return path


def test_gangsched(measure, path):
    assert len(measure(function=lambda: gs.read_trace(path), **WORK)) == ROWS


def test_loadtxt(measure, path):
    assert len(measure(function=lambda: np.loadtxt(path), peer="numpy.loadtxt", target=0.34, **WORK)) == ROWS
