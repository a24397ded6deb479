"""Programs that some tests need."""

import os
import shutil
import subprocess

import pytest


def tool(name, folder=None):
    """Skips the test if the program is absent, except under .ci/run, which installs them all."""
    path = (folder and shutil.which(name, path=folder)) or shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("GANGSCHED_REQUIRE_TOOLS") else pytest.skip)(
            f"needs {name}, which is not installed"
        )
    return path


def run(*command, **options):
    """The standard output of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, (
        f"{command} gave {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    )
    return done.stdout
