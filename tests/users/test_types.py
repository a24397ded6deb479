import sys
from pathlib import Path

import pytest

import gangsched as gs
from tests.support.tools import run, tool
from tests.users import typed_program

PROGRAM, BIN = Path(typed_program.__file__), Path(sys.executable).parent


def test_the_typed_dicts_have_the_keys_that_results_do():
    cluster, trace = gs.Cluster.uniform(4), gs.Trace([0], [1], [1])
    assert list(gs.simulate(cluster, trace).summary()) == list(gs.Summary.__annotations__)
    assert gs.compare(cluster, trace).summary()[0].keys() == gs.ComparisonRow.__required_keys__
    typed_program.host(cluster)


@pytest.mark.slow
def test_mypy(tmp_path):
    assert "Success" in run(tool("mypy", BIN), "--strict", "--disallow-any-expr", PROGRAM, cwd=tmp_path)


@pytest.mark.slow
def test_pyright(tmp_path):
    (tmp_path / "pyrightconfig.json").write_text('{"typeCheckingMode": "strict"}')
    (tmp_path / "program.py").write_text(PROGRAM.read_text())
    assert "0 errors" in run(tool("pyright", BIN), "--pythonpath", sys.executable, cwd=tmp_path)
