"""Runs one part in two processes, one for each side, and pairs their answers."""

import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from tests.release.changes import FAILED
from tests.release.install import ROOT


class Broken(Exception):
    """The fault is in the comparison, not in the working tree."""


@dataclass(frozen=True)
class Setting:
    """`release` and `tree` each hold python/gangsched. Both sides read the same files in `inputs` and `samples`."""

    release: Path
    tree: Path
    inputs: Path
    samples: Path
    short: bool = False
    patterns: tuple[str, ...] = ("*",)
    names_only: bool = False
    package: str = "tests.release.parts"
    case_seconds: float = 300

    def selects(self, case):
        return any(fnmatchcase(case, pattern) for pattern in self.patterns)

    def may_select(self, part):
        """Judged by each pattern's text up to its first wildcard."""
        starts = (re.split(r"[*?[]", pattern)[0] for pattern in self.patterns)
        return any(start.startswith(f"{part}/") or f"{part}/".startswith(start) for start in starts)


class Answer(str):
    """JSON text."""

    @property
    def value(self):
        return json.loads(self)


@dataclass
class _Side:
    process: subprocess.Popen
    log: Path

    def last_words(self):
        status = self.process.wait()
        return (
            f"its process ended with status {status}\n{self.log.read_text(errors='replace')[-3000:]}".strip()
        )

    def next(self):
        """The case's name, its outcome, and its answer or traceback. The outcome "end" follows the last case."""
        line = self.process.stdout.readline()
        if not line.endswith("\n"):
            return None, "died", Answer(json.dumps(self.last_words()))
        case, outcome, text = line[:-1].split("\t")
        return case, outcome, Answer(text)


@contextmanager
def _start(setting, checkout, part, action):
    """In an empty folder, with that checkout's package ahead of any that is installed."""
    with tempfile.TemporaryDirectory() as folder:
        log, order, empty = (Path(folder, name) for name in ("log", "order", "empty"))
        order.write_bytes(pickle.dumps((setting, checkout, part, action)))
        empty.mkdir()
        path = os.pathsep.join(map(str, [checkout / "python", ROOT]))
        fixed = {"PYTHONPATH": path, "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"}
        with (
            log.open("w") as errors,
            subprocess.Popen(
                [sys.executable, "-m", "tests.release.worker", order],
                cwd=empty,
                env=os.environ | fixed,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
            ) as process,
        ):
            try:
                yield _Side(process, log)
            finally:
                process.kill()


def _prepare(setting, part):
    with _start(setting, setting.release, part, "prepare") as release:
        _, outcome, text = release.next()
        if outcome != "end":
            raise Broken(f"The release could not prepare {part}: {text.value}")


def _failure(cause):
    return Answer(json.dumps(f"{FAILED}{cause}"))


def answers(setting, part):
    """Yields each case's name, and the two Answers. Where the working tree fails, its Answer says how."""
    _prepare(setting, part)
    with (
        _start(setting, setting.release, part, "run") as release,
        _start(setting, setting.tree, part, "run") as tree,
    ):
        while True:
            (case, outcome, old), (its_case, its_outcome, new) = release.next(), tree.next()
            if outcome in ("failed", "died"):  # Two equal failures would otherwise pass for agreement.
                raise Broken(f"The release itself fails in {case or part}: {old.value}")
            if its_outcome == "died":
                yield case or part, old, _failure(f"the rest of {part} was not run, as {new.value}")
                return
            if case != its_case:
                raise Broken(f"The sides have different cases: {case!r} and {its_case!r}")
            if outcome == "end":
                return
            yield case, old, new if its_outcome == "ok" else _failure(new.value)
