"""The package installs and runs away from the checkout. Each way of installing compiles the core once."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from gangsched import fanout
from tests.library import hosts
from tests.support.samples import ROOT
from tests.support.tools import run, tool

pytestmark = pytest.mark.slow


def copy_source(tmp_path):
    """What a commit of the working tree would hold, and so nothing built."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    listing = run(tool("git"), "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    copy = tmp_path / "source"
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def source_files(package):
    patterns = ("*.py", "*.pyi", "templates/*", "include/*")
    return {path.relative_to(package) for pattern in patterns for path in package.rglob(pattern)}


def away_in(folder):
    return {"cwd": folder, "env": {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}}


def install(requirement, source):
    venv = source.parent / "venv"
    options = away_in(source.parent)
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/python", "-m", "pip", "install", "--no-compile", requirement, **options)
    shutil.rmtree(source)
    return venv


def check(venv):
    options = away_in(venv.parent)
    code = "import gangsched; print(gangsched.__path__[0])"
    package = Path(run(venv / "bin/python", "-c", code, **options).strip())
    assert package.is_relative_to(venv)
    assert (package / "py.typed").exists()
    assert len(list(package.rglob("*.cpython*.so"))) == 1
    assert source_files(package) == source_files(ROOT / "python/gangsched")
    demo = json.loads(run(venv / "bin/gangsched", "demo", "--json", **options))
    assert (demo["deadlock"]["pod_by_pod"]["started"], demo["deadlock"]["gangs"]["started"]) == (0, 2)


@pytest.fixture(scope="module")
def with_wheel(tmp_path_factory):
    """An environment with the wheel of `make wheel`."""
    folder = tmp_path_factory.mktemp("wheel")
    source = copy_source(folder)
    run(tool("make"), "wheel", f"PYTHON={sys.executable}", cwd=source)
    [wheel] = source.glob("dist/*manylinux*.whl")
    return install(wheel, source)


@pytest.fixture(scope="module")
def clients(with_wheel, tmp_path_factory):
    """Evaluates an expression beside the examples' clients of the C API, built against that wheel."""
    folder, python = tmp_path_factory.mktemp("clients"), with_wheel / "bin/python"
    for name in ("c_client.c", "cython_client.pyx", "build_clients.py"):
        shutil.copy(ROOT / "docs/examples" / name, folder)
    run(python, "-m", "pip", "install", "--no-compile", "Cython", "setuptools", **away_in(folder))
    run(python, "build_clients.py", "build_ext", "--inplace", **away_in(folder))
    imports = "import c_client, cython_client, gangsched as gs"
    return lambda expression: int(run(python, "-c", f"{imports}; print({expression})", **away_in(folder)))


def test_a_wheel_built_from_the_sdist(with_wheel):
    check(with_wheel)


def test_a_c_client(clients):
    assert clients("c_client.fill(gs.Cluster.uniform(100), gs.Gang(8))") == 12
    expected = fanout.node_change(300, "leave", count=3)["slices"].bytes
    assert clients("c_client.drain([gs.fanout.Service(range(300), range(300))], 3)") == expected


def test_a_cython_client(clients):
    assert clients("cython_client.rounds(gs.Scheduler(gs.Cluster.uniform(100)), gs.Gang(8), 50)") == 5


def test_a_git_url(tmp_path):
    source = copy_source(tmp_path)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        run(tool("git"), *identity, *command, cwd=source)
    check(install(f"git+{source.as_uri()}", source))


@pytest.mark.parametrize("language", hosts.LANGUAGES)
def test_a_host_of_the_c_library_builds_against_the_wheel_and_decides_as_python_does(
    with_wheel, language, tmp_path
):
    host = hosts.build(language, with_wheel / "bin/python", tmp_path)
    assert run(host, env={}, cwd=tmp_path) == hosts.starts_in_python()
