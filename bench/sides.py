"""Times two things side by side, of which one may run in the release. This file must not import gangsched."""

import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any


def _import_from(folder: Path) -> None:
    sys.path.insert(0, str(folder))
    assert Path(str(import_module("gangsched").__file__)).is_relative_to(folder)


class Process(ProcessPoolExecutor):
    """A new process with the gangsched that is in `folder`. `process(function, *arguments)` calls it there."""

    def __init__(self, folder: Path) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"), _import_from, (folder,))

    def __call__(self, function: Callable[..., Any], *arguments: object) -> Any:
        return self.submit(function, *arguments).result()


def fastest(*sides: Callable[[], float], rounds: int, patience: float = 3) -> list[float]:
    """The least time that each side reports. They take turns, so that they meet the same noise.

    No round begins after `patience` seconds.
    """
    deadline, times = time.monotonic() + patience, [[side() for side in sides]]
    while len(times) < rounds and time.monotonic() < deadline:
        times.append([side() for side in sides])
    return [min(column) for column in zip(*times, strict=True)]
