"""Runs Python under callgrind, and reads what each `work.counted` block took."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

import gangsched as gs

HERE = Path(__file__).parent


class Count(NamedTuple):
    """Instructions for each unit of work."""

    core: float  # In gangsched's extension.
    whole: float  # With those of Python, numpy and the C library.


class CountError(Exception):
    pass


def call(*command: object, env: dict[str, str] | None = None) -> None:
    words = list(map(str, command))
    try:
        done = subprocess.run(
            words, env=env, cwd=HERE.parents[1], capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        raise CountError(f"needs {words[0]}, which is not installed") from None
    if done.returncode:
        raise CountError(f"{words[0]} gave {done.returncode}:\n{done.stderr[-4000:]}")


def read_dump(text: str) -> tuple[str, Count]:
    """The line after `calls=` is the cost of a callee, which also stands under the callee's own object."""
    label = re.search(r"^desc: Trigger: Client Request: (\d+) (.*)", text, re.M)
    assert label is not None
    core = whole = 0
    in_core = of_callee = False
    for line in text.splitlines():
        if line.startswith("ob="):
            in_core = Path(line[3:]).match("gangsched/_core.*")
        elif line[:1].isdigit() and not of_callee:
            cost = sum(map(int, line.split()[1:]))
            whole += cost
            core += cost * in_core
        of_callee = line.startswith("calls=")
    if not core or f"\ntotals: {whole}\n" not in text:
        raise CountError(f"cannot read callgrind's count of {label[2]!r}")
    units = int(label[1])
    return label[2], Count(round(core / units, 1), round(whole / units, 1))


def count(kernel: str, *arguments: object) -> dict[str, Count]:
    """Runs `python ARGUMENTS` with that form of the kernels."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        probe = folder / "probe.so"
        env = os.environ | {"GANGSCHED_GATE_PROBE": str(probe), "GANGSCHED_KERNEL": kernel}
        env |= {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
        call(
            "valgrind", "--version"
        )  # Its header is needed first, and a compiler's complaint would be less clear.
        includes = "-I", gs.get_include(), "-I", sysconfig.get_path("include")
        call("cc", "-O2", "-shared", "-fPIC", *includes, HERE / "probe.c", "-o", probe)
        flags = "--tool=callgrind", "-q", "--instr-atstart=no", "--compress-strings=no", "--compress-pos=no"
        call("valgrind", *flags, f"--callgrind-out-file={folder}/dump", sys.executable, *arguments, env=env)
        dumps = sorted(folder.glob("dump.*"), key=lambda path: int(path.suffix[1:]))
        if not dumps:
            raise CountError("nothing was counted")
        return dict(read_dump(path.read_text(errors="replace")) for path in dumps)
