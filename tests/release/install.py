"""Unpacks the released commit, and builds it once."""

import fcntl
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

COMMIT = "af994c3"
ROOT = Path(__file__).parents[2]
FOLDER = Path(os.environ.get("GANGSCHED_RELEASE") or ROOT / "build/release" / COMMIT).resolve()


class Unavailable(Exception):
    pass


def _unpack(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        raise Unavailable(
            f"The released commit {commit} is not in this clone ({archive.stderr.decode().strip()})."
            " If the clone is shallow, run `git fetch --unshallow`."
        )
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    subprocess.run(["tar", "-x", "-C", partial], input=archive.stdout, check=True)
    partial.rename(folder)


def _build(folder):
    print(f"Building the release in {folder}. This takes a few minutes, once.", flush=True)
    # The working tree's build switches, such as that for sanitizers, are not meant for the release.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GANGSCHED_")}
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Unavailable(f"The release does not build:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    shutil.rmtree(folder / "build")


def install(commit=COMMIT, folder=FOLDER):
    """Returns the folder, whose python/ has the package. Runs that share the folder wait for one build."""
    built = folder / f".built-{sysconfig.get_config_var('SOABI')}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        unpacked = folder / f".commit-{commit}"
        if not folder.exists():
            _unpack(commit, folder)
            unpacked.touch()
        if not unpacked.exists():
            raise Unavailable(f"{folder} is not an unpacked {commit}: remove it, or choose another folder.")
        if not built.exists():
            _build(folder)
            built.touch()
    return folder
