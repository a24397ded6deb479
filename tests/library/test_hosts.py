"""Programs that are not Python, and so get a private interpreter. tests/test_packaging.py has the other languages."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.library.hosts import build, starts_in_python
from tests.support.tools import run


def test_the_c_example_decides_as_python_does(tmp_path):
    assert run(build("c", sys.executable, tmp_path), env={}) == starts_in_python()


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    return build(
        "c", sys.executable, tmp_path_factory.mktemp("host"), Path(__file__).with_name("untouched.c")
    )


def test_the_host_s_signals_streams_and_locale_are_left_alone(untouched, tmp_path):
    (table := tmp_path / "nodes.csv").write_text("name,gpu\na,8\n")
    env = {"LC_ALL": "C.UTF-8", "PYTHONHOME": "/nowhere", "PYTHONVERBOSE": "1"}
    done = subprocess.run([untouched, table], capture_output=True, text=True, env=env, check=False)
    assert (done.returncode, done.stderr, len(done.stdout.splitlines())) == (0, "", 1)


def test_a_missing_python_gives_a_status_and_a_message(untouched):
    done = subprocess.run(
        [untouched], capture_output=True, text=True, env={"GANGSCHED_PYTHON": "/no"}, check=False
    )
    assert (done.returncode, done.stderr) == (3, "")
    assert "there is no program /no" in done.stdout
